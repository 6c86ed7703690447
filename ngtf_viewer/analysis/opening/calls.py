"""Opens function bodies at their call sites."""

import re
from collections import ChainMap, Counter
from dataclasses import replace

from ngtf_viewer import limits
from ngtf_viewer.analysis.traversal import sources_first
from ngtf_viewer.errors import Warn
from ngtf_viewer.model import ARGUMENT, CONTROL, Edge, Frame, Graph, Node, Role
from ngtf_viewer.words import UniqueNames, some

_CALLING_ROLES = (Role.CALL, Role.CONTROL_FLOW)


def open_calls(graph: Graph, warn: Warn) -> Graph:
    """Return a flat graph with a copy of each body at each of its calls, named `call/node`.

    A plain call is inlined: edges lead straight into its body and out of it, so that a node has the same
    neighbours wherever it is defined. The calling node stays, as a consumer of the results. A loop or a
    branch may run its body any number of times, so it gets a node per argument and keeps its consumers.
    """
    has_calls = graph.functions and (graph.traced_functions or any(node.calls for node in graph))
    if graph.nodes and not graph.parameters and not has_calls:
        return graph
    nodes = {name: Node(name, ARGUMENT, role=Role.INPUT) for name in graph.parameters}
    nodes.update((node.name, node.copy()) for node in graph)
    # In a library alone, each function is shown as if it were called.
    uncalled = graph.traced_functions if nodes else {name: name for name in graph.functions}
    nodes |= {name: Node(name, "function", role=Role.CALL, calls=(to,)) for name, to in uncalled.items()}
    return _Opener(graph, nodes, warn).run()


class _Opener:
    def __init__(self, graph: Graph, nodes: dict[str, Node], warn: Warn) -> None:
        self._graph, self._functions, self._nodes, self._warn = graph, graph.functions, nodes, warn
        self._names = UniqueNames(set(nodes))
        self._frames: dict[str, Frame] = {}
        # For each frame, what each name that it can see stands for. A port of None keeps the edge's own.
        self._visible: dict[Frame | None, ChainMap[str, tuple[str, int | None]]] = {None: ChainMap()}
        # For each frame, what the labels of its nodes start with.
        self._label_starts: dict[Frame | None, str] = {None: ""}
        # The result that each output of an inlined call stands for.
        self._results: dict[Edge, Edge] = {}
        self._recursive: dict[str, None] = {}
        self._callees = {
            name: Counter(callee for node in body for callee in self._openable(node))
            for name, body in self._functions.items()
        }
        roots = [callee for node in nodes.values() for callee in self._openable(node)]
        self._roots = Counter(roots)
        # A call to a function that does not come earlier in this order closes a cycle.
        self._rank = {name: i for i, name in enumerate(sources_first(roots, self._callees.__getitem__))}

    def run(self) -> Graph:
        level = [node for node in self._nodes.values() if node.calls]
        for _ in range(self._affordable_depth()):
            level = [inner for call in level for inner in self._open(call) if inner.calls]
        for call in level:
            self._leave_closed(call)
        if self._recursive:
            self._warn(f"recursive calls of {some(self._recursive)} stay closed")
        if self._results:
            for node in self._nodes.values():
                node.inputs = tuple(map(self._past_calls, node.inputs))
        return replace(self._graph, nodes=self._nodes, functions={}, parameters=(), frames=self._frames)

    def _openable(self, node: Node) -> list[str]:
        # A fused node is shown as one, with its members listed.
        return [] if node.fused_ops is not None else [name for name in node.calls if name in self._functions]

    def _is_recursive(self, caller: str, callee: str) -> bool:
        return self._rank[callee] >= self._rank[caller]

    def _affordable_depth(self) -> int:
        """Count how many levels fit the limits before anything is copied, since calls can multiply."""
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
                for callee, times in self._callees[name].items():
                    if not self._is_recursive(name, callee):
                        deeper[callee] += count * times
            level = deeper
        self._warn(
            f"function calls more than {depth} deep stay closed: the limits are {limits.MAX_CALL_DEPTH} "
            f"levels and {limits.MAX_OPENED_NODES:,} opened nodes"
        )
        return depth

    def _open(self, call: Node) -> list[Node]:
        outer = self._frames.get(call.name)
        callees = [
            to for to in self._openable(call) if not (outer and self._is_recursive(outer.function, to))
        ]
        if not callees:
            self._leave_closed(call)
            return []
        data = call.data_inputs()
        arguments = data[call.first_argument :]
        added: list[Node] = []
        results: list[Edge] = []
        passed = 0
        for callee in callees:
            body = self._functions[callee]
            # Functions of datasets and the like get their arguments from elsewhere.
            wired = arguments if len(arguments) == len(body.parameters) else []
            passed = max(passed, len(wired))
            scope = f"{call.name}/{callee}" if len(callees) > 1 else call.name
            inner, outputs = self._copy_body(call, Frame(call.name, callee, outer), scope, wired)
            added += inner
            results += outputs
        if call.role is Role.CALL:
            values = (edge for edge in results if edge.port != CONTROL)
            self._results.update((Edge(call.name, port), edge) for port, edge in enumerate(values))
        unpassed = data[: len(data) - passed]
        call.inputs = (*results, *unpassed, *(edge for edge in call.inputs if edge.port == CONTROL))
        return added

    def _copy_body(
        self, call: Node, frame: Frame, scope: str, arguments: list[Edge]
    ) -> tuple[list[Node], list[Edge]]:
        """Return the new nodes, and the body's results in their names."""
        body, has_global_names = self._functions[frame.function], self._graph.vocabulary.has_global_names
        is_inlined = call.role is Role.CALL and len(arguments) == len(body.parameters)
        stand_ins = [
            Node(name, ARGUMENT, tuple(arguments[index : index + 1]), Role.PLUMBING)
            for index, name in enumerate(() if is_inlined else body.parameters)
        ]
        wanted = {node.name: f"{scope}/{node.name}" for node in stand_ins}
        wanted |= {name: name if has_global_names else f"{scope}/{name}" for name in body.nodes}
        own: dict[str, tuple[str, int | None]] = dict(zip(body.parameters, arguments, strict=False))
        own |= {name: (self._names.claim(full), None) for name, full in wanted.items()}
        visible = self._visible[frame] = self._visible[frame.parent].new_child(own)

        def outside(edge: Edge) -> Edge:
            # A name that the body does not define belongs to an enclosing graph.
            source, port = own.get(edge.source) or visible.get(edge.source, (edge.source, None))
            return Edge(source, edge.port if port is None or edge.port == CONTROL else port)

        copies = [node.copy() for node in body]
        for node in copies:
            node.inputs = tuple(map(outside, node.inputs))
        start = self._label_starts[frame] = "" if has_global_names else self._label_start(call, frame)
        for node in stand_ins + copies:
            node.short_name = start + self._graph.vocabulary.without_wrappers(node.label)
            node.name = own[node.name][0]
            node.cluster = self._graph.clusters_in_calls.get(node.name) or node.cluster or call.cluster
            node.device = node.device or call.device
            self._nodes[node.name], self._frames[node.name] = node, frame
        return stand_ins + copies, list(map(outside, body.results))

    def _label_start(self, call: Node, frame: Frame) -> str:
        """Return the part of a call's label that its nodes' labels start with."""
        vocabulary, around = self._graph.vocabulary, self._label_starts[frame.parent]
        scope, slash, last = call.label.rpartition("/")
        if call.role is Role.CALL and frame.function in (last, re.sub(r"_\d+$", "", last)):
            return vocabulary.without_wrappers(scope + slash)  # It is only named after its function.
        start = vocabulary.without_wrappers(f"{call.label}/")
        # The body of a loop or a branch may be traced inside its call's scope, and then has that already.
        own = start.removeprefix(around)
        if call.role is Role.CONTROL_FLOW:
            # The gradient of a loop has a longer name than the scope in which its body was traced.
            own = own[: own.find("/") + 1]
        is_repeated = own and any(name.startswith(own) for name in self._functions[frame.function].nodes)
        return around if is_repeated else start

    def _past_calls(self, edge: Edge) -> Edge:
        # A call that is its own argument would otherwise keep this going.
        for _ in range(len(self._results)):
            if edge not in self._results:
                break
            edge = self._results[edge]
        return edge

    def _leave_closed(self, call: Node) -> None:
        """Count a call that stays closed as one op, since it then stands for all its work."""
        frame = self._frames.get(call.name)
        # Only plain calls are reported. Where recursion is how a loop is written, one copy shows it all.
        if frame and call.role is Role.CALL:
            self._recursive |= {
                to: None for to in self._openable(call) if self._is_recursive(frame.function, to)
            }
        if call.role in _CALLING_ROLES:
            call.role = Role.COMPUTE
