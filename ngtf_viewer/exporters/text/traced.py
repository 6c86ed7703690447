"""A traced function in words: its headline, its breaks, and the graphs that those cut it into."""

from ngtf_viewer.analysis.advice.ranking import what_to_change
from ngtf_viewer.analysis.answers.breaks import FoundBreak
from ngtf_viewer.analysis.answers.report import ClusterSummary, GraphReport, Report
from ngtf_viewer.analysis.placement.verdict import Outcome
from ngtf_viewer.exporters.text.lines import Row, Section, Style, item, row, short_names
from ngtf_viewer.model import ClusterFacts, Evidence, Role
from ngtf_viewer.words import Listed, duration, first_sentence, plural

_MOST_BREAKS = 4


def traced_headline(graph: GraphReport) -> tuple[Style, str]:
    """Return the style and text of a traced function's verdict.

    Eager ops are not in the dump, so it gives counts and no share.
    """
    findings, compiled = graph.findings, graph.findings.compiled
    name, outcome, breaks = compiled.name, findings.verdict.outcome, plural(len(compiled.breaks), "break")
    if compiled.is_part and not (findings.clusters or compiled.not_compiled):
        return "verdict", f"A part of {name} was compiled again, and has no op."
    # A graph that its backend refused is listed, but not counted.
    counted = set(filter(findings.verdict.counts, findings.clusters))
    if not counted:
        cause = f"runs eagerly, because of {breaks}" if compiled.breaks else "has no op to compile"
        return "bad", f"Nothing was compiled: {name} {'runs eagerly' if compiled.not_compiled else cause}."
    ops = plural(sum(op.node.cluster in counted for op in findings.ops), "op")
    has_kernels = any(each.facts.kernel_evidence for each in graph.clusters)
    work = f"{plural(len(findings.kernels), 'kernel')} from {ops}" if has_kernels else ops
    graphs = plural(len(counted), "graph")
    if compiled.is_part:
        return "verdict", f"A part of {name} was compiled again, as {graphs} with {work}."
    if compiled.breaks:
        return "verdict", f"Partly compiled: {name} has {breaks}, and is {graphs} with {work}."
    if outcome is Outcome.FULLY_ACCELERATED:
        return "good", f"Fully compiled: {name} is one graph, with {work}."
    if compiled.has_eager_code:
        return "verdict", f"Partly compiled: {name} is {graphs} in all, with {work}."
    return "verdict", f"{name} was traced as {graphs}, with {ops}. The dump shows no kernels."


def alarm_rows(report: Report) -> list[Row]:
    """Return a row for each abandoned compilation and each difference between ranks.

    Neither makes the run fail.
    """
    rows = [row("bad", f"{each}.") for each in report.dump.given_up]
    return rows + [row("bad", f"The ranks differ: {each}.") for each in report.dump.disagreements]


def break_section(report: Report, brief: bool) -> Section:
    advice = what_to_change(report) if brief and report.breaks else None
    advised = {each.place.source for each in advice or () if each.kind == "break"}

    def break_row(found: FoundBreak) -> Row:
        own = found.place
        details = [own.code]
        # A short report does not repeat its advice.
        if not (brief and own.source in advised):
            details.append("; ".join(filter(None, [found.eager_words, found.prediction])))
            details += [] if brief else [own.explanation]
            details += [
                f"hint: {first_sentence(each) if brief else each}"
                for each in own.hints[: 1 if brief else None]
            ]
        below = [row("detail", each) for each in details if each]
        return item(found.where, f": {own.reason}", graph=found.compiled.id, node=own.node, below=below)

    return Section("Graph breaks", report.breaks, _MOST_BREAKS, "breaks", break_row)


def cluster_figures(facts: ClusterFacts) -> list[str]:
    figures = [plural(len(facts.kernels), "kernel")] * (facts.kernel_evidence is not Evidence.NONE)
    figures += [f"{duration(facts.compile_ms * 1000)} to compile"] if facts.compile_ms else []
    figures += [plural(facts.calls, "call")] if facts.calls else []
    figures += [f"{duration(facts.time_us)} a run"] if facts.time_us is not None else []
    return figures


def graph_section(graph: GraphReport, most: int) -> Section:
    def cluster_row(cluster: ClusterSummary) -> Row:
        facts, ops = cluster.facts, [node for node in cluster.members if node.role is Role.COMPUTE]
        figures = [plural(len(ops), "op"), *cluster_figures(facts)]
        figures += [facts.fallback] if facts.fallback else []
        scopes = list(dict.fromkeys(node.scope[0] for node in ops if node.scope))
        places = scopes or [node.source for node in ops if node.source][:1]
        where = (
            (" in layers " if places[:1] and places[0].isdecimal() else " in ", short_names(places))
            if places
            else ()
        )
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
