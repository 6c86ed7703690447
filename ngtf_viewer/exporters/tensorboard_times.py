"""Times as TensorBoard needs them: a start and a length for each node."""

from collections.abc import Iterable, Iterator

from ngtf_viewer.formats.graphdef.events import Span
from ngtf_viewer.model import Node
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.views.times import unattributed_us
from ngtf_viewer.words import natural


def unattributed_by_cluster(scene: Scene) -> dict[str | None, float]:
    """Return the time that no node has, for each cluster of the scene, and under None the rest."""
    rests: dict[str | None, float] = {}
    for node in scene.graph:
        if node.cluster is not None and node.cluster in scene.cluster_times_us:
            whole = scene.cluster_times_us[node.cluster]
            rests[node.cluster] = rests.get(node.cluster, whole) - (node.time_us or 0)
    rests[None] = unattributed_us(scene) - sum(rests.values())
    return {cluster: time for cluster, time in rests.items() if round(time) > 0}


def spans(nodes: Iterable[Node]) -> Iterator[Span]:
    """Lay the nodes end to end, scope by scope. A group shows the time from its first start to last end."""
    timed = [node for node in nodes if node.time_us]
    clock = 1.0
    for node in sorted(timed, key=lambda node: [(natural(part), part) for part in node.name.split("/")]):
        start = round(clock)
        clock += node.time_us or 0
        yield Span(node.name, node.device, start, round(clock) - start)
