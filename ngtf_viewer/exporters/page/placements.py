"""Where each op of a scene ran, for the bars of closed groups and the marks on boxes."""

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.verdict import Standing
from ngtf_viewer.exporters.page.columns import Json, column
from ngtf_viewer.model import FateKind, Role
from ngtf_viewer.views.scene import Scene


def outside_placement(findings: Findings) -> str:
    return "no_cluster" if findings.graph.has_given_clusters else "host"


def placements(findings: Findings, scene: Scene, names: list[str]) -> Json | None:
    """Return "host", "no_cluster", "not_run" or its cluster's standing for each op. None without a host."""
    if not scene.has_host or scene.is_module or scene.is_one_function or scene.is_traced:
        return None
    # Only the final assignment ran. Its clusters are the ones whose sizes or members the scene has.
    standings = findings.verdict.standings if scene.cluster_sizes or scene.members else {}
    if not findings.compiled.settled and not findings.dump.disabled and not findings.clusters:
        return None

    words = {cluster: standing.value for cluster, standing in standings.items()}
    words |= {cluster: "not_run" for cluster in findings.idle_clusters if cluster in words}
    outside = outside_placement(findings)
    gone, compute, found = scene.gone, Role.COMPUTE, {}
    for node in [node for node in scene.graph if node.role is compute and node.name not in gone]:
        fate = scene.fates.get(node.name)
        # A fused node counts as one op, as in the verdict.
        if not fate or fate.kind is not FateKind.FUSED or node.name in scene.fusions:
            found[node.name] = (
                outside if node.cluster is None else words.get(node.cluster, Standing.CLUSTERED.value)
            )
    return column(map(found.get, names)) | {"ofClusters": [(None, outside), *words.items()]}
