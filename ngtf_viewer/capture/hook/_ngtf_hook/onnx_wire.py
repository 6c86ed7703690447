"""Reads and edits an ONNX model's bytes, as the script's interpreter may have no `onnx` package."""

from typing import Any, Iterator

# Field numbers, from onnx.proto.
MODEL_GRAPH, MODEL_FUNCTION = 7, 25
GRAPH_NODE, GRAPH_INITIALIZER, GRAPH_INPUT, GRAPH_OUTPUT = 1, 5, 11, 12
_TENSOR_VALUES = (4, 5, 6, 7, 9, 10, 11)
# Smaller constants are kept: they hold shapes, axes and scales.
_WEIGHT_BYTES = 4096


def _read_varint(data: memoryview, at: int) -> "tuple[int, int]":
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def fields(message: Any) -> "Iterator[tuple[int, Any, memoryview]]":
    """Yield each field's number, its value, and all of its bytes."""
    data, at = memoryview(message), 0
    while at < len(data):
        start = at
        value: Any
        tag, at = _read_varint(data, at)
        if tag & 7 == 0:
            value, at = _read_varint(data, at)
        else:
            size, at = _read_varint(data, at) if tag & 7 == 2 else ({1: 8, 5: 4}.get(tag & 7, -1), at)
            if not 0 <= size <= len(data) - at:
                raise ValueError("the model is not in ONNX's format")
            value, at = data[at : at + size], at + size
        yield tag >> 3, value, data[start:at]


def values(message: Any, number: int) -> "list[Any]":
    return [value for found, value, _ in fields(message) if found == number]


def texts(message: Any, number: int) -> "list[str]":
    return [str(value, "utf-8") for value in values(message, number)]


def field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


class Node:
    def __init__(self, message: memoryview) -> None:
        self.message = message
        self.inputs, self.outputs = texts(message, 1), texts(message, 2)
        self.op, self.domain = "".join(texts(message, 4)), "".join(texts(message, 7))
        self._attributes = {"".join(texts(each, 1)): each for each in values(message, 5)}
        graphs = [graph for each in self._attributes.values() for graph in values(each, 6) + values(each, 11)]
        inner = [Node(node) for graph in graphs for node in values(graph, GRAPH_NODE)]
        # The node and those of its subgraphs, which may read outer tensors.
        self.all_nodes: "list[Node]" = [self] + [each for node in inner for each in node.all_nodes]
        self.reads = {name for node in self.all_nodes for name in node.inputs if name}

    def integer(self, attribute: str, default: int) -> int:
        found: "list[int]" = values(self._attributes.get(attribute, b""), 3)
        return (found[0] + 2**63) % 2**64 - 2**63 if found else default


def initializers(model: bytes) -> "dict[str, memoryview]":
    graphs = values(model, MODEL_GRAPH)
    return {"".join(texts(each, 8)): each for graph in graphs for each in values(graph, GRAPH_INITIALIZER)}


def functions(model: bytes) -> "dict[tuple[str, str], list[Node]]":
    """Return the nodes of each local function, by its domain and name."""
    return {
        ("".join(texts(each, 10)), "".join(texts(each, 1))): [Node(node) for node in values(each, 7)]
        for each in values(model, MODEL_FUNCTION)
    }


# For each kind of message, the fields that lead to tensors, and their kinds.
_WAYS_TO_TENSORS = {
    "model": {MODEL_GRAPH: "graph"},
    "graph": {GRAPH_NODE: "node", GRAPH_INITIALIZER: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
    "tensor": {},
}


def without_weights(message: Any, kind: str = "model") -> bytes:
    """Return a model in which large tensors have only their name, type and shape."""
    parts: "list[Any]" = []
    for number, value, whole in fields(message):
        inner = _WAYS_TO_TENSORS[kind].get(number)
        if inner and len(whole) > _WEIGHT_BYTES:
            parts.append(field(number, without_weights(value, inner)))
        elif kind != "tensor" or number not in _TENSOR_VALUES:
            parts.append(whole)
    return b"".join(parts)


def with_graph(model: bytes, nodes: "list[Node]", outputs: "list[str]") -> bytes:
    """Return the model with only these nodes, and these tensors as its outputs."""
    graph = b"".join(values(model, MODEL_GRAPH))
    declared = {"".join(texts(each, 1)): bytes(each) for each in values(graph, GRAPH_OUTPUT)}
    parts: "list[Any]" = [
        whole for number, _, whole in fields(graph) if number not in (GRAPH_NODE, GRAPH_OUTPUT)
    ]
    parts += [field(GRAPH_NODE, bytes(node.message)) for node in nodes]
    parts += [field(GRAPH_OUTPUT, declared.get(name) or field(1, name.encode())) for name in outputs]
    rest = b"".join(whole for number, _, whole in fields(model) if number != MODEL_GRAPH)
    return rest + field(MODEL_GRAPH, b"".join(parts))
