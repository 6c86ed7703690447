"""Whether each OpenVINO cluster ran, or fell back to TensorFlow."""

from collections import Counter

from ngtf_viewer.loaders.bridge.openvino_log import Calls, OpenVinoLog
from ngtf_viewer.model import ClusterFacts, CompiledGraph, DumpContents, Graph, Ran, cluster_title
from ngtf_viewer.words import natural, plural


def add_execution(dump: DumpContents, log: OpenVinoLog, with_ir: set[str]) -> None:
    """Record whether each cluster ran or fell back.

    `with_ir` has the clusters whose OpenVINO IR is in the folder.
    """
    ids = {compiled.id: _cluster_ids(compiled) for compiled in dump.graphs}
    uses = Counter(cluster for clusters in ids.values() for cluster in clusters)
    for cluster, calls in log.calls.items():
        if calls.is_unfinished and not dump.failure:
            dump.gaps.append(f"the log stops in the middle of a call of {cluster_title(cluster)}")
    for compiled in dump.graphs:
        for cluster in ids[compiled.id]:
            if calls_seen := log.calls.get(cluster):
                if uses[cluster] > 1:
                    compiled.clusters[cluster] = _facts_of_shared_number(calls_seen)
                else:
                    _add_calls(compiled.clusters.setdefault(cluster, ClusterFacts()), calls_seen)
        # A run that stopped early may just not have reached the other clusters.
        if not dump.failure and not dump.gaps:
            unseen = [cluster for cluster in ids[compiled.id] if cluster not in log.calls]
            _judge_unseen(dump, compiled, unseen, log, with_ir | log.translated)
    if log.is_verbose:
        dump.switches = {
            key: text for key, text in dump.switches.items() if key not in ("ran", "compilation")
        }


def _cluster_ids(compiled: CompiledGraph) -> list[str]:
    clusters = {node.cluster for node in compiled.final.graph if node.cluster is not None}
    return sorted(clusters, key=natural) if compiled.settled else []


def _add_calls(facts: ClusterFacts, calls: Calls) -> None:
    facts.calls = max(calls.started, calls.on_openvino + calls.on_tensorflow)
    facts.compilations = calls.compilations
    if calls.cause or (calls.fell_back and not calls.is_unfinished):
        facts.ran = Ran.PARTLY if calls.on_openvino else Ran.NO
        share = f"{calls.on_tensorflow:,} of {plural(facts.calls, 'call')}"
        facts.fallback = f"fell back to TensorFlow in {share}" + (
            f", as {calls.cause}" if calls.cause else ""
        )
    elif calls.on_openvino:
        facts.ran = Ran.YES


def _facts_of_shared_number(calls: Calls) -> ClusterFacts:
    """Return the little that is known of clusters that share a number.

    Numbering starts again after `disable()`, and the log does not say whose call is whose.
    """
    doubt = "may have fallen back to TensorFlow: one of the clusters with this number did"
    return ClusterFacts(fallback=doubt if calls.fell_back else None)


def _judge_unseen(
    dump: DumpContents, compiled: CompiledGraph, clusters: list[str], log: OpenVinoLog, translated: set[str]
) -> None:
    """Judge the clusters of which no call is logged, by which of them were translated."""
    untranslated = [cluster for cluster in clusters if cluster not in translated]
    if not untranslated:
        return
    if log.calls:
        # The log has every call, unless it is cut, as the IR of a cluster without calls would show.
        if translated <= log.calls.keys():
            for cluster in untranslated:
                compiled.clusters[cluster] = ClusterFacts(ran=Ran.NO, compilations=[])
        return
    has_graph_run = len(untranslated) < len(clusters)
    conditional = _clusters_after_a_switch(compiled.final.graph)
    for cluster in untranslated if translated else ():
        fact = f"{cluster_title(cluster)} has no OpenVINO IR (ovtf_cluster_{cluster}.xml), though others have"
        if has_graph_run and cluster not in conditional:
            fallback = "fell back to TensorFlow (inferred: it has no OpenVINO IR)"
            compiled.clusters[cluster] = ClusterFacts(ran=Ran.NO, fallback=fallback)
            dump.warn(f"{fact}, so it probably fell back to TensorFlow")
        else:
            dump.warn(f"{fact}, so it either fell back to TensorFlow or was never called")


def _clusters_after_a_switch(graph: Graph) -> set[str | None]:
    """Return the clusters that may be in a branch that was not taken."""
    reached = [node.name for node in graph if node.op in ("Switch", "RefSwitch", "_SwitchN")]
    if reached and not graph.edge_count():
        return {node.cluster for node in graph}
    consumers: dict[str, list[str]] = {}
    for node in graph:
        for edge in node.inputs:
            consumers.setdefault(edge.source, []).append(node.name)
    for name in reached:
        reached += consumers.pop(name, ())
    return {graph.nodes[name].cluster for name in reached}
