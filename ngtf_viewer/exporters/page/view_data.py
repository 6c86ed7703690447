"""One scene as the columns that the page reads. web/types.js describes them."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.fate_words import describe_fate
from ngtf_viewer.exporters.page.columns import Json, column, steps
from ngtf_viewer.exporters.page.group_data import folded_words, in_depth_first_order
from ngtf_viewer.exporters.page.model_data import model_data
from ngtf_viewer.exporters.palette import cluster_colours
from ngtf_viewer.model import CONTROL, Edge, Fate, FateKind, Node, Role, cluster_title
from ngtf_viewer.views.bodies import with_body_groups
from ngtf_viewer.views.drawing import edge_label, kind_of
from ngtf_viewer.views.fused_bodies import open_outline, with_bodies
from ngtf_viewer.views.kernels import KIND_NAMES, leading_kind
from ngtf_viewer.views.layers.outline import LayerOutline
from ngtf_viewer.views.outline import Outline, build_outline
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.views.times import unattributed_us
from ngtf_viewer.words import natural

# With more nodes, a graph fits a laptop's screen only if its constants and plumbing are folded.
_MAX_UNFOLDED = 16


class ViewData(NamedTuple):
    # With its fusions opened.
    scene: Scene
    names: list[str]
    # What the first picture needs.
    structure: Json


def view_data(closed: Scene, fused: Iterable[str] = ()) -> ViewData:
    """The nodes named in `fused` open into their instructions."""
    scene = with_bodies(closed, fused)
    # In a diff, constants are often what was removed.
    is_crowded = len(closed.graph.nodes) > _MAX_UNFOLDED and not closed.changes
    return _data(open_outline(with_body_groups(build_outline(closed, always_fold=is_crowded)), scene), scene)


def layer_view_data(layers: LayerOutline) -> ViewData:
    return _data(with_body_groups(layers.outline, layers.scopes), layers.outline.scene, layers)


def _data(outline: Outline, scene: Scene, layers: LayerOutline | None = None) -> ViewData:
    nodes, heads, groups, groups_data = in_depth_first_order(outline)
    names = list(map(attrgetter("name"), nodes))
    places = dict(zip(names, range(len(names)), strict=True))
    links = sorted(
        (heads[target], heads[source], edge) for (source, target), edge in outline.units.links.items()
    )
    colours, labels = cluster_colours(scene.graph), list(map(attrgetter("short_name"), nodes))
    reasons, compute = list(map(scene.reasons.get, names)), Role.COMPUTE
    structure = {
        "names": joined if (joined := " ".join(names)).count(" ") == len(names) - 1 else names,
        "labels": [label or "" for label in labels] if any(labels) else [],
        "ops": column(map(attrgetter("op"), nodes)),
        "kinds": column(_kinds(scene, nodes)),
        "clusters": column(map(attrgetter("cluster"), nodes)),
        "reasons": column(
            [why if why and n.role is compute else None for n, why in zip(nodes, reasons, strict=True)]
        ),
        "otherReasons": column(
            [why if why and n.role is not compute else None for n, why in zip(nodes, reasons, strict=True)]
        ),
        "failedNode": places.get(scene.failed_node or ""),
        "notes": column(_all_notes(scene, nodes)),
        "times": column(map(attrgetter("time_us"), nodes)),
        "totalTime": scene.total_time_us,
        "unattributedTime": unattributed_us(scene),
        "fused": sorted(places[name] for name in scene.fusions if name in places),
        "unitSizes": [len(outline.units.members[unit]) for unit in heads],
        "folded": folded_words(outline, heads),
        "groups": groups_data,
        "model": layers and model_data(layers, groups, heads),
        "linkTargets": steps([target for target, _, _ in links]),
        "linkSpans": [target - source for target, source, _ in links],
        "linkLabels": column(_edge_labels(scene, [edge for _, _, edge in links])),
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
        "outside": scene.outside,
        "hostWord": scene.host_word,
        "isTraced": scene.is_traced,
        "kernelKinds": column(_kernel_kind(scene, node) for node in nodes) if scene.kernels else None,
        "isModule": scene.is_module,
        "isOneFunction": scene.is_one_function,
    }
    return ViewData(scene, names, structure)


def _kinds(scene: Scene, nodes: list[Node]) -> list[str]:
    """Return each node's kind, cached by its role and whether it runs."""
    gone = scene.gone
    keys = [(node.role, node.name in gone) for node in nodes]
    kinds = {key: kind_of(scene, node).value for key, node in dict(zip(keys, nodes, strict=True)).items()}
    return list(map(kinds.__getitem__, keys))


def _edge_labels(scene: Scene, edges: list[Edge]) -> list[str | None]:
    nodes = scene.graph.nodes
    keys = [(nodes[source].shapes, port) for source, port in edges]
    labels = {
        key: None if edge.port == CONTROL else edge_label(nodes[edge.source], edge)
        for key, edge in dict(zip(keys, edges, strict=True)).items()
    }
    return list(map(labels.__getitem__, keys))


def _kernel_kind(scene: Scene, node: Node) -> str | None:
    kind = leading_kind(scene.kernels_of(node.name))
    return KIND_NAMES[kind] if kind else None


def _all_notes(scene: Scene, nodes: list[Node]) -> list[tuple[str, ...]]:
    kept, unneeded = FateKind.KEPT, FateKind.UNNEEDED
    noted = {name for name, fate in scene.fates.items() if fate.kind is not kept} - scene.unneeded
    noted.update(scene.notes, scene.fusions, scene.devices)
    # Much of a user's graph may not be needed, and all of that has one note.
    plain = dict.fromkeys(scene.unneeded, (describe_fate(Fate(unneeded), str),))
    return [
        _notes(scene, node)
        if node.name in noted or node.encapsulates or node.run_order is not None
        else plain.get(node.name, ())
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
