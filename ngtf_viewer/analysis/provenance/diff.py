"""What changed between two graphs. Node order and the numbering of clusters do not count."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from operator import eq

from ngtf_viewer.analysis.placement.verdict import Verdict
from ngtf_viewer.analysis.provenance.by_place import Places, needs_places
from ngtf_viewer.analysis.provenance.chain import Chain
from ngtf_viewer.analysis.provenance.cost_diff import CostDiff
from ngtf_viewer.analysis.provenance.instructions import trace_instructions
from ngtf_viewer.analysis.provenance.kernel_diff import KernelDiff
from ngtf_viewer.analysis.provenance.matching import match
from ngtf_viewer.analysis.provenance.node_changes import Change, KnownAttributes, own_changes
from ngtf_viewer.analysis.provenance.regrouping import Regrouping
from ngtf_viewer.analysis.provenance.traced_diff import TracedDiff
from ngtf_viewer.analysis.provenance.tracing import Trace, trace, trace_in_place
from ngtf_viewer.model import (
    ARGUMENT,
    CONTROL,
    CompiledGraph,
    Fate,
    FateKind,
    Frame,
    Fusion,
    Graph,
    Node,
    Role,
    Vocabulary,
    cluster_title,
)
from ngtf_viewer.words import some


@dataclass
class Diff:
    """The changes between two graphs. Removed nodes go by their earlier names, others by their later ones."""

    before: Graph
    after: Graph
    fates: dict[str, Fate]
    fusions: list[Fusion]
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    changed: dict[str, list[Change]] = field(default_factory=dict)
    # The earlier name of each node that was renamed.
    renamed: dict[str, str] = field(default_factory=dict)
    # The same, where only the producer's running number changed. That is no change.
    renumbered: dict[str, str] = field(default_factory=dict)
    # The clusters that one node now stands for.
    encapsulated: list[str] = field(default_factory=list)
    # The clusters that other ops than before now launch, with those ops.
    launched: dict[str, str] = field(default_factory=dict)
    # The earlier clusters in each later one that has several, and the reverse.
    merged_clusters: dict[str, list[str]] = field(default_factory=dict)
    split_clusters: dict[str, list[str]] = field(default_factory=dict)
    # Between two runs, the verdict on each.
    verdicts: tuple[Verdict, Verdict] | None = None
    # Between two runs that both show all their kernels, how those differ.
    kernels: KernelDiff | None = None
    # Instructions that are gone, of an op that lives on in a new fusion. They may be in it.
    untraced: list[str] = field(default_factory=list)
    # Between two runs that both show a cost, how those differ.
    costs: CostDiff | None = None
    # Between the final passes of two runs, those runs.
    runs: tuple[Chain, Chain] | None = None
    # Between two runs of traced functions.
    traced: TracedDiff | None = None
    # Gives the label of a user's op that an instruction names as its origin.
    label_of_origin: Callable[[str], str] = str
    # The passes that the two graphs come from.
    pass_names: tuple[str, str] = ("", "")
    # Between two runs, the graphs that were compared.
    compared: tuple[CompiledGraph, CompiledGraph] | None = None

    def __bool__(self) -> bool:
        of_nodes = [self.added, self.removed, self.changed, self.fusions, self.renamed]
        return any([*of_nodes, self.encapsulated, self.launched])

    def earlier_name(self, name: str) -> str | None:
        """Return what a node of the later graph was called, or None if it is new."""
        earlier = self.renamed.get(name) or self.renumbered.get(name, name)
        fate = self.fates.get(earlier)
        return earlier if fate and fate.target == name else None

    def truly_renamed(self) -> dict[str, str]:
        """Return `renamed` without the nodes whose full names changed only because they moved."""
        return {new: old for new, old in self.renamed.items() if self.fates[old].kind is not FateKind.KEPT}

    def with_change(self, kind: str) -> list[str]:
        return [name for name, changes in self.changed.items() if any(each.kind == kind for each in changes)]


# Returns the change to the inputs of a node that is in both graphs, given all such pairs.
_Rewiring = Callable[[Node, Node, Mapping[str, str], Diff], list[Change]]


def diff_graphs(before: Graph, after: Graph, control_edges: bool = True, is_one_run: bool = True) -> Diff:
    are_instructions = before.fusion_bodies is not None and after.fusion_bodies is not None
    rewiring: _Rewiring = partial(_rewiring, control_edges=control_edges)
    is_renumbered: Callable[[str, str], bool] = partial(_has_same_lasting_name, before.vocabulary)
    if needs_places(before, after, is_one_run):
        places = Places(before, after)
        pairs, (fates, fusions) = places.pairs, places.trace()
        rewiring, is_renumbered = partial(_rewiring_by_place, places=places), places.is_renumbered
    elif are_instructions:
        pairs, (fates, fusions) = trace_instructions(before, after, is_one_run)
        is_renumbered = _always
    elif in_place := before.once(_trace_to_itself) if before is after else trace_in_place(before, after):
        diff = Diff(before, after, *in_place)
        if before is not after:
            _add_changes(diff, dict(zip(before.nodes, before.nodes, strict=True)), rewiring, is_renumbered)
        return diff
    else:
        pairs = match(before, after)
        fates, fusions = trace(before, after, pairs)
    diff = Diff(before, after, fates, [each for each in fusions if each.absorbed])
    fused, fused_kind = {each.name for each in diff.fusions}, FateKind.FUSED
    if fused:
        absorbed = {name for name, fate in fates.items() if fate.kind is fused_kind}
        pairs = {old: new for old, new in pairs.items() if new not in fused and old not in absorbed}
    closed = {node.cluster for node in after if node.encapsulates}
    reopened = {node.cluster for node in before if node.encapsulates}
    for node in [node for name, node in before.nodes.items() if name not in pairs]:
        if node.cluster in closed and node.cluster not in reopened:
            fates[node.name] = Fate(FateKind.UNKNOWN, (), node.cluster)
        elif are_instructions and fates[node.name].kind is FateKind.UNKNOWN:
            diff.untraced.append(node.name)
        elif fates[node.name].kind is not fused_kind:
            diff.removed.append(node.name)
    accounted = fused | set(pairs.values())
    had = {node.cluster for node in before}
    stands_in = {node.name for node in after if node.encapsulates and node.cluster in had - reopened}
    diff.added = [name for name in after.nodes if name not in accounted and name not in stands_in]
    _add_changes(diff, pairs, rewiring, is_renumbered)
    if are_instructions:
        diff.added, diff.removed = _instructions(after, diff.added), _instructions(before, diff.removed)
        diff.changed = {name: diff.changed[name] for name in _instructions(after, diff.changed)}
    return diff


def _always(old: str, new: str) -> bool:
    return True


def _has_same_lasting_name(vocabulary: Vocabulary, old: str, new: str) -> bool:
    return bool(lasting := vocabulary.lasting_name(old)) and lasting == vocabulary.lasting_name(new)


def _trace_to_itself(graph: Graph) -> Trace | None:
    return trace_in_place(graph, graph)


def _add_changes(
    diff: Diff, pairs: Mapping[str, str], rewiring: _Rewiring, is_renumbered: Callable[[str, str], bool]
) -> None:
    """Say how each node that is still there has changed."""
    before, after, fates = diff.before, diff.after, diff.fates
    regrouping = Regrouping(before, after, pairs)
    diff.merged_clusters, diff.split_clusters = regrouping.merged, regrouping.split
    # Equal names then mean equal inputs and clusters, which spares most nodes all further work.
    by_name = not (regrouping.merged or regrouping.split) and all(map(eq, pairs, pairs.values()))
    known: KnownAttributes = {}
    for old, new in pairs.items():
        earlier, later = before.nodes[old], after.nodes[new]
        is_untouched = _is_untouched(earlier, later)
        is_in_place = old == new and earlier.cluster == later.cluster and earlier.marked == later.marked
        if is_untouched and is_in_place and by_name and earlier.inputs == later.inputs:
            continue
        changes = [] if is_untouched else own_changes(earlier, later, before.vocabulary, known)
        if not (changes and changes[0].kind == "folded"):
            changes += rewiring(earlier, later, pairs, diff)
        changes += _placement_changes(earlier, later, regrouping)
        if new != old and is_renumbered(old, new):
            diff.renumbered[new] = old
        elif new != old:
            diff.renamed[new] = old
            if fates[old].kind is not FateKind.REPLACED:
                changes += _function_changes(before.frames.get(old), after.frames.get(new), changes)
        if changes:
            diff.changed[new] = changes


def _is_untouched(earlier: Node, later: Node) -> bool:
    """A quick test for the common case. Loaders share one mapping of attributes among equal nodes."""
    return (
        earlier.attrs is later.attrs
        and earlier.shapes == later.shapes
        and earlier.dtypes == later.dtypes
        and earlier.op == later.op
        and earlier.role is later.role
        and earlier.device == later.device
        and earlier.fused_ops == later.fused_ops
    )


def _instructions(graph: Graph, names: Iterable[str]) -> list[str]:
    """Leave out the nodes that stand for a loop's arguments, and put those that compute first."""
    real = (name for name in names if graph.nodes[name].op != ARGUMENT)
    return sorted(real, key=lambda name: graph.nodes[name].role is not Role.COMPUTE)


def _function_changes(earlier: Frame | None, later: Frame | None, others: list[Change]) -> list[Change]:
    if any(each.kind == "moved" for each in others):
        return []  # It went into a function with its cluster.
    if later and not (earlier and earlier.function == later.function):
        return [Change("function", f"moved into function {later.function}")]
    return [Change("function", f"moved out of function {earlier.function}")] if earlier and not later else []


def _rewiring(
    earlier: Node, later: Node, pairs: Mapping[str, str], diff: Diff, control_edges: bool
) -> list[Change]:
    # An input that keeps its name, though fusion made it another node, has not moved.
    if earlier.inputs == later.inputs:
        return []
    expected: list[tuple[str, int | None]] = []
    for source, port in earlier.inputs:
        fate = diff.fates.get(source)
        if fate and fate.kind is FateKind.UNKNOWN and fate.cluster is not None:
            return []  # It now comes out of a cluster whose body is unknown.
        if fate and fate.kind is FateKind.FUSED and fate.target:
            sources = {edge.source for edge in later.inputs}
            target = next((name for name in fate.targets if name in sources), fate.target)
            expected.append((target, CONTROL if port == CONTROL else None))
        else:
            expected.append((pairs.get(source, source), port))
    data, actual = [each for each in expected if each[1] != CONTROL], later.data_inputs()
    same_data = len(data) == len(actual) and all(
        source == edge.source and port in (None, edge.port)
        for (source, port), edge in zip(data, actual, strict=True)
    )
    controls = ({source for source, port in edges if port == CONTROL} for edges in (expected, later.inputs))
    if same_data and (not control_edges or next(controls) == next(controls)):
        return []
    return [_rewired(earlier, later, diff)]


def _rewiring_by_place(
    earlier: Node, later: Node, pairs: Mapping[str, str], diff: Diff, places: Places
) -> list[Change]:
    return [_rewired(earlier, later, diff)] if places.is_rewired(earlier, later) else []


def _rewired(earlier: Node, later: Node, diff: Diff) -> Change:
    old, new = (some(map(str, node.inputs), 4) or "none" for node in (earlier, later))
    if diff.before.frames and not diff.after.frames:
        old = diff.before.vocabulary.without_wrappers(old)
    return Change("rewired", f"inputs {old} → {new}")


def _placement_changes(earlier: Node, later: Node, regrouping: Regrouping) -> list[Change]:
    if earlier.cluster is None and later.cluster is None:
        if earlier.marked == later.marked:
            return []
        return [Change("marked", "marked for clustering") if later.marked else Change("unmarked", "unmarked")]
    if earlier.cluster is None:
        return [Change("moved", f"put in {cluster_title(str(later.cluster))}")]
    if later.cluster is None:
        return [Change("moved", f"dropped from {cluster_title(earlier.cluster)}")]
    move = regrouping.describe_move(earlier.cluster, later.cluster)
    return [Change("moved", move)] if move else []
