"""The recorded tensors of one graph, and which of them have found a partner in another."""

from collections.abc import Container, Hashable

from ngtf_viewer.analysis.provenance.numbering import Numbering
from ngtf_viewer.analysis.provenance.skeleton import Skeleton, nearest, tensor_of
from ngtf_viewer.model import Edge, Graph, Node, Role


class GraphTensors:
    """One graph's recorded tensors, by place.

    A place is an op's output. A value and its conversions share one.
    """

    def __init__(self, graph: Graph, recorded: Container[str]) -> None:
        self.skeleton = skeleton = graph.once(Skeleton)
        self.places: dict[str, Edge] = {}
        # The name of the tensor that each op or conversion writes.
        self.names: dict[Edge, str] = {}
        # For each place, its conversions.
        self.converted: dict[Edge, list[Node]] = {}
        for node in [*skeleton.ops.values(), *map(graph.nodes.__getitem__, skeleton.roots)]:
            for port, name in enumerate(node.output_names):
                place = skeleton.root(Edge(node.name, port))
                if name in recorded and name not in self.places and place.source in skeleton.ops:
                    self.places[name], self.names[Edge(node.name, port)] = place, name
                    if node.name in skeleton.roots and not port:
                        self.converted.setdefault(place, []).append(node)
        self.reordered = _reordered(skeleton)
        self._firsts = self._first_twins()
        # The other graph's name for each op that it has too, and of the same kind.
        self.partner: dict[str, str] = {}
        # The outputs that have a partner.
        self.taken: set[Edge] = set()
        # For each op that writes a paired value, a name that both graphs use for the pair.
        self._anchors: dict[str, str] = {}

    def _first_twins(self) -> dict[str, str]:
        """Return, for each op, the first that computes the same. An optimiser keeps any one of them."""
        skeleton, numbering = self.skeleton, Numbering(self.skeleton.graph.vocabulary)
        firsts: dict[str, str] = {}
        by_work: dict[Hashable, str] = {}
        for name, node in skeleton.ops.items():
            inputs = tuple((at, firsts[source], port) for at, (source, port) in skeleton.inputs[name].items())
            key = node.op, numbering.of_attrs(node), skeleton.settings(name), inputs
            is_unique = not node.inputs or self.has_weights(name)
            firsts[name] = name if is_unique else by_work.setdefault(key, name)
        return firsts

    def value(self, place: Edge) -> Edge:
        """Return the canonical place of a value, which is the same for duplicate ops."""
        return Edge(self._firsts[place.source], place.port)

    def has_weights(self, name: str) -> bool:
        return any(not (each and each.values) for each in map(tensor_of, self.skeleton.constants(name)))

    def anchor(self, place: Edge, pair: str) -> None:
        self._anchors.setdefault(self._firsts[place.source], pair)

    def sources_of(self, place: Edge) -> list[set[str]]:
        """Return the set of the nearest paired ops upstream of a place.

        If the place's op has a paired output, a second set holds just that op.
        """

        def sources(name: str) -> list[str]:
            return [self._firsts[each] for each in self.skeleton.sources(name)]

        own = self._anchors.get(self._firsts[place.source])
        behind = {self._anchors[each] for each in nearest(sources(place.source), sources, self._anchors)}
        return [behind, {own}] if own else [behind]

    def forms(self, place: Edge) -> list[Edge]:
        """Return a place and its conversions."""
        return [place, *(Edge(node.name) for node in self.converted.get(place, ()))]

    def seen_by(self, reader: Node, at: int) -> Edge:
        """Return the tensor that stands for an input, where the other graph reads another op.

        A quantiser drops an activation that only clips, since the conversion does the same. So if the source
        has a partner of its own, it is the first conversion that holds what the reader sees.
        """
        edge, found = reader.data_inputs()[at], self.skeleton.inputs[reader.name][at]
        if reader.role is Role.OUTPUT and edge in self.names:
            return edge
        if found.source in self.partner:
            for each in self.skeleton.helpers(edge):
                found = Edge(each.name) if Edge(each.name) in self.names else found
        return found

    def is_complete(self, output: Edge) -> bool:
        """Whether an op has a partner, and no constants into which more work could have been folded."""
        return output.source in self.partner and not self.skeleton.constants(output.source)

    def comes_before(self, place: Edge, tensor: str | None) -> bool:
        """Whether the tensor of this name lies a short way downstream of a place."""
        later, readers = self.places.get(tensor or ""), self.skeleton.readers
        return later is not None and bool(nearest(readers(place.source), readers, [later.source]))

    def may_fold(self, name: str) -> bool:
        """Whether an op has a reader, such as a scale, that the other graph may have folded into it."""
        skeleton = self.skeleton
        unpaired = (each for each in skeleton.readers(name) if each not in self.partner)
        return any(skeleton.constants(each) and len(skeleton.inputs[each]) == 1 for each in unpaired)

    def read_instead(self, place: Edge, other: "GraphTensors") -> set[Edge]:
        """Return the values that the other graph reads where this one reads a place."""
        found = set()
        for reader, at in self.skeleton.uses[place.source]:
            partner, inputs = self.partner.get(reader), self.skeleton.inputs[reader]
            if partner and inputs[at] == place and at in other.skeleton.inputs[partner]:
                found.add(other.value(other.skeleton.inputs[partner][at]))
        return found


def _reordered(skeleton: Skeleton) -> set[str]:
    """Return the ops whose values are in the runtime's own order, and so unlike any of the user's."""
    found: set[str] = set()
    vocabulary = skeleton.graph.vocabulary
    for name, node in skeleton.ops.items():
        inherits = not vocabulary.is_copy_op(node.op) and not found.isdisjoint(skeleton.sources(name))
        if inherits or vocabulary.has_own_layout(node):
            found.add(name)
    return found
