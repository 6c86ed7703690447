"""The one set of findings about a compiled graph, which every command shows.

Each fact is worked out once, when it is first asked for.
"""

from collections.abc import Iterable
from functools import cached_property

from ngtf_viewer.analysis.placement.host_reasons import host_reasons, reasons_beside_given_clusters
from ngtf_viewer.analysis.placement.verdict import Standing, Verdict, graph_verdict
from ngtf_viewer.analysis.provenance.chain import Chain
from ngtf_viewer.analysis.provenance.history import OpenedPass, history
from ngtf_viewer.analysis.provenance.user_ops import UserOp
from ngtf_viewer.analysis.purpose import describe_purpose, only_sets_up
from ngtf_viewer.model import (
    Evidence,
    Graph,
    GraphKind,
    HostReason,
    Kernel,
    Node,
    Ran,
    Reason,
)
from ngtf_viewer.model.devices import short_device_names
from ngtf_viewer.words import Listed, Text, natural


class Findings(Chain):
    """The chain of provenance, with where each node ran and what the graph is for."""

    @cached_property
    def marked_graph(self) -> Graph | None:
        return self.opened.try_get(self.compiled.marking_pass)

    @cached_property
    def history(self) -> list[OpenedPass]:
        return history(self.compiled, self.opened)

    @cached_property
    def clusters(self) -> dict[str, list[Node]]:
        """The members of each cluster, in order of id. Empty for one whose body is unknown."""
        members: dict[str, list[Node]] = {}
        for node in self.graph:
            if node.cluster is not None:
                members.setdefault(node.cluster, []).extend(() if node.encapsulates else (node,))
        return {cluster: members[cluster] for cluster in sorted(members, key=natural)}

    @cached_property
    def has_closed_clusters(self) -> bool:
        return any(node.encapsulates for node in self.graph)

    @cached_property
    def verdict(self) -> Verdict:
        return graph_verdict(self.dump, self.compiled, self.graph, self.clusters)

    def accelerated(self, ops: Iterable[UserOp]) -> int:
        """Count the ops whose nodes are all in clusters that count towards coverage."""
        return sum(all(self.verdict.counts(node.cluster) for node in op.targets) for op in ops)

    @cached_property
    def idle_clusters(self) -> list[str]:
        """The clusters that the run never reached, as in a branch not taken. They count towards coverage."""
        unproven, known = self.verdict.clusters_that_are(Standing.CLUSTERED), self.compiled.clusters
        return [id for id in unproven if id in known and known[id].ran is Ran.NO]

    def kernel_count(self, kernels: Iterable[Kernel]) -> int:
        """Count the kernels that the dump lists, times or orders. Any other is only a fused node."""
        clusters, nodes = self.compiled.clusters, self.graph.nodes

        def is_shown(kernel: Kernel) -> bool:
            facts, node = clusters.get(kernel.cluster or ""), nodes.get(kernel.name)
            is_listed = facts and facts.kernels and (facts.passes or facts.kernel_evidence is Evidence.FULL)
            return bool(is_listed or kernel.time_us is not None or (node and node.run_order is not None))

        return sum(map(is_shown, kernels))

    def cluster_trouble(self, cluster: str) -> str | None:
        """Say what went wrong with a cluster, as in "failed", or return None."""
        standing, facts = self.verdict.standings.get(cluster), self.compiled.clusters.get(cluster)
        if standing is Standing.FELL_BACK:
            return (facts and facts.fallback) or "ran on the host in some calls"
        if standing is Standing.FAILED:
            return "failed"
        return "did not run" if facts and facts.ran is Ran.NO else None

    @cached_property
    def failed_node(self) -> str | None:
        """The node of the final assignment at which the run failed, if it is in this graph."""
        failure = self.dump.failure
        node = self.graph.nodes.get(failure.node or "") if failure else None
        return node.name if failure and node and failure.cluster in (None, node.cluster) else None

    @cached_property
    def host(self) -> dict[str, HostReason]:
        """Why each node outside the clusters is there."""
        if self.graph.has_given_clusters:
            return reasons_beside_given_clusters(self.graph, self.compiled)
        reasons = host_reasons(self.graph, self.marked_graph, self.compiled, self.dump.rules)
        if self.dump.disabled:
            disabled = HostReason(Reason.EXCLUDED, detail=f"the {self.dump.noun} was disabled")
            reasons |= {name: disabled for name, each in reasons.items() if each.code is Reason.UNKNOWN}
        return reasons

    @cached_property
    def device_names(self) -> dict[str, str]:
        """A short name for each device, or nothing if the graph uses only one."""
        names = short_device_names(node.device for node in self.graph)
        return names if len(set(names.values())) > 1 else {}

    @cached_property
    def is_setup(self) -> bool:
        return bool(self.compiled.setup) or (not self.signature and only_sets_up(self.graph))

    @cached_property
    def purpose(self) -> Text:
        """What the graph is for, in a few words."""
        if self.signature:
            outputs = Listed([each.name for each in self.signature.outputs])
            return f"signature {self.signature.name}, which gives ", outputs
        if self.compiled.kind is GraphKind.TRACED and not self.compiled.setup:
            return (f"{'a part of ' * self.compiled.is_part}{self.compiled.name}",)
        return (self.compiled.setup,) if self.compiled.setup else describe_purpose(self.graph, self.is_setup)

    @property
    def has_launch_times(self) -> bool:
        """Whether some times are only those of launching kernels, so that they show nothing of the cost."""
        return bool(self.compiled.timing and self.compiled.timing.launch_only)
