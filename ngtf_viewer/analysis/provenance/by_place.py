"""Traces one version of a model to another by place, for graphs whose names cannot be trusted."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import zip_longest

from ngtf_viewer.analysis.provenance.alignment import align
from ngtf_viewer.analysis.provenance.sides import stem
from ngtf_viewer.analysis.provenance.skeleton import Skeleton, content, nearest, tensor_of
from ngtf_viewer.analysis.provenance.tracing import Trace
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import CONTROL, Edge, Fate, FateKind, Fusion, Graph, Node, Role


def needs_places(before: Graph, after: Graph, is_one_run: bool) -> bool:
    """Whether one name may mean different ops in the two graphs."""
    ours, theirs = before.vocabulary, after.vocabulary
    may_have_shifted = not is_one_run and ours.shifting_number and theirs.shifting_number
    return before is not after and bool(
        may_have_shifted or (ours.has_made_up_names and theirs.has_made_up_names)
    )


class Places:
    """Matches two graphs by structure. `pairs` maps each surviving, unfused node to its later name."""

    def __init__(self, before: Graph, after: Graph) -> None:
        self._before, self._after = before, after
        self._ours, self._theirs = before.once(Skeleton), after.once(Skeleton)
        self.pairs = align(self._ours, self._theirs)
        self._earlier = {new: old for old, new in self.pairs.items()}
        # The later node that took in each earlier one.
        self._fused: dict[str, str] = {}
        self._fusions = list(self._find_fusions())
        self._pair_helpers()
        self.pairs = {name: self.pairs[name] for name in before.nodes if name in self.pairs}

    def trace(self) -> Trace:
        fates = dict.fromkeys(self._before.nodes, Fate(FateKind.REMOVED))
        for old, new in self.pairs.items():
            kind = FateKind.KEPT if self.is_renumbered(old, new) else FateKind.REPLACED
            fates[old] = Fate(kind, (new,), self._after.nodes[new].cluster)
        for old, new in self._fused.items():
            fates[old] = Fate(FateKind.FUSED, (new,), self._after.nodes[new].cluster)
        return Trace(fates, self._fusions)

    def is_renumbered(self, old: str, new: str) -> bool:
        if number := self._before.vocabulary.shifting_number:
            # Of equal small constants, the runtime keeps the name of any one.
            tensor = tensor_of(self._before.nodes[old]) if old not in self._ours.ops else None
            return bool(tensor and tensor.values) or number.sub("", old) == number.sub("", new)
        return old == new or _without_numbers(old) == _without_numbers(new)

    def is_rewired(self, earlier: Node, later: Node) -> bool:
        """Return whether a node's inputs changed, ignoring new conversions and added or removed constants."""
        for old, new in zip(earlier.data_inputs(), later.data_inputs(), strict=False):
            if self._is_another(old, new) or self._is_another(self._ours.root(old), self._theirs.root(new)):
                return True
        ours, theirs = (
            {source for source, port in node.inputs if port == CONTROL} for node in (earlier, later)
        )
        if {self.pairs[name] for name in ours if name in self.pairs} != self._earlier.keys() & theirs:
            return True
        if earlier.name not in self._ours.ops:
            return False
        inputs = (self._ours.inputs[earlier.name].values(), self._theirs.inputs[later.name].values())
        return not all(old and new and self._leads_to(old, new) for old, new in zip_longest(*inputs))

    def _leads_to(self, old: Edge, new: Edge) -> bool:
        return self._fused.get(old.source) == new.source or (self.pairs.get(old.source), old.port) == new

    def _is_another(self, old: Edge, new: Edge) -> bool:
        """Whether an input now comes from another node, and both graphs have the two."""
        return old.source in self.pairs and new.source in self._earlier and not self._leads_to(old, new)

    def _pair(self, old: str, new: str) -> bool:
        if old in self.pairs or old in self._fused or new in self._earlier:
            return False
        self.pairs[old], self._earlier[new] = new, old
        return True

    def _find_fusions(self) -> Iterator[Fusion]:
        """Find the fusions that only the later graph has. Names propose members, and edges confirm them."""
        ours, theirs = self._ours, self._theirs
        makers = {tensor: node for node in ours.ops.values() for tensor in node.output_names}
        known, known_later = dict(self.pairs), set(self._earlier)
        for node in theirs.ops.values():
            members, partner = self._proposed_members(node, makers), self._earlier.get(node.name)
            if len(members) < 2 or (partner and (partner not in members or ours.ops[partner].fused_ops)):
                continue
            if any(name in self.pairs and name != partner for name in members):
                continue
            sources = [each for name in members if name in ours.ops for each in ours.sources(name)]
            behind = nearest([each for each in sources if each not in members], ours.sources, known)
            if nearest(theirs.sources(node.name), theirs.sources, known_later) & set(map(known.get, behind)):
                if partner:
                    del self.pairs[partner], self._earlier[node.name]
                self._fused |= dict.fromkeys(members, node.name)
                known |= dict.fromkeys(members, node.name)
                known_later.add(node.name)
                yield Fusion(node.name, node.op, members)

    def _proposed_members(self, node: Node, makers: Mapping[str, Node]) -> tuple[str, ...]:
        """Return the candidate members of a fused node.

        These are the ops that it names, or else the unpaired earlier ops that computed its output tensor.
        """
        nodes = self._before.nodes
        if node.fused_ops is not None:
            # The earlier run may have optimised a few of them away.
            named = zip(node.origins, node.fused_ops, strict=False)
            found = tuple(name for name, op in named if name in nodes and nodes[name].op == op)
            return found if 2 * len(found) > len(node.origins) else ()
        last = makers.get(node.output_names[0]) if node.output_names else None
        if self._after.traced_by or not last or not self._after.vocabulary.is_fused_op(node.op):
            return ()
        if last.op == node.op or last.name in self.pairs:
            return ()
        ours, theirs = self._ours, self._theirs
        # The earlier ops that give its inputs. Where those were fused too, the tensors' names tell.
        givers = set()
        for source, port in theirs.inputs[node.name].values():
            maker = makers.get("".join(theirs.ops[source].output_names[port : port + 1]))
            givers.add(self._earlier.get(source) or (maker.name if maker else ""))
        members = reachable(
            [last.name],
            lambda name: (each for each in ours.sources(name) if each not in givers and self._is_free(each)),
        )
        outside = {each for name in members for each in ours.sources(name) if each not in members}
        return tuple(name for name in ours.ops if name in members) if outside == givers else ()

    def _is_free(self, name: str) -> bool:
        return name not in self.pairs and name not in self._fused

    def _pair_helpers(self) -> None:
        """Pair the conversions and constants. Equal constants come first, since exporters share those."""
        queue, changed = list(self.pairs.items()), []
        for old, new in queue:
            edges = self._before.nodes[old].data_inputs(), self._after.nodes[new].data_inputs()
            for ours, theirs in zip(*edges, strict=False):
                for first, second in _matched(self._ours.helpers(ours), self._theirs.helpers(theirs)):
                    if first.role is Role.CONSTANT and content(first) != content(second):
                        changed.append((first.name, second.name))
                    elif self._pair(first.name, second.name):
                        queue.append((first.name, second.name))
        for pair in changed:
            self._pair(*pair)
        self._pair_leftovers(lambda node: (node.name, node.op, content(node)))
        self._pair_leftovers(lambda node: (node.op, content(node)), only_unread=True)

    def _pair_leftovers(self, key: Callable[[Node], Hashable], only_unread: bool = False) -> None:
        """Pair the helpers that serve no paired op: those of a fusion, and those that nothing reads."""
        found: dict[Hashable, tuple[list[str], list[str]]] = {}
        for at, (side, paired) in enumerate([(self._ours, self.pairs), (self._theirs, self._earlier)]):
            read = {edge.source for node in side.graph for edge in node.inputs} if only_unread else ()
            for node in side.graph:
                if node.name not in side.ops and node.name not in paired and node.name not in read:
                    found.setdefault(key(node), ([], []))[at].append(node.name)
        for names in found.values():
            for pair in zip(*names, strict=False):
                self._pair(*pair)


def _matched(ours: list[Node], theirs: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Match the helpers of one input by op, in order."""
    for first in ours:
        if second := next((each for each in theirs if each.op == first.op), None):
            theirs = theirs[theirs.index(second) + 1 :]
            yield first, second


def _without_numbers(name: str) -> list[str]:
    """Strip running numbers. One may be in the middle, since a constant is named OPERATOR.PART."""
    scope, _, last = name.rpartition("/")
    return [scope, *map(stem, last.split("."))]
