"""The findings about a dump, before they are put into words or JSON."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.analysis.answers.breaks import FoundBreak, find_breaks
from ngtf_viewer.analysis.answers.kernels import KernelSummary, kernel_summary
from ngtf_viewer.analysis.answers.main_graph import working_graphs
from ngtf_viewer.analysis.answers.open_questions import OpenQuestion, open_questions
from ngtf_viewer.analysis.answers.recompiles import Recompile, recompiles_of
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.verdict import Coverage, Outcome, run_outcome
from ngtf_viewer.analysis.placement.what_if import Prediction, what_if
from ngtf_viewer.model import (
    CONTROL,
    ClusterFacts,
    DumpContents,
    Edge,
    GraphKind,
    HostReason,
    Node,
    Reason,
    Role,
    Split,
    SplitEdge,
)
from ngtf_viewer.words import natural

# What coverage leaves out, since no accelerator is expected to compute it.
_APART = {
    "constant": (Role.CONSTANT,),
    "variable op": (Role.VARIABLE, Role.VARIABLE_ACCESS),
    "input": (Role.INPUT,),
    "output": (Role.OUTPUT,),
    "control-flow op": (Role.SWITCH, Role.MERGE, Role.LOOP, Role.LOOP_BACK, Role.CONTROL_FLOW),
    "call": (Role.CALL,),
    "plumbing op": (Role.PLUMBING,),
}
_APART_BY_ROLE = {role: kind for kind, roles in _APART.items() for role in roles}


@dataclass
class ClusterSummary:
    """`members` is empty if the cluster's body was not dumped."""

    id: str
    members: list[Node]
    facts: ClusterFacts
    inputs: dict[Edge, None] = field(default_factory=dict)
    outputs: dict[Edge, None] = field(default_factory=dict)

    @property
    def ops(self) -> Counter[str]:
        computing = Counter(node.op for node in self.members if node.role is Role.COMPUTE)
        return computing or Counter(node.op for node in self.members)

    @property
    def scopes(self) -> list[str]:
        named = [node for node in self.members if node.role is Role.COMPUTE] or self.members
        return [scope for scope, _ in Counter(node.label.partition("/")[0] for node in named).most_common()]


class HostGroup(NamedTuple):
    reason: HostReason
    op: str
    names: list[str]


def joined_by_cure(groups: list[HostGroup]) -> list[HostGroup]:
    """Join the groups whose reason has one cure for every op. A joined group's `op` is the word "ops"."""
    alike: dict[str | int, list[HostGroup]] = {}
    for number, each in enumerate(groups):
        alike.setdefault(each.reason.remedy or number, []).append(each)
    return [
        HostGroup(own[0].reason, "ops", [name for each in own for name in each.names]) if own[1:] else own[0]
        for own in alike.values()
    ]


@dataclass(eq=False)
class GraphReport:
    findings: Findings
    apart: Counter[str]
    clusters: list[ClusterSummary]
    # Compute ops only, the largest group of each reason first.
    host: list[HostGroup]
    splits: list[tuple[Split, list[SplitEdge]]]
    never_run: list[str]
    not_in_graph: list[str]

    @property
    def coverage(self) -> Coverage | None:
        return self.findings.verdict.coverage

    @cached_property
    def ops(self) -> Counter[str]:
        """The compute ops that the graph runs, by type."""
        breaks = {each.node for each in self.findings.compiled.breaks}
        nodes = (node for node in self.findings.graph if node.name not in breaks)
        return Counter(node.op for node in nodes if node.role is Role.COMPUTE and not node.encapsulates)

    @cached_property
    def what_if(self) -> list[Prediction]:
        return what_if(self.findings)

    @cached_property
    def kernels(self) -> KernelSummary | None:
        return kernel_summary(self.findings)

    @property
    def function(self) -> ClusterFacts | None:
        return self.findings.compiled.whole_function

    @property
    def is_traced(self) -> bool:
        return self.findings.compiled.kind is GraphKind.TRACED

    def places_of(self, cluster: ClusterSummary) -> list[str]:
        """Return a cluster's outermost scopes, or its layers if a scope holds the whole model."""
        scopes = cluster.scopes
        return (self._layers_of_clusters.get(cluster.id) if self._model_scope in scopes else None) or scopes

    @cached_property
    def _model_scope(self) -> str | None:
        ops = [node.label.partition("/")[0] for node in self.findings.graph if node.role is Role.COMPUTE]
        return next((scope for scope, count in Counter(ops).most_common(1) if count > 0.8 * len(ops)), None)

    @cached_property
    def _layers_of_clusters(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for layer in self.findings.layers:
            for cluster in layer.clusters:
                found.setdefault(cluster, []).append(layer.name)
        return found

    @cached_property
    def devices(self) -> dict[str, list[Node]]:
        """The nodes on each device, if the graph uses more than one."""
        names, found = self.findings.device_names, dict[str, list[Node]]()
        for node in self.findings.graph:
            if node.device in names:
                found.setdefault(names[node.device], []).append(node)
        return {device: found[device] for device in sorted(found, key=natural)}


@dataclass
class Report:
    dump: DumpContents
    graphs: list[GraphReport]
    # The graphs that do more than set up, or all if none does. The main one comes first.
    working_graphs: list[GraphReport]
    recompiles: list[Recompile]
    questions: list[OpenQuestion]

    @property
    def outcome(self) -> Outcome:
        outcome = run_outcome(self.dump) or self.working_graphs[0].findings.verdict.outcome
        is_overstated = outcome is Outcome.FULLY_ACCELERATED and (self.dump.given_up or self.breaks)
        return Outcome.PARTLY_ACCELERATED if is_overstated else outcome

    @cached_property
    def breaks(self) -> list[FoundBreak]:
        return find_breaks([each.findings for each in dict.fromkeys(self.working_graphs + self.graphs)])


def make_report(graphs: list[Findings], among: list[Findings] | None = None) -> Report:
    """`among` has all of the dump's graphs, since a function's other versions may not be in `graphs`."""
    dump, reports = graphs[0].dump, {findings: _graph_report(findings) for findings in graphs}
    working = working_graphs(graphs)
    # A kernel that ran but is in no graph is a finding, even where the graph only sets up.
    working += [each for each in graphs if reports[each].not_in_graph and each not in working]
    shown = [reports[each] for each in working]
    recompiles = recompiles_of(graphs, among or graphs)
    return Report(dump, list(reports.values()), shown, recompiles, open_questions(dump, working))


def _graph_report(findings: Findings) -> GraphReport:
    graph, compiled = findings.graph, findings.compiled
    compute = [node for node in graph if node.role is Role.COMPUTE]
    groups: dict[tuple[HostReason, str], list[str]] = {}
    for node in compute:
        is_outside = node.cluster is None and compiled.makes_clusters
        if is_outside and findings.host[node.name].code is not Reason.UNPLACED:
            groups.setdefault((findings.host[node.name], node.op), []).append(node.name)
    host = [HostGroup(*key, names) for key, names in groups.items()]
    host.sort(
        key=lambda group: (list(Reason).index(group.reason.code), group.reason.inferred, -len(group.names))
    )
    ran = dict.fromkeys(compiled.run_order or ())
    if not findings.is_setup:
        findings.fusions  # noqa: B018 (its warnings belong in the report)
    return GraphReport(
        findings,
        Counter(_APART_BY_ROLE[node.role] for node in graph if node.role in _APART_BY_ROLE),
        _cluster_summaries(findings),
        host,
        _splits(findings),
        never_run=[name for name in compiled.expected_kernels if name not in ran],
        not_in_graph=[name for name in ran if name not in compiled.expected_kernels],
    )


def _cluster_summaries(findings: Findings) -> list[ClusterSummary]:
    nodes, facts = findings.graph.nodes, findings.compiled.clusters
    found = {
        id: ClusterSummary(id, each, facts.get(id, ClusterFacts())) for id, each in findings.clusters.items()
    }
    if not found:
        return []
    for node in findings.graph:
        if node.role is Role.CALL:
            continue  # Its results go straight to their consumers.
        for edge in node.inputs:
            source = nodes[edge.source].cluster if edge.source in nodes else None
            if source != node.cluster and edge.port != CONTROL:
                if node.cluster is not None:
                    found[node.cluster].inputs[edge] = None
                if source is not None:
                    found[source].outputs[edge] = None
    return list(found.values())


def _splits(findings: Findings) -> list[tuple[Split, list[SplitEdge]]]:
    log = findings.compiled.log
    if not log or not log.splits:
        return []
    # A split may name a cluster that was dropped later, which only the earlier pass shows.
    marked = findings.marked_graph
    nodes = (marked if marked and any(node.cluster for node in marked) else findings.graph).nodes
    edges: dict[tuple[str | None, str | None], list[SplitEdge]] = {}
    for edge in log.split_edges:
        if edge.source in nodes and edge.target in nodes:
            edges.setdefault((nodes[edge.source].cluster, nodes[edge.target].cluster), []).append(edge)
    in_order = sorted(log.splits, key=lambda split: (natural(split.source), natural(split.target)))
    return [(split, edges.get((split.source, split.target), [])) for split in in_order]
