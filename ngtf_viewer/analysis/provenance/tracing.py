"""Traces each node of an earlier graph to its fate in a later one."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.fusion import FusionFinder
from ngtf_viewer.analysis.provenance.matching import match_by_name
from ngtf_viewer.analysis.provenance.numbering import Numbering
from ngtf_viewer.analysis.traversal import reachable, topological
from ngtf_viewer.model import Evidence, Fate, FateKind, Fusion, Graph, Node, Role


class Trace(NamedTuple):
    fates: dict[str, Fate]
    # The fusions that the earlier graph did not have yet.
    fusions: list[Fusion]


def trace(before: Graph, after: Graph, pairs: Mapping[str, str] | None = None) -> Trace:
    """`pairs` gives the later name of each node that is still there; by default, names decide."""
    if pairs is None:
        pairs = match_by_name(before, after)
        if after.traced_by:
            pairs = {old: new for old, new in pairs.items() if _may_come_from(after.nodes[new], old)}
    return _Tracer(before, after, pairs).run()


def _may_come_from(later: Node, name: str) -> bool:
    """Whether a node's origins allow it to be the earlier node of this name."""
    return name in later.origins if later.origins else later.role is not Role.COMPUTE or later.name == name


def trace_in_place(before: Graph, after: Graph) -> Trace | None:
    """Trace a pass that kept every node and its op, as most do. Return None for any other pass."""
    ours, theirs = before.nodes, after.nodes
    if len(ours) != len(theirs) or before.vocabulary.running_number:
        return None
    fates, fed, kept, an_input = {}, FateKind.FED, FateKind.KEPT, Role.INPUT
    for name, earlier in ours.items():
        later = theirs.get(name)
        if later is None or later.origins or later.encapsulates or earlier.encapsulates:
            return None
        if later.op != earlier.op or later.role is not earlier.role or later.fused_ops != earlier.fused_ops:
            return None
        # This is twice as quick as Fate().
        fates[name] = tuple.__new__(Fate, (fed if later.role is an_input else kept, (name,), later.cluster))
    return Trace(fates, [])


def _no_numbers_yet(graph: Graph) -> tuple[Numbering, dict[str, int]]:
    """Return an empty cache of value numbers, which all traces from this graph share."""
    return Numbering(graph.vocabulary), {}


class _Tracer:
    def __init__(self, before: Graph, after: Graph, pairs: Mapping[str, str]) -> None:
        self._before, self._after = before, after
        # The nodes that survive, and all that those need.
        self._needed: Mapping[str, None] = {}
        self._fates: dict[str, Fate] = {}
        self._earlier = {later: earlier for earlier, later in pairs.items()}
        ours, theirs, fates, fed, kept = before.nodes, after.nodes, self._fates, Role.INPUT, FateKind.KEPT
        for earlier, later in pairs.items():
            node = theirs[later]
            if earlier == later and node.role is ours[earlier].role is not fed:
                # Nearly every node of every pass comes here, and this is twice as quick as Fate().
                fates[earlier] = tuple.__new__(Fate, (kept, (later,), node.cluster))
            else:
                self._keep(ours[earlier], node)

    @property
    def _order(self) -> list[Node]:
        """The earlier graph's nodes, sorted only once some are found to have vanished."""
        return self._before.once(topological)

    def run(self) -> Trace:
        self._follow_origins()
        if not self._after.traced_by:
            self._follow_names()
            self._follow_edges()
        needed = self._needed = self._find_needed() if len(self._fates) < len(self._before.nodes) else {}
        self._merge_twins()
        fusions = self._follow_fusions()
        self._merge_twins()
        is_hidden = any(node.encapsulates for node in self._after)
        is_untraced = self._after.fusion_evidence is not Evidence.FULL
        # An untraced node does only work that the traced ones after it need.
        doubtful = needed if is_untraced and self._ends_are_traced() else self._before.nodes
        found, without_target = self._fates, {kind: Fate(kind) for kind in FateKind}
        fates, unneeded = {}, without_target[FateKind.UNNEEDED]
        for name, node in self._before.nodes.items():
            if name in found:
                fates[name] = found[name]
            elif is_hidden or (is_untraced and name in doubtful and name not in self._constant):
                fates[name] = without_target[FateKind.UNKNOWN]
            elif name not in needed:
                fates[name] = unneeded
            elif name in self._constant:
                fates[name] = without_target[FateKind.FOLDED]
            else:
                fates[name] = without_target[
                    FateKind.UNKNOWN if self._may_live_on(node) else FateKind.REMOVED
                ]
        return Trace(fates, fusions)

    def _ends_are_traced(self) -> bool:
        """Return whether each later op is traced, or feeds one that is."""
        nodes, is_conversion = self._after.nodes, self._after.vocabulary.is_conversion_op
        traced = (name for fate in self._fates.values() for name in fate.targets)
        # An output is paired by its name, which says nothing of the ops before it.
        starts = [name for name in traced if nodes[name].role is Role.COMPUTE]
        covered = reachable(starts, lambda name: (e.source for e in nodes[name].inputs if e.source in nodes))
        return all(
            n.name in covered or n.role is not Role.COMPUTE or is_conversion(n.op) for n in self._after
        )

    @cached_property
    def _later_lasting_names(self) -> set[tuple[str | None, str]]:
        return {(self._after.vocabulary.lasting_name(node.name), node.op) for node in self._after}

    def _may_live_on(self, node: Node) -> bool:
        """Whether a later op has this op's type and name apart from the running number, so may be it."""
        lasting = self._before.vocabulary.lasting_name(node.name)
        return bool(lasting) and node.role is Role.COMPUTE and (lasting, node.op) in self._later_lasting_names

    def _keep(self, earlier: Node, later: Node) -> None:
        if later.role is Role.INPUT:
            kind = FateKind.FED
        elif later.role is Role.CONSTANT and earlier.role is not Role.CONSTANT:
            kind = FateKind.FOLDED
        else:
            kind = FateKind.KEPT if self._has_same_name(earlier, later) else FateKind.REPLACED
        self._fates[earlier.name] = Fate(kind, (later.name,), later.cluster)
        self._earlier[later.name] = earlier.name

    def _has_same_name(self, earlier: Node, later: Node) -> bool:
        """Return whether the names match, apart from the prefix of a call."""
        if earlier.name == later.name or earlier.label == later.label:
            return True
        if later.name in self._after.frames and later.name.endswith(f"/{earlier.name}"):
            return True
        return earlier.name in self._before.frames and earlier.name.endswith(f"/{later.name}")

    def _follow_origins(self) -> None:
        """Follow the unfused nodes that state whose work they do. One op may have several of those."""
        parts: dict[str, list[Node]] = {}
        for node in self._after:
            if node.origins and node.fused_ops is None:
                for name in node.origins:
                    parts.setdefault(name, []).append(node)
        for name, nodes in parts.items():
            if name in self._before.nodes:
                if name not in self._fates:
                    self._keep(self._before.nodes[name], nodes[0])
                self._add_targets(name, FateKind.LOWERED, nodes)

    def _add_targets(self, name: str, kind: FateKind, nodes: list[Node]) -> None:
        fate = self._fates[name]
        targets = tuple(dict.fromkeys([*fate.targets, *(node.name for node in nodes)]))
        if len(targets) > 1:
            self._fates[name] = Fate(kind, targets, fate.cluster)

    def _follow_names(self) -> None:
        """Follow the nodes that are named after an earlier one."""
        for node in self._after:
            if node.named_after and node.named_after in self._before.nodes and node.name not in self._earlier:
                fate = self._fates.get(node.named_after)
                # A fetched node may have left a stand-in under its own name.
                if not fate or (fate.target and self._after.nodes[fate.target].role is Role.PLUMBING):
                    self._keep(self._before.nodes[node.named_after], node)

    def _follow_edges(self) -> None:
        """Pair the inputs that a surviving node lost with those that it gained, if they are as many."""
        new = self._after.nodes.keys() - self._earlier.keys()
        queue = list(self._earlier) if new else []
        for name in queue:
            later = self._after.nodes[name]
            gained = [
                self._after.nodes[source] for source, port in later.inputs if source in new and port >= 0
            ]
            if not gained or later.fused_ops is not None:
                continue
            sources = (
                self._behind_plumbing(edge.source)
                for edge in self._before.nodes[self._earlier[name]].data_inputs()
            )
            lost = [source for source in sources if source and source.name not in self._fates]
            for old, replacement in zip(lost, gained, strict=False) if len(lost) == len(gained) else ():
                stands_for_many = replacement.origins or replacement.encapsulates or replacement.calls
                if old.role is replacement.role is Role.COMPUTE and not stands_for_many:
                    new.discard(replacement.name)
                    self._keep(old, replacement)
                    queue.append(replacement.name)

    def _behind_plumbing(self, name: str) -> Node | None:
        node = self._before.nodes.get(name)
        for _ in range(64):
            if not node or node.role is not Role.PLUMBING or node.name in self._fates or not node.inputs:
                break
            node = self._before.nodes.get(node.inputs[0].source)
        return node

    def _find_needed(self) -> dict[str, None]:
        nodes, frames = self._before.nodes, self._before.frames
        needed = dict.fromkeys([*self._fates, *self._effects()])
        fed = {name for name, fate in self._fates.items() if fate.kind is FateKind.FED}
        queue = [name for name in needed if name not in fed]
        for name in queue:
            for source, _ in nodes[name].inputs:
                if source not in needed and source in nodes:
                    needed[source] = None
                    queue.append(source)
        return needed | dict.fromkeys(frames[name].call for name in frames.keys() & needed)

    @cached_property
    def _constant(self) -> set[str]:
        """The names of the nodes whose values follow from constants alone."""
        found: set[str] = set()
        constant = Role.CONSTANT
        for node in self._order:
            if node.role is constant:
                found.add(node.name)
            elif (
                node.inputs and node.inputs[0].source in found and node.role in (Role.COMPUTE, Role.PLUMBING)
            ):
                survives = (fate := self._fates.get(node.name)) and fate.kind is not FateKind.FOLDED
                if not survives and all(edge.source in found for edge in node.data_inputs()):
                    found.add(node.name)
        return found

    def _value_numbers(self, names: list[str]) -> dict[str, int]:
        """Number these nodes and all upstream. Those that apply the same op to the same values are equal."""
        nodes, (numbering, numbers) = self._before.nodes, self._before.once(_no_numbers_yet)

        def sources(name: str) -> list[str]:
            inputs = nodes[name].inputs
            return [each for each, port in inputs if port >= 0 and each in nodes and each not in numbers]

        wanted = reachable([name for name in names if name not in numbers], sources)
        plumbing, constant, variable = Role.PLUMBING, Role.CONSTANT, Role.VARIABLE
        for node in [node for node in self._order if node.name in wanted]:
            inputs = tuple([(numbers.get(source, source), port) for source, port in node.inputs if port >= 0])
            if node.role is plumbing and len(inputs) == 1 and inputs[0][1] == 0:
                numbers[node.name] = numbers.get(node.inputs[0].source, numbering.of(node.name))
            elif node.role is constant or (inputs and node.role is not variable):
                numbers[node.name] = numbering.of((node.op, numbering.of_attrs(node), inputs))
            else:
                numbers[node.name] = numbering.of(node.name)
        return numbers

    def _effects(self) -> list[str]:
        """Return the outputs and the writes to variables, if the graph has outputs and so is pruned."""
        output = Role.OUTPUT
        outputs = [node.name for node in self._before if node.role is output]
        if not outputs:
            return []
        accesses = (node for node in self._before if node.role is Role.VARIABLE_ACCESS)
        return outputs + [node.name for node in accesses if len(node.data_inputs()) > 1]

    def _merge_twins(self) -> None:
        """Give a vanished node the targets of a surviving one that computes the same value."""
        nodes, plumbing = self._before.nodes, Role.PLUMBING
        lost = [name for name in self._needed if name not in self._fates and nodes[name].role is not plumbing]
        if not lost:
            return
        ops = {nodes[name].op for name in lost}
        rivals = [name for name in self._fates if name in self._needed and nodes[name].op in ops]
        numbers = self._value_numbers([*lost, *rivals])
        survivors = {numbers[name]: self._fates[name] for name in rivals if nodes[name].role is not plumbing}
        for name in lost:
            if twin := survivors.get(numbers[name]):
                # An op runs where its twin runs. A duplicate constant runs nowhere, so it has no cluster.
                cluster = twin.cluster if nodes[name].role is Role.COMPUTE else None
                self._fates[name] = Fate(FateKind.MERGED, twin.targets, cluster)

    def _follow_fusions(self) -> list[Fusion]:
        targets = {name: found[0] if found else None for name, (_, found, _) in self._fates.items()}
        finder = FusionFinder(
            self._before, lambda: self._order, self._after, self._earlier, targets, lambda: self._constant
        )
        fusions = finder.run()
        fused_into: dict[str, list[Node]] = {}
        for fusion in fusions:
            # A name that the compiler renumbers may be another node's by now, so only one match counts.
            lasts = self._before.vocabulary.lasting_name(fusion.name) is None
            for name in fusion.absorbed:
                if targets.get(name) == fusion.name or (lasts and name in self._before.nodes):
                    fused_into.setdefault(name, []).append(self._after.nodes[fusion.name])
        for name, nodes in fused_into.items():
            # An op may be copied into some fusions and also stay as an op of its own.
            stays = self._fates[name].targets if name in self._fates else ()
            own = [node for each in stays if self._still_does(name, node := self._after.nodes[each])]
            self._fates[name] = Fate(FateKind.FUSED, (nodes[0].name,), nodes[0].cluster)
            self._add_targets(name, FateKind.FUSED, nodes + own)
        return fusions

    def _still_does(self, name: str, later: Node) -> bool:
        return later.role is Role.COMPUTE and (
            later.op == self._before.nodes[name].op or name in later.origins
        )
