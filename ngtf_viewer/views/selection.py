"""The part of a graph that a picture is asked to show."""

from collections.abc import Collection, Iterable

from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import Edge, FateKind, Graph
from ngtf_viewer.views.scene import Scene, graph_scene
from ngtf_viewer.words import UniqueNames


def surroundings(graph: Graph, centre: Iterable[str], radius: int) -> set[str]:
    consumers, found = graph.consumers(), set(centre)
    frontier = found
    while frontier and (radius := radius - 1) >= 0:
        near = {edge.source for name in frontier for edge in graph.nodes[name].inputs}
        frontier = near.union(node.name for name in frontier for node in consumers[name]) - found
        found |= frontier
    return found


def between(graph: Graph, starts: Collection[str], ends: Collection[str]) -> set[str]:
    """Return the nodes on any path from a start to an end."""
    consumers = graph.consumers()
    onward = reachable(starts, lambda name: (node.name for node in consumers[name]))
    return onward.keys() & reachable(ends, lambda name: (edge.source for edge in graph.nodes[name].inputs))


def changes_of(diff: Diff) -> dict[str, str]:
    """Say what happened to each node of the later graph that is not as it was."""
    found = dict.fromkeys([*diff.changed, *diff.truly_renamed()], "changed") | dict.fromkeys(
        diff.added, "added"
    )
    return found | {fusion.name: "fused" for fusion in diff.fusions}


def diff_scene(title: str, diff: Diff) -> Scene:
    """Return the later graph, with the removed nodes put back where they were."""
    unique = UniqueNames(diff.after.nodes)
    names = {name: unique.claim(name) for name in diff.removed}
    names |= {name: fate.target for name, fate in diff.fates.items() if fate.target and name not in names}
    nodes = {node.name: node.copy() for node in diff.after}
    removed = set(diff.removed)
    for old in diff.before:
        edges = [
            (source in removed, Edge(names[source], port)) for source, port in old.inputs if source in names
        ]
        if old.name in removed:
            nodes[names[old.name]] = back = old.copy()
            back.name, back.cluster, back.inputs = names[old.name], None, tuple(edge for _, edge in edges)
        elif diff.fates[old.name].kind is not FateKind.UNKNOWN and old.name in names:
            nodes[names[old.name]].inputs += tuple(edge for is_removed, edge in edges if is_removed)
    scene = graph_scene(title, diff.after.with_nodes(nodes.values()))
    scene.changes = changes_of(diff) | {names[name]: "removed" for name in removed}
    scene.fusions.update((fusion.name, fusion) for fusion in diff.fusions)
    scene.details = {name: [each.detail for each in found] for name, found in diff.changed.items()}
    for name, earlier in diff.truly_renamed().items():
        scene.details.setdefault(name, []).append(f"was {earlier}")
    return scene
