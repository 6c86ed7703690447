"""Pairs the tensors of two runs by their place in the two runs' graphs."""

from collections.abc import Iterable, Mapping, Sequence

from ngtf_viewer.analysis.provenance.alignment import Skeleton, align
from ngtf_viewer.model import Edge, Graph

# How many of the nearest paired tensors upstream are remembered for each op.
_MOST_ANCHORS = 16


def partners(runs: Sequence[Sequence[str]], graph_pairs: Iterable[tuple[Graph, Graph]]) -> dict[str, str]:
    """Return the second run's name for each of the first run's tensors that has a partner.

    `graph_pairs` has the runs' graphs at each stage, such as before and after optimisation. The first stage
    that has a tensor decides. Only tensors that no stage has in both graphs are paired by name alone.
    """
    found: dict[str, str] = {}
    left = [dict.fromkeys(names) for names in runs]
    for graphs in graph_pairs:
        first, second = (_Tensors(graph, names) for graph, names in zip(graphs, left, strict=True))
        # A graph that lacks a tensor of its own run cannot refute that tensor's name.
        namesakes = left[0].keys() & left[1].keys()
        undecided = {name for name in namesakes if name not in first.places or name not in second.places}
        found |= _pair(first, second)
        for names, side, paired in zip(left, (first, second), (found, set(found.values())), strict=True):
            for name in side.places:
                if name in paired or name not in undecided:
                    del names[name]
        if not all(left):
            break
    return found | {name: name for name in left[0] if name in left[1]}


class _Tensors:
    """The recorded tensors of one graph. A value and its conversions share a place."""

    def __init__(self, graph: Graph, recorded: Mapping[str, None]) -> None:
        self.skeleton = skeleton = graph.once(Skeleton)
        self.places: dict[str, Edge] = {}
        # Each place's tensors. The one that its op writes comes before the converted ones.
        self.at: dict[Edge, list[str]] = {}
        self.converted: set[str] = set()
        for node in [*skeleton.ops.values(), *map(graph.nodes.__getitem__, skeleton.roots)]:
            for port, name in enumerate(node.output_names):
                place = skeleton.root(Edge(node.name, port))
                if name in recorded and name not in self.places and place.source in skeleton.ops:
                    self.places[name] = place
                    self.at.setdefault(place, []).append(name)
                    if node.name in skeleton.roots:
                        self.converted.add(name)

    def anchors(self, pairs: Mapping[str, str]) -> dict[str, frozenset[str]]:
        """Return, for each op, the nearest paired ops upstream. `pairs` names each one's pair."""
        found: dict[str, frozenset[str]] = {}
        for name in self.skeleton.ops:
            near = (({pairs[s]} if s in pairs else found[s]) for s in self.skeleton.sources(name))
            found[name] = frozenset(sorted({each for some in near for each in some})[:_MOST_ANCHORS])
        return found


def _pair(first: _Tensors, second: _Tensors) -> dict[str, str]:
    ops = align(first.skeleton, second.skeleton)
    later_ops = {later: earlier for earlier, later in ops.items()}
    ours, theirs = _absorbed(first, second, ops), _absorbed(second, first, later_ops)
    found: dict[str, str] = {}
    for earlier, later in ops.items():
        for port in range(len(first.skeleton.ops[earlier].output_names)):
            here, there = (
                side.at.get(Edge(op, port), []) for side, op in ((first, earlier), (second, later))
            )
            if earlier in ours or later in theirs:
                # The op's own result lacks the absorbed op's work, and the converted ones have it.
                here_after = first.at.get(Edge(ours[earlier]), []) if earlier in ours else None
                there_after = second.at.get(Edge(theirs[later]), []) if later in theirs else None
                found |= _zipped(
                    [each for each in here if each in first.converted] if here_after is None else here_after,
                    [each for each in there if each in second.converted]
                    if there_after is None
                    else there_after,
                )
                here = [each for each in here if each not in first.converted]
                there = [each for each in there if each not in second.converted]
            found |= _zipped(here, there)
    return found | _confirmed_namesakes(first, second, ops, found)


def _zipped(ours: Sequence[str], theirs: Sequence[str]) -> dict[str, str]:
    """Pair the tensors of one place: namesakes, and then the others in order."""
    shared = set(ours).intersection(theirs)
    rest = ([name for name in names if name not in shared] for names in (ours, theirs))
    return {name: name for name in ours if name in shared} | dict(zip(*rest, strict=False))


def _absorbed(own: _Tensors, other: _Tensors, ops: Mapping[str, str]) -> dict[str, str]:
    """Find each op whose only reader the other graph has replaced by a conversion, and return that reader.

    A quantiser drops an activation that only clips, since the range of the quantised type does the same.
    """
    found, skeleton = {}, own.skeleton
    converted = {edge.source for edge in other.skeleton.roots.values()}
    for name, partner in ops.items():
        readers = skeleton.readers[name]
        if partner in converted and len(readers) == 1 and readers[0] not in ops:
            onward = {ops.get(each) for each in skeleton.readers[readers[0]]}
            if len(skeleton.inputs[readers[0]]) == 1 and onward & set(other.skeleton.readers[partner]):
                found[name] = readers[0]
    return found


def _confirmed_namesakes(
    first: _Tensors, second: _Tensors, ops: Mapping[str, str], found: Mapping[str, str]
) -> dict[str, str]:
    """Pair the namesakes that other ops compute from the same values, as a fusion and its last member do."""
    taken, later_ops = set(found.values()), set(ops.values())
    proposed = {
        name: (place.source, second.places[name].source)
        for name, place in first.places.items()
        if name in second.places and name not in found and name not in taken
    }
    proposed = {
        name: pair for name, pair in proposed.items() if pair[0] not in ops and pair[1] not in later_ops
    }
    if not proposed:
        return {}
    pairs = {**ops, **dict(proposed.values())}
    ours, theirs = first.anchors(pairs), second.anchors({name: name for name in pairs.values()})
    return {
        name: name
        for name, (earlier, later) in proposed.items()
        if ours[earlier] & theirs[later] or not (ours[earlier] or theirs[later])
    }
