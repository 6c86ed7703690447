"""Reduces a flow to the model's forward ops. Every other unit goes with one of those, or with a stage."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.layer_names import Path
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.views.layers.anchors import anchor_gradients, anchor_helpers
from ngtf_viewer.views.layers.calls import sources_by_call
from ngtf_viewer.views.layers.costs import Costs
from ngtf_viewer.views.layers.flow import Flow
from ngtf_viewer.views.layers.glue import cheap_sums, find_glue
from ngtf_viewer.views.layers.scopes import FEW_LAYERS, scopes_around, with_enough_layers, with_inner_scopes
from ngtf_viewer.views.layers.stages import Stage, find_stages

_FORWARD_STAGES = Stage.LOSS, Stage.METRICS
# The most ops of a layer without weights that is drawn once for each call.
_SMALL_LAYER = 8


class Model(NamedTuple):
    flow: Flow
    # The scopes of each forward unit, in topological order.
    paths: dict[int, Path]
    # The scopes that stay closed on the level around them.
    layers: set[Path]
    # The forward units that are drawn apart, since no scope groups them.
    bare: set[int]
    # The layers that are drawn once for each call, such as an activation that is used in several places.
    reused: set[Path]
    stages: dict[int, Stage]
    # For each unit of `paths`, `stages` or the inputs, all that are drawn with it, such as its gradients.
    members: dict[int, list[int]]
    # The needed units that are connected to none of those.
    strays: list[int]
    # The cheap ops between layers, such as reshapes. They are drawn with a neighbour, but not counted in it.
    glue: set[int]
    # For each forward unit, in the model or a stage, the forward units and inputs that it reads.
    sources: dict[int, list[int]]
    # The length of the longest path to each of those.
    depths: dict[int, int]
    # The units that are drawn at the first of several calls.
    repeated: set[int]

    def counted(self, units: Iterable[int]) -> list[int]:
        """Return the units whose costs count for these: their members, apart from glue."""
        return [each for unit in units for each in self.members[unit] if each not in self.glue]


def find_model(flow: Flow, costs: Costs) -> Model:
    stages = find_stages(flow)
    backward = flow.gradients | _kept_for_gradients(flow, stages)
    paths = {unit: path for unit, path in flow.paths.items() if unit not in stages and unit not in backward}
    # What a loss function does before it calls the model is no layer.
    losses = {flow.paths[unit] for unit, stage in stages.items() if stage is Stage.LOSS}
    paths = with_enough_layers(
        flow, {unit: path[:-1] if path in losses else path for unit, path in paths.items()}
    )
    sizes = Counter(paths.values())
    has_few_scopes = len(sizes) < FEW_LAYERS and 2 * sizes[()] > len(paths)
    bare = {unit for unit, path in paths.items() if len(sizes) == 1 or (has_few_scopes and not path)}
    anchors = {unit: unit for unit in (*flow.inputs, *paths, *stages)}
    forward = {*flow.inputs, *paths, *(unit for unit, stage in stages.items() if stage in _FORWARD_STAGES)}
    containers = scopes_around(sizes) if len(sizes) > 1 else set()
    loose = {unit for unit, path in paths.items() if path in containers and unit not in bare}
    layers = sizes.keys() - containers
    paths |= with_inner_scopes(
        flow, {unit: path for unit, path in paths.items() if path in layers and unit not in bare}
    )
    anchor_gradients(flow, backward, paths, bare, stages, anchors)
    anchor_helpers(flow, paths, anchors)
    # The own ops of one of the report's layers must count in it.
    between = scopes_around(flow.paths[unit] for unit in paths) | losses | {()}
    loose = {unit for unit in loose - flow.breaks if flow.paths[unit] in between}
    moved = find_glue(flow, costs, loose, forward, anchors)
    # The report counts a sum of gradients in no layer, so no box may either.
    sums = cheap_sums(flow, costs, {unit for unit, each in stages.items() if each is Stage.BACKWARD}, anchors)
    stages = {unit: stage for unit, stage in stages.items() if unit not in sums}
    hidden = moved | {unit: moved.get(reader, reader) for unit, reader in sums.items()}
    members: dict[int, list[int]] = {}
    for unit in flow.needed:
        anchor = anchors.get(unit, -1)
        members.setdefault(hidden.get(anchor, anchor), []).append(unit)
    glue = {unit for unit, anchor in anchors.items() if anchor in hidden}
    sources, repeated = _without_glue(flow, forward, moved)
    paths = {unit: path for unit, path in paths.items() if unit not in moved}
    reused = _reused(flow, paths) - containers - scopes_around(paths.values())
    depths: dict[int, int] = {}
    for unit, own in sources.items():
        depths[unit] = 1 + max((depths.get(each, 0) for each in own), default=0)
    return Model(
        flow,
        paths,
        layers,
        bare,
        reused,
        stages,
        members,
        members.pop(-1, []),
        glue,
        sources,
        depths,
        repeated,
    )


def _without_glue(
    flow: Flow, forward: set[int], moved: Mapping[int, int]
) -> tuple[dict[int, list[int]], set[int]]:
    """Return the sources of each forward unit that is not `moved`, and the units that are called again."""
    # Glue that reads nothing lies with one of its readers, on which the others do not depend.
    stands_for = {unit: moved[unit] if moved[unit] < unit else None for unit in moved}
    by_call, repeated = sources_by_call(flow, forward)
    sources = {}
    for unit in sorted(forward - moved.keys()):
        read = (stands_for.get(e, e) for e in by_call.get(unit, flow.sources[unit]) if e in forward)
        sources[unit] = [each for each in dict.fromkeys(read) if each is not None]
    return sources, repeated


def _kept_for_gradients(flow: Flow, stages: Mapping[int, Stage]) -> set[int]:
    """Return the forward ops that the loss does not need, and that only prepare their layer's gradient."""
    ends = [unit for unit, stage in stages.items() if stage in _FORWARD_STAGES]
    if not ends or not flow.gradients:
        return set()
    needed = reachable(ends, lambda unit: [e for e in flow.sources[unit] if e not in flow.gradients])
    layers = {flow.paths[unit] for unit in needed if unit in flow.paths}
    helpful = reachable(flow.gradients, flow.sources.__getitem__).keys() - needed.keys() - stages.keys()
    return {unit for unit in helpful if flow.paths.get(unit) in layers}


def _reused(flow: Flow, paths: Mapping[int, Path]) -> set[Path]:
    """Return the small layers without weights that the data enters more than once."""
    small: dict[Path, list[int]] = {}
    sizes = Counter(paths.values())
    for unit, path in paths.items():
        if path and 1 < sizes[path] <= _SMALL_LAYER:
            small.setdefault(path, []).append(unit)
    return {
        path
        for path, units in small.items()
        if sum(bool(flow.sources[u]) and not set(flow.sources[u]) & set(units) for u in units) > 1
        and len({flow.heads[unit].op for unit in units}) == 1
        and not flow.state_read_by(units)
    }
