"""The law of tensors: two are paired only if they stand at the same place in both graphs."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping

from ngtf_viewer.analysis.traversal import reachable, topological
from ngtf_viewer.model import Edge, Graph, Node, Role


def pairing_breaches(first: Graph, second: Graph, partners: Mapping[str, str]) -> Iterator[str]:
    """Yield each pair of tensors that is duplicated, misplaced or out of order.

    `partners` maps the first graph's names to the second's. This is too slow for a user's run.
    """
    for name, count in Counter(partners.values()).items():
        if count > 1:
            yield f"{name} is paired with {count} tensors"
    numbers: dict[Hashable, int] = {}
    ours, theirs = _Places(first, numbers), _Places(second, numbers)
    pairs = {a: b for a, b in partners.items() if a in ours.values and b in theirs.values}
    twins = set(ours.shapes.values()) & set(theirs.shapes.values())
    for one, other in pairs.items():
        here, there = ours.values[one], theirs.values[other]
        if ours.shapes[here] in twins and ours.shapes[here] != theirs.shapes[there]:
            yield f"{one} is paired with {other}, though another tensor stands exactly at its place"
        before, later = ours.upstream(here), theirs.downstream(there)
        crossed = (
            a
            for a, b in pairs.items()
            if ours.values[a].source in before and theirs.values[b].source in later
        )
        if name := next(crossed, ""):
            yield f"{name} comes before {one}, but its partner comes after {other}"


class _Places:
    """The value behind each tensor, seen through conversions, and a number for the graph around each."""

    def __init__(self, graph: Graph, numbers: dict[Hashable, int]) -> None:
        self._graph, self._readers = graph, graph.consumers()
        self.values: dict[str, Edge] = {}
        roots: dict[str, Edge] = {}
        inputs: dict[str, list[Edge]] = {}
        above: dict[str, int] = {}
        ops: list[Node] = []
        for node in topological(graph):
            edges = [roots.get(edge.source, edge) for edge in node.data_inputs()]
            if edges and graph.vocabulary.is_conversion_op(node.op):
                roots[node.name] = edges[0]
            elif node.role is not Role.CONSTANT:
                inputs[node.name] = [edge for edge in edges if edge.source in above]
                key = node.op, *((above[source], port) for source, port in inputs[node.name])
                above[node.name] = numbers.setdefault(key, len(numbers))
                ops.append(node)
            for port, name in enumerate(node.output_names):
                if (value := roots.get(node.name, Edge(node.name, port))).source in above:
                    self.values[name] = value
        uses: dict[str, list[tuple[int, int]]] = {name: [] for name in above}
        below: dict[str, int] = {}
        for node in reversed(ops):
            below[node.name] = numbers.setdefault((node.op, "below", *sorted(uses[node.name])), len(numbers))
            for position, edge in enumerate(inputs[node.name]):
                uses[edge.source].append((below[node.name], position))
        self.shapes = {
            edge: (above[edge.source], below[edge.source], edge.port) for edge in self.values.values()
        }

    def upstream(self, value: Edge) -> set[str]:
        nodes = self._graph.nodes
        found = reachable(
            [value.source], lambda name: (e.source for e in nodes[name].inputs if e.source in nodes)
        )
        return found.keys() - {value.source}

    def downstream(self, value: Edge) -> set[str]:
        found = reachable([value.source], lambda name: (node.name for node in self._readers[name]))
        return found.keys() - {value.source}
