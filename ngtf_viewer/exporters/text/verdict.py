"""The report's first lines."""

from ngtf_viewer.analysis.answers.report import GraphReport, Report
from ngtf_viewer.exporters.text.lines import Line
from ngtf_viewer.model import cluster_title
from ngtf_viewer.words import plural

_MOST_HEADLINES = 4


def verdict_lines(report: Report) -> list[Line]:
    dump, main = report.dump, report.working_graphs[-1]
    if failure := dump.failure:
        owners = (each for each in report.graphs if failure.cluster in each.findings.clusters)
        owner = next(owners, main)
        graph_id = owner.findings.compiled.id
        place = f" in {cluster_title(failure.cluster)}" if failure.cluster else ""
        place += (
            f"{',' if place else ''} at node {owner.findings.label_of(failure.node)}" if failure.node else ""
        )
        headline = Line("bad", f"The run failed{place}.", graph_id, failure.node, failure.cluster)
        return [headline, Line("item", failure.message)]
    if dump.disabled:
        return [Line("bad", f"The {dump.noun} was disabled, so nothing was accelerated.")]
    if not dump.makes_clusters:
        return _fusion_verdict(report.working_graphs)
    named = len(report.working_graphs) > 1
    return [_headline(each, named) for each in report.working_graphs[-_MOST_HEADLINES:]]


def _fusion_verdict(graphs: list[GraphReport]) -> list[Line]:
    fusions = [fusion for graph in graphs for fusion in graph.findings.fusions]
    absorbed = sum(len(fusion.absorbed) for fusion in fusions)
    text = plural(len(fusions), "fused node")
    if not fusions:
        nodes = sum(len(graph.findings.graph.nodes) for graph in graphs)
        ops = sum(graph.ops.total() for graph in graphs)
        text = f"{plural(nodes, 'node')} with {plural(ops, 'compute op')}, none fused or clustered"
    text += f" took in {plural(absorbed, 'op')}" if absorbed else ""
    fused = Line("verdict", text + (f", in {len(graphs)} graphs." if len(graphs) > 1 else "."))
    if faults := sum(len(graph.never_run) + len(graph.not_in_graph) for graph in graphs):
        return [
            Line("bad", f"The execution order and the graph disagree on {plural(faults, 'kernel')}."),
            fused,
        ]
    return [fused]


def _headline(graph: GraphReport, named: bool) -> Line:
    findings, coverage, clusters = graph.findings, graph.coverage, plural(len(graph.clusters), "cluster")
    lead = f"Graph {findings.compiled.id}: " if named else ""
    if coverage is None:
        unsettled = "The dump stops before clustering is final, so it does not show what was accelerated."
        closed = f"{clusters}, but the dump does not show all that is inside."
        return Line(
            "verdict", lead + (closed if findings.compiled.settled else unsettled), findings.compiled.id
        )
    ops = plural(coverage.total, "compute op")
    if not coverage.total:
        return Line("verdict", f"{lead}There is no compute op to accelerate.", findings.compiled.id)
    if not coverage.accelerated:
        return Line("bad", f"{lead}Nothing was accelerated: 0 of {ops}.", findings.compiled.id)
    if coverage.accelerated == coverage.total:
        return Line("good", f"{lead}Fully accelerated: 100% of {ops}, in {clusters}.", findings.compiled.id)
    # Rounding must not turn "nearly" into "all" or "none".
    share = f"{coverage.accelerated:,} of {ops} ({min(99, max(1, round(coverage.percent)))}%)"
    return Line("verdict", f"{lead}Partly accelerated: {share}, in {clusters}.", findings.compiled.id)
