"""Where each op of a scene ran, for the bars of closed groups and the marks on boxes."""

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.verdict import Standing
from ngtf_viewer.exporters.page.view_data import Json, column
from ngtf_viewer.model import FateKind, Role
from ngtf_viewer.views.scene import Scene


def placements(findings: Findings, scene: Scene, names: list[str]) -> Json | None:
    """Return "host" or the cluster's standing for each compute op that runs. None if there is no host."""
    if not scene.has_host or scene.is_module or scene.is_one_function:
        return None
    # Only the final assignment ran. Its clusters are the ones whose sizes the scene has.
    standings = findings.verdict.standings if scene.cluster_sizes else {}
    if not findings.compiled.settled and not findings.dump.disabled and not findings.clusters:
        return None

    def placement(name: str) -> str | None:
        node = scene.graph.nodes.get(name)
        if node is None or node.role is not Role.COMPUTE or scene.is_gone(name):
            return None
        # A fused node counts as one op, as in the verdict.
        if name in scene.fates and scene.fates[name].kind is FateKind.FUSED and name not in scene.fusions:
            return None
        return "host" if node.cluster is None else standings.get(node.cluster, Standing.CLUSTERED).value

    return column(map(placement, names))
