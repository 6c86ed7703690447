"""An outline in the page's order, in which every group holds one range of the nodes."""

from collections.abc import Hashable
from typing import NamedTuple

from ngtf_viewer.exporters.page.columns import Json, column, steps
from ngtf_viewer.model import Node
from ngtf_viewer.views.folding import describe_folded
from ngtf_viewer.views.outline import Outline
from ngtf_viewer.views.outline_drawing import group_box
from ngtf_viewer.views.outline_items import Group
from ngtf_viewer.views.times import time_of


class _Look(NamedTuple):
    """How a group's box looks, apart from its title. Many small scopes share one, which keeps pages small."""

    kind: str
    until: str
    lines: tuple[str, ...]
    cluster: str | None
    is_mixed: bool
    is_troubled: bool
    differs: bool
    time_us: float | None


def in_depth_first_order(outline: Outline) -> tuple[list[Node], dict[int, int], list[Group], Json]:
    """Return the nodes, the place of each unit's head, the groups, and their data."""
    members, nodes, heads = outline.units.members, list[Node](), dict[int, int]()
    groups, parents, starts = list[Group](), list[int](), list[int]()
    stack: list[tuple[Group | int, int]] = [(outline.root, -1)]
    while stack:
        item, parent = stack.pop()
        if isinstance(item, int):
            heads[item] = len(nodes)
            nodes += members[item]
        else:
            stack += [(child, len(groups)) for child in reversed(item.children)]
            groups.append(item)
            parents.append(parent)
            starts.append(len(nodes))
    sizes = list(map(len, members))
    data = {
        "titles": ["", *(group.title for group in groups[1:])],
        "parents": parents,
        "starts": steps(starts),
        "sizes": [sum(map(sizes.__getitem__, group.units)) for group in groups],
        "looks": column(_looks(outline, groups)),
    }
    return nodes, heads, groups, data


def folded_words(outline: Outline, heads: dict[int, int]) -> Json:
    """Return, for each node, what its box says of the nodes that are folded into it."""
    members = outline.units.members
    words = [""] * sum(map(len, members))
    for unit, place in heads.items():
        if len(members[unit]) > 1:
            words[place] = describe_folded(members[unit][1:])
    return column(words)


def _looks(outline: Outline, groups: list[Group]) -> list[_Look]:
    """Return each group's look. Scopes with equal contents share one, unless boxes show times or the like."""
    scene, members = outline.scene, outline.units.members
    has_times = scene.total_time_us or scene.cluster_times_us
    if has_times or scene.kernels or scene.changes or scene.devices or scene.failed_node:
        return [_look(outline, group) for group in groups]
    contents = [
        (
            head.op,
            head.role,
            head.cluster,
            tuple(node.role for node in unit[1:]),
            head.name in scene.fusions and tuple(scene.users_ops(head)),
        )
        for unit in members
        for head in unit[:1]
    ]
    known: dict[Hashable, _Look] = {}
    looks = []
    for group in groups:
        key = (group.differs, *map(contents.__getitem__, group.units)) if group.kind == "scope" else group
        looks.append(known.get(key) or known.setdefault(key, _look(outline, group)))
    return looks


def _look(outline: Outline, group: Group) -> _Look:
    box = group_box(outline, group)
    time = time_of(outline.scene, (node for unit in group.units for node in outline.units.members[unit]))
    is_troubled = box.is_troubled or box.has_failure
    facts = box.cluster, box.is_mixed, is_troubled, group.differs, time.us if time else None
    return _Look(group.kind, group.until, tuple(box.lines), *facts)
