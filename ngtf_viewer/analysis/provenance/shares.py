"""Divides the cost of kernels among their owners, whether those are nodes, layers or source lines."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ngtf_viewer.model import Kernel

Owner = TypeVar("Owner")
Owned = Iterable[tuple[Kernel, Sequence[str | None]]]


@dataclass(slots=True)
class Share:
    kernels: list[Kernel] = field(default_factory=list)
    time_us: float = 0
    # The part of that time that comes from kernels with other owners too.
    shared_time_us: float = 0


def divide(kernels: Owned) -> dict[str | None, Share]:
    """Divide each kernel's time evenly among the entries beside it. An owner may have several entries.

    Kernels without an owner are under None, so that the shares always add up.
    """
    shares: dict[str | None, Share] = {}
    for kernel, owners in kernels:
        # Counting is slow, and needed only where there is time to divide.
        counts = _counts(owners) if kernel.time_us else dict.fromkeys(owners or [None], 1)
        part = (kernel.time_us or 0) / (len(owners) or 1)
        for owner, count in counts.items():
            share = shares.get(owner) or shares.setdefault(owner, Share())
            share.kernels.append(kernel)
            if part:
                share.time_us += part * count
                share.shared_time_us += part * count * (len(counts) > 1)
    return shares


class Work(NamedTuple):
    """Arithmetic, and bytes read and written. None if that of any kernel is unknown."""

    flops: int | None = 0
    bytes: int | None = 0


UNKNOWN_WORK = Work(None, None)


def work_of(kernels: Iterable[Kernel]) -> Work:
    return divide_work(((each, ()) for each in kernels), lambda op: None).get(None, Work())


def divide_work(kernels: Owned, owner_of: Callable[[str], str | None]) -> dict[str | None, Work]:
    """Give each op's arithmetic to its owner. Divide the rest, and the bytes, as `divide` does time."""
    flops, moved = defaultdict[str | None, int](int), defaultdict[str | None, int](int)
    unknown_flops, unknown_bytes = set[str | None](), set[str | None]()
    for kernel, owners in kernels:
        counts, cost = _counts(owners), kernel.cost
        if cost is None or cost.flops is None:
            unknown_flops.update(counts)
        else:
            rest = cost.flops
            for op, own in cost.by_op.items() if len(counts) > 1 else ():
                if (owner := owner_of(op)) in counts and op:
                    flops[owner] += own
                    rest -= own
            if rest:
                spread(rest, counts, flops)
        if cost is None or cost.bytes is None:
            unknown_bytes.update(counts)
        else:
            spread(cost.bytes, counts, moved)
    return {
        owner: Work(
            None if owner in unknown_flops else flops[owner], None if owner in unknown_bytes else moved[owner]
        )
        for owner in {*flops, *moved, *unknown_flops, *unknown_bytes}
    }


def _counts(owners: Sequence[str | None]) -> Mapping[str | None, int]:
    """Count each owner's entries, with a fast path for the usual kernel that has one owner."""
    if not owners:
        return {None: 1}
    return {owners[0]: len(owners)} if owners.count(owners[0]) == len(owners) else Counter(owners)


def spread(amount: int, counts: Mapping[Owner, int], totals: dict[Owner, int]) -> None:
    """Divide in whole numbers that add up, and add them to `totals`, whose default must be 0."""
    left = sum(counts.values())
    for owner, count in counts.items():
        part = amount * count // (left or 1)
        totals[owner] += part
        amount, left = amount - part, left - count
