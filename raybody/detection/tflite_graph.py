"""Reads a .tflite file as a batched torch module. It covers the operators that BlazePose uses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import tflite
import torch
from torch import Tensor, nn
from torch.nn import functional

from raybody.detection.folding import fold_and_double, folded_convolution, unfold

_DTYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}
_SPARSE_INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}
_ACTIVATIONS: dict[int, Callable[[Tensor], Tensor]] = {
    tflite.ActivationFunctionType.NONE: lambda x: x,
    tflite.ActivationFunctionType.RELU: functional.relu,
    tflite.ActivationFunctionType.RELU6: functional.relu6,
}


class TfliteGraph(nn.Module):
    """Takes uint8 images, channels last, scaled to `input_range`. Maps stay channels last."""

    def __init__(self, file: bytes, input_range: tuple[float, float]) -> None:
        super().__init__()
        self._model = tflite.Model.GetRootAs(file)
        self._graph = graph = self._model.Subgraphs(0)
        self._input_range = input_range
        self._input = graph.Inputs(0)
        self._outputs = graph.OutputsAsNumpy().tolist()
        self._constants: dict[int, np.ndarray] = {}
        self._steps: list[tuple[Callable[..., Tensor], list[int], int]] = []
        self.convolutions = nn.ModuleList()
        for index in range(graph.OperatorsLength()):
            self._add(graph.Operators(index))
        for output in filter(lambda index: self._is_folded(self._shape(index)), self._outputs):
            self._steps.append((unfold, [output], output))

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        low, high = self._input_range
        values = {self._input: images.permute(0, 3, 1, 2).float() * ((high - low) / 255) + low}
        for step, inputs, output in self._steps:
            values[output] = step(*(values[index] for index in inputs))
        outputs = (values[index] for index in self._outputs)
        return tuple(out.permute(0, 2, 3, 1) if out.ndim == 4 else out for out in outputs)

    def _add(self, operator: Any) -> None:
        name = tflite.opcode2name(self._model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())
        inputs, output = operator.InputsAsNumpy().tolist(), operator.Outputs(0)
        if name in ("DENSIFY", "DEQUANTIZE"):
            self._constants[output] = self._constant(inputs[0]).astype(np.float32)
        else:
            step = self._step(name, operator, inputs, self._shape(output))
            flowing = inputs if name in ("ADD", "CONCATENATION") else inputs[:1]
            self._steps.append((step, flowing, output))

    def _step(
        self, name: str, operator: Any, inputs: list[int], shape: list[int]
    ) -> Callable[..., Tensor]:
        match name:
            case "CONV_2D" | "DEPTHWISE_CONV_2D":
                return self._convolution(name != "CONV_2D", operator, inputs, shape)
            case "ADD":
                options = _options(operator, tflite.AddOptions)
                activation = _ACTIVATIONS[options.FusedActivationFunction()]
                return lambda first, second: activation(first + second)
            case "PAD":
                _, rows, columns, channels = self._constant(inputs[1]).tolist()
                return partial(functional.pad, pad=(*columns, *rows, *channels))
            case "MAX_POOL_2D":
                return partial(functional.max_pool2d, kernel_size=2)
            case "RESIZE_BILINEAR" if self._is_folded(shape):
                return fold_and_double
            case "RESIZE_BILINEAR":
                return partial(functional.interpolate, size=shape[1:3], mode="bilinear")
            case "DEPTH_TO_SPACE":
                block = _options(operator, tflite.DepthToSpaceOptions).BlockSize()
                return partial(_depth_to_space, block=block)
            case "RESHAPE":
                return lambda x: x.permute(0, 2, 3, 1).reshape(-1, *shape[1:])
            case "CONCATENATION":
                return lambda *parts: torch.cat(parts, dim=1)
            case "LOGISTIC":
                return torch.sigmoid
        raise NotImplementedError(f"TFLite operator {name}")

    def _convolution(
        self, depthwise: bool, operator: Any, inputs: list[int], shape: list[int]
    ) -> Callable[[Tensor], Tensor]:
        kind = tflite.DepthwiseConv2DOptions if depthwise else tflite.Conv2DOptions
        options = _options(operator, kind)
        weight = self._constant(inputs[1]).transpose((3, 0, 1, 2) if depthwise else (0, 3, 1, 2))
        _, size, _, channels = self._shape(inputs[0])
        kernel, stride = weight.shape[-1], options.StrideH()
        # TFLite's SAME padding puts an odd pixel at the end. All of BlazePose's maps are square.
        padding = max((shape[1] - 1) * stride + kernel - size, 0)
        groups = channels if depthwise else 1
        layer = nn.Conv2d(channels, shape[3], kernel, stride, padding // 2, groups=groups)
        layer.load_state_dict(
            {"weight": torch.tensor(weight), "bias": torch.tensor(self._constant(inputs[2]))}
        )
        self.convolutions.append(
            run := folded_convolution(layer) if self._is_folded(shape) else layer
        )
        activation = _ACTIVATIONS[options.FusedActivationFunction()]
        return lambda x: activation(run(functional.pad(x, (0, 1, 0, 1)) if padding % 2 else x))

    def _is_folded(self, shape: list[int]) -> bool:
        """Only the mask's last maps are as large as the image."""
        return shape[1:3] == self._shape(self._input)[1:3]

    def _shape(self, index: int) -> list[int]:
        return self._graph.Tensors(index).ShapeAsNumpy().tolist()

    def _constant(self, index: int) -> np.ndarray:
        if index in self._constants:
            return self._constants[index]
        tensor, shape = self._graph.Tensors(index), self._shape(index)
        values = self._model.Buffers(tensor.Buffer()).DataAsNumpy().view(_DTYPES[tensor.Type()])
        if sparsity := tensor.Sparsity():  # compressed rows along the last axis
            last = sparsity.DimMetadata(len(shape) - 1)
            columns = _sparse_indices(last.ArrayIndices(), last.ArrayIndicesType())
            row_starts = _sparse_indices(last.ArraySegments(), last.ArraySegmentsType())
            parts = (values.astype(np.float32), columns, row_starts)
            values = scipy.sparse.csr_array(parts, (len(row_starts) - 1, shape[-1])).toarray()
        return values.reshape(shape)


def _depth_to_space(x: Tensor, block: int) -> Tensor:
    """TFLite orders channels as (row, column, depth); pixel_shuffle wants depth first."""
    depth_first = x.unflatten(1, (block * block, -1)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(depth_first, block)


def _options(operator: Any, kind: type) -> Any:
    return _read_table(operator.BuiltinOptions(), kind)


def _sparse_indices(table: Any, vector_type: int) -> np.ndarray:
    return _read_table(table, _SPARSE_INDEX_VECTORS[vector_type]).ValuesAsNumpy().astype(np.int32)


def _read_table(table: Any, kind: type) -> Any:
    result = kind()
    result.Init(table.Bytes, table.Pos)
    return result
