"""One scene as the columns that the page reads. web/types.js describes them."""

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from ngtf_viewer.exporters.palette import cluster_colours
from ngtf_viewer.model import CONTROL, Node, Role, cluster_title, format_value
from ngtf_viewer.views.drawing import edge_label, kind_of
from ngtf_viewer.views.fused_bodies import open_outline, with_bodies
from ngtf_viewer.views.kernels import KIND_NAMES, leading_kind
from ngtf_viewer.views.outline import Outline, build_outline
from ngtf_viewer.views.outline_drawing import group_box
from ngtf_viewer.views.outline_items import Group
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.views.times import time_of, unattributed_us
from ngtf_viewer.words import natural, shorten

Json = dict[str, Any]
_MAX_VALUE = 600


def column(values: Iterable[Hashable]) -> Json:
    """Each distinct value once, and its number for every row."""
    numbers: dict[Hashable, int] = {}
    rows = [numbers.setdefault(value, len(numbers)) for value in values]
    return {"values": list(numbers), "rows": rows}


def steps(numbers: list[int]) -> list[int]:
    """Differences between near numbers repeat, and so compress well."""
    return [now - before for before, now in pairwise([0, *numbers])]


class ViewData(NamedTuple):
    names: list[str]
    # What the first picture needs, and what only the panel does.
    structure: Json
    details: Json


def view_data(closed: Scene, fused: Iterable[str] = ()) -> ViewData:
    """The nodes named in `fused` open into their instructions."""
    scene = with_bodies(closed, fused)
    outline = open_outline(build_outline(closed), scene)
    nodes, heads, groups = _in_depth_first_order(outline)
    places = {node.name: place for place, node in enumerate(nodes)}
    links = sorted(
        (heads[target], heads[source], edge) for (source, target), edge in outline.units.links.items()
    )
    by_name, colours = scene.graph.nodes, cluster_colours(scene.graph)
    structure = {
        "names": list(places),
        "labels": [node.short_name or "" for node in nodes] if any(node.short_name for node in nodes) else [],
        "ops": column(node.op for node in nodes),
        "kinds": column(kind_of(scene, node).value for node in nodes),
        "clusters": column(node.cluster for node in nodes),
        "reasons": column(
            scene.reasons.get(node.name) if node.role is Role.COMPUTE else None for node in nodes
        ),
        "otherReasons": column(
            None if node.role is Role.COMPUTE else scene.reasons.get(node.name) for node in nodes
        ),
        "failedNode": places.get(scene.failed_node or ""),
        "notes": column(_notes(scene, node) for node in nodes),
        "times": column(node.time_us for node in nodes),
        "totalTime": scene.total_time_us,
        "unattributedTime": unattributed_us(scene),
        "fused": sorted(places[name] for name in scene.fusions if name in places),
        "unitSizes": [len(outline.units.members[unit]) for unit in heads],
        "groups": groups,
        "linkTargets": steps([target for target, _, _ in links]),
        "linkSpans": [target - source for target, source, _ in links],
        "linkLabels": column(
            None if e.port == CONTROL else edge_label(by_name[e.source], e) for _, _, e in links
        ),
        "clusterFacts": [
            {
                "id": id,
                "title": cluster_title(id),
                "hue": colours[id].hue,
                "trouble": scene.cluster_troubles.get(id),
                "time": scene.cluster_times_us.get(id),
            }
            for id in sorted(colours, key=natural)
        ],
        "hasHost": scene.has_host,
        "kernelKinds": column(_kernel_kind(scene, node) for node in nodes) if scene.kernels else None,
        "isModule": scene.is_module,
        "isOneFunction": scene.is_one_function,
    }
    return ViewData(list(places), structure, _details(scene, nodes, places))


def _kernel_kind(scene: Scene, node: Node) -> str | None:
    kind = leading_kind(scene.kernels_of(node.name))
    return KIND_NAMES[kind] if kind else None


def _notes(scene: Scene, node: Node) -> tuple[str, ...]:
    """Return a node's notes. They are fewer than in a picture, since colours and the panel tell the rest."""
    notes = [
        scene.remark(node.name),
        "its body was not dumped" * node.encapsulates,
        *scene.notes.get(node.name, ()),
    ]
    if node.name in scene.fusions:
        ops = node.fused_ops or scene.users_ops(node)
        notes.append("fused: " + " + ".join(ops) if ops != [node.op] else "fused")
    if node.name in scene.devices:
        notes.append(f"on {scene.devices[node.name]}")
    if node.run_order is not None:
        notes.append(f"runs as kernel {node.run_order}")
    return tuple(filter(None, notes))


def _in_depth_first_order(outline: Outline) -> tuple[list[Node], dict[int, int], list[Json]]:
    """The nodes, the place of each unit's head, and the groups, each of which holds a range of the nodes."""
    nodes: list[Node] = []
    heads: dict[int, int] = {}
    groups: list[Json] = []
    stack: list[tuple[Group | int, int]] = [(outline.root, -1)]
    while stack:
        item, parent = stack.pop()
        if isinstance(item, int):
            heads[item] = len(nodes)
            nodes += outline.units.members[item]
        else:
            box, end = (
                group_box(outline, item),
                len(nodes) + sum(len(outline.units.members[u]) for u in item.units),
            )
            stack += [(child, len(groups)) for child in reversed(item.children)]
            own = {"kind": item.kind, "title": item.title, "until": item.until, "parent": parent}
            own |= {"isMixed": True} if box.is_mixed else {}
            own |= {"differs": True} if item.differs else {}
            held = (node for unit in item.units for node in outline.units.members[unit])
            own |= {"time": time.us} if (time := time_of(outline.scene, held)) else {}
            groups.append(
                {**own, "lines": box.lines, "cluster": box.cluster, "start": len(nodes), "end": end}
            )
    return nodes, heads, groups


def _details(scene: Scene, nodes: list[Node], places: dict[str, int]) -> Json:
    # Loaders share one mapping among equal nodes.
    distinct = {id(node.attrs): node.attrs for node in nodes}
    attrs = {
        key: tuple((name, shorten(format_value(value), _MAX_VALUE)) for name, value in each.items())
        for key, each in distinct.items()
    }
    absorbed = {
        name: fusion.absorbed or scene.graph.nodes[name].fused_ops or ()
        for name, fusion in scene.fusions.items()
    }
    return {
        "attrs": column(attrs[id(node.attrs)] for node in nodes),
        "devices": column(node.device for node in nodes),
        "sources": column(node.source for node in nodes),
        "shapes": column(tuple(map(str, node.shapes)) for node in nodes),
        "inputs": [
            [number for source, port in node.inputs for number in (place - places[source], port)]
            for place, node in enumerate(nodes)
        ],
        "absorbed": [[places[name], members] for name, members in absorbed.items()],
    }
