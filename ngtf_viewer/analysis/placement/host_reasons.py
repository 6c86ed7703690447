"""Why each node outside a cluster is there."""

from ngtf_viewer.model import (
    ClusteringRules,
    CompiledGraph,
    Graph,
    HostReason,
    Node,
    PlacementLog,
    Reason,
    Role,
)

_TITLES = {
    Reason.UNSUPPORTED_OP: "unsupported op",
    Reason.FAILED_CONFIRMATION: "attributes not supported",
    Reason.FAILED_TYPE_CONSTRAINT: "data type not supported",
    Reason.CLUSTER_TOO_SMALL: "cluster too small",
    Reason.FEED_OR_FETCH: "feed or fetch",
    Reason.VARIABLE: "variable",
    Reason.CONTROL_FLOW: "control flow",
    Reason.SLOW_OP: "avoided as slow",
    Reason.EXCLUDED: "excluded by a setting",
    Reason.CLUSTER_DROPPED: "its cluster was dropped",
    Reason.UNKNOWN: "reason unknown",
    Reason.NO_CLUSTER: "in no cluster",
    Reason.NOT_LOADED: "the accelerator did not load",
    Reason.GRAPH_BREAK: "graph break",
    Reason.UNPLACED: "the dump does not show where it runs",
}
_REJECTIONS = (Reason.UNSUPPORTED_OP, Reason.FAILED_CONFIRMATION, Reason.FAILED_TYPE_CONSTRAINT)
_STEERING = (Role.SWITCH, Role.MERGE, Role.LOOP, Role.LOOP_BACK)


def describe_reason(reason: HostReason) -> str:
    if reason.inferred and reason.code is Reason.UNSUPPORTED_OP and not reason.detail:
        return "never marked, so probably unsupported"
    return (reason.detail or _TITLES[reason.code]) + (" (inferred)" if reason.inferred else "")


def is_on_host(reason: HostReason) -> bool:
    return reason.code not in (Reason.NO_CLUSTER, Reason.UNPLACED)


def outside_words(has_given_clusters: bool) -> str:
    """Return the phrase for where unclustered nodes are, such as "on the host"."""
    return _TITLES[Reason.NO_CLUSTER] if has_given_clusters else "on the host"


def host_reasons(
    graph: Graph, marked_graph: Graph | None, compiled: CompiledGraph, rules: ClusteringRules | None
) -> dict[str, HostReason]:
    """Return the reason for each node outside the clusters.

    `graph` has the final assignment, and `marked_graph` shows what the compiler had accepted.
    """
    accepted_ops = {node.op for node in marked_graph or () if node.marked}
    log, is_internal = compiled.log or PlacementLog(), graph.vocabulary.is_internal_op

    def reason_of(node: Node) -> HostReason:
        listed = log.op_reasons.get(node.op, [])
        # An input of the user's that is still there was not fed, and the log counts it like any op.
        if node.role in (Role.INPUT, Role.OUTPUT) and (is_internal(node.op) or not listed):
            return HostReason(Reason.FEED_OR_FETCH)
        if node.role is Role.VARIABLE and (not rules or node.op in rules.variable_ops):
            return HostReason(Reason.VARIABLE)
        earlier = marked_graph.nodes.get(node.name) if marked_graph else None
        if node.name in log.node_reasons and log.node_reasons[node.name].code not in _REJECTIONS:
            return log.node_reasons[node.name]
        if earlier and earlier.marked:
            return HostReason(Reason.CLUSTER_TOO_SMALL if compiled.settled else Reason.UNKNOWN)
        if node.name in log.node_reasons:
            return log.node_reasons[node.name]
        if compiled.is_summarised:
            return HostReason(Reason.UNPLACED)
        if compiled.not_loaded and not (compiled.clusters or log.node_reasons or log.counts):
            return HostReason(Reason.NOT_LOADED)
        # A log that names rejected nodes names them all, so any other was accepted and later dropped.
        could_be_rejected = bool(earlier) or not log.node_reasons or Reason.UNSUPPORTED_OP in listed
        possible = [each for each in listed if (could_be_rejected if each in _REJECTIONS else not earlier)]
        if len(possible) == 1:
            return HostReason(possible[0])
        if earlier and not listed and node.op not in accepted_ops:
            return HostReason(Reason.UNSUPPORTED_OP, inferred=True)
        return HostReason(Reason.UNKNOWN)

    return {node.name: _in_plain_terms(node, reason_of(node)) for node in _outside_clusters(graph)}


def _in_plain_terms(node: Node, reason: HostReason) -> HostReason:
    """Replace "unsupported" by "control flow" for a control-flow node, since there is no op to replace."""
    is_steering = node.role in _STEERING and reason.code in _REJECTIONS
    return HostReason(Reason.CONTROL_FLOW) if is_steering else reason


def reasons_beside_given_clusters(graph: Graph, compiled: CompiledGraph) -> dict[str, HostReason]:
    """Return the reason for each node that the user's clusters leave out.

    It counts as on the host only if the producer says so too.
    """
    stated, left_out = (compiled.log or PlacementLog()).node_reasons, HostReason(Reason.NO_CLUSTER)
    return {node.name: stated.get(node.name, left_out) for node in _outside_clusters(graph)}


def _outside_clusters(graph: Graph) -> list[Node]:
    unplaced = None if graph.vocabulary.places_constants else Role.CONSTANT
    return [node for node in graph if node.cluster is None and node.role is not unplaced]
