"""Marks an ONNX graph's layers for int8, with input ranges measured beforehand."""

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

Ranges = dict[str, tuple[float, float]]  # of each layer's input, by the layer's name in torch


def quantize(onnx_file: bytes, network: torch.nn.Module, ranges: Ranges) -> bytes:
    model = onnx.load_from_string(onnx_file)
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # The exporter renames and transposes weights, so they are known by their sorted values.
    known = {_signature(network.get_parameter(f"{n}.weight").numpy(force=True)): n for n in ranges}
    nodes, input_ranges = [], {}
    for node in graph.node:
        weight = constants.get(node.input[1]) if node.op_type in ("Conv", "MatMul") else None
        if weight is None or not (name := known.get(_signature(weight))):
            continue
        input_ranges[node.input[0]] = ranges[name]
        axis, stored = int(node.op_type == "MatMul"), node.input[1]
        scale = _weight_steps(constants.pop(stored).swapaxes(0, axis)).swapaxes(0, axis)
        parts = {f"{stored}.int8": np.round(weight / scale).astype(np.int8)}
        parts[f"{stored}.scale"] = scale.ravel()
        constants |= parts
        nodes.append(helper.make_node("DequantizeLinear", list(parts), [stored], axis=axis))
    assert len(nodes) > 0.9 * len(ranges), "the ranges belong to another network"
    for node in graph.node:
        nodes.append(node)
        if (name := node.output[0]) in input_ranges:
            # Every reader gets the rounded tensor, so that skip connections stay in int8 too.
            node.output[0] = f"{name}.float"
            grid = dict(
                zip((f"{name}.scale", f"{name}.zero"), _grid(*input_ranges[name]), strict=True)
            )
            constants |= grid
            nodes += [
                helper.make_node("QuantizeLinear", [node.output[0], *grid], [f"{name}.int8"]),
                helper.make_node("DequantizeLinear", [f"{name}.int8", *grid], [name]),
            ]
    tensors = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors))
    return model.SerializeToString()


def _weight_steps(weight: np.ndarray) -> np.ndarray:
    """For each output, which is the first axis. The second is the inputs.

    CPUs without VNNI add neighbouring inputs' products in 16 bits, which overflow unless the two
    weights together stay within 128 steps.
    """
    neighbours = abs(weight[:, :-1:2] + weight[:, 1::2])
    sizes = np.concatenate([abs(weight), neighbours], axis=1)
    return np.maximum(sizes.max(axis=tuple(range(1, weight.ndim)), keepdims=True), 1e-8) / 127


def _grid(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """The step, and a zero whose type says whether the values are signed."""
    if low < 0:
        return np.array(max(-low, high) / 127, np.float32), np.array(0, np.int8)
    return np.array(high / 255, np.float32), np.array(0, np.uint8)


def _signature(weight: np.ndarray) -> bytes:
    return np.sort(weight, axis=None).tobytes()
