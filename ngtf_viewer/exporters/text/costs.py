"""The report's sections on where time and arithmetic go: by layer, by kernel and by source line."""

from ngtf_viewer.analysis.answers.kernels import KernelSummary, OpTypeTime, time_by_op_type
from ngtf_viewer.analysis.answers.report import GraphReport
from ngtf_viewer.analysis.provenance.layers import Layer
from ngtf_viewer.analysis.provenance.shares import UNKNOWN_WORK, Work, work_of
from ngtf_viewer.exporters.text.kernel_words import describe_kernel, describe_work, main_rate
from ngtf_viewer.exporters.text.lines import Row, Section, item
from ngtf_viewer.model import Evidence, Kernel
from ngtf_viewer.words import Text, byte_size, duration, flop_count, plain, plural, some


def cost_sections(graph: GraphReport, most: int, brief: bool, with_layers: bool) -> list[Section]:
    """Return the sections on cost, ranked by time with a profile and otherwise by arithmetic."""
    if not (summary := graph.kernels):
        return []
    if summary.time_us:
        return _time_sections(graph, summary, most, with_layers)
    return _arithmetic_sections(graph, summary, most, brief)[not with_layers :]


def _ranked(amount: str, share: float, column: str, name: Text, node: str | None, notes: list[Text]) -> Row:
    """Make one row of a ranking. `notes` follow the name, and empty ones are left out."""
    note = tuple(part for each in notes if plain(each) for part in ("; ", *each))[1:]
    cells = ("Name", plain(name)), (column, amount), ("Share", f"{share:.0%}")
    lead = f"{amount:>{8 if column == 'Time' else 11}} {share:4.0%}  "
    return item(lead, *name, ": " * bool(note), *note, node=node, cells=cells, caption=note)


def _first_op(layer: Layer) -> str | None:
    return layer.ops[0].node.name if layer.ops else None


def _name_and_note(graph: GraphReport, kernel: Kernel) -> tuple[Text, Text]:
    described = describe_kernel(graph, kernel)
    return (described, ()) if kernel.origins == (kernel.name,) else ((kernel.name,), described)


def _time_sections(graph: GraphReport, summary: KernelSummary, most: int, with_layers: bool) -> list[Section]:
    findings, total = graph.findings, summary.time_us

    def timed(time: float, name: Text, node: str | None, *notes: Text) -> Row:
        return _ranked(duration(time), time / total, "Time", name, node, list(notes))

    def layer_row(layer: Layer) -> Row:
        shared = layer.share.shared_time_us
        note = (f"{duration(shared)} in shared kernels",) if round(shared) else ()
        work = describe_work(layer.work, layer.share.time_us)
        return timed(layer.share.time_us, (layer.name,), _first_op(layer), (work,), note)

    def kernel_row(kernel: Kernel) -> Row:
        name, note = _name_and_note(graph, kernel)
        time, op = kernel.time_us or 0, next(iter(kernel.working_origins), None)
        return timed(time, name, op, note, (main_rate(work_of([kernel]), time),))

    def type_row(group: OpTypeTime) -> Row:
        slowest = max(group.kernels, key=lambda each: each.time_us or 0)
        note = plural(len(group.kernels), "kernel")
        return timed(group.time_us, (group.op,), next(iter(slowest.origins), None), (note,))

    def line_row(line: str | None) -> Row:
        time, work = findings.line_times_us[line], findings.line_work.get(line, UNKNOWN_WORK)
        return timed(time, (line or "(no line)",), None, (describe_work(work, time),))

    layers = sorted((each for each in findings.layers if each.time_us), key=lambda e: -e.share.time_us)
    kernels = sorted((each for each in summary.kernels if each.time_us), key=lambda e: -(e.time_us or 0))
    is_whole = findings.compiled.time_evidence is Evidence.FULL or not graph.host
    whole = (
        f": {duration(total)} a run in {'kernels' if graph.is_traced else 'all' if is_whole else 'clusters'}"
    )
    types, lines = [each for each in time_by_op_type(findings) if each.time_us], list(findings.line_times_us)
    by_layer = Section("Time by layer", layers, most, "layers", layer_row, "time by layer")
    by_type = Section("Time by op type", types, most, "op types", type_row, "time by op type")
    # Without scopes each op is a layer of its own, which says no more than the kernels do.
    has_scopes = 2 * sum(bool(op.node.scope) for op in findings.ops) > len(findings.ops)
    is_attributed = 2 * sum(each.share.time_us for each in layers if each.ops) > total
    first, second = (
        (by_layer, by_type) if (has_scopes and is_attributed) or not types else (by_type, by_layer)
    )
    first.title, first.optional_as = first.title + whole, ""
    return [
        *(each for each in (first, second) if with_layers or each is by_type),
        Section("Time by kernel", kernels, most, "kernels", kernel_row, "time by kernel"),
        Section("Time by source line", lines, most, "lines", line_row, "time by source line"),
    ]


def _arithmetic_sections(graph: GraphReport, summary: KernelSummary, most: int, brief: bool) -> list[Section]:
    findings = graph.findings
    total = sum(each.cost.flops or 0 for each in summary.kernels if each.cost)

    def counted(work: Work, name: Text, node: str | None, note: Text = ()) -> Row:
        flops, moved = work.flops or 0, "" if work.bytes is None else f"{byte_size(work.bytes)} moved"
        return _ranked(flop_count(flops), flops / max(1, total), "Arithmetic", name, node, [note, (moved,)])

    def layer_row(layer: Layer) -> Row:
        note = ("and more, in kernels of unknown cost",) * (layer.work.flops is None)
        return counted(works[layer.name], (layer.name,), _first_op(layer), note)

    def kernel_row(kernel: Kernel) -> Row:
        name, note = _name_and_note(graph, kernel)
        return counted(work_of([kernel]), name, next(iter(kernel.working_origins), None), note)

    def line_row(line: str | None) -> Row:
        return counted(findings.line_work[line], (line or "(no line)",), None)

    is_known = None not in findings.work
    known = "" if is_known else ", as far as it is known"
    works = {each.name: each.work for each in findings.layers} if is_known else findings.known_work
    layers = [each for each in findings.layers if any(works.get(each.name, ()))]
    layers.sort(key=lambda each: [-(figure or 0) for figure in works[each.name]])
    by_layer = Section(f"Arithmetic by layer{known}", layers, most, "layers", layer_row)
    if brief and sum(bool(each.ops) for each in layers) > 1:
        return [by_layer]
    flops = {each.name: each.cost.flops for each in summary.kernels if each.cost and each.cost.flops}
    kernels = sorted((each for each in summary.kernels if each.name in flops), key=lambda e: -flops[e.name])
    lines = [line for line, work in findings.line_work.items() if work.flops]
    by_line = Section("Arithmetic by source line", lines, most, "lines", line_row)
    if brief:
        return [by_line if lines else by_layer]
    return [by_layer, Section("Arithmetic by kernel", kernels, most, "kernels", kernel_row), by_line]


def timing_rows(graph: GraphReport) -> list[Row]:
    """Say which runs the times are of, and which of them are not the device's."""
    if not (timing := graph.findings.compiled.timing):
        return []
    runs, first, launch_only, *_ = timing
    if runs:
        text = f"Times are means of {runs:,} steady runs" if runs > 1 else "Times are of one steady run"
        text += "" if first is None else f"; the first run, left out, took {duration(first)}"
    else:
        text = "Times are of the first run, warm-up included; run it more than once for steady ones"
    launches = f"Times on {some(launch_only)} are only launches: the profile has no events of the device"
    return [item(text), *[item(launches)] * bool(launch_only)]


def work_rows(graph: GraphReport) -> list[Row]:
    """Say how much work one run is, and which of it is repeated, too wide or unknown."""
    if not (summary := graph.kernels) or not graph.findings.has_costs:
        return []
    costs, rows = [each.cost for each in summary.kernels if each.cost], []
    flops, whole = sum(each.flops or 0 for each in costs), graph.findings.work
    text = flop_count(flops) if whole.flops is not None else f"At least {flop_count(flops)}"
    text += " a run" if whole.bytes is None else f" and {byte_size(whole.bytes)} moved a run"
    text += ", in the compiled graphs" * graph.findings.compiled.has_eager_code
    if repeated := sum(each.repeated_flops for each in costs):
        text += f"; {flop_count(repeated)} ({repeated / flops:.0%}) repeats the forward pass, for remat"
    rows.append(item(text))
    unknown = [each for each in summary.kernels if each.cost and each.cost.flops is None]
    if looping := [each for each in unknown if each.cost and each.cost.calls is None]:
        count = plural(len(looping), "kernel")
        rows.append(item(f"The cost of {count} is unknown, as the dump does not state a loop's trips"))
    if opaque := [each.library or each.op for each in unknown if each.cost and each.cost.calls is not None]:
        rows.append(
            item(f"The cost of {plural(len(opaque), 'kernel')} is unknown: {some(dict.fromkeys(opaque))}")
        )
    for (asked, ran, cause), kernels in summary.widened.items():
        why = (
            f"after an upcast from {asked} at {graph.findings.label_of(cause)}"
            if cause
            else f"since the backend upcasts {asked}"
        )
        rows.append(item(f"{plural(len(kernels), 'product')} computed in {ran}, {why}", node=cause))
    return rows
