"""What an exporter draws: one flat graph in which every edge has both ends, and what to say of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ngtf_viewer.analysis.flatten import open_clusters
from ngtf_viewer.analysis.fusion import Fusion
from ngtf_viewer.analysis.inline import Frame, open_calls
from ngtf_viewer.analysis.node_map import merged_fates
from ngtf_viewer.analysis.origins import Became, Fate
from ngtf_viewer.analysis.study import Study
from ngtf_viewer.errors import Warn
from ngtf_viewer.model import Graph, Node, Pass, Role

_PRESENT = (Became.KEPT, Became.FUSED, Became.REPLACED, Became.FED)


@dataclass
class Scene:
    """The scene owns its nodes, so they may be changed."""

    title: str
    graph: Graph
    frames: Mapping[str, Frame] = field(default_factory=dict)
    # Only for the user's original graph.
    fates: Mapping[str, Fate] = field(default_factory=dict)
    # By the node that shows the fusion: the fused node, or in the original graph its last member.
    fusions: dict[str, Fusion] = field(default_factory=dict)
    # Why a node is on the host.
    reasons: dict[str, str] = field(default_factory=dict)
    has_host: bool = False
    cluster_times_us: dict[str, float] = field(default_factory=dict)
    # For a diff: added, removed, fused or changed, and how.
    changes: dict[str, str] = field(default_factory=dict)
    details: dict[str, list[str]] = field(default_factory=dict)

    def is_gone(self, name: str) -> bool:
        """True for a node of the user's that runs nowhere."""
        fate = self.fates.get(name)
        return bool(fate and fate.cluster is None and fate.became not in _PRESENT)

    def is_unneeded(self, name: str) -> bool:
        fate = self.fates.get(name)
        return bool(fate and fate.became is Became.UNNEEDED)

    def users_ops(self, node: Node) -> list[str]:
        """In the user's own graph, the node that shows a fusion stands for all the ops in it."""
        fusion, nodes = self.fusions.get(node.name), self.graph.nodes
        members = [nodes[name] for name in fusion.absorbed if name in nodes] if fusion and self.fates else []
        return [member.op for member in members or [node]]

    def remark(self, name: str) -> str:
        """What happened to a node, in a few words."""
        fate = self.fates.get(name)
        return "" if fate is None or fate.became is Became.KEPT or name in self.fusions else str(fate)


def graph_scene(title: str, graph: Graph, warn: Warn) -> Scene:
    nodes, frames = open_calls(open_clusters(graph), warn)
    for node in list(nodes.values()):
        for source, _ in node.inputs:
            if source not in nodes:
                nodes[source] = Node(source, "missing", role=Role.MISSING)
    scene = Scene(title, Graph(nodes), frames, has_host=any(node.cluster for node in nodes.values()))
    for node in nodes.values():
        if node.fused_ops is not None:
            scene.fusions[node.name] = Fusion(node.name, node.op, node.absorbed)
    return scene


def pass_scene(study: Study, stage: Pass) -> Scene:
    if (
        stage is study.compiled.original
        and stage is not study.compiled.final
        and stage not in study.compiled.passes
    ):
        return original_scene([study])
    scene = graph_scene(stage.name, stage.graph, study.dump.warn)
    scene.has_host |= study.dump.makes_clusters and stage is study.compiled.final
    if scene.fusions:
        scene.fusions.update({each.name: each for each in study.fusions if each.name in scene.fusions})
    if scene.has_host:
        on_host = (name for name in study.host if name in scene.graph.nodes)
        scene.reasons = {
            name: str(study.host[name]) for name in on_host if not scene.graph.nodes[name].cluster
        }
    _add_times(scene, study, {name: name for name in study.graph.nodes})
    return scene


def original_scene(studies: Sequence[Study]) -> Scene:
    """The user's own graph, each node in the cluster that ran it. The studies share that graph."""
    last = studies[-1]
    assert last.original is not None
    fates = {name: fate for name, fate in merged_fates(studies).items() if name in last.original.nodes}
    placed = Graph({node.name: node.copy() for node in last.original}, last.original.functions)
    placed.parameters = last.original.parameters
    for node in placed:
        node.cluster = fates[node.name].cluster
    scene = graph_scene("original", placed, last.dump.warn)
    scene.fates, scene.has_host = fates, last.dump.makes_clusters
    for study in studies:
        assert study.trace
        decided = {name: fate for name, fate in study.trace.fates.items() if fates.get(name) == fate}
        shown_as = {
            fate.target: name for name, fate in decided.items() if fate.target and not scene.is_gone(name)
        }
        for fusion in study.fusions:
            if members := [name for name in fusion.absorbed if name in decided]:
                shown_as[fusion.name] = fusion.name if fusion.name in members else members[-1]
                scene.fusions[shown_as[fusion.name]] = fusion
        for name, fate in decided.items() if scene.has_host else ():
            if fate.target in study.host and fate.target and not scene.is_gone(name):
                scene.reasons[name] = str(study.host[fate.target])
        _add_times(scene, study, shown_as)
    return scene


def main_scene(study: Study) -> Scene:
    return pass_scene(study, study.main_stage)


def _add_times(scene: Scene, study: Study, shown_as: Mapping[str, str]) -> None:
    for cluster, facts in study.compiled.clusters.items():
        if facts.time_us is not None:
            scene.cluster_times_us[cluster] = facts.time_us
        for name, time in facts.node_times_us.items():
            if node := scene.graph.nodes.get(shown_as.get(name, "")):
                node.time_us = time
