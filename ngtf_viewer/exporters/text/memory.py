"""The report's section on memory."""

from collections.abc import Mapping

from ngtf_viewer.analysis.advice.finding import Place
from ngtf_viewer.analysis.advice.memory import donatable_names
from ngtf_viewer.analysis.answers.kernels import KernelSummary
from ngtf_viewer.analysis.answers.memory import LiveGroup, bytes_by_use
from ngtf_viewer.analysis.answers.report import GraphReport
from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER
from ngtf_viewer.exporters.text.kernel_words import describe_kernel
from ngtf_viewer.exporters.text.lines import Row, Section, item
from ngtf_viewer.model import Buffer, Memory, MemoryUse
from ngtf_viewer.words import Listed, byte_size

_USES = {MemoryUse.BACKWARD: "backward pass", MemoryUse.RECOMPUTED: "recomputed activations"}
# The short report leaves out what has less than this share of the memory.
_SMALL_SHARE = 0.001


def memory_sections(graph: GraphReport, most: int, brief: bool) -> list[Section]:
    if not (summary := graph.kernels) or not (memory := summary.memory):
        return []
    least = memory.peak_bytes * _SMALL_SHARE * brief
    forward_path = graph.findings.users_graph.vocabulary.forward_path
    is_training = any(forward_path(op.node.label) for op in graph.findings.ops)
    words = {use: _USES.get(use, use.value) for use in MemoryUse}
    words[MemoryUse.STATE] = "optimiser and other state" if is_training else "state"
    sections = [
        Section("Memory", [_peak_row(summary, memory, least, words)]),
        _live_section(summary, most, least, words),
    ]
    if not brief and memory.donatable:
        size = byte_size(memory.donatable_bytes)
        title = f"Returned updated, so they could be donated: {size} of {donatable_names(memory)}"
        sections.append(Section(title, memory.donatable, row_of=lambda each: _buffer_row(graph, each)))
    if not brief or not summary.live:
        buffers = [each for each in memory.buffers if each.size_bytes >= least]
        title = "The largest buffers, which need not be alive at once"
        sections.append(Section(title, buffers, most, "buffers", lambda e: _buffer_row(graph, e), "buffers"))
    return sections


def _peak_row(summary: KernelSummary, memory: Memory, least: float, words: Mapping[MemoryUse, str]) -> Row:
    """Return the row on peak memory, divided by use, or by allocation if the live values are unknown."""
    uses = [(words[use], size) for use, size in bytes_by_use(summary.live).most_common()]
    parts = sorted(memory.parts._asdict().items(), key=lambda pair: -pair[1]) if memory.parts else []
    named = [f"{name} {byte_size(size)}" for name, size in uses or parts if size > least]
    peak = f"{byte_size(memory.peak_bytes)} at its peak"
    if uses:
        alive = byte_size(sum(size for _, size in uses))
        return item(
            peak,
            f", {alive} in use" * (not peak.startswith(alive)),
            ": ",
            Listed(named, 4, more=lambda _: ", …"),
        )
    return item(peak + (f" ({', '.join(named)})" if named else ", with inputs and outputs"))


def _live_section(summary: KernelSummary, most: int, least: float, words: Mapping[MemoryUse, str]) -> Section:
    total = summary.peak_bytes

    def live_row(group: LiveGroup) -> Row:
        size, share = byte_size(group.size_bytes), f"{group.size_bytes / total:.0%}"
        place = Place(None if group.layer == NO_LAYER else group.layer, group.source)
        name = words[group.use] + place.after(" of ")
        cells = ("Alive at the peak", name), ("Size", size), ("Share", share)
        return item(f"{size:>8} {share:>4}  ", name, node=group.op, cells=cells)

    return Section("", [each for each in summary.live if each.size_bytes > least], most, "groups", live_row)


def _buffer_row(graph: GraphReport, buffer: Buffer) -> Row:
    size, shape, holder = buffer
    kernel = next((each for each in graph.findings.kernels if each.name == holder), None)
    what = (": ", *describe_kernel(graph, kernel)) if kernel else ()
    node = next(iter(kernel.origins), None) if kernel else None
    return item(f"{byte_size(size)}, {shape}, {holder}", *what, node=node)
