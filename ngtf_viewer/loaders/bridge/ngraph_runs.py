"""Whether each nGraph cluster ran and how often it was compiled, by the log and by nGraph's own files."""

from collections import Counter

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.loaders.bridge import ngraph_function
from ngtf_viewer.loaders.bridge.log import BridgeLog
from ngtf_viewer.loaders.bridge.log_calls import ClusterCalls
from ngtf_viewer.loaders.bridge.log_facts import cluster_ids
from ngtf_viewer.model import CONTROL, ClusterFacts, Compilation, CompiledGraph, DumpContents, Graph, Ran
from ngtf_viewer.words import natural, some

_SWITCHES = ("Switch", "RefSwitch", "_SwitchN")


def add_runs(dump: DumpContents, log: BridgeLog, folder: Folder) -> None:
    ngraph_function.attach_functions(folder, dump.graphs, dump.leave_out)
    clusters = [
        (compiled, cluster, compiled.clusters.setdefault(cluster, ClusterFacts()))
        for compiled in dump.graphs
        if compiled.settled
        for cluster in sorted(cluster_ids(compiled), key=natural)
    ]
    # Ranks use the same ids, and so does a bridge that was disabled for a while. Their counts would add up.
    uses = Counter(cluster for _, cluster, _ in clusters)
    traced = {} if log.calls.clusters else ngraph_function.count_timelines(folder)
    for compiled, cluster, facts in clusters:
        calls = log.calls.clusters.get(cluster, ClusterCalls())
        if calls.finished or facts.time_us is not None:
            facts.ran = Ran.YES
        if uses[cluster] == 1 and not log.runs.is_interleaved:
            count = calls.serialized or traced.get(cluster, 0)
            facts.compilations = (
                _with_input_names(calls, compiled, cluster) or [Compilation()] * count or None
            )
    if not (dump.failure or dump.gaps) and (gap := _gap(dump, log)):
        dump.gaps.append(gap)
    if log.calls.clusters and not dump.gaps:
        for _, cluster, facts in clusters:
            _mark_if_never_run(facts, log.calls.clusters.get(cluster), log.calls.is_verbose)


def _mark_if_never_run(facts: ClusterFacts, calls: ClusterCalls | None, is_verbose: bool) -> None:
    if facts.ran is Ran.YES:
        return
    if calls is None:
        facts.ran, facts.compilations = Ran.NO, []
    elif is_verbose and calls.open:
        facts.ran, facts.fallback = Ran.NO, "was called, but no call finished"


def _with_input_names(calls: ClusterCalls, compiled: CompiledGraph, cluster: str) -> list[Compilation]:
    """Return a cluster's compilations, with their inputs named if it was recompiled.

    Only the pass `encapsulated` shows the inputs' order.
    """
    passes = [each for each in compiled.passes if each.name == "encapsulated" and len(calls.compilations) > 1]
    graph = passes[0].try_graph(lambda _: None) if passes else None
    call = graph and graph.nodes.get(f"ngraph_cluster_{cluster}")
    if not (graph and call):
        return calls.compilations
    sources = [graph.nodes.get(edge.source) for edge in call.inputs if edge.port != CONTROL]
    labels = [node.named_after or node.name if node else "" for node in sources]
    return [
        each._replace(
            inputs=tuple(spec._replace(name=name) for spec, name in zip(each.inputs, labels, strict=True))
        )
        if len(each.inputs) == len(labels)
        else each
        for each in calls.compilations
    ]


def _gap(dump: DumpContents, log: BridgeLog) -> str | None:
    if log.calls.running and not log.watch.in_compiler:
        return f"the log stops during a call of cluster {some(log.calls.running)}"
    facts = {cluster: each for compiled in dump.graphs for cluster, each in compiled.clusters.items()}
    if not log.has_stderr:
        return _gap_in_files(facts)
    if unlogged := [
        cluster for cluster, each in facts.items() if each.compiled and cluster not in log.calls.clusters
    ]:
        return f"the log does not show that cluster {some(unlogged)} was compiled, so it is cut or stale"
    last = dump.graphs[-1]
    if last.settled and (log.calls.is_verbose or log.calls.clusters):
        uncalled = cluster_ids(last) - log.calls.clusters.keys()
        if due := uncalled and sorted(uncalled - _conditional_clusters(last.final.graph), key=natural):
            return f"the log stops before cluster {some(due)} of graph {last.id} was called"
    return None


def _gap_in_files(facts: dict[str, ClusterFacts]) -> str | None:
    doubt = "and without the log it is unknown whether it failed or was never reached"
    if any(each.compiled for each in facts.values()):
        if uncompiled := [cluster for cluster, each in facts.items() if not each.compiled]:
            return f"cluster {some(uncompiled)} has no compiled function although others have, {doubt}"
        untraced = [cluster for cluster, each in facts.items() if each.time_us is None]
        if 0 < len(untraced) < len(facts):
            return f"cluster {some(untraced)} has no timeline although others have, {doubt}"
    return None


def _conditional_clusters(graph: Graph) -> set[str | None]:
    """Return the clusters that come after a Switch, which a healthy run need not reach."""
    if not any(node.inputs for node in graph):  # A log alone shows no edges.
        has_switch = any(node.op in _SWITCHES for node in graph)
        return {node.cluster for node in graph if has_switch}
    consumers: dict[str, list[str]] = {}
    for node in graph:
        for edge in node.inputs:
            consumers.setdefault(edge.source, []).append(node.name)
    pending = [node.name for node in graph if node.op in _SWITCHES]
    reached = set(pending)
    while pending:
        fresh = set(consumers.get(pending.pop(), ())) - reached
        reached |= fresh
        pending += fresh
    return {graph.nodes[name].cluster for name in reached}
