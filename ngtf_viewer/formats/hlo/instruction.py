"""One line of HLO: `%name = shape opcode(operands), attribute=value, ...`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

# Listing what `\w` has of ASCII makes matching twice as quick.
NAME = r"[A-Za-z_][A-Za-z0-9_\w.\-]*"
STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_START = re.compile(rf"\s*(ROOT\s+)?%?({NAME})\s*=\s*(\S.*?)\s+([a-z][a-z0-9\-]*)\(")
_PARENTHESIS = re.compile(rf"{STRING}|[()]")
_OPERAND = re.compile(rf"%({NAME})")
_PICK = re.compile(rf"%{NAME}(?:#(\d{{1,9}}))?")
_INDEX = re.compile(r"index=(\d{1,9})")
_COMMENT = re.compile(r"/\*.*?\*/")
_INNERMOST_GROUP = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}")
_SEPARATOR = re.compile(rf"{STRING}|[{{}}()\[\],]")
CALLING_OPS = frozenset(
    {"fusion", "call", "while", "conditional", "async-start", "fusion-start", "call-start"}
)
_CALL = re.compile(
    rf"{STRING}|, *(calls|to_apply|condition|body|(?:true|false)_computation|branch_computations)"
    rf"=(\{{[^}}]*\}}|%?{NAME})"
)
_USUAL_FUSION = re.compile(rf", kind=k\w+, calls=%?({NAME})")
_ARRAY = re.compile(r"\b([a-z][a-z0-9]*)\[([^\]]*)\]")
_DTYPES = {"pred": "bool", "bf16": "bfloat16", "c64": "complex64", "c128": "complex128"}
_DTYPE_KINDS = {"f": "float", "s": "int", "u": "uint"}


class Instruction(NamedTuple):
    name: str
    opcode: str
    shape: str
    operands: tuple[str, ...]
    # What stands between the parentheses of a parameter or a constant.
    literal: str
    # The text of all attributes. Most are never looked at, so they are split only on demand.
    tail: str
    is_root: bool
    # For each operand, the element that `%tuple#2` picks, or None. Empty if no operand picks one.
    picks: tuple[int | None, ...] = ()

    def attributes(self) -> dict[str, str]:
        return attributes_in(self.tail)

    def tuple_index(self) -> int | None:
        """Return the element that a `get-tuple-element` takes."""
        found = _INDEX.search(self.tail)
        return int(found[1]) if found else None

    def pick(self, position: int) -> int | None:
        return self.picks[position] if position < len(self.picks) else None

    def callees(self) -> list[str]:
        """Return the computations that a fusion, call, loop or branch runs, in the order of the text."""
        if self.opcode not in CALLING_OPS:
            return []
        if usual := _USUAL_FUSION.match(self.tail):
            return [usual[1]]
        named = (found[2] for found in _CALL.finditer(self.tail) if found[1])
        return [name for value in named for name in re.findall(NAME, value)]


def attributes_in(tail: str) -> dict[str, str]:
    found, depth, start = {}, 0, 0
    for token in _SEPARATOR.finditer(tail + ","):
        depth += (token[0] in "{([") - (token[0] in "})]")
        if token[0] == "," and depth == 0:
            key, equals, value = tail[start : token.start()].strip().partition("=")
            if equals:
                found[key] = value
            start = token.end()
    return found


def parse_instruction(line: str) -> Instruction:
    """Raise ValueError with the cause if the line is no instruction."""
    start = _START.match(line)
    if not start:
        raise ValueError("not an HLO instruction")
    end = _closing_parenthesis(line, start.end())
    is_root, name, shape, opcode = start.groups()
    inside, tail = line[start.end() : end], line[end + 1 :].rstrip()
    if opcode in ("parameter", "constant"):
        return Instruction(name, opcode, shape, (), inside, tail, bool(is_root))
    picks = tuple(int(each) if each else None for each in _PICK.findall(inside)) if "#" in inside else ()
    return Instruction(name, opcode, shape, operands_in(inside), "", tail, bool(is_root), picks)


def _closing_parenthesis(line: str, start: int) -> int:
    first = line.find(")", start)
    if first >= 0 and line.find("(", start, first) < 0:
        return first
    depth = 1
    for token in _PARENTHESIS.finditer(line, start):
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth:
            return token.start()
    raise ValueError("a parenthesis is not closed")


def operands_in(text: str) -> tuple[str, ...]:
    if "%" in text:
        return tuple(_OPERAND.findall(text))
    # Old versions write no % before a name, and some write its shape before it.
    text, count = _COMMENT.sub("", text), 1
    while count:
        text, count = _INNERMOST_GROUP.subn(" ", text)
    return tuple(words[-1] for part in text.split(",") if (words := part.split()))


@lru_cache(maxsize=4096)
def arrays_in(shape: str) -> Sequence[tuple[str, tuple[int, ...]]]:
    """Return the element type and the sizes of each array in a shape. An unknown size is -1."""
    return [
        (_dtype(kind), tuple(map(_size, sizes.split(","))) if sizes else ())
        for kind, sizes in _ARRAY.findall(shape)
    ]


def without_layout(shape: str) -> str:
    return re.sub(r"\{[^{}]*\}", "", shape)


def _dtype(kind: str) -> str:
    numeric = re.fullmatch(r"([fsu])(\d+)", kind)
    return _DTYPE_KINDS[numeric[1]] + numeric[2] if numeric else _DTYPES.get(kind, kind)


def _size(text: str) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else -1
