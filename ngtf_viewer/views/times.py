"""The times in a scene: of its nodes, of any group of them, and what belongs to none."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import Node, Role
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import duration


class Time(NamedTuple):
    us: float
    # False if some of the work has no known time, so that this is a lower bound.
    is_whole: bool

    def __str__(self) -> str:
        return duration(self.us) if self.is_whole else f"at least {duration(self.us)}"


def add_times(scene: Scene, findings: Findings, holders: Mapping[str, Collection[str]]) -> None:
    """Add the times of nodes and clusters to the scene.

    `holders` has, for each compiled node, the scene's nodes that share its time.
    """
    known, nodes = findings.node_times_us, scene.graph.nodes
    clusters = {id: f.time_us for id, f in findings.compiled.clusters.items() if f.time_us is not None}
    if not known and not clusters:
        return
    scene.cluster_times_us |= clusters
    scene.total_time_us += sum(clusters.values()) + sum(
        kernel.time_us or 0 for kernel in findings.kernels if kernel.cluster not in clusters
    )
    times: dict[str, float] = {}
    for compiled, names in holders.items():
        for name in names:
            if compiled in known:
                times[name] = times.get(name, 0) + known[compiled] / len(names)
            elif findings.graph.nodes[compiled].role is Role.COMPUTE:
                scene.untimed.add(name)
    for name in times.keys() & nodes.keys() - scene.untimed:
        scene.own_copy(name).time_us = times[name]


def time_of(scene: Scene, nodes: Iterable[Node]) -> Time | None:
    """Return the time of some nodes, if any is known. A cluster that is all there counts with its own."""
    if not scene.total_time_us and not scene.cluster_times_us:
        return None
    held = list(nodes)
    sizes = Counter(node.cluster for node in held if node.role is Role.COMPUTE)
    whole = {
        cluster
        for cluster, size in sizes.items()
        if cluster in scene.cluster_times_us and size == scene.compute_counts[cluster]
    }
    rest = [node for node in held if node.cluster not in whole]
    times = [scene.cluster_times_us[cluster] for cluster in sorted(whole)]
    times += [node.time_us for node in rest if node.time_us is not None]
    is_whole = not any(node.name in scene.untimed for node in rest)
    return Time(sum(times), is_whole) if times and (is_whole or sum(times)) else None


def unattributed_us(scene: Scene) -> float:
    """Return the part of the scene's total time that none of its nodes shows."""
    return scene.total_time_us and max(0, scene.total_time_us - sum(n.time_us or 0 for n in scene.graph))


def time_caption(scene: Scene) -> str:
    total_us, rest = scene.total_time_us, unattributed_us(scene)
    if not total_us:
        return ""
    is_of_clusters = math.isclose(total_us, sum(scene.cluster_times_us.values()))
    where = "compiled graphs" if scene.is_traced and not scene.is_module and is_of_clusters else "kernels"
    return f"{duration(total_us)} in {where}" + (
        f", of which {duration(rest)} is not attributed to a node" if round(rest) else ""
    )
