"""A serialised GraphDef as a model Graph."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from sys import intern
from typing import Any

from ngtf_viewer import limits
from ngtf_viewer.errors import NgtfViewerError, Warn
from ngtf_viewer.formats.graphdef import attributes, ops, ports
from ngtf_viewer.formats.graphdef.node_rows import (
    Colocated,
    KindKey,
    NodeRows,
    Row,
    is_port,
    kind_key,
    parse_input,
)
from ngtf_viewer.formats.graphdef.schema import AttrEntry, ShallowGraph
from ngtf_viewer.model import CONTROL, AttrValue, Edge, FunctionRef, Graph, Node, Role, Shape, Tensor
from ngtf_viewer.words import UniqueNames, plural, some

# Fills in what a producer's attributes mean. It sees one node of each kind, before that has a name.
Annotate = Callable[[Node], None]
# What nodes are made from, for each distinct op, device and attributes.
Kinds = dict[KindKey, tuple[str, tuple[Any, ...]]]
_MAX_KINDS = 500_000
_MAX_CACHED_BYTES = 4096
_UNKNOWN_OP = "UnknownOp"


def graph_from_wire(
    wire: bytes, label: str, warn: Warn, annotate: Annotate, kinds: Kinds, nodes: NodeRows | None = None
) -> Graph:
    """Parse a serialised GraphDef.

    `kinds` is a cache that graphs read with one `annotate` may share. `nodes`, if given, replace the
    top-level nodes of `wire`.
    """
    proto = ShallowGraph.FromString(wire)
    functions = proto.library.function
    if (
        len(nodes.rows if nodes else proto.node) + sum(len(function.node_def) for function in functions)
        > limits.MAX_NODES
    ):
        raise NgtfViewerError(f"{label}: has more than the limit of {limits.MAX_NODES:,} nodes")
    outputs = {each.signature.name: [arg.name for arg in each.signature.output_arg] for each in functions}
    # What a node calls depends on the library, so a graph that has one shares no kinds.
    builder = _Builder(label, warn, annotate, outputs, {} if functions else kinds)
    if nodes is None:
        (nodes := NodeRows({})).add_protos(proto.node)
    graph = builder.top_level(nodes.rows)
    graph.functions = {function.signature.name: builder.function(function) for function in functions}
    builder.report_repairs()
    return graph


class _Builder:
    def __init__(
        self, label: str, warn: Warn, annotate: Annotate, outputs: dict[str, list[str]], kinds: Kinds
    ) -> None:
        self._label, self._warn, self._annotate = label, warn, annotate
        self._function_outputs = outputs
        self._kinds = kinds
        self._duplicates: list[str] = []
        self._dangling: dict[str, None] = {}
        self._without_op: list[str] = []
        # Per op, the outputs that are not in the table. One is normal: the table omits such ops.
        self._unlisted_outputs: dict[str, set[str]] = {}

    def top_level(self, rows: list[Row]) -> Graph:
        graph = Graph(self._nodes(rows))
        self._find_dangling(graph)
        return graph

    def function(self, proto: Any) -> Graph:
        graph = Graph(self._nodes([(each.name, kind_key(each), ()) for each in proto.node_def]))
        graph.parameters = tuple(argument.name for argument in proto.signature.input_arg)

        def parse(text: str) -> Edge:
            source, *output = text.split(":")
            if not output or text.startswith("^") or (len(output) == 1 and is_port(output[0])):
                return parse_input(text)
            first = self._first_port(graph.nodes[source], output[0]) if source in graph.nodes else 0
            return Edge(source, first + (int(output[-1]) if is_port(output[-1]) else 0))

        for node, node_proto in zip(graph, proto.node_def, strict=True):
            node.inputs = tuple(map(parse, node_proto.input))
        self._find_dangling(graph)
        returned = {entry.key: entry.value for entry in proto.ret}
        names = (argument.name for argument in proto.signature.output_arg)
        side_effects = (
            Edge(entry.value, CONTROL) for entry in proto.control_ret if entry.value in graph.nodes
        )
        graph.results = (
            *(parse(returned[name]) for name in names if name in returned),
            *sorted(side_effects),
        )
        return graph

    def _first_port(self, node: Node, output: str) -> int:
        outputs = self._function_outputs.get(node.op) or ports.outputs_by_op().get(node.op, [])
        port = ports.first_port(outputs, output, node.attrs)
        if port is None:
            self._unlisted_outputs.setdefault(node.op, set()).add(output)
        return port or 0

    def _nodes(self, rows: list[Row]) -> dict[str, Node]:
        nodes: dict[str, Node] = {}
        spare_names = None
        # By the identity of a kind's key, which is quicker than comparing its attributes.
        known: dict[int, tuple[str, tuple[Any, ...]]] = {}
        for name, key, inputs in rows:
            op, rest = known.get(id(key)) or known.setdefault(id(key), self._kind(key))
            if not name:
                raise NgtfViewerError(f"{self._label}: node {len(nodes) + 1} has no name")
            if not op:
                op = _UNKNOWN_OP
                self._without_op.append(name)
            if name in nodes:
                self._duplicates.append(name)
                spare_names = spare_names or UniqueNames({row[0] for row in rows})
                name = spare_names.claim(name)
            # With one string per name, in all passes and edges, lookups never compare letters.
            name = intern(name)
            nodes[name] = Node(name, op, inputs, *rest)
        ops.add_named_after(nodes.values())
        return nodes

    def _kind(self, key: KindKey) -> tuple[str, tuple[Any, ...]]:
        """Return a kind's op, and the values of a node's fields that follow its inputs."""
        kind = self._kinds.get(key)
        if kind is None and isinstance(key, Colocated):
            op, (role, attrs, *rest) = self._kind(key.plain)
            kind = self._kinds[key] = op, (role, {**attrs, "_class": (key.location,)}, *rest)
        elif kind is None:
            node = self._new_kind(*key)
            kind = node.op, node.values()[3:]
            if sum(map(len, key)) < _MAX_CACHED_BYTES and len(self._kinds) < _MAX_KINDS:
                self._kinds[key] = kind
        return kind

    def _find_dangling(self, graph: Graph) -> None:
        nodes, parameters = graph.nodes, set(graph.parameters)
        missing = [source for node in graph for source, _ in node.inputs if source not in nodes]
        self._dangling |= {source: None for source in missing if source not in parameters}

    def _new_kind(self, op: str, device: str, *attr_wires: bytes) -> Node:
        is_short = sum(map(len, attr_wires)) < _MAX_CACHED_BYTES
        attrs = dict(sorted(dict(map(_read_short_attr if is_short else _attr, attr_wires)).items()))
        role = ops.ROLES.get(op) or Role.COMPUTE
        node = Node(
            "",
            op,
            (),
            role,
            attrs,
            ops.canonical_device(device),
            _shapes(role, attrs),
            fused_ops=_fused_ops(op, attrs),
        )
        if self._function_outputs:
            self._add_calls(node)
        self._annotate(node)
        return node

    def _add_calls(self, node: Node) -> None:
        # A private attribute may name a function that the node does not run, such as its gradient.
        listed = (each for key, value in node.attrs.items() if key[:1] != "_" for each in _as_tuple(value))
        named = [node.op, *(each.name for each in listed if isinstance(each, FunctionRef))]
        node.calls = tuple(dict.fromkeys(name for name in named if name in self._function_outputs))
        node.first_argument = int(node.op in ops.BRANCHING_OPS)
        if node.calls:
            node.role = Role.CALL if node.op in node.calls else ops.CALLING_ROLES.get(node.op, node.role)

    def report_repairs(self) -> None:
        if self._duplicates:
            repeated = f"{plural(len(self._duplicates), 'repeated node name')} ({some(self._duplicates)})"
            self._warn(f"{self._label}: added a number to {repeated}")
        if self._dangling:
            missing = f"{plural(len(self._dangling), 'missing node')} ({some(self._dangling)})"
            self._warn(f"{self._label}: inputs name {missing}; stubs stand in for them")
        if self._without_op:
            nodes = f"{plural(len(self._without_op), 'node')} ({some(self._without_op)})"
            self._warn(f"{self._label}: no op is given for {nodes}; shown as {_UNKNOWN_OP}")
        if unordered := [op for op, outputs in self._unlisted_outputs.items() if len(outputs) > 1]:
            self._warn(
                f"{self._label}: the order of the outputs of {some(unordered)} is not known, "
                "so inside functions their edges may show the wrong output"
            )


def _attr(wire: bytes) -> tuple[str, AttrValue]:
    return (_read_short_attr if len(wire) < _MAX_CACHED_BYTES else _read_attr)(wire)


def _read_attr(wire: bytes) -> tuple[str, AttrValue]:
    entry = AttrEntry.FromString(wire)
    return entry.key, attributes.from_proto(entry.value)


_read_short_attr = lru_cache(50_000)(_read_attr)


def _as_tuple(value: AttrValue) -> tuple[AttrValue, ...]:
    return value if isinstance(value, tuple) else (value,)


def _shapes(role: Role, attrs: Mapping[str, AttrValue]) -> tuple[Shape, ...]:
    value, declared = attrs.get("value"), attrs.get("shape")
    if "_output_shapes" in attrs:
        return tuple(each for each in _as_tuple(attrs["_output_shapes"]) if isinstance(each, Shape))
    if role is Role.CONSTANT and isinstance(value, Tensor):
        return (value.shape,)
    # Old graphs write an unknown shape like a scalar's.
    if role in (Role.INPUT, Role.VARIABLE) and isinstance(declared, Shape) and declared.dims:
        return (declared,)
    return ()


def _fused_ops(op: str, attrs: Mapping[str, AttrValue]) -> tuple[str, ...] | None:
    listed = attrs.get("op_names" if op == "_UnaryOpsComposition" else "fused_ops")
    if not listed and not ops.is_silent_fusion(op):
        return None
    side_input = ("Add",) if attrs.get("num_side_inputs") else ()
    activation = attrs.get("activation_mode", "Identity")
    rest = _as_tuple(listed) if listed else side_input + (() if activation == "Identity" else (activation,))
    return ops.leading_ops(op) + tuple(map(str, rest))
