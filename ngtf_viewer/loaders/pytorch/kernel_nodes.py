"""Finds the ATen nodes that each call of Inductor's code computes.

The provenance states them, but not for every backward graph, and only if it was asked for. Otherwise the
code's buffers show it: a library call is a node with the same inputs, and a generated kernel is what lies
between the values that it reads and those that it writes.
"""

from collections.abc import Mapping, Sequence

from ngtf_viewer.formats.torch.fx_text import INPUT, FxGraph, FxNode
from ngtf_viewer.formats.torch.wrapper_code import Argument, Call, Code
from ngtf_viewer.loaders.pytorch.ops import VIEWS, is_product_op

# How many waiting nodes to try for a library call. Calls come nearly in the graph's order.
_MOST_TRIED = 200


def op_of(call: Call) -> str:
    return call.name.partition("::")[2].strip("_")


def stated_nodes(graph: FxGraph, code: Code, provenance: Mapping[str, Sequence[str]]) -> list[list[FxNode]]:
    """A library call's entry may name a view of its result, or all that led to it."""
    found = []
    for call in code.calls:
        nodes = [graph.nodes[name] for name in provenance.get(call.handle or "", ()) if name in graph.nodes]
        if not call.language:
            nodes = [_root(graph, node.name) for node in nodes]
            nodes = (
                list(dict.fromkeys(each for each in nodes if each.op.strip("_") == op_of(call)))[-1:] or nodes
            )
        found.append(nodes)
    return found


def traced_nodes(graph: FxGraph, code: Code) -> list[list[FxNode]]:
    return _Tracer(graph, code).run()


def _root(graph: FxGraph, name: str) -> FxNode:
    node = graph.nodes[name]
    while node.op in VIEWS and node.inputs:
        node = graph.nodes[node.inputs[0]]
    return node


class _Tracer:
    """A source is an input or a library call's node. Sets of sources are bits of an integer."""

    def __init__(self, graph: FxGraph, code: Code) -> None:
        self._graph, self._code = graph, code
        called = {op_of(call) for call in code.calls if not call.language}
        self._waiting: dict[str, list[FxNode]] = {op: [] for op in called}
        self._bits: dict[str, int] = {}
        # The nearest sources behind each node.
        self._needs: dict[str, int] = {}
        for node in graph.nodes.values():
            if (node.op == INPUT and not node.is_number) or node.op.strip("_") in called:
                self._needs[node.name] = self._bits[node.name] = 1 << len(self._bits)
                self._waiting.get(node.op.strip("_"), []).append(node)
            else:
                self._needs[node.name] = _union(
                    [0 if node.is_number else self._needs[e] for e in node.inputs]
                )
        self._found: list[dict[str, FxNode]] = [{} for _ in code.calls]
        # For each call, the sources that it reads itself, and with those that it reads through kernels.
        self._direct: list[int] = []
        self._reach: list[int] = []

    def run(self) -> list[list[FxNode]]:
        graph, code = self._graph, self._code
        for position, call in enumerate(code.calls):
            self._direct.append(_union([self._sources(each, False) for each in call.reads]))
            self._reach.append(_union([self._sources(each, True) for each in call.reads]))
            if not call.language and not call.is_nested and (node := self._match(call)):
                self._found[position][node.name] = node
                for argument, name in zip(call.reads, self._tensor_inputs(node), strict=False):
                    self._claim(argument, name)
        for result, output in zip(code.results or (), graph.outputs, strict=False):
            if result and output:
                self._claim(result, output)
        updates = {name: position for position, call in enumerate(code.calls) for name in call.updates}
        for node in graph.nodes.values():
            if node.op == "copy_" and node.inputs and node.inputs[0] in updates:
                self._claim(Argument((updates[node.inputs[0]],), None), node.name)
        return [list(each.values()) for each in self._found]

    def _tensor_inputs(self, node: FxNode) -> list[str]:
        return [name for name in node.inputs if not self._graph.nodes[name].is_number]

    def _sources(self, argument: Argument, through_kernels: bool) -> int:
        found = 0
        for maker in argument.makers:
            if isinstance(maker, str):
                found |= self._bits.get(maker, 0)
            elif not self._code.calls[maker].language:
                found |= _union([self._bits[name] for name in self._found[maker]])
            elif through_kernels:
                found |= self._reach[maker]
        return found

    def _match(self, call: Call) -> FxNode | None:
        """Return the first waiting node that fits best. Only a node that is alone may fit badly."""
        waiting = self._waiting[op_of(call)]
        best, most = None, -1
        for node in waiting[:_MOST_TRIED]:
            pairs = list(zip(call.reads, self._tensor_inputs(node), strict=False))
            score = sum(self._fit(argument, name) for argument, name in pairs)
            if score > most:
                best, most = node, score
            if score == 2 * len(pairs):
                break
        if best:
            waiting.remove(best)
        return best

    def _fit(self, argument: Argument, name: str) -> int:
        """Score one point for the same origin, and one for the same sizes."""
        value, needs = self._graph.nodes[name].value, self._needs[name]
        if direct := self._sources(argument, False):
            is_same = direct == needs and _root(self._graph, name).name in self._bits
        else:
            is_same = not needs & ~self._sources(argument, True)
        return is_same + (not (value and argument.value) or value.sizes == argument.value.sizes)

    def _claim(self, argument: Argument, name: str) -> None:
        """Give a value's node, and the nodes that lead to it, to the kernels that wrote it."""
        calls = self._code.calls
        makers = [at for at in argument.makers if isinstance(at, int) and calls[at].language]
        stack = [(name, at) for at in makers[-1:]]
        seen = set(stack)
        while stack:
            name, position = stack.pop()
            node, needs = self._graph.nodes[name], self._needs[name]
            is_library = name in self._bits and (
                node.op == INPUT or node not in self._waiting[node.op.strip("_")]
            )
            if is_library or node.is_number:
                continue
            if needs & ~self._direct[position] and not is_product_op(node.op):
                position = self._earliest(position, needs, makers)
            if name not in self._found[position]:
                self._found[position][name] = node
                fresh = {(each, position) for each in node.inputs} - seen
                seen |= fresh
                stack += sorted(fresh)

    def _earliest(self, position: int, needs: int, siblings: list[int]) -> int:
        """Go back to the kernel that had all that a node needs, since a later one only reads its result."""
        calls = self._code.calls
        while needs & ~self._direct[position]:
            makers = [at for each in calls[position].reads for at in each.makers] + siblings
            earlier = (at for at in makers if isinstance(at, int) and at < position and calls[at].language)
            able = [at for at in earlier if not needs & ~self._reach[at]]
            if not able:
                break
            position = min(able)
        return position


def _union(sets: list[int]) -> int:
    found = 0
    for each in sets:
        found |= each
    return found
