"""A TPU's events. One track has the runs of modules, and another the instructions during those runs."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ngtf_viewer.formats.profile.events import Event, Track, event_of, name_and_number

# "Async XLA Ops" is not read. It shows the span of each asynchronous pair, during which other kernels run.
RUNS, INSTRUCTIONS = "XLA Modules", "XLA Ops"
# An xplane names an event with its instruction's whole text, and a JSON trace with its name.
_INSTRUCTION = re.compile(r"%?([^\s=]*)")


class Span(NamedTuple):
    name: str
    start_ps: int
    duration_ps: int
    fields: Mapping[str, object]


def is_tpu(device_name: str) -> bool:
    """Whether a device is a TPU core. A SparseCore is not, since the TPU's events include waiting for it."""
    return "/device:TPU" in device_name and "SparseCore" not in device_name


def tpu_events(device: str, runs: Iterable[Span], instructions: Iterable[Span]) -> Iterator[Event]:
    in_order = sorted(runs, key=lambda each: each.start_ps)
    starts, track = [each.start_ps for each in in_order], Track(device, is_device=True, is_tpu=True)
    modules = [name_and_number(each.name) for each in in_order]
    for span in instructions:
        name = _INSTRUCTION.findall(span.name[:1000])[0]
        fields: dict[str, object] = {"hlo_op": name}
        # The middle is safe from the rounding of a JSON trace's times.
        middle = span.start_ps + span.duration_ps // 2
        place = bisect_right(starts, middle) - 1
        if place >= 0 and middle <= starts[place] + in_order[place].duration_ps:
            module, number = modules[place]
            fields |= {"hlo_module": module, "run_id": place} | (
                {} if number is None else {"program_id": number}
            )
        if event := event_of({**span.fields, **fields}, name, track, span.start_ps, span.duration_ps):
            yield event
