"""Torch modules as ONNX files. Importing this does not import torch."""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch


def export_onnx(
    module: "torch.nn.Module", *examples: np.ndarray, dynamic_axes: tuple[int, ...] = ()
) -> bytes:
    import torch

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        program = torch.onnx.export(
            module.eval(),
            tuple(map(torch.from_numpy, examples)),
            dynamic_shapes=[dict.fromkeys(dynamic_axes, torch.export.Dim.DYNAMIC)] * len(examples),
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with this machine's paths
        path = Path(folder, "network.onnx")
        program.save(path, external_data=False)
        return path.read_bytes()
