"""Chooses, for each gradient op and each node that does no work, the forward op that it is drawn with."""

from collections import Counter
from collections.abc import Mapping

from ngtf_viewer.analysis.provenance.layer_names import Path
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.views.layers.flow import Flow
from ngtf_viewer.views.layers.stages import Stage


def anchor_gradients(
    flow: Flow,
    backward: set[int],
    paths: Mapping[int, Path],
    bare: set[int],
    stages: dict[int, Stage],
    anchors: dict[int, int],
) -> None:
    """Put each gradient op with a forward op of its own layer, if possible one that it reads."""
    if not backward:
        return
    forward_path = flow.scene.graph.vocabulary.forward_path
    losses = {unit: flow.paths[unit] for unit, stage in stages.items() if stage is Stage.LOSS}
    scopes = {**losses, **paths}
    # The last op comes last, and so wins. It is the one that the gradient reaches first.
    by_scope = {scopes[unit]: unit for unit in sorted(scopes) if unit not in bare and unit not in flow.breaks}
    # A scope may have gradient ops of its own, and forward ops only in the scopes inside it.
    by_scope = {path[:end]: unit for path, unit in by_scope.items() for end in range(1, len(path))} | by_scope
    labelled = [(op.label, unit) for unit in scopes for op in flow.ops.get(unit, ())]
    counts = Counter(label for label, _ in labelled)
    by_label = {label: unit for label, unit in labelled if counts[label] == 1}
    for unit in sorted(backward):
        layer, scope = flow.paths[unit], flow.scope_of(unit)
        if scope[: len(layer)] != layer or not layer:
            scope = layer
        own = next((scope[:n] for n in range(len(scope), len(layer), -1) if scope[:n] in by_scope), layer)
        # Forward ops come first among the sources, and say more than another gradient op does.
        near = [anchors.get(each) for each in sorted(flow.sources[unit], key=backward.__contains__)]
        named = by_label.get(forward_path(flow.ops[unit][0].label) or "") if layer or bare else None
        choices = (each for each in near if each is not None and each not in bare and scopes.get(each) == own)
        anchor = (
            named if named is not None and flow.paths[named] == layer else next(choices, by_scope.get(own))
        )
        if anchor is None and not layer:
            anchor = next(reversed(losses), None)  # In a model with scopes, only the loss has none.
        if anchor is None or (bare and not layer and anchor != named):
            anchor, stages[unit] = unit, Stage.BACKWARD
        anchors[unit] = anchor


def anchor_helpers(flow: Flow, paths: dict[int, Path], anchors: dict[int, int]) -> None:
    """Put each unit that does no work with the layer that it is named after, or else with a neighbour."""
    by_scope = {path: unit for unit, path in reversed(paths.items()) if path}
    rest, inputs = [unit for unit in flow.needed if unit not in anchors], set(flow.inputs)
    for unit in rest:
        scope = flow.heads[unit].scope
        named = (by_scope[scope[:end]] for end in range(len(scope), 0, -1) if scope[:end] in by_scope)
        near = (anchors[each] for each in flow.direct_sources[unit] if anchors.get(each, -1) in flow.paths)
        if (anchor := next(near, None) if not scope else next(named, next(near, None))) is not None:
            anchors[unit] = anchor
    neighbours: dict[int, list[int]] = {}
    waiting = {unit for unit in rest if unit not in anchors}
    for pair in flow.units.links if waiting else ():
        for one, other in (pair, pair[::-1]):
            if other in waiting:
                neighbours.setdefault(one, []).append(other)
    starts = sorted(neighbours.keys() & anchors.keys(), key=lambda unit: (unit in inputs, -unit))
    for unit in reachable(starts, lambda each: neighbours.get(each, ())):
        for other in neighbours.get(unit, ()):
            anchors.setdefault(other, anchors[unit])
