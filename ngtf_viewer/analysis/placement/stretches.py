"""Forms clusters as a compiler does that lists the ops in one order and cuts at each that it rejects."""

from collections.abc import Set
from itertools import groupby

from ngtf_viewer.model import Graph, Role

_NOT_OPS = (Role.INPUT, Role.OUTPUT, Role.CONSTANT)


class Stretches:
    """Simulates cutting the ops' order at each rejected op.

    The order is depth first from the last op, with later inputs first.
    """

    def __init__(self, graph: Graph, accepted: Set[str]) -> None:
        self._nodes, self._accepted = graph.nodes, accepted
        work = [node for node in graph if node.role not in _NOT_OPS]
        linked = {edge.source for node in work for edge in node.inputs}
        linked.update(node.name for node in work if node.inputs)
        # A dump may list ops without their edges. Those stay where they are, and cut nothing.
        self._unlinked = [node.name for node in work if node.name not in linked]
        position = {node.name: at for at, node in enumerate(work) if node.name in linked}
        self._sources = {
            name: sorted(
                {e.source for e in graph.nodes[name].inputs if e.source in position}, key=position.__getitem__
            )
            for name in position
        }
        self._users: dict[str, list[str]] = {name: [] for name in position}
        for name, sources in self._sources.items():
            for source in sources:
                self._users[source].append(name)
        self._order: list[str] = []
        seen = set()
        stack = [(name, False) for name in position if not self._users[name]]
        while stack:
            name, is_done = stack.pop()
            if is_done:
                self._order.append(name)
            elif name not in seen:
                seen.add(name)
                stack += [(name, True), *((source, False) for source in self._sources[name])]

    def run(self, op: str, supported: Set[str]) -> tuple[int, int]:
        """Return the number of clusters, and of nodes in them, with the `supported` nodes accepted."""
        clusters = self.clusters(supported)
        return len(clusters), sum(map(len, clusters))

    def clusters(self, supported: Set[str] = frozenset()) -> list[list[str]]:
        """Return the members of each cluster, with the `supported` nodes accepted too."""
        accepted = self._accepted | supported
        clusters = [
            cluster
            for is_accepted, stretch in groupby(self._order, accepted.__contains__)
            if is_accepted
            for cluster in self._connected(list(stretch))
        ]
        number = {name: at for at, cluster in enumerate(clusters) for name in cluster}
        kept = []
        for cluster in clusters:
            if len(cluster) > 1 or cluster is clusters[-1]:
                kept.append(cluster)
            # A lone op joins the first cluster that it feeds, and otherwise stays on the host.
            elif fed := [number[user] for user in self._users[cluster[0]] if user in number]:
                clusters[min(fed)] += cluster
        homes = {self._nodes[name].cluster: cluster for cluster in kept for name in cluster}
        for name in self._unlinked:
            if name in accepted and kept:
                homes.get(self._nodes[name].cluster, kept[0]).append(name)
        return kept

    def _connected(self, stretch: list[str]) -> list[list[str]]:
        left, parts = set(stretch), []
        for first in stretch:
            if first in left:
                left.remove(first)
                part = [first]
                for name in part:
                    near = left.intersection(self._sources[name] + self._users[name])
                    left -= near
                    part += near
                parts.append(part)
        return parts
