"""Compares the per-node tensors of two runs, or describes those of one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from ngtf_viewer.analysis.tensors.channels import Wiped
from ngtf_viewer.analysis.tensors.figures import (
    Errors,
    Statistics,
    errors,
    signal_to_noise,
    statistics,
    typical_magnitude,
)
from ngtf_viewer.analysis.tensors.locating import Locator, Place
from ngtf_viewer.analysis.tensors.quantised import MIN_SNR_DB, are_quantised_differently, real_values
from ngtf_viewer.analysis.tensors.twins import Identical, Twins
from ngtf_viewer.model.tensors import Array, FloatList, Recorded
from ngtf_viewer.tolerances import ATOL

if TYPE_CHECKING:
    from ngtf_viewer.analysis.tensors.culprits import Blame

# In runs of different precision, integers such as class ids agree if no more than this share differs.
MOST_FLIPPED = 0.01
_Key = tuple[str, int, int]


@dataclass
class Row:
    """One tensor, with its statistics in each run."""

    name: str
    node: str
    cluster: str | None
    statistics: list[Statistics]
    flags: list[str]
    errors: Errors | None = None
    agrees: bool | None = None
    # The fused node under whose name a run recorded the tensor.
    fused_as: str | None = None
    # Set if a run has several sessions.
    session: str | None = None
    # Whether its signal to noise is low but its error within the tolerance, as when it is all but zero.
    is_negligible: bool = False
    # Whether it is noisy, but little of that noise reaches the outputs.
    is_harmless: bool = False
    # Whether it looks good, and differs only in that its node's rounding harms the outputs.
    is_only_blamed: bool = False
    # Its signal to noise, which `errors` has only where quantisation is involved.
    snr_db: float = math.inf
    # Set for an output that fails, whatever its signal to noise, because whole channels are rounded away.
    wiped: Wiped | None = None

    @property
    def is_float(self) -> bool:
        return self.statistics[0].dtype.startswith("float")


class Output(NamedTuple):
    """A tensor that the model returns, under the model's name for it."""

    name: str
    row: Row

    @property
    def snr_db(self) -> float:
        return self.row.snr_db


@dataclass
class Comparison:
    locator: Locator
    # In graph order, if there is a graph.
    rows: list[Row] = field(default_factory=list)
    unpaired: tuple[list[str], list[str]] = field(default_factory=lambda: ([], []))
    identical: list[Identical] = field(default_factory=list)
    # Whether the runs are quantised differently, so that signal to noise decides what agrees.
    is_lossy: bool = False
    warnings: list[str] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    # The reference's outputs that have no partner.
    lone_outputs: list[str] = field(default_factory=list)
    # Whether the outputs alone decide, as they do for runs of different precision that have graphs.
    is_judged_by_outputs: bool = False
    blame: "Blame | None" = None
    float_list: FloatList | None = None
    # Whether the run that gave the inner tensors had other outputs than the script's.
    has_rerun: bool = False
    # Whether the list to leave in float has every quantised op with weights.
    lists_all_weights: bool = False
    # Whether B is the float run, and so the reference.
    is_reversed: bool = False

    @property
    def is_blamed_in_db(self) -> bool:
        """Whether to state the blame in decibels: not if only integer outputs, such as class ids, differ."""
        failing = [row for _, row in self.outputs if not row.agrees]
        return not failing or any(row.is_float for row in failing)

    @property
    def estimated_snr_db(self) -> float | None:
        """The outputs' estimated signal to noise if the nodes in `float_list` stayed in float."""
        is_known = self.float_list and self.is_blamed_in_db and not self.lists_all_weights
        return self.blame.estimate_db if self.blame and is_known else None

    @property
    def overflows(self) -> list[str]:
        """The tensors with new NaN or Inf in the narrow run. A mask has a finite ratio, so is left out."""
        lost = [row for row in self.rows if self.is_judged_by_outputs and row.snr_db == -math.inf]
        counts = {row.name: [each.nan + each.inf for each in row.statistics] for row in lost}
        return [name for name, (a, b) in counts.items() if (a > b if self.is_reversed else b > a)]

    @property
    def first_divergence(self) -> Row | None:
        """The first row that differs. Rows are in topological order, so all its recorded inputs agree."""
        return next((row for row in self.rows if row.agrees is False), None)


class Pairing(NamedTuple):
    """Which tensors of two runs correspond.

    `partners` maps the first run's names to the second's. `side` is the run that the locator knows.
    """

    partners: Mapping[str, str]
    side: int
    # Whether the models' types differ. Their recorded tensors may still all be float32.
    is_lossy: bool = False


def compare(
    runs: Sequence[Sequence[Recorded]],
    locator: Locator,
    pairing: Pairing | None,
    rtol: float,
    atol: float,
    are_copies: Sequence[bool] = (False, False),
) -> Comparison:
    """Without a pairing, tensors are paired by their node's name. Only one pair is in memory at a time.

    `are_copies` says which runs `capture` recorded, since those cannot hold a reused buffer.
    """
    keyed = _by_partner(runs, locator, pairing) if pairing else [_by_key(run, locator) for run in runs]
    everything = {key: None for run in keyed for key in run}
    is_lossy = are_quantised_differently(runs, pairing.partners if pairing else None)
    comparison = Comparison(locator, is_lossy=is_lossy or bool(pairing and pairing.is_lossy))
    twins = [Twins(locator, is_copy) for _, is_copy in zip(runs, are_copies, strict=False)]
    for key in sorted(everything, key=lambda key: locator.order.get(key[0], len(locator.order))):
        present = [(side, *run[key]) for side, run in enumerate(keyed) if key in run]
        arrays = [real_values(tensor) for _, tensor, _ in present]
        for (side, tensor, place), array in zip(present, arrays, strict=True):
            twins[side].add(tensor.name, place, array)
        side, tensor, place = present[0]
        if len(present) < len(runs):
            comparison.unpaired[side].append(tensor.name)
            continue
        figures = list(map(statistics, arrays))
        row = Row(tensor.name, place.node, locator.clusters.get(place.node), figures, _flags(figures))
        row.fused_as = next((each.fused_as for _, _, each in present if each.fused_as), None)
        if len(arrays) == 2:
            scales = [max(each.quantisation.scale) for _, each, _ in present if each.quantisation]
            _judge(row, arrays, max(scales, default=0), comparison.is_lossy, rtol, atol)
        comparison.rows.append(row)
    for side, found in enumerate(twins):
        comparison.identical += found.explain("ab"[side], twins[1 - side] if len(twins) > 1 else None)
    return comparison


def joined(parts: Mapping[str, Comparison], show_sessions: bool) -> Comparison:
    """Join the comparisons of several sessions. The graph is that of the first that differs."""
    lead = next((each for each in parts.values() if each.first_divergence), next(iter(parts.values())))
    if not show_sessions:
        return lead
    whole = replace(lead, rows=[], unpaired=([], []), identical=[], outputs=[], lone_outputs=[])
    if not lead.first_divergence:
        whole.is_judged_by_outputs = any(each.is_judged_by_outputs for each in parts.values())
    for session, part in parts.items():
        whole.rows += [replace(row, session=session) for row in part.rows]
        whole.identical += part.identical
        whole.outputs += [Output(f"{session}: {name}", row) for name, row in part.outputs]
        whole.lone_outputs += [f"{session}: {name}" for name in part.lone_outputs]
        for names, own in zip(whole.unpaired, part.unpaired, strict=True):
            names += [f"{session}: {name}" for name in own]
    return whole


def turned_round(comparison: Comparison) -> Comparison:
    """Swap runs A and B back into the user's order, for when the float run was given second."""
    for row in comparison.rows:
        row.statistics.reverse()
    identical = [each._replace(run="b" if each.run == "a" else "a") for each in comparison.identical]
    return replace(comparison, unpaired=comparison.unpaired[::-1], identical=identical, is_reversed=True)


def _judge(row: Row, arrays: Sequence[Array], step: float, is_lossy: bool, rtol: float, atol: float) -> None:
    """Fill in the errors and the verdict. `step` is the tensor's scale, or 0 if it is not quantised."""
    if "shape_mismatch" in row.flags:
        row.agrees, row.snr_db = False, -math.inf
        return
    reference, other = arrays
    # Two right kernels may round a value to neighbouring steps.
    floor = 1.5 * step
    if atol == ATOL:
        # A sum that cancels to nearly zero keeps the rounding errors of its large terms.
        floor = max(floor, rtol * typical_magnitude(reference))
    found = errors(reference, other, rtol, max(atol, floor))
    row.agrees = not found.mismatched and "dtype_mismatch" not in row.flags
    are_floats = reference.dtype.kind == other.dtype.kind == "f"
    if are_floats and found.absolute:
        row.snr_db = signal_to_noise(reference, other)
    elif is_lossy and reference.dtype.kind in "biu" and "dtype_mismatch" not in row.flags:
        row.agrees = found.mismatched <= MOST_FLIPPED * reference.size
    if (step or is_lossy) and are_floats:
        snr_db = row.snr_db
        found = found._replace(snr_db=snr_db, steps=found.absolute / step if step else None)
        if is_lossy:
            is_within_tolerance = snr_db < MIN_SNR_DB and not errors(reference, other, rtol, atol).mismatched
            row.agrees = snr_db >= MIN_SNR_DB or is_within_tolerance
            if is_within_tolerance:
                row.is_negligible, found = True, found._replace(snr_db=None)
    row.errors = found


def _by_key(run: Sequence[Recorded], locator: Locator) -> dict[_Key, tuple[Recorded, Place]]:
    """Key each tensor by its node, its port, and how often that output was recorded before in this run."""
    keyed = {}
    turns: dict[tuple[str, int], int] = {}
    for tensor in run:
        node, port, _ = place = locator.place(tensor)
        turn = turns[node, port] = turns.get((node, port), -1) + 1
        keyed[node, port, turn] = tensor, place
    return keyed


def _by_partner(
    runs: Sequence[Sequence[Recorded]], locator: Locator, pairing: Pairing
) -> list[dict[_Key, tuple[Recorded, Place]]]:
    """Key the located run's tensors by their nodes, and give the other run's the keys of their partners."""
    located = _by_key(runs[pairing.side], locator)
    keys = {tensor.name: key for key, (tensor, _) in located.items()}
    partners = pairing.partners if pairing.side else {b: a for a, b in pairing.partners.items()}
    other = {}
    for number, tensor in enumerate(runs[1 - pairing.side]):
        if tensor.name in partners:
            key = keys[partners[tensor.name]]
            other[key] = tensor, located[key][1]
        else:
            # No node of the located graph writes it, even if one has its name.
            other["", number, -1] = tensor, Place("", number)
    return [other, located] if pairing.side else [located, other]


def _flags(figures: Sequence[Statistics]) -> list[str]:
    raised = {
        "shape_mismatch": figures[0].shape != figures[-1].shape,
        "dtype_mismatch": figures[0].dtype != figures[-1].dtype,
        "not_numeric": any(each.dtype.startswith("void") for each in figures),
        "nan": any(each.nan for each in figures),
        "inf": any(each.inf for each in figures),
        "all_zero": any(each.all_zero for each in figures),
    }
    return [flag for flag, is_raised in raised.items() if is_raised]
