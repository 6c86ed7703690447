"""A graph as a hierarchy of clusters, scopes and segments, in which every level fits a screen."""

import os
import re
from collections.abc import Container, Hashable
from itertools import pairwise
from typing import NamedTuple

from ngtf_viewer import progress
from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER
from ngtf_viewer.analysis.traversal import sources_first, topological
from ngtf_viewer.model import Node, Role, cluster_title
from ngtf_viewer.views import layering
from ngtf_viewer.views.folding import Units, fold, unfolded
from ngtf_viewer.views.outline_items import Group, Item, new_group, units_in
from ngtf_viewer.views.repeats import Repeats
from ngtf_viewer.views.scene import Scene

MAX_BOXES = 40
_FEW_BOXES = 6
_SMALL_GROUP = 3
_MIN_FAMILY = 6
_SEGMENT_BOXES = 22
_MAX_SEGMENTS = 24
# Cutting a segment that is only a little too long would add a level with two boxes.
_MAX_SEGMENT_BOXES = 56
_MAX_SCOPE_DEPTH = 16
_MAJOR_SHARE = 0.08
_DOMINANT_SHARE = 0.7


class Outline(NamedTuple):
    scene: Scene
    units: Units
    root: Group
    # Whether it holds only some of the scene's nodes.
    is_part: bool = False


def build_outline(
    scene: Scene, only: Container[str] | None = None, closed_clusters: bool = False, always_fold: bool = False
) -> Outline:
    """Outline a scene, or `only` some of its nodes.

    With `closed_clusters`, each cluster is one box of the overview, however small the graph.
    """
    progress.announce(f"Outlining {scene.title}")
    order = topological(scene.graph)
    if only is not None:
        order = [node for node in order if node.name in only]
    return outline_of_nodes(scene, order, closed_clusters, always_fold)._replace(is_part=only is not None)


def outline_of_nodes(
    scene: Scene, order: list[Node], closed_clusters: bool = False, always_fold: bool = False
) -> Outline:
    """Outline the nodes in `order`, which is topological."""
    is_small = len(order) <= MAX_BOXES and not closed_clusters and not always_fold
    units = unfolded(order) if is_small else fold(scene, order)
    root = new_group("graph", scene.title, range(len(units.members)))
    if not is_small:
        _Builder(scene, units).build(root, closed_clusters)
    return Outline(scene, units, root)


def divide_groups(scene: Scene, units: Units, groups: list[Group]) -> None:
    """Give each group of units levels of its own, if it is too large for a screen."""
    if large := [group for group in groups if len(group.units) > MAX_BOXES]:
        _Builder(scene, units).divide(large)


def _dissolve_small(items: list[Item], room: int, small: int = _SMALL_GROUP) -> list[Item]:
    """Leave a group of only a few nodes open: closing it saves no room."""
    groups = [item for item in items if isinstance(item, Group) and item.kind != "cluster"]
    dissolved = set()
    room -= len(items)
    for group in sorted(groups, key=lambda each: len(each.units)):
        if len(group.units) == 1 or len(group.units) <= min(small, room + 1):
            dissolved.add(group)
            room -= len(group.units) - 1
    return [each for item in items for each in (units_in(item) if item in dissolved else [item])]


def _open_dominant(group: Group) -> None:
    """Where a level is little more than one group, show that group's content in its place."""
    while len(group.children) <= _FEW_BOXES:
        working = [each for each in group.children if isinstance(each, int) or each.kind != "unneeded"]
        largest = max(working, key=lambda each: len(units_in(each)), default=0)
        if isinstance(largest, int) or largest.kind in ("segment", "family", "repeat"):
            return
        is_dominant = len(largest.units) > _DOMINANT_SHARE * sum(len(units_in(each)) for each in working)
        if not is_dominant or len(group.children) + len(largest.children) > MAX_BOXES + 1:
            return
        place = group.children.index(largest)
        group.children[place : place + 1] = largest.children


class _Builder:
    def __init__(self, scene: Scene, units: Units) -> None:
        self._scene = scene
        self._heads = [members[0] for members in units.members]
        self._sizes = list(map(len, units.members))
        self._targets: list[list[int]] = [[] for _ in self._heads]
        for source, target in units.links:
            self._targets[source].append(target)
        # In a compiled training step the optimiser may outweigh the model, so there the layers decide.
        self._layer_names = set(scene.layer_of.values())
        self._in_no_layer = {
            head.name
            for head in (self._heads if scene.is_one_function else ())
            if head.role is Role.COMPUTE and scene.layer_of.get(head.name, head.scope or NO_LAYER) == NO_LAYER
        }
        self._containers = {
            name[:end] for name in self._layer_names for end, sign in enumerate(name) if sign == "/"
        }
        self._repeats = Repeats(scene, units, self._targets, self._title)

    def build(self, root: Group, closed_clusters: bool) -> None:
        unneeded = self._scene.unneeded
        needed = [unit for unit, head in enumerate(self._heads) if head.name not in unneeded]
        rest = [unit for unit, head in enumerate(self._heads) if head.name in unneeded]
        spare = [new_group("unneeded", "not needed", rest)] if rest else []
        room = MAX_BOXES - len(spare)
        has_clusters = any(self._heads[unit].cluster is not None for unit in needed)
        if has_clusters and (closed_clusters or (len(needed) > room and not self._scene.is_one_function)):
            # If the graph nearly fits, use the spare room to show the host's nodes one by one.
            small = room if len(needed) <= 2 * room else _SMALL_GROUP
            items = _dissolve_small(self._by_cluster(needed), 0 if closed_clusters else room, small)
        else:
            items = self._by_layer(needed, room)
        if not closed_clusters and len(needed) > room:
            items = self._repeats.joined(items)
        root.children = [*self._narrowed(items, room), *spare]
        self.divide([root], closed_clusters)

    def divide(self, groups: list[Group], closed_clusters: bool = False) -> None:
        queue = [(group, 0) for group in groups]
        for group, depth in queue:
            if group.kind == "scope" and len(group.units) <= MAX_BOXES and depth < _MAX_SCOPE_DEPTH:
                group.children = list(group.units)  # Most groups are this small.
                continue
            if group.kind not in ("graph", "segment", "family", "repeat") and depth < _MAX_SCOPE_DEPTH:
                group.children = self._by_scope(group.units, MAX_BOXES)
                if len(group.units) > MAX_BOXES:
                    group.children = self._repeats.joined(group.children)
            room = _MAX_SEGMENT_BOXES if group.kind in ("segment", "repeat") else MAX_BOXES
            group.children = self._narrowed(group.children, room, group.kind not in ("family", "repeat"))
            queue += [(child, depth + 1) for child in group.children if isinstance(child, Group)]
        if not closed_clusters:
            for group, _ in reversed(queue):
                if len(group.children) < len(group.units):
                    _open_dominant(group)

    def _by_cluster(self, units: list[int]) -> list[Item]:
        """Group units by cluster, and the host's by the last cluster upstream of them.

        One box for all the host's nodes would show cycles that the graph does not have.
        """
        keys: dict[int, int | str] = {unit: self._heads[unit].cluster or unit for unit in units}
        sources: dict[int | str, list[int | str]] = {key: [] for key in keys.values()}
        for unit in units:
            for target in self._targets[unit]:
                if target in keys and self._heads[unit].role is not Role.LOOP_BACK:
                    sources[keys[target]].append(keys[unit])
        # Clusters take the odd places, and the host nodes after each the even ones.
        places: dict[int | str, int] = {}
        for turn, key in enumerate(sources_first(sources, sources.__getitem__)):
            after = max([places.get(source, 0) for source in sources[key]], default=0)
            places[key] = 2 * turn + 1 if isinstance(key, str) else after + after % 2
        lanes: dict[int, list[int]] = {}
        for unit in units:
            lanes.setdefault(places[keys[unit]], []).append(unit)
        outside = self._scene.host_word if self._scene.is_outside_on_host else self._scene.outside
        return [
            new_group("cluster", cluster_title(str(keys[lane[0]])), lane)
            if place % 2
            else new_group("host", outside, lane)
            for place, lane in sorted(lanes.items())
        ]

    def _by_layer(self, units: list[int], room: int) -> list[Item]:
        """Like `_by_scope`, but many ops in no layer, such as the sums of gradients, become one group."""
        loose = {unit for unit in units if self._heads[unit].name in self._in_no_layer}
        if len(units) <= room or len(loose) <= _FEW_BOXES or len(loose) > _DOMINANT_SHARE * len(units):
            return self._by_scope(units, room)
        rest = self._scopes_opened([unit for unit in units if unit not in loose], room - 1)
        return [*rest, new_group("scope", NO_LAYER, sorted(loose))]

    def _by_scope(self, units: list[int], room: int) -> list[Item]:
        return list(units) if len(units) <= room else self._scopes_opened(units, room)

    def _scopes_opened(self, units: list[int], room: int) -> list[Item]:
        items = self._scopes(units)
        # Open a scope that holds nearly everything. Closed, it would hide the model and show false cycles.
        for _ in range(_MAX_SCOPE_DEPTH):
            opened = [item for item in items if self._is_opened(item, len(units))]
            if not opened:
                break
            items = [
                each
                for item in items
                for each in (self._scopes(units_in(item)) if item in opened else [item])
            ]
        return _dissolve_small(items, room)

    def _is_opened(self, item: Item, total: int) -> bool:
        if isinstance(item, int):
            return False
        is_dominant = len(item.units) > _DOMINANT_SHARE * total and item.title not in self._layer_names
        return is_dominant or item.title in self._containers

    def _scopes(self, units: list[int]) -> list[Item]:
        names = [self._heads[unit].label for unit in units]
        if self._scene.is_one_function:
            # Kernels mix a layer's forward and backward ops, so the two are shown together.
            names = [self._scene.graph.vocabulary.forward_path(name) or name for name in names]
        start = os.path.commonprefix(names).rfind("/") + 1
        scopes: dict[str, list[int]] = {}
        for unit, name in zip(units, names, strict=True):
            end = name.find("/", start)
            scopes.setdefault(name if end < 0 else name[:end], []).append(unit)
        if len(scopes) == 1:
            # Some nodes have the scope's own name. If all do, there is nothing to group them by.
            (scope,) = scopes
            own = [unit for unit, name in zip(units, names, strict=True) if name == scope]
            inside = [unit for unit, name in zip(units, names, strict=True) if name != scope]
            return [new_group("scope", scope, inside), *own] if inside else list(own)
        return [
            new_group("scope", scope, inside) if len(inside) > 1 else inside[0]
            for scope, inside in scopes.items()
        ]

    def _title(self, item: Item) -> str:
        return self._heads[item].label if isinstance(item, int) else item.title

    def _layers(self, items: list[Item]) -> tuple[list[int], list[layering.Pair]]:
        places = {unit: place for place, item in enumerate(items) for unit in units_in(item)}
        edges = {
            (place, places[target]): None
            for unit, place in places.items()
            for target in self._targets[unit]
            if places.get(target, place) != place
        }
        return layering.untangle(len(items), edges)

    def _narrowed(self, items: list[Item], room: int, with_families: bool = True) -> list[Item]:
        if len(items) <= room:
            return items
        ranks, edges = self._layers(items)
        if with_families and 1 < len(joined := self._families(items, ranks)) < len(items):
            return self._narrowed(joined, room, with_families=False)
        # Keep very large items, such as the scope of all gradients, out of the segments.
        sizes = [sum(self._sizes[unit] for unit in units_in(item)) for item in items]
        major_size = _MAJOR_SHARE * sum(sizes)
        major = [item for item, size in zip(items, sizes, strict=True) if size > major_size]
        order = sorted(range(len(items)), key=lambda each: (sizes[each] > major_size, ranks[each]))
        places = sorted(range(len(items)), key=order.__getitem__)
        parts = min(_MAX_SEGMENTS, -(-len(items) // _SEGMENT_BOXES))
        edges = [edge for edge in edges if max(sizes[edge[0]], sizes[edge[1]]) <= major_size]
        cuts = layering.narrow_cuts(layering.crossings(places, edges)[: len(items) - len(major)], parts)
        runs = ([items[each] for each in order[start:end]] for start, end in pairwise(cuts))
        return [*map(self._segment, runs), *major]

    def _segment(self, run: list[Item]) -> Group:
        """Make a segment, named after its first and last layers and not after their inputs."""
        layers = [
            item for item in run if isinstance(item, Group) or self._heads[item].role is Role.COMPUTE
        ] or run
        if any(isinstance(item, Group) and item.kind in ("cluster", "host") for item in layers):
            units = (unit for item in layers for unit in units_in(item))
            layers = [unit for unit in units if self._heads[unit].role is Role.COMPUTE] or layers
        titles = list(filter(None, map(self._gradient_scope, layers))) or list(map(self._title, layers))
        return new_group("segment", titles[0], run, titles[-1])

    def _gradient_scope(self, item: Item) -> str | None:
        """For gradient ops, return their name up to the end of the layer that they differentiate."""
        label, title = self._heads[units_in(item)[0]].label, self._title(item)
        layer = (self._scene.graph.vocabulary.forward_path(label) or "").rpartition("/")[0]
        start = label.find(f"/{layer}/")
        if not layer or start < 0 or not label.startswith(title) or len(title) <= start:
            return None
        return title[: start + 1 + len(layer)]

    def _families(self, items: list[Item], ranks: list[int]) -> list[Item]:
        """Group numbered siblings of one rank. No path leads between those, so grouping adds no cycle."""
        families: dict[tuple[str, Hashable], list[Item]] = {}
        for item, rank in zip(items, ranks, strict=True):
            families.setdefault((re.sub(r"\d+", "#", self._title(item)), rank), []).append(item)
        return [
            each
            for (pattern, _), family in families.items()
            for each in ([new_group("family", pattern, family)] if len(family) >= _MIN_FAMILY else family)
        ]
