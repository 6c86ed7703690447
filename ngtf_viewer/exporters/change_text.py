"""Diffs and stories in words."""

from collections import Counter
from collections.abc import Sequence

from ngtf_viewer.analysis.diff import Diff
from ngtf_viewer.analysis.history import Step
from ngtf_viewer.analysis.origins import Became
from ngtf_viewer.analysis.story import Story
from ngtf_viewer.analysis.study import Study
from ngtf_viewer.exporters.lines import Line, first_lines
from ngtf_viewer.model import cluster_title
from ngtf_viewer.words import plural, some

_CHANGE_WORDS = {
    "folded": "constant-folded",
    "op": "with another op",
    "attribute": "with changed attributes",
    "rewired": "rewired",
    "device": "on another device",
    "marked": "marked",
    "unmarked": "unmarked",
}
_MOST_ITEMS = 20
_TITLE_WIDTH = 56
_MOST_FULL_STORIES = 3


def diff_summary(diff: Diff) -> str:
    parts = [
        f"{len(names):,} {word}"
        for word, names in (("added", diff.added), ("removed", diff.removed))
        if names
    ]
    if diff.fusions:
        parts.append(f"{sum(len(each.absorbed) for each in diff.fusions):,} fused into {len(diff.fusions):,}")
    kinds = Counter(kind for changes in diff.changed.values() for kind in {each.kind for each in changes})
    parts += [f"{kinds[kind]:,} {words}" for kind, words in _CHANGE_WORDS.items() if kinds[kind]]
    moves = [
        (diff.before.nodes[diff.earlier_name(name) or name], diff.after.nodes[name])
        for name in diff.with_change("moved")
    ]
    if joined := [new.cluster for old, new in moves if old.cluster is None]:
        parts.append(f"{len(joined):,} put in {plural(len(set(joined)), 'cluster')}")
    if dropped := [old.cluster for old, new in moves if new.cluster is None]:
        parts.append(f"{len(dropped):,} dropped from {plural(len(set(dropped)), 'cluster')}")
    if crossed := len(moves) - len(joined) - len(dropped):
        parts.append(f"{crossed:,} moved between clusters")
    parts += [f"{len(diff.renamed):,} renamed"] if diff.renamed else []
    parts += [f"{plural(len(diff.encapsulated), 'cluster')} encapsulated"] if diff.encapsulated else []
    return ", ".join(parts) or "no change"


def diff_lines(diff: Diff, brief: bool) -> list[Line]:
    def removal(name: str) -> str:
        fate = diff.fates[name]
        told = fate.became not in (Became.REMOVED, Became.UNKNOWN)
        return f"{name} ({diff.before.nodes[name].op})" + (f": {fate}" if told else "")

    def about(name: str, text: str) -> Line:
        return Line("item", text, node=name)

    sections = {
        "Fused": [about(name, f"{name} ({op}): {some(absorbed, 12)}") for name, op, absorbed in diff.fusions],
        "Added": [about(name, f"{name} ({diff.after.nodes[name].op})") for name in diff.added],
        "Removed": [about(name, removal(name)) for name in diff.removed],
        "Changed": [
            about(name, f"{name}: {'; '.join(each.detail for each in found)}")
            for name, found in diff.changed.items()
        ],
        "Renamed": [about(new, f"{old} → {new}") for new, old in diff.renamed.items()],
        "Encapsulated": [
            Line("item", cluster_title(cluster), cluster=cluster) for cluster in diff.encapsulated
        ],
    }
    lines = [Line("verdict", f"{diff_summary(diff)}." if diff else "No change.")]
    for title, items in sections.items():
        lines += (
            [Line("heading", title), *first_lines(items, _MOST_ITEMS if brief else None, "nodes")]
            if items
            else []
        )
    return lines


def history_lines(study: Study, steps: Sequence[Step]) -> list[Line]:
    """One line per pass, and one for each run of passes that changed nothing."""
    rows: list[tuple[list[str], str]] = []
    for step in steps:
        text = plural(len(step.graph.nodes), "node") if step.diff is None else diff_summary(step.diff)
        if rows and step.diff is not None and not step.diff and rows[-1][1] == text:
            rows[-1][0].append(step.stage.name)
        else:
            rows.append(([step.stage.name], text))

    def title(names: list[str]) -> str:
        fits = len(names) == 1 or (len(names) == 2 and len(", ".join(names)) <= _TITLE_WIDTH)
        return ", ".join(names) if fits else f"{names[0]} and {len(names) - 1} more"

    titles = [title(names) for names, _ in rows]
    width = min(_TITLE_WIDTH, max(map(len, titles), default=0))
    lines = [Line("item", f"{title:{width}}  {text}") for title, (_, text) in zip(titles, rows, strict=True)]
    return [Line("heading", f"Graph {study.compiled.id}: {study.purpose}"), *lines]


def story_lines(stories: Sequence[Story], several_graphs: bool, brief: bool) -> list[Line]:
    def headline(story: Story) -> str:
        return (
            f"{story.name} ({story.op}){f' in graph {story.graph}' if several_graphs else ''}: {story.ending}"
        )

    # Beside a graph that runs the node, those that do not need it are noise.
    needed = {story.name for story in stories if story.fate.became is not Became.UNNEEDED}
    told = [
        story for story in stories if story.fate.became is not Became.UNNEEDED or story.name not in needed
    ]
    if brief and len({story.name for story in told}) > _MOST_FULL_STORIES:
        listed = first_lines([Line("item", headline(story)) for story in told], 2 * _MOST_ITEMS, "nodes")
        return [Line("verdict", f"{plural(len({story.name for story in told}), 'node')}:"), *listed]
    lines = []
    for story in told:
        width = max(len(stage) for stage, _ in story.events)
        lines.append(Line("heading", headline(story)))
        lines += [Line("item", f"{stage:{width}}  {event}") for stage, event in story.events]
    return lines
