"""Int8 linear layers as 1 x 1 convolutions, which OpenVINO runs twice as fast without VNNI.

Importing this imports OpenVINO.
"""

from typing import Any

import numpy as np
import openvino
import openvino.opset13 as ops

Node = Any  # OpenVINO's, as is Output
Output = Any

_DEQUANTISING = "Multiply", "Subtract", "Convert"


def linear_to_pointwise(model: openvino.Model) -> None:
    """Only layers over tokens, whose inputs and weights are both quantised."""
    for layer in model.get_ordered_ops():
        if layer.get_type_name() != "MatMul":
            continue
        tokens, weights = (_steps_to(one.get_node()) for one in layer.input_values())
        is_quantised = tokens[0].get_type_name() == "FakeQuantize"
        has_int8_weights = weights[0].get_output_element_type(0) == openvino.Type.i8
        if is_quantised and has_int8_weights and len(layer.get_output_partial_shape(0)) == 3:
            _replace(layer, _as_picture(tokens), _as_kernel(weights))


def _steps_to(last: Node) -> list[Node]:
    """The dequantising steps that end in this node, after the node that feeds them."""
    steps = [last]
    while steps[0].get_type_name() in _DEQUANTISING:
        steps.insert(0, steps[0].input_value(0).get_node())
    return steps


def _as_picture(steps: list[Node]) -> Node:
    """One pixel wide. It is quantised after the change of layout, or OpenVINO would use floats."""
    rounding, *dequantising = steps
    tokens, *limits = rounding.input_values()
    picture = ops.transpose(ops.unsqueeze(tokens, [2]), [0, 3, 1, 2])
    picture = ops.fake_quantize(picture, *limits, rounding.get_attributes()["levels"])
    for step in dequantising:
        if step.get_type_name() == "Convert":
            picture = ops.convert(picture, step.get_element_type())
        else:
            combine = ops.subtract if step.get_type_name() == "Subtract" else ops.multiply
            picture = combine(picture, step.input_value(1))
    return picture


def _as_kernel(steps: list[Node]) -> Node:
    """Weights are quantised symmetrically, so only their scales matter."""
    whole_numbers = ops.constant(np.ascontiguousarray(steps[0].data.T[..., None, None]))
    scales = ops.reshape(steps[-1].input_value(1), [-1, 1, 1, 1], special_zero=False)
    return ops.multiply(ops.convert(whole_numbers, "f32"), scales)


def _replace(layer: Node, picture: Node, kernel: Node) -> None:
    maps = ops.convolution(
        picture, kernel, strides=[1, 1], pads_begin=[0, 0], pads_end=[0, 0], dilations=[1, 1]
    )
    if bias := _bias_of(layer):  # which is only fused if it follows at once
        layer, values = bias
        maps = ops.add(maps, ops.reshape(values, [1, -1, 1, 1], special_zero=False))
    layer.output(0).replace(ops.squeeze(ops.transpose(maps, [0, 2, 3, 1]), [2]).output(0))


def _bias_of(layer: Node) -> tuple[Node, Output] | None:
    """The node that adds it, and its values."""
    user, *others = layer.output(0).get_target_inputs()
    if others or user.get_node().get_type_name() != "Add":
        return None
    values = user.get_node().input_value(1 - user.get_index())
    return (user.get_node(), values) if len(values.get_partial_shape()) == 1 else None
