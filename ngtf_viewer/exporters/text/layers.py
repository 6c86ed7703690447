"""The table of layers."""

from collections.abc import Iterator

from ngtf_viewer.analysis.answers.report import GraphReport
from ngtf_viewer.analysis.provenance.layers import Layer
from ngtf_viewer.exporters.text.lines import Row, item, row, short_name, table
from ngtf_viewer.words import byte_size, duration, flop_count, some


def layer_rows(graph: GraphReport) -> list[Row]:
    """Return a row per layer. A column is left out if the dump says nothing for it."""
    layers = graph.findings.layers
    if not layers:
        return [row("note", "The dump shows no compute op of yours.")]
    kernels = (graph.findings.kernel_count(layer.kernels) for layer in layers)
    columns = {
        "Layer": [short_name(layer.name) for layer in layers],
        "Ops": [f"{len(layer.ops):,}" for layer in layers],
        "Accelerated": [
            f"{graph.findings.accelerated(layer.ops):,}" if graph.coverage and layer.ops else ""
            for layer in layers
        ],
        "Clusters": [some(layer.clusters) for layer in layers],
        "Kernels": [f"{count:,}" if count else "" for count in kernels],
        "Arithmetic": [flop_count(layer.work.flops) if layer.work.flops else "" for layer in layers],
        "Moved": [byte_size(layer.work.bytes) if layer.work.bytes else "" for layer in layers],
        "Time": list(map(_time, layers)),
        "Rate": list(map(_rate, layers)),
    }
    header, *texts = table(
        {title: cells for title, cells in columns.items() if any(cells)}, {"Layer", "Clusters"}
    )
    return [row("note", header), *map(item, texts), *(row("note", text) for text in layer_notes(graph))]


def layer_notes(graph: GraphReport) -> Iterator[str]:
    """Say why the table's counts differ from the verdict's, and why times are missing."""
    layers = graph.findings.layers
    if (total := len(graph.findings.ops)) != graph.ops.total() and not graph.function:
        yield f"These are your {total:,} ops that run, which the compiler made into {graph.ops.total():,}."
    if len({layer.is_timed for layer in layers if layer.ops or layer.share.time_us}) > 1:
        yield "A layer has a time only if the dump shows the time of all its ops."
    # A part of a kernel that several layers share is no measurement.
    own = {e.name: e.share.time_us - e.share.shared_time_us for e in layers if not e.is_timed}
    if partly := [f"{duration(time)} of {name}" for name, time in own.items() if round(time)]:
        yield f"The time not attributed includes {some(partly)}."
    if graph.findings.has_closed_clusters:
        yield "The ops inside the clusters are left out, since the dump does not show them."


def _time(layer: Layer) -> str:
    if layer.time_us is None:
        return ""
    return duration(layer.time_us) + (
        f" ({duration(layer.share.shared_time_us)} shared)" if round(layer.share.shared_time_us) else ""
    )


def _rate(layer: Layer) -> str:
    flops, time = layer.work.flops, layer.time_us
    return f"{flop_count(flops / time * 1e6)}/s" if flops and time else ""
