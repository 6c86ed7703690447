"""Chooses the graph that a user most likely means."""

from collections.abc import Sequence

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import GraphKind, Role

# A graph with fewer ops than this share of the largest's is a side matter, like evaluation in training.
_MAJOR_SHARE = 0.5


def working_graphs(graphs: Sequence[Findings]) -> list[Findings]:
    """Return the graphs that do more than set up, or all if none does. The main one comes first."""
    if len(graphs) == 1:
        return list(graphs)
    working = [each for each in graphs if not each.is_setup] or list(graphs)
    sizes = list(map(_size, working))
    major = [each for each, size in zip(working, sizes, strict=True) if size >= _MAJOR_SHARE * max(sizes)]
    main = _most_profiled(working) or _typical(major)
    by_size = sorted(zip(working, sizes, strict=True), key=lambda pair: -pair[1])
    return [main, *(each for each, _ in by_size if each is not main)]


def _size(findings: Findings) -> int:
    """Return the number of compute ops, or the log's own count if that is larger."""
    log = findings.compiled.log
    stated = [each.total or 0 for each in log.counts] if log and log.summary else []
    return max([sum(node.role is Role.COMPUTE for node in findings.graph), *stated])


def _most_profiled(graphs: Sequence[Findings]) -> Findings | None:
    """Return the function in which the profile shows the most time, counting all its runs."""

    def total_time(graph: Findings) -> float:
        is_function = graph.compiled.kind in (GraphKind.FUNCTION, GraphKind.TRACED)
        clusters = graph.compiled.clusters.values() if is_function else ()
        return sum((each.time_us or 0) * each.profiled_runs for each in clusters)

    return max(filter(total_time, graphs), key=total_time, default=None)


def _typical(graphs: Sequence[Findings]) -> Findings:
    """Return the last function's first graph. Later ones are for odd cases, such as a smaller last batch."""
    name = graphs[-1].compiled.name
    return next(each for each in graphs if each.compiled.name == name) if name else graphs[-1]


def counterparts(earlier: Sequence[Findings], later: Sequence[Findings]) -> tuple[Findings, Findings]:
    """Choose the graphs of two runs to compare: the main function that both have, or else the main graphs."""
    first, second = working_graphs(earlier), working_graphs(later)
    for name in filter(None, (first[0].compiled.name, second[0].compiled.name)):
        old, new = ([each for each in run if each.compiled.name == name] for run in (earlier, later))
        if old and new:
            return working_graphs(old)[0], working_graphs(new)[0]
    return first[0], second[0]
