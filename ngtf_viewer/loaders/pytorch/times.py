"""Gives graphs and kernels their times from `torch.profiler`, and finds what ran outside the graphs."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from ngtf_viewer.formats.torch.profile import Profile, Span
from ngtf_viewer.loaders.pytorch.kernels import KernelCall, Kernels
from ngtf_viewer.loaders.pytorch.ops import is_product_op
from ngtf_viewer.loaders.stalls import find_stalls

_REGION = re.compile(r"Torch-Compiled Region: (\S+)")
_GRAPH_CALL = "## Call CompiledFxGraph"
_FORWARD, _BACKWARD = "CompiledFunction", "CompiledFunctionBackward"
_COMPILING = re.compile(r"\(dynamo_timed\)|^(?:dynamo|entire_frame_compile|backward\._backward_impl)$")
_OP = re.compile(r"(?!autograd::|torch::)\w+::\w+")
# How far a profile may be ahead of the code, since some calls leave no event.
_MOST_SKIPPED = 50
# Of this many calls or more, one that takes so many times the median was disturbed, and is left out.
_ENOUGH_CALLS, _OUTLIER = 5, 5
# The other calls are noisy if they differ by this factor.
_UNEVEN = 10


class _Run(NamedTuple):
    """One call of a forward or a backward graph."""

    span: Span
    is_on_device: bool
    # Whether it may be the graph's first, which loads its kernels.
    is_first: bool = False

    def time_of(self, span: Span) -> float:
        return span.device_us if self.is_on_device else span.end - span.start


@dataclass
class Times:
    # By compile id: the mean time of a call with its backward pass, and the number of calls.
    graphs: dict[str, tuple[float, int]] = field(default_factory=dict)
    # From the first call of a graph to the last, without compilations.
    total_us: float = 0
    inside_us: float = 0
    # The time of the ops that ran in no graph, by name.
    outside: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    # The graphs whose first call had to count, since no later one was profiled.
    only_first: set[str] = field(default_factory=set)
    # Those with a call far slower than the rest, which could not be left out.
    noisy: set[str] = field(default_factory=set)
    # By compile id: how many disturbed calls are left out, and the stalls left out of the others, by kernel.
    left_out: Counter[str] = field(default_factory=Counter)
    stalls: dict[str, dict[str, float]] = field(default_factory=dict)


def add_times(
    profiles: Sequence[Profile], kernels: Mapping[str, Kernels], process: int | None, dynamic: Container[str]
) -> Times:
    """Set each kernel's mean time in one call of its graph. The work of `dynamic` graphs varies by call."""
    times, runs = Times(), dict[tuple[str, bool], list[_Run]]()
    for profile in profiles:
        reader = _Reader(profile, kernels, times)
        found = reader.read()
        # Every program has the same compile ids, so another process's calls must show the same kernels.
        if profile.process != process and not all(
            _fits(kernels[id], own[0]) for (id, _), own in found.items()
        ):
            continue
        reader.add_totals()
        for key, own in found.items():
            runs.setdefault(key, []).extend(own)
    for (id, is_backward), own in runs.items():
        graphs = [each for each in kernels[id].graphs if each and each[0].is_backward == is_backward]
        times.only_first |= {id} if all(each.is_first for each in own) else set()
        own = [each for each in own if not each.is_first] or own
        calls = max(1, len(own) // max(1, len(graphs)))
        typical = median(run.time_of(run.span) for run in own)
        usual = own if graphs[1:] else [e for e in own if e.time_of(e.span) <= _OUTLIER * typical]
        times.noisy |= {id} if len(usual) < len(own) < _ENOUGH_CALLS else set()
        if len(own) >= _ENOUGH_CALLS and id not in dynamic:
            times.left_out[id] += len(own) - len(usual)
            own = usual
            lengths = [run.time_of(run.span) for run in own]
            times.noisy |= {id} if not graphs[1:] and max(lengths) > _UNEVEN * min(lengths) else set()
        spent: dict[KernelCall, list[float]] = {}
        for run in own:
            best = max((list(_matched(each, run)) for each in graphs), key=len, default=[])
            for kernel, time in best:
                spent.setdefault(kernel, []).append(time)
        total = sum(run.time_of(run.span) for run in own)
        samples = ((kernel, None, time) for kernel in spent for time in spent[kernel])
        stalls = {} if id in dynamic else find_stalls(samples, total)
        for kernel, excess in stalls.items():
            by_name = times.stalls.setdefault(id, {})
            by_name[kernel.call.name] = by_name.get(kernel.call.name, 0) + excess
        for kernel in (each for graph in graphs for each in graph if each in spent):
            kernel.time_us = (sum(spent[kernel]) - stalls.get(kernel, 0)) / len(spent[kernel])
        time, count = times.graphs.get(id, (0, 0))
        # DDP's parts of one graph each have a call of their own.
        mean = (total - sum(stalls.values())) / len(own) * max(1, len(graphs))
        times.graphs[id] = time + mean, count if is_backward else calls
    return times


def _fits(kernels: Kernels, run: _Run) -> bool:
    names = [_name_of(each) for each in _events(run.span)]
    shown = [each for each in names if "_fused" in each or is_product_op(each.rpartition("::")[2])]
    paired = ([each.call.name.rstrip("_") for each, _ in _matched(calls, run)] for calls in kernels.graphs)
    return any(not Counter(shown) - Counter(each) for each in paired)


def _name_of(span: Span) -> str:
    return re.sub(r"^graph_\d+_", "", span.name).rstrip("_")


def _matched(calls: list[KernelCall], run: _Run) -> Iterator[tuple[KernelCall, float]]:
    """Pair a graph's calls with the events of one run, which come in the same order."""
    at = 0
    for span in _events(run.span):
        name = _name_of(span)
        ahead = range(at, min(at + _MOST_SKIPPED, len(calls)))
        # Allocations and views have events too, but no call has their names.
        if (found := next((n for n in ahead if calls[n].call.name.rstrip("_") == name), None)) is not None:
            yield calls[found], run.time_of(span)
            at = found + 1


def _events(span: Span) -> Iterator[Span]:
    """Yield the outermost spans within one, looking into those that only group others."""
    stack = span.children[::-1]
    while stack:
        each = stack.pop()
        if each.children and not _OP.match(each.name) and "_fused" not in each.name:
            stack += each.children[::-1]
        else:
            yield each


class _Reader:
    def __init__(self, profile: Profile, kernels: Mapping[str, Kernels], times: Times) -> None:
        self._profile, self._kernels, self._times = profile, kernels, times
        self._runs: dict[tuple[str, bool], list[_Run]] = {}
        self._ids_by_sequence: dict[int | None, str] = {}
        self._eager: list[Span] = []
        self._compiling: list[Span] = []

    def read(self) -> dict[tuple[str, bool], list[_Run]]:
        stack: list[tuple[Span, str | None, bool]] = [
            (each, None, False) for each in self._profile.spans[::-1]
        ]
        while stack:
            span, id, is_backward = stack.pop()
            if region := _REGION.match(span.name):
                id, is_backward = region[1], False
            elif span.name == _FORWARD and id:
                self._ids_by_sequence[span.sequence] = id
            elif span.name == _BACKWARD:
                id, is_backward = self._ids_by_sequence.get(span.sequence), True
            if _COMPILING.search(span.name):
                self._compiling.append(span)
            elif _is_graph_call(span) or (region and self._is_plain_graph(region[1], span)):
                if id in self._kernels and id:
                    run = _Run(span, self._profile.has_device and span.device_us > 0)
                    self._runs.setdefault((id, is_backward), []).append(run)
            elif _OP.match(span.name):
                self._eager.append(span)
            else:
                stack += [(each, id, is_backward) for each in span.children[::-1]]
        # A profile has a graph's first call only if it has a compilation.
        for own in self._runs.values() if self._compiling else ():
            own[0] = own[0]._replace(is_first=True)
        return self._runs

    def _is_plain_graph(self, id: str, region: Span) -> bool:
        """Whether a region is itself a graph's call.

        A backend other than Inductor marks no call, so the innermost region stands for it.
        """
        is_marked = any(_REGION.match(each.name) or each.name == _FORWARD for each in region.children)
        return id in self._kernels and not self._kernels[id].graphs and not is_marked

    def add_totals(self) -> None:
        every = [run for own in self._runs.values() for run in own]
        # The steady part begins after the last first call.
        warm = max((each.span.end for each in every if each.is_first), default=0)
        if not (runs := [each for each in every if each.span.start >= warm] or every):
            return
        start, end = min(each.span.start for each in runs), max(each.span.end for each in runs)
        eager = [each for each in self._eager if start <= each.start <= end]
        inside, is_on_device = sum(run.time_of(run.span) for run in runs), any(e.is_on_device for e in runs)
        for each in eager:
            self._times.outside[each.name] += each.device_us if is_on_device else each.end - each.start
        compiling = sum(each.end - each.start for each in self._compiling if start <= each.start <= end)
        whole = inside + sum(each.device_us for each in eager) if is_on_device else end - start - compiling
        self._times.inside_us += inside
        self._times.total_us += max(inside, whole)


def _is_graph_call(span: Span) -> bool:
    """Whether a span is one call of a compiled graph. In old versions only autograd's span marks that."""
    if span.name in (_FORWARD, _BACKWARD):
        return not any(
            each.name.startswith(_GRAPH_CALL) or _COMPILING.search(each.name) for each in span.children
        )
    return span.name.startswith(_GRAPH_CALL)
