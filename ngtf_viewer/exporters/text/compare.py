"""A comparison of tensors in words."""

import math

from ngtf_viewer.analysis.tensors.compare import Comparison, Row
from ngtf_viewer.analysis.tensors.figures import Statistics
from ngtf_viewer.analysis.tensors.quantised import MIN_SNR_DB
from ngtf_viewer.exporters.text import lines
from ngtf_viewer.exporters.text.lines import Block, Section, item
from ngtf_viewer.exporters.text.precision import precision_blocks
from ngtf_viewer.model import Role, Shape, cluster_title
from ngtf_viewer.words import Listed, plural, shorten, some

_CAUSES = {
    "fusion": "fusion: a fused node's output is its last member's",
    "buffer_reuse": "buffer reuse, not fusion; copy each tensor as soon as it is produced",
    "unchanged": "expected: the op between them can leave values as they are",
    "unknown": "the usual cause is a reused buffer; --on PATH tells that from fusion",
}
_MOST_ROWS = 25


def compare_blocks(comparison: Comparison, brief: bool) -> list[Block]:
    if brief and comparison.is_judged_by_outputs:
        return compare_verdict(comparison)
    rows = comparison.rows
    shown = rows
    if brief and len(rows) > _MOST_ROWS + 1:
        # In a long list, the tensors with something wrong matter most.
        shown = sorted(rows, key=lambda row: (row.agrees is not False, not row.flags))
    width = max(len(_title(row)) for row in rows)
    table = [item(f"{_title(row):{width}}  {_figures(row)}") for row in shown]
    lone = [
        item(f"{plural(len(names), 'tensor')} only in {run}: ", Listed(names))
        for run, names in zip("AB", comparison.unpaired, strict=True)
        if names
    ]
    twins = [
        item(f"in {run.upper()}, {first} equals {second}: {_CAUSES[cause]}")
        for run, (first, second), cause in sorted(
            comparison.identical, key=lambda each: each.cause == "unchanged"
        )
        if cause != "unchanged" or not brief
    ]
    return [
        *compare_verdict(comparison),
        Section("Tensors", table, _MOST_ROWS, "tensors"),
        Section("Without a partner", lone),
        Section("Identical tensors", twins, _MOST_ROWS, "pairs"),
    ]


def compare_verdict(comparison: Comparison) -> list[Block]:
    rows, first = comparison.rows, comparison.first_divergence
    count = plural(len(rows), "tensor")
    broken = [row.name for row in rows if {"nan", "inf"} & set(row.flags)]
    notes = [item("NaN or Inf in ", Listed(broken))] if broken else []
    if comparison.is_judged_by_outputs:
        return precision_blocks(comparison)
    if rows[0].agrees is None:
        return [lines.row("verdict", f"{count}, {sum(bool(row.flags) for row in rows):,} flagged."), *notes]
    if first is None:
        largest = max(row.errors.absolute for row in rows if row.errors)
        agreement = f"{count}; the largest absolute error is {largest:.2g}."
        if comparison.is_lossy:
            lowest = min(map(_snr, rows))
            agreement = f"{count}, up to quantisation; the lowest signal to noise is {lowest:.1f} dB."
            notes += _negligible(rows)
        if missing := _missing(comparison):
            return [lines.row("verdict", f"{missing}. Both have, and agree on, {agreement}"), *notes]
        return [lines.row("good", f"The runs agree on {agreement}"), *notes]
    node = comparison.locator.nodes.get(first.node)
    on_host = ", on the host" if node and comparison.locator.has_host else ""
    where = f", in {cluster_title(first.cluster)}" if first.cluster else on_host
    where += f", in {first.session}" if first.session else ""
    subject = f"{node.label} ({node.op})" if node else first.node
    if others := [name for name in _members(comparison, first) if name != first.node]:
        is_itself = first.fused_as == first.node
        subject += (
            f", a fusion of {some(others)}"
            if is_itself
            else f", fused with {some(others)} into {first.fused_as}"
        )
    is_loss = comparison.is_lossy and -math.inf < _snr(first) < MIN_SNR_DB
    text = f"{'Accuracy is first lost at' if is_loss else 'First divergence:'} {subject}{where}."
    if missing := _missing(comparison):
        text += f" {missing}."
    why = _why_first(comparison, first)
    if is_loss:
        why = f"Its signal to noise is {_snr(first):.2f} dB, below the {MIN_SNR_DB:.0f} dB needed. {why}"
    differing = f"{sum(row.agrees is False for row in rows):,} of {count} differ"
    return [lines.row("bad", text, node=first.node), item(f"{why}. {differing}."), *notes]


def _negligible(rows: list[Row]) -> list[lines.Row]:
    names = [row.name for row in rows if row.is_negligible]
    largest = max((row.errors.absolute for row in rows if row.is_negligible and row.errors), default=0)
    text = f"Signal to noise is left out where the error, at most {largest:.2g}, is within the tolerance: "
    return [item(text, Listed(names))] if names else []


def _members(comparison: Comparison, row: Row) -> list[str]:
    """Return the nodes that a run computed as one to give this tensor, if it was recorded as fused."""
    return list(comparison.locator.members.get(row.fused_as or "", ()))


def _why_first(comparison: Comparison, first: Row) -> str:
    nodes = comparison.locator.nodes
    if first.node not in nodes:
        return "It is only the first by name: --on with a graph that has this node gives the true order"
    if nodes[first.node].role in (Role.INPUT, Role.VARIABLE):
        return "The runs started from different values, so make those equal first"
    unit = [name for name in (first.node, *_members(comparison, first)) if name in nodes]
    known = {row.node for row in comparison.rows if row.session == first.session}.union(unit)
    sources = filter(None, (nodes.get(edge.source) for name in unit for edge in nodes[name].data_inputs()))
    unseen = {
        each.label: None for each in sources if each.role is not Role.CONSTANT and each.name not in known
    }
    if unseen:
        verb = "was" if len(unseen) == 1 else "were"
        return f"All recorded before it agrees, but {some(unseen)} {verb} not recorded in both runs"
    return "Its inputs agree"


def _snr(row: Row) -> float:
    return math.inf if row.errors is None or row.errors.snr_db is None else row.errors.snr_db


def _title(row: Row) -> str:
    """Return a row's tensor name, or its node's if that is shorter and the tensor's is too long."""
    name = shorten(row.name if len(row.name) <= 56 else min(row.name, row.node, key=len), 56)
    return f"{row.session}: {name}" if row.session else name


def _missing(comparison: Comparison) -> str:
    """Say how many of the other run's tensors each run lacks."""
    lacks = zip("BA", "AB", comparison.unpaired, strict=True)
    return ", and ".join(
        f"{run} lacks {len(names):,} of {len(names) + len(comparison.rows):,} tensors of {other}"
        for run, other, names in lacks
        if names
    )


def _figures(row: Row) -> str:
    first, last = row.statistics[0], row.statistics[-1]
    if row.agrees is None:
        spread = (
            "" if first.min is None else f"  min {first.min:.4g}  max {first.max:.4g}  mean {first.mean:.4g}"
        )
        text = f"{_kind(first)}{spread}"
    else:
        text = "noisy  " if row.is_harmless else "agrees " if row.agrees else "DIFFERS"
        text = "blamed " if row.is_only_blamed else text
        if row.errors and row.errors.snr_db is not None:
            text += f"  signal to noise {row.errors.snr_db:5.1f} dB  max error {row.errors.absolute:<8.2g}"
            text += "" if row.errors.steps is None else f" = {row.errors.steps:.1f} steps"
        elif row.errors:
            text += f"  max error {row.errors.absolute:<8.2g} relative {row.errors.relative:<8.2g}"
            text += f" in {plural(row.errors.mismatched, 'value')}" if row.errors.mismatched else ""
    notes = [f"{_kind(first)} in A, but {_kind(last)} in B"] if _kind(first) != _kind(last) else []
    for run, each in zip("AB", row.statistics, strict=False):
        where = "" if row.agrees is None else f" in {run}"
        notes += [
            f"{count:,} {what}{where}" for what, count in (("NaN", each.nan), ("Inf", each.inf)) if count
        ]
        notes += [f"all zero{where}"] if each.all_zero else []
    if "not_numeric" in row.flags:
        notes.append("not checked for NaN or range, since NumPy does not know its type; save it as float32")
    return "; ".join([text.rstrip(), *notes])


def _kind(statistics: Statistics) -> str:
    return f"{statistics.dtype} {Shape(tuple(statistics.shape))}"
