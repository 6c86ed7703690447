"""Pairs the tensors of two runs by their place in the two runs' graphs."""

from collections.abc import Callable, Iterable, Sequence

from ngtf_viewer.analysis.provenance.alignment import align
from ngtf_viewer.analysis.provenance.numbering import Numbering
from ngtf_viewer.analysis.provenance.skeleton import content, tensor_of
from ngtf_viewer.analysis.tensors.graph_tensors import GraphTensors
from ngtf_viewer.model import Edge, Graph, Node, Role

# Whether a tensor of the first run has the shape and the kind of numbers of one of the second.
Comparable = Callable[[str, str], bool]


def partners(
    runs: Sequence[Sequence[str]],
    graph_pairs: Iterable[tuple[Graph, Graph]],
    comparable: Comparable = lambda a, b: True,
) -> dict[str, str]:
    """Return the second run's name for each of the first run's tensors that has a partner.

    `graph_pairs` has the runs' graphs at each stage, such as before and after optimisation. The first stage
    that has a tensor decides. Only tensors that no stage has in both graphs are paired by name alone.
    """
    found: dict[str, str] = {}
    left = [dict.fromkeys(names) for names in runs]
    for graphs in graph_pairs:
        first, second = (GraphTensors(graph, names) for graph, names in zip(graphs, left, strict=True))
        # A graph that lacks a tensor of its own run cannot refute that tensor's name.
        namesakes = left[0].keys() & left[1].keys()
        undecided = {name for name in namesakes if name not in first.places or name not in second.places}
        found |= _Pairer(first, second, comparable).run()
        for names, side, paired in zip(left, (first, second), (found, set(found.values())), strict=True):
            for name in side.places:
                if name in paired or name not in undecided:
                    del names[name]
        if not all(left):
            break
    return found | {name: name for name in left[0] if name in left[1]}


class _Pairer:
    """Pairs two tensors for one of three reasons, going downstream.

    1. Equal ops compute them from paired tensors.
    2. They come from the same paired tensors, and a pair of ops reads them at the same position.
    3. They come from the same paired tensors, have the same name, and no pair of readers contradicts that.

    It is not enough that their ops are paired, since one op may have taken in the work of the next.
    """

    def __init__(self, first: GraphTensors, second: GraphTensors, comparable: Comparable) -> None:
        self._first, self._second, self._comparable = first, second, comparable
        self._numbering = Numbering(first.skeleton.graph.vocabulary)
        self._ops = align(first.skeleton, second.skeleton)
        ours, theirs = first.skeleton.ops, second.skeleton.ops
        first.partner = {old: new for old, new in self._ops.items() if ours[old].op == theirs[new].op}
        second.partner = {new: old for old, new in first.partner.items()}
        # The pairs of places that give their readers the same value.
        self._linked: set[tuple[Edge, Edge]] = set()
        self._found: dict[str, str] = {}

    def run(self) -> dict[str, str]:
        first, second = self._first, self._second
        for name, node in first.skeleton.ops.items():
            partner = first.partner.get(name)
            for at in first.skeleton.inputs[name] if partner else ():
                if partner and at in second.skeleton.inputs[partner]:
                    self._pair_inputs(node, second.skeleton.ops[partner], at)
            is_same = partner and self._is_fed_alike(name, partner) and self._does_same(name, partner)
            for port in range(len(node.output_names)):
                if partner and is_same:
                    self._pair_places(Edge(name, port), Edge(partner, port))
                else:
                    self._pair_namesake(Edge(name, port))
        return self._found

    def _is_linked(self, here: Edge, there: Edge) -> bool:
        return (self._first.value(here), self._second.value(there)) in self._linked

    def _is_fed_alike(self, name: str, partner: str) -> bool:
        ours, theirs = self._first.skeleton.inputs[name], self._second.skeleton.inputs[partner]
        return ours.keys() == theirs.keys() and all(self._is_linked(ours[at], theirs[at]) for at in ours)

    def _does_same(self, name: str, partner: str) -> bool:
        """Whether two ops compute the same function.

        Weights may differ, since that is what a user looks for, unless another op was folded into them.
        """
        first, second = self._first, self._second
        ours, theirs = first.skeleton.ops[name], second.skeleton.ops[partner]
        if ours.role is Role.INPUT:
            return True
        if self._numbering.of_attrs(ours) != self._numbering.of_attrs(theirs):
            return False
        if self._has_other_types(name, partner) and not self._are_comparable(Edge(name), Edge(partner)):
            return False
        may_be_folded = first.has_weights(name) and (first.may_fold(name) or second.may_fold(partner))
        if may_be_folded and not self._has_same_weights(name, partner):
            return False
        return first.skeleton.settings(name) == second.skeleton.settings(partner)

    def _has_same_weights(self, name: str, partner: str) -> bool:
        """Whether two ops have equal weights.

        Where the weights were not recorded, names decide: folding renames the weights or the output.
        """
        first, second = self._first.skeleton, self._second.skeleton
        ours, theirs = first.constants(name), second.constants(partner)
        if all(tensor and tensor.is_read for tensor in map(tensor_of, [*ours, *theirs])):
            return list(map(content, ours)) == list(map(content, theirs))
        is_renamed = first.ops[name].output_names != second.ops[partner].output_names
        return not is_renamed and [each.name for each in ours] == [each.name for each in theirs]

    def _has_other_types(self, name: str, partner: str) -> bool:
        """Whether the constants' types differ. An op on quantised ones may give integers without a scale."""
        ours, theirs = self._first.skeleton.constants(name), self._second.skeleton.constants(partner)
        return [each.dtypes for each in ours] != [each.dtypes for each in theirs]

    def _pair_inputs(self, reader: Node, partner: Node, at: int) -> None:
        """Pair the values that a pair of ops reads at one position."""
        first, second = self._first, self._second
        here, there = first.skeleton.inputs[reader.name][at], second.skeleton.inputs[partner.name][at]
        if self._is_linked(here, there):
            return
        ours, theirs = here, there
        if self._ops.get(here.source) != there.source:
            ours, theirs = first.seen_by(reader, at), second.seen_by(partner, at)
        if ours in first.taken or theirs in second.taken:
            return
        if reader.role is not Role.OUTPUT and not self._is_one_input(reader, partner, ours, theirs):
            return
        if (ours, theirs) == (here, there):
            self._pair_places(here, there)
        else:
            self._link(here, there)
            self._pair_tensors(ours, theirs)

    def _is_one_input(self, reader: Node, partner: Node, ours: Edge, theirs: Edge) -> bool:
        """Whether all else agrees that two tensors are the same, given that a pair of ops reads them."""
        first, second = self._first, self._second
        here, there = first.skeleton.root(ours), second.skeleton.root(theirs)
        is_paired = self._ops.get(here.source) == there.source
        reads_alike = first.skeleton.settings(reader.name) == second.skeleton.settings(partner.name)
        if is_paired and reads_alike and self._is_fed_alike(here.source, there.source):
            # If an edited op gives another shape, that is a difference to report.
            return not self._has_other_types(here.source, there.source) or self._are_comparable(ours, theirs)
        if first.comes_before(here, second.names.get(theirs)) or second.comes_before(
            there, first.names.get(ours)
        ):
            return False
        if not is_paired and (not reads_alike or first.is_complete(ours) or second.is_complete(theirs)):
            return False
        return self._have_same_sources(here, there, exactly=not is_paired) and self._are_comparable(
            ours, theirs
        )

    def _pair_namesake(self, here: Edge) -> None:
        """Pair a tensor with its namesake, as a fusion's with its last member's."""
        first, second = self._first, self._second
        name = first.names.get(here, "")
        there = second.places.get(name)
        if not there or second.names.get(there) != name or there in second.taken:
            return
        if first.read_instead(here, second) - {second.value(there)}:
            return
        if second.read_instead(there, first) - {first.value(here)}:
            return
        if first.skeleton.ops[here.source].op != second.skeleton.ops[there.source].op:
            # A quantiser gives the name of an activation that it drops to the op before it.
            for side, place in ((first, here), (second, there)):
                if place.source in side.partner and place in side.converted:
                    return
        if self._have_same_sources(here, there, exactly=False) and self._are_comparable(here, there):
            self._pair_places(here, there)

    def _have_same_sources(self, here: Edge, there: Edge, exactly: bool) -> bool:
        return any(
            ours == theirs or not (exactly or ours.isdisjoint(theirs))
            for ours in self._first.sources_of(here)
            for theirs in self._second.sources_of(there)
        )

    def _are_comparable(self, ours: Edge, theirs: Edge) -> bool:
        names = self._first.names.get(ours), self._second.names.get(theirs)
        return not (names[0] and names[1]) or self._comparable(names[0], names[1])

    def _pair_places(self, here: Edge, there: Edge) -> None:
        """Pair two values and their conversions.

        If only one is converted, as an output may be, namesakes come first. Else their forms pair in turn.
        """
        first, second = self._first, self._second
        if here in first.taken or there in second.taken:
            return
        self._link(here, there)
        if (here.source in first.reordered) != (there.source in second.reordered):
            return
        ours, theirs = first.forms(here), second.forms(there)
        named = {second.names[each]: each for each in theirs if each in second.names}
        steps = [
            [each.op for each in side.converted.get(at, ())] for side, at in ((first, here), (second, there))
        ]
        for each in ours if steps[0] != steps[1] else ():
            if namesake := named.get(first.names.get(each, "")):
                self._pair_tensors(each, namesake)
        self._pair_tensors(here, there)
        for one in first.converted.get(here, ()):
            for other in second.converted.get(there, ()):
                if one.op == other.op and self._numbering.of_attrs(one) == self._numbering.of_attrs(other):
                    self._pair_tensors(Edge(one.name), Edge(other.name))

    def _link(self, here: Edge, there: Edge) -> None:
        values = self._first.value(here), self._second.value(there)
        self._linked.add(values)
        self._first.anchor(here, values[1].source)
        self._second.anchor(there, values[1].source)

    def _pair_tensors(self, ours: Edge, theirs: Edge) -> None:
        first, second = self._first, self._second
        if ours not in first.taken and theirs not in second.taken:
            first.taken.add(ours)
            second.taken.add(theirs)
            if ours in first.names and theirs in second.names:
                self._found[first.names[ours]] = second.names[theirs]
