"""Diffs in words."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.placement.verdict import Verdict
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.analysis.provenance.fate_words import describe_fate
from ngtf_viewer.analysis.provenance.history import GraphHistory, OpenedPass
from ngtf_viewer.analysis.provenance.node_changes import Change
from ngtf_viewer.exporters.text import kernel_stories
from ngtf_viewer.exporters.text.cost_changes import figure_changes, layer_moves
from ngtf_viewer.exporters.text.lines import Block, Row, Section, item, row
from ngtf_viewer.exporters.text.traced_changes import traced_sections, traced_summary
from ngtf_viewer.exporters.text.verdict import percent
from ngtf_viewer.model import FateKind, Fusion, Graph, Node, Role, Tensor, cluster_title
from ngtf_viewer.words import Listed, Text, plural, some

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
        for word, names in (
            ("added", diff.added),
            ("removed", diff.removed),
            ("fused or removed", diff.untraced),
        )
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


def diff_blocks(diff: Diff, brief: bool, mentions_weights: bool = True) -> list[Block]:
    earlier, later, nodes = diff.before.label_of, diff.after.label_of, diff.after.nodes

    def removal(name: str) -> Row:
        fate = diff.fates[name]
        # An op that a traced function no longer shows may still run, eagerly.
        is_plain = fate.kind in (FateKind.REMOVED, FateKind.UNKNOWN) or diff.traced
        told = "" if is_plain else f": {describe_fate(fate, later)}"
        return item(earlier(name), f" ({diff.before.nodes[name].op}){told}", node=name)

    def only_regrouped(name: str) -> bool:
        """Return whether the node only changed cluster, which the section on clusters reports."""
        clusters = diff.before.nodes[diff.earlier_name(name) or name].cluster, diff.after.nodes[name].cluster
        return None not in clusters and all(each.kind == "moved" for each in diff.changed[name])

    def made_for(node: Node) -> Text:
        """Name the user's ops behind an instruction, whose own name says little."""
        is_instruction = diff.after.fusion_bodies is not None and node.origins
        return ("; for ", Listed(node.origins, 3, diff.label_of_origin)) if is_instruction else ()

    def detail(name: str, change: Change) -> str:
        """Describe a change. A rewired op of a module lists labels, since its inputs' names are long."""
        if diff.kernels and change.kind == "rewired":
            inputs = some((later(edge.source) for edge in diff.after.nodes[name].inputs), 4)
            return f"now takes {inputs or 'nothing'}"
        return change.detail

    def fusion(found: Fusion) -> Row:
        name, members = found.name, Listed(found.absorbed, 12, earlier)
        return item(later(name), f" ({found.op}): ", members, *made_for(nodes[name]), node=name)

    def addition(name: str) -> Row:
        return item(later(name), f" ({nodes[name].op})", *made_for(nodes[name]), node=name)

    def change(name: str) -> Row:
        return item(
            later(name), f": {'; '.join(detail(name, each) for each in diff.changed[name])}", node=name
        )

    sections: dict[str, tuple[Sequence[Any], Callable[[Any], Row]]] = {
        "Fused": (diff.fusions, fusion),
        "Added": (diff.added, addition),
        "Removed": (diff.removed, removal),
        "Fused or removed, which the dump does not tell": (diff.untraced, removal),
        "Changed": ([name for name in diff.changed if not (brief and only_regrouped(name))], change),
        "Renamed": (list(diff.truly_renamed()), lambda new: item(f"{diff.renamed[new]} → {new}", node=new)),
        "Encapsulated": (diff.encapsulated, lambda id: item(cluster_title(id), cluster=id)),
    }
    figures = figure_changes(diff.costs.before, diff.costs.after) if diff.costs else ()
    summary = list(_summary(diff, mentions_weights))
    # Where the host has a part, coverage comes first, since it explains the costs.
    lead = int(bool(diff.verdicts) and (not diff.kernels or bool(diff.traced)))
    first, *rest = *summary[:lead], *(f"{text[0].upper()}{text[1:]}." for text in figures), *summary[lead:]
    compared = " with graph ".join(each.title for each in diff.compared or ())
    return [
        row("verdict", first),
        *map(item, rest),
        *([item(f"Compared graph {compared}.")] if compared else []),
        *(traced_sections(diff.traced) if diff.traced else []),
        *([layer_moves(diff.costs)] if diff.costs else []),
        *(kernel_stories.kernel_diff_sections(diff.kernels) if diff.kernels else []),
        Section("Clusters", _regrouping_rows(diff), _MOST_ITEMS, "nodes"),
        *(Section(title, rows, _MOST_ITEMS, "nodes", row_of) for title, (rows, row_of) in sections.items()),
    ]


def _summary(diff: Diff, mentions_weights: bool) -> Iterator[str]:
    kernels, verdicts = diff.kernels, diff.verdicts or ()
    if diff.traced and diff.verdicts:
        yield from traced_summary(diff.traced, *diff.verdicts)
    if kernels:
        yield kernel_stories.kernel_summary(kernels)
    are_whole = all(len(e.standings) == 1 and e.coverage and e.coverage.percent == 100 for e in verdicts)
    if diff.verdicts and not diff.traced and not (kernels and are_whole):
        yield _placement_summary(*diff.verdicts)
    if diff or (kernels and kernels.has_changes) or (diff.traced and diff.traced.has_changes):
        yield "Your ops: " * bool(kernels or diff.traced) + f"{diff_summary(diff)}."
    elif diff.costs and diff.costs.has_changes:
        yield "Your ops are the same, but run more or less often."
    else:
        yield "No change."
        if kernels:
            yield "The values of weights and inputs are not in the dumps."
        elif mentions_weights and not (_shows_weights(diff.before) and _shows_weights(diff.after)):
            yield "The values of weights were not compared."


def _shows_weights(graph: Graph) -> bool:
    holders = [node for node in graph if node.role in (Role.CONSTANT, Role.VARIABLE)]
    return bool(holders) and all(
        any(isinstance(value, Tensor) and value.is_read for value in node.attrs.values()) for node in holders
    )


def _placement_summary(before: Verdict, after: Verdict) -> str:
    counts = len(before.standings), len(after.standings)
    clusters = plural(counts[0], "cluster") + (
        " in both runs" if counts[0] == counts[1] else f" became {counts[1]:,}"
    )
    for side, each in (("earlier", before), ("later", after)):
        if not each.coverage and not each.standings:
            return f"The {side} dump does not show where its nodes run, so only the graphs are compared."
    if not before.coverage or not after.coverage:
        return (
            f"{clusters}; {'the earlier' if after.coverage else 'the later'} dump does not show its coverage."
        )
    old, new = before.coverage, after.coverage
    if old.percent == new.percent:
        return f"{clusters}, and coverage stayed at {percent(new)}."
    ops = f"{old.accelerated:,} of {old.total:,} compute ops, now {new.accelerated:,} of {new.total:,}"
    shares = f"{percent(old)} to {percent(new)}"
    if percent(old) == percent(new):
        shares = f"{old.percent:.2f}% to {new.percent:.2f}%"
    return (
        f"{clusters}, and coverage {'rose' if new.percent > old.percent else 'fell'} from {shares} ({ops})."
    )


def _regrouping_rows(diff: Diff) -> list[Row]:
    merged = (
        item("clusters ", Listed(olds, 8), f" merged into {cluster_title(new)}", cluster=new)
        for new, olds in diff.merged_clusters.items()
    )
    split = (
        item(cluster_title(old), " split into ", Listed(news, 8), cluster=news[0])
        for old, news in diff.split_clusters.items()
    )
    return [*merged, *split]


def history_blocks(findings: Findings, history: GraphHistory) -> list[Block]:
    lower = "kernels" if findings.graph.vocabulary.is_traced else "instructions"
    return [
        row(
            "heading",
            f"Graph {findings.compiled.title}: ",
            *findings.purpose,
            below=_pass_rows(history.passes),
        ),
        *(
            Section(f"The {lower} of {cluster_title(cluster)}", _pass_rows(passes))
            for cluster, passes in history.clusters.items()
        ),
    ]


def _pass_rows(passes: Sequence[OpenedPass]) -> list[Row]:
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
    return [item(f"{title:{width}}  {text}") for title, (_, text) in zip(titles, rows, strict=True)]
