"""The verdict on two runs of different precision: the outputs' error, its causes and its cure."""

import json
import math

from ngtf_viewer.analysis.tensors.compare import Comparison, Output, Row
from ngtf_viewer.analysis.tensors.culprits import Blame
from ngtf_viewer.analysis.tensors.quantised import MIN_SNR_DB
from ngtf_viewer.exporters.text import lines
from ngtf_viewer.exporters.text.lines import Block, Section, item
from ngtf_viewer.words import Listed, plural

_MOST_OUTPUTS = 5
# The script's run must be this much noisier than the recorded one for that to be worth saying.
_UNSEEN_DB = 3


def precision_blocks(comparison: Comparison) -> list[Block]:
    outputs = sorted(comparison.outputs, key=lambda each: (each.row.agrees, each.snr_db))
    failing = [each for each in outputs if not each.row.agrees]
    if failing:
        counted = f"{len(failing)} of {len(outputs)} outputs" if len(outputs) > 1 else "the output"
        verdict = lines.row("bad", f"Accuracy is lost in {counted}; {MIN_SNR_DB:.0f} dB is needed.")
    else:
        verdict = lines.row("good", "The outputs agree, up to quantisation.")
    blocks: list[Block] = [verdict, Section("", outputs, _MOST_OUTPUTS, "outputs", _output_row)]
    if comparison.lone_outputs:
        blocks.append(item("Not compared, as B has no partner: ", Listed(comparison.lone_outputs)))
    lost = [row.name for row in comparison.rows if _has_lost_values(row)]
    if lost and not failing:
        advice = ". A CPU may have computed in float32 what would overflow on a GPU."
        blocks.append(item("Stored in its narrow type, B has NaN or Inf in ", Listed(lost), advice))
    if comparison.blame:
        blocks += _blame_blocks(comparison, comparison.blame, failing)
    return blocks


def _has_lost_values(row: Row) -> bool:
    """A mask that became minus infinity does not count, as the ratio leaves it out."""
    first, last = row.statistics
    return row.snr_db == -math.inf and last.nan + last.inf > first.nan + first.inf


def _output_row(output: Output) -> lines.Row:
    row, found = output.row, output.row.errors
    other = row.statistics[-1]
    if not found:
        return item(f"{output.name}: its shape is {row.statistics[0].shape} in A, but {other.shape} in B")
    if output.snr_db == -math.inf and (other.nan or other.inf):
        return item(f"{output.name}: {other.nan + other.inf:,} values are NaN or Inf in B")
    if not found.absolute:
        return item(f"{output.name}: equal")
    if not other.dtype.startswith("float"):
        return item(
            f"{output.name}: {found.mismatched:,} of {plural(math.prod(other.shape), 'value')} differ"
        )
    ratio = "all but zero" if row.is_negligible else f"signal to noise {output.snr_db:.1f} dB"
    return item(f"{output.name}: {ratio}, largest error {found.absolute:.2g}")


def _blame_blocks(comparison: Comparison, blame: Blame, failing: list[Output]) -> list[Block]:
    blocks: list[Block] = []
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
        text = f"{each.share:4.0%}  {each.loss_db:4.1f} dB  {each.node.label} ({each.node.op})"
        below = [lines.row("detail", cause.text) for cause in each.causes]
        rows.append(item(text, node=each.node.name, below=below))
    title = "Where the noise arises: each node's share and cost, estimated"
    blocks.append(Section(title, rows, len(blame.worst), "nodes"))
    if blame.unlocated >= 0.05:
        blocks.append(item(f"{blame.unlocated:.0%} of the noise arises where the runs share no tensor."))
    if cure := comparison.float_list:
        names = json.dumps(cure.names, ensure_ascii=False)
        gain = blame.snr_without(blame.worst)
        aim = f"an estimated {gain:.0f} dB" if gain < 30 else "an estimated 30 dB or more"
        where = f"Pass this to {cure.tool}" if cure.tool else "Keep these in float"
        texts = [f"{cure.argument}={names}" if cure.argument else names] if cure.names else []
        texts += [f"{cure.caveat}."] if cure.caveat else []
        blocks.append(Section(f"{where}, for {aim}", list(map(item, texts))))
    return blocks
