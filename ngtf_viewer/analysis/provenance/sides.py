"""One graph's part in an alignment: which of its ops are paired, and keys that describe the others."""

from collections import Counter
from collections.abc import Hashable, Mapping

from ngtf_viewer.analysis.provenance.numbering import Numbering
from ngtf_viewer.analysis.provenance.skeleton import Skeleton, content, nearest
from ngtf_viewer.model import Node, Role

# The most unpaired ops in a row that lie between a pair and the next one.
WIDEST_GAP = 8
# How many ops are visited at each distance.
MOST_NEIGHBOURS = 32


def stem(name: str) -> str:
    """Return a name without the digits that a converter appends to make it unique."""
    return name.rstrip("0123456789")


class Side:
    """The unpaired ops of one graph. Ops with equal `upstream` numbers have equal graphs before them."""

    def __init__(self, skeleton: Skeleton, other: Skeleton, numbering: Numbering) -> None:
        self.skeleton, self.free, self._numbering = skeleton, dict(skeleton.ops), numbering
        self.upstream: dict[str, int] = {}
        self.downstream: dict[str, int] = {}
        self._outlooks: dict[tuple[str, int], int] = {}
        # The user names the inputs and outputs. Those that only one graph has go by their order.
        ends: dict[str, Hashable] = {}
        for role in (Role.INPUT, Role.OUTPUT):
            ours, theirs = (self._ends(each, role) for each in (skeleton, other))
            shared = {name for name in ours if name in theirs and not self._is_numbered(name, ours, theirs)}
            ends |= {name: name for name in shared}
            ends |= {name: at for at, name in enumerate(each for each in ours if each not in shared)}
        for name, node in skeleton.ops.items():
            inputs = tuple((at, self.upstream[e.source], e.port) for at, e in skeleton.inputs[name].items())
            self.upstream[name] = numbering.of((node.op, ends.get(name), inputs))
        for name, node in reversed(skeleton.ops.items()):
            uses = [(self.downstream[r], at, skeleton.inputs[r][at].port) for r, at in skeleton.uses[name]]
            self.downstream[name] = numbering.of((node.op, ends.get(name), tuple(sorted(uses))))
        self.unpaired_inputs = {name: len(inputs) for name, inputs in skeleton.inputs.items()}
        # For each paired op, the pair's name, which is that of its later op.
        self.paired: dict[str, str] = {}

    @staticmethod
    def _ends(skeleton: Skeleton, role: Role) -> dict[str, None]:
        return {node.name: None for node in skeleton.graph if node.role is role}

    def _is_numbered(self, name: str, ours: Mapping[str, None], theirs: Mapping[str, None]) -> bool:
        """Whether a name has a running number that may have shifted between the two graphs."""
        number = self.skeleton.graph.vocabulary.shifting_number
        return bool(number and number.search(name)) and len(ours) == len(theirs) and ours != theirs

    def take(self, name: str, pair: str) -> list[str]:
        """Mark an op as paired. Return the readers whose inputs are now all paired."""
        del self.free[name]
        self.paired[name], ready = pair, []
        for reader, _ in self.skeleton.uses[name]:
            self.unpaired_inputs[reader] -= 1
            if not self.unpaired_inputs[reader]:
                ready.append(reader)
        return ready

    def paired_inputs(self, name: str) -> Hashable:
        return tuple((self.paired[source], port) for source, port in self.skeleton.inputs[name].values())

    def pairs_behind_inputs(self, name: str) -> tuple[frozenset[str], ...]:
        """Return the nearest pairs upstream of each input."""
        sources = self.skeleton.sources
        behind = (nearest([source], sources, self.paired) for source in sources(name))
        return tuple(frozenset(map(self.paired.__getitem__, each)) for each in behind if each)

    def context(self, name: str) -> Hashable:
        """Return how an op is read: by which op or pair, at which position, and along with which pairs."""
        skeleton, paired = self.skeleton, self.paired
        uses = (
            (skeleton.ops[reader].op, paired.get(reader), at, *map(paired.get, skeleton.sources(reader)))
            for reader, at in skeleton.uses[name]
        )
        return frozenset(Counter(uses).items())

    def outlook(self, name: str, depth: int = WIDEST_GAP) -> int:
        """Return a number that identifies the subgraph up to `depth` edges downstream of an op."""
        if (name, depth) not in self._outlooks:
            uses = [(self.outlook(r, depth - 1), at) for r, at in self.skeleton.uses[name]] if depth else []
            key = self.skeleton.ops[name].op, self.skeleton.settings(name), *sorted(uses)
            self._outlooks[name, depth] = self._numbering.of(key)
        return self._outlooks[name, depth]

    def hint(self, name: str) -> str:
        number = self.skeleton.graph.vocabulary.shifting_number
        return number.sub("", name) if number else stem(name)

    def work(self, node: Node) -> Hashable:
        return self._numbering.of_attrs(node), *map(content, self.skeleton.constants(node.name))

    def weight_names(self, node: Node) -> Hashable:
        return tuple(self.hint(each.name) for each in self.skeleton.constants(node.name))

    def beyond(self, name: str) -> dict[str, int]:
        """Return the unpaired ops just downstream of an op, each with its distance."""
        found: dict[str, int] = {}
        frontier = [name]
        for distance in range(WIDEST_GAP):
            readers = (reader for each in frontier for reader, _ in self.skeleton.uses[each])
            frontier = list({each: None for each in readers if each in self.free and each not in found})
            del frontier[MOST_NEIGHBOURS:]
            found |= dict.fromkeys(frontier, distance)
        return found
