"""Reads `*.xplane.pb`: a plane per device, a line per thread or stream, and tables of their names."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.schema import declare
from ngtf_viewer.formats.profile import tpu
from ngtf_viewer.formats.profile.events import (
    END_MARK,
    FIELDS,
    Event,
    event_of,
    name_and_number,
    track_of,
    with_overruns,
)

_MODULES_PLANE = b"/host:metadata"


class StoredModule(NamedTuple):
    # As in `jit_step(8)`: the name and the number that its events have.
    label: str
    name: str
    program: int | None
    # An `HloProto`.
    proto: bytes


class Profile(NamedTuple):
    events: list[Event]
    # All that the process held during the profile, also those that did not run.
    modules: list[StoredModule]
    is_amd: bool


@cache
def space_class() -> Any:
    messages = {
        "Stat": [
            "int64 name_id 1",
            "int64 unsigned 3",
            "int64 signed 4",
            "bytes text 5",
            "bytes data 6",
            "int64 text_id 7",
        ],
        "Event": ["int64 kind_id 1", "int64 offset_ps 2", "int64 duration_ps 3", "repeated Stat stats 4"],
        "Line": ["bytes name 2", "int64 start_ns 3", "repeated Event events 4"],
        "Named": ["bytes name 2", "repeated Stat stats 5"],
        "Entry": ["int64 key 1", "Named value 2"],
        "Plane": [
            "bytes name 2",
            "repeated Line lines 3",
            "repeated Entry kinds 4",
            "repeated Entry names 5",
            "repeated Stat stats 6",
        ],
        "Space": ["repeated Plane planes 1"],
    }
    return declare("ngtf_viewer_xplane", messages, [])["Space"]


def read_xplane(source: Source) -> Profile:
    try:
        planes = space_class().FromString(source.read()).planes
        if not planes:
            raise source.error("the profile is empty")
        events = [event for number, plane in enumerate(planes) for event in _events(plane, number)]
        return Profile(events, list(dict.fromkeys(_modules(planes))), any(map(_is_amd, planes)))
    except (DecodeError, ValueError) as error:
        raise source.error("the profile is truncated or damaged") from error


def _modules(planes: Iterable[Any]) -> Iterator[StoredModule]:
    for plane in (each for each in planes if each.name == _MODULES_PLANE):
        keys = {entry.key for entry in plane.names if entry.value.name.lower() == b"hlo proto"}
        for entry in sorted(plane.kinds, key=lambda each: each.key):
            label = _text(entry.value.name)
            for stat in entry.value.stats:
                if stat.name_id in keys and stat.data:
                    yield StoredModule(label, *name_and_number(label), stat.data)


def _is_amd(plane: Any) -> bool:
    keys = {entry.key for entry in plane.names if entry.value.name == b"device_vendor"}
    return any(stat.name_id in keys and stat.text == b"AMD" for stat in plane.stats)


def _events(plane: Any, plane_number: int) -> list[Event]:
    names = {entry.key: _text(entry.value.name) for entry in plane.names}
    wanted = {key: name for key, name in names.items() if name in FIELDS}
    is_tpu = tpu.is_tpu(_text(plane.name))
    if not is_tpu and "hlo_module" not in wanted.values():
        return []
    kinds = {
        entry.key: (_text(entry.value.name), _fields(entry.value.stats, wanted, names))
        for entry in plane.kinds
    }

    def spans(track: str) -> Iterator[tpu.Span]:
        for line in (each for each in plane.lines if _text(each.name) == track):
            for each in line.events:
                name, shared = kinds.get(each.kind_id, ("", {}))
                fields = shared | _fields(each.stats, wanted, names)
                yield tpu.Span(name, line.start_ns * 1000 + each.offset_ps, each.duration_ps, fields)

    if is_tpu:
        return list(tpu.tpu_events(str(plane_number), spans(tpu.RUNS), spans(tpu.INSTRUCTIONS)))
    events, end_marks = [], dict[str, list[int]]()
    for number, line in enumerate(plane.lines):
        track = track_of(f"{plane_number}.{number}", _text(plane.name), _text(line.name))
        if track is None:
            continue
        for each in line.events:
            name, shared = kinds.get(each.kind_id, ("", {}))
            start_ps = line.start_ns * 1000 + each.offset_ps
            if name.startswith(END_MARK):
                end_marks.setdefault(name, []).append(start_ps)
            elif shared or each.stats:
                fields = shared | _fields(each.stats, wanted, names)
                if event := event_of(fields, name, track, start_ps, each.duration_ps):
                    events.append(event)
    return with_overruns(events, end_marks)


def _fields(stats: Iterable[Any], wanted: Mapping[int, str], names: Mapping[int, str]) -> dict[str, object]:
    """Return an event's wanted stats by name.

    A string is either written out, or a reference into the plane's names.
    """
    return {
        wanted[stat.name_id]: names.get(stat.text_id, "")
        if stat.text_id
        else _text(stat.text) or stat.signed or stat.unsigned
        for stat in stats
        if stat.name_id in wanted
    }


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
