"""From a trained module to its file. Importing this does not import torch."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from raybody.runtime import Network
from raybody.runtime.openvino_network import OpenVinoNetwork
from raybody.weights.architectures import Architecture

if TYPE_CHECKING:
    import torch

# One item's inputs to a network, with no batch axis.
Sample = Sequence[np.ndarray]

_COMPARED_SAMPLES = 32


@dataclass(frozen=True)
class StoredForm:
    file: bytes
    outputs: list[str] | None
    int8_errors: dict[str, float] | None = None


def stored_form(
    module: "torch.nn.Module", architecture: Architecture, calibration: Sequence[Sample]
) -> StoredForm:
    """`module` is left as it was."""
    import torch

    from raybody.runtime.network_files import to_file, to_onnx
    from raybody.runtime.quantisation import quantised
    from raybody.runtime.torch_network import TorchNetwork

    module = copy.deepcopy(module).cpu().float().eval()
    examples = module.example_inputs()  # type: ignore[operator]
    with torch.no_grad():
        names = list(getattr(module(*map(torch.from_numpy, examples)), "_fields", ())) or None
    model = to_onnx(module, examples, architecture.dynamic_axes, names)
    if not len(calibration):
        return StoredForm(to_file(model), names)
    file = to_file(quantised(model, calibration, architecture.float_layers, architecture.smoothed))
    samples = calibration[:_COMPARED_SAMPLES]
    exact = _answers(TorchNetwork(module), samples)
    rounded = _answers(OpenVinoNetwork(file, 1, architecture.one_by_one), samples)
    errors = {
        output.name: round(float(np.sqrt(np.mean((got - true) ** 2)) / (true.std() or 1)), 3)
        for output, got, true in zip(model.graph.output, rounded, exact, strict=True)
    }
    return StoredForm(file, names, errors)


def _answers(network: Network, samples: Sequence[Sample]) -> list[np.ndarray]:
    """Each output's values for all the samples, which may differ in size."""
    answers = [network(*(one[None] for one in sample)) for sample in samples]
    return [np.concatenate(output, axis=None) for output in zip(*answers, strict=True)]
