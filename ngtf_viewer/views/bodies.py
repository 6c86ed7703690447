"""Makes a group of each loop body and branch, for an output that draws no frames around them."""

from collections.abc import Container

from ngtf_viewer.model import Frame, Role
from ngtf_viewer.views.outline import Outline
from ngtf_viewer.views.outline_items import Group, Item, new_group
from ngtf_viewer.views.scene import Scene


def body_title(scene: Scene, frame: Frame) -> str:
    return f"{scene.graph.label_of(frame.call)}: {frame.function}"


def with_body_groups(outline: Outline, fixed: Container[Group] = ()) -> Outline:
    """Group the single boxes of each level that is not `fixed` by their body. This changes the outline."""
    scene = outline.scene
    if scene.is_module or not scene.graph.frames:
        return outline
    paths = [_bodies_around(scene, members[0].name) for members in outline.units.members]
    queue = [outline.root] if any(paths) else []
    for group in queue:
        if group.kind == "unneeded":
            continue
        if group in fixed:
            queue += [child for child in group.children if isinstance(child, Group)]
            continue
        # Skip the bodies that the whole group lies in.
        shared = [
            len(set(frames)) == 1 for frames in zip(*(paths[unit] for unit in group.units), strict=False)
        ]
        depth = [*shared, False].index(False)
        parts: dict[Frame | Item, list[Item]] = {}
        for item in group.children:
            inner = paths[item][depth:] if isinstance(item, int) else []
            parts.setdefault(inner[0] if inner else item, []).append(item)
        group.children = [
            new_group("scope", body_title(scene, key), items)
            if isinstance(key, Frame) and len(items) > 1
            else items[0]
            for key, items in parts.items()
        ]
        queue += [child for child in group.children if isinstance(child, Group)]
    return outline


def _bodies_around(scene: Scene, name: str) -> list[Frame]:
    """Return the loop bodies and branches that a node is in, the outermost first."""
    found, frame = [], scene.graph.frames.get(name)
    while frame:
        if (call := scene.graph.nodes.get(frame.call)) and call.role is Role.CONTROL_FLOW:
            found.append(frame)
        frame = frame.parent
    return found[::-1]
