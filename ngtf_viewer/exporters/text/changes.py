"""Diffs in words."""

from collections import Counter
from collections.abc import Callable, Sequence

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.verdict import Verdict
from ngtf_viewer.analysis.provenance.diff import Change, Diff
from ngtf_viewer.analysis.provenance.fate_words import describe_fate
from ngtf_viewer.analysis.provenance.history import GraphHistory, OpenedPass
from ngtf_viewer.analysis.provenance.kernel_diff import KernelDiff
from ngtf_viewer.exporters.text import kernel_stories
from ngtf_viewer.exporters.text.lines import Item, Line, first_items, first_lines
from ngtf_viewer.exporters.text.verdict import percent
from ngtf_viewer.model import FateKind, Fusion, Node, cluster_title
from ngtf_viewer.words import plural, some

_CHANGE_WORDS = {
    "folded": "constant-folded",
    "op": "with another op",
    "attribute": "with changed attributes",
    "rewired": "rewired",
    "device": "on another device",
    "marked": "marked",
    "unmarked": "unmarked",
    "function": "moved to another function",
}
_MOST_ITEMS = 20
_TITLE_WIDTH = 56


def diff_summary(diff: Diff) -> str:
    parts = [
        f"{len(names):,} {word}"
        for word, names in (("added", diff.added), ("removed", diff.removed))
        if names
    ]
    if diff.fusions:
        members = {name for each in diff.fusions for name in each.absorbed}
        parts.append(f"{len(members):,} fused into {len(diff.fusions):,}")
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
    parts += [f"{len(renamed):,} renamed"] if (renamed := diff.truly_renamed()) else []
    parts += [f"{plural(len(diff.encapsulated), 'cluster')} encapsulated"] if diff.encapsulated else []
    launchers = Counter(diff.launched.values())
    parts += [f"{plural(count, 'cluster')} now run by {op}" for op, count in launchers.items()]
    return ", ".join(parts) or "no change"


def diff_lines(diff: Diff, brief: bool) -> list[Line]:
    earlier, later = diff.before.label_of, diff.after.label_of
    nodes, most = diff.after.nodes, _MOST_ITEMS if brief else None

    def removal(name: str) -> str:
        fate = diff.fates[name]
        told = fate.kind not in (FateKind.REMOVED, FateKind.UNKNOWN)
        return f"{earlier(name)} ({diff.before.nodes[name].op})" + (
            f": {describe_fate(fate, later)}" if told else ""
        )

    def only_regrouped(name: str) -> bool:
        """The section on clusters says all that happened to such a node."""
        clusters = diff.before.nodes[diff.earlier_name(name) or name].cluster, diff.after.nodes[name].cluster
        return None not in clusters and all(each.kind == "moved" for each in diff.changed[name])

    def about(name: str, text: str) -> Line:
        return Line("item", text, node=name)

    def made_for(node: Node) -> str:
        """An instruction's name says little, so the user's ops are named too."""
        if diff.after.fusion_bodies is None or not node.origins:
            return ""
        return f"; for {some(map(diff.label_of_origin, node.origins), 3 if brief else len(node.origins))}"

    def detail(name: str, change: Change) -> str:
        """The full names of ops that are read from instructions are too long to list as inputs."""
        if diff.kernels and change.kind == "rewired":
            inputs = some((later(edge.source) for edge in diff.after.nodes[name].inputs), 4)
            return f"now takes {inputs or 'nothing'}"
        return change.detail

    def fusion(found: Fusion) -> Line:
        members = some(map(earlier, found.absorbed), 12)
        return about(found.name, f"{later(found.name)} ({found.op}): {members}{made_for(nodes[found.name])}")

    def addition(name: str) -> Line:
        return about(name, f"{later(name)} ({nodes[name].op}){made_for(nodes[name])}")

    def change(name: str) -> Line:
        return about(name, f"{later(name)}: {'; '.join(detail(name, each) for each in diff.changed[name])}")

    def listed(items: Sequence[Item], line_of: Callable[[Item], Line]) -> list[Line]:
        return first_items(items, line_of, most, "nodes")

    sections = {
        "Clusters": first_lines(_regrouping_lines(diff), most, "nodes"),
        "Fused": listed(diff.fusions, fusion),
        "Added": listed(diff.added, addition),
        "Removed": listed(diff.removed, lambda name: about(name, removal(name))),
        "Changed": listed([name for name in diff.changed if not (brief and only_regrouped(name))], change),
        "Renamed": listed(list(diff.truly_renamed()), lambda new: about(new, f"{diff.renamed[new]} → {new}")),
        "Encapsulated": listed(diff.encapsulated, lambda id: Line("item", cluster_title(id), cluster=id)),
    }
    lines = [Line("verdict", f"{diff_summary(diff)}." if diff else "No change.")]
    if diff.verdicts:
        lines = [Line("verdict", _placement_summary(*diff.verdicts)), lines[0]._replace(style="item")]
    if diff.kernels:
        lines = _kernel_diff_lines(diff, diff.kernels, brief)
    if diff.compared:
        first, second = (each.title for each in diff.compared)
        lines.insert(1, Line("item", f"Compared graph {first} with graph {second}."))
    if diff.kernels and not diff and not diff.kernels.has_changes:
        lines.append(Line("item", "The values of weights and inputs are not in the dumps."))
    for title, items in sections.items():
        if items:
            lines += [Line("heading", title), *items]
    return lines


def _kernel_diff_lines(diff: Diff, kernels: KernelDiff, brief: bool) -> list[Line]:
    lines = [Line("verdict", kernel_stories.kernel_summary(kernels))]
    if diff.verdicts and any(
        len(each.standings) != 1 or not each.coverage or each.coverage.percent < 100 for each in diff.verdicts
    ):
        lines.append(Line("item", _placement_summary(*diff.verdicts)))
    if not diff and not kernels.has_changes:
        return [*lines, Line("item", "No change.")]
    lines.append(Line("item", f"Your ops: {diff_summary(diff)}."))
    for title, items in kernel_stories.kernel_diff_sections(kernels, brief).items():
        lines += [Line("heading", title), *items] if items else []
    return lines


def _placement_summary(before: Verdict, after: Verdict) -> str:
    counts = len(before.standings), len(after.standings)
    clusters = plural(counts[0], "cluster") + (
        " in both runs" if counts[0] == counts[1] else f" became {counts[1]:,}"
    )
    if not before.coverage or not after.coverage:
        return (
            f"{clusters}; {'the earlier' if after.coverage else 'the later'} dump does not show its coverage."
        )
    old, new = before.coverage, after.coverage
    if old.percent == new.percent:
        return f"{clusters}, and coverage stayed at {percent(new)}."
    ops = f"{old.accelerated:,} of {old.total:,} compute ops, now {new.accelerated:,} of {new.total:,}"
    shares = f"{percent(old)} to {percent(new)} ({ops})"
    return f"{clusters}, and coverage {'rose' if new.percent > old.percent else 'fell'} from {shares}."


def _regrouping_lines(diff: Diff) -> list[Line]:
    merged = (
        Line("item", f"clusters {some(olds, 8)} merged into {cluster_title(new)}", cluster=new)
        for new, olds in diff.merged_clusters.items()
    )
    split = (
        Line("item", f"{cluster_title(old)} split into {some(news, 8)}", cluster=news[0])
        for old, news in diff.split_clusters.items()
    )
    return [*merged, *split]


def history_lines(findings: Findings, history: GraphHistory) -> list[Line]:
    lines = [
        Line("heading", f"Graph {findings.compiled.title}: {findings.purpose}"),
        *_pass_lines(history.passes),
    ]
    for cluster, passes in history.clusters.items():
        lines += [Line("heading", f"The instructions of {cluster_title(cluster)}"), *_pass_lines(passes)]
    return lines


def _pass_lines(passes: Sequence[OpenedPass]) -> list[Line]:
    """Return one line per pass, and one for each run of passes that changed nothing."""
    rows: list[tuple[list[str], str]] = []
    for entry in passes:
        text = plural(len(entry.graph.nodes), "node") if entry.diff is None else diff_summary(entry.diff)
        if rows and entry.diff is not None and not entry.diff and rows[-1][1] == text:
            rows[-1][0].append(entry.pass_.name)
        else:
            rows.append(([entry.pass_.name], text))

    def title(names: list[str]) -> str:
        fits = len(names) == 1 or (len(names) == 2 and len(", ".join(names)) <= _TITLE_WIDTH)
        return ", ".join(names) if fits else f"{names[0]} and {len(names) - 1} more"

    titles = [title(names) for names, _ in rows]
    width = min(_TITLE_WIDTH, max(map(len, titles), default=0))
    return [Line("item", f"{title:{width}}  {text}") for title, (_, text) in zip(titles, rows, strict=True)]
