"""A compiled graph pass by pass, with what each pass changed."""

from typing import NamedTuple

from ngtf_viewer import progress
from ngtf_viewer.analysis.diff import Diff, diff_graphs
from ngtf_viewer.analysis.flatten import open_clusters
from ngtf_viewer.analysis.inline import open_calls
from ngtf_viewer.analysis.study import Study
from ngtf_viewer.errors import Warn
from ngtf_viewer.model import Graph, Pass
from ngtf_viewer.words import natural


class Step(NamedTuple):
    """`graph` has its clusters and calls opened. The first step has no diff."""

    stage: Pass
    graph: Graph
    diff: Diff | None


def expanded(graph: Graph, warn: Warn) -> Graph:
    flat = open_clusters(graph)
    return Graph(open_calls(flat, warn)[0]) if flat.functions or flat.parameters else flat


def diff_passes(before: Graph, after: Graph, warn: Warn) -> Diff:
    return _diff(before, after, expanded(before, warn), expanded(after, warn))


def _diff(before: Graph, after: Graph, opened_before: Graph, opened_after: Graph) -> Diff:
    earlier, later = ({node.cluster for node in graph if node.encapsulates} for graph in (before, after))
    # A cluster's body does not record which of its members had the control edges.
    diff = diff_graphs(opened_before, opened_after, control_edges=bool(earlier) == bool(later))
    diff.encapsulated = [] if earlier else sorted(filter(None, later), key=natural)
    return diff


def history(study: Study, with_prelude: bool = False) -> list[Step]:
    """The prelude holds the compiler's further snapshots of the whole original graph."""
    compiled, warn = study.compiled, study.dump.warn
    stages = compiled.stages()
    if with_prelude and compiled.original in compiled.prelude:
        stages = list(dict.fromkeys(compiled.prelude + stages))
    steps: list[Step] = []
    for stage in stages:
        if (raw := stage.try_graph(warn)) is None:
            continue
        progress.announce(f"Comparing pass {stage.name} of graph {compiled.id}")
        graph, diff = expanded(raw, warn), None
        if steps:
            diff = _diff(steps[-1].stage.graph, raw, steps[-1].graph, graph)
        steps.append(Step(stage, graph, diff))
    return steps
