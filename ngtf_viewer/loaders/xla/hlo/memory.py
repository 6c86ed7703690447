"""How much memory a module needs, and for what."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.hlo.buffers import (
    Allocation,
    Live,
    Value,
    read_assignment,
    read_live_at_peak,
    read_ranges,
    read_total,
)
from ngtf_viewer.formats.hlo.instruction import arrays_in, without_layout
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.formats.hlo.traffic import bytes_in
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule
from ngtf_viewer.loaders.xla.hlo.donation import donation_gain, with_donation
from ngtf_viewer.loaders.xla.hlo.kernels import kernel_instructions
from ngtf_viewer.loaders.xla.hlo.lifetimes import Ranges, fuller_step, read_lifetimes, spans_of
from ngtf_viewer.loaders.xla.hlo.live_values import Describer, counted_once
from ngtf_viewer.loaders.xla.hlo.updates import updated_inputs
from ngtf_viewer.model import Buffer, Memory, MemoryParts

_MOST_BUFFERS = 10


def read_memory(
    module: CompiledModule, earliest: Module, optimised: Module, warn: Callable[[str], None]
) -> Memory | None:
    memory, allocations = _totals(module, optimised, warn)
    if memory is None:
        return None
    updated, source = updated_inputs(earliest), _ranges_file(module, bool(allocations))
    ranges: Ranges = {}
    try:
        if source and (listed := _live_at_peak(source, optimised)):
            listed, ranges = counted_once(listed, allocations, memory.peak_bytes), read_ranges(source)
            spans, describer = list(spans_of(allocations, ranges)), Describer(module, optimised, updated)
            is_whole = all(each[:2] in ranges for each in listed)
            if (fullest := fuller_step(spans, listed) if is_whole else None) is not None:
                listed = [each.live for each in spans if each.first <= fullest <= each.last]
            live = describer.together(listed)
            read = partial(read_lifetimes, source, ranges, spans, fullest, live, describer.alone, warn)
            memory = memory._replace(live=live, read_lifetimes=read if allocations else None)
    except NgtfViewerError as error:
        warn(f"{error}; it is left out")
    memory = with_donation(memory, module, optimised, updated)
    return memory._replace(donation_gain=donation_gain(memory, allocations, ranges))


def _ranges_file(module: CompiledModule, is_assigned: bool) -> Source | None:
    """Return the file with the live ranges. Old versions put them at the end of the buffer assignment."""
    return _file(module, "live-range.txt") or (
        _file(module, "buffer-assignment.txt") if is_assigned else None
    )


def _live_at_peak(source: Source, optimised: Module) -> list[Live]:
    listed = read_live_at_peak(source)
    # An input that no result reuses is alive throughout, so a list without one is cut.
    names, parameters = {each.instruction for each in listed}, optimised.parameters(optimised.entry)
    kept = (each.name for n, each in enumerate(parameters) if n not in optimised.aliased)
    if listed and (missing := next((name for name in kept if name not in names), None)):
        raise source.error(f"the file is truncated: its values at the peak lack {missing}")
    return listed


def _totals(
    module: CompiledModule, optimised: Module, warn: Callable[[str], None]
) -> tuple[Memory | None, list[Allocation]]:
    """Return the memory and allocations from the buffer assignment.

    Without that file, the usage report gives the total and the module's shapes give the buffers.
    """
    inputs, total = [each.name for each in module.inputs], None
    if report := _file(module, "memory-usage-report.txt"):
        try:
            total = read_total(report)
        except NgtfViewerError as error:
            warn(f"{error}; it is left out")
    if assignment := _file(module, "buffer-assignment.txt"):
        try:
            return _assigned_memory(assignment, total, optimised, inputs)
        except NgtfViewerError as error:
            warn(f"{error}; it is left out")
    return (None if total is None else Memory(total, _largest(_buffers_by_shape(optimised, inputs)))), []


def _file(module: CompiledModule, ending: str) -> Source | None:
    return next(
        (file for file in module.files.others if file.name.removesuffix(".gz").endswith(ending)), None
    )


def _assigned_memory(
    source: Source, total: int | None, optimised: Module, inputs: Sequence[str]
) -> tuple[Memory, list[Allocation]]:
    everywhere, own_total = read_assignment(source)
    allocations = [each for each in everywhere if not each.is_on_host]
    size = sum(each.size for each in allocations)
    total = own_total if total is None else total
    if total is not None and total not in (size, sum(each.size for each in everywhere)):
        raise source.error(f"its allocations come to {size:,} bytes, but XLA's total is {total:,}")
    assigned = {value.instruction for each in everywhere for value in each.values}
    for instruction in optimised.instructions(optimised.entry):
        if instruction.opcode in ("parameter", "fusion", "dot") and instruction.name not in assigned:
            raise source.error(f"the file is truncated: it has no buffer for {instruction.name}")
    buffers = (
        buffer for each in allocations if not each.is_thread_local for buffer in _buffers_in(each, inputs)
    )
    return Memory(size, _largest(buffers), _parts(allocations)), allocations


def _parts(allocations: list[Allocation]) -> MemoryParts:
    inputs = outputs = temporaries = constants = scalars = 0
    for each in allocations:
        if each.parameter is not None:
            inputs += each.size
        elif each.is_constant:
            constants += each.size
        elif each.is_output:
            outputs += each.size
        elif each.is_thread_local:
            scalars += each.size
        else:
            temporaries += each.size
    return MemoryParts(inputs, outputs, temporaries, constants, scalars)


def _buffers_in(allocation: Allocation, inputs: Sequence[str]) -> Iterator[Buffer]:
    """Yield the largest value at each offset. The values at one offset reuse the same memory."""
    at_offset: dict[int, Value] = {}
    for value in allocation.values:
        if not value.shape.startswith("(") and value.size > at_offset.setdefault(value.offset, value).size:
            at_offset[value.offset] = value
    for value in at_offset.values():
        holder = "a constant" if allocation.is_constant else value.instruction
        if allocation.parameter is not None and allocation.parameter < len(inputs):
            holder = inputs[allocation.parameter]
        yield Buffer(value.size, without_layout(value.shape), holder)


def _buffers_by_shape(optimised: Module, inputs: Sequence[str]) -> Iterator[Buffer]:
    shapes = [
        *zip(inputs, (each.shape for each in optimised.parameters(optimised.entry)), strict=False),
        *((each.name, each.shape) for each in kernel_instructions(optimised)),
    ]
    for holder, shape in shapes:
        size = bytes_in(shape)
        if len(arrays_in(shape)) == 1 and size is not None and size < 1 << 63:
            yield Buffer(size, without_layout(shape), holder)


def _largest(buffers: Iterable[Buffer]) -> tuple[Buffer, ...]:
    return tuple(heapq.nlargest(_MOST_BUFFERS, buffers, key=lambda each: each.size_bytes))
