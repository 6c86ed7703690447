"""Groups each working node with the constants, variables and plumbing that serve it, as one unit."""

from collections.abc import Sequence
from typing import NamedTuple

from ngtf_viewer.model import ARGUMENT, CONTROL, Edge, FateKind, Node, Role
from ngtf_viewer.views.scene import Scene

_MAX_SCOPES_SEARCHED = 8
# Looking up an enum's member is slow, and these are needed for every node.
_CALL, _PLUMBING, _VARIABLE = Role.CALL, Role.PLUMBING, Role.VARIABLE
_HOLDING, _READING = (Role.CONSTANT, _VARIABLE), (Role.VARIABLE_ACCESS, _PLUMBING)


class Units(NamedTuple):
    # In topological order. The first member is the one that is shown.
    members: list[list[Node]]
    # For each pair of units that an edge joins, one such edge: a data edge if there is any.
    links: dict[tuple[int, int], Edge]


def unfolded(order: Sequence[Node]) -> Units:
    return _units(order, {node.name: node.name for node in order}, set(), set())


def fold(scene: Scene, order: Sequence[Node]) -> Units:
    """`order` holds the nodes to fold, each after its inputs."""
    return _Folder(scene, order).run()


def _units(order: Sequence[Node], heads: dict[str, str], no_inputs: set[str], no_outputs: set[str]) -> Units:
    members = [[node] for node in order if heads[node.name] == node.name]
    places = {unit[0].name: place for place, unit in enumerate(members)}
    links: dict[tuple[int, int], Edge] = {}
    for node in order:
        target = places[heads[node.name]]
        if members[target][0] is not node:
            members[target].append(node)
        if node.name in no_inputs:
            continue
        for edge in node.inputs:
            if edge.source in heads and edge.source not in no_outputs:
                pair = places[heads[edge.source]], target
                if pair[0] != target and (pair not in links or links[pair].port == CONTROL):
                    links[pair] = edge
    return Units(members, links)


class _Folder:
    def __init__(self, scene: Scene, order: Sequence[Node]) -> None:
        self._scene, self._order, self._nodes = scene, order, scene.graph.nodes
        self._unneeded = scene.unneeded
        lost, folded = (FateKind.REMOVED, FateKind.MERGED), FateKind.FOLDED
        fates = [(name, fate) for name, fate in scene.fates.items() if name not in self._unneeded]
        self._optimised_away = {
            name for name, (kind, _, cluster) in fates if kind in lost and cluster is None
        }
        self._folded = {name for name, (kind, _, _) in fates if kind is folded}
        self._consumers: dict[str, list[str]] = {}
        self._used: set[str] = set()
        for node in order:
            for source, port in node.inputs:
                self._used.add(source)
                if port != CONTROL:
                    self._consumers.setdefault(source, []).append(node.name)
        self._heads: dict[str, str] = {}

    def run(self) -> Units:
        heads, supplies = self._heads, self._supplies()
        supplied = {node.name for node in supplies}
        fused = {
            member: head
            for head, fusion in self._scene.fusions.items()
            for member in fusion.absorbed
            if self._scene.fates
        }
        working = {node.name: node for node in self._order if node.name not in supplied}
        passing = set()
        for name, node in working.items():
            if name in fused:
                heads[name] = fused[name] if fused[name] in working else name
            elif self._passes_on(node) and self._join(node, [edge.source for edge in node.inputs]):
                passing.add(name)
            else:
                heads[name] = name
        for node in reversed(supplies):
            self._join(node, self._consumers.get(node.name, ()))
        # A supply may serve other units too. An edge from its unit to those would show a false dependency.
        shared = supplied & heads.keys()
        for node in supplies:
            if node.role is _VARIABLE:
                heads.setdefault(node.name, node.name)
            elif node.name not in heads and self._join(node, [edge.source for edge in node.inputs[:1]]):
                shared.add(node.name)
        for node in reversed(supplies):
            if node.name not in heads and not self._join(node, self._consumers.get(node.name, ())):
                heads[node.name] = node.name
        return _units(self._order, heads, passing | shared, shared)

    def _join(self, node: Node, neighbours: Sequence[str]) -> bool:
        """Fold a node into the unit of the first neighbour that it belongs with."""
        for neighbour in neighbours:
            head = self._heads.get(neighbour)
            if head is None or (head in self._unneeded) != (node.name in self._unneeded):
                continue
            if node.cluster is None or node.cluster == self._nodes[head].cluster:
                self._heads[node.name] = head
                return True
        return False

    def _passes_on(self, node: Node) -> bool:
        """Return whether a node only hands on a value, so that it can be drawn with the one that made it."""
        if node.role is _CALL:
            return True
        is_plumbing = node.role is _PLUMBING and node.op != ARGUMENT and len(node.data_inputs()) < 2
        return (is_plumbing or node.name in self._optimised_away) and node.name in self._used

    def _supplies(self) -> list[Node]:
        """Return the nodes that only hold, read or initialise a value."""
        variables = {node.name for node in self._order if node.role is _VARIABLE}

        def initialises(name: str) -> bool:
            # With clusters, an initialiser that runs is not folded, so that its placement can be seen.
            if not variables or (self._scene.has_host and name not in self._unneeded):
                return False
            for _ in range(_MAX_SCOPES_SEARCHED):
                if (name := name.rpartition("/")[0]) in variables or not name:
                    return bool(name)
            return False

        found: dict[str, Node] = {}
        for node in self._order:
            if node.role in _HOLDING or node.name in self._folded:
                found[node.name] = node
                continue
            has_data = False
            for source, port in node.inputs:
                if port != CONTROL:
                    has_data = True
                    if source not in found:
                        break
            else:
                reads = has_data and node.role in _READING
                waits = node.role is _PLUMBING and node.inputs and all(e.source in found for e in node.inputs)
                if reads or waits or node.name in self._optimised_away or initialises(node.name):
                    found[node.name] = node
        return list(found.values())
