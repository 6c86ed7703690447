"""Finds the loss, the metrics and the optimiser of a training step. Names propose, and the flow confirms."""

import re
from collections.abc import Collection, Iterable
from enum import Enum

from ngtf_viewer.analysis.provenance.layer_names import Path
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import Role
from ngtf_viewer.views.layers.flow import Flow


class Stage(str, Enum):
    """The stages of a training step besides the model, in the order in which they are drawn."""

    LOSS = "loss"
    METRICS = "metrics"
    # Gradient ops of which it is unknown what they differentiate.
    BACKWARD = "backward pass"
    OPTIMISER = "optimiser"


_SAME_LETTERS = 4
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LOSS = re.compile(
    r"(?<![a-z])(loss(es)?|cross_?entropy|xent(ropy)?|criterion|objective|nll|mse|elbo|squared_error|kl_div)"
    r"(?![a-z])"
)
_GRADIENTS = re.compile(r"gradient(s|_tape)(_\d+)?")
_METRIC = re.compile(r"(?<![a-z])(metrics?|accuracy|auc|recall|perplexity)(?![a-z])")
_OPTIMISER = re.compile(
    r"(?<![a-z])(optimi[sz]er|optax|sgd|n?adam[a-z]*|momentum|rms_?prop|adagrad)(?![a-z])"
)


def _says(pattern: re.Pattern[str], names: Iterable[str]) -> bool:
    return any(pattern.search(_WORD_START.sub("_", name).lower()) for name in names)


def find_stages(flow: Flow) -> dict[int, Stage]:
    """Return the stage of each working unit that is not the model's, apart from gradient ops."""
    layers: dict[Path, list[int]] = {}
    for unit, path in flow.paths.items():
        if unit not in flow.gradients and unit not in flow.breaks:
            layers.setdefault(path, []).append(unit)
    found = _after_gradients(flow, layers) if flow.gradients else _named_optimiser(flow, layers)
    forward = {path: own for path, units in layers.items() if (own := [u for u in units if u not in found])}
    found |= _after_model(flow, forward, Stage.OPTIMISER in found.values())
    if flow.breaks and Stage.OPTIMISER in found.values():
        # The calls for the gradients and the update break the graph, after the loss.
        found |= dict.fromkeys(
            flow.breaks.intersection(reachable(found, flow.targets.__getitem__)), Stage.OPTIMISER
        )
    if Stage.LOSS in found.values() and Stage.BACKWARD in found.values():
        # The backward pass starts in the loss, whose gradient ops may have no scope to be named after.
        model = {flow.paths[unit] for units in forward.values() for unit in units if unit not in found} - {()}
        later = reachable(
            (each for each in flow.gradients if flow.paths[each] in model), flow.targets.__getitem__
        )
        found |= {unit: Stage.LOSS for unit, e in found.items() if e is Stage.BACKWARD and unit not in later}
    return found


def _named_optimiser(flow: Flow, layers: dict[Path, list[int]]) -> dict[int, Stage]:
    """Find the optimiser by its scope's name, for a traced step that has no gradient ops.

    The name counts only if no layer reads the optimiser's results.
    """
    own = {unit for path, units in layers.items() if _says(_OPTIMISER, path) for unit in units}
    later = reachable(own, flow.targets.__getitem__).keys() - own - flow.breaks
    return (
        {} if any(flow.paths[unit] for unit in later) else dict.fromkeys(sorted(own | later), Stage.OPTIMISER)
    )


def _after_gradients(flow: Flow, layers: dict[Path, list[int]]) -> dict[int, Stage]:
    """Return the stage of the units after the gradients: the optimiser, or else the backward pass.

    The optimiser is what uses the gradients and the model's weights, and has no gradient itself.
    """
    gradients, targets = flow.gradients, flow.targets
    before = reachable(gradients, lambda unit: flow.sources[unit]).keys()
    trained = {flow.paths[unit][:end] for unit in gradients for end in range(1, len(flow.paths[unit]) + 1)}
    # A forward loop may hold gradient ops, but the layers after it do not use the gradients for that.
    later = {*reachable(gradients, lambda unit: (e for e in targets[unit] if flow.paths[e] not in trained))}
    later -= gradients
    updates, sums = set[int](), set[int]()
    for path, units in layers.items():
        own = later.intersection(units)
        if path and path not in trained and _GRADIENTS.fullmatch(path[0]):
            sums.update(units)
        elif not own or path in trained or _says(_LOSS, path[-1:]):
            continue
        elif _says(_OPTIMISER, path):
            updates.update(units)
        elif not path:
            updates.update(own - before)
            for unit in sorted(own & before):
                if sums.issuperset(set(flow.sources[unit]) - gradients):
                    sums.add(unit)
        elif not any(flow.is_product_op(flow.heads[unit].op) for unit in units):
            (sums if own & before else updates).update(units)
    # What only serves the updates, such as a learning rate's schedule, belongs with them.
    for unit in reversed([unit for path, units in layers.items() if not path for unit in units]):
        if targets[unit] and updates.issuperset(targets[unit]) and unit not in sums:
            updates.add(unit)
    weights = Role.VARIABLE, Role.INPUT
    model = (unit for units in layers.values() for unit in units if unit not in updates)
    is_named = _says(_OPTIMISER, {name for unit in updates for name in flow.paths[unit]})
    if not is_named and flow.state_read_by(updates, weights).isdisjoint(flow.state_read_by(model, weights)):
        return dict.fromkeys(updates | sums, Stage.BACKWARD)
    return dict.fromkeys(sums, Stage.BACKWARD) | dict.fromkeys(updates, Stage.OPTIMISER)


def _after_model(flow: Flow, layers: dict[Path, list[int]], has_optimiser: bool) -> dict[int, Stage]:
    """Find the units of the loss and the metrics, among the ops that no layer of the model comes after."""
    named = {
        path: stage
        for path in layers
        for pattern, stage in ((_LOSS, Stage.LOSS), (_METRIC, Stage.METRICS))
        if _says(pattern, path[-1:]) or (_says(pattern, path) and not flow.state_read_by(layers[path]))
    }
    forward = {unit for units in layers.values() for unit in units} | flow.breaks

    def sources(unit: int) -> list[int]:
        return [each for each in flow.sources[unit] if each in forward]

    # Beside a loss, the scope of one op that the loss does not need is no layer, as with a metric's top-k.
    seeds = [unit for path, stage in named.items() if stage is Stage.LOSS for unit in layers[path]]
    for_loss = reachable(seeds, sources).keys()
    scopes = {path: units for path, units in layers.items() if path and path not in named}
    incidental = [
        path
        for path, e in scopes.items()
        if seeds and for_loss.isdisjoint(e) and _is_an_ops_own(flow, path, e)
    ]
    loose = [*layers.get((), []), *(unit for path in incidental for unit in scopes.pop(path))]
    model = [unit for units in scopes.values() for unit in units]
    # A model may have no scopes at all. It then lasts as long as it reads weights.
    weighted = [
        u for u in loose if (not model or flow.is_product_op(flow.heads[u].op)) and flow.state_read_by([u])
    ]
    in_model = reachable([*model, *weighted], sources)
    found = {unit: stage for path, stage in named.items() for unit in layers[path] if unit not in in_model}
    if not in_model:
        return {}
    tail = {unit for unit in loose if unit not in in_model}
    losses = [unit for unit in tail if _says(_LOSS, [flow.heads[unit].op])]
    losses += [unit for unit, stage in found.items() if stage is Stage.LOSS]
    if not losses and has_optimiser and len(tail) < len(in_model):
        losses = [unit for unit in tail if not flow.gradients.isdisjoint(flow.targets[unit])]
    found |= dict.fromkeys(tail.intersection(reachable(losses, sources)), Stage.LOSS)
    weights = flow.state_read_by(in_model) if losses and tail - found.keys() else set()
    # What only adds to the loss, such as a penalty on the weights, is part of it.
    on_weights = set[int]()
    for unit in sorted(tail - found.keys()) if losses else ():
        read = [each for each in flow.sources[unit] if each not in on_weights]
        if all(found.get(each) is Stage.LOSS for each in read) and flow.state_read_by([unit]) <= weights:
            if read:
                found |= dict.fromkeys(
                    reachable([unit], lambda e: on_weights.intersection(sources(e))), Stage.LOSS
                )
            else:
                on_weights.add(unit)
    for part in _joined_by_state(flow, flow.connected(tail - found.keys()), weights) if losses else ():
        # Without training, what only reads the model's result is more of the model.
        reads_loss = any(each in found for unit in part for each in flow.sources[unit])
        reads_any = any(
            each in flow.paths and each not in part for unit in part for each in flow.sources[unit]
        )
        if not reads_loss and _serves_own_gradients(flow, part):
            continue
        if (flow.gradients and reads_any) or reads_loss or flow.state_read_by(part) - weights:
            found |= dict.fromkeys(part, _stage_of_rest(flow, part, in_model, weights, has_optimiser))
    return found


def _serves_own_gradients(flow: Flow, part: list[int]) -> bool:
    """Return whether some ops only prepare the gradient of the one layer that they read, as zeros do."""
    read, readers = (
        {e for unit in part for e in ends[unit]}.difference(part) for ends in (flow.sources, flow.targets)
    )
    layers = {flow.paths.get(each, ()) for each in read | readers}
    return bool(read and readers) and readers <= flow.gradients and len(layers) == 1 and () not in layers


def _joined_by_state(flow: Flow, parts: list[list[int]], weights: set[str]) -> list[list[int]]:
    """Join the parts that share a variable, as a metric's total, its count and their quotient do."""
    states = [flow.state_read_by(part) - weights for part in parts]
    users: dict[str, list[int]] = {}
    for at, names in enumerate(states):
        for name in names:
            users.setdefault(name, []).append(at)
    joined, seen = [], set[int]()
    for at in (at for at in range(len(parts)) if at not in seen):
        group = reachable([at], lambda each: (other for name in states[each] for other in users[name]))
        seen.update(group)
        joined.append([unit for each in group for unit in parts[each]])
    return joined


def _is_an_ops_own(flow: Flow, path: Path, units: list[int]) -> bool:
    """Return whether the framework made a scope: it is named like a function's call, or like its op."""
    pattern, name = flow.scene.graph.vocabulary.op_scope, re.sub(r"[\W\d_]", "", path[-1]).lower()
    is_like_op = any(flow.heads[unit].op.lower()[:_SAME_LETTERS] == name[:_SAME_LETTERS] for unit in units)
    return not flow.has_weights(units) and (is_like_op or bool(pattern and pattern.fullmatch(path[-1])))


def _stage_of_rest(
    flow: Flow, part: list[int], model: Collection[int], weights: set[str], has_optimiser: bool
) -> Stage:
    """Return the stage of a connected part that follows the model.

    A metric keeps a tally of its own, or reads the model's result. Anything else finishes the loss.
    """
    read = {source for unit in part for source in flow.sources[unit]}.difference(part, flow.inputs)
    has_own_state = bool(flow.state_read_by(part) - weights)
    if not read and has_optimiser and has_own_state and len(part) == 1:
        return Stage.OPTIMISER  # It counts the steps.
    reads_model = bool(read) and all(each in model for each in read)
    is_trained = not all(flow.gradients.isdisjoint(flow.targets[unit]) for unit in part)
    return Stage.METRICS if (has_own_state or reads_model) and not is_trained else Stage.LOSS
