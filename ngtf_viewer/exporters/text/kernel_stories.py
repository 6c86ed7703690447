"""Kernels in words: one kernel, those of a layer, and those that came or went between two runs."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ngtf_viewer.analysis.answers.kernel_stories import KernelStory, KernelUse, LayerStory
from ngtf_viewer.analysis.provenance.kernel_diff import KernelCounts, KernelDiff, LabelledKernel
from ngtf_viewer.analysis.provenance.shares import work_of
from ngtf_viewer.exporters.text.kernel_words import describe_work
from ngtf_viewer.exporters.text.lines import Block, Row, Section, item
from ngtf_viewer.model import Kernel, KernelKind, Role, TensorSpec
from ngtf_viewer.words import Listed, Text, duration, plural, tallied

_MOST_KERNELS = 10
_DIRECTIONS = {"forward": "Forward", "backward": "Backward", "both": "With forward and backward ops"}


def _kind(kernel: Kernel) -> str:
    if kernel.kind is KernelKind.LIBRARY:
        return f"call to {kernel.library}"
    if kernel.kind in (KernelKind.OTHER, KernelKind.COLLECTIVE):
        return kernel.op
    return "copy or layout change" if kernel.kind is KernelKind.COPY else "generated loop"


def _title(kernel: Kernel) -> str:
    time = "" if kernel.time_us is None else f", {duration(kernel.time_us)}"
    return f"{kernel.name} ({_kind(kernel)}{time})"


def _facts(facts: Mapping[str, str | Listed | None]) -> list[Row]:
    """Return a row for each fact that is known, with the titles aligned."""
    width = max(map(len, facts))
    return [item(f"{title:{width}}  ", text) for title, text in facts.items() if text and str(text)]


def kernel_blocks(stories: Sequence[KernelStory], several_graphs: bool) -> list[Block]:
    blocks: list[Block] = []
    for graph, (kernel, ops, layers), instructions, asked, own, shows_instructions in stories:
        where = f"{kernel.cluster}, graph {graph}" if several_graphs else kernel.cluster
        lead = f"{asked.name} ({asked.op}) is an instruction in kernel" if asked else "Kernel"
        work = Counter(node.op for node in instructions if node.role is not Role.CONSTANT)
        facts: dict[str, str | Listed | None] = {
            "its op": Listed(own),
            "its line": asked.source if asked else None,
            "ops": Listed(ops, 12) if ops else "the dump names none of yours",
            "layers": Listed(layers, 8) if ops else None,
            "lines": Listed(kernel.sources, 8),
            "work": describe_work(work_of([kernel]), kernel.time_us),
            "runs in": "the backward pass" if kernel.is_backward else None,
        }
        if shows_instructions:
            facts["instructions"] = tallied(work, 8) if work else kernel.op
        blocks.append(Section(f"{lead} {_title(kernel)} of {where}", _facts(facts)))
    return blocks


def _layer_counts(story: LayerStory, several_graphs: bool) -> str:
    layer, where = story.layer, f" in graph {story.graph}" if several_graphs else ""
    kernels = plural(len(story.uses or layer.kernels), "kernel")
    return f"{layer.name}{where}: {plural(len(layer.ops), 'op')}, {kernels}"


def layer_summary(story: LayerStory, several_graphs: bool) -> str:
    time = "" if story.layer.time_us is None else f", {duration(story.layer.time_us)} a run"
    return _layer_counts(story, several_graphs) + time


def layer_blocks(story: LayerStory, several_graphs: bool) -> list[Block]:
    layer, uses = story.layer, story.uses
    shared = Counter(name for use in uses for name in use.shared_with)
    time = None if layer.time_us is None else f"{duration(layer.time_us)} a run"
    if time and layer.shared_time_us:
        time += f", of which {duration(layer.shared_time_us)} is its share of shared kernels"
    facts: dict[str, str | Listed | None] = {
        "time": time,
        "work": describe_work(layer.work, layer.time_us),
        "on the host": plural(story.ops_on_host, "op") if story.ops_on_host else None,
        "compiled in": Listed(layer.clusters, 8),
        "library calls": tallied(Counter(filter(None, (use.labelled.kernel.library for use in uses))), 8),
        "shares kernels": Listed([f"{count:,} with {name}" for name, count in shared.most_common()], 6),
        "lines": Listed(story.sources, 8),
    }
    blocks: list[Block] = [Section(f"Layer {_layer_counts(story, several_graphs)}", _facts(facts))]
    is_trained, names_cluster = any(use.direction != "forward" for use in uses), len(layer.clusters) > 1
    for direction, title in _DIRECTIONS.items():
        own = [use for use in uses if use.direction == direction]
        own.sort(key=lambda use: -(use.labelled.kernel.time_us or 0))
        rows = [_use_row(use, layer.name, names_cluster) for use in own]
        blocks.append(
            Section(f"{title if is_trained else 'Kernels'} ({len(own):,})", rows, _MOST_KERNELS, "kernels")
        )
    return blocks


def _use_row(use: KernelUse, layer: str, names_cluster: bool) -> Row:
    # A layer's name may have dots where its ops' names have slashes.
    scope = f"{layer}/".replace(".", "/")
    names = [op[len(scope) :] if op.replace(".", "/").startswith(scope) else op for op in use.own_ops]
    kernel, ops = use.labelled.kernel, Listed(names)
    shared: Text = ("; shared with ", Listed(use.shared_with)) if use.shared_with else ()
    return item(_title(kernel) + f" of {kernel.cluster}" * names_cluster, ": ", ops, *shared)


def kernel_summary(diff: KernelDiff) -> str:
    old, new = len(diff.before.kernels), len(diff.after.kernels)
    if not diff.added and not diff.removed:
        return f"{plural(old, 'kernel')} in both runs, with the same ops in each."
    count = plural(old, "kernel") + (" in both runs" if old == new else f" became {new:,}")
    return f"{count}: {len(diff.added):,} came and {len(diff.removed):,} went."


def kernel_diff_sections(diff: KernelDiff) -> list[Section]:
    before, after = diff.before, diff.after
    totals = _count_changes(before.counts(), after.counts())[before.counts()[0] != after.counts()[0] :]
    came, went = (Counter(name for k in side for name in k.layers) for side in (diff.added, diff.removed))
    layers = [
        f"{name}: {came[name]:,} came, {went[name]:,} went"
        + "".join(f"; {text}" for text in _count_changes(before.counts(name), after.counts(name)))
        for name in diff.layers
    ]
    inputs = [f"{b.name}: {_type(a)} → {_type(b)}" for a, b in diff.changed_inputs]
    return [
        Section("In all", totals, row_of=item),
        Section("Inputs", inputs, _MOST_KERNELS, "lines", item),
        Section("Kernels by layer", layers, _MOST_KERNELS, "lines", item),
        Section("Kernels that came", diff.added, _MOST_KERNELS, "lines", _kernel_row),
        Section("Kernels that went", diff.removed, _MOST_KERNELS, "lines", _kernel_row),
    ]


def _count_changes(before: KernelCounts, after: KernelCounts) -> list[str]:
    counts = zip(("kernels", "library calls", "copies"), before, after, strict=True)
    return [f"{noun} {old:,} → {new:,}" for noun, old, new in counts if old != new]


def _kernel_row(each: LabelledKernel) -> Row:
    return item(_title(each.kernel), ": ", Listed(each.ops) if each.ops else "names no op of yours")


def _type(spec: TensorSpec) -> str:
    return f"{spec.dtype}{list(spec.shape.dims or ())}"
