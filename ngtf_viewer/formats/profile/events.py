"""What both forms of a profile say about one execution of an HLO instruction."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from typing import NamedTuple

# The only fields of an event that are read.
FIELDS = frozenset({"hlo_module", "hlo_op", "program_id", "run_id"})
# Starts the name of the mark that the CPU leaves when all of a kernel's work is done.
END_MARK = "end: "
# A module's number has 64 bits and no sign, but some writers store it with one.
_UNSIGNED = 1 << 64


class Track(NamedTuple):
    """A thread of the host, a stream of a GPU, or a core of a TPU."""

    id: str
    is_device: bool
    is_tpu: bool = False

    @property
    def is_stream(self) -> bool:
        """Whether its events are launches of code. Any other's are instructions, which may nest."""
        return self.is_device and not self.is_tpu


class Event(NamedTuple):
    module: str
    # The number in the module's file names, or on a TPU a fingerprint. A JSON trace may not have it.
    module_id: int | None
    run_id: int | None
    instruction: str
    # On a GPU, the name of the code that was launched.
    name: str
    track: Track
    start_ps: int
    duration_ps: int
    # How long its work went on in other threads after that.
    overrun_ps: int = 0


def with_overruns(events: Iterable[Event], end_marks: Mapping[str, list[int]]) -> list[Event]:
    """Return the events, each with how far its end mark lies beyond its duration.

    `end_marks` has the marks' times by name. An event's mark is the first after its start.
    """
    in_order = {name.removeprefix(END_MARK): sorted(times) for name, times in end_marks.items()}
    found = []
    for event in events:
        times = in_order.get(event.name, [])
        place = bisect_left(times, event.start_ps)
        overrun = times[place] - event.start_ps - event.duration_ps if place < len(times) else 0
        found.append(event._replace(overrun_ps=overrun) if overrun > 0 else event)
    return found


def name_and_number(label: str) -> tuple[str, int | None]:
    """Split what a profile calls a module, as in `jit_step(8)`."""
    found = re.fullmatch(r"(.*)\((-?\d{1,20})\)", label)
    return (found[1], int(found[2]) % _UNSIGNED) if found else (label, None)


def track_of(id: str, device_name: str, track_name: str) -> Track | None:
    """Return None for a GPU's tracks other than its streams, which only repeat the streams' events."""
    is_device = "/device:" in device_name and "/device:CPU" not in device_name
    return None if is_device and not track_name.startswith("Stream #") else Track(id, is_device)


def event_of(
    fields: Mapping[str, object], name: str, track: Track, start_ps: int, duration_ps: int
) -> Event | None:
    """Return None for an event of anything but a module. Raise ValueError if it is damaged."""
    module, instruction = fields.get("hlo_module"), fields.get("hlo_op")
    if not module or not (instruction or track.is_device):
        return None
    if duration_ps < 0:
        raise ValueError("an event has a negative duration")
    module_id, run_id = (int(str(fields[key])) if key in fields else None for key in ("program_id", "run_id"))
    # Old versions put the enclosing loops first, as in `while.1::fusion.2`.
    innermost = str(instruction or "").rpartition("::")[2]
    # TensorFlow gives every run the id -1.
    return Event(
        str(module),
        None if module_id is None else module_id % _UNSIGNED,
        None if run_id == -1 else run_id,
        innermost,
        name,
        track,
        start_ps,
        duration_ps,
    )
