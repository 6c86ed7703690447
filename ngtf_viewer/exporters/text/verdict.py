"""The report's first lines. They put the verdict into words, and decide nothing."""

from ngtf_viewer.analysis.answers.report import GraphReport, Report
from ngtf_viewer.analysis.placement.verdict import Coverage, Outcome, Standing
from ngtf_viewer.exporters.text.lines import Block, Row, Section, Style, item, row
from ngtf_viewer.exporters.text.recompiles import recompile_rows
from ngtf_viewer.exporters.text.traced import alarm_rows, traced_headline
from ngtf_viewer.model import Failure, PlacementLog, cluster_title
from ngtf_viewer.words import Listed, plain, plural, some

_MOST_HEADLINES = 4
_MOST_DETAILS = 3


def verdict_blocks(report: Report, brief: bool = True) -> list[Block]:
    # Where the run ended of the same cause, nothing went on without the backend, so the failure leads.
    ending = report.dump.failure.message if report.dump.failure else ""
    missing = [
        row("bad", f"{each}.")
        for each in report.dump.not_loaded
        if each.library or not (each.cause and each.cause in ending)
    ]
    alarms, blocks = alarm_rows(report), _outcome_blocks(report, brief)
    return [*missing, *blocks, *alarms] if report.dump.failure else [*missing, *alarms, *blocks]


def _outcome_blocks(report: Report, brief: bool) -> list[Block]:
    dump, graphs = report.dump, report.working_graphs
    recompiled = Section("", recompile_rows(report.recompiles, brief), _MOST_DETAILS, "recompiled")
    if dump.failure:
        gaps = Section("", dump.gaps, _MOST_DETAILS, "gaps", item)
        logs = (each.findings.compiled.log for each in graphs)
        summaries = [row("note", each.summary) for each in logs if each and each.summary and each.counts]
        return [failure_row(report, dump.failure), gaps, recompiled, *summaries[:1]]
    if report.outcome is Outcome.INCOMPLETE:
        gaps = Section("", dump.gaps[1:], _MOST_DETAILS - 1, "gaps", item)
        return [row("bad", f"The dump is incomplete: {dump.gaps[0]}."), gaps]
    if report.outcome is Outcome.DISABLED:
        return [row("bad", f"The {dump.noun} was disabled, so nothing was accelerated.")]
    return [*([_headlines(graphs, brief)] if dump.makes_clusters else _fusion_verdict(graphs)), recompiled]


def percent(coverage: Coverage) -> str:
    """Round a share, but never from "nearly" to "all" or "none"."""
    is_extreme = coverage.accelerated in (0, coverage.total)
    return f"{round(coverage.percent) if is_extreme else min(99, max(1, round(coverage.percent)))}%"


def failure_row(report: Report, failure: Failure) -> Row:
    owners = (
        each
        for each in [*report.working_graphs, *report.graphs]
        if failure.cluster in each.findings.clusters
        or (not failure.cluster and failure.node in each.findings.graph.nodes)
    )
    findings = next(owners, report.working_graphs[0]).findings
    facts = findings.compiled.clusters.get(failure.cluster or "")
    place = f" in {(facts and facts.function) or cluster_title(failure.cluster)}" if failure.cluster else ""
    place += f"{',' if place else ''} at node {findings.label_of(failure.node)}" if failure.node else ""
    place += f" ({failure.source})" if failure.source else ""
    text, below = (f"The run failed{place}.",), [item(failure.message)]
    return Row("bad", text, findings.compiled.id, failure.node, failure.cluster, below=below)


def first_of_each_function(graphs: list[GraphReport]) -> list[GraphReport]:
    """Leave out the graphs that are an earlier one's function again, with other inputs."""
    found: dict[str, GraphReport] = {}
    for each in graphs:
        found.setdefault(each.findings.compiled.name or each.findings.compiled.id, each)
    return list(found.values())


def _headlines(graphs: list[GraphReport], brief: bool) -> Section:
    if brief and all(each.is_traced or (each.function and each.kernels) for each in graphs):
        graphs = first_of_each_function(graphs)  # The others are listed as recompilations.

    def headline_row(graph: GraphReport) -> Row:
        findings, (style, text) = graph.findings, headline(graph)
        compiled = findings.compiled
        is_named = graph.function or graph.is_traced
        lead = (f"Graph {compiled.id if is_named else compiled.title}", ": ") if len(graphs) > 1 else ()
        fallbacks = [
            item(cluster_title(id), f" {findings.cluster_trouble(id)}", graph=compiled.id, cluster=id)
            for id in findings.verdict.clusters_that_are(Standing.FELL_BACK)
        ]
        if idle := findings.idle_clusters:
            fallbacks.append(item(f"{plural(len(idle), 'cluster')} did not run", ": ", Listed(idle)))
        return row(
            style, *lead, text, graph=compiled.id, below=[Section("", fallbacks, _MOST_DETAILS, "clusters")]
        )

    known = [each.coverage for each in graphs[_MOST_HEADLINES:] if each.coverage and not each.is_traced]
    lowest = f", down to {percent(min(known, key=lambda each: each.percent))}" if known else ""
    return Section("", graphs, _MOST_HEADLINES, f"graphs{lowest}", headline_row)


def headline(graph: GraphReport) -> tuple[Style, str]:
    if graph.is_traced:
        return traced_headline(graph)
    outcome, coverage, _ = graph.findings.verdict
    if graph.function and coverage and not coverage.lost:
        name, ops = graph.function.function, plural(len(graph.findings.ops), "op")
        if not graph.kernels:
            return (
                "verdict",
                f"{name} has {ops}. It is not optimised here, so the dump does not show its kernels.",
            )
        source = f"from {ops}" if graph.findings.ops else "which name none of your ops"
        return (
            "good",
            f"Fully accelerated: {name} is {plural(len(graph.kernels.kernels), 'kernel')}, {source}.",
        )
    if outcome is Outcome.NO_CLUSTERING:
        return "verdict", plain(_fusion_verdict([graph])[-1].text)
    counted = plural(sum(map(graph.findings.verdict.counts, graph.findings.clusters)), "cluster")
    if coverage is None:
        log = graph.findings.compiled.log or PlacementLog()
        if log.summary:
            return "verdict", log.summary
        if log.counts and log.counts[-1].total:
            return "verdict", f"{log.counts[-1]}, by its own count."
        if not graph.findings.compiled.settled:
            return (
                "verdict",
                "The dump stops before clustering is final, so it does not show what was accelerated.",
            )
        return (
            "verdict",
            f"{plural(len(graph.clusters), 'cluster')}, but the dump does not show all that is inside.",
        )
    ops, unproven = plural(coverage.total, "compute op"), "The dump does not show what ran."
    share = f"{coverage.accelerated:,} of {ops} ({percent(coverage)}), in {counted}"
    none = "Clustered, but not accelerated" if coverage.lost else "Nothing was accelerated"
    words: dict[Outcome, tuple[Style, str]] = {
        Outcome.NO_COMPUTE: ("verdict", "There is no compute op to accelerate."),
        Outcome.NOT_ACCELERATED: ("bad", f"{none}: 0 of {ops}."),
        Outcome.FULLY_ACCELERATED: ("good", f"Fully accelerated: 100% of {ops}, in {counted}."),
        Outcome.PARTLY_ACCELERATED: ("verdict", f"Partly accelerated: {share}."),
        Outcome.FULLY_CLUSTERED: ("verdict", f"Fully clustered: 100% of {ops}, in {counted}. {unproven}"),
        Outcome.PARTLY_CLUSTERED: ("verdict", f"Partly clustered: {share}. {unproven}"),
    }
    style, text = words[outcome]
    if closed := graph.findings.compiled.closed_bodies:
        text += f" That leaves out the body of {some(closed)}: the dump does not show where it ran."
    return style, text


def _fusion_verdict(graphs: list[GraphReport]) -> list[Row]:
    fusions = [fusion for graph in graphs for fusion in graph.findings.fusions]
    absorbed = sum(len(fusion.absorbed) for fusion in fusions)
    text = plural(len(fusions), "fused node")
    # The runtime will make clusters, but the dump has only the model.
    is_shown = all(graph.findings.graph.fusion_evidence for graph in graphs)
    is_unplaced = is_shown and not any(graph.findings.compiled.placement_evidence for graph in graphs)
    if not any(graph.findings.graph.nodes or graph.findings.graph.fusion_evidence for graph in graphs):
        return [row("verdict", "The dump does not show the graph's nodes, or where they ran.")]
    if not fusions:
        nodes = sum(len(graph.findings.graph.nodes) for graph in graphs)
        ops = sum(graph.ops.total() for graph in graphs)
        text = f"{plural(nodes, 'node')} with {plural(ops, 'compute op')}"
        if not is_unplaced:
            text += ", none fused or clustered" if is_shown else "; the dump does not show what was fused"
            was_fused = any(any(map(each.findings.graph.vocabulary.is_fused_op, each.ops)) for each in graphs)
            text += " in this run" * (is_shown and was_fused)
    text += f" took in {plural(absorbed, 'op')}" if absorbed else ""
    text += f", in {len(graphs)} graphs." if len(graphs) > 1 else "."
    fused = row("verdict", text + (" The dump does not show what is accelerated." if is_unplaced else ""))
    if faults := sum(len(graph.never_run) + len(graph.not_in_graph) for graph in graphs):
        return [
            row("bad", f"The execution order and the graph disagree on {plural(faults, 'kernel')}."),
            fused,
        ]
    return [fused]
