"""Opens fused nodes, so that a kernel is drawn as a frame around its instructions."""

from collections.abc import Iterable
from dataclasses import replace

from ngtf_viewer import limits
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import CONTROL, Edge, Frame, Node
from ngtf_viewer.views.folding import Units
from ngtf_viewer.views.outline import Outline, outline_of_nodes
from ngtf_viewer.views.outline_items import Group, Item, new_group
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import UniqueNames


def size_of_bodies(nodes: Iterable[Node]) -> int:
    """Return about how many nodes opening these would add, without reading any."""
    return sum(node.body.size for node in nodes if node.body)


def with_bodies(scene: Scene, names: Iterable[str]) -> Scene:
    """Return a scene in which these fused nodes, and those nested in them, follow their instructions."""
    pending = [(name, 0) for name in names if scene.graph.nodes[name].body]
    if not pending:
        return scene
    nodes, frames = dict(scene.graph.nodes), dict(scene.graph.frames)
    graph, unique = replace(scene.graph, nodes=nodes, frames=frames), UniqueNames(set(nodes))
    opened = replace(scene, graph=graph, bodies={}, enclosing_kernels={})
    for name, depth in pending:
        fused = nodes[name] = nodes[name].copy()
        if fused.body is None or depth > limits.MAX_NESTING or len(nodes) > limits.MAX_OPENED_NODES:
            continue
        body, frame = fused.body.read(), Frame(name, name, frames.get(name))
        edges = dict(zip(body.parameters, fused.data_inputs(), strict=False))
        edges |= {own: Edge(unique.claim(f"{name}/{own}")) for own in body.nodes}
        opened.bodies[name] = []
        for node in body:
            node.name, node.short_name = edges[node.name].source, f"{fused.label}/{node.name}"
            node.inputs = tuple(edges[source] for source, _ in node.inputs if source in edges)
            nodes[node.name], frames[node.name] = node, frame
            opened.bodies[name].append(node.name)
            opened.enclosing_kernels[node.name] = opened.enclosing_kernels.get(name, name)
            pending += [(node.name, depth + 1)] * bool(node.body)
        fused.short_name = f"{fused.label}/{fused.label.rpartition('/')[2]}"
        results = [edges[source] for source, _ in body.results if source in edges]
        fused.inputs, frames[name] = (*results, *(e for e in fused.inputs if e.port == CONTROL)), frame
    return opened


def with_instructions(scene: Scene, names: Iterable[str]) -> list[str]:
    """Return these names, and those of all that was opened inside them."""
    return list(reachable(names, lambda name: scene.bodies.get(name, ())))


def open_outline(outline: Outline, opened: Scene) -> Outline:
    """Turn the box of each node that `opened` has opened into a group. The levels above stay."""
    return _Opener(outline, opened).run() if opened.bodies else outline


class _Opener:
    def __init__(self, outline: Outline, opened: Scene) -> None:
        self._outline, self._scene, self._nodes = outline, opened, opened.graph.nodes
        self._members = [[self._nodes[node.name] for node in unit] for unit in outline.units.members]

    def run(self) -> Outline:
        root = self._regrouped(self._outline.root, 0)
        assert isinstance(root, Group)
        return Outline(self._scene, Units(self._members, self._links()), root)

    def _regrouped(self, item: Item, offset: int) -> Item:
        if isinstance(item, Group):
            made = new_group(item.kind, item.title, [self._regrouped(each, offset) for each in item.children])
            return replace(item, children=made.children, units=made.units)
        unit, head = item + offset, self._members[item + offset][0]
        if head.name not in self._scene.bodies:
            return unit
        inner = outline_of_nodes(self._scene, [self._nodes[name] for name in self._scene.bodies[head.name]])
        start = len(self._members)
        self._members += inner.units.members
        children = [self._regrouped(each, start) for each in inner.root.children]
        return new_group("kernel", head.label.rpartition("/")[0], [*children, unit])

    def _links(self) -> dict[tuple[int, int], Edge]:
        scene, before = self._scene, self._outline.units.links
        units = {node.name: unit for unit, members in enumerate(self._members) for node in members}
        links = {
            pair: edge for pair, edge in before.items() if self._members[pair[1]][0].name not in scene.bodies
        }
        for name in dict.fromkeys([*scene.bodies, *scene.enclosing_kernels]):
            kernel = units[scene.enclosing_kernels.get(name, name)]
            for edge in self._nodes[name].inputs:
                source = units[edge.source]
                # An edge that folding left out would show a false dependency here too.
                is_kept = edge.source in scene.enclosing_kernels or (source, kernel) in before
                if is_kept and source != units[name]:
                    links.setdefault((source, units[name]), edge)
        return links
