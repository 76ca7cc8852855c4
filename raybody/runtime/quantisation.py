"""Int8 weights and activations, by NNCF."""

import io
import logging
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any
from unittest.mock import patch

import numpy as np
import onnx
from onnx import numpy_helper

from raybody.runtime import openvino_network

_LAYERS = "Conv", "MatMul", "Gemm"
_NEARLY_ZERO = 1e-20
_SMOOTHING = 0.5  # NNCF's 0.95 leaves more of the outliers to the weights than 7 bits can hold


def quantised(
    model: onnx.ModelProto,
    samples: Sequence[Sequence[np.ndarray]],
    float_layers: tuple[str, ...],
    smoothed: bool,
) -> onnx.ModelProto:
    """Only convolutions and linear layers, and not those whose names start with `float_layers`.

    Each sample holds the network's inputs for one item, with no batch axis.
    """
    stored = {one.name for one in model.graph.initializer}
    weights = {
        node.name: node.input[1]
        for node in model.graph.node
        if node.op_type in _LAYERS
        and node.input[1] in stored
        and not node.input[1].startswith(float_layers)
    }
    names = [one.name for one in model.graph.input]
    batches = [
        {name: one[None] for name, one in zip(names, sample, strict=True)} for sample in samples
    ]
    for bias, _ in _biases_and_means(model.graph):  # NNCF corrects no bias that holds a zero
        _store(bias, numpy_helper.to_array(bias) + _NEARLY_ZERO)
    with _nncf() as nncf:
        model = nncf.quantize(
            model,
            nncf.Dataset(batches),
            subset_size=len(batches),
            model_type=nncf.ModelType.TRANSFORMER,
            ignored_scope=nncf.Scope(
                names=[node.name for node in model.graph.node if node.name not in weights],
                validate=False,
            ),
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                # Without VNNI, two products are summed in 16 bits, which 8-bit weights overflow.
                overflow_fix=nncf.OverflowFix.ENABLE,
                bias_correction_params=nncf.AdvancedBiasCorrectionParameters(threshold=math.inf),
                smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(
                    matmul=_SMOOTHING if smoothed else -1
                ),
            ),
        )
    for bias, mean in _biases_and_means(model.graph):  # where torch has a place for the correction
        _store(mean, numpy_helper.to_array(mean) - numpy_helper.to_array(bias))
        _store(bias, np.zeros(bias.dims, np.float32))
    _restore_names(model.graph, weights)
    return model


def _biases_and_means(graph: onnx.GraphProto) -> list[tuple[onnx.TensorProto, onnx.TensorProto]]:
    """Of each convolution that has a bias only in ONNX, and of the batch norm that follows it."""
    stored = {one.name: one for one in graph.initializer}
    biases = {
        node.output[0]: stored[node.input[2]]
        for node in graph.node
        if node.op_type == "Conv"
        and len(node.input) > 2
        and node.input[2] in stored
        and not node.input[2].endswith("bias")
    }
    return [
        (biases[node.input[0]], stored[node.input[3]])
        for node in graph.node
        if node.op_type == "BatchNormalization" and node.input[0] in biases
    ]


def _store(tensor: onnx.TensorProto, values: np.ndarray) -> None:
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def _restore_names(graph: onnx.GraphProto, weight_by_layer: dict[str, str]) -> None:
    """So that each layer still reads its weight, now a dequantiser's output, by torch's name."""
    old = {n.input[1]: weight_by_layer[n.name] for n in graph.node if n.name in weight_by_layer}
    for node in graph.node:
        node.input[:] = [old.get(name, name) for name in node.input]
        node.output[:] = [old.get(name, name) for name in node.output]


@contextmanager
def _nncf() -> Iterator[Any]:
    """Quiet, with no telemetry, and calibrating on OpenVINO so that it needs no ONNX Runtime."""
    with openvino_network.without_telemetry(), patch.dict(os.environ, NNCF_CI="1"):
        import nncf
        from nncf.common.factory import EngineFactory
    nncf.set_log_level(logging.ERROR)
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    with patch.object(EngineFactory, "create", _Engine), redirect_stdout(io.StringIO()):
        yield nncf


class _Engine:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._inputs = [one.name for one in model.graph.input]
        self._outputs = [one.name for one in model.graph.output]
        compiled = openvino_network.compile_network(model.SerializeToString(), threads=1)
        self._request = compiled.create_infer_request()

    def infer(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        outputs = self._request.infer([inputs[name] for name in self._inputs]).to_tuple()
        return dict(zip(self._outputs, outputs, strict=True))
