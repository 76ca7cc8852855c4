"""Torch modules as ONNX files. Importing this does not import torch."""

import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import torch


def export_onnx(
    module: "torch.nn.Module", *examples: np.ndarray, dynamic_axes: tuple[int, ...] = ()
) -> bytes:
    """Only to be run: torch cannot read it back."""
    program = traced(module, examples, dynamic_axes)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "network.onnx")
        program.save(path, external_data=False)
        return path.read_bytes()


def traced(
    module: "torch.nn.Module",
    examples: Sequence[np.ndarray],
    dynamic_axes: Sequence[int],
    output_names: Sequence[str] | None = None,
    optimise: bool = True,
) -> "torch.onnx.ONNXProgram":
    import torch

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(map(torch.from_numpy, examples)),
            dynamic_shapes=[dict.fromkeys(dynamic_axes, torch.export.Dim.DYNAMIC)] * len(examples),
            output_names=output_names,
            optimize=optimise,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    return program
