"""The passes that the page steps through, and how a selection follows from each to the next."""

from collections.abc import Iterator
from typing import NamedTuple

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.opening.written import WrittenGraph
from ngtf_viewer.analysis.provenance.history import OpenedPass
from ngtf_viewer.model import Graph


class Step(NamedTuple):
    name: str
    entry: OpenedPass
    # The position of `entry` in the history.
    index_in_history: int
    # Set if the step shows the pass with single nodes for its clusters.
    written: WrittenGraph | None = None

    @property
    def graph(self) -> Graph:
        return self.written.graph if self.written else self.entry.graph


def pass_steps(findings: Findings) -> Iterator[Step]:
    """Yield a step for each pass. The original and final passes get another, with their clusters opened."""
    for index, entry in enumerate(findings.history):
        name, written = entry.pass_.name, findings.opened.as_written(entry.pass_)
        if written and entry.pass_ in (findings.compiled.final, findings.compiled.original):
            yield Step(f"{name}, clusters opened", entry, index)
            entry = entry._replace(diff=None)
        yield Step(name, entry, index, written)


def renames(before: Step, after: Step) -> list[tuple[str, str]]:
    """Return each renamed node's old and new name. A cluster's member maps to the cluster's node."""
    fates = after.entry.diff.fates if after.entry.diff else {}
    later = {name: targets[0] for name, (_, targets, _) in fates.items() if targets and targets[0] != name}
    # Without a cluster's body, the diff knows only that its members are gone.
    if closed := {node.cluster: node.name for node in after.entry.graph if node.encapsulates}:
        gone = (node for node in before.entry.graph if node.name not in after.entry.graph.nodes)
        later = {node.name: closed[node.cluster] for node in gone if node.cluster in closed} | later
    if before.written or after.written:
        old, new = (each.written.stand_ins if each.written else {} for each in (before, after))
        opened = ((name, later.get(name, name)) for name in before.entry.graph.nodes)
        later = {old.get(name, name): new.get(now, now) for name, now in opened}
    return [(name, now) for name, now in later.items() if name != now]


def added_by_runtime(before: Step, after: Step) -> set[str]:
    """Return the new nodes that stand for clusters or launch them. The pass's diff leaves those out."""
    return after.graph.nodes.keys() - after.entry.graph.nodes.keys() - before.graph.nodes.keys()
