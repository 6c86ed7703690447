"""All that is known of each of the user's lines: its ops, kernels, costs, breaks and recompiles."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from ngtf_viewer.analysis.answers.recompiles import Recompile
from ngtf_viewer.analysis.provenance.chain import Chain
from ngtf_viewer.model import Break


@dataclass(slots=True)
class LineFigures:
    ops: list[str] = field(default_factory=list)
    # Positions in the chain's kernels.
    kernels: list[int] = field(default_factory=list)
    time_us: float | None = None
    flops: int | None = None
    breaks: list[Break] = field(default_factory=list)
    # Each with the number of times that this line caused it.
    recompiles: list[tuple[Recompile, int]] = field(default_factory=list)


def line_figures(chain: Chain, recompiles: Iterable[Recompile]) -> dict[str, LineFigures]:
    """Return the figures by line, as in "model.py:23". They are those of the report."""
    found: dict[str, LineFigures] = {}

    def of(line: str) -> LineFigures:
        return found.get(line) or found.setdefault(line, LineFigures())

    for op in chain.ops:
        if op.source:
            of(op.source).ops.append(op.node.name)
    for position, kernel in enumerate(chain.kernels):
        for line in dict.fromkeys(kernel.sources):
            of(line).kernels.append(position)
    for line, figures in found.items():
        work = chain.line_work.get(line)
        figures.time_us, figures.flops = chain.line_times_us.get(line), work.flops if work else None
    for each in chain.compiled.breaks:
        of(each.called_from or each.source).breaks.append(each)
    for recompile in recompiles:
        for line, count in Counter(e.source for e in recompile.compilations[1:] if e.source).items():
            of(line).recompiles.append((recompile, count))
    return found
