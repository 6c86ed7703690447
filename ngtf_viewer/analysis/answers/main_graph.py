"""Chooses the graph that a user most likely means."""

from collections.abc import Sequence

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import Role

# A graph with fewer ops than this share of the largest's is a side matter, like evaluation in training.
_MAJOR_SHARE = 0.5


def working_graphs(graphs: Sequence[Findings]) -> list[Findings]:
    """Return the graphs that do more than set up, or all if none does. The main one comes first."""
    if len(graphs) == 1:
        return list(graphs)
    working = [each for each in graphs if not each.is_setup] or list(graphs)
    sizes = [sum(node.role is Role.COMPUTE for node in each.graph) for each in working]
    major = [each for each, size in zip(working, sizes, strict=True) if size >= _MAJOR_SHARE * max(sizes)]
    # A function is compiled again for odd cases such as a last, smaller batch, so its first graph is typical.
    # One that a profile shows is preferred.
    name = major[-1].compiled.name
    same = [each for each in major if each.compiled.name == name] if name else major[-1:]
    main = next(
        (each for each in same if any(facts.time_us for facts in each.compiled.clusters.values())), same[0]
    )
    by_size = sorted(zip(working, sizes, strict=True), key=lambda pair: -pair[1])
    return [main, *(each for each, _ in by_size if each is not main)]
