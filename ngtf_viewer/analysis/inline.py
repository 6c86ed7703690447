"""Opens function bodies at their call sites."""

from collections import ChainMap, Counter
from typing import NamedTuple

from ngtf_viewer import limits
from ngtf_viewer.analysis.traversal import sources_first
from ngtf_viewer.errors import Warn
from ngtf_viewer.model import CONTROL, Edge, Graph, Node, Role
from ngtf_viewer.words import UniqueNames, some


class Frame(NamedTuple):
    """One opened call. `scope` starts the names of the nodes in it."""

    scope: str
    function: str
    parent: "Frame | None"


def open_calls(graph: Graph, warn: Warn) -> tuple[dict[str, Node], dict[str, Frame]]:
    """Copies of the nodes with the bodies added, and the frame of each added node.

    Arguments flow into a body and its results flow into the calling node, which keeps its consumers.
    """
    nodes = {
        name: Node(name, "argument", role=Role.INPUT) for name in graph.parameters if name not in graph.nodes
    }
    nodes.update((node.name, node.copy()) for node in graph)
    if not graph.functions:
        return nodes, {}
    if not nodes:
        # A library alone: show each function as if it were called.
        nodes = {name: Node(name, "function", calls=(name,)) for name in graph.functions}
    opener = _Opener(graph.functions, nodes, warn)
    opener.run()
    return nodes, opener.frames


class _Opener:
    def __init__(self, functions: dict[str, Graph], nodes: dict[str, Node], warn: Warn) -> None:
        self._functions, self._nodes, self._warn = functions, nodes, warn
        self._names = UniqueNames(set(nodes))
        self.frames: dict[str, Frame] = {}
        # For each frame, the new name of each node that it can see.
        self._visible: dict[Frame | None, ChainMap[str, str]] = {None: ChainMap()}
        self._callees = {
            name: Counter(callee for node in body for callee in self._openable(node))
            for name, body in functions.items()
        }
        roots = [callee for node in nodes.values() for callee in self._openable(node)]
        self._roots = Counter(roots)
        # A call to a function that does not come earlier in this order closes a cycle.
        self._rank = {name: i for i, name in enumerate(sources_first(roots, self._callees.__getitem__))}

    def _openable(self, node: Node) -> list[str]:
        # A fused node is shown as one, with its members listed.
        return [] if node.fused_ops is not None else [name for name in node.calls if name in self._functions]

    def _is_recursive(self, caller: str, callee: str) -> bool:
        return self._rank[callee] >= self._rank[caller]

    def _affordable_depth(self) -> int:
        """Counted before anything is copied, since calls can multiply at every level."""
        level, total = self._roots, 0
        for depth in range(limits.MAX_CALL_DEPTH + 1):
            sizes = ((count, self._functions[name]) for name, count in level.items())
            total += sum(count * (1 + len(body.nodes) + len(body.parameters)) for count, body in sizes)
            if not level:
                return depth
            if total > limits.MAX_OPENED_NODES:
                break
            deeper: Counter[str] = Counter()
            for name, count in level.items():
                deeper.update(
                    {
                        to: count * n
                        for to, n in self._callees[name].items()
                        if not self._is_recursive(name, to)
                    }
                )
            level = deeper
        self._warn(
            f"function calls more than {depth} deep stay closed: the limits are {limits.MAX_CALL_DEPTH} "
            f"levels and {limits.MAX_OPENED_NODES:,} opened nodes"
        )
        return depth

    def run(self) -> None:
        level = [node for node in self._nodes.values() if node.calls]
        for _ in range(self._affordable_depth()):
            level = [inner for call in level for inner in self._open(call) if inner.calls]
        recursive = {
            to: None for name in self._rank for to in self._callees[name] if self._is_recursive(name, to)
        }
        if recursive:
            self._warn(f"recursive calls of {some(recursive)} stay closed")

    def _open(self, call: Node) -> list[Node]:
        outer = self.frames.get(call.name)
        callees = [
            to for to in self._openable(call) if not (outer and self._is_recursive(outer.function, to))
        ]
        data = call.data_inputs()
        arguments = data[call.first_argument :]
        added: list[Node] = []
        results: list[Edge] = []
        passed = 0
        for callee in callees:
            body = self._functions[callee]
            frame = Frame(f"{call.name}/{callee}" if len(callees) > 1 else call.name, callee, outer)
            # Functions of datasets and the like get their arguments from elsewhere.
            wired = arguments if len(arguments) == len(body.parameters) else []
            passed = max(passed, len(wired))
            inner, outputs = self._copy_body(body, frame, wired, call.cluster)
            added += inner
            results += outputs
        unpassed = data[: len(data) - passed]
        call.inputs = (*results, *unpassed, *(edge for edge in call.inputs if edge.port == CONTROL))
        return added

    def _copy_body(
        self, body: Graph, frame: Frame, arguments: list[Edge], cluster: str | None
    ) -> tuple[list[Node], list[Edge]]:
        # A name with a stem is its producer's full name already.
        wanted = {name: f"{frame.scope}/{name}" for name in body.parameters}
        wanted |= {node.name: node.name if node.stem else f"{frame.scope}/{node.name}" for node in body}
        names = {name: self._names.claim(full) for name, full in wanted.items()}
        visible = self._visible[frame] = self._visible[frame.parent].new_child(names)

        def inside(edge: Edge) -> Edge:
            # A name that the body does not define belongs to an enclosing graph.
            return Edge(names.get(edge.source) or visible.get(edge.source, edge.source), edge.port)

        copies = [
            Node(name, "argument", tuple(arguments[index : index + 1]), Role.PLUMBING)
            for index, name in enumerate(body.parameters)
        ]
        # An argument's name holds its call's, and lasts no better than that.
        for argument in copies if any(node.stem for node in body) else ():
            argument.stem = argument.op
        for node in body:
            copies.append(node.copy())
            copies[-1].inputs = tuple(map(inside, node.inputs))
        for node in copies:
            node.name, node.cluster = names[node.name], node.cluster or cluster
            self._nodes[node.name], self.frames[node.name] = node, frame
        return copies, list(map(inside, body.results))
