"""Measures what integer products lose by saturating.

An x86 CPU without VNNI adds pairs of unsigned-by-signed bytes in 16 bits. ONNX Runtime has a setting that
avoids that, so each product is run again with it, on the inputs that were recorded.
"""

import sys
from typing import Any, Callable

from . import onnx_wire
from .onnx_wire import Node, field

SETTING = "session.x64quantprecision"
# The ops that the setting covers.
_OPS = ("MatMulInteger", "MatMulIntegerToFloat", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM", "QAttention")
_QUANTISED_OPS = ("QLinearMatMul", "QLinearConv", "QGemm")
# ONNX's codes of types.
_INT8 = 3
_TYPES = {"float32": 1, "uint8": 2, "int8": _INT8, "int32": 6}
_AGAIN = ":unsaturated"


def measure(
    model: bytes,
    nodes: "list[Node]",
    tensors: "dict[str, Any]",
    quantisation: "dict[str, Any]",
    create: "Callable[[bytes], Any]",
) -> "dict[str, float]":
    """Return the lost energy as a share of each product's output. `create` applies the setting."""
    numpy = sys.modules["numpy"]
    constants = onnx_wire.initializers(model)
    types = {name: _TYPES.get(str(getattr(each, "dtype", ""))) for name, each in tensors.items()}
    products = [
        node
        for node in nodes
        if node.op in _OPS + _QUANTISED_OPS
        and node.outputs[0] in tensors
        and types.get(node.inputs[0]) != _INT8
        and all(name in constants or types.get(name) for name in node.reads)
        and any(onnx_wire.values(constants.get(name, b""), 2) == [_INT8] for name in node.reads)
    ]
    if not products:
        return {}
    reads = {name for node in products for name in node.reads}
    feed = {name: tensors[name] for name in reads if name not in constants}
    names = [node.outputs[0] for node in products]
    graph = [field(onnx_wire.GRAPH_NODE, _renamed(node)) for node in products]
    graph += [
        field(onnx_wire.GRAPH_INITIALIZER, bytes(constants[name])) for name in reads if name not in feed
    ]
    graph += [field(onnx_wire.GRAPH_INPUT, _typed(name, types[name] or 0)) for name in feed]
    graph += [field(onnx_wire.GRAPH_OUTPUT, field(1, (name + _AGAIN).encode())) for name in names]
    rest = b"".join(whole for number, _, whole in onnx_wire.fields(model) if number != onnx_wire.MODEL_GRAPH)
    session = create(rest + field(onnx_wire.MODEL_GRAPH, b"".join(graph)))
    found = {}
    for name, right in zip(names, session.run([name + _AGAIN for name in names], feed, None)):
        recorded = tensors[name].astype("f8")
        zero = quantisation[name]["zero_point"][0] if name in quantisation else 0
        lost, energy = numpy.square(recorded - right).sum(), numpy.square(recorded - zero).sum()
        if 0 < lost < numpy.inf and energy:
            found[name] = float(lost / energy)
    return found


def _renamed(node: Node) -> bytes:
    """Return the node with renamed outputs, since the recorded output may be another product's input."""
    kept = b"".join(whole for number, _, whole in onnx_wire.fields(node.message) if number != 2)
    return kept + b"".join(field(2, (name and name + _AGAIN).encode()) for name in node.outputs)


def _typed(name: str, code: int) -> bytes:
    """Return the declaration of a tensor of any shape."""
    return field(1, name.encode()) + field(2, field(1, bytes([8, code])))
