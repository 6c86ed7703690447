"""Words for one kernel, and for an amount of work."""

from collections.abc import Sequence

from ngtf_viewer.analysis.answers.report import GraphReport
from ngtf_viewer.analysis.provenance.shares import Work
from ngtf_viewer.model import Kernel, KernelKind
from ngtf_viewer.words import Listed, Text, byte_size, flop_count, shorten

_NAME_WIDTH = 56


def listed_ops(graph: GraphReport, names: Sequence[str], most: int) -> Listed:
    return Listed(names, most, lambda name: shorten(graph.findings.label_of(name), _NAME_WIDTH))


def describe_kernel(graph: GraphReport, kernel: Kernel) -> Text:
    """Say what a kernel does in the user's terms: its ops, its library and its line."""
    own = graph.findings.users_graph
    # The first op is the one that is shown, so conversions go last, and then the ops that do no work in it.
    ops = sorted(
        kernel.origins, key=lambda e: e in own.nodes and own.vocabulary.is_conversion_op(own.nodes[e].op)
    )
    ops.sort(key=kernel.idle_origins.__contains__)
    what: Text = (listed_ops(graph, ops, 1) if ops else "no op of yours",)
    if kernel in graph.findings.compiled.loose_kernels:
        what = ("its ops are unknown",)
    if kernel.kind is KernelKind.COPY:
        what = ("a copy for ", *what) if kernel.origins else ("a copy",)
    return *what, f", in {kernel.library}" * bool(kernel.library), *(f", {e}" for e in kernel.sources[:1])


def describe_work(work: Work, time_us: float | None) -> str:
    """Give the arithmetic and the bytes, or with a time the rates that were reached."""
    flops, moved = work
    if not time_us:
        parts = [flop_count(flops) if flops else "", f"{byte_size(moved)} moved" if moved else ""]
    else:
        parts = [
            f"{flop_count(flops)} at {flop_count(flops / time_us * 1e6)}/s" if flops else "",
            f"{byte_size(round(moved / time_us * 1e6))}/s" if moved else "",
        ]
    return ", ".join(filter(None, parts))


def main_rate(work: Work, time_us: float) -> str:
    """Give one rate: of arithmetic where there is more than one operation a byte, and otherwise of bytes."""
    if (work.flops or 0) > (work.bytes or 0):
        return f"{flop_count((work.flops or 0) / time_us * 1e6)}/s"
    return describe_work(Work(0, work.bytes), time_us)
