"""The report's sections on the kinds of kernels, and on collectives."""

from collections import Counter

from ngtf_viewer.analysis.advice.finding import main_op, place_of
from ngtf_viewer.analysis.answers.kernels import KernelSummary
from ngtf_viewer.analysis.answers.report import GraphReport
from ngtf_viewer.exporters.text.kernel_words import listed_ops
from ngtf_viewer.exporters.text.lines import Row, Section, item, row
from ngtf_viewer.model import Kernel, KernelKind
from ngtf_viewer.words import Listed, byte_size, duration, plural, tallied


def kernel_section(graph: GraphReport, most: int, with_ops: bool) -> Section:
    """Return the section on kinds of kernels.

    `with_ops` adds what became of single ops, which rarely calls for a change.
    """
    summary = graph.kernels
    rows = _kind_rows(graph, summary, most) if summary else []
    rows += _op_rows(graph, summary, most) if summary and with_ops else []
    return Section("Kernels", rows, optional_as="the kinds of kernels")


def collective_section(graph: GraphReport, most: int) -> Section:
    def size_of(kernel: Kernel) -> int:
        return (kernel.cost and kernel.cost.result_bytes) or 0

    def collective_row(kernel: Kernel) -> Row:
        place, size = place_of(graph.findings, main_op(kernel)), size_of(kernel)
        facts = [kernel.op + f" of {byte_size(size)}" * bool(size)]
        facts += [duration(kernel.time_us)] if kernel.time_us else []
        # A compiler may combine the collectives of many layers' gradients.
        count = len(graph.findings.layers_of(kernel))
        purpose = f", for {count:,} layers" if count > 2 else place.after(", for ")
        return item(kernel.name, f": {', '.join(facts)}{purpose}", node=place.op)

    summary = graph.kernels
    kernels = summary.of_kind(KernelKind.COLLECTIVE) if summary else []
    kernels.sort(key=lambda each: (-(each.time_us or 0), -size_of(each)))
    title = f"{plural(len(kernels), 'collective')}: {byte_size(sum(map(size_of, kernels)))} a run"
    if summary and summary.time_us:
        title += f", {sum(each.time_us or 0 for each in kernels) / summary.time_us:.0%} of the time"
    return Section(title, kernels, most, "collectives", collective_row)


def _kind_rows(graph: GraphReport, summary: KernelSummary, most: int) -> list[Row]:
    def cost(kernels: list[Kernel]) -> str:
        time = sum(each.time_us or 0 for each in kernels)
        return f", {time / summary.time_us:.0%} of the time" if summary.time_us else ""

    rows = []
    if calls := summary.of_kind(KernelKind.LIBRARY):
        libraries = tallied(Counter(str(each.library) for each in calls), 4)
        rows.append(item(f"{plural(len(calls), 'library call')} (", libraries, f"){cost(calls)}"))
    if loops := summary.of_kind(KernelKind.GENERATED):
        fused = sum(len(each.origins) > 1 for each in loops)
        rows.append(item(f"{plural(len(loops), 'generated loop')} ({fused:,} of several ops){cost(loops)}"))
    if copies := summary.of_kind(KernelKind.COPY):
        # A copy that is fused with other work names that work too, so only the others tell a cause.
        causes = list(dict.fromkeys(each.origins[0] for each in copies if len(each.origins) == 1))
        below = [row("detail", "for ", listed_ops(graph, causes, min(most, 2)))] if causes else []
        if fused := sum(len(each.origins) > 1 for each in copies):
            below.append(row("detail", f"{fused:,} of them fused with other work"))
        noun = "copy or layout change" if len(copies) == 1 else "copies or layout changes"
        text = f"{len(copies):,} {noun} that the compiler added{cost(copies)}"
        rows.append(item(text, node=next(iter(causes), None), below=below))
    for kind, noun in ((KernelKind.COLLECTIVE, "collective"), (KernelKind.OTHER, "other kernel")):
        if kernels := summary.of_kind(kind):
            ops = tallied(Counter(each.op for each in kernels), 4)
            rows.append(item(f"{plural(len(kernels), noun)} (", ops, f"){cost(kernels)}"))
    return rows


def _op_rows(graph: GraphReport, summary: KernelSummary, most: int) -> list[Row]:
    rows, few = [], min(most, 2)
    if alone := [each.origins[0] for each in summary.alone]:
        lead = f"{plural(len(alone), 'op')} stayed alone"
        rows.append(item(lead, ", with nothing fused in: ", listed_ops(graph, alone, few), node=alone[0]))
    if summary.recomputed:
        copied = [
            row("detail", listed_ops(graph, [op], 1), f", in {n:,}", node=op) for op, n in summary.recomputed
        ]
        text = f"{plural(len(copied), 'op')} computed again in many kernels, rather than stored"
        rows.append(item(text, below=[Section("", copied, 1, "ops")]))
    if gone := summary.without_kernel:
        lead = f"{plural(len(gone), 'op')} with no instruction left"
        rows.append(item(lead, ": ", listed_ops(graph, gone, few), node=gone[0]))
    layers = [] if summary.time_us else [each for each in graph.findings.layers if each.kernels and each.ops]
    if len(layers) > 1:
        layers.sort(key=lambda each: -len(each.kernels))
        rows.append(
            item("By layer: ", Listed(layers, most, lambda each: f"{each.name} {len(each.kernels):,}"))
        )
    return rows
