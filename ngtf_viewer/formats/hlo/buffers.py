"""The files on a module's memory: its buffer assignment, its live ranges, and its memory-usage report."""

import re
from typing import NamedTuple

from ngtf_viewer.files.source import Source

_NUMBER = r"(\d{1,19})"
_ALLOCATION = re.compile(rf"allocation \d+: (?:0x\w+, )?size {_NUMBER}(,.*|):\s*")
_VALUE = re.compile(
    rf"\s+value: <\d+ ([^\s{{]+)(?:\{{(\d{{1,9}}))?.*?> \(size={_NUMBER},offset={_NUMBER}\): (.*)"
)
_PARAMETER = re.compile(rf", parameter {_NUMBER}")
_TOTAL = re.compile(rf"^(?:Memory Space: .*color=(\d+).*\n)?Total bytes(?: used)?: {_NUMBER} ", re.MULTILINE)
_PEAK = re.compile(r"^[ \t]*Live ranges at (\d{1,9}) \(peak\):[ \t]*\n", re.MULTILINE)
_LIVE = re.compile(rf"\s*([^\s{{:]+)(?:\{{(\d{{1,9}})?[\d,]*\}})?: {_NUMBER} bytes(?: \(.*\))?\s*")
_RANGE = re.compile(r"^\s+([^\s{:]+)\{(\d{1,9})?[\d,]*\}:(\d{1,9})-(\d{1,9})\s*$", re.MULTILINE)
_STEP = re.compile(r"^ +(\d{1,9}):(\S+)[ \t\r]*$", re.MULTILINE)
# The memory space of what is offloaded from the device.
_HOST_COLOR = "5"


class Value(NamedTuple):
    instruction: str
    size: int
    offset: int
    shape: str
    element: int | None


class Allocation(NamedTuple):
    """A block of memory, which its values use in turn or side by side."""

    size: int
    parameter: int | None
    is_output: bool
    is_constant: bool
    is_thread_local: bool
    is_on_host: bool
    values: list[Value]


def read_assignment(source: Source) -> tuple[list[Allocation], int | None]:
    """Return the allocations, and the total that old versions write after them."""
    text = source.text().partition("\nUsed values:")[0].rstrip()
    if not text.startswith("BufferAssignment:"):
        raise source.error("not a buffer assignment: it does not start with `BufferAssignment:`", 1)
    found: list[Allocation] = []
    for number, line in enumerate(text.split("\n")[1:], 2):
        if found and (value := _VALUE.match(line)):
            name, element, size, offset, shape = value.groups()
            found[-1].values.append(Value(name, int(size), int(offset), shape.rstrip(), _int(element)))
        elif allocation := _ALLOCATION.fullmatch(line):
            found.append(_allocation(int(allocation[1]), allocation[2]))
        elif line.startswith("Total bytes"):
            break
        elif line.lstrip().startswith(("alloc", "value")):
            raise source.error("not an allocation or a value", number)
    return found, _total(text)


def _int(digits: str | None) -> int | None:
    return int(digits) if digits else None


def _allocation(size: int, traits: str) -> Allocation:
    parameter = _PARAMETER.search(traits)
    return Allocation(
        size,
        int(parameter[1]) if parameter else None,
        is_output="maybe-live-out" in traits,
        is_constant=", constant" in traits,
        is_thread_local="thread-local" in traits,
        is_on_host=f", color {_HOST_COLOR}," in f"{traits},",
        values=[],
    )


def read_total(report: Source) -> int:
    """Return the bytes of all allocations, as a memory-usage report states them."""
    total = _total(report.text())
    if total is None:
        raise report.error("not a memory-usage report: it has no `Total bytes` line")
    return total


def _total(text: str) -> int | None:
    sizes = [int(size) for color, size in _TOTAL.findall(text) if color != _HOST_COLOR]
    return sum(sizes) if sizes else None


class Live(NamedTuple):
    """The result of an instruction, or one element of that."""

    instruction: str
    element: int | None
    size: int

    @property
    def name(self) -> str:
        return self.instruction + ("" if self.element is None else f"{{{self.element}}}")


def read_live_at_peak(source: Source) -> list[Live]:
    """Return the values that XLA lists as alive at the peak, or none if the file has no such list."""
    text = source.text()
    start, found = _PEAK.search(text), []
    # Only a buffer assignment may lack the list, or a module with shapes of unbounded size.
    if not start and not text.startswith("BufferAssignment:") and "could not be determined" not in text:
        raise source.error("the file is truncated: it has no values at the peak")
    for line in text[start.end() :].split("\n") if start else ():
        if not (live := _LIVE.fullmatch(line)):
            break
        found.append(Live(live[1], _int(live[2]), int(live[3])))
    return found


def read_ranges(source: Source) -> dict[tuple[str, int | None], tuple[int, int]]:
    """Return the first and last step of each value's life, by its instruction and element."""
    found = _RANGE.findall(source.text())
    return {(name, _int(element)): (int(start), int(end)) for name, element, start, end in found}


def read_schedule(source: Source) -> tuple[list[str], int]:
    """Return the instructions in the order that live ranges count them, and the step of the peak."""
    text = source.text()
    listed, _, rest = text.partition("InstructionSequence:")[2].partition("BufferLiveRange:")
    steps, peak = _STEP.findall(listed), _PEAK.search(rest)
    if not peak or int(peak[1]) > len(steps) or any(int(n) != at for at, (n, _) in enumerate(steps)):
        raise source.error("its sequence of instructions is missing or damaged")
    # The results are still alive at a step after the last instruction.
    return [*(name for _, name in steps), ""], int(peak[1])
