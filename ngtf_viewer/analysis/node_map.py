"""One fate per original node, and one cluster per name, over several compiled graphs."""

from collections.abc import Sequence

from ngtf_viewer.analysis.origins import Became, Fate
from ngtf_viewer.analysis.study import Study
from ngtf_viewer.words import plural, some


def merged_fates(studies: Sequence[Study]) -> dict[str, Fate]:
    """The fate of the user's nodes and the compiler's own. The last graph that runs a node decides."""
    merged: dict[str, Fate] = {}
    disputed: dict[str, None] = {}
    for study in studies:
        fates = {node.name: Fate(Became.KEPT, node.name, node.cluster) for node in study.graph}
        if study.trace:
            fates |= study.trace.fates
        for name, fate in fates.items():
            earlier = merged.get(name)
            if earlier and _runs(earlier) and _runs(fate) and earlier.cluster != fate.cluster:
                disputed[name] = None
            if not earlier or _weight(fate) >= _weight(earlier):
                merged[name] = fate
    if disputed:
        studies[-1].dump.warn(
            f"the graphs disagree about the cluster of {plural(len(disputed), 'node')} ({some(disputed)}); "
            "the last graph that runs each wins, and --graph chooses one"
        )
    return merged


def _runs(fate: Fate) -> bool:
    return fate.cluster is not None or fate.became in (Became.KEPT, Became.FUSED, Became.REPLACED)


def _weight(fate: Fate) -> int:
    return 2 if _runs(fate) else int(fate.became is not Became.UNNEEDED)


def clusters_by_name(studies: Sequence[Study]) -> dict[str, str]:
    for study in studies:
        study.fusions  # noqa: B018 (warns of fused nodes whose members the map will lack)
    return {name: fate.cluster for name, fate in merged_fates(studies).items() if fate.cluster is not None}
