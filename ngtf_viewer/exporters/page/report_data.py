"""The report beside each graph, and its layers."""

from collections.abc import Container, Sequence
from dataclasses import replace

from ngtf_viewer.analysis.advice.ranking import what_to_change
from ngtf_viewer.analysis.answers.report import GraphReport, Report
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.verdict import Standing
from ngtf_viewer.exporters.page.columns import Json
from ngtf_viewer.exporters.page.placements import outside_placement
from ngtf_viewer.exporters.text.advice import advice_section
from ngtf_viewer.exporters.text.layers import layer_notes
from ngtf_viewer.exporters.text.lines import Block, Section, item, row
from ngtf_viewer.exporters.text.report import MOST_ITEMS, graph_blocks, graph_heading, questions_section
from ngtf_viewer.exporters.text.traced import break_section
from ngtf_viewer.exporters.text.verdict import failure_row, headline, verdict_blocks

_MOST_OTHER_GRAPHS = 4


def graph_report(report: Report, graph: GraphReport, follows_alarm: bool = False) -> list[Block]:
    """Return the report on this graph alone, then a link to each other graph that does work."""
    dump, findings, working = report.dump, graph.findings, report.working_graphs
    recompiles = [e for e in report.recompiles if e.graph == findings.compiled.id or graph is working[0]]
    blocks = verdict_blocks(replace(report, working_graphs=[graph], recompiles=recompiles))
    if dump.failure:
        blocks[0] = failure_row(report, dump.failure)  # It may have been in another graph.
    elif len(report.graphs) > 1 and isinstance(blocks[0], Section):
        blocks[0] = first = blocks[0].row_of(graph)
        is_idle = graph not in working
        lead = f"Graph {findings.compiled.id}{' only sets up.' if is_idle and findings.is_setup else ':'} "
        first.style, first.text = "verdict" if is_idle else first.style, (lead, *first.text)
    if not dump.disabled and not (dump.gaps and findings.is_setup):
        # After a failed comparison, it would be wrong to say that nothing stands out.
        is_advised = graph is working[0] and (not follows_alarm or what_to_change(report))
        if is_advised and (advice := advice_section(report)).rows:
            # The page puts its table of layers before the first heading, and this belongs above that.
            blocks += [row("note", f"{advice.title}:"), *advice.rows]
        blocks += [break_section(replace(report, working_graphs=[graph], graphs=[graph]), brief=False)]
        blocks += [graph_heading(graph, True), *graph_blocks(graph, MOST_ITEMS, brief=True, is_page=True)]
    links = [
        item(
            f"Graph {each.findings.compiled.title}", f": {headline(each)[1]}", graph=each.findings.compiled.id
        )
        for each in working
        if each is not graph
    ]
    return [*blocks, questions_section(report), Section("Other graphs", links, _MOST_OTHER_GRAPHS, "graphs")]


def layers_data(graph: GraphReport) -> Json:
    """Return the table of layers. web/types.js describes it."""
    findings, rows = graph.findings, []
    idle = set(findings.idle_clusters)
    for layer in findings.layers:
        accelerated = findings.accelerated(layer.ops)
        not_run = findings.accelerated(op for op in layer.ops if any(n.cluster in idle for n in op.targets))
        clustered = sum(all(node.cluster is not None for node in op.targets) for op in layer.ops)
        counts = [len(layer.ops), accelerated, clustered - accelerated]
        kernels = findings.kernel_count(layer.kernels)
        rows.append([layer.name, *counts, layer.clusters, kernels, layer.time_us, not_run, layer.work.flops])
    unproven = set(findings.verdict.clusters_that_are(Standing.CLUSTERED))
    has_run = idle and findings.verdict.clusters_that_are(Standing.ACCELERATED)
    placed = "clustered" if (unproven - idle if has_run else unproven) else "accelerated"
    return {
        "rows": rows,
        "placed": placed
        if graph.coverage and not (graph.function or graph.findings.graph.vocabulary.is_traced)
        else None,
        "outside": outside_placement(graph.findings),
        "notes": list(layer_notes(graph)),
    }


def layer_of_nodes(findings: Findings) -> dict[str, str]:
    """Return the layer of each of the user's ops, and of each node that does the work of one."""
    layer_of, place = findings.layer_of, findings.layer_places.__getitem__
    return {
        name: max((layer_of[op] for op in ops), key=place) for name, ops in findings.origins.items()
    } | layer_of


def fused_layers(
    findings: Findings, names: Sequence[str], shown: Container[str]
) -> list[tuple[str, list[int]]]:
    """Return each layer that is visible only inside other nodes, with the indexes of those nodes."""
    found: dict[str, dict[int, None]] = {}
    origins, layer_of = findings.origins, findings.layer_of
    if any(layer.ops and layer.name not in shown for layer in findings.layers):
        for place, name in enumerate(names):
            for layer in (layer_of[op] for op in origins.get(name, ())):
                if layer not in shown:
                    found.setdefault(layer, {})[place] = None
    return [(layer, list(places)) for layer, places in found.items()]
