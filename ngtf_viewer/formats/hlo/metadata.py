"""What an instruction says of where it came from: `metadata={op_type= op_name= ...}`."""

import codecs
import re
import warnings
from functools import cache
from typing import NamedTuple

from ngtf_viewer.formats.hlo.instruction import STRING

_FIELDS = re.compile(rf'metadata=\{{([^"{{}}\n]*(?:{STRING}[^"{{}}\n]*)*)')
# What JAX writes for nearly every instruction, which is much quicker to read.
_USUAL = re.compile(r'metadata=\{op_name="([^"\\\n]*)" stack_frame_id=(\d{1,18})\}')
_FIELD = re.compile(rf"(\w+)=({STRING}|\d{{1,18}})")
_TABLE = re.compile(
    r"^(FileNames|FunctionNames|FileLocations|StackFrames)\s*\n((?:\s*\d+ .*\n)*)", re.MULTILINE
)


class StackFrame(NamedTuple):
    file: str
    line: int
    function: str = ""
    column: int = 0


# Innermost first.
Stack = tuple[StackFrame, ...]


class Metadata(NamedTuple):
    op_name: str = ""
    op_type: str = ""
    # Old versions give only one frame.
    stack: Stack = ()


class MetadataReader:
    """Reads each distinct metadata once. `preamble` is the module's text before its first computation."""

    def __init__(self, preamble: str) -> None:
        self._tables: dict[str, dict[int, str]] = {}
        for name, rows in _TABLE.findall(preamble):
            self._tables[name] = {
                int(key): rest for key, rest in re.findall(r"(?m)^\s*(\d{1,18}) (.*?)\s*$", rows)
            }
        frames = self._tables.get("StackFrames", {})
        # Some versions print a parent's id one too high, which makes the first frame its own parent.
        self._parent_offset = int(_fields(frames.get(1, "")).get("parent_frame_id") == "1")
        # These read an instruction's attributes, and a text that starts with `metadata={`.
        self.of_text, self.of_field = cache(self._find), cache(self._read)
        self._stacks: dict[int, tuple[StackFrame, ...]] = {}
        # The frames of all that has been read.
        self.frames: set[StackFrame] = set()
        # The metadata that has each number. None has 0.
        self.numbered = [Metadata()]
        self._numbers: dict[int, int] = {}

    def number(self, metadata: Metadata) -> int:
        """Return a small number for this very object. Hashing the metadata itself is slow."""
        if id(metadata) not in self._numbers:
            self._numbers[id(metadata)] = len(self.numbered)
            self.numbered.append(metadata)
        return self._numbers[id(metadata)]

    def _find(self, text: str) -> Metadata:
        start = text.find("metadata={")
        return self.of_field(text[start:] if start >= 0 else "")

    def _read(self, text: str) -> Metadata:
        if usual := _USUAL.match(text):
            return Metadata(usual[1], "", self._stack(int(usual[2])))
        found = _FIELDS.match(text)
        fields = _fields(found[1] if found else "")
        if "source_file" in fields:
            stack: tuple[StackFrame, ...] = (
                StackFrame(
                    fields["source_file"],
                    _number(fields, "source_line"),
                    "",
                    _number(fields, "source_column"),
                ),
            )
            self.frames.update(stack)
        else:
            stack = self._stack(_number(fields, "stack_frame_id"))
        return Metadata(fields.get("op_name", ""), fields.get("op_type", ""), stack)

    def _stack(self, innermost: int) -> tuple[StackFrame, ...]:
        if innermost not in self._stacks:
            frames, current = dict[int, StackFrame](), innermost
            while current not in frames and (frame := self._row("StackFrames", current)):
                place = self._row("FileLocations", _number(frame, "file_location_id"))
                file, function = (
                    _unquoted(self._tables.get(table, {}).get(_number(place, key), '""'))
                    for table, key in (("FileNames", "file_name_id"), ("FunctionNames", "function_name_id"))
                )
                frames[current] = StackFrame(file, _number(place, "line"), function, _number(place, "column"))
                current = _number(frame, "parent_frame_id") - self._parent_offset
            self._stacks[innermost] = tuple(frames.values())
            self.frames.update(frames.values())
        return self._stacks[innermost]

    def _row(self, table: str, key: int) -> dict[str, str]:
        return _fields(self._tables.get(table, {}).get(key, ""))


def _fields(text: str) -> dict[str, str]:
    return {key: _unquoted(value) for key, value in _FIELD.findall(text)}


def _number(fields: dict[str, str], key: str) -> int:
    text = fields.get(key, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else 0


def _unquoted(text: str) -> str:
    if not text.startswith('"'):
        return text
    if "\\" not in text:
        return text[1:-1]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Raised by an unknown escape.
            data = codecs.escape_decode(text[1:-1].encode())[0]
    except ValueError:
        return text[1:-1]
    assert isinstance(data, bytes)
    return data.decode(errors="replace")
