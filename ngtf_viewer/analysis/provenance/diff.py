"""What changed between two graphs. Node order and the numbering of clusters do not count."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ngtf_viewer.analysis.placement.verdict import Verdict
from ngtf_viewer.analysis.provenance.alignment import Skeleton, align, stem, with_helpers
from ngtf_viewer.analysis.provenance.instructions import trace_instructions
from ngtf_viewer.analysis.provenance.kernel_diff import KernelDiff
from ngtf_viewer.analysis.provenance.matching import match
from ngtf_viewer.analysis.provenance.regrouping import Regrouping
from ngtf_viewer.analysis.provenance.tracing import Trace, trace, trace_in_place
from ngtf_viewer.model import (
    ARGUMENT,
    CONTROL,
    AttrValue,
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
    format_value,
)
from ngtf_viewer.model.devices import may_be_same
from ngtf_viewer.words import some


class Change(NamedTuple):
    """`kind` is op, folded, attribute, rewired, device, marked, unmarked, moved or function."""

    kind: str
    detail: str


@dataclass
class Diff:
    """Removed nodes have their earlier names, and all others their later ones."""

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


def diff_graphs(before: Graph, after: Graph, control_edges: bool = True, is_one_run: bool = True) -> Diff:
    if before is not after and before.vocabulary.has_made_up_names and after.vocabulary.has_made_up_names:
        return _diff_by_place(before, after)
    are_instructions = before.fusion_bodies is not None and after.fusion_bodies is not None
    if are_instructions:
        pairs, (fates, fusions) = trace_instructions(before, after, is_one_run)
    elif in_place := before.once(_trace_to_itself) if before is after else trace_in_place(before, after):
        diff = Diff(before, after, *in_place)
        if before is not after:
            _add_changes(diff, dict(zip(before.nodes, before.nodes, strict=True)), control_edges, False)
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
        elif fates[node.name].kind is not fused_kind:
            diff.removed.append(node.name)
    accounted = fused | set(pairs.values())
    had = {node.cluster for node in before}
    stands_in = {node.name for node in after if node.encapsulates and node.cluster in had - reopened}
    diff.added = [name for name in after.nodes if name not in accounted and name not in stands_in]
    _add_changes(diff, pairs, control_edges, are_instructions)
    if are_instructions:
        diff.added, diff.removed = _instructions(after, diff.added), _instructions(before, diff.removed)
        diff.changed = {name: diff.changed[name] for name in _instructions(after, diff.changed)}
    return diff


def _diff_by_place(before: Graph, after: Graph) -> Diff:
    """Compare two conversions of a model. An input is not rewired by a new conversion on its way."""
    ours, theirs = before.once(Skeleton), after.once(Skeleton)
    pairs = with_helpers(ours, theirs, align(ours, theirs))
    diff, kept = Diff(before, after, {}, []), set(pairs.values())
    diff.removed = [name for name in before.nodes if name not in pairs]
    diff.added = [name for name in after.nodes if name not in kept]
    diff.fates = dict.fromkeys(diff.removed, Fate(FateKind.REMOVED))
    regrouping = Regrouping(before, after, pairs)
    diff.merged_clusters, diff.split_clusters = regrouping.merged, regrouping.split
    for earlier in (node for node in before if node.name in pairs):
        old, later = earlier.name, after.nodes[pairs[earlier.name]]
        is_same_name = old == later.name or _without_numbers(old) == _without_numbers(later.name)
        kind = FateKind.KEPT if is_same_name else FateKind.REPLACED
        diff.fates[old] = Fate(kind, (later.name,), later.cluster)
        if old != later.name:
            (diff.renumbered if is_same_name else diff.renamed)[later.name] = old
        changes = _own_changes(earlier, later, before.vocabulary) + _output_changes(earlier, later)
        if old in ours.ops:
            expected = [(pairs.get(source), port) for source, port in ours.inputs[old].values()]
            if expected != list(theirs.inputs[later.name].values()):
                changes.append(_rewired(earlier, later, diff))
        if changes := changes + _placement_changes(earlier, later, regrouping):
            diff.changed[later.name] = changes
    return diff


def _without_numbers(name: str) -> list[str]:
    """A helper is named OPERATOR.PART, so the operator's running number may be in the middle."""
    scope, _, last = name.rpartition("/")
    return [scope, *map(stem, last.split("."))]


def _output_changes(earlier: Node, later: Node) -> list[Change]:
    """Return the changes of type and shape, for graphs that do not have those as attributes."""
    types = [", ".join(each.name for each in node.dtypes) for node in (earlier, later)]
    shapes = [", ".join(map(str, node.shapes)) for node in (earlier, later)]
    values = {"type": types, "shape": shapes}.items()
    return [Change("attribute", f"{key} {old} → {new}") for key, (old, new) in values if old != new]


def _trace_to_itself(graph: Graph) -> Trace | None:
    return trace_in_place(graph, graph)


def _add_changes(diff: Diff, pairs: Mapping[str, str], control_edges: bool, are_instructions: bool) -> None:
    """Say how each node that is still there has changed."""
    before, after, fates = diff.before, diff.after, diff.fates
    lasting_name, regrouping = before.vocabulary.lasting_name, Regrouping(before, after, pairs)
    diff.merged_clusters, diff.split_clusters = regrouping.merged, regrouping.split
    for old, new in pairs.items():
        earlier, later = before.nodes[old], after.nodes[new]
        if old == new and _is_untouched(earlier, later) and regrouping.keeps(earlier.cluster, later.cluster):
            continue
        changes = _own_changes(earlier, later, before.vocabulary)
        if not (changes and changes[0].kind == "folded"):
            changes += _rewiring(earlier, later, pairs, diff, control_edges)
        changes += _placement_changes(earlier, later, regrouping)
        if new != old:
            is_renumbered = are_instructions or (lasting_name(old) and lasting_name(old) == lasting_name(new))
            (diff.renumbered if is_renumbered else diff.renamed)[new] = old
            if not is_renumbered and fates[old].kind is not FateKind.REPLACED:
                changes += _function_changes(before.frames.get(old), after.frames.get(new), changes)
        if changes:
            diff.changed[new] = changes


def _is_untouched(earlier: Node, later: Node) -> bool:
    """A quick test for the common case. Loaders share one mapping of attributes among equal nodes."""
    return (
        earlier.attrs is later.attrs
        and earlier.inputs == later.inputs
        and earlier.op == later.op
        and earlier.role is later.role
        and earlier.device == later.device
        and earlier.marked == later.marked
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


def _own_changes(earlier: Node, later: Node, vocabulary: Vocabulary) -> list[Change]:
    if later.role is not earlier.role and later.role is Role.CONSTANT:
        return [Change("folded", f"folded into a constant (was {earlier.op})")]
    if earlier.op != later.op:
        # Another op has other attributes, and listing them would only hide this.
        return [Change("op", f"op {earlier.op} → {later.op}")]
    changes = []
    if earlier.attrs != later.attrs and not later.encapsulates:
        ours, theirs = earlier.attrs, later.attrs
        for key in sorted(key for key in {*ours, *theirs} if ours.get(key) is not theirs.get(key)):
            old, new = ours.get(key), theirs.get(key)
            if not _is_bookkeeping(key, old, new, vocabulary) and old != new and repr(old) != repr(new):
                values = ["absent" if value is None else format_value(value) for value in (old, new)]
                change = "has other values" if values[0] == values[1] else " → ".join(values)
                changes.append(Change("attribute", f"{key} {change}"))
    if (
        earlier.device != later.device
        and earlier.device
        and later.device
        and not may_be_same(earlier.device, later.device)
    ):
        changes.append(Change("device", f"device {earlier.device} → {later.device}"))
    return changes


def _is_bookkeeping(key: str, old: AttrValue, new: AttrValue, vocabulary: Vocabulary) -> bool:
    """Return whether a change is only to a note that compilers add, drop or renumber at every pass."""
    return vocabulary.is_private_attr(key) and (
        old is None or new is None or vocabulary.is_reference_attr(key)
    )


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
