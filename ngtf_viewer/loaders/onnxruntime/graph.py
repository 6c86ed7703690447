"""Turns an ONNX model into one flat graph, with its subgraphs and local functions opened."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer import limits
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.onnx.model import OnnxGraph, OnnxModel, OnnxNode, Value
from ngtf_viewer.loaders.onnxruntime.scopes import add_scopes
from ngtf_viewer.loaders.onnxruntime.vocabulary import (
    ROLES,
    VOCABULARY,
    label_of,
    states_module,
)
from ngtf_viewer.model import ARGUMENT, DType, Edge, Graph, Node, Role, Shape, Signature, TensorSpec
from ngtf_viewer.words import UniqueNames

_UNKNOWN = Value(None, Shape(None))
# Tensor names to the names that they have in the flat graph.
Visible = ChainMap[str, str]


class Call(NamedTuple):
    """A call of a local function. `depth` counts the calls around it."""

    name: str
    function: str
    depth: int


class Makers:
    """The node and the port that give each tensor.

    Subgraphs and functions may reuse a name, so their tensors' names end in a NUL and their place.
    """

    def __init__(self, nodes: Iterable[Node]) -> None:
        self.exact = {
            tensor: Edge(node.name, port)
            for node in nodes
            for port, tensor in enumerate(node.output_names)
            if tensor
        }
        self._nested: dict[str, list[Edge]] = {}
        for tensor, edge in self.exact.items():
            if "\0" in tensor:
                self._nested.setdefault(tensor.partition("\0")[0], []).append(edge)

    def get(self, tensor: str) -> Edge | None:
        """Return the edge that gives a tensor. A name that is not reused is found in any subgraph."""
        if tensor in self.exact:
            return self.exact[tensor]
        plain = tensor.partition("\0")[0]
        found = self._nested.get(plain, []) + ([self.exact[plain]] if plain in self.exact else [])
        return found[0] if len(found) == 1 else None


@dataclass
class TensorGraph:
    """A flat graph, and what else the runtime's names for its nodes depend on."""

    graph: Graph
    # The nodes that have no name in the file.
    nameless: set[str]
    # The name and the op of each node of the main graph, in the order in which the runtime numbers them.
    numbered: list[tuple[str, str]] = field(default_factory=list)
    # Whether it has subgraphs or local functions, whose nodes the runtime renames and moves.
    is_nested: bool = False
    calls: list[Call] = field(default_factory=list)
    # The nodes whose module the exporter noted.
    with_module: set[str] = field(default_factory=set)
    # Whether it has been through `onnxruntime.transformers.optimizer`.
    is_fused_offline: bool = False

    @cached_property
    def _makers(self) -> Makers:
        return Makers(self.graph)

    @property
    def makers(self) -> dict[str, Edge]:
        return self._makers.exact

    def maker_of(self, tensor: str) -> str | None:
        found = self._makers.get(tensor)
        return found.source if found else None


def tensor_graph(model: OnnxModel, source: Source) -> TensorGraph:
    return _Flattener(model, source).run()


class _Flattener:
    def __init__(self, model: OnnxModel, source: Source) -> None:
        self._model, self._source = model, source
        self._nodes: dict[str, Node] = {}
        self._takes: dict[str, list[str]] = {}
        self._nameless: set[str] = set()
        self._with_module: set[str] = set()
        self._calls: list[Call] = []
        # What the names of the current subgraph's tensors end in.
        self._place = ""
        # Ops have the first right to their names, which a tensor may share.
        self._reserved = {node.name for node in model.graph.nodes}
        self._names = UniqueNames(set(self._reserved))
        self._open_functions: list[OnnxGraph] = []

    def run(self) -> TensorGraph:
        top, visible = self._model.graph, Visible()
        fed = [name for name in top.inputs if name not in top.initializers]
        inputs = [self._add(Node(name, "Input", role=Role.INPUT), [], [name], top, visible) for name in fed]
        results = self._add_graph(top, visible, "")
        outputs = [
            self._add(Node(name, "Output", role=Role.OUTPUT), [tensor], [], top, visible)
            for name, tensor in zip(top.outputs, results, strict=True)
        ]
        graph = Graph(self._nodes, vocabulary=VOCABULARY)
        numbered = [(node.name, node.op) for node in top.nodes if node.op != "Constant"]
        is_nested = bool(self._model.functions) or any(node.subgraphs for node in top.nodes)
        found = TensorGraph(graph, self._nameless, numbered, is_nested, self._calls, self._with_module)
        found.is_fused_offline = self._model.producer == "onnxruntime.transformers"
        for name, tensors in self._takes.items():
            edges = (found.makers.get(tensor) or Edge(tensor) for tensor in tensors if tensor)
            self._nodes[name].inputs = tuple(edges)

        def specs(names: list[str], nodes: list[Node]) -> tuple[TensorSpec, ...]:
            pairs = zip(names, nodes, strict=True)
            return tuple(TensorSpec(n, *top.values.get(n, _UNKNOWN), (Edge(node.name),)) for n, node in pairs)

        graph.signatures = (Signature("main", specs(fed, inputs), specs(list(top.outputs), outputs)),)
        add_scopes(graph, self._with_module)
        return found

    def _define(self, tensor: str, visible: Visible) -> str:
        if tensor and tensor not in visible.maps[0]:
            visible[tensor] = tensor + self._place
        return tensor and visible[tensor]

    def _add(
        self,
        node: Node,
        takes: list[str],
        gives: list[str],
        graph: OnnxGraph,
        visible: Visible,
        own: bool = False,
    ) -> Node:
        if len(self._nodes) > limits.MAX_OPENED_NODES:
            raise self._source.error(f"has over {limits.MAX_OPENED_NODES:,} nodes with its functions opened")
        if own and node.name in self._reserved:
            self._reserved.remove(node.name)
        else:
            node.name = self._names.claim(node.name or node.op)
        node.short_name = node.short_name or label_of(node.name)
        values = [graph.values.get(tensor, _UNKNOWN) for tensor in gives]
        if values and values[0].dtype:
            node.shapes = tuple(each.shape for each in values)
            node.dtypes = tuple(DType(each.dtype or "unknown") for each in values)
        self._nodes[node.name], self._takes[node.name] = node, takes
        node.output_names = tuple(self._define(tensor, visible) for tensor in gives)
        return node

    def _add_graph(self, graph: OnnxGraph, visible: Visible, scope: str) -> list[str]:
        """Add a graph's nodes, and return the tensors that it gives."""
        for name, tensor in graph.initializers.items():
            node = Node(name, "Initializer", role=Role.CONSTANT, attrs={"value": tensor})
            node.shapes, node.dtypes = (tensor.shape,), (tensor.dtype,)
            self._add(node, [], [name], graph, visible)
        for each in graph.nodes:
            for output in each.outputs:
                self._define(output, visible)
        index = 0
        for position, each in enumerate(graph.nodes):
            # The profile calls a nameless node by its op and its index, which leaves out constants.
            is_constant = each.op == "Constant"
            name = each.name or f"{scope}{each.op}_{position if is_constant else index}"
            index += not is_constant
            self._add_node(
                each, scope + each.name if each.name and self._open_functions else name, graph, visible
            )
        return [visible.get(name, name) for name in graph.outputs]

    def _add_node(self, each: OnnxNode, name: str, graph: OnnxGraph, visible: Visible) -> None:
        takes = [visible.get(tensor, tensor) for tensor in each.inputs]
        function = self._model.functions.get((each.domain, each.op, each.overload))
        is_open = any(function is other for other in self._open_functions)
        if function and not is_open and len(self._open_functions) < limits.MAX_CALL_DEPTH:
            self._calls.append(Call(name, each.op, len(self._open_functions)))
            self._inline(function, name, takes, [visible.get(tensor, "") for tensor in each.outputs])
            return
        role = Role.CONTROL_FLOW if each.subgraphs else ROLES.get(each.op, Role.COMPUTE)
        arguments, place = list(takes), self._place
        for attribute, body in each.subgraphs.items():
            self._place = f"\0{visible.get(next(iter(each.outputs), ''))}/{attribute}"
            takes += self._add_subgraph(body, f"{name}/{attribute}/", arguments, visible)
        self._place = place
        attrs = {**each.attrs, "domain": each.domain} if each.domain else each.attrs
        node = Node(name, each.op, role=role, attrs=attrs, short_name=label_of(name, each))
        self._add(node, takes, list(each.outputs), graph, visible, own=bool(each.name))
        if not each.name:
            self._nameless.add(node.name)
        if states_module(each):
            self._with_module.add(node.name)

    def _add_subgraph(self, body: OnnxGraph, scope: str, arguments: list[str], outer: Visible) -> list[str]:
        visible = outer.new_child()
        for position, name in enumerate(body.inputs):
            node = Node(scope + name, ARGUMENT, role=Role.PLUMBING)
            self._add(node, arguments[position : position + 1], [name], body, visible)
        return self._add_graph(body, visible, scope)

    def _inline(self, function: OnnxGraph, call: str, takes: list[str], gives: list[str]) -> None:
        bound: Mapping[str, str] = dict.fromkeys(function.inputs, "") | dict(
            zip(function.inputs, takes, strict=False)
        )
        results = {inner: outer for inner, outer in zip(function.outputs, gives, strict=False) if outer}
        own = {
            tensor: f"{call}/{tensor}\0{len(self._nodes)}"
            for node in function.nodes
            for tensor in node.outputs
            if tensor
        }
        self._open_functions.append(function)
        self._add_graph(function, Visible({**own, **results, **bound}), f"{call}/")
        self._open_functions.pop()
