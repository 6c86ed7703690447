"""Advice on the work that the accelerator did not take."""

import textwrap
from collections.abc import Iterator

from ngtf_viewer.analysis.advice.finding import Advice, Stake, place_of
from ngtf_viewer.analysis.answers.report import GraphReport, HostGroup, joined_by_cure
from ngtf_viewer.analysis.placement.host_reasons import describe_reason
from ngtf_viewer.analysis.placement.verdict import Standing
from ngtf_viewer.model import Evidence, Reason, Role, cluster_title
from ngtf_viewer.words import plural

_REMEDIES = {
    Reason.UNSUPPORTED_OP: "write it with ops that the accelerator has",
    Reason.FAILED_CONFIRMATION: "change the attribute or the input that was refused",
    Reason.FAILED_TYPE_CONSTRAINT: "cast its inputs to a type that the accelerator takes",
    Reason.SLOW_OP: "write it with other ops",
    Reason.EXCLUDED: "remove the setting that excludes it",
    Reason.UNKNOWN: "the accelerator took no op of this type, so try others that do the same",
}
_REASON_WIDTH = 60


def host_advice(graph: GraphReport) -> Iterator[Advice]:
    """Yield advice on ops that the accelerator refused, and on clusters too small or fallen back.

    Ops that only share a neighbour's fate get no advice, nor do those without a likely cause.
    """
    findings, total = graph.findings, graph.coverage.total if graph.coverage else 0
    if not total:
        return
    taken = {node.op for cluster in graph.clusters for node in cluster.members}
    # The user cannot replace a copy that the runtime added.
    own = (each for each in graph.host if not findings.graph.vocabulary.is_copy_op(each.op))
    refused = [
        each
        for each in own
        if each.reason.code in _REMEDIES and (each.reason.code is not Reason.UNKNOWN or each.op not in taken)
    ]
    yield from (_on_host(graph, each, total) for each in joined_by_cure(refused))
    small = [
        name for each in graph.host if each.reason.code is Reason.CLUSTER_TOO_SMALL for name in each.names
    ]
    if small and not refused:
        text = f"{plural(len(small), 'op')} on the host, in clusters that were too small"
        place = place_of(findings, next(iter(findings.origins.get(small[0], ())), None))
        yield Advice(
            "host", text, "lower the least size of a cluster", Stake(len(small) / total, "ops"), place
        )
    for cluster in findings.verdict.clusters_that_are(Standing.FELL_BACK):
        ops = [node.name for node in findings.clusters[cluster] if node.role is Role.COMPUTE]
        text = f"{cluster_title(cluster)} {findings.cluster_trouble(cluster)}"
        is_recompiled = len(findings.compiled.clusters[cluster].compilations or ()) > 1
        remedy = (
            "give it fewer different inputs" if is_recompiled else "replace the op that it could not compile"
        )
        place = place_of(findings, next((op for name in ops for op in findings.origins.get(name, ())), None))
        yield Advice("fallback", text, remedy, Stake(len(ops) / total, "ops"), place)


def _on_host(graph: GraphReport, group: HostGroup, total: int) -> Advice:
    findings, (reason, op, names) = graph.findings, group
    times, now = findings.node_times_us, len(graph.clusters)
    worst = max(names, key=lambda name: times.get(name, 0))
    place = place_of(findings, next(iter(findings.origins.get(worst, ())), None))
    text = f"{len(names):,} {op} on the host{place.after(', as in ' if names[1:] else ', in ')}"
    remedy = reason.remedy or findings.graph.vocabulary.remedy_for(op) or _REMEDIES[reason.code]
    stake = Stake(len(names) / total, "ops")
    for _, clusters, nodes in (each for each in graph.what_if if each.op == op):
        gained = nodes - sum(len(each.members) for each in graph.clusters)
        if clusters < now:
            remedy += f"; that should join {plural(now, 'cluster')} into {clusters:,}"
        elif gained > len(names):
            remedy += f"; that should bring {gained:,} more nodes into clusters"
        if gained > len(names):
            stake = Stake(gained / len(findings.graph.nodes), "nodes")
    if (
        findings.compiled.time_evidence is Evidence.FULL
        and findings.time_us
        and not findings.has_launch_times
    ):
        stake = Stake(sum(times.get(name, 0) for name in names) / findings.time_us, "time")
    why = textwrap.shorten(describe_reason(reason), _REASON_WIDTH, placeholder="…")
    return Advice("host", f"{text}: {why}", remedy, stake, place)
