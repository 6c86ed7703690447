"""Finds the ATen nodes that each call of Inductor's code computes.

The provenance states them, but not for every backward graph, and only if it was asked for. Otherwise the
code's buffers show it: a library call is a node with the same inputs, and a generated kernel is what lies
between the values that it reads and those that it writes.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from ngtf_viewer.formats.torch.fx_text import ATTRIBUTE, INPUT, FxGraph, FxNode
from ngtf_viewer.formats.torch.wrapper_code import Argument, Call, Code
from ngtf_viewer.loaders.pytorch.inherited import without_inherited
from ngtf_viewer.loaders.pytorch.ops import VIEWS, behind, is_reduction, lacks_bias

# How many waiting nodes to try for a library call. Calls come nearly in the graph's order.
_MOST_TRIED = 200
# Inductor calls one function of the library for several kinds of node.
_CALLED_AS = {
    **dict.fromkeys(["scatter_add", "scatter_reduce"], "scatter"),
    **dict.fromkeys(["unsafe_index_put", "unsafe_masked_index_put_accumulate"], "index_put"),
    "inductor_seeds": "randint",
}


def op_of(call: Call) -> str:
    op = call.name.partition("::")[2].strip("_")
    return _CALLED_AS.get(op, op)


def _called_as(node: FxNode) -> str:
    op = node.op.strip("_")
    return _CALLED_AS.get(op, op)


def stated_nodes(graph: FxGraph, code: Code, provenance: Mapping[str, Sequence[str]]) -> list[list[FxNode]]:
    """Return each call's nodes as the provenance states them, tracing those in doubt.

    A library call's entry may name a view of its result, all that led to it, or nothing.
    """
    found, in_doubt, calls_of = [], [], dict[FxNode, list[int]]()
    for position, call in enumerate(code.calls):
        nodes = [graph.nodes[name] for name in provenance.get(call.handle or "", ()) if name in graph.nodes]
        if not call.language:
            nodes = [_root(graph, node.name) for node in nodes]
            fitting = list(dict.fromkeys(each for each in nodes if _called_as(each) == op_of(call)))
            nodes = fitting[-1:] or nodes
            if len(fitting) == 1:
                calls_of.setdefault(fitting[0], []).append(position)
            else:
                in_doubt.append(position)
        found.append(nodes)
    # A call whose result another changes in place is given that one's node.
    in_doubt += [position for calls in calls_of.values() if calls[1:] for position in calls]
    traced = traced_nodes(graph, code) if in_doubt else []
    for position in in_doubt:
        found[position] = traced[position] or found[position]
    return without_inherited(graph, code, found)


def traced_nodes(graph: FxGraph, code: Code) -> list[list[FxNode]]:
    return _Tracer(graph, code).run()


def _root(graph: FxGraph, name: str) -> FxNode:
    *_, node = behind(graph, name)
    return node


class _Tracer:
    """Matches calls with nodes by following buffers.

    A source is an input or a library call's node. Sets of sources are bits of an integer.
    """

    def __init__(self, graph: FxGraph, code: Code) -> None:
        self._graph, self._code = graph, code
        called = {op_of(call) for call in code.calls if not call.language}
        self._waiting: dict[str, list[FxNode]] = {op: [] for op in called}
        self._bits: dict[str, int] = {}
        # The nearest sources behind each node.
        self._needs: dict[str, int] = {}
        for node in graph.nodes.values():
            if (node.op == INPUT and not node.is_number) or _called_as(node) in called:
                self._needs[node.name] = self._bits[node.name] = 1 << len(self._bits)
                self._waiting.get(_called_as(node), []).append(node)
            else:
                self._needs[node.name] = _union(
                    [0 if node.is_number else self._needs[e] for e in node.inputs]
                )
        self._found: list[dict[str, FxNode]] = [{} for _ in code.calls]
        # For each call, the sources that it reads itself, and with those that it reads through kernels.
        self._direct: list[int] = []
        self._reach: list[int] = []
        self._storable = _storable(graph)
        self._order = {name: at for at, name in enumerate(graph.nodes)}
        # The node whose value a tensor holds, and for each kernel the nodes that it is known to write.
        self._held: dict[object, str] = {}
        self._written: list[list[str]] = [[] for _ in code.calls]
        # For a kernel that ends a concatenation, those that wrote its other parts.
        self._other_parts: list[list[int]] = [[] for _ in code.calls]

    def run(self) -> list[list[FxNode]]:
        graph, code = self._graph, self._code
        for position, call in enumerate(code.calls):
            self._direct.append(_union([self._sources(each, False) for each in call.needs]))
            self._reach.append(_union([self._sources(each, True) for each in call.needs]))
            if not call.language and not call.is_nested and (node := self._match(call)):
                self._found[position][node.name] = node
                for argument, name in self._arguments(call, node):
                    self._note_written(argument, name)
            for maker in (at for each in call.reads for at in each.makers if call.language):
                if isinstance(maker, int) and not code.calls[maker].language:
                    self._found[position] |= {k: e for k, e in self._found[maker].items() if lacks_bias(e)}
        for result, output in zip(code.results or (), graph.outputs, strict=False):
            if result and output:
                self._note_written(result, output)
        updates = {name: position for position, call in enumerate(code.calls) for name in call.updates}
        for node in graph.nodes.values():
            if node.op == "copy_" and node.inputs and node.inputs[0] in updates:
                self._note_written(Argument((updates[node.inputs[0]],), None, -1), node.name)
        for position in reversed(range(len(code.calls))):
            self._fill(position)
        return [list(each.values()) for each in self._found]

    def _arguments(self, call: Call, node: FxNode) -> list[tuple[Argument, str]]:
        """Pair what a library call reads with a node's inputs, other than numbers and constants."""
        inputs = map(self._graph.nodes.__getitem__, node.inputs)
        names = [each.name for each in inputs if not each.is_number and each.op != ATTRIBUTE]
        # A convolution that adds its result to a tensor in place is given that one first.
        if call.name.endswith("_pointwise_"):
            names.reverse()
        return list(zip(call.reads, names, strict=False))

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
            pairs = self._arguments(call, node)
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

    def _note_written(self, argument: Argument, name: str) -> None:
        """Note that a tensor holds a node's value, if a generated kernel wrote it."""
        if makers := self._kernels_among(argument):
            name = _root(self._graph, name).name
            self._held[_key(argument)] = name
            self._written[makers[-1]].append(name)
            self._other_parts[makers[-1]] += makers[:-1]

    def _kernels_among(self, argument: Argument) -> list[int]:
        return [at for at in argument.makers if isinstance(at, int) and self._code.calls[at].language]

    def _is_given(self, name: str) -> bool:
        node = self._graph.nodes[name]
        is_source = name in self._bits and (node.op == INPUT or node not in self._waiting[_called_as(node)])
        return is_source or node.is_number

    def _fill(self, position: int) -> None:
        """Give a kernel the nodes behind what it writes, and earlier kernels the values that it reads."""
        nodes, reads = self._graph.nodes, self._code.calls[position].needs
        read = {self._held[_key(each)] for each in reads if _key(each) in self._held}
        unnamed = [each for each in reads if _key(each) not in self._held and self._kernels_among(each)]
        written, stored = self._written[position], dict[str, Argument]()
        upstream, stack = set[str](), list(written)
        while stack:
            name = stack.pop()
            if name in upstream or name in read or name in stored or self._is_given(name):
                continue
            if name not in written and (argument := self._holder(name, position, unnamed)):
                stored[name] = argument
            else:
                upstream.add(name)
                stack += nodes[name].inputs
        # The nodes that need a source which the kernel does not read, not even in another form.
        beyond = set[str]()
        for name in sorted(upstream, key=self._order.__getitem__):
            lacking = (e for e in nodes[name].inputs if e in self._bits and e not in upstream)
            if any(self._bits[e] & ~self._direct[position] for e in lacking) or beyond & {
                *nodes[name].inputs
            }:
                beyond.add(name)
        earlier = [at for each in unnamed for at in self._kernels_among(each)] + self._other_parts[position]
        stack = list(written)
        while stack:
            name = stack.pop()
            able = [at for at in earlier if not self._needs[name] & ~self._reach[at] and at < position]
            if name in stored:
                self._note_written(stored.pop(name), name)
            elif name in beyond and name not in written and able:
                self._written[min(able)].append(name)
            elif name in upstream and name not in self._found[position]:
                self._found[position][name] = nodes[name]
                stack += nodes[name].inputs

    def _holder(self, name: str, position: int, unnamed: list[Argument]) -> Argument | None:
        """Return a tensor that is likely to hold a value, which the kernel cannot make from its sources."""
        node, needs = self._graph.nodes[name], self._needs[name]
        if not (node.value and name in self._storable and needs & ~self._direct[position]):
            return None
        fitting = (each for each in unnamed if each.value and each.value[:2] == node.value[:2])
        able = (each for each in fitting if not needs & ~self._sources(each, True))
        return min(able, key=self._kernels_among, default=None)


def _storable(graph: FxGraph) -> set[str]:
    """Return the values that Inductor is apt to store: a reduction's, and those that several nodes read."""
    reading = (node for node in graph.nodes.values() if node.op not in VIEWS)
    uses = Counter(name for node in reading for name in {_root(graph, each).name for each in node.inputs})
    found = {name for name, node in graph.nodes.items() if uses[name] > 1 or is_reduction(node.op)}
    return found | {each.name for items in graph.items.values() for each in items}


def _key(argument: Argument) -> object:
    return argument.makers, argument.number


def _union(sets: list[int]) -> int:
    found = 0
    for each in sets:
        found |= each
    return found
