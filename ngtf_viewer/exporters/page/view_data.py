"""One scene as the columns that the page reads. web/types.js describes them."""

from collections.abc import Hashable, Iterable
from itertools import pairwise, repeat
from operator import attrgetter
from typing import Any, NamedTuple

from ngtf_viewer.exporters.palette import cluster_colours
from ngtf_viewer.model import CONTROL, FateKind, Node, Role, cluster_title, format_value
from ngtf_viewer.views.bodies import with_body_groups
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
# With more nodes, a graph fits a laptop's screen only if its constants and plumbing are folded.
_MAX_UNFOLDED = 16


def column(values: Iterable[Hashable]) -> Json:
    """Each distinct value once, and its number for every row."""
    listed = list(values)
    numbers = {value: number for number, value in enumerate(dict.fromkeys(listed))}
    return {
        "values": list(numbers),
        "rows": list(map(numbers.__getitem__, listed)) if len(numbers) > 1 else [],
    }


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
    # In a diff, constants are often what was removed.
    is_crowded = len(closed.graph.nodes) > _MAX_UNFOLDED and not closed.changes
    outline = open_outline(with_body_groups(build_outline(closed, always_fold=is_crowded)), scene)
    nodes, heads, groups = _in_depth_first_order(outline)
    places = {node.name: place for place, node in enumerate(nodes)}
    links = sorted(
        (heads[target], heads[source], edge) for (source, target), edge in outline.units.links.items()
    )
    by_name, colours = scene.graph.nodes, cluster_colours(scene.graph)
    structure = {
        "names": joined if (joined := " ".join(places)).count(" ") == len(places) - 1 else list(places),
        "labels": [node.short_name or "" for node in nodes] if any(node.short_name for node in nodes) else [],
        "ops": column(map(attrgetter("op"), nodes)),
        "kinds": column(kind_of(scene, node).value for node in nodes),
        "clusters": column(map(attrgetter("cluster"), nodes)),
        "reasons": column(
            scene.reasons.get(node.name) if node.role is Role.COMPUTE else None for node in nodes
        ),
        "otherReasons": column(
            None if node.role is Role.COMPUTE else scene.reasons.get(node.name) for node in nodes
        ),
        "failedNode": places.get(scene.failed_node or ""),
        "notes": column(_all_notes(scene, nodes)),
        "times": column(map(attrgetter("time_us"), nodes)),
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


def _all_notes(scene: Scene, nodes: list[Node]) -> list[tuple[str, ...]]:
    noted = {name for name, fate in scene.fates.items() if fate.kind is not FateKind.KEPT}
    noted.update(scene.notes, scene.fusions, scene.devices)
    return [
        _notes(scene, node) if node.name in noted or node.encapsulates or node.run_order is not None else ()
        for node in nodes
    ]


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
            own |= {"isTroubled": True} if box.is_troubled or box.has_failure else {}
            own |= {"differs": True} if item.differs else {}
            held = (node for unit in item.units for node in outline.units.members[unit])
            own |= {"time": time.us} if (time := time_of(outline.scene, held)) else {}
            groups.append(
                {**own, "lines": box.lines, "cluster": box.cluster, "start": len(nodes), "end": end}
            )
    return nodes, heads, groups


def _details(scene: Scene, nodes: list[Node], places: dict[str, int]) -> Json:
    # Loaders share one mapping among equal nodes, and equal values among mappings.
    mappings = {id(node.attrs): node.attrs for node in nodes}
    values = {id(value): value for each in mappings.values() for value in each.values()}
    texts = {key: shorten(format_value(value), _MAX_VALUE) for key, value in values.items()}
    attrs = column(
        tuple([(name, texts[id(value)]) for name, value in each.items()]) for each in mappings.values()
    )
    numbers = dict(zip(mappings, attrs["rows"] or repeat(0), strict=False))
    absorbed = {
        name: fusion.absorbed or scene.graph.nodes[name].fused_ops or ()
        for name, fusion in scene.fusions.items()
    }
    return {
        "attrs": {**attrs, "rows": [numbers[id(node.attrs)] for node in nodes]},
        "devices": column(map(attrgetter("device"), nodes)),
        "sources": column(map(attrgetter("source"), nodes)),
        "shapes": column([tuple(map(str, node.shapes)) if node.shapes else () for node in nodes]),
        "inputs": [
            [number for source, port in node.inputs for number in (place - places[source], port)]
            for place, node in enumerate(nodes)
        ],
        "absorbed": [[places[name], members] for name, members in absorbed.items()],
    }
