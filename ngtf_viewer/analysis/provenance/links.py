"""Joins the links of a chain: from one pass to the next, and from the last to kernels."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from ngtf_viewer.analysis.provenance.tracing import Trace, trace
from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import Fate, FateKind, Fusion, Graph, Kernel, Role


def followed(fate: Fate, onward: Mapping[str, Fate]) -> Fate:
    """Extend a fate by what the next pass did with its targets."""
    if fate.kind is FateKind.KEPT and len(fate.targets) == 1:
        return onward.get(fate.targets[0], fate)
    nexts = [onward[name] for name in fate.targets if name in onward]
    if not nexts:
        return fate
    first = next((each for each in nexts if each.targets), nexts[0])
    if first.kind is FateKind.UNKNOWN and fate.kind is FateKind.FUSED:
        return fate._replace(cluster=first.cluster)
    # A later renaming says less than an earlier fusion or lowering, and does not hide it.
    says_less = first.kind is FateKind.REPLACED and fate.kind in (FateKind.FUSED, FateKind.LOWERED)
    kind = fate.kind if says_less or first.kind is FateKind.KEPT else first.kind
    return Fate(kind, tuple(dict.fromkeys(name for each in nexts for name in each.targets)), first.cluster)


def followed_to_kernels(fate: Fate, kernels: Sequence[Kernel]) -> Fate:
    """Extend a fate by the kernels that do the op's work."""
    kind = fate.kind
    if kind is FateKind.KEPT and any(len(kernel.origins) > 1 for kernel in kernels):
        kind = FateKind.FUSED
    elif kind is FateKind.KEPT and len(kernels) > 1:
        kind = FateKind.LOWERED
    return Fate(kind, tuple(kernel.name for kernel in kernels), fate.cluster) if kernels else fate


def trace_through(graphs: Sequence[Graph]) -> Trace:
    """Trace the first graph's nodes to the last graph, one pass at a time."""
    found = trace(graphs[0], graphs[1])
    if len(graphs) == 2:
        return found
    fates = found.fates
    for before, after in pairwise(graphs[1:]):
        onward = trace(before, after).fates
        fates = {name: followed(fate, onward) for name, fate in fates.items()}
    if graphs[0].vocabulary.running_number is None:
        _recover_lost(graphs[0], graphs[-1], fates)
    members: dict[str, list[str]] = {}
    for node in topological(graphs[0]):
        if fates[node.name].kind is FateKind.FUSED:
            for target in fates[node.name].targets:
                members.setdefault(target, []).append(node.name)
    fused = (node for node in graphs[-1] if node.name in members)
    return Trace(fates, [Fusion(node.name, node.op, tuple(members[node.name])) for node in fused])


def _recover_lost(first: Graph, last: Graph, fates: dict[str, Fate]) -> None:
    """Trace the ops that seem to have been dropped directly from the first graph to the last.

    One pass may replace ops and leave them for a later pass to prune. Neither pass then shows the link.
    """
    dropped = (FateKind.REMOVED, FateKind.UNNEEDED)
    lost = {node.name for node in first if node.role is Role.COMPUTE and fates[node.name].kind in dropped}
    if not lost:
        return
    leap = trace(first, last)
    fates.update((name, leap.fates[name]) for name in lost if leap.fates[name].kind is FateKind.REPLACED)
    for fusion in leap.fusions:
        if all(
            name in lost or (name in fates and fates[name].target == fusion.name) for name in fusion.absorbed
        ):
            fates.update((name, leap.fates[name]) for name in fusion.absorbed)
