"""Judges two runs of different precision by their outputs, and finds what spoils those."""

from collections.abc import Mapping

from ngtf_viewer.analysis.tensors.compare import Comparison, Output, Row
from ngtf_viewer.analysis.tensors.culprits import LISTED_TO_DB, blame
from ngtf_viewer.analysis.tensors.quantised import MIN_SNR_DB
from ngtf_viewer.analysis.tensors.steps import Run, steps
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import Graph, Role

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

    def is_other_input(name: str, row: Row) -> bool:
        is_input = name in exact.writers and exact.writers[name].role is Role.INPUT
        is_other = not row.agrees or bool(row.errors and row.errors.snr_db is None and row.errors.mismatched)
        return is_input and is_other and not narrow.tensors[pairs[name]].quantisation

    if not comparison.outputs or any(is_other_input(*each) for each in rows.items()):
        return
    comparison.is_judged_by_outputs = True
    failing = [own_name[each.row.name] for each in comparison.outputs if not each.row.agrees]
    carried = {}
    if failing:
        comparison.blame = blame(exact, steps(exact, narrow, pairs), failing)
        carried = comparison.blame.carried
        # A culprit differs even if outliers make its own ratio look good.
        for each in comparison.blame.culprits:
            for name in rows.keys() & each.tensors if each.share >= _LEAST_CARRIED else ():
                rows[name].agrees = False
    elif close := [
        own_name[each.row.name] for each in comparison.outputs if MIN_SNR_DB <= each.snr_db < LISTED_TO_DB
    ]:
        found = blame(exact, steps(exact, narrow, pairs), close)
        found.culprits = [each for each in found.culprits if each.loss_db >= _NOTABLE_DB]
        comparison.blame = found if found.culprits else None
    for name, row in rows.items():
        if not row.agrees and name not in failing and carried.get(name, 0) < _LEAST_CARRIED:
            row.agrees = row.is_harmless = True
