"""Prints the module of an `HloProto` as HLO text, so that one reader serves dumps and profiles."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ngtf_viewer import limits
from ngtf_viewer.formats.hlo import proto_attributes as attributes
from ngtf_viewer.formats.hlo.instruction import NAME
from ngtf_viewer.formats.hlo.proto_values import braced, counted, literal_text, quoted, shape_text

_NAME = re.compile(NAME, re.ASCII)
_OPCODE = re.compile(r"[a-z][a-z0-9\-]*")
_ALIAS_KINDS = {2: "must-alias"}
# New versions put the computation's id above these bits of an instruction's, but not in every reference.
LOCAL_ID = (1 << 32) - 1


class Room:
    """Bounds the printed text. A small proto can name one long string any number of times."""

    def __init__(self, proto_size: int) -> None:
        self._limit = self._left = limits.max_printed(proto_size)

    def take(self, text: str) -> str:
        self._left -= len(text)
        if self._left < 0:
            raise ValueError(f"its text would be over the limit of {self._limit // limits.MB:,} MB")
        return text


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name[:40]!r} is not a name")
    return name


def entry_of(module: Any) -> Any:
    by_name = (each for each in module.computations if each.name == module.entry_name)
    by_id = (each for each in module.computations if each.id == module.entry_id)
    entry = next(by_name, None) or next(by_id, None)
    if entry is None:
        raise ValueError("it has no entry computation")
    return entry


def scheduled(module: Any) -> dict[int, list[Any]]:
    """Return the instructions of each computation that has a schedule, in that order, by its id."""
    orders = {each.id: each.order.values for each in module.schedule.computations}
    found = {}
    for computation in module.computations:
        if computation.id in orders:
            places = {id & LOCAL_ID: place for place, id in enumerate(orders[computation.id])}
            if any(each.id & LOCAL_ID not in places for each in computation.instructions):
                raise ValueError(f"the schedule of {checked_name(computation.name)} lacks an instruction")
            found[computation.id] = sorted(computation.instructions, key=lambda i: places[i.id & LOCAL_ID])
    return found


def module_text(module: Any, room: Room) -> str:
    """Raise ValueError with the cause if the proto is no module."""
    if sum(len(each.instructions) for each in module.computations) > limits.MAX_NODES:
        raise ValueError(f"it has more than the limit of {limits.MAX_NODES:,} nodes")
    if len({each.id for each in module.computations}) < len(module.computations):
        raise ValueError("two computations have one id")
    entry, orders, printer = entry_of(module), scheduled(module), _Printer(module, room)
    lines = [_header(module, entry), "", *_frame_tables(module.frames)]
    for computation in module.computations:
        start = "ENTRY " if computation.id == entry.id else ""
        lines += printer.computation(start, computation, orders.get(computation.id, computation.instructions))
    return "\n".join(lines)


def _ends(computation: Any) -> tuple[list[Any], Any]:
    """Return a computation's parameters and its root."""
    parameters = [each for each in computation.instructions if each.opcode == "parameter"]
    for each in reversed(computation.instructions):
        if each.id & LOCAL_ID == computation.root_id & LOCAL_ID:
            return sorted(parameters, key=lambda each: each.parameter), each
    raise ValueError(f"computation {checked_name(computation.name)} has no root")


def _header(module: Any, entry: Any) -> str:
    parts = ["HloModule " + re.sub(r"[^\w.\-]", "_", module.name)]
    if module.HasField("schedule"):
        parts.append("is_scheduled=true")
    if module.aliases.entries:
        pairs = (
            f"{braced(e.output)}: ({e.parameter}, {braced(e.index)}, {_ALIAS_KINDS.get(e.kind, 'may-alias')})"
            for e in module.aliases.entries
        )
        parts.append(f"input_output_alias={{ {', '.join(pairs)} }}")
    parameters, root = _ends(entry)
    inputs = counted([shape_text(each.shape) for each in parameters])
    parts.append(f"entry_computation_layout={{({inputs})->{shape_text(root.shape)}}}")
    counts = {"replica_count": module.devices.replicas, "num_partitions": module.devices.partitions}
    return ", ".join([*parts, *(f"{name}={count}" for name, count in counts.items() if count > 1)])


def _frame_tables(index: Any) -> Iterator[str]:
    tables = {
        "FileNames": map(quoted, index.files),
        "FunctionNames": map(quoted, index.functions),
        "FileLocations": (
            f"{{file_name_id={each.file} function_name_id={each.function} line={each.line} "
            f"end_line={each.end_line} column={each.column} end_column={each.end_column}}}"
            for each in index.places
        ),
        "StackFrames": (f"{{file_location_id={e.place} parent_frame_id={e.parent}}}" for e in index.frames),
    }
    for name, rows in tables.items() if index.frames else ():
        yield from (name, *(f"{number} {row}" for number, row in enumerate(rows, 1)), "")


class _Printer:
    def __init__(self, module: Any, room: Room) -> None:
        self._payloads, self._room = module.payloads, room
        self._computations = {each.id: f"%{checked_name(each.name)}" for each in module.computations}

    def computation(self, start: str, computation: Any, instructions: Iterable[Any]) -> Iterator[str]:
        names = {each.id & LOCAL_ID: f"%{checked_name(each.name)}" for each in computation.instructions}
        parameters, root = _ends(computation)
        inputs = ", ".join(f"{each.name}: {shape_text(each.shape, (), False)}" for each in parameters)
        yield f"{start}%{computation.name} ({inputs}) -> {shape_text(root.shape, (), False)} {{"
        for each in instructions:
            try:
                yield f"  {'ROOT ' if each.id == root.id else ''}{self._instruction(each, names)}"
            except LookupError as error:
                raise ValueError(f"{each.name} refers to something that is not defined") from error
        yield "}\n"

    def _instruction(self, instruction: Any, names: Mapping[int, str]) -> str:
        opcode, take = instruction.opcode, self._room.take
        if not _OPCODE.fullmatch(opcode):
            raise ValueError(f"{instruction.name} has no opcode")
        if opcode == "parameter":
            inside = str(instruction.parameter)
        elif opcode == "constant":
            inside = literal_text(instruction.literal, instruction.shape)
        else:
            inside = counted([take(names[id & LOCAL_ID]) for id in instruction.operands])
        parts = [f"%{instruction.name} = {take(shape_text(instruction.shape))} {opcode}({inside})"]
        parts += attributes.own_attributes(instruction)
        if instruction.callees:
            parts.append(
                attributes.called(opcode, [take(self._computations[id]) for id in instruction.callees])
            )
        if instruction.HasField("sharding"):
            parts.append(f"sharding={attributes.sharding_text(instruction.sharding)}")
        if instruction.frontend.settings:
            parts.append(f"frontend_attributes={attributes.frontend_text(instruction.frontend)}")
        if instruction.predecessors:
            earlier = ", ".join(take(names[id & LOCAL_ID]) for id in instruction.predecessors)
            parts.append(f"control-predecessors={{{earlier}}}")
        if metadata := attributes.metadata_text(instruction.metadata):
            parts.append(f"metadata={{{metadata}}}")
        if config := instruction.config or self._payload(instruction.payload):
            parts.append(f"backend_config={take(attributes.json_or_quoted(config))}")
        return ", ".join(filter(None, parts))

    def _payload(self, payload: Any) -> bytes:
        """Return a backend config's bytes. New versions keep each distinct one in a table in the module."""
        found: bytes = self._payloads[payload.id[0]] if payload.id else payload.value
        return found
