"""A traced function in words: its headline, its breaks, and the graphs that those cut it into."""

import textwrap

from ngtf_viewer.analysis.answers.breaks import FoundBreak
from ngtf_viewer.analysis.answers.report import ClusterSummary, GraphReport, Report
from ngtf_viewer.analysis.placement.verdict import Outcome
from ngtf_viewer.exporters.text.lines import Row, Section, Style, item, row, short_names
from ngtf_viewer.model import Evidence, Role
from ngtf_viewer.words import Listed, duration, plural

_MOST_BREAKS = 4
_HINT_WIDTH = 200


def traced_headline(graph: GraphReport) -> tuple[Style, str]:
    """Eager ops are not in the dump, so only a function without any is given a share."""
    findings, compiled = graph.findings, graph.findings.compiled
    name, outcome, breaks = compiled.name, findings.verdict.outcome, plural(len(compiled.breaks), "break")
    if not graph.clusters:
        cause = f"runs eagerly, because of {breaks}" if compiled.breaks else "has no op to compile"
        return "bad", f"Nothing was compiled: {name} {cause}."
    ops = plural(len(findings.ops), "op")
    has_kernels = any(each.facts.kernel_evidence for each in graph.clusters)
    work = f"{plural(len(findings.kernels), 'kernel')} from {ops}" if has_kernels else ops
    graphs = plural(len(graph.clusters), "graph")
    if compiled.is_part:
        return "verdict", f"A part of {name} was compiled again, as {graphs} with {work}."
    if compiled.breaks:
        return "verdict", f"Partly compiled: {name} has {breaks}, and is {graphs} with {work}."
    if outcome is Outcome.FULLY_ACCELERATED:
        return "good", f"Fully compiled: {name} is one graph, with {work}."
    return "verdict", f"{name} was {'traced' if not has_kernels else 'compiled'} as {graphs}, with {work}."


def alarm_rows(report: Report) -> list[Row]:
    """These go wrong although the run ends well."""
    rows = [
        row("bad", f"{name} reached the recompile limit, and now runs eagerly for any new input.")
        for name in report.dump.given_up
    ]
    return rows + [row("bad", f"The ranks differ: {each}.") for each in report.dump.disagreements]


def break_section(report: Report, brief: bool) -> Section:
    def break_row(found: FoundBreak) -> Row:
        own = found.place
        details = [own.code, "; ".join(filter(None, [found.eager_words, found.prediction]))]
        if brief:
            details += [
                f"hint: {textwrap.shorten(each, _HINT_WIDTH, placeholder='…')}" for each in own.hints[:1]
            ]
        else:
            details += [own.explanation, *(f"hint: {each}" for each in own.hints)]
        below = [row("detail", each) for each in details if each]
        return item(found.where, f": {own.reason}", graph=found.compiled.id, node=own.node, below=below)

    return Section("Graph breaks", report.breaks, _MOST_BREAKS, "breaks", break_row)


def graph_section(graph: GraphReport, most: int) -> Section:
    def cluster_row(cluster: ClusterSummary) -> Row:
        facts, ops = cluster.facts, [node for node in cluster.members if node.role is Role.COMPUTE]
        figures = [plural(len(ops), "op")]
        figures += [plural(len(facts.kernels), "kernel")] * (facts.kernel_evidence is not Evidence.NONE)
        figures += [f"{duration(facts.compile_ms * 1000)} to compile"] if facts.compile_ms else []
        figures += [plural(facts.calls, "call")] if facts.calls else []
        figures += [f"{duration(facts.time_us)} a run"] if facts.time_us is not None else []
        scopes = list(dict.fromkeys(node.scope[0] for node in ops if node.scope))
        places = scopes or list(dict.fromkeys(node.source for node in ops if node.source))
        where = (" in ", short_names(places)) if places else ()
        cells = ("Graph", cluster.id), ("Ops", f"{len(ops):,}")
        caption = (", ".join(figures[1:]), *where)
        return item(
            cluster.id, *where, f": {', '.join(figures)}", cluster=cluster.id, cells=cells, caption=caption
        )

    return Section("Compiled graphs", graph.clusters, most, "graphs", cluster_row)


def eager_time_rows(graph: GraphReport) -> list[Row]:
    timing = graph.findings.compiled.timing
    if not timing or timing.eager_share is None:
        return []
    ops = Listed(
        timing.eager_ops, 3, lambda each: f"{each[0]} {each[1]:.0%}" if each[1] >= 0.005 else each[0]
    )
    lead = f"{timing.eager_share:.0%} of the profiled time is outside compiled graphs"
    return [item(lead, *(("; ops there: ", ops) if timing.eager_ops else ()))]
