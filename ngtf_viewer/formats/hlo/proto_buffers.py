"""Prints the buffer assignment of an `HloProto` as the `-buffer-assignment.txt` of a dump."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ngtf_viewer import limits
from ngtf_viewer.formats.hlo.proto_text import Room
from ngtf_viewer.formats.hlo.proto_values import braced, shape_text


class Position(NamedTuple):
    """An instruction's result, or one element of it."""

    instruction: str
    path: tuple[int, ...]


class Values:
    """The values that a module's buffers hold. Raises ValueError for one that the module does not define."""

    def __init__(self, proto: Any) -> None:
        everything = [each for computation in proto.module.computations for each in computation.instructions]
        self.instructions = {each.name: each for each in everything}
        self._names = {each.id: each.name for each in everything}
        self.by_id = {each.id: each for each in proto.assignment.values}
        self._origins = {id: self.position(each.position) for id, each in self.by_id.items()}

    def position(self, stored: Any) -> Position:
        """Return a stored buffer position. Old versions give the instruction's name, and new ones its id."""
        name = stored.name or self._names.get(stored.id, "")
        if name not in self.instructions:
            raise ValueError("a buffer is for an instruction that is not defined")
        if len(stored.index) > limits.MAX_NESTING:
            raise ValueError(f"a buffer lies over {limits.MAX_NESTING} levels deep in a tuple")
        return Position(name, tuple(stored.index))

    def origin(self, id: int) -> Position:
        if id not in self.by_id:
            raise ValueError("an allocation holds a buffer that is not defined")
        return self._origins[id]


def assignment_text(proto: Any, values: Values, room: Room) -> str:
    lines = (line for each in proto.assignment.allocations for line in _allocation(each, values))
    return "\n".join(["BufferAssignment:", *map(room.take, lines), ""])


def _allocation(allocation: Any, values: Values) -> Iterator[str]:
    traits = {
        f"color {allocation.color}": allocation.color,
        f"parameter {allocation.parameter}": allocation.is_parameter,
        "constant": allocation.is_constant,
        "thread-local": allocation.is_thread_local,
        "maybe-live-out": allocation.is_output,
    }
    named = [name for name, applies in traits.items() if applies]
    is_temporary = len(named) == bool(allocation.color)
    told = ", ".join([f"size {allocation.size}", *named, *["preallocated-temp"] * is_temporary])
    yield f"allocation {allocation.number}: {told}:"
    for slot in sorted(allocation.slots, key=lambda each: each.value):
        name, path = values.origin(slot.value)
        whole = values.instructions[name].shape
        element = braced(path) if shape_text(whole).startswith("(") else ""
        yield (
            f" value: <{slot.value} {name}{element} @{values.by_id[slot.value].color}> "
            f"(size={slot.size},offset={slot.offset}): {shape_text(whole, path)}"
        )
