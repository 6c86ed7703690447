"""The verdict on two runs of different precision: the outputs' error, its causes and its cure."""

import json
import math
from functools import partial

from ngtf_viewer.analysis.tensors.compare import MOST_FLIPPED, Comparison, Output
from ngtf_viewer.analysis.tensors.culprits import Blame
from ngtf_viewer.analysis.tensors.quantised import MIN_SNR_DB
from ngtf_viewer.exporters.text import lines
from ngtf_viewer.exporters.text.lines import Block, Section, item
from ngtf_viewer.words import Listed, plural

_MOST_OUTPUTS = 5
# The script's run must be this much noisier than the recorded one for that to be worth saying.
_UNSEEN_DB = 1
_LEAST_SATURATED = 0.2


def precision_blocks(comparison: Comparison) -> list[Block]:
    outputs = sorted(comparison.outputs, key=lambda each: (each.row.agrees, each.snr_db))
    failing = [each for each in outputs if not each.row.agrees]
    if failing:
        counted = f"{len(failing)} of {len(outputs)} outputs" if len(outputs) > 1 else "the output"
        verdict = lines.row("bad", f"Accuracy is lost in {counted}; {_needed(failing)}.")
    else:
        verdict = lines.row("good", "The outputs agree, up to quantisation.")
    narrow = "A" if comparison.is_reversed else "B"
    describe = partial(_output_row, narrow=narrow)
    blocks: list[Block] = [verdict, Section("", outputs, _MOST_OUTPUTS, "outputs", describe)]
    if comparison.is_reversed:
        blocks.append(item("The float run was given second, and is taken as the reference."))
    if comparison.lone_outputs:
        blocks.append(item(f"Not compared, as {narrow} has no partner: ", Listed(comparison.lone_outputs)))
    if (lost := comparison.overflows) and not failing:
        advice = ". A CPU may have computed in float32 what would overflow on a GPU."
        blocks.append(item(f"Stored in its narrow type, {narrow} has NaN or Inf in ", Listed(lost), advice))
    if comparison.blame:
        blocks += _blame_blocks(comparison, comparison.blame, failing)
    return blocks


def _needed(failing: list[Output]) -> str:
    if any(each.row.is_float and (each.snr_db < MIN_SNR_DB or not each.row.wiped) for each in failing):
        return f"{MIN_SNR_DB:.0f} dB is needed"
    if any(each.row.wiped for each in failing):
        return "whole channels are rounded away"
    return f"{1 - MOST_FLIPPED:.0%} of integers must be equal"


def _output_row(output: Output, narrow: str) -> lines.Row:
    row, found = output.row, output.row.errors
    other = row.statistics["AB".index(narrow)]
    if not found:
        first, last = row.statistics
        return item(f"{output.name}: its shape is {first.shape} in A, but {last.shape} in B")
    if output.snr_db == -math.inf and (other.nan or other.inf):
        return item(f"{output.name}: {other.nan + other.inf:,} values are NaN or Inf in {narrow}")
    if not found.absolute:
        return item(f"{output.name}: equal")
    if not other.dtype.startswith("float"):
        return item(
            f"{output.name}: {found.mismatched:,} of {plural(math.prod(other.shape), 'value')} differ"
        )
    ratio = "all but zero" if row.is_negligible else f"signal to noise {output.snr_db:.1f} dB"
    below = []
    if wiped := row.wiped:
        text = (
            f"{wiped.lost:,} of {wiped.total:,} channels on axis {wiped.axis} run from {wiped.low:.2g} to "
            f"{wiped.high:.2g}, but a step of the shared scale is {wiped.step:.2g}"
        )
        below = [lines.row("detail", text)]
    return item(f"{output.name}: {ratio}, largest error {found.absolute:.2g}", below=below)


def _blame_blocks(comparison: Comparison, blame: Blame, failing: list[Output]) -> list[Block]:
    blocks: list[Block] = []
    in_db = comparison.is_blamed_in_db
    if failing and comparison.has_rerun and blame.snr_db - failing[-1].snr_db > _UNSEEN_DB:
        figure = f"{blame.snr_db:.1f} dB" if math.isfinite(blame.snr_db) else "no error"
        blocks.append(
            item(
                f"Run op by op, the same model gives {figure}, so the fused kernels lose the rest. Their "
                "sums can saturate on an x86 CPU without VNNI: try a reduced range, or unsigned weights."
            )
        )
    rows = []
    for each in blame.culprits:
        cost = f"{each.loss_db:4.1f} dB  " if in_db else ""
        text = f"{each.share:4.0%}  {cost}{each.node.label} ({each.node.op})"
        below = [lines.row("detail", cause.text) for cause in each.causes]
        rows.append(item(text, node=each.node.name, below=below))
    title = f"Where the noise arises: each node's share{' and cost' if in_db else ''}, estimated"
    blocks.append(Section(title, rows, len(blame.worst), "nodes"))
    if blame.unlocated >= 0.05:
        blocks.append(item(f"{blame.unlocated:.0%} of the noise arises where the runs share no tensor."))
    if blame.saturated >= _LEAST_SATURATED:
        blocks.append(
            item(
                f"{blame.saturated:.0%} of the noise arises as integer sums saturate, as they do on an x86 "
                "CPU without VNNI. First try quantising with reduce_range=True."
            )
        )
    if blame.culprits and any(cause.kind == "clipping" for cause in blame.culprits[0].causes):
        blocks.append(item("If this input is typical, first calibrate again on data like it."))
    return blocks + _list_blocks(comparison)


def _list_blocks(comparison: Comparison) -> list[Block]:
    cure, gain = comparison.float_list, comparison.estimated_snr_db
    if not cure:
        return []
    texts = [f"{cure.caveat}."] if cure.caveat else []
    if not cure.names:
        return [Section("To leave these in float", list(map(item, texts)))]
    names = json.dumps(cure.names, ensure_ascii=False)
    title = f"Pass this to {cure.tool}" if cure.tool else "Keep these in float"
    if gain is not None:
        title += f", for an estimated {gain:.0f} dB" if gain < 29.5 else ", for an estimated 30 dB or more"
    texts.insert(0, f"{cure.argument}={names}" if cure.argument else names)
    if comparison.lists_all_weights:
        texts.insert(0, "This lists every quantised op with weights, so no weights would stay quantised.")
    return [Section(title, list(map(item, texts)))]
