"""The one set of findings about a compiled graph, which every command shows.

Each fact is worked out once, when it is first asked for.
"""

from functools import cached_property

from ngtf_viewer import progress
from ngtf_viewer.analysis.laws.fusions import Breach, breaches, withdrawn
from ngtf_viewer.analysis.opening.passes import OpenedPasses
from ngtf_viewer.analysis.opening.serving import serving_part
from ngtf_viewer.analysis.placement.host_reasons import host_reasons, reasons_beside_given_clusters
from ngtf_viewer.analysis.placement.verdict import Standing, Verdict, graph_verdict
from ngtf_viewer.analysis.provenance.history import OpenedPass, history
from ngtf_viewer.analysis.provenance.tracing import Trace
from ngtf_viewer.analysis.provenance.tracing_through import trace_through
from ngtf_viewer.analysis.provenance.work import Work
from ngtf_viewer.analysis.purpose import describe_purpose, only_sets_up
from ngtf_viewer.model import (
    CompiledGraph,
    DumpContents,
    Fate,
    FateKind,
    Fusion,
    Graph,
    HostReason,
    Node,
    Pass,
    Ran,
    Reason,
    Role,
    Signature,
)
from ngtf_viewer.model.devices import short_device_names
from ngtf_viewer.words import natural, plural, some


class Findings:
    def __init__(
        self,
        dump: DumpContents,
        compiled: CompiledGraph,
        opened: OpenedPasses,
        signature_name: str | None = None,
    ) -> None:
        self.dump, self.compiled, self.opened = dump, compiled, opened
        self._signature_name = signature_name

    @cached_property
    def whole_graph(self) -> Graph:
        """The pass with the final assignment, with its clusters and calls opened."""
        return self.opened.get(self.compiled.final)

    @cached_property
    def signature(self) -> Signature | None:
        """The saved model's signature that is being examined."""
        signatures = self.whole_graph.signatures
        chosen = [each for each in signatures if each.name == self._signature_name]
        return next(iter(chosen or signatures), None)

    @cached_property
    def graph(self) -> Graph:
        """The part of `whole_graph` that runs. For anything but a saved model, that is all of it."""
        return serving_part(self.whole_graph, self.signature)

    @cached_property
    def original(self) -> Graph | None:
        """The user's own graph, opened."""
        return self.opened.try_get(self.compiled.original)

    @cached_property
    def marked_graph(self) -> Graph | None:
        return self.opened.try_get(self.compiled.marking_pass)

    @cached_property
    def history(self) -> list[OpenedPass]:
        return history(self.compiled, self.opened)

    @property
    def main_pass(self) -> Pass:
        """What to show first: the user's own graph if the dump has it, else the final assignment."""
        original = self.compiled.original
        is_apart = original and original not in self.compiled.passes and self.original is not None
        return original if original and is_apart else self.compiled.final

    @property
    def has_own_graph(self) -> bool:
        """Whether the dump has the user's graph as well as a compiled one."""
        return self.compiled.original is not self.compiled.final and self.original is not None

    @cached_property
    def trace(self) -> Trace | None:
        """What became of the user's nodes, if the dump has the user's graph."""
        if self._unchecked_trace is None or not self.withdrawn_claims:
            return self._unchecked_trace
        ops = {name for each in self.withdrawn_claims for name in each.ops}
        self.dump.warn(
            f"graph {self.compiled.id}: what became of {plural(len(ops), 'op')} is left unknown, "
            f"since the tracing contradicts itself: {self.withdrawn_claims[0].text}"
        )
        return withdrawn(self._unchecked_trace, self.withdrawn_claims)

    @cached_property
    def withdrawn_claims(self) -> list[Breach]:
        """The results of tracing that break a law."""
        found = self._unchecked_trace
        return list(breaches(self.original, found)) if self.original and found else []

    @cached_property
    def _unchecked_trace(self) -> Trace | None:
        if self.original is None:
            return None
        progress.announce(f"Tracing your nodes to graph {self.compiled.id}")
        passes = self.compiled.passes
        earlier = passes[: passes.index(self.compiled.final)] if self.compiled.final in passes else []
        between = (self.opened.try_get(each) for each in self.compiled.waypoints if each in earlier)
        found = trace_through([self.original, *filter(None, between), self.graph])
        if self._is_own(found):
            return found
        self.dump.warn(
            f"graph {self.compiled.id} has few of its ops in common with the original graph; "
            "name the right one with --original"
        )
        # If the original is another model's, nothing is known of the nodes that this graph lacks.
        fates = {name: fate if fate.targets else Fate(FateKind.UNKNOWN) for name, fate in found.fates.items()}
        return found._replace(fates=fates)

    def _is_own(self, trace: Trace) -> bool:
        """Return whether at least half of this graph's ops come from the original graph."""
        targets = {name for fate in trace.fates.values() for name in fate.targets}
        ops = [node.name for node in self.graph if node.role is Role.COMPUTE and not node.encapsulates]
        # A quantiser may add more conversions than the model has ops.
        ops = [name for name in ops if not self.graph.vocabulary.is_conversion_op(self.graph.nodes[name].op)]
        return 2 * len(targets.intersection(ops)) >= len(ops)

    @cached_property
    def fates(self) -> dict[str, Fate]:
        """The fate of each node in the end. Its targets are kernels, where the dump has them all."""
        follow = self.work.followed_to_kernels
        return {name: follow(name, fate)[0] for name, fate in self.assigned_fates.items()}

    @cached_property
    def assigned_fates(self) -> dict[str, Fate]:
        """The fate, in the final assignment, of the user's nodes and of those that the compiler added."""
        fates = dict.fromkeys(self.whole_graph.nodes, Fate(FateKind.UNNEEDED))
        fates.update((node.name, Fate(FateKind.KEPT, (node.name,), node.cluster)) for node in self.graph)
        return fates | (self.trace.fates if self.trace else {})

    @cached_property
    def fusions(self) -> list[Fusion]:
        """The fused nodes, whether the producer marks them or the trace finds them."""
        traced = {each.name: each for each in self.trace.fusions} if self.trace else {}
        fusions = [
            traced.get(node.name) or Fusion(node.name, node.op, node.origins)
            for node in self.graph
            if node.fused_ops is not None or node.name in traced
        ]
        if untraced := sum(not each.absorbed for each in fusions):
            advice = "" if self.original else "; name your own graph with --original"
            count = plural(untraced, "fused node")
            self.dump.warn(f"graph {self.compiled.id}: the members of {count} could not be traced{advice}")
        return fusions

    @cached_property
    def work(self) -> Work:
        """The user's ops, and the kernels that do them."""
        return Work(self.graph, self.original, self.trace, self.compiled.clusters)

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
    def _users_names(self) -> dict[str, str]:
        fates = self.trace.fates if self.trace else {}
        renamed = (FateKind.REPLACED, FateKind.FED)
        return {fate.target: name for name, fate in fates.items() if fate.target and fate.kind in renamed}

    def label_of(self, name: str) -> str:
        """Return the label of one of the user's nodes, or of a node of the final assignment."""
        graph = self.whole_graph
        if name not in graph.nodes and self.original and name in self.original.nodes:
            graph = self.original
        return graph.label_of(name) if name in graph.nodes else graph.vocabulary.without_wrappers(name)

    def users_label(self, name: str) -> str:
        """Like `label_of`, but for a node that the compiler renamed, return the label that it had."""
        node = self.graph.nodes.get(name)
        return self.label_of(self._users_names.get(name) or (node and node.named_after) or name)

    @cached_property
    def is_setup(self) -> bool:
        return bool(self.compiled.setup) or (not self.signature and only_sets_up(self.graph))

    @cached_property
    def purpose(self) -> str:
        """What the graph is for, in a few words."""
        return self.word_purpose()

    def word_purpose(self) -> str:
        """Return the purpose without the cache, so that `--all` can lengthen its lists."""
        if self.signature:
            outputs = some(each.name for each in self.signature.outputs)
            return f"signature {self.signature.name}, which gives {outputs}"
        return self.compiled.setup or describe_purpose(self.graph, self.is_setup)
