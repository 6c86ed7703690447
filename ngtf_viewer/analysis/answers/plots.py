"""Finds the nodes whose stories have the same words, so that each story is told only once."""

from collections.abc import Container, Hashable

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import FateKind

_KEPT = FateKind.KEPT


class Plots:
    """Cache keys: nodes with equal keys get the same story. A key must cover all that `Storyteller` reads."""

    def __init__(self, findings: Findings, not_fused: Container[str]) -> None:
        compiled, (first, *later) = findings.compiled, findings.history
        self._findings, self._not_fused, self._nodes = findings, not_fused, first.graph.nodes
        self._diffs = [each.diff for each in later if each.diff is not None]
        self._traced = findings.trace.fates if findings.trace and first.pass_ is compiled.original else {}
        self._has_kernels = (
            compiled.whole_function or findings.lowered_clusters or first.graph.vocabulary.is_traced
        )

    def of(self, name: str) -> Hashable:
        """Return the key of a node of the first pass, or None if its story names other nodes."""
        findings, node, traced = self._findings, self._nodes[name], self._traced.get(name)
        if node.origins or node.named_after or node.fused_ops is not None or self._has_kernels:
            return None
        start = node.op, node.role, node.cluster
        if self._diffs and not (fate := self._diffs[0].fates[name]).targets:
            return (start, fate) if fate == traced else None
        passes = []
        for diff in self._diffs:
            kind, targets, cluster = diff.fates[name]
            if targets != (name,) or kind is not _KEPT:
                return None
            passes.append((cluster, *diff.changed.get(name, ())))
        final = findings.graph.nodes.get(name)
        if not final or name in self._not_fused or name == findings.failed_node:
            return None
        if traced and traced != (_KEPT, (name,), final.cluster):
            return None
        return start, *passes, final.device, final.run_order, findings.host.get(name)
