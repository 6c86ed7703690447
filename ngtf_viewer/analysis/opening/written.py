"""A pass that has replaced clusters by single nodes, as its file has it."""

from dataclasses import replace
from typing import NamedTuple

from ngtf_viewer.model import Graph, Node, Role


class WrittenGraph(NamedTuple):
    """A pass with its calls opened and its clusters still single nodes."""

    graph: Graph
    # For each member of a cluster, the node that stands for it.
    stand_ins: dict[str, str]


def with_closed_clusters(graph: Graph) -> Graph:
    """Return a copy in which opening the calls leaves each cluster closed, though it is a function."""

    def closed(part: Graph) -> Graph:
        copies = [node.copy() for node in part]
        for node in filter(_is_runtimes, copies):
            node.calls = ()
        return part.with_nodes(copies)

    return replace(closed(graph), functions={name: closed(body) for name, body in graph.functions.items()})


def find_stand_ins(written: Graph, opened: Graph) -> dict[str, str]:
    """Return the node of `written` that stands for each member in `opened`."""
    # A function that is called twice has its cluster twice.
    holders = {(n.cluster, written.frames.get(n.name)): n.name for n in written if n.encapsulates}
    found = {}
    for node in opened:
        own = written.nodes.get(node.name)
        if node.cluster is None or node.encapsulates or (own and not _is_runtimes(own)):
            continue
        frame = opened.frames.get(node.name)
        while frame and (node.cluster, frame) not in holders:
            frame = frame.parent
        if holder := holders.get((node.cluster, frame)):
            found[node.name] = holder
    return found


def _is_runtimes(node: Node) -> bool:
    return node.encapsulates or node.role is Role.LAUNCHER
