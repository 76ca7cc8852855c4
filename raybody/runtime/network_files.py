"""A network as one ONNX file, which OpenVINO runs and from which torch gets its state back.

ONNX's optimiser would fold batch norms and rename weights, so it is kept away from them. OpenVINO
does that work when it compiles.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import torch
from onnx import numpy_helper
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import optimizer
from safetensors.torch import load_file

from raybody.runtime.onnx_export import traced

_TRANSPOSED = ".T"  # ends the name of a linear layer's weight, where ONNX multiplies from the right
_HALF = ".half"
_MIN_HALVED_SIZE, _MAX_HALVING_ERROR = 1024, 1e-3


def to_onnx(
    module: torch.nn.Module,
    examples: Sequence[np.ndarray],
    dynamic_axes: Sequence[int],
    output_names: Sequence[str] | None = None,
) -> onnx.ModelProto:
    """Each entry of the module's state is an initializer of the same name."""
    model = traced(module, examples, dynamic_axes, output_names, optimise=False).model
    graph, state = model.graph, module.state_dict()

    def may_fold(node: ir.Node) -> bool | None:
        reads_state = any(value and value.name in state for value in node.inputs)
        return False if reads_state else None  # None leaves it to the optimiser

    optimizer.fold_constants(model, should_fold=may_fold)
    optimizer.remove_unused_nodes(model)
    # Such as the counters of batch norms, and layers that only training uses.
    for name in sorted(state.keys() - graph.initializers.keys()):
        graph.register_initializer(ir.val(name, const_value=ir.tensor(state[name].numpy())))
    for name in state:
        _transpose_in_advance(graph, graph.initializers[name])
    ClearMetadataAndDocStringPass()(model)  # stack traces, with this machine's paths
    for value in (*graph.inputs, *graph.initializers.values()):
        value.metadata_props.clear()
    return ir.to_proto(model)


def to_file(model: onnx.ModelProto) -> bytes:
    """Large float weights are stored as float16, and are still computed with in float32."""
    graph, casts = model.graph, []
    for stored in graph.initializer:
        if _can_be_halved(values := numpy_helper.to_array(stored)):
            name = stored.name
            stored.CopyFrom(numpy_helper.from_array(values.astype(np.float16), name + _HALF))
            casts.append(
                onnx.helper.make_node("Cast", [stored.name], [name], to=onnx.TensorProto.FLOAT)
            )
    for cast in casts:
        graph.node.insert(0, cast)
    del graph.value_info[:]  # shapes that every reader infers again
    return model.SerializeToString()


def load_state(module: torch.nn.Module, file: bytes) -> None:
    """In float32, whatever the file stores."""
    graph = onnx.load_from_string(file).graph
    arrays = {one.name.removesuffix(_HALF): numpy_helper.to_array(one) for one in graph.initializer}
    arrays |= _dequantised(graph, arrays)
    arrays |= _unsmoothed(graph, arrays)
    arrays |= {
        name.removesuffix(_TRANSPOSED): values.T
        for name, values in arrays.items()
        if name.endswith(_TRANSPOSED)
    }
    module.load_state_dict(
        {name: torch.tensor(arrays[name]) for name in module.state_dict() if name in arrays}
    )


def load_state_from(module: torch.nn.Module, path: Path) -> None:
    """From one of our ONNX files, or else from safetensors."""
    if path.suffix == ".onnx":
        load_state(module, path.read_bytes())
    else:
        module.load_state_dict(load_file(path))


def _transpose_in_advance(graph: ir.Graph, weight: ir.Value) -> None:
    """NNCF takes only an initializer for a layer's weight."""
    users = weight.consumers()
    is_matrix = weight.const_value is not None and len(weight.const_value.shape) == 2
    if not (is_matrix and users and all(node.op_type == "Transpose" for node in users)):
        return
    assert weight.name and weight.const_value is not None
    values = np.ascontiguousarray(weight.const_value.numpy().T)
    transposed = ir.val(weight.name + _TRANSPOSED, const_value=ir.tensor(values))
    graph.register_initializer(transposed)
    for node in users:
        node.outputs[0].replace_all_uses_with(transposed)
    graph.remove(users, safe=True)
    del graph.initializers[weight.name]


def _can_be_halved(values: np.ndarray) -> bool:
    """Not if any output channel's weights are too large or too small for float16."""
    if values.dtype != np.float32 or values.ndim < 2 or values.size < _MIN_HALVED_SIZE:
        return False
    rows = values.reshape(len(values), -1)
    with np.errstate(over="ignore"):
        errors = np.abs(rows.astype(np.float16) - rows).max(axis=1)
    return bool((errors <= _MAX_HALVING_ERROR * np.abs(rows).max(axis=1)).all())


def _dequantised(graph: onnx.GraphProto, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`quantised` gives each int8 weight's dequantiser the weight's name as its output."""
    weights = {}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in arrays:
            steps, scale, zero = (arrays[name].astype(np.float32) for name in node.input)
            along_axis = [1] * steps.ndim
            along_axis[_attribute(node, "axis", default=1)] = -1
            weights[node.output[0]] = (steps - zero.reshape(along_axis)) * scale.reshape(along_axis)
    return weights


def _unsmoothed(graph: onnx.GraphProto, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """SmoothQuant (Xiao et al., 2023) scaled these layers' inputs, and their weights inversely."""
    makers, weights = {name: node for node in graph.node for name in node.output}, {}
    for layer in (node for node in graph.node if node.op_type in ("MatMul", "Gemm")):
        before = makers.get(layer.input[0])
        while before and before.op_type in ("QuantizeLinear", "DequantizeLinear"):
            before = makers.get(before.input[0])
        if before and "nncf_smooth_quant" in before.name and layer.input[1] in arrays:
            scale = arrays[before.input[1]].ravel()
            by_input = scale if _attribute(layer, "transB", default=0) else scale[:, None]
            weights[layer.input[1]] = arrays[layer.input[1]].astype(np.float32) * by_input
    return weights


def _attribute(node: onnx.NodeProto, name: str, default: int) -> int:
    return next((one.i for one in node.attribute if one.name == name), default)
