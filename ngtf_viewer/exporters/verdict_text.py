"""The report's first lines."""

from ngtf_viewer.analysis.report import GraphReport, Report
from ngtf_viewer.exporters.lines import Line
from ngtf_viewer.model import cluster_title
from ngtf_viewer.words import plural

_MOST_HEADLINES = 4


def verdict_lines(report: Report) -> list[Line]:
    dump, main = report.dump, report.working_graphs[-1]
    if failure := dump.failure:
        owners = (each for each in report.graphs if failure.cluster in each.study.clusters)
        graph_id = next(owners, main).study.compiled.id
        place = f" in {cluster_title(failure.cluster)}" if failure.cluster else ""
        place += f"{',' if place else ''} at node {failure.node}" if failure.node else ""
        headline = Line("bad", f"The run failed{place}.", graph_id, failure.node, failure.cluster)
        return [headline, Line("item", failure.message)]
    if dump.disabled:
        return [Line("bad", "The bridge was disabled, so nothing was accelerated.")]
    if not dump.makes_clusters:
        return _fusion_verdict(report.working_graphs)
    named = len(report.working_graphs) > 1
    return [_headline(each, named) for each in report.working_graphs[-_MOST_HEADLINES:]]


def _fusion_verdict(graphs: list[GraphReport]) -> list[Line]:
    fusions = [fusion for graph in graphs for fusion in graph.study.fusions]
    absorbed = sum(len(fusion.absorbed) for fusion in fusions)
    text = plural(len(fusions), "fused node")
    if not fusions:
        nodes = sum(len(graph.study.graph.nodes) for graph in graphs)
        text = f"{plural(nodes, 'node')}, none fused or clustered"
    text += f" took in {plural(absorbed, 'op')}" if absorbed else ""
    fused = Line("verdict", text + (f", in {len(graphs)} graphs." if len(graphs) > 1 else "."))
    if faults := sum(len(graph.never_run) + len(graph.not_in_graph) for graph in graphs):
        return [
            Line("bad", f"The execution order and the graph disagree on {plural(faults, 'kernel')}."),
            fused,
        ]
    return [fused]


def _headline(graph: GraphReport, named: bool) -> Line:
    study, coverage, clusters = graph.study, graph.coverage, plural(len(graph.clusters), "cluster")
    lead = f"Graph {study.compiled.id}: " if named else ""
    if coverage is None:
        unsettled = "The dump stops before clustering is final, so it does not show what was accelerated."
        closed = f"{clusters}, but the dump does not show all that is inside."
        return Line("verdict", lead + (closed if study.compiled.settled else unsettled), study.compiled.id)
    ops = plural(coverage.total, "compute op")
    if not coverage.total:
        return Line("verdict", f"{lead}There is no compute op to accelerate.", study.compiled.id)
    if not coverage.accelerated:
        return Line("bad", f"{lead}Nothing was accelerated: 0 of {ops}.", study.compiled.id)
    if coverage.accelerated == coverage.total:
        return Line("good", f"{lead}Fully accelerated: 100% of {ops}, in {clusters}.", study.compiled.id)
    # Rounding must not turn "nearly" into "all" or "none".
    share = f"{coverage.accelerated:,} of {ops} ({min(99, max(1, round(coverage.percent)))}%)"
    return Line("verdict", f"{lead}Partly accelerated: {share}, in {clusters}.", study.compiled.id)
