"""The law of pictures: each edge is a real dependency, and each dependency is drawn or set aside."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import CONTROL, Edge, Graph, Role


class Picture(NamedTuple):
    """A drawing reduced to what the law checks. Boxes are numbered by their position in `titles`."""

    titles: list[str]
    box_of: Mapping[str, int]
    # The nodes that only hold or hand on a value, and are drawn as part of another.
    idle: Collection[str]
    # Those of them that the compiler turned into constants, which then depend on nothing.
    constant: Collection[str]
    drawn: Collection[tuple[int, int]]
    set_aside: Collection[tuple[int, int]]


def picture_breaches(graph: Graph, picture: Picture) -> Iterator[str]:
    """Yield each false edge and each missing one.

    A box depends on another if a path through idle nodes alone joins two of their working nodes.
    """
    nodes, idle, box_of = graph.nodes, picture.idle, picture.box_of
    read_by_port = {source for node in graph for source, port in node.inputs if port > 0}

    def behind(edge: Edge) -> list[Edge]:
        if edge.source not in idle or edge.source in picture.constant:
            return []
        node = nodes[edge.source]
        data = node.data_inputs()
        is_side_by_side = node.name in read_by_port or len(node.shapes) == len(data)
        if node.role is Role.PLUMBING and is_side_by_side and 0 <= edge.port < len(data):
            return [data[edge.port], *(each for each in node.inputs if each.port == CONTROL)]
        return list(node.inputs)

    real = {
        (box_of[source], box): (source, name)
        for name, box in box_of.items()
        if name not in idle
        for source, _ in reachable(nodes[name].inputs, behind)
        if source not in idle and box_of.get(source, box) != box
    }
    shown = {*picture.drawn, *picture.set_aside}
    for first, second in sorted(shown - real.keys()):
        yield f"{picture.titles[second]} has an edge from {picture.titles[first]}, but does not depend on it"
    for pair in sorted(real.keys() - shown):
        yield f"{real[pair][1]} depends on {real[pair][0]}, but no edge joins their boxes"
