"""Works out when each buffer of an `HloProto` is alive, and prints that as the `-live-range.txt` of a dump.

The proto has the schedule and the instruction that defines each value, which lives until its last use.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ngtf_viewer import limits
from ngtf_viewer.formats.hlo.proto_buffers import Position, Values
from ngtf_viewer.formats.hlo.proto_text import LOCAL_ID, Room, entry_of, scheduled
from ngtf_viewer.formats.hlo.proto_values import braced, tuple_length

_POINTER_BYTES = 8
# These give their first operand's buffers.
_VIEWS = ("bitcast", "add-dependency", "opt-barrier", "domain", "while", "async-update", "all-reduce-done")
# Where these hold their operands, and where these find their result in their operand.
_OPERANDS_AT = {"copy-start": 1, "send": 0, "all-gather-start": 0, "collective-permute-start": 0}
_RESULT_AT = {"copy-done": 0, "async-done": 1, "all-gather-done": 1, "collective-permute-done": 1}


@dataclass
class _Held:
    """The value that a result holds, and those that its elements hold."""

    value: int | None = None
    elements: dict[int, "_Held"] = field(default_factory=dict)

    def at(self, position: int) -> "_Held":
        return self.elements.get(position) or _Held()

    def with_value(self, path: Sequence[int], value: int) -> "_Held":
        """Return a changed copy, since results share their parts."""
        if not path:
            return _Held(value, self.elements)
        return _Held(self.value, self.elements | {path[0]: self.at(path[0]).with_value(path[1:], value)})


def _tuple(parts: Sequence[_Held]) -> _Held:
    return _Held(None, dict(enumerate(parts)))


class _Lifetimes:
    """Puts all instructions in one order, with each callee's before its caller, and follows the values."""

    def __init__(self, module: Any, values: Values) -> None:
        self._orders, self._roots = scheduled(module), {each.id: each.root_id for each in module.computations}
        self._defined: dict[str, list[tuple[tuple[int, ...], int]]] = {}
        for id in values.by_id:
            name, path = values.origin(id)
            self._defined.setdefault(name, []).append((path, id))
        self._steps_left = limits.MAX_LIFETIME_STEPS
        self._parameter_times: dict[int, int] = {}
        self.sequence: list[str] = []
        self.starts: dict[int, int] = {}
        self.ends: dict[int, int] = {}

    def run(self, computation: int, arguments: Sequence[_Held], depth: int = 0) -> _Held:
        if computation not in self._orders or depth > limits.MAX_NESTING:
            raise ValueError("its instructions have no single order")
        begin, held = len(self.sequence), dict[int, _Held]()
        # Taken out, so that a computation with two callers is refused.
        for instruction in self._orders.pop(computation):
            operands = [held.get(id & LOCAL_ID) or _Held() for id in instruction.operands]
            result = self._passed_on(instruction, operands, arguments, depth)
            now, is_parameter = len(self.sequence), instruction.opcode == "parameter"
            self.sequence.append(instruction.name)
            if is_parameter:
                self._parameter_times.setdefault(computation, now)
            for path, value in self._defined.get(instruction.name, ()):
                self._spend(len(result.elements) // 100)
                result, self.starts[value] = result.with_value(path, value), begin if is_parameter else now
            self._extend(result, now)
            self._use(instruction, operands, now)
            held[instruction.id & LOCAL_ID] = result
        root = held[self._roots[computation] & LOCAL_ID]
        self._extend(root, len(self.sequence))
        return root

    def _passed_on(
        self, instruction: Any, operands: list[_Held], arguments: Sequence[_Held], depth: int
    ) -> _Held:
        """Return the values that an instruction's result takes over, after running what it calls."""
        opcode, callees, first = instruction.opcode, instruction.callees, next(iter(operands), _Held())
        if opcode == "while":
            for callee in reversed(callees):
                self.run(callee, operands, depth + 1)
        elif opcode == "conditional":
            branches = zip(callees, operands[1:], strict=False)
            return [_Held(), *(self.run(callee, [operand], depth + 1) for callee, operand in branches)][-1]
        elif opcode in ("call", "async-start") and callees:
            result = self.run(callees[0], operands, depth + 1)
            return result if opcode == "call" else _tuple([_tuple(operands), result])
        if opcode == "parameter":
            return (
                arguments[instruction.parameter] if 0 <= instruction.parameter < len(arguments) else _Held()
            )
        if opcode == "tuple":
            return _tuple(operands)
        if opcode == "get-tuple-element" or opcode in _RESULT_AT:
            return first.at(_RESULT_AT.get(opcode, instruction.index))
        if opcode in _OPERANDS_AT:
            return _Held(None, {_OPERANDS_AT[opcode]: first if len(operands) == 1 else _tuple(operands)})
        if opcode == "recv-done":
            return _tuple([first.at(0)])
        return first if opcode in _VIEWS else _Held()

    def _use(self, instruction: Any, operands: list[_Held], now: int) -> None:
        """Extend the live ranges of an instruction's operands to this use.

        A call uses its operands only inside its callee, and a loop until its body starts.
        """
        if instruction.opcode == "while" and instruction.callees:
            now = self._parameter_times.get(instruction.callees[0], now)
        for operand in operands if instruction.opcode != "call" else ():
            is_shallow = instruction.opcode in ("get-tuple-element", "copy")
            self._extend(_Held(operand.value) if is_shallow else operand, now)

    def _extend(self, held: _Held, until: int) -> None:
        pending = [held]
        for each in pending:
            if each.value is not None and self.ends.get(each.value, -1) < until:
                self.ends[each.value] = until
            if each.elements:
                self._spend(len(each.elements))
                pending += each.elements.values()

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise ValueError(f"its tuples have over {limits.MAX_LIFETIME_STEPS:,} elements in all")


def live_range_text(proto: Any, values: Values, room: Room) -> str:
    """Raise ValueError if the proto does not tell when its buffers live."""
    module, entry = proto.module, entry_of(proto.module)
    lifetimes = _Lifetimes(module, values)
    lifetimes.run(entry.id, [])
    ranges = {id: [start, lifetimes.ends.get(id, start)] for id, start in sorted(lifetimes.starts.items())}
    donated = {(each.parameter, tuple(each.index)) for each in module.aliases.entries}
    inputs = {each.name: each.parameter for each in entry.instructions if each.opcode == "parameter"}
    for id, own in ranges.items():
        name, path = values.origin(id)
        if name in inputs and (inputs[name], path) not in donated:
            own[1] = len(lifetimes.sequence)
    for group in _sharing(proto.assignment, values):
        # Values that must share a buffer, as a loop's do, take turns in it.
        for earlier, later in pairwise(sorted(ranges[id] for id in group if id in ranges)):
            earlier[1], later[1] = min(earlier[1], later[0]), max(earlier[1], later[1])
    return "\n".join([*map(room.take, _lines(lifetimes.sequence, ranges, values)), ""])


def _sharing(assignment: Any, values: Values) -> list[list[int]]:
    """Return the groups of values that share a buffer. The proto lists every pair in a group."""
    ids = {values.origin(id): id for id in values.by_id}
    least: dict[int, int] = {}
    for each in assignment.shared:
        least[each.id] = min(least.get(each.id, each.id), ids.get(values.position(each.position), each.id))
    groups: dict[int, list[int]] = {}
    for id in sorted(least):
        groups.setdefault(least[id], []).append(id)
    return list(groups.values())


def _peak(ranges: dict[int, list[int]], values: Values) -> int:
    """Choose the moment as XLA does, so that a profile and a dump agree.

    It counts each value of a tuple as the tuple's pointers, and frees a value one step late.
    """
    changes = Counter[tuple[int, bool]]()
    for id, (start, end) in ranges.items():
        length = tuple_length(values.instructions[values.origin(id).instruction].shape)
        size = _POINTER_BYTES * length or values.by_id[id].size
        changes[start, False] += size
        changes[end + 1, True] -= size
    in_use = most = moment = 0
    for (time, _), change in sorted(changes.items()):
        in_use += change
        if in_use > most:
            most, moment = in_use, time
    return moment


def _lines(sequence: list[str], ranges: dict[int, list[int]], values: Values) -> Iterator[str]:
    def label(position: Position) -> str:
        return position.instruction + braced(position.path)

    yield from (f"HloLiveRange (max {len(sequence)}):", "  InstructionSequence:")
    yield from (f"    {time}:{name}" for time, name in enumerate(sequence))
    yield "  BufferLiveRange:"
    yield from (f"    {label(values.origin(id))}:{start}-{end}" for id, (start, end) in ranges.items())
    peak, total = _peak(ranges, values), 0
    yield f"  Live ranges at {peak} (peak):"
    alive = [
        (values.by_id[id].size, values.origin(id)) for id, own in ranges.items() if own[0] <= peak <= own[1]
    ]
    for size, position in sorted(alive, key=lambda each: (-each[0], each[1])):
        total += size
        yield f"    {label(position)}: {size} bytes (cumulative: {total} bytes)"
