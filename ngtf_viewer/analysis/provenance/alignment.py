"""Pairs the ops of two versions of one model by their place in the graph.

Converters and quantisers move names from one op to another, so a name only proposes a pair. Constants and
conversions between number types are left out, since those are what two versions differ in.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping

from ngtf_viewer.analysis.provenance.numbering import Numbering
from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import Edge, Graph, Node, Role

# How many edges away a pair may lie that confirms a name.
_NEAR = 3
# How many nodes are visited in search of that pair.
_MOST_NEIGHBOURS = 32


class Skeleton:
    """A graph without its constants and conversions."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # In topological order.
        self.ops: dict[str, Node] = {}
        # For each conversion, the unconverted value.
        self.roots: dict[str, Edge] = {}
        # By position, without the constant inputs.
        self.inputs: dict[str, dict[int, Edge]] = {}
        is_conversion = graph.vocabulary.is_conversion_op
        for node in topological(graph):
            edges = [self.root(edge) for edge in node.data_inputs()]
            if edges and is_conversion(node.op):
                self.roots[node.name] = edges[0]
            elif node.role is not Role.CONSTANT:
                self.inputs[node.name] = {at: e for at, e in enumerate(edges) if e.source in self.ops}
                self.ops[node.name] = node
        self.readers: dict[str, list[str]] = {name: [] for name in self.ops}
        for name in self.ops:
            for source in self.sources(name):
                self.readers[source].append(name)

    def root(self, edge: Edge) -> Edge:
        return self.roots.get(edge.source, edge)

    def sources(self, name: str) -> list[str]:
        return [edge.source for edge in self.inputs[name].values()]


def align(before: Skeleton, after: Skeleton) -> dict[str, str]:
    """Return the later name of each op that stands at the same place in both graphs."""
    return _Aligner(before, after).run()


def stem(name: str) -> str:
    """Return a name without the digits that a converter appends to make it unique."""
    return name.rstrip("0123456789")


class _Side:
    """The unpaired ops of one graph. Ops with equal `upstream` numbers have equal graphs before them."""

    def __init__(self, skeleton: Skeleton, other: Skeleton, numbering: Numbering) -> None:
        self.skeleton, self.free = skeleton, dict(skeleton.ops)
        self.upstream: dict[str, int] = {}
        self.downstream: dict[str, int] = {}
        # The user names the inputs and outputs. Those that only one graph has go by their order.
        ends: dict[str, Hashable] = {}
        for role in (Role.INPUT, Role.OUTPUT):
            names = [node.name for node in skeleton.graph if node.role is role]
            ends |= {name: name for name in names}
            ends |= {name: at for at, name in enumerate(each for each in names if each not in other.ops)}
        for name, node in skeleton.ops.items():
            inputs = tuple((at, self.upstream[e.source], e.port) for at, e in skeleton.inputs[name].items())
            self.upstream[name] = numbering.of((node.op, ends.get(name), inputs))
        uses: dict[str, list[tuple[int, int, int]]] = {name: [] for name in skeleton.ops}
        for name, node in reversed(skeleton.ops.items()):
            own = self.downstream[name] = numbering.of((node.op, ends.get(name), tuple(sorted(uses[name]))))
            for at, (source, port) in skeleton.inputs[name].items():
                uses[source].append((own, at, port))
        self.unpaired_inputs = {name: len(inputs) for name, inputs in skeleton.inputs.items()}
        # For each paired op, the pair's name, which is that of its later op.
        self.paired: dict[str, str] = {}

    def take(self, name: str, pair: str) -> list[str]:
        """Mark an op as paired. Return the readers whose inputs are now all paired."""
        del self.free[name]
        self.paired[name], ready = pair, []
        for reader in self.skeleton.readers[name]:
            self.unpaired_inputs[reader] -= 1
            if not self.unpaired_inputs[reader]:
                ready.append(reader)
        return ready

    def paired_inputs(self, name: str) -> Hashable:
        if self.unpaired_inputs[name]:
            return None
        return tuple((self.paired[source], port) for source, port in self.skeleton.inputs[name].values())

    def reader_ops(self, name: str) -> Hashable:
        return tuple(sorted(self.skeleton.ops[reader].op for reader in self.skeleton.readers[name]))


_Key = Callable[[_Side, Node], Hashable]
_Names = tuple[Iterable[str], Iterable[str]]
# What tells apart ops that stand at equal places.
_TIE_BREAKERS: tuple[_Key, ...] = (
    lambda side, node: 0,
    lambda side, node: (node.shapes, stem(node.name)),
    lambda side, node: node.shapes,
    lambda side, node: node.name,
)


class _Aligner:
    def __init__(self, before: Skeleton, after: Skeleton) -> None:
        numbering = Numbering(before.graph.vocabulary)
        self._sides = _Side(before, after, numbering), _Side(after, before, numbering)
        # New pairs, each with the readers that it made ready in each graph.
        self._fresh: list[tuple[str, str, _Names]] = []

    def run(self) -> dict[str, str]:
        self._pair_by(lambda side, node: (side.upstream[node.name], side.downstream[node.name]))
        self._pair_confirmed_names()
        self._pair_by(lambda side, node: side.upstream[node.name])
        self._pair_by(lambda side, node: side.downstream[node.name])
        self._spread()
        return self._sides[0].paired

    def _pair(self, earlier: str, later: str) -> None:
        ready = self._sides[0].take(earlier, later), self._sides[1].take(later, later)
        self._fresh.append((earlier, later, ready))

    def _unique_matches(self, key: _Key, among: _Names | None = None) -> dict[str, str]:
        """Match the unpaired ops whose key occurs once in each graph. A key of None matches nothing."""
        ours, theirs = (
            {name: key(side, side.free[name]) for name in names if name in side.free}
            for side, names in zip(self._sides, among or [side.free for side in self._sides], strict=True)
        )
        counts, later = Counter([*ours.values(), *theirs.values()]), {k: name for name, k in theirs.items()}
        return {name: later[k] for name, k in ours.items() if k is not None and k in later and counts[k] == 2}

    def _pair_by(self, key: _Key, among: _Names | None = None) -> None:
        for breaker in _TIE_BREAKERS:

            def both(side: _Side, node: Node, breaker: _Key = breaker) -> Hashable:
                return key(side, node), breaker(side, node)

            for pair in self._unique_matches(both, among).items():
                self._pair(*pair)

    def _pair_confirmed_names(self) -> None:
        """Pair namesakes that have equal graphs on one side, or lie just after the same pair."""
        before, after = self._sides
        proposed = self._unique_matches(lambda side, node: (stem(node.name), node.op))
        ours, theirs = before.paired | proposed, after.paired | {name: name for name in proposed.values()}
        for earlier, later in proposed.items():
            if (
                before.upstream[earlier] == after.upstream[later]
                or before.downstream[earlier] == after.downstream[later]
                or _pairs_before(before.skeleton, earlier, ours)
                & _pairs_before(after.skeleton, later, theirs)
            ):
                self._pair(earlier, later)

    def _spread(self) -> None:
        """Pair the neighbours of each pair, which covers the stretches between two differences."""
        before, after = self._sides
        for earlier, later, ready in self._fresh:
            if all(
                any(name in side.free for name in names)
                for side, names in zip(self._sides, ready, strict=True)
            ):
                self._pair_by(lambda side, node: (node.op, side.paired_inputs(node.name)), ready)
                # One op in place of another.
                replaced = self._unique_matches(
                    lambda side, node: (
                        side.paired_inputs(node.name),
                        side.reader_ops(node.name),
                        node.shapes,
                    ),
                    ready,
                )
                for pair in replaced.items():
                    self._pair(*pair)
            ours, theirs = before.skeleton.inputs[earlier], after.skeleton.inputs[later]
            for at in ours if ours.keys() == theirs.keys() else ():
                first, second = before.free.get(ours[at].source), after.free.get(theirs[at].source)
                if first and second and (first.op, first.shapes) == (second.op, second.shapes):
                    self._pair(first.name, second.name)


def _pairs_before(skeleton: Skeleton, name: str, pairs: Mapping[str, str]) -> set[str]:
    """Return the first pairs on the way upstream from an op, within a few edges."""
    found, frontier = set(), [name]
    for _ in range(_NEAR):
        sources = [source for each in frontier[:_MOST_NEIGHBOURS] for source in skeleton.sources(each)]
        found |= {pairs[source] for source in sources if source in pairs}
        frontier = [source for source in sources if source not in pairs]
    return found


def with_helpers(before: Skeleton, after: Skeleton, pairs: Mapping[str, str]) -> dict[str, str]:
    """Return the pairs of ops, and of the conversions and constants that serve them."""
    found, taken = dict(pairs), set(pairs.values())
    for earlier, later in pairs.items():
        edges = zip(before.ops[earlier].data_inputs(), after.ops[later].data_inputs(), strict=False)
        for ours, theirs in edges:
            first, second = _helpers(before, ours), _helpers(after, theirs)
            for op in first:
                if op in second and first[op] not in found and second[op] not in taken:
                    found[first[op]] = second[op]
                    taken.add(second[op])
    return found


def _helpers(skeleton: Skeleton, edge: Edge) -> dict[str, str]:
    """Return, by op, the conversions that an input passes through, and the constant that it starts at."""
    found: dict[str, str] = {}
    node = skeleton.graph.nodes.get(edge.source)
    while node and node.name not in skeleton.ops and node.op not in found:
        found[node.op] = node.name
        node = skeleton.graph.nodes.get(node.inputs[0].source) if node.inputs else None
    return found
