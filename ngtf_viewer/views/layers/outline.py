"""The model as an outline: inputs, layers in forward order, and a box for each stage of training."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ngtf_viewer import progress
from ngtf_viewer.analysis.advice.finding import Advice
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.views.layers.costliest import find_costliest
from ngtf_viewer.views.layers.costs import Costs, Measure
from ngtf_viewer.views.layers.edges import untangled
from ngtf_viewer.views.layers.flow import Flow
from ngtf_viewer.views.layers.levels import Levels, Stretch, shared_stem
from ngtf_viewer.views.layers.model import Model, find_model
from ngtf_viewer.views.layers.names import Names, common_scope, in_lines, without_shared_start
from ngtf_viewer.views.layers.order import Piece
from ngtf_viewer.views.layers.parts import Describer, Part
from ngtf_viewer.views.layers.pins import find_pins
from ngtf_viewer.views.layers.stages import Stage
from ngtf_viewer.views.outline import Outline, divide_groups
from ngtf_viewer.views.outline_items import Group, GroupKind, Item, new_group, units_in
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import plural

_MAX_LEVELS = 16
# The author's name for a stage is shown if it is short, and more than the stage's own.
_SHORT_NAME = 16
_SAYS_NOTHING = re.compile(r"\(?(loss|metrics|optimi[sz]er|gradient\w*)\)?", re.IGNORECASE)


class LayerOutline(NamedTuple):
    outline: Outline
    parts: dict[Item, Part]
    # For each group that holds parts, the scope that their titles leave out.
    scopes: dict[Group, str]
    # The forward flow, as pairs of units. Between parts it takes the place of the outline's links.
    flow: list[tuple[int, int]]
    costs: Costs
    advice: Sequence[Advice]
    has_gradients: bool


def layer_outline(
    scene: Scene, findings: Findings, advice: Sequence[Advice], is_deep: bool = True
) -> LayerOutline | None:
    """Return None if no op of the user's runs. Unless `is_deep`, only the top level is made.

    The scene's total of time becomes that of the report's layers, so that both give the same shares.
    """
    progress.announce("Outlining the layers")
    flow = Flow(scene, findings)
    costs = Costs(flow)
    model = find_model(flow, costs)
    if not model.paths:
        return None
    scene.total_time_us = costs.totals[Measure.TIME]
    return _Builder(model, costs, advice, is_deep).build()


class _Builder:
    def __init__(self, model: Model, costs: Costs, advice: Sequence[Advice], is_deep: bool) -> None:
        self._model, self._flow, self._advice, self._is_deep = model, model.flow, advice, is_deep
        self._costs = costs
        pins, flow = find_pins(model, advice), model.flow
        weights = {unit: costs.share_of(model.counted([unit])) for unit in (*model.paths, *model.stages)}
        self._weights = weights
        failed = (unit for unit in model.paths if flow.heads[unit].name == flow.scene.failed_node)
        self._levels = Levels(model, weights, {*pins, *failed})
        self._top = self._levels.inside(Piece((), list(model.paths)))
        costliest = find_costliest(
            model, costs, weights, [piece for each in self._top for piece in each.pieces]
        )
        self._describer = Describer(model, costs, pins, costliest, with_facts=is_deep)
        self._parts: dict[Item, Part] = {}
        self._scopes: dict[Group, str] = {}
        # The groups that hold ops, and no further parts.
        self._leaves: list[Group] = []

    def build(self) -> LayerOutline:
        model, flow = self._model, self._flow
        root = new_group("graph", flow.scene.title, range(len(flow.heads)))
        self._fill(root, self._top, 0)
        root.children[:0] = [self._inputs()] if flow.inputs else []
        stages = {each: [unit for unit, own in model.stages.items() if own is each] for each in Stage}
        root.children += [self._stage(stage, sorted(units)) for stage, units in stages.items() if units]
        if spare := sorted({*range(len(flow.heads))}.difference(flow.needed).union(model.strays)):
            self._leaves.append(group := new_group("unneeded", "not needed", spare))
            size = sum(len(flow.units.members[unit]) for unit in spare)
            self._parts[group] = Part([group.title], [plural(size, "node")], group.title, is_minor=True)
            root.children.append(group)
        if self._is_deep:
            divide_groups(flow.scene, flow.units, self._leaves)
        outline = Outline(flow.scene, flow.units, root)
        links = untangled(root, self._parts, self._scopes.keys(), self._forward_flow(root, stages))
        return LayerOutline(
            outline, self._parts, self._scopes, links, self._costs, self._advice, bool(flow.gradients)
        )

    def _inputs(self) -> Item:
        first, *others = units = self._flow.inputs
        return self._leaf(
            "inputs" if others else self._flow.heads[first].label,
            units,
            replace(self._describer.inputs(), is_input=True),
        )

    def _fill(self, group: Group, stretches: list[Stretch], depth: int) -> None:
        scope = common_scope([piece for stretch in stretches for piece in stretch.pieces])
        self._scopes[group] = "".join(name + self._flow.separator for name in scope)
        local = Names(self._model, self._weights, scope)
        stems = Counter(
            stem for each in stretches for stem in {shared_stem([piece]) for piece in each.pieces}
        )
        split = {stem for stem, count in stems.items() if count > 1}
        group.children = [self._item(stretch, local, split, depth) for stretch in stretches]

    def _item(self, stretch: Stretch, local: Names, split: set[str], depth: int) -> Item:
        first, units = stretch.pieces[0], [unit for piece in stretch.pieces for unit in piece.units]
        name, until = Names(self._model, self._weights).of_stretch(stretch, split)
        title, last = local.of_stretch(stretch, split)
        titles = [title, f"to {without_shared_start(title, last)}"] if last else [title]
        is_leaf = len(stretch.pieces) == 1 and (depth > _MAX_LEVELS or not self._levels.is_divisible(first))
        part = self._describer.part([local.of_repeat(stretch)] if stretch.repeats else titles, units, is_leaf)
        if is_leaf:
            part.is_minor = first.is_loose and not self._is_named(first)
            part.notes += ["and its later calls"] * self._model.repeated.issuperset(units)
            return self._leaf(name, units, part)
        part.notes[:0] = in_lines(" ".join(titles)) if stretch.repeats else []
        kind: GroupKind = "scope" if len(stretch.pieces) == 1 else "segment"
        group = new_group(kind, name, self._members(units), until)
        self._parts[group], part.name = part, f"{name} to {until}" if until else name
        if self._is_deep:
            inner = self._levels.inside(first) if kind == "scope" else self._levels.narrowed(stretch.pieces)
            self._fill(group, inner, depth + 1)
        return group

    def _is_named(self, piece: Piece) -> bool:
        model, first = self._model, piece.units[0]
        return piece.path in model.reused or first in model.bare or first in self._flow.breaks

    def _members(self, units: Sequence[int]) -> list[int]:
        return sorted(each for unit in units for each in self._model.members[unit])

    def _leaf(self, name: str, units: Sequence[int], part: Part) -> Item:
        """Make the outline's item for a part.

        A part that is one node with its weights is that node's box, which a click selects.
        """
        members = self._members(units)
        layers = {self._flow.findings.layer_of[op.name] for op in self._flow.ops.get(members[0], ())}
        item: Item = (
            members[0] if len(members) == 1 and len(layers) < 2 else new_group("scope", name, members)
        )
        self._parts[item], part.name = part, name
        self._leaves += [item] if isinstance(item, Group) else []
        return item

    def _stage(self, stage: Stage, units: list[int]) -> Item:
        """Make the box of a training stage.

        Its title also has the author's name for it, as in "optimiser (adam)".
        """
        layer_of = self._flow.findings.layer_of
        ops = (op for unit in units for op in self._flow.ops.get(unit, ())[:1])
        names = Counter(layer_of[op.name].rpartition("/")[2] for op in ops)
        common = (name for name, count in names.most_common() if 4 * count > len(units) and name != NO_LAYER)
        own = next(
            (name for name in common if not _SAYS_NOTHING.fullmatch(name) and len(name) <= _SHORT_NAME), ""
        )
        title = stage.value + f" ({own})" * bool(own)
        return self._leaf(stage.value, units, replace(self._describer.part([title], units), is_stage=True))

    def _forward_flow(self, root: Group, stages: dict[Stage, list[int]]) -> list[tuple[int, int]]:
        """Return the forward edges, and those between stages.

        The gradients are one edge, from the loss to the optimiser.
        """
        links = [(source, unit) for unit, own in self._model.sources.items() for source in own]
        loss, backward, optimiser = stages[Stage.LOSS], stages[Stage.BACKWARD], stages[Stage.OPTIMISER]
        steps = [self._step(loss, backward), self._step(backward, optimiser)]
        steps += [] if all(steps) else [self._step(loss, optimiser)]
        return [
            *links,
            *self._from_dead_ends(root, links, loss or backward or optimiser),
            *filter(None, steps),
        ]

    def _from_dead_ends(
        self, root: Group, links: list[tuple[int, int]], stage: list[int]
    ) -> Iterator[tuple[int, int]]:
        """Lead to the first stage from each box that serves it, but has no edge onwards.

        Its result goes through a layer that is called again, or through ops that were left out as only their
        gradients are used.
        """
        flow, paths = self._flow, self._model.paths
        places = {unit: at for at, child in enumerate(root.children) for unit in units_in(child)}
        going_on = {places[source] for source, target in links if places[source] < places[target]}
        ends = {places[unit]: unit for unit in paths if stage and places[unit] not in going_on}
        if ends:
            members = [unit for unit in self._members(stage) if unit in flow.paths]
            serving = reachable(members, flow.sources.__getitem__).keys()
            trained = flow.gradients.intersection(reachable(members, flow.targets.__getitem__))
            for at in sorted(ends.keys() & {places[unit] for unit in serving | trained}):
                yield ends[at], stage[0]

    def _step(self, first: list[int], second: list[int]) -> tuple[int, int] | None:
        """Return an edge between two stages, if the second depends on the first."""
        needed = reachable(second, self._flow.sources.__getitem__) if first else ()
        own = (unit for unit in first if any(each in needed for each in self._model.members[unit]))
        return next(((unit, second[0]) for unit in own), None)
