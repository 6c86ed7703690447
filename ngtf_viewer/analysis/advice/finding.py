"""One piece of advice, and the words that several kinds share."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER
from ngtf_viewer.analysis.provenance.shares import work_of
from ngtf_viewer.model import Kernel
from ngtf_viewer.words import shorten

Measure = Literal[
    "time",
    "compile time",
    "compile and run time",
    "peak memory",
    "arithmetic",
    "bytes moved",
    "ops",
    "nodes",
    "peak memory is exchanged each run",
]
# A finding with less at stake is not worth a change.
LEAST_SHARE = 0.1
_NAME_WIDTH = 48
_NOTABLE_DIFFERENCE = 0.05


class Stake(NamedTuple):
    share: float
    measure: Measure
    # The share with the time that the profile misses, where it misses some. `share` is the tables' figure.
    estimate: float | None = None

    @property
    def likely_share(self) -> float:
        return self.share if self.estimate is None else self.estimate

    def __str__(self) -> str:
        text = f"{self.share:.0%} of the {self.measure}"
        if abs(self.likely_share - self.share) < _NOTABLE_DIFFERENCE:
            return text
        return f"{text} (perhaps {self.likely_share:.0%} with what the profile misses)"


class Place(NamedTuple):
    layer: str | None = None
    source: str | None = None
    # The user's op that stands for it.
    op: str | None = None

    def __str__(self) -> str:
        if self.layer and self.source:
            return f"{shorten(self.layer, _NAME_WIDTH)} ({self.source})"
        return shorten(self.layer or self.source or "", _NAME_WIDTH)

    def after(self, words: str) -> str:
        """Return the words and the place, or nothing if the place is unknown."""
        return f"{words}{self}" if self.layer or self.source else ""


class Advice(NamedTuple):
    kind: str
    text: str
    remedy: str
    # None if the dump does not show it.
    stake: Stake | None
    place: Place = Place()
    # Whether it costs only once, however long the run is.
    is_one_off: bool = False


def place_of(findings: Findings, op: str | None) -> Place:
    node, layer = findings.users_graph.nodes.get(op or ""), findings.layer_of.get(op or "")
    kernels = findings.kernels_of.get(op or "", ())
    source = (node and node.source) or next((line for each in kernels for line in each.sources), None)
    return Place(None if layer == NO_LAYER else layer, source, op)


def time_of(kernel: Kernel) -> float:
    """Return a kernel's time, with the part that the profile may miss."""
    return (kernel.time_us or 0) + kernel.missed_us


def weight_of(kernel: Kernel) -> float:
    """Return a kernel's time, or without a profile its work."""
    if kernel.time_us is not None or not kernel.cost:
        return time_of(kernel)
    return max(kernel.cost.flops or 0, kernel.cost.bytes or 0)


def main_op(kernel: Kernel, among: Iterable[str] | None = None) -> str | None:
    """Return the op with the most arithmetic in a kernel."""
    by_op = kernel.cost.by_op if kernel.cost else {}
    return max(
        kernel.working_origins if among is None else among, key=lambda op: by_op.get(op, 0), default=None
    )


def costliest_place(findings: Findings, kernels: Iterable[Kernel]) -> Place:
    """Return the costliest op of the costliest layer."""
    layers: dict[str, dict[str, float]] = {}
    for each in kernels:
        if op := main_op(each):
            ops = layers.setdefault(findings.layer_of[op], {})
            ops[op] = ops.get(op, 0) + weight_of(each)
    ops = max(layers.values(), key=lambda each: sum(each.values()), default={})
    return place_of(findings, max(ops, key=ops.__getitem__, default=None))


def time_stake(findings: Findings, kernels: list[Kernel]) -> Stake | None:
    """Return the kernels' share of the time, or None without a profile."""
    if not findings.time_us:
        return None
    estimate = sum(map(time_of, kernels)) / sum(map(time_of, findings.kernels))
    return Stake(sum(each.time_us or 0 for each in kernels) / findings.time_us, "time", estimate)


def stake_of(findings: Findings, kernels: list[Kernel], otherwise: Measure) -> Stake | None:
    """Return the kernels' share of the time, or without a profile of the arithmetic or the bytes."""
    if stake := time_stake(findings, kernels):
        return stake
    field = int(otherwise != "arithmetic")
    part, whole = work_of(kernels)[field], findings.work[field]
    return Stake(part / whole, otherwise) if part and whole else None
