"""The report in words: the verdict first, then each graph that does real work."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from ngtf_viewer.analysis.answers.report import GraphReport, Report
from ngtf_viewer.exporters.text import placement
from ngtf_viewer.exporters.text.advice import advice_section
from ngtf_viewer.exporters.text.costs import cost_sections, timing_rows, work_rows
from ngtf_viewer.exporters.text.kernels import collective_section, kernel_section
from ngtf_viewer.exporters.text.layers import layer_rows
from ngtf_viewer.exporters.text.lines import Block, Row, Section, item, row, short_name, short_names
from ngtf_viewer.exporters.text.memory import memory_sections
from ngtf_viewer.exporters.text.traced import break_section, eager_time_rows, graph_section
from ngtf_viewer.exporters.text.verdict import first_of_each_function, verdict_blocks
from ngtf_viewer.model import Basis, Fusion, Role, TensorSpec
from ngtf_viewer.words import Listed, Text, plain, plural, tallied

_MOST_GRAPHS = 3
MOST_ITEMS = 4
_MAX_SHARED_SCOPE = 16


def report_blocks(report: Report, brief: bool = True, by_layer: bool = False) -> list[Block]:
    """Return the whole report.

    With `by_layer`, each graph gets its table of layers in place of the other sections.
    """
    blocks, working = verdict_blocks(report, brief), report.working_graphs
    blocks += [] if by_layer else [advice_section(report), break_section(report, brief)]
    everything = list(dict.fromkeys(working + report.graphs))
    shown = first_of_each_function(working)[:_MOST_GRAPHS] if brief else everything
    if brief and all(each.is_traced or (each.function and each.kernels) for each in shown):
        shown = shown[:1]  # One function's kernels fill the screen. The verdict has a line for each.
    if brief and report.dump.gaps:
        shown = [each for each in shown if not each.findings.is_setup]  # The model's own graph is missing.
    # A brief report should fit a screen, so several graphs share the room.
    most = max(2, MOST_ITEMS + 1 - len(shown))
    for each in shown if by_layer or not report.dump.disabled else ():
        body: Sequence[Block] = layer_rows(each) if by_layer else graph_blocks(each, most, brief)
        # Of a log alone, the verdict may have all that there is to say.
        has_nodes = each.findings.graph.nodes and not each.is_traced
        if has_nodes or any(isinstance(e, Row) or e.rows for e in body):
            blocks += [graph_heading(each, brief), *body]
    if rest := [each for each in everything if each not in shown and not _is_only_a_summary(each)]:
        blocks.append(row("heading", "Also: graph ", Listed(rest, 2, _one_line)))
    return [*blocks, questions_section(report)]


def _is_only_a_summary(graph: GraphReport) -> bool:
    return graph.findings.compiled.is_summarised and not graph.findings.graph.nodes


def graph_heading(graph: GraphReport, brief: bool) -> Row:
    """Return a graph's heading, with its purpose unless its name says enough."""
    findings = graph.findings
    is_named = brief and findings.compiled.name and not findings.is_setup and not findings.signature
    if is_named or graph.is_traced or not (findings.graph.nodes or findings.is_setup):
        return row("heading", f"Graph {findings.compiled.title}")
    purpose = (e if isinstance(e, str) else replace(e, words_of=short_name) for e in graph.findings.purpose)
    return row("heading", f"Graph {graph.findings.compiled.title}: ", *purpose)


def questions_section(report: Report) -> Section:
    rows = []
    for switch, questions in groupby(sorted(report.questions, key=lambda each: each[1]), lambda e: e[1]):
        asked = ", and ".join(each.question for each in questions)
        rows.append(item(f"{asked[0].upper()}{asked[1:]}: rerun with {switch}"))
    return Section("Not in this dump", rows)


def _one_line(graph: GraphReport) -> str:
    compiled = graph.findings.compiled
    size = plural(len(graph.findings.graph.nodes), "node")
    size += f", {plural(len(graph.clusters), 'cluster')}" if graph.clusters else ""
    if (graph.function or graph.is_traced) and graph.kernels:
        size = plural(len(graph.kernels.kernels), "kernel")
    name = compiled.name or plain(graph.findings.purpose)
    name += f" in {compiled.process}" if graph.is_traced and compiled.process else ""
    return f"{compiled.id} ({name}, {size})"


def graph_blocks(graph: GraphReport, most: int, brief: bool, is_page: bool = False) -> list[Block]:
    """Return the report on one graph. The page gets more rows, and has its own table of layers."""
    findings, compute, few = graph.findings, graph.ops, most - 1
    kernels = [
        *cost_sections(graph, few, brief and not is_page, with_layers=not is_page),
        collective_section(graph, few),
        *memory_sections(graph, few, brief),
        kernel_section(graph, few, with_ops=is_page or not brief),
    ]
    ops = [item("Ops: ", tallied(compute, 6))] if compute else []
    devices = max((each.facts.device_count for each in graph.clusters), default=1)
    work = [item(f"On {devices:,} devices; figures are per device")] * (devices > 1)
    work += work_rows(graph) + timing_rows(graph)
    if graph.function:
        # It has no host and no other cluster, so only its kernels matter.
        facts = (text for each in graph.clusters for text in placement.run_facts(graph, each))
        ops = [] if brief and graph.kernels and not is_page else ops
        return [*ops, *work, *(item(text[0].upper() + text[1:]) for text in facts), *kernels]
    if graph.is_traced:
        ops = [] if brief and not is_page else ops
        graphs = graph_section(graph, most + 1)
        return [*ops, *work, *eager_time_rows(graph), graphs, *_remark_sections(graph, most), *kernels]
    apart = ", ".join(plural(count, kind) for kind, count in graph.apart.most_common())
    counts = f"{plural(len(findings.graph.nodes), 'node')}: {plural(compute.total(), 'compute op')}"
    rows = [item(counts + (f"; apart from those, {apart}" if apart else ""))] * bool(findings.graph.nodes)
    if functions := findings.compiled.final.graph.functions:
        inside = plural(sum(len(body.nodes) for body in functions.values()), "node")
        rows.append(item(f"The file has {plural(len(functions), 'function')}, with {inside}"))
    # Speeding up what runs only once is of little use, so only a full report predicts that.
    predictions = [] if brief and findings.is_setup else placement.what_if_rows(graph)
    return [
        *rows,
        *([] if graph.clusters else ops),
        *work,
        Section("Signatures", _signature_rows(graph, 2 * most), most, "signatures"),
        Section("Devices", _device_rows(graph), 2 * most, "devices"),
        *placement.host_sections(graph, most + 2, brief and not is_page),
        Section("What if (a prediction)", predictions, most - 1, "ops"),
        placement.cluster_section(graph, most, brief),
        Section(
            "Why clusters did not merge",
            placement.split_rows(graph),
            most // 2,
            "pairs",
            optional_as="why clusters did not merge",
        ),
        *_remark_sections(graph, most + 2),
        _fusion_section(graph, most - 1 if graph.clusters else 3 * most),
        *kernels,
        *_order_sections(graph, most),
    ]


def _remark_sections(graph: GraphReport, most: int) -> list[Section]:
    sections: dict[str, list[Row]] = {}
    for topic, text, nodes, _ in graph.findings.compiled.remarks:
        examples: Text = (" (", short_names(list(map(graph.findings.label_of, nodes))), ")") if nodes else ()
        node = next((name for name in nodes if name in graph.findings.graph.nodes), None)
        sections.setdefault(topic, []).append(item(text, *examples, node=node))
    return [Section(topic, rows, most, "lines") for topic, rows in sections.items()]


def _signature_rows(graph: GraphReport, most: int) -> list[Row]:
    def tensors(word: str, specs: tuple[TensorSpec, ...], noun: str) -> Section:
        texts = (f"{word} {each.name}: {each.dtype or 'unknown type'}, {_shape(each)}" for each in specs)
        return Section("", [row("detail", text) for text in texts], most, noun)

    signatures, chosen = graph.findings.whole_graph.signatures, graph.findings.signature
    return [
        item(
            each.name,
            " (shown here; choose another with --signature)" * (each is chosen and len(signatures) > 1),
            below=[tensors("takes", each.inputs, "inputs"), tensors("gives", each.outputs, "outputs")],
        )
        for each in sorted(signatures, key=lambda each: each is not chosen)
    ]


def _shape(tensor: TensorSpec) -> str:
    if tensor.shape.dims is None:
        return "any shape" if tensor.dtype else "unknown shape"
    return str(tensor.shape)


def _device_rows(graph: GraphReport) -> list[Row]:
    rows = []
    for device, nodes in graph.devices.items():
        compute = [node.name for node in nodes if node.role is Role.COMPUTE]
        examples: Text = (" (", short_names(list(map(graph.findings.users_label, compute))), ")")
        counts = f": {plural(len(nodes), 'node')}, with {plural(len(compute), 'compute op')}"
        rows.append(
            item(device, counts, *(examples if compute else ()), node=next(iter(compute), nodes[0].name))
        )
    return rows


def _fusion_section(graph: GraphReport, most: int) -> Section:
    def fusion_row(fusion: Fusion) -> Row:
        name, op, absorbed, basis = fusion
        label_of = graph.findings.label_of
        members = list(map(label_of, absorbed)) or graph.findings.graph.nodes[name].fused_ops or ()
        note = " (inferred)" * (basis is Basis.INFERRED)
        note = note if absorbed else ", " * bool(members) + "not traced to your nodes"
        text = Listed(_without_long_scope(members), 6, short_name), note
        cells = ("Node", label_of(name)), ("Op", op)
        return item(label_of(name), f" ({op}): ", *text, node=name, cells=cells, caption=text)

    optional_as = "the fusions" if graph.clusters else ""
    return Section("Fused", graph.findings.fusions, most, "fusions", fusion_row, optional_as)


def _without_long_scope(names: Sequence[str]) -> list[str]:
    """Leave out a long scope that all the names share, such as the model's."""
    shared = os.path.commonprefix(list(names)).rpartition("/")[0]
    is_long = len(names) > 1 and len(shared) > _MAX_SHARED_SCOPE
    return [f"…{name.removeprefix(shared)}" if is_long else name for name in names]


def _order_sections(graph: GraphReport, most: int) -> list[Section]:
    order, nodes = graph.findings.compiled.run_order, graph.findings.compiled.expected_kernels
    if order is None:
        return []

    def fault(lead: str, name: str) -> Row:
        node = nodes.get(name, name)
        return item(lead, f": {name}", f" ({node} in the last pass)" * (node != name), node=nodes.get(name))

    faults = [fault("in the graph, but never run", name) for name in graph.never_run]
    faults += [fault("run, but not in the graph", name) for name in graph.not_in_graph]
    agreed = [row("note", f"{plural(len(order), 'kernel')} ran; the order and the graph agree")]
    ran = [item(f"{place}. {name}", node=nodes.get(name)) for place, name in enumerate(order)]
    return [
        Section("Execution order", faults or agreed, 4 * most, "kernels"),
        Section("", ran, 2 * most, "kernels"),
    ]
