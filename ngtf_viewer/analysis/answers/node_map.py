"""One fate per original node, and one cluster per name, over several compiled graphs."""

from collections.abc import Sequence

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import STILL_RUNNING, Fate, FateKind
from ngtf_viewer.words import plural, some


def merged_fates(graphs: Sequence[Findings]) -> dict[str, Fate]:
    """Return the fate of the user's nodes and the compiler's own. The last graph that runs a node decides."""
    if len(graphs) == 1:
        return graphs[0].assigned_fates
    merged: dict[str, Fate] = {}
    disputed: dict[str, None] = {}
    for findings in graphs:
        for name, fate in findings.assigned_fates.items():
            earlier = merged.get(name)
            if earlier and _runs(earlier) and _runs(fate) and earlier.cluster != fate.cluster:
                disputed[name] = None
            if not earlier or _weight(fate) >= _weight(earlier):
                merged[name] = fate
    if disputed:
        graphs[-1].dump.warn(
            f"the graphs disagree about the cluster of {plural(len(disputed), 'node')} ({some(disputed)}); "
            "the last graph that runs each wins, and --graph chooses one"
        )
    return merged


def _runs(fate: Fate) -> bool:
    return fate.cluster is not None or fate.kind in STILL_RUNNING


def _weight(fate: Fate) -> int:
    """Rank a fate by how much it says: running beats being optimised away, which beats not being needed."""
    return 2 if _runs(fate) else int(fate.kind is not FateKind.UNNEEDED)


def clusters_by_name(graphs: Sequence[Findings]) -> dict[str, str]:
    for findings in graphs:
        findings.fusions  # noqa: B018 (warns of fused nodes whose members the map will lack)
    return {name: fate.cluster for name, fate in merged_fates(graphs).items() if fate.cluster is not None}
