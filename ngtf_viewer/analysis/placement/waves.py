"""Clustering in turns: the accelerator takes all that it can run now, then the host does, and so on."""

from collections.abc import Container, Iterable

from ngtf_viewer.model import Node


def clusters_in_waves(nodes: Iterable[Node], accepted: Container[str]) -> list[list[str]]:
    """Return the members of each cluster. `nodes` are the ops in the order of execution.

    The first op decides whose turn is first. The ops of one turn need not be connected.
    """
    turns: dict[str, int] = {}
    clusters: dict[int, list[str]] = {}
    starts_accepted = None
    for node in nodes:
        is_accepted = node.name in accepted
        if starts_accepted is None:
            starts_accepted = is_accepted
        turn = max((turns.get(edge.source, 0) for edge in node.inputs), default=0)
        if (turn % 2 == 0) != (is_accepted == starts_accepted):
            turn += 1
        turns[node.name] = turn
        if is_accepted:
            clusters.setdefault(turn, []).append(node.name)
    return [clusters[turn] for turn in sorted(clusters)]
