"""The report in words: the verdict first, then each graph that does real work."""

from collections import Counter
from itertools import groupby

from ngtf_viewer.analysis.report import ClusterSummary, GraphReport, Report
from ngtf_viewer.exporters.lines import Line, first_lines
from ngtf_viewer.exporters.verdict_text import verdict_lines
from ngtf_viewer.model import Edge, Role, cluster_title
from ngtf_viewer.words import duration, plural, shorten, some, tally

_SPLIT_WORDS = {
    "STATICINPUT": "the later one needs a value of the earlier one at compile time",
    "DEADNESS": "they run under different control-flow conditions",
    "PATHEXISTS": "another path between them leaves both, so merging would make a cycle",
    "BACKEND": "they run on different backends",
}
_MOST_ITEMS = 4
_NAME_WIDTH = 48


def report_lines(report: Report, brief: bool = True) -> list[Line]:
    lines = verdict_lines(report)
    working = report.working_graphs
    # A brief report should fit a screen, so several graphs share the room.
    most = max(2, _MOST_ITEMS + 1 - len(working)) if brief else None
    for each in [] if report.dump.disabled else working if brief else report.graphs:
        lines += _graph_lines(each, most)
    if setup := [each for each in report.graphs if each.study.is_setup and each not in working and brief]:
        described = (f"{each.study.compiled.id} ({_one_line(each)})" for each in setup)
        lines.append(Line("heading", f"Also: graph {some(described)}"))
    if report.questions:
        lines.append(Line("heading", "Not in this dump"))
    for switch, questions in groupby(
        sorted(report.questions, key=lambda each: each[1]), lambda each: each[1]
    ):
        asked = ", and ".join(each.question for each in questions)
        lines.append(Line("item", f"{asked[0].upper()}{asked[1:]}: rerun with {switch}"))
    return lines


def _names(names: list[str], most: int = 3) -> str:
    while most > 1 and sum(map(len, names[:most])) > _NAME_WIDTH + 12:
        most -= 1
    return some((shorten(name, _NAME_WIDTH) for name in names), most)


def _one_line(graph: GraphReport) -> str:
    clusters = f", {plural(len(graph.clusters), 'cluster')}" if graph.clusters else ""
    return f"{graph.study.purpose}, {plural(len(graph.study.graph.nodes), 'node')}{clusters}"


def _graph_lines(graph: GraphReport, most: int | None) -> list[Line]:
    study = graph.study
    compute = Counter(node.op for node in study.graph if node.role is Role.COMPUTE and not node.encapsulates)
    apart = ", ".join(plural(count, kind) for kind, count in graph.apart.most_common())
    counts = f"{plural(len(study.graph.nodes), 'node')}: {plural(compute.total(), 'compute op')}"
    lines = [
        Line("heading", f"Graph {study.compiled.id}: {shorten(study.purpose, 100)}"),
        Line("item", counts + (f"; apart from those, {apart}" if apart else "")),
    ]
    if functions := study.compiled.final.graph.functions:
        inside = plural(sum(len(body.nodes) for body in functions.values()), "node")
        lines.append(Line("item", f"{plural(len(functions), 'function')}, with {inside}"))
    if compute and not graph.clusters:
        lines.append(Line("item", f"Ops: {tally(compute, 6)}"))
    sections = {
        "On the host": first_lines(_host_lines(graph), most and most + 2, "kinds of op"),
        "What if (a prediction)": first_lines(_what_if_lines(graph), most and most - 1, "ops"),
        "Clusters": first_lines(_cluster_lines(graph, most), most, "clusters"),
        "Why clusters did not merge": first_lines(_split_lines(graph), most and most // 2, "pairs"),
        "Fused": first_lines(
            _fusion_lines(graph), most and (most - 1 if graph.clusters else 4 * most), "fusions"
        ),
        "Execution order": _order_lines(graph, most),
    }
    for title, section in sections.items():
        lines += [Line("heading", title), *section] if section else []
    return [line._replace(graph=study.compiled.id) for line in lines]


def _cluster_lines(graph: GraphReport, most: int | None) -> list[Line]:
    def tensors(edges: dict[Edge, None]) -> str:
        nodes = graph.study.graph.nodes
        state = (Role.VARIABLE, Role.VARIABLE_ACCESS, Role.CONSTANT)
        ordered = sorted(edges, key=lambda edge: edge.source in nodes and nodes[edge.source].role in state)
        return (
            _names([str(Edge(graph.study.users_name(source), port)) for source, port in ordered], 2)
            or "nothing"
        )

    clusters, lines = graph.clusters, []
    if most and len(clusters) > most + 1:
        clusters = sorted(clusters, key=lambda each: (-(each.facts.time_us or 0), -len(each.members)))
    for each in clusters:
        content = f"{plural(len(each.members), 'node')} ({tally(each.ops)}) in {_names(each.scopes)}"
        text = f"{cluster_title(each.id)}: {content if each.members else 'its body was not dumped'}"
        lines.append(Line("item", text, cluster=each.id))
        crossing = (
            [f"takes {tensors(each.inputs)}; gives {tensors(each.outputs)}"]
            if each.inputs or each.outputs
            else []
        )
        lines += [Line("detail", text) for text in crossing + _times(each)]
    return lines


def _times(cluster: ClusterSummary) -> list[str]:
    facts, parts = cluster.facts, []
    if facts.time_us is not None:
        parts.append(f"{duration(facts.time_us)} in kernels")
    # The log counts whole milliseconds.
    if facts.compile_ms is not None:
        parts.append(f"{duration(facts.compile_ms * 1000) if facts.compile_ms else 'under 1 ms'} to compile")
    if facts.steady_ms is not None:
        parts.append(
            f"then {duration(facts.steady_ms * 1000) if facts.steady_ms >= 1 else 'under 1 ms'} a call"
        )
    return [", ".join(parts)] if parts else []


def _host_lines(graph: GraphReport) -> list[Line]:
    lines = []
    for verdict, op, names in graph.host if graph.study.compiled.settled else ():
        shown = _names([graph.study.users_name(name) for name in names])
        lines.append(Line("item", f"{verdict}: {len(names):,} {op} ({shown})", node=names[0]))
    return lines


def _split_lines(graph: GraphReport) -> list[Line]:
    lines, kept = [], graph.study.clusters
    for split, edges in sorted(graph.splits, key=lambda each: -sum(end in kept for end in each[0][:2])):
        pair = " and ".join(
            end if end in kept else f"{end} (dropped)" for end in (split.source, split.target)
        )
        why = "; ".join(_SPLIT_WORDS.get(reason, reason) for reason in split.reasons)
        lines.append(
            Line("item", f"{pair}: {why}", node=edges[0].target if edges else None, cluster=split.target)
        )
        if edges:
            ends = " → ".join(graph.study.users_name(name) for name in (edges[0].source, edges[0].target))
            more = f", and {plural(len(edges) - 1, 'more edge')}" if len(edges) > 1 else ""
            lines.append(Line("detail", f"at {ends}{more}"))
    return lines


def _what_if_lines(graph: GraphReport) -> list[Line]:
    now, held = len(graph.clusters), sum(len(each.members) for each in graph.clusters)
    examples = {group.op: group.names[0] for group in graph.host}
    lines = []
    for op, clusters, nodes in graph.what_if:
        if (clusters, nodes) != (now, held):
            gain = (
                f"join {now:,} clusters into {clusters:,}"
                if clusters < now
                else f"give {plural(clusters, 'cluster')}"
            )
            text = f"supporting {op} would {gain}, with {plural(nodes, 'node')} (now {held:,})"
            lines.append(Line("item", text, node=examples.get(op)))
    return lines


def _fusion_lines(graph: GraphReport) -> list[Line]:
    lines = []
    for name, op, absorbed in graph.study.fusions:
        members = absorbed or graph.study.graph.nodes[name].fused_ops or ()
        listed = some((shorten(member, _NAME_WIDTH) for member in members), 6)
        text = listed if absorbed else f"{listed}{listed and ', '}not traced to your nodes"
        lines.append(Line("item", f"{name} ({op}): {text}", node=name))
    return lines


def _order_lines(graph: GraphReport, most: int | None) -> list[Line]:
    order, nodes = graph.study.compiled.run_order, graph.study.compiled.kernels
    if order is None:
        return []

    def line(lead: str, name: str) -> Line:
        node = nodes.get(name, name)
        alias = f" ({node} in the last pass)" if node != name else ""
        return Line("item", lead + name + alias, node=nodes.get(name))

    faults = [line("in the graph, but never run: ", name) for name in graph.never_run]
    faults += [line("run, but not in the graph: ", name) for name in graph.not_in_graph]
    agreed = [Line("note", f"{plural(len(order), 'kernel')} ran; the order and the graph agree")]
    ran = [Line("item", f"{place}. {name}", node=nodes.get(name)) for place, name in enumerate(order)]
    return (first_lines(faults, most and 4 * most, "kernels") or agreed) + first_lines(
        ran, most and 2 * most, "kernels"
    )
