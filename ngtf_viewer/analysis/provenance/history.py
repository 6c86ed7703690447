"""A compiled graph pass by pass, with what each pass changed."""

from typing import NamedTuple

from ngtf_viewer import progress
from ngtf_viewer.analysis.opening.passes import OpenedPasses
from ngtf_viewer.analysis.provenance.diff import Diff, diff_graphs
from ngtf_viewer.model import CompiledGraph, Graph, Pass
from ngtf_viewer.words import natural


class OpenedPass(NamedTuple):
    """`graph` has its clusters and calls opened. The first pass of a history has no diff."""

    pass_: Pass
    graph: Graph
    diff: Diff | None


def diff_passes(before: OpenedPass, after: OpenedPass) -> Diff:
    earlier, later = (_encapsulated_clusters(each.pass_.graph) for each in (before, after))
    # A cluster's body does not record which of its members had the control edges.
    diff = diff_graphs(before.graph, after.graph, control_edges=bool(earlier) == bool(later))
    diff.encapsulated = [] if earlier else sorted(later, key=natural)
    return diff


def _encapsulated_clusters(graph: Graph) -> set[str]:
    return {
        node.cluster for part in graph.with_functions() for node in part if node.encapsulates and node.cluster
    }


def history(compiled: CompiledGraph, opened: OpenedPasses, with_snapshots: bool = False) -> list[OpenedPass]:
    """Return the original graph and each readable pass, and if asked, the compiler's snapshots too."""
    passes = compiled.original_and_passes()
    if with_snapshots and compiled.original in compiled.snapshots:
        passes = list(dict.fromkeys(compiled.snapshots + passes))
    found: list[OpenedPass] = []
    for pass_ in passes:
        if (graph := opened.try_get(pass_)) is None:
            continue
        progress.announce(f"Comparing pass {pass_.name} of graph {compiled.id}")
        entry = OpenedPass(pass_, graph, None)
        found.append(entry._replace(diff=diff_passes(found[-1], entry)) if found else entry)
    return found
