"""Pairs the ops of two versions of one model by their place in the graph.

Exporters, converters and quantisers move names from one op to another, so a name only proposes a pair.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping

from ngtf_viewer.analysis.provenance.numbering import Numbering
from ngtf_viewer.analysis.provenance.sides import MOST_NEIGHBOURS, WIDEST_GAP, Side
from ngtf_viewer.analysis.provenance.skeleton import Skeleton, nearest, plain_shapes
from ngtf_viewer.model import Node

# How many edges away a pair may lie that confirms a name.
_NEAR = 3


def align(before: Skeleton, after: Skeleton) -> dict[str, str]:
    """Return the later name of each op that stands at the same place in both graphs."""
    return _Aligner(before, after).run()


_Key = Callable[[Side, Node], Hashable]
_Names = tuple[Iterable[str], Iterable[str]]
# The unpaired ops just after a pair in each graph, with their distances.
_Near = tuple[Mapping[str, int], Mapping[str, int]]


def _outlook(depth: int) -> _Key:
    return lambda side, node: side.outlook(node.name, depth)


# What tells apart ops that stand at equal places. Whole names come last of all, since their numbers shift.
_TIE_BREAKERS: tuple[_Key, ...] = (
    lambda side, node: 0,
    lambda side, node: (plain_shapes(node), side.hint(node.label)),
    lambda side, node: side.hint(node.label),
    lambda side, node: (side.work(node), side.weight_names(node)),
    lambda side, node: side.work(node),
    lambda side, node: plain_shapes(node),
    *map(_outlook, range(1, WIDEST_GAP + 1)),
)
_PLACES: tuple[_Key, ...] = (
    lambda side, node: (side.upstream[node.name], side.downstream[node.name]),
    lambda side, node: side.upstream[node.name],
    lambda side, node: side.downstream[node.name],
)


def _same_inputs(side: Side, node: Node) -> Hashable:
    return None if side.unpaired_inputs[node.name] else (node.op, side.paired_inputs(node.name))


class _Aligner:
    def __init__(self, before: Skeleton, after: Skeleton) -> None:
        numbering = Numbering(before.graph.vocabulary)
        self._sides = Side(before, after, numbering), Side(after, before, numbering)
        # New pairs, each with the readers that it made ready in each graph.
        self._fresh: deque[tuple[str, str, _Names]] = deque()
        # Pairs that may have a gap after them.
        self._shores: deque[tuple[str, str]] = deque()

    def run(self) -> dict[str, str]:
        whole, upstream, downstream = _PLACES
        self._pair_by(whole)
        self._pair_confirmed_names()
        self._pair_by(upstream)
        self._pair_by(downstream)
        self._spread()
        self._pair_twins(whole)
        self._cross_gaps()
        self._pair_twins(lambda side, node: (upstream(side, node), side.work(node), side.outlook(node.name)))
        return self._sides[0].paired

    def _pair(self, earlier: str, later: str) -> None:
        ready = self._sides[0].take(earlier, later), self._sides[1].take(later, later)
        self._fresh.append((earlier, later, ready))
        self._shores.append((earlier, later))

    def _groups(self, key: _Key, among: _Names | None = None) -> list[tuple[list[str], list[str]]]:
        """Return each graph's unpaired ops for every key that both have. A key of None matches nothing."""
        groups: dict[Hashable, tuple[list[str], list[str]]] = {}
        for at, side in enumerate(self._sides):
            for name in among[at] if among else side.free:
                if name in side.free and (found := key(side, side.free[name])) is not None:
                    groups.setdefault(found, ([], []))[at].append(name)
        return [group for group in groups.values() if all(group)]

    def _unique_matches(self, key: _Key, among: _Names | None = None) -> dict[str, str]:
        """Match the unpaired ops whose key occurs once in each graph."""
        return {ours[0]: theirs[0] for ours, theirs in self._groups(key, among) if len(ours + theirs) == 2}

    def _pair_by(self, key: _Key, among: _Names | None = None) -> None:
        for group in self._groups(key, among):
            for breaker in _TIE_BREAKERS if len(group[0] + group[1]) > 2 else _TIE_BREAKERS[:1]:
                for pair in self._unique_matches(breaker, group).items():
                    self._pair(*pair)

    def _pair_confirmed_names(self) -> None:
        """Pair ops of equal name if their upstream or downstream graphs match, or a pair feeds both."""
        before, after = self._sides
        proposed = self._unique_matches(lambda side, node: (side.hint(node.label), node.op))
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
        """Pair the neighbours of each new pair, which covers the stretches between two differences."""
        before, after = self._sides
        while self._fresh:
            earlier, later, ready = self._fresh.popleft()
            self._pair_by(_same_inputs, ready)
            ours, theirs = before.skeleton.inputs[earlier], after.skeleton.inputs[later]
            for at in ours if ours.keys() == theirs.keys() else ():
                first, second = before.free.get(ours[at].source), after.free.get(theirs[at].source)
                if first and second and first.op == second.op and self._may_be_same(first, second):
                    self._pair(first.name, second.name)

    def _may_be_same(self, first: Node, second: Node) -> bool:
        """Compare two ops' shapes or, if a file states none, their settings and weights' shapes."""
        if first.shapes and second.shapes:
            return plain_shapes(first) == plain_shapes(second)
        before, after = self._sides
        return before.skeleton.settings(first.name) == after.skeleton.settings(second.name)

    def _pair_twins(self, key: _Key, among: _Names | None = None) -> None:
        """Pair ops that nothing tells apart, one at a time, so that each choice decides its neighbours'."""
        before, after = self._sides
        for ours, theirs in reversed(self._groups(key, among)):
            namesakes = set(ours).intersection(theirs)
            rivals = (name for name in theirs if name in after.free)
            for name in sorted(ours, key=lambda name: name not in namesakes):
                if name not in before.free:
                    continue
                if partner := name if name in namesakes and name in after.free else next(rivals, None):
                    self._pair(name, partner)
                    self._spread()

    def _cross_gaps(self) -> None:
        """Find the next pairs beyond the ops that only one graph has. The most reliable methods run first."""
        before, after = self._sides
        ways = self._pair_replaced, self._pair_siblings, self._pair_namesake, self._pair_past_gap
        # For each way, the pairs after which it is yet to be tried.
        queues = [self._shores, *(deque[tuple[str, str]]() for _ in ways[1:])]
        while any(queues):
            way = next(at for at, queue in enumerate(queues) if queue)
            earlier, later = shore = queues[way].popleft()
            near, count = (before.beyond(earlier), after.beyond(later)), len(before.paired)
            if all(near):
                ways[way](near)
                self._spread()
                if len(before.paired) > count:
                    self._shores.append(shore)
                elif way + 1 < len(ways):
                    queues[way + 1].append(shore)

    def _pair_namesake(self, near: _Near) -> None:
        """Pair the nearest ops of one name and type after the same pairs, unless those were renamed."""
        before, after = self._sides

        def has_shifted(name: str) -> bool:
            return name in before.skeleton.ops and before.paired.get(name) != name

        for name in near[0]:
            if name in near[1] and before.free[name].op == after.free[name].op:
                ours, theirs = (side.pairs_behind_inputs(name)[:1] for side in self._sides)
                if ours and ours == theirs and not any(map(has_shifted, ours[0])):
                    self._pair(name, name)
                    return

    def _pair_past_gap(self, near: _Near) -> None:
        """Pair the nearest two ops with the same type, settings and upstream pairs."""

        def place(side: Side, node: Node) -> Hashable:
            return node.op, side.skeleton.settings(node.name), side.pairs_behind_inputs(node.name)

        def distance(pair: tuple[str, str]) -> int:
            return near[0][pair[0]] + near[1][pair[1]]

        found: list[tuple[str, str]] = []
        for group in self._groups(place, self._groups_by_op(near)):
            first = [
                _without_followers(side.skeleton, names, own)
                for side, names, own in zip(self._sides, group, near, strict=True)
            ]
            for breaker in _TIE_BREAKERS:
                if matches := self._unique_matches(breaker, (first[0], first[1])):
                    found += matches.items()
                    break
        if found:
            self._pair(*min(found, key=distance))

    def _groups_by_op(self, near: _Near) -> _Names:
        """Return the nearby ops whose type occurs on both sides, so that no key is computed for the rest."""
        groups = self._groups(lambda side, node: node.op, near)
        return [name for ours, _ in groups for name in ours], [
            name for _, theirs in groups for name in theirs
        ]

    def _pair_replaced(self, near: _Near) -> None:
        """Pair one op with another that has the same inputs and is read in the same way."""

        def place(side: Side, node: Node) -> Hashable:
            is_ready = not side.unpaired_inputs[node.name]
            return (side.paired_inputs(node.name), side.context(node.name)) if is_ready else None

        for earlier, later in self._unique_matches(place, near).items():
            ours, theirs = map(plain_shapes, (self._sides[0].free[earlier], self._sides[1].free[later]))
            if ours == theirs or not (ours and theirs):
                self._pair(earlier, later)

    def _pair_siblings(self, near: _Near) -> None:
        """Pair the remaining equal ops that read the same inputs."""
        self._pair_by(_same_inputs, near)
        self._pair_twins(
            lambda side, node: (
                (key := _same_inputs(side, node)) and (key, side.work(node), side.outlook(node.name))
            ),
            near,
        )


def _without_followers(skeleton: Skeleton, names: list[str], region: Mapping[str, int]) -> list[str]:
    """Return the ops in `names` that are not downstream of another op in `names`."""

    def sources(name: str) -> list[str]:
        return [each for each in skeleton.sources(name) if each in region]

    return [name for name in names if not nearest(sources(name), sources, names)]


def _pairs_before(skeleton: Skeleton, name: str, pairs: Mapping[str, str]) -> set[str]:
    """Return the first pairs on the way upstream from an op, within a few edges."""
    found, frontier = set(), [name]
    for _ in range(_NEAR):
        sources = [source for each in frontier[:MOST_NEIGHBOURS] for source in skeleton.sources(each)]
        found |= {pairs[source] for source in sources if source in pairs}
        frontier = [source for source in sources if source not in pairs]
    return found
