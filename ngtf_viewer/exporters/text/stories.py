"""The stories of `why` in words."""

from collections import Counter
from collections.abc import Sequence

from ngtf_viewer.analysis.answers.endings import Story
from ngtf_viewer.analysis.answers.why import Stories
from ngtf_viewer.exporters.text import kernel_stories
from ngtf_viewer.exporters.text.lines import Block, Row, Section, item, row
from ngtf_viewer.exporters.text.traced import cluster_figures
from ngtf_viewer.model import CompiledGraph, FateKind, Reason, Role
from ngtf_viewer.words import duration, plural

_MOST_ITEMS = 20

_MOST_FULL_STORIES = 3


def why_blocks(stories: Stories, several_graphs: bool, brief: bool) -> list[Block]:
    times = [
        row(
            "verdict",
            f"Ops made on this line take {duration(time)} a run"
            + f" in graph {graph}" * several_graphs
            + ".",
        )
        for graph, time in stories.line_times_us
    ]
    clusters = [_cluster_row(each, str(stories.cluster)) for each in stories.with_cluster]
    # A break comes first, and is never lost in a summary of layers.
    breaks = [each for each in stories.nodes if _is_break(each)]
    rest = stories._replace(nodes=[each for each in stories.nodes if not _is_break(each)])
    return [
        *clusters,
        *_story_blocks(breaks, several_graphs, brief),
        *times,
        *_answer_blocks(rest, several_graphs, brief),
    ]


def _is_break(story: Story) -> bool:
    return bool(story.reason and story.reason.code is Reason.GRAPH_BREAK) and story.node.role is Role.COMPUTE


def _cluster_row(compiled: CompiledGraph, cluster: str) -> Row:
    figures = cluster_figures(compiled.clusters[cluster])
    lead = f"{cluster} is a cluster of graph {compiled.title}"
    return row("verdict", ": ".join(filter(None, [lead, ", ".join(figures)])) + ".")


def _answer_blocks(stories: Stories, several_graphs: bool, brief: bool) -> list[Block]:
    if stories.kernels:
        return kernel_stories.kernel_blocks(stories.kernels, several_graphs)
    names = {each.layer.name for each in stories.layers if each.uses}
    if not names:
        times = [item(kernel_stories.layer_summary(each, several_graphs)) for each in stories.layers]
        by_layer = Section("Time", times, _MOST_ITEMS // 2, "layers")
        return [*_story_blocks(stories.nodes, several_graphs, brief), by_layer]
    if brief and len(names) > _MOST_FULL_STORIES:
        items = [item(kernel_stories.layer_summary(each, several_graphs)) for each in stories.layers]
        return [row("verdict", plural(len(items), "layer")), Section("", items, _MOST_ITEMS, "layers")]
    blocks = [block for each in stories.layers for block in kernel_stories.layer_blocks(each, several_graphs)]
    told = {op.node.name for each in stories.layers for op in each.layer.ops}
    rest = [
        each
        for each in stories.nodes
        if not brief or (each.node.role is Role.COMPUTE and not (each.kernels and each.node.name in told))
    ]
    if brief and rest:
        items = [item(_headline(each, each.node.label, several_graphs)) for each in rest]
        return [*blocks, Section("Other ops", items, _MOST_ITEMS // 2, "ops")]
    return blocks + _story_blocks(rest, several_graphs, brief)


def _headline(story: Story, name: str, several_graphs: bool) -> str:
    where = f" in graph {story.graph}" if several_graphs else ""
    return f"{name} ({story.node.op}){where}: {story.ending}"


def _story_blocks(stories: Sequence[Story], several_graphs: bool, brief: bool) -> list[Block]:
    # Where one graph runs a node, leave out the graphs that do not need it.
    needed = {story.node.name for story in stories if story.fate.kind is not FateKind.UNNEEDED}
    told = [
        each for each in stories if each.fate.kind is not FateKind.UNNEEDED or each.node.name not in needed
    ]
    labels = {story.node.name: story.node.label for story in told}
    sharers = Counter(labels.values())

    def headline(story: Story) -> str:
        node = story.node
        return _headline(story, node.label if sharers[node.label] == 1 else node.name, several_graphs)

    if brief and len(labels) > _MOST_FULL_STORIES:
        # What computes comes first, since a layer's constants and reads can outnumber it.
        told.sort(key=lambda story: story.node.role is not Role.COMPUTE)
        listed = Section("", told, 2 * _MOST_ITEMS, "nodes", lambda story: item(headline(story)))
        return [row("verdict", f"{plural(len(labels), 'node')}:"), listed]
    blocks: list[Block] = []
    for story in told:
        width = max(len(pass_name) for pass_name, _ in story.events)
        events = [item(f"{pass_name:{width}}  {event}") for pass_name, event in story.events]
        blocks.append(Section(headline(story), events, _MOST_ITEMS if story.kernels else None, "kernels"))
    return blocks
