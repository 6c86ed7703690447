"""What an exporter draws: one flat graph in which every edge has both ends, and what to say of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ngtf_viewer.analysis.answers.node_map import merged_fates
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.host_reasons import describe_reason
from ngtf_viewer.analysis.provenance.fate_words import describe_fate
from ngtf_viewer.model import STILL_RUNNING, Fate, FateKind, Fusion, Graph, Node, Pass, Role
from ngtf_viewer.model.devices import short_device_names


@dataclass
class Scene:
    """The scene owns its nodes, so they may be changed."""

    title: str
    graph: Graph
    # For the user's original graph, what became of each node. For a saved model, which are not needed.
    fates: Mapping[str, Fate] = field(default_factory=dict)
    # By the node that shows the fusion: the fused node, or in the original graph its last member.
    fusions: dict[str, Fusion] = field(default_factory=dict)
    # Why a node is on the host.
    reasons: dict[str, str] = field(default_factory=dict)
    has_host: bool = False
    cluster_times_us: dict[str, float] = field(default_factory=dict)
    # The short name of each node's device, if the graph uses several.
    devices: dict[str, str] = field(default_factory=dict)
    # For a diff: added, removed, fused or changed, and how.
    changes: dict[str, str] = field(default_factory=dict)
    details: dict[str, list[str]] = field(default_factory=dict)

    def is_gone(self, name: str) -> bool:
        """Return True for a node of the user's that runs nowhere."""
        fate = self.fates.get(name)
        return bool(fate and fate.cluster is None and fate.kind not in (*STILL_RUNNING, FateKind.FED))

    def is_unneeded(self, name: str) -> bool:
        fate = self.fates.get(name)
        return bool(fate and fate.kind is FateKind.UNNEEDED)

    def unneeded(self) -> set[str]:
        return set(filter(self.is_unneeded, self.fates))

    def label_of(self, name: str) -> str:
        node = self.graph.nodes.get(name)
        return node.label if node else self.graph.vocabulary.without_wrappers(name)

    def users_ops(self, node: Node) -> list[str]:
        """Return a node's op. In the user's own graph, the node that shows a fusion has all the ops in it."""
        fusion, nodes = self.fusions.get(node.name), self.graph.nodes
        members = [nodes[name] for name in fusion.absorbed if name in nodes] if fusion and self.fates else []
        return [member.op for member in members or [node]]

    def remark(self, name: str) -> str:
        """Say what happened to a node, in a few words."""
        fate = self.fates.get(name)
        if fate is None or fate.kind is FateKind.KEPT or name in self.fusions:
            return ""
        return describe_fate(fate, self.label_of)


def graph_scene(title: str, opened: Graph) -> Scene:
    graph = opened.with_nodes(node.copy() for node in opened)
    for node in opened:
        for source, _ in node.inputs:
            if source not in graph.nodes:
                graph.nodes[source] = Node(source, "missing", role=Role.MISSING)
    scene = Scene(title, graph, has_host=any(node.cluster for node in graph))
    for node in graph:
        if node.fused_ops is not None:
            scene.fusions[node.name] = Fusion(node.name, node.op, node.origins)
    names = short_device_names(node.device for node in graph)
    if len(set(names.values())) > 1:
        scene.devices = {node.name: names[node.device] for node in graph if node.device}
    return scene


def pass_scene(findings: Findings, pass_: Pass) -> Scene:
    compiled = findings.compiled
    if pass_ is compiled.original and pass_ is not compiled.final and pass_ not in compiled.passes:
        return original_scene([findings])
    scene = graph_scene(pass_.name, findings.opened.get(pass_))
    nodes, is_final = scene.graph.nodes, pass_ is compiled.final
    if is_final:
        scene.has_host |= findings.dump.makes_clusters
        outside = findings.whole_graph.nodes.keys() - findings.graph.nodes.keys()
        scene.fates = dict.fromkeys(outside, Fate(FateKind.UNNEEDED))
        for name in outside:
            nodes[name].cluster = None
    if scene.fusions or is_final:
        scene.fusions |= {
            each.name: each for each in findings.fusions if is_final or each.name in scene.fusions
        }
    if scene.has_host:
        on_host = (name for name in findings.host if name in nodes and not nodes[name].cluster)
        scene.reasons = {name: describe_reason(findings.host[name]) for name in on_host}
    _add_times(scene, findings, {name: name for name in findings.graph.nodes})
    return scene


def original_scene(graphs: Sequence[Findings]) -> Scene:
    """Return the user's own graph, each node in the cluster that ran it. The graphs share that original."""
    last = graphs[-1]
    assert last.original is not None
    scene, merged = graph_scene("original", last.original), merged_fates(graphs)
    scene.fates = {name: merged[name] for name in last.original.nodes}
    scene.has_host = last.dump.makes_clusters
    for name, fate in scene.fates.items():
        scene.graph.nodes[name].cluster = fate.cluster
    for findings in graphs:
        _add_outcome(scene, findings)
    return scene


def _add_outcome(scene: Scene, findings: Findings) -> None:
    """Put what one compiled graph knows on those of the user's nodes whose fate it decides."""
    assert findings.trace
    decided = {name: fate for name, fate in findings.trace.fates.items() if scene.fates.get(name) == fate}
    running = {name: fate.target for name, fate in decided.items() if fate.target and not scene.is_gone(name)}
    shown_as = {target: name for name, target in running.items()}
    for fusion in findings.fusions:
        if members := [name for name in fusion.absorbed if name in decided]:
            shown_as[fusion.name] = fusion.name if fusion.name in members else members[-1]
            scene.fusions[shown_as[fusion.name]] = fusion
    if scene.has_host:
        host = findings.host
        scene.reasons |= {name: describe_reason(host[to]) for name, to in running.items() if to in host}
    if names := findings.device_names:
        devices = ((name, findings.graph.nodes[target].device) for name, target in running.items())
        scene.devices |= {name: names[device] for name, device in devices if device}
    _add_times(scene, findings, shown_as)


def main_scene(findings: Findings) -> Scene:
    return pass_scene(findings, findings.main_pass)


def _add_times(scene: Scene, findings: Findings, shown_as: Mapping[str, str]) -> None:
    for cluster, facts in findings.compiled.clusters.items():
        if facts.time_us is not None:
            scene.cluster_times_us[cluster] = facts.time_us
    for name, time in findings.work.node_times_us.items():
        if node := scene.graph.nodes.get(shown_as.get(name, "")):
            node.time_us = time
