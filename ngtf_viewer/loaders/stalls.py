"""Finds the calls in a profile that a busy machine or a late warm-up drew out.

One such call can outweigh all other runs, and would put a cheap layer at the top.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from statistics import median_low
from typing import TypeVar

from ngtf_viewer.words import duration, some

K = TypeVar("K", bound=Hashable)

# A call is a stall if it takes this many times its kernel's median and this much longer, and few others do.
_FACTOR, _LEAST_US, _MOST_STALLED = 10, 1000, 0.3
# Stalls below this share of the time stay in, so that the figures are the profiler's own.
_LEAST_SHARE = 0.05


def find_stalls(calls: Iterable[tuple[K, Hashable, float]], total_us: float) -> dict[K, float]:
    """Return each kernel's time beyond its median in stalled calls.

    A call is a kernel, a key for the work that it did, and its time. Only calls of equal work are compared.
    """
    times: dict[tuple[K, Hashable], list[float]] = {}
    for kernel, work, time in calls:
        times.setdefault((kernel, work), []).append(time)
    found: dict[K, float] = {}
    for (kernel, _), own in times.items():
        usual = median_low(own)
        excesses = [each - usual for each in own if each > max(_FACTOR * usual, usual + _LEAST_US)]
        if 0 < len(excesses) <= _MOST_STALLED * len(own):
            found[kernel] = found.get(kernel, 0) + sum(excesses)
    return found if sum(found.values()) >= _LEAST_SHARE * total_us else {}


def stall_warning(subject: str, stalls: Mapping[str, float], are_left_out: bool = True) -> str:
    verb = "leave out" if are_left_out else "include"
    return (
        f"the times of {subject} {verb} {duration(sum(stalls.values()))} of stalls "
        f"({some(dict(Counter(stalls).most_common()))} took over {_FACTOR} times as long as usual)"
    )
