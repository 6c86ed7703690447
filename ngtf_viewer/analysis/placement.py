"""Why each node outside a cluster is there."""

from typing import NamedTuple

from ngtf_viewer.model import ClusteringRules, Graph, Node, PlacementLog, Reason, Role

REASON_TITLES = {
    Reason.UNSUPPORTED_OP: "unsupported op",
    Reason.FAILED_CONFIRMATION: "attributes not supported",
    Reason.FAILED_TYPE_CONSTRAINT: "data type not supported",
    Reason.CLUSTER_TOO_SMALL: "cluster too small",
    Reason.FEED_OR_FETCH: "feed or fetch",
    Reason.VARIABLE: "variable",
    Reason.UNKNOWN: "reason unknown",
}
_REJECTIONS = (Reason.UNSUPPORTED_OP, Reason.FAILED_CONFIRMATION, Reason.FAILED_TYPE_CONSTRAINT)


class Verdict(NamedTuple):
    """`inferred` marks a reason that the dump suggests but does not state."""

    reason: Reason
    inferred: bool = False

    def __str__(self) -> str:
        if self.inferred and self.reason is Reason.UNSUPPORTED_OP:
            return "never marked, so probably unsupported"
        return REASON_TITLES[self.reason] + (" (inferred)" if self.inferred else "")


def host_verdicts(
    graph: Graph, marks: Graph | None, log: PlacementLog | None, rules: ClusteringRules | None, settled: bool
) -> dict[str, Verdict]:
    accepted_ops = {node.op for node in marks or () if node.marked}
    op_reasons = log.op_reasons if log else {}

    def verdict(node: Node) -> Verdict:
        listed = op_reasons.get(node.op, [])
        # A Placeholder that is still there was not fed, and the log counts it like any op.
        if node.role in (Role.INPUT, Role.OUTPUT) and (node.op.startswith("_") or not listed):
            return Verdict(Reason.FEED_OR_FETCH)
        if node.role is Role.VARIABLE and (not rules or node.op in rules.variable_ops):
            return Verdict(Reason.VARIABLE)
        earlier = marks.nodes.get(node.name) if marks else None
        if earlier and earlier.marked:
            return Verdict(Reason.CLUSTER_TOO_SMALL if settled else Reason.UNKNOWN)
        if log and node.name in log.node_reasons:
            return Verdict(log.node_reasons[node.name])
        # Verbose lines name every rejected node, so with them the others were dropped.
        could_be_rejected = bool(earlier) or not (log and log.node_reasons) or Reason.UNSUPPORTED_OP in listed
        possible = [each for each in listed if (could_be_rejected if each in _REJECTIONS else not earlier)]
        if len(possible) == 1:
            return Verdict(possible[0])
        if earlier and not listed and node.op not in accepted_ops:
            return Verdict(Reason.UNSUPPORTED_OP, inferred=True)
        return Verdict(Reason.UNKNOWN)

    return {node.name: verdict(node) for node in graph if node.cluster is None}
