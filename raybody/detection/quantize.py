"""Marks an ONNX graph's convolutions for int8, with activation ranges measured beforehand."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def quantize_convolutions(onnx_file: bytes, input_maxima: dict[str, float]) -> bytes:
    """`input_maxima` maps a convolution's weight name to the top of its non-negative input."""
    model = onnx.load_from_string(onnx_file)
    graph = model.graph
    initializers = {tensor.name: tensor for tensor in graph.initializer}
    convolutions = [n for n in graph.node if n.op_type == "Conv" and n.input[1] in input_maxima]
    assert len(convolutions) == len(input_maxima), "the ranges belong to another network"
    maxima = {node.input[0]: input_maxima[node.input[1]] for node in convolutions}

    def constant(name: str, value: np.ndarray) -> str:
        initializers[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    nodes = []
    for node in convolutions:
        name = node.input[1]
        weight = numpy_helper.to_array(initializers.pop(name))
        scale = np.maximum(np.abs(weight).max(axis=(1, 2, 3)), 1e-8) / 127
        rounded = np.round(weight / scale[:, None, None, None]).astype(np.int8)
        stored = [constant(f"{name}.int8", rounded), constant(f"{name}.scale", scale)]
        nodes.append(helper.make_node("DequantizeLinear", stored, [name], axis=0))
    for node in graph.node:
        nodes.append(node)
        if (name := node.output[0]) in maxima:
            # Every reader gets the rounded tensor, so that skip connections stay in int8 too.
            node.output[0] = f"{name}.float"
            grid = [
                constant(f"{name}.scale", np.array(maxima[name] / 255, np.float32)),
                constant(f"{name}.zero", np.array(0, np.uint8)),
            ]
            nodes.append(
                helper.make_node("QuantizeLinear", [node.output[0], *grid], [f"{name}.u8"])
            )
            nodes.append(helper.make_node("DequantizeLinear", [f"{name}.u8", *grid], [name]))
    quantized = helper.make_graph(
        nodes, graph.name, graph.input, graph.output, list(initializers.values())
    )
    model.graph.CopyFrom(quantized)
    return model.SerializeToString()
