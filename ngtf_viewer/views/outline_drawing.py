"""An outline, opened to some depth, as a drawing."""

from collections import Counter
from collections.abc import Mapping

from ngtf_viewer.model import CONTROL, Frame, Node, Role, cluster_title
from ngtf_viewer.views import layering
from ngtf_viewer.views.drawing import Box, Drawing, Kind, Link, Share, edge_label, node_box, node_notes
from ngtf_viewer.views.folding import describe_folded
from ngtf_viewer.views.kernels import count_kernels
from ngtf_viewer.views.outline import Outline
from ngtf_viewer.views.outline_items import Group, Item, units_in
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.views.times import time_of
from ngtf_viewer.words import duration, natural, plural, shorten, some, tally

_MAX_NAMED_STUBS = 12
_MARKER_WIDTH = 28


def group_box(outline: Outline, group: Group) -> Box:
    scene, members = outline.scene, [outline.units.members[unit] for unit in group.units]
    heads = [unit[0] for unit in members]
    if group.kind == "kernel":
        size = plural(
            sum(
                node is not heads[-1] and node.name in scene.enclosing_kernels
                for unit in members
                for node in unit
            ),
            "instruction",
        )
        return Box(group.title, [size, *node_notes(scene, heads[-1])], Kind.GROUP)
    clusters = {head.cluster for head in heads}
    if scene.is_one_function and len(clusters) > 1:
        clusters.discard(None)
    cluster = next(iter(clusters)) if len(clusters) == 1 else None
    folded = describe_folded(node for unit in members for node in unit[1:])
    size = f"{plural(len(heads), 'node')} {folded}".rstrip()
    if group.kind == "cluster" and cluster:
        own = sum(node.cluster == cluster for unit in members for node in unit)
        size = plural(own if outline.is_part else scene.cluster_sizes.get(cluster, own), "node")
        size += " in this part" * outline.is_part
    ops = Counter(op for head in heads if head.role is Role.COMPUTE for op in scene.users_ops(head))
    ops = ops or Counter(head.op for head in heads)
    lines = [size, tally(ops, 2 if sum(len(op) for op, _ in ops.most_common(2)) < 24 else 1)]
    if group.span:
        scope = group.title[: group.title.rfind("/") + 1]
        lines[:1] = [" to ".join(name.removeprefix(scope) for name in group.span), f"in all {size}"]
    if group.kind != "cluster" and (time := time_of(scene, (node for unit in members for node in unit))):
        lines.append(str(time))
    whole = cluster if group.kind == "cluster" and not outline.is_part else None
    lines += count_kernels(scene, (node for unit in members for node in unit), whole)
    lines += scene.cluster_notes(cluster) if group.kind == "cluster" and cluster else []
    failed = scene.graph.nodes.get(scene.failed_node or "")
    has_failure = any(node is failed for unit in members for node in unit) if failed else False
    lines += [f"the run failed at {failed.label}"] if failed and has_failure else []
    lines += ["differs from the repeated ones"] * group.differs
    if len(clusters) > 1:
        rest = f" and {scene.host_word}" if scene.is_outside_on_host else " and other nodes"
        lines.append(plural(len(clusters - {None}), "cluster") + rest * (None in clusters))
    if devices := {scene.devices[head.name] for head in heads if head.name in scene.devices}:
        lines.append(f"on {some(sorted(devices, key=natural))}")
    changed = (n.name for unit in members for n in unit if n.name in scene.changes) if scene.changes else ()
    if changes := Counter(map(scene.changes.__getitem__, changed)):
        lines.append(tally(changes, 4))
    kind = {"cluster": Kind.CLUSTER, "unneeded": Kind.GONE}.get(group.kind, Kind.GROUP)
    change = max(changes, key=changes.__getitem__, default=None)
    return Box(
        group.title,
        lines,
        kind,
        cluster,
        change=change,
        differs=group.differs,
        is_mixed=len(clusters) > 1,
        share=_share(scene, heads) if len(clusters) > 1 and not scene.is_traced else None,
        is_troubled=group.kind == "cluster" and cluster in scene.cluster_troubles,
        has_failure=has_failure,
    )


def _share(scene: Scene, heads: list[Node]) -> Share | None:
    """Count the ops that run, a fused node as one, as the report does."""
    places = [head.cluster for head in heads if head.role is Role.COMPUTE and not scene.is_gone(head.name)]
    host, lost = places.count(None), sum(place in scene.cluster_troubles for place in places)
    return Share(len(places) - host - lost, host, lost) if places else None


def _frame_of_loop(scene: Scene, frame: Frame | None) -> Frame | None:
    """Keep the frames of loops and branches, and drop those of plain calls."""
    if frame is None:
        return None
    outer, call = _frame_of_loop(scene, frame.parent), scene.graph.nodes.get(frame.call)
    return outer if call and call.role is Role.CALL else frame._replace(parent=outer)


def _box(outline: Outline, item: Item) -> Box:
    if isinstance(item, int):
        head, *folded = outline.units.members[item]
        box = node_box(outline.scene, head)
        # Groups have no frame, so a frame around some boxes would suggest that the others lie outside it.
        groups = {each.kind for each in outline.root.children if isinstance(each, Group)}
        if groups:
            box.frame = _frame_of_loop(outline.scene, box.frame) if groups == {"unneeded"} else None
        box.has_failure |= any(node.name == outline.scene.failed_node for node in folded)
        box.lines[0] += f" {describe_folded(folded)}" if folded else ""
        return box
    box = group_box(outline, item)
    if item.until:
        box.lines.insert(0, f"to {item.until}")
    if item.kind == "cluster" and box.cluster in outline.scene.cluster_times_us:
        box.title += f" · {duration(outline.scene.cluster_times_us[str(box.cluster)])}"
    return box


def draw_outline(outline: Outline, depth: int | None) -> tuple[Drawing, dict[str, int]]:
    """Return the drawing, with groups opened `depth` levels down or all the way, and each node's box."""
    items: list[Item] = list(outline.root.units) if depth is None else outline.root.children
    for _ in range(depth or 0):
        items = [each for item in items for each in _opened(item)]
    drawing, nodes = Drawing(outline.scene), outline.scene.graph.nodes
    places: dict[int, int] = {}
    for item in items:
        places.update(dict.fromkeys(units_in(item), drawing.add(_box(outline, item))))
    links: dict[layering.Pair, Link] = {}
    for (source, target), edge in outline.units.links.items():
        pair = places[source], places[target]
        if pair in links:
            links[pair] = Link(*pair, "", links[pair].control and edge.port == CONTROL)
        elif pair[0] != pair[1]:
            links[pair] = Link(*pair, edge_label(nodes[edge.source], edge), edge.port == CONTROL)
    drawing.links = list(links.values())
    spare = {n for n, item in enumerate(items) if isinstance(item, Group) and item.kind == "unneeded"}
    # Nearly every box feeds something that is not needed, so only that end gets a marker.
    _set_aside(drawing, {pair for pair in links if spare.intersection(pair)}, spare)
    return drawing, {
        node.name: place for unit, place in places.items() for node in outline.units.members[unit]
    }


def _opened(item: Item) -> list[Item]:
    return [item] if isinstance(item, int) or item.kind == "unneeded" else item.children


def add_stubs(drawing: Drawing, places: Mapping[str, int]) -> None:
    """Add a box for each neighbour that is not in the picture, or one per cluster if they are many."""
    scene, nodes = drawing.scene, drawing.scene.graph.nodes
    inputs: dict[str, list[tuple[int, int]]] = {}
    outputs: dict[str, list[tuple[int, int]]] = {}
    for node in scene.graph:
        for source, port in node.inputs:
            if node.name in places and source not in places:
                inputs.setdefault(source, []).append((places[node.name], port))
            elif source in places and node.name not in places:
                outputs.setdefault(node.name, []).append((places[source], port))
    for outside in (inputs, outputs):
        stubs: dict[str | None, list[str]] = {}
        for name in outside:
            stubs.setdefault(name if len(outside) <= _MAX_NAMED_STUBS else nodes[name].cluster, []).append(
                name
            )
        for names in list(stubs.values()) if len(stubs) <= _MAX_NAMED_STUBS else [list(outside)]:
            first, clusters = nodes[names[0]], {nodes[name].cluster for name in names}
            where = [f"in {cluster_title(first.cluster)}"] if first.cluster and len(clusters) == 1 else []
            title = first.label if len(names) == 1 else plural(len(names), "node")
            ops = first.op if len(names) == 1 else tally(Counter(nodes[name].op for name in names), 2)
            stub = drawing.add(Box(title, [ops, *where], Kind.STUB))
            ends = sorted(end for name in names for end in outside[name])
            for place, port in dict(ends).items():
                pair = (stub, place) if outside is inputs else (place, stub)
                drawing.links.append(Link(*pair, control=port == CONTROL))


def untangle(drawing: Drawing) -> None:
    """Replace the links of hubs, and very long links, by a marker at both ends."""
    pairs = {(link.source, link.target): None for link in drawing.links}
    _set_aside(drawing, pairs.keys() - set(layering.untangle(len(drawing.boxes), pairs)[1]))


def _set_aside(drawing: Drawing, pairs: set[layering.Pair], marked: set[int] | None = None) -> None:
    others: dict[tuple[int, str], list[int]] = {}
    for source, target in sorted(pairs):
        others.setdefault((target, "from"), []).append(source)
        others.setdefault((source, "to"), []).append(target)
    for (place, word), ends in sorted(others.items()):
        boxes = [drawing.boxes[end] for end in ends]
        if all(box.kind is Kind.STUB for box in boxes):
            marker = f"{word} outside"
        elif len(boxes) == 1:
            marker = f"{word} {shorten(boxes[0].title, _MARKER_WIDTH)}"
        else:
            marker = f"{len(boxes):,} more inputs" if word == "from" else f"feeds {len(boxes):,} more"
        drawing.boxes[place].lines += [f"» {marker}"] if marked is None or place in marked else []
    drawing.links = [link for link in drawing.links if (link.source, link.target) not in pairs]
    drawing.set_aside |= pairs
