"""One version of a function as a graph: each of Dynamo's graphs is a cluster, with eager code between."""

import re
from collections.abc import Mapping, Sequence

from ngtf_viewer.formats.torch.fx_text import FxNode
from ngtf_viewer.formats.torch.guards import plain_source
from ngtf_viewer.loaders.pytorch.modules import Located
from ngtf_viewer.loaders.pytorch.op_modules import Path
from ngtf_viewer.loaders.pytorch.ops import UsersGraph, is_product_op
from ngtf_viewer.loaders.pytorch.trace import Compile
from ngtf_viewer.model import CONTROL, DType, Edge, Graph, Node, Role, Shape, Vocabulary
from ngtf_viewer.words import UniqueNames

_LAYER, _OWN_NAME = "module", "fx_name"
_KEYWORD = re.compile(r"kwargs\['(\w+)'\]")
_REMEDIES = {
    "_c10d_functional::all_reduce_": "exchange less, or less often, as with gradient accumulation",
}
VOCABULARY = Vocabulary(
    is_product_op=is_product_op,
    is_traced=True,
    is_private_attr=(_LAYER, _OWN_NAME).__contains__,
    is_reference_attr=(_OWN_NAME,).__contains__,
    stated_layer=lambda node: str(node.attrs.get(_LAYER) or "(no layer)"),
    remedy_for=_REMEDIES.get,
)


def scope_of(module: Path) -> str:
    """Return a module's path with slashes. A number stays with its list, as in `blocks.0/up/`."""
    return "".join(f".{e}" if at and e.isdecimal() else f"/{e}" for at, e in enumerate(module))[
        1:
    ] + "/" * bool(module)


def shapes_of(node: FxNode) -> tuple[Shape, ...]:
    sizes = node.value.sizes if node.value else None
    return () if sizes is None else (Shape(tuple(int(e[:18]) if e.isdecimal() else e for e in sizes)),)


class GraphBuilder:
    """Takes clusters and breaks in the order in which they ran."""

    def __init__(self) -> None:
        self.graph = Graph({}, vocabulary=VOCABULARY)
        self._names = UniqueNames()
        self._weights: dict[tuple[Path, str], str] = {}
        self._inputs: dict[tuple[str, tuple[DType, ...]], str] = {}
        # What the code so far has left: a cluster's results, or the eager code after them.
        self._ends: list[str] = []
        self._is_in_eager_code = self._has_cluster = False

    def _add(self, module: Path, name: str, op: str, inputs: Sequence[str], role: Role) -> Node:
        node = Node(self._names.claim(scope_of(module) + name), op, tuple(map(Edge, inputs)), role)
        node.attrs = {_LAYER: ".".join(module)} if module else {}
        self.graph.nodes[node.name] = node
        return node

    def add_break(self, module: Path, source: str) -> str:
        node = self._add(module, "break", "graph break", self._ends, Role.COMPUTE)
        node.source, self._ends, self._is_in_eager_code = source, [node.name], True
        return node.name

    def add_cluster(
        self,
        compile: Compile,
        users: UsersGraph,
        located: Located,
        served: Sequence[Path],
        arguments: Sequence[str],
    ) -> list[list[str]]:
        """Add a graph's ops once for each module that it `served`. Return each op's nodes.

        `arguments` are the sources that it reads straight from the outermost function's arguments.
        """
        found: list[list[str]] = [[] for _ in users.ops]
        own = located.own or ()
        for module in served or [own]:
            moved = {e: (*module, *e[len(own) :]) if e[: len(own)] == own else e for e in _paths(located)}
            names = self._add_inputs(compile, users, located, moved, arguments)
            # A graph that reads only arguments still runs after the eager code.
            waits = [Edge(each, CONTROL) for each in self._ends[:1] if each not in names.values()]
            for op, path, nodes in zip(users.ops, located.ops, found, strict=True):
                is_item = (
                    op.op == "getitem" and not self._has_shape(names[op.inputs[0]]) if op.inputs else False
                )
                role = Role.PLUMBING if is_item else Role.COMPUTE
                node = self._add(moved[path], op.op, op.op, [names[each] for each in op.inputs], role)
                node.inputs, waits = (*node.inputs, *waits), []
                node.cluster, node.source = compile.id, op.site and str(op.site)
                node.shapes, node.dtypes = shapes_of(op), (DType(op.value.dtype),) if op.value else ()
                node.attrs = {**node.attrs, "call": op.settings, _OWN_NAME: op.name}
                names[op.name] = node.name
                nodes += [] if is_item else [node.name]
            results = [names[each] for each in users.outputs] or [names[users.ops[-1].name]]
            self._ends, self._is_in_eager_code = list(dict.fromkeys(results)), False
            self._has_cluster = True
        return found

    def _has_shape(self, name: str) -> bool:
        return bool(self.graph.nodes[name].shapes)

    def _add_inputs(
        self,
        compile: Compile,
        users: UsersGraph,
        located: Located,
        moved: Mapping[Path, Path],
        arguments: Sequence[str],
    ) -> dict[str, str]:
        """Return a node for each of a graph's inputs, adding those that are new.

        The trace does not show how values pass between graphs, so they go through the eager code.
        """
        if self._ends and not self._is_in_eager_code:
            self._ends = [self._add((), "eager", "eager code", self._ends, Role.PLUMBING).name]
        sources = {re.sub(r"[\W_]+", "_", each): each for each in compile.sources}
        names = {}
        for name, input in users.inputs.items():
            source = sources.get(re.sub(r"_+", "_", name))
            if name in located.weights:
                module, weight = moved[located.weights[name][0]], located.weights[name][1]
                if (module, weight) not in self._weights:
                    node = self._add(module, weight, "weight", (), Role.VARIABLE)
                    node.shapes, self._weights[module, weight] = shapes_of(input), node.name
                names[name] = self._weights[module, weight]
            elif self._has_cluster and source not in arguments:
                names[name] = self._ends[0]
            else:
                own = plain_source(source) if source else re.sub(r"^[LG]_|_$", "", name)
                names[name] = self._input(own.replace("/", "_"), input)
        return names

    def _input(self, name: str, input: FxNode) -> str:
        """Return the node for an input of the function, reusing that of an earlier graph."""
        dtypes = (DType(input.value.dtype),) if input.value else ()
        if not self._has_cluster or (name, dtypes) not in self._inputs:
            node = self._add((), name, "input", (), Role.INPUT)
            node.short_name = keyword[1] if (keyword := _KEYWORD.fullmatch(name)) else None
            node.shapes, node.dtypes, self._inputs[name, dtypes] = shapes_of(input), dtypes, node.name
        return self._inputs[name, dtypes]


def _paths(located: Located) -> set[Path]:
    return {*located.ops, *(module for module, _ in located.weights.values())}
