"""The findings about a dump, before they are put into words or JSON."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.analysis.answers.layers import Layer, find_layers
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.what_if import Prediction, what_if
from ngtf_viewer.model import (
    CONTROL,
    ClusterFacts,
    DumpContents,
    Edge,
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


class Coverage(NamedTuple):
    accelerated: int
    total: int

    @property
    def percent(self) -> float:
        return 100 * self.accelerated / self.total if self.total else 100.0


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


@dataclass
class GraphReport:
    findings: Findings
    # None where the compiler makes no clusters, or the dump does not show what is in them.
    coverage: Coverage | None
    apart: Counter[str]
    clusters: list[ClusterSummary]
    # Compute ops only, the largest group of each reason first.
    host: list[HostGroup]
    splits: list[tuple[Split, list[SplitEdge]]]
    what_if: list[Prediction]
    never_run: list[str]
    not_in_graph: list[str]

    @cached_property
    def ops(self) -> Counter[str]:
        """The compute ops that the graph runs, by type."""
        return Counter(
            node.op for node in self.findings.graph if node.role is Role.COMPUTE and not node.encapsulates
        )

    @cached_property
    def layers(self) -> list[Layer]:
        return find_layers(self.findings)

    @cached_property
    def devices(self) -> dict[str, list[Node]]:
        """The nodes on each device, if the graph uses more than one."""
        names, found = self.findings.device_names, dict[str, list[Node]]()
        for node in self.findings.graph:
            if node.device in names:
                found.setdefault(names[node.device], []).append(node)
        return {device: found[device] for device in sorted(found, key=natural)}


class OpenQuestion(NamedTuple):
    question: str
    rerun_with: str


@dataclass
class Report:
    dump: DumpContents
    graphs: list[GraphReport]
    questions: list[OpenQuestion]

    @property
    def working_graphs(self) -> list[GraphReport]:
        """The graphs that do more than set up, or all if none does."""
        return [
            each for each in self.graphs if not each.findings.is_setup or each.not_in_graph
        ] or self.graphs


def make_report(all_findings: list[Findings]) -> Report:
    report = Report(all_findings[0].dump, list(map(_graph_report, all_findings)), [])
    report.questions = _open_questions(report)
    return report


def _graph_report(findings: Findings) -> GraphReport:
    graph, compiled = findings.graph, findings.compiled
    compute = [node for node in graph if node.role is Role.COMPUTE]
    is_known = (compiled.settled or findings.dump.disabled) and not findings.has_closed_clusters
    coverage = Coverage(sum(node.cluster is not None for node in compute), len(compute))
    groups: dict[tuple[HostReason, str], list[str]] = {}
    for node in compute:
        if node.cluster is None and findings.dump.makes_clusters:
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
        coverage if is_known and findings.dump.makes_clusters else None,
        Counter(_APART_BY_ROLE[node.role] for node in graph if node.role in _APART_BY_ROLE),
        _cluster_summaries(findings),
        host,
        _splits(findings),
        what_if(findings),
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


def _open_questions(report: Report) -> list[OpenQuestion]:
    dump, graphs = report.dump, report.working_graphs
    all_findings = [each.findings for each in graphs]
    clusters = [cluster for each in graphs for cluster in each.clusters]
    unexplained = any(
        group.reason.inferred or group.reason.code is Reason.UNKNOWN for each in graphs for group in each.host
    )
    has_log = all(each.compiled.log for each in all_findings)
    has_passes = all(len(each.compiled.passes) > 1 for each in all_findings)
    untraced = any(
        not each.absorbed for findings in all_findings if not findings.original for each in findings.fusions
    )
    unlocated = dump.failure and dump.failure.cluster and not dump.failure.node
    wanted = [
        ("which node failed", "details", unlocated),
        (
            "what is inside the clusters",
            "bodies",
            any(each.has_closed_clusters for each in all_findings),
        ),
        ("why nodes stayed on the host", "details" if has_log else "reasons", unexplained),
        (
            "why clusters did not merge",
            "splits",
            not has_log and any(len(each.clusters) > 1 for each in graphs),
        ),
        ("what the fused nodes absorbed", "original", untraced),
        ("what each pass changed", "passes", not has_passes),
        ("where the time went", "times", clusters and all(each.facts.time_us is None for each in clusters)),
        (
            "how long compilation took",
            "compilation",
            clusters and not any(each.facts.calls for each in clusters),
        ),
        (
            "in which order the kernels ran",
            "order",
            all(findings.compiled.run_order is None for findings in all_findings),
        ),
    ]
    if dump.disabled:
        wanted = [("what it would accelerate", "enable", True)]
    return [
        OpenQuestion(asked, dump.switches[key])
        for asked, key, is_open in wanted
        if is_open and key in dump.switches
    ]


def failed_gates(report: Report, min_coverage: float | None, max_clusters: int | None) -> list[str]:
    """Graphs that only set up are exempt. A run that failed, or does not show enough, passes no gate."""
    if min_coverage is None and max_clusters is None:
        return []
    failed = ["the run failed"] if report.dump.failure else []
    for each in report.working_graphs:
        graph, coverage = f"graph {each.findings.compiled.id}", each.coverage
        if min_coverage is not None and coverage is None:
            failed.append(f"{graph}: the dump does not show its coverage")
        elif min_coverage is not None and coverage and not coverage.percent >= min_coverage:
            share = f"{coverage.percent:.1f}% ({coverage.accelerated:,} of {coverage.total:,} compute ops)"
            failed.append(f"{graph}: coverage is {share}, below --min-coverage {min_coverage:g}")
        if max_clusters is not None and len(each.clusters) > max_clusters:
            failed.append(
                f"{graph}: the number of clusters is {len(each.clusters)}, over --max-clusters {max_clusters}"
            )
    return failed
