"""Why nodes stayed on the host and why clusters stayed apart, as the log states or implies."""

import re
from collections.abc import Iterator

from ngtf_viewer.loaders.xla.log import GraphLog, Refusal
from ngtf_viewer.model import Graph, HostReason, Node, PlacementLog, Reason, Role, Split, SplitEdge
from ngtf_viewer.words import shorten

# The default of --tf_xla_min_cluster_size. Constants and identities do not count.
_MIN_SIZE = 4
_UNCOUNTED = ("Const", "Identity")
_FARTHEST_SEARCH = 200
_PARTICULARS = re.compile(r"(?<=deadness):.*| via .*| compatible with node .*")
_DEADNESS = "they are in different branches or loops (mismatching deadness)"


def placement_log(graph: Graph, log: GraphLog) -> PlacementLog:
    """Return why nodes stayed on the host and why clusters stayed apart.

    The log must list refusals, so that any node which it does not name was a candidate.
    """
    stated: dict[str, HostReason] = {}
    candidates: dict[str, Node] = {}
    for node in graph:
        if node.cluster is not None or node.role in (Role.INPUT, Role.OUTPUT):
            continue
        refusal = log.refusals.get(node.name)
        # A node inside a called function can have the same name.
        if refusal and refusal.op in (None, node.op):
            stated[node.name] = _stated_reason(refusal, log.excluded_ops.get(node.op))
        elif flag := log.excluded_ops.get(node.op):
            stated[node.name] = HostReason(Reason.EXCLUDED, detail=f"excluded by {flag}")
        else:
            candidates[node.name] = node
    found = PlacementLog(node_reasons=stated | dict(_dropped(graph, candidates, log)))
    _add_splits(found, graph, log)
    return found


def _stated_reason(refusal: Refusal, flag: str | None) -> HostReason:
    words = shorten(_PARTICULARS.sub("", refusal.words), 160)
    if flag or words == "Where op":
        return HostReason(Reason.EXCLUDED, detail=f"{words}, excluded by {flag or 'a flag'}")
    if "_XlaCompile attribute" in words:
        return HostReason(Reason.EXCLUDED, detail=words)
    if words == "slow operation":
        return HostReason(Reason.SLOW_OP, detail=words)
    if refusal.has_other_kernels:
        return HostReason(Reason.FAILED_TYPE_CONSTRAINT, detail=f"data type not supported: {words}")
    if words.startswith("No registered"):
        return HostReason(Reason.UNSUPPORTED_OP, detail=f"unsupported op: {words}")
    return HostReason(Reason.UNSUPPORTED_OP, detail=words or None)


def _merge_words(words: str) -> str:
    return _DEADNESS if "deadness" in words else shorten(_PARTICULARS.sub("", words), 160)


def _dropped(graph: Graph, candidates: dict[str, Node], log: GraphLog) -> Iterator[tuple[str, HostReason]]:
    """Infer why each candidate was not clustered: its group is too small, or clustering is off there."""
    consumers = graph.consumers()
    clustered_devices = {node.device for node in graph if node.cluster}
    kept_apart = {name: words for pair, words in log.refused_merges.items() for name in pair}
    waiting = dict(candidates)
    while waiting:
        group, borders = [waiting.popitem()[1]], set()
        for node in group:
            producers = (graph.nodes[edge.source] for edge in node.inputs if edge.source in graph.nodes)
            for neighbour in (*producers, *consumers[node.name]):
                borders.add(neighbour.role)
                if neighbour.name in waiting:
                    group.append(waiting.pop(neighbour.name))
        counted = [node for node in group if node.op not in _UNCOUNTED]
        words = next((kept_apart[node.name] for node in counted if node.name in kept_apart), None)
        detail = None
        if words:
            detail = f"cluster too small, and not merged with its neighbours since {_merge_words(words)}"
        elif borders & {Role.SWITCH, Role.MERGE}:
            detail = "cluster too small, since branches and loops are clustered apart"
        if detail or len(counted) < _MIN_SIZE or counted[0].device in clustered_devices:
            reason = HostReason(Reason.CLUSTER_TOO_SMALL, True, detail)
        else:
            detail = "not refused, so clustering is off for its device or the least cluster size was not met"
            reason = HostReason(Reason.CLUSTER_DROPPED, True, detail)
        yield from ((node.name, reason) for node in group)


def _add_splits(found: PlacementLog, graph: Graph, log: GraphLog) -> None:
    splits: dict[tuple[str, str], Split] = {}
    for names, words in log.refused_merges.items():
        source, target = (graph.nodes[name].cluster if name in graph.nodes else None for name in names)
        if source and target and source != target:
            splits[source, target] = Split(source, target, {_merge_words(words): 1}, _merge_words(words))
    for source, target, between, end in _paths_through_host(graph):
        stated = splits.get((source, target))
        if stated and any("cycle" not in words for words in stated.reasons):
            continue
        if between.role in (Role.SWITCH, Role.MERGE, Role.LOOP, Role.LOOP_BACK):
            cause = f"{between.label} starts or ends a branch or loop between them"
        else:
            cause = f"{between.label} ({between.op}) runs on the host between them"
        explanation = f"{stated.explanation}, as {cause}" if stated else f"{cause} (inferred)"
        splits[source, target] = Split(source, target, stated.reasons if stated else {}, explanation)
        found.split_edges.append(SplitEdge(cause, *end))
    found.splits = list(splits.values())


def _paths_through_host(graph: Graph) -> Iterator[tuple[str, str, Node, tuple[str, str]]]:
    """Yield each pair of clusters that host nodes join, the first of those nodes, and the path's ends."""
    consumers = graph.consumers()
    exits: dict[str, list[tuple[Node, Node, str]]] = {}
    for node in graph:
        if node.cluster:
            on_host = [each for each in consumers[node.name] if not each.cluster]
            exits.setdefault(node.cluster, []).extend((each, each, node.name) for each in on_host)
    for cluster, queue in exits.items():
        seen, reached = {node.name for node, _, _ in queue}, {cluster}
        limit = len(seen) + _FARTHEST_SEARCH
        for node, first, start in queue:
            for each in consumers[node.name]:
                if each.cluster and each.cluster not in reached:
                    reached.add(each.cluster)
                    yield cluster, each.cluster, first, (start, each.name)
                elif not each.cluster and each.name not in seen and len(seen) < limit:
                    seen.add(each.name)
                    queue.append((each, first, start))
