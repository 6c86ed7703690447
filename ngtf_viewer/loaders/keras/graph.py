"""A Keras model's config as a graph, with a node for each call of a layer.

A nested model becomes a scope. The second call of a shared layer `dense` is the node `dense@2`.
"""

import re
from typing import Any

from ngtf_viewer import limits
from ngtf_viewer.files.json_file import attr_value
from ngtf_viewer.formats.keras import LayerConfig, ModelConfig, TensorRef
from ngtf_viewer.model import (
    CONTROL,
    AttrValue,
    DType,
    Edge,
    Graph,
    Node,
    Role,
    Shape,
    Signature,
    TensorSpec,
    Vocabulary,
)

_CALL_NUMBER = re.compile(r"@\d+(?=/|$)")
_VOCABULARY = Vocabulary(stated_layer=lambda node: _CALL_NUMBER.sub("", node.name))
_UNKNOWN = Shape(None)
_MAX_PORTS = 10_000

# The tensors that a call takes, each with its key if it was in a dict.
Arguments = list[tuple[Edge, str | None]]


def layer_graph(model: ModelConfig) -> Graph:
    """Build a model's graph. Raise ValueError if the connections make no sense."""
    builder = _Builder()
    outputs = builder.add_model(model, "", None)
    builder.connect()
    inputs = [(Edge(ref.layer), ref.key) for ref in model.inputs]
    inputs = inputs or [(Edge(node.name), None) for node in builder.nodes.values() if node.role is Role.INPUT]
    signature = Signature(model.name, builder.specs(inputs), builder.specs(outputs))
    return Graph(builder.nodes, vocabulary=_VOCABULARY, signatures=(signature,))


def _call_name(scope: str, layer: str, call: int) -> str:
    return f"{scope}{layer}@{call + 1}" if call else scope + layer


class _Builder:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        # What the inputs and outputs of nested models stand for. Calls are not listed in running order.
        self._aliases: dict[Edge, Edge] = {}
        self._shapes: dict[Edge, Shape] = {}
        self._dtypes: dict[Edge, str] = {}
        self._call_count = 0

    def add_model(self, model: ModelConfig, scope: str, arguments: Arguments | None) -> Arguments:
        """Add the layers of a model, and return its outputs. The outermost model has no `arguments`."""
        if model.is_sequential:
            return self._add_sequence(model.layers, scope, arguments)
        given = self._bind(model.inputs, scope, arguments or [])
        for layer in model.layers:
            if layer.kind == "InputLayer" and layer.name not in given:
                self._add_input(scope + layer.name, layer)
            for index, refs in enumerate(layer.calls):
                self._add_call(layer, _call_name(scope, layer.name, index), self._edges(refs, scope))
        return self._edges(model.outputs, scope)

    def _add_sequence(self, layers: list[LayerConfig], scope: str, arguments: Arguments | None) -> Arguments:
        flowing = arguments or []
        calls: dict[str, int] = {}
        for layer in layers:
            is_input = layer.kind == "InputLayer"
            if arguments is None and not flowing and (is_input or layer.input_shape):
                flowing = [(self._add_input(layer.name if is_input else f"{layer.name}_input", layer), None)]
            if not is_input:
                if layer.input_shape and len(flowing) == 1:
                    self._shapes.setdefault(flowing[0][0], layer.input_shape)
                calls[layer.name] = calls.get(layer.name, -1) + 1
                flowing = self._add_call(layer, _call_name(scope, layer.name, calls[layer.name]), flowing)
        return flowing

    def _bind(self, inputs: list[TensorRef], scope: str, arguments: Arguments) -> set[str]:
        """Let a nested model's inputs stand for its arguments, and return the names of those that do."""
        by_key = {key: edge for edge, key in arguments}
        edges = [by_key[key] for ref in inputs if (key := ref.key or ref.layer) in by_key]
        if len(edges) < len(inputs):
            edges = [edge for edge, _ in arguments]
        self._aliases.update(
            (Edge(scope + ref.layer), edge) for ref, edge in zip(inputs, edges, strict=False)
        )
        return {ref.layer for ref in inputs[: len(edges)]}

    def _edges(self, refs: list[TensorRef], scope: str) -> Arguments:
        found = []
        for ref in refs:
            if ref.call < 0 or not 0 <= ref.port < _MAX_PORTS:
                raise ValueError(f"{ref.layer!r} has no output {ref.port} in call {ref.call}")
            edge = Edge(_call_name(scope, ref.layer, ref.call), ref.port)
            if ref.shape and ref.dtype:
                self._shapes[edge], self._dtypes[edge] = ref.shape, ref.dtype
            found.append((edge, ref.key))
        return found

    def _add_input(self, name: str, layer: LayerConfig) -> Edge:
        self._add_node(Node(name, "InputLayer", role=Role.INPUT))
        self._shapes[Edge(name)] = layer.input_shape or _UNKNOWN
        if isinstance(dtype := layer.settings.get("dtype"), str):
            self._dtypes[Edge(name)] = dtype
        return Edge(name)

    def _add_call(self, layer: LayerConfig, name: str, arguments: Arguments) -> Arguments:
        self._call_count += 1
        if self._call_count > limits.MAX_OPENED_NODES:
            raise ValueError(f"it has more than the limit of {limits.MAX_OPENED_NODES:,} layer calls")
        if layer.nested is None:
            attrs = {key: _attr(value) for key, value in sorted(layer.settings.items()) if key != "name"}
            self._add_node(Node(name, layer.kind, tuple(edge for edge, _ in arguments), attrs=attrs))
            return [(Edge(name), None)]
        has_mask_input = any("mask" in (ref.key, ref.layer) for ref in layer.nested.inputs)
        masks = [] if has_mask_input else [each for each in arguments if each[1] == "mask"]
        outputs = self.add_model(layer.nested, f"{name}/", [each for each in arguments if each not in masks])
        self._aliases.update((Edge(name, port), edge) for port, (edge, _) in enumerate(outputs))
        # The config does not say which layers use their model's mask, so it only comes before the last.
        if masks and outputs and (last := self.nodes.get(self._resolved(outputs[0][0]).source)):
            last.inputs += tuple(Edge(mask.source, CONTROL) for mask, _ in masks if mask.source in self.nodes)
        return outputs

    def _add_node(self, node: Node) -> None:
        if self.nodes.setdefault(node.name, node) is not node:
            raise ValueError(f"two layers are named {node.name!r}")

    def _resolved(self, edge: Edge) -> Edge:
        for _ in range(len(self._aliases) + 1):
            if edge not in self._aliases:
                return edge
            edge = self._aliases[edge]
        raise ValueError(f"{edge.source!r} is its own input")

    def _output(self, edge: Edge) -> Edge:
        edge = self._resolved(edge)
        if edge.source not in self.nodes:
            raise ValueError(f"no layer gives {str(edge)!r}")
        return edge

    def connect(self) -> None:
        """Lead the edges through nested models, and give each node what is known of its outputs."""
        for node in self.nodes.values():
            node.inputs = tuple(map(self._output, node.inputs))
        # A nested model may have been built for vaguer shapes than those that it is called with.
        for edge in sorted(self._shapes, key=lambda edge: -edge.source.count("/")):
            source, port = self._output(edge)
            node = self.nodes[source]
            padded = node.shapes + (_UNKNOWN,) * (port + 1 - len(node.shapes))
            node.shapes = (*padded[:port], self._shapes[edge], *padded[port + 1 :])
        self._dtypes = {self._output(edge): dtype for edge, dtype in self._dtypes.items()}
        for node in self.nodes.values():
            while dtype := self._dtypes.get(Edge(node.name, len(node.dtypes))):
                node.dtypes += (DType(dtype),)

    def specs(self, tensors: Arguments) -> tuple[TensorSpec, ...]:
        def spec(edge: Edge, key: str | None) -> TensorSpec:
            shapes = self.nodes[edge.source].shapes
            shape = shapes[edge.port] if edge.port < len(shapes) else _UNKNOWN
            return TensorSpec(key or str(edge), self._dtypes.get(edge), shape, (edge,))

        return tuple(spec(self._output(edge), key) for edge, key in tensors)


def _attr(value: Any) -> AttrValue:
    plain: AttrValue = attr_value(_without_bookkeeping(value))
    return plain


def _without_bookkeeping(value: Any) -> Any:
    """Drop what differs between two saves of one model, such as object addresses, and shorten the rest."""
    if isinstance(value, list):
        return list(map(_without_bookkeeping, value))
    if not isinstance(value, dict):
        return value
    if value.get("class_name") in ("DTypePolicy", "FloatDTypePolicy", "Policy"):
        return value["config"]["name"]
    if value.get("class_name") == "__lambda__":
        return "lambda"
    dropped = ("module", "registered_name", "shared_object_id", "build_config")
    return {key: _without_bookkeeping(each) for key, each in value.items() if key not in dropped}
