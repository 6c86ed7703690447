"""Judges two runs of different precision by their outputs, and finds what spoils those."""

from collections.abc import Mapping, Sequence

import numpy as np

from ngtf_viewer.analysis.tensors.causes import Cause
from ngtf_viewer.analysis.tensors.channels import Wiped, wiped_channels
from ngtf_viewer.analysis.tensors.compare import Comparison, Output, Row
from ngtf_viewer.analysis.tensors.culprits import LISTED_TO_DB, Blame, Culprit, blame
from ngtf_viewer.analysis.tensors.quantised import MIN_SNR_DB, real_values, value_range
from ngtf_viewer.analysis.tensors.steps import Run, Step, steps
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import Graph, Role
from ngtf_viewer.model.tensors import Recorded

# A noisy tensor is harmless unless this share of the outputs' noise passes through it.
_LEAST_CARRIED = 0.05
# Where outputs pass narrowly, a node that costs this much is still worth naming.
_NOTABLE_DB = 6


def model_outputs(graph: Graph) -> dict[str, str]:
    """Return the name under which a model gives each tensor that it returns."""
    given = {
        edge.source: spec.name for each in graph.signatures for spec in each.outputs for edge in spec.edges
    }
    names = Run(graph, {})
    return {
        tensor: given.get(node.name, node.name)
        for node in graph
        if node.role is Role.OUTPUT and node.inputs and (tensor := names.name_of(node.inputs[0]))
    }


def last_rows(comparison: Comparison) -> list[Output]:
    """Return the tensors from which no other recorded one is computed, for a graph that names no outputs."""
    nodes = comparison.locator.nodes

    def sources(name: str) -> list[str]:
        return [edge.source for edge in nodes[name].data_inputs() if edge.source in nodes]

    rows = [row for row in comparison.rows if row.node in nodes]
    inner = reachable([each for row in rows for each in sources(row.node)], sources)
    return [Output(row.name, row) for row in rows if row.node not in inner and sources(row.node)]


def judge_by_outputs(
    comparison: Comparison, runs: tuple[Run, Run], partners: Mapping[str, str], exact_side: int
) -> None:
    """Fill in the blame, and clear the inner tensors whose noise does no harm.

    Nothing changes if the runs were given different inputs, since precision then explains nothing.
    """
    exact, narrow = runs[exact_side], runs[1 - exact_side]
    own_name = partners if exact_side else {name: name for name in partners}
    rows = {own_name[row.name]: row for row in comparison.rows if row.name in own_name}
    pairs = {b: a for a, b in partners.items()} if exact_side else partners

    inputs = [name for name in rows if name in exact.writers and exact.writers[name].role is Role.INPUT]
    others = [
        name
        for name in inputs
        if _is_other_input(rows[name], exact.tensors[name], narrow.tensors[pairs[name]])
    ]
    for name in others:
        rows[name].agrees = False
    if others or not comparison.outputs:
        return
    comparison.is_judged_by_outputs = True
    outputs = {own_name[row.name]: row for _, row in comparison.outputs}
    noisy = [name for name, row in outputs.items() if not row.agrees]
    for name, row in outputs.items():
        row.wiped = wiped_channels(real_values(exact.tensors[name]), real_values(narrow.tensors[pairs[name]]))
        row.agrees = row.agrees and not row.wiped
    failing = [name for name, row in outputs.items() if not row.agrees]
    close = [name for name, row in outputs.items() if MIN_SNR_DB <= row.snr_db < LISTED_TO_DB]
    path = steps(exact, narrow, pairs) if failing or close else []
    carried = {}
    if failing:
        comparison.blame = blame(exact, path, noisy) if noisy else _blame_scale(exact, path, failing[0], rows)
        carried = comparison.blame.carried
        # A culprit differs even if outliers make its own ratio look good.
        for each in comparison.blame.culprits:
            for name in rows.keys() & each.tensors if each.share >= _LEAST_CARRIED else ():
                if rows[name].agrees:
                    rows[name].agrees, rows[name].is_only_blamed = False, True
    elif close:
        found = blame(exact, path, close)
        found.culprits = [each for each in found.culprits if each.loss_db >= _NOTABLE_DB]
        comparison.blame = found if found.culprits else None
    if comparison.blame:
        listed = {node.name for each in comparison.blame.worst for node in each.cure}
        weighted = (step.products or [step.node] for step in path if _has_quantised_weights(step))
        names = {node.name for nodes in weighted for node in nodes}
        comparison.lists_all_weights = bool(names) and names <= listed
    for name, row in rows.items():
        if not row.agrees and name not in failing and carried.get(name, 0) < _LEAST_CARRIED:
            row.agrees, row.is_harmless, row.is_only_blamed = True, not row.is_only_blamed, False


def _has_quantised_weights(step: Step) -> bool:
    return step.rounds and bool(step.products or (step.weights.step and len(step.weight_shape) > 1))


def _is_other_input(row: Row, exact: Recorded, narrow: Recorded) -> bool:
    """Whether the two runs were fed different values.

    A quantised input may be clipped to its range, and rounded to either neighbouring step.
    """
    if not narrow.quantisation or not row.errors:
        return not row.agrees or bool(row.errors and row.errors.snr_db is None and row.errors.mismatched)
    limits = list(filter(None, map(value_range, (exact, narrow))))
    if not limits:
        return False
    lows, highs, units = zip(*limits, strict=True)
    ours, theirs = (real_values(each).clip(max(lows), min(highs)) for each in (exact, narrow))
    return bool((np.abs(ours - theirs) > 1.5 * max(units)).any())


def _blame_scale(exact: Run, path: Sequence[Step], output: str, rows: Mapping[str, Row]) -> Blame:
    """Blame the first op whose result has wiped channels. The ops that pass those on must stay float too."""
    by_tensor = {step.tensor: step for step in path}
    chain: list[tuple[Step, Wiped]] = []
    sources = [output]
    while found := [
        (step, wiped)
        for step in filter(None, map(by_tensor.get, sources))
        if (wiped := wiped_channels(real_values(exact.tensors[step.tensor]), real_values(step.partner)))
    ]:
        chain.append(found[0])
        sources = found[0][0].sources
    if not chain:
        return Blame(rows[output].snr_db)
    first, wiped = chain[-1]
    # With scales of their own, the channels would be as good as the op's inputs.
    loss_db = max(
        min([LISTED_TO_DB, *(rows[name].snr_db for name in sources if name in rows)]) - wiped.snr_db, 0
    )
    cause = Cause("coarse_scale", "too coarse a scale: its small channels share one with its large ones")
    cure = [node for step, _ in reversed(chain) for node in reversed(step.ops)]
    culprit = Culprit(first.node, 1 - 10 ** (-loss_db / 10), loss_db, [cause], cure, [first.tensor])
    return Blame(wiped.snr_db, [culprit], {step.tensor: 1 for step, _ in chain})
