"""Groups each working node with the constants, variables and plumbing that serve it, as one unit.

Folding keeps dependencies: an edge from a folded node is drawn from the nodes that its value came from.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ngtf_viewer.model import ARGUMENT, CONTROL, Edge, FateKind, Node, Role
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import plural

_MAX_SCOPES_SEARCHED = 8
# A node that joins more values than this keeps its box, since each reader would get an edge from each.
_MAX_CARRIED = 8
# Looking up an enum's member is slow, and these are needed for every node.
_CALL, _PLUMBING, _VARIABLE, _LOOP_BACK = Role.CALL, Role.PLUMBING, Role.VARIABLE, Role.LOOP_BACK
_HOLDING, _READING = (Role.CONSTANT, _VARIABLE), (Role.VARIABLE_ACCESS, _PLUMBING)
# What a box calls the nodes that are folded into it. It names the first of these that it has.
_NOUNS = {Role.VARIABLE: "variable", Role.CONSTANT: "constant", Role.COMPUTE: "more op"}


class Units(NamedTuple):
    # In topological order. The first member is the one that is shown.
    members: list[list[Node]]
    # For each pair of units that an edge joins, one such edge: a data edge if there is any.
    links: dict[tuple[int, int], Edge]


def unfolded(order: Sequence[Node]) -> Units:
    return _units(order, {node.name: node.name for node in order}, {}, {})


def fold(scene: Scene, order: Sequence[Node]) -> Units:
    """Group the nodes in `order`, which is topological, into units."""
    return _Folder(scene, order).run()


def describe_folded(nodes: Iterable[Node]) -> str:
    """Say what a box holds besides the nodes that it shows, as in "with 2 constants", or return ""."""
    return _describe_roles(tuple([node.role for node in nodes]))


@lru_cache(maxsize=1024)
def _describe_roles(roles: tuple[Role, ...]) -> str:
    counts = Counter(roles)
    if named := [plural(counts[role], noun) for role, noun in _NOUNS.items() if counts[role]]:
        return f"with {named[0]}" + ", …" * (len(named) > 1)
    return f"with {plural(counts.total(), 'helper node')}" if counts else ""


# The edges from shown nodes that a folded node's value comes from.
_Carried = Sequence[Edge]


def _units(
    order: Sequence[Node],
    heads: Mapping[str, str],
    carried: Mapping[str, _Carried],
    by_port: Mapping[Edge, _Carried],
) -> Units:
    """Build the units and their links, given each node's head.

    `carried` has each folded node that does no work, and `by_port` those with a value per output.
    """
    members = [[node] for node in order if heads[node.name] == node.name]
    places = {unit[0].name: place for place, unit in enumerate(members)}
    links: dict[tuple[int, int], Edge] = {}
    for node in order:
        target = places[heads[node.name]]
        if members[target][0] is not node:
            members[target].append(node)
        if node.name in carried:
            continue
        for edge in _through(node.inputs, carried, by_port) if carried else node.inputs:
            if edge.source in heads:
                pair = places[heads[edge.source]], target
                if pair[0] != target and (pair not in links or links[pair].port == CONTROL):
                    links[pair] = edge
    return Units(members, links)


def _through(
    edges: Iterable[Edge], carried: Mapping[str, _Carried], by_port: Mapping[Edge, _Carried]
) -> list[Edge]:
    """Replace each edge from a folded node by those that it carries."""
    found = []
    for edge in edges:
        behind = carried.get(edge.source)
        if behind is None:
            found.append(edge)
        elif behind and edge.port == CONTROL:
            found += [Edge(source, CONTROL) for source, _ in behind]
        elif behind:
            found += by_port.get(edge, behind)
    return found


class _Folder:
    def __init__(self, scene: Scene, order: Sequence[Node]) -> None:
        self._scene, self._order, self._nodes = scene, order, scene.graph.nodes
        self._unneeded, self._is_side_by_side = scene.unneeded, scene.graph.vocabulary.is_side_by_side_op
        lost, folded = (FateKind.REMOVED, FateKind.MERGED), FateKind.FOLDED
        fates = [(name, fate) for name, fate in scene.fates.items() if name not in self._unneeded]
        self._optimised_away = {
            name for name, (kind, _, cluster) in fates if kind in lost and cluster is None
        }
        self._folded = {name for name, (kind, _, _) in fates if kind is folded}
        self._consumers: dict[str, list[str]] = {}
        self._used: set[str] = set()
        # The nodes with a control edge to another, and those whose later outputs are read.
        self._awaited: set[str] = set()
        self._read_by_port: set[str] = set()
        for node in order:
            for source, port in node.inputs:
                self._used.add(source)
                if port != CONTROL:
                    self._consumers.setdefault(source, []).append(node.name)
                if port:
                    (self._awaited if port == CONTROL else self._read_by_port).add(source)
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
        # A node that shows one fusion keeps its box, even if it is a member of another too.
        fused |= {head: head for head in fused.values()}
        working = {node.name: node for node in self._order if node.name not in supplied}
        idle = set(supplied)
        for name, node in working.items():
            if name in fused:
                heads[name] = fused[name] if fused[name] in working else name
            elif self._passes_on(node) and self._join(node, [edge.source for edge in node.inputs]):
                idle.add(name)
            else:
                heads[name] = name
        for node in reversed(supplies):
            self._join(node, self._consumers.get(node.name, ()))
        for node in supplies:
            if node.role is _VARIABLE:
                heads.setdefault(node.name, node.name)
            elif node.name not in heads:
                self._join(node, [edge.source for edge in node.inputs[:1]])
        for node in reversed(supplies):
            if node.name not in heads and not self._join(node, self._consumers.get(node.name, ())):
                heads[node.name] = node.name
        return _units(self._order, heads, *self._carried(idle))

    def _carried(self, idle: set[str]) -> tuple[dict[str, _Carried], dict[Edge, _Carried]]:
        """Return the source edges of each folded node, by node and by output.

        A node with too many sources is unfolded again.
        """
        carried: dict[str, _Carried] = {}
        by_port: dict[Edge, _Carried] = {}
        heads, constant, used = self._heads, self._folded, self._used
        for node in self._order:
            name = node.name
            if name not in idle or heads[name] == name:
                continue
            # A value that the compiler worked out beforehand waits for nothing.
            may_carry = node.inputs and name in used and name not in constant
            if not (may_carry and (edges := _through(node.inputs, carried, by_port))):
                carried[name] = ()
                continue
            if len(node.inputs) > 1:
                edges = list(dict.fromkeys(edges))
                if self._has_output_per_input(node):
                    waits = _through((edge for edge in node.inputs if edge.port == CONTROL), carried, by_port)
                    if len(waits) <= _MAX_CARRIED:
                        for port, edge in enumerate(node.data_inputs()):
                            by_port[Edge(name, port)] = _through([edge], carried, by_port) + waits
                        if name not in self._awaited:
                            carried[name] = edges
                            continue
            if len(edges) > _MAX_CARRIED:
                heads[name] = name
            elif len(edges) == len(node.inputs) == 1 and node.shapes and self._is_beside(name, edges[0]):
                carried[name] = (Edge(name),)  # Its own shape labels the edge.
            else:
                carried[name] = edges
        return carried, by_port

    def _is_beside(self, name: str, edge: Edge) -> bool:
        return edge.port != CONTROL and self._heads.get(edge.source) == self._heads[name]

    def _has_output_per_input(self, node: Node) -> bool:
        """Whether a node hands on several values side by side, and does not join them into one."""
        count = len(node.data_inputs())
        return (
            node.role is _PLUMBING
            and count > 1
            and (
                node.name in self._read_by_port or len(node.shapes) == count or self._is_side_by_side(node.op)
            )
        )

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
        if node.role is _CALL or node.role is _LOOP_BACK:
            return node.role is _CALL
        gives_one = len(node.data_inputs()) < 2 or (
            self._is_side_by_side(node.op) and node.name not in self._read_by_port
        )
        is_plumbing = node.role is _PLUMBING and node.op != ARGUMENT and gives_one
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
