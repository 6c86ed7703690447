"""The scene of each pass of a compiled graph, with what the findings say of its nodes."""

from collections.abc import Mapping, Sequence

from ngtf_viewer.analysis.answers.node_map import merged_fates
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.host_reasons import describe_reason, is_on_host
from ngtf_viewer.model import Fate, FateKind, GraphKind, Pass, Reason, Role
from ngtf_viewer.views.kernels import add_kernels_to_ops, describe_module
from ngtf_viewer.views.scene import Scene, graph_scene
from ngtf_viewer.views.times import add_times
from ngtf_viewer.words import plural


def written_scene(findings: Findings, pass_: Pass) -> Scene:
    """Return a pass as its file has it, even if it has replaced clusters by single nodes."""
    written = findings.opened.as_written(pass_)
    if not written:
        return pass_scene(findings, pass_)
    scene = graph_scene(pass_.name, written.graph)
    _show_arguments_as_variables(scene)
    nodes, reasons = scene.graph.nodes, _reasons_in_words(findings).items()
    scene.reasons = {name: why for name, why in reasons if name in nodes and not nodes[name].cluster}
    shown_as = {name: name for name in nodes} | written.stand_ins
    add_times(scene, findings, {name: (shown_as.get(name, name),) for name in findings.graph.nodes})
    _add_cluster_facts(scene, findings, shown_as)
    held: dict[str, list[str]] = {}
    for member, name in written.stand_ins.items():
        held.setdefault(name, []).append(member)
    _describe_stand_ins(scene, findings, held)
    return scene


def _describe_stand_ins(scene: Scene, findings: Findings, held: dict[str, list[str]]) -> None:
    """Annotate each node that stands for a cluster with its members and its time.

    `held` has the members that this pass shows, and gets the others from the final pass.
    """
    for node in [node for node in scene.graph if node.encapsulates and node.name not in held]:
        if known := findings.clusters.get(node.cluster or ""):
            held[node.name] = [each.name for each in known]
    for name, members in held.items():
        node = scene.own_copy(name)
        node.encapsulates = False  # In a scene, that marks a cluster whose members are unknown.
        cluster = str(node.cluster)
        scene.cluster_sizes.pop(cluster, None)  # Here it has only the nodes that run it.
        scene.members.setdefault(cluster, []).extend(members)
        scene.notes[name] = [f"stands for {plural(len(members), 'node')}"]
        if cluster in scene.cluster_times_us and scene.compute_counts[cluster] == 1:
            node.time_us = scene.cluster_times_us[cluster]
            scene.untimed.discard(name)


def pass_scene(findings: Findings, pass_: Pass) -> Scene:
    """Return a pass with the members of its clusters in place."""
    compiled = findings.compiled
    if pass_ is compiled.original and pass_ is not compiled.final and pass_ not in compiled.passes:
        return original_scene([findings])
    scene = graph_scene(pass_.name, findings.opened.get(pass_))
    for name, (cluster, each) in compiled.module_passes().items():
        if each is pass_:
            scene.title = name
            describe_module(scene, findings, compiled.clusters[cluster], pass_)
            return scene
    _show_arguments_as_variables(scene)
    nodes, is_final = scene.graph.nodes, pass_ is compiled.final
    if is_final:
        scene.has_host |= findings.compiled.makes_clusters
        scene.has_unplaced = findings.compiled.is_summarised
        outside = findings.whole_graph.nodes.keys() - findings.graph.nodes.keys()
        scene.fates = dict.fromkeys(outside, Fate(FateKind.UNNEEDED))
        for name in outside:
            scene.own_copy(name).cluster = None
        _add_kernels(scene, [findings], as_stated=findings.main_pass is not pass_)
    if scene.fusions or is_final:
        scene.fusions |= {
            each.name: each for each in findings.fusions if is_final or each.name in scene.fusions
        }
    if scene.has_host:
        reasons = _reasons_in_words(findings).items()
        scene.reasons = {name: why for name, why in reasons if name in nodes and not nodes[name].cluster}
        _describe_breaks(scene, findings)
    if inner := [facts for facts in compiled.clusters.values() if facts.compiled is pass_]:
        scene.total_time_us = inner[0].time_us or 0
        scene.untimed = {n.name for n in scene.graph if n.role is Role.COMPUTE and n.time_us is None}
    else:
        add_times(scene, findings, {name: (name,) for name in findings.graph.nodes})
    _add_cluster_facts(scene, findings, {name: name for name in nodes})
    if not is_final:
        _describe_stand_ins(scene, findings, {})
    return scene


def original_scene(graphs: Sequence[Findings]) -> Scene:
    """Return the user's own graph, each node in the cluster that ran it. The graphs share that original."""
    last = graphs[-1]
    assert last.original is not None
    scene, merged = graph_scene("original", last.original), merged_fates(graphs)
    _show_arguments_as_variables(scene)
    nodes = last.original.nodes
    scene.fates = dict(zip(nodes, map(merged.__getitem__, nodes), strict=True))
    scene.has_host, scene.graph.has_given_clusters = (
        last.compiled.makes_clusters,
        last.graph.has_given_clusters,
    )
    scene.has_unplaced = last.compiled.is_summarised
    for node, fate in zip(nodes.values(), scene.fates.values(), strict=True):
        if node.cluster != fate.cluster:
            scene.own_copy(node.name).cluster = fate.cluster
    for findings in graphs:
        _add_outcome(scene, findings)
    _add_kernels(scene, graphs)
    return scene


def _reasons_in_words(findings: Findings) -> dict[str, str]:
    shown = {name: reason for name, reason in findings.host.items() if is_on_host(reason)}
    if findings.graph.vocabulary.is_traced:
        # Weights and inputs are on whichever device the script put them.
        shown = {name: reason for name, reason in shown.items() if reason.code is Reason.GRAPH_BREAK}
    return {name: describe_reason(reason) for name, reason in shown.items()}


def _describe_breaks(scene: Scene, findings: Findings) -> None:
    """Note each graph break's line and reason on its node, and mark one that failed the run."""
    failure = findings.dump.failure
    for each in (each for each in findings.compiled.breaks if each.node in scene.reasons):
        notes = scene.notes[each.node] = [f"at {each.source}"]
        notes += [f"called from {each.called_from}"] * bool(each.called_from)
        notes += ["the whole function is eager"] * each.is_wholly_eager
        scene.reasons[each.node] = each.reason
        if failure and failure.source in (each.source, each.called_from) and each.reason in failure.message:
            # It was an error, so nothing ran eagerly there.
            scene.failed_node = each.node
            notes.append(scene.reasons.pop(each.node))


def _add_outcome(scene: Scene, findings: Findings) -> None:
    """Add one compiled graph's fusions, reasons, devices and times to the user's nodes that it runs."""
    assert findings.trace
    fates = findings.trace.fates
    decided = {name: fate for name, fate in fates.items() if fate.targets and scene.fates.get(name) == fate}
    running = {name: fate.targets[0] for name, fate in decided.items() if not scene.is_gone(name)}
    shown_as = {target: name for name, target in running.items()}
    for fusion in findings.fusions:
        if members := [name for name in fusion.absorbed if name in decided]:
            shown_as[fusion.name] = fusion.name if fusion.name in members else members[-1]
            scene.fusions[shown_as[fusion.name]] = fusion
    if scene.has_host:
        reasons = _reasons_in_words(findings)
        scene.reasons |= {name: reasons[to] for name, to in running.items() if to in reasons}
    if names := findings.device_names:
        devices = ((name, findings.graph.nodes[target].device) for name, target in running.items())
        scene.devices |= {name: names[device] for name, device in devices if device}
    # A fusion's time is shown whole, on the node that shows the fusion.
    holders = {target: [name] for target, name in shown_as.items() if target in findings.graph.nodes}
    # So is that of any other node that works for its members, since they are drawn in its box.
    heads = {name: head for head, fusion in scene.fusions.items() for name in (*fusion.absorbed, head)}
    for target, origins in findings.origins.items():
        if shown_as.get(target) not in scene.fusions:
            holders[target] = [heads.get(name, name) for name in origins if name in decided]
    add_times(scene, findings, holders)
    _add_cluster_facts(scene, findings, shown_as)


def _add_cluster_facts(scene: Scene, findings: Findings, shown_as: Mapping[str, str]) -> None:
    """Add what the report says of the clusters, unless this pass has them under other numbers."""
    if failed := findings.failed_node:
        scene.failed_node = shown_as.get(failed, scene.failed_node)
    final = findings.graph.nodes
    if not scene.fates and any(n.cluster != final[n.name].cluster for n in scene.graph if n.name in final):
        return
    for cluster, members in findings.clusters.items():
        if trouble := findings.cluster_trouble(cluster):
            is_harmless = findings.verdict.counts(cluster) or cluster not in findings.verdict.standings
            (scene.cluster_remarks if is_harmless else scene.cluster_troubles)[cluster] = trouble
        if members:
            scene.cluster_sizes[cluster] = len(members)


def _add_kernels(scene: Scene, graphs: Sequence[Findings], as_stated: bool = False) -> None:
    """Note each op's kernels. With `as_stated`, the scene has the final pass's nodes, not the user's."""
    clusters = [facts for findings in graphs for facts in findings.compiled.clusters.values()]
    if any(facts.passes for facts in clusters):
        stated = (kernel for facts in clusters for kernel in facts.kernels)
        add_kernels_to_ops(scene, stated if as_stated else (k for each in graphs for k in each.kernels))
        scene.is_one_function = all(each.compiled.kind is GraphKind.FUNCTION for each in graphs)
    if scene.is_one_function:
        scene.layer_of = graphs[-1].layer_of


def _show_arguments_as_variables(scene: Scene) -> None:
    """Draw the inputs that are read as variables as variables, so they do not crowd out the layers."""
    nodes, access = scene.graph.nodes, Role.VARIABLE_ACCESS
    for name in {node.inputs[0].source for node in scene.graph if node.role is access and node.inputs}:
        if nodes[name].role is Role.INPUT:
            scene.own_copy(name).role = Role.VARIABLE
