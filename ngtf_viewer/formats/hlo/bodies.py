"""Quick ways to read a fusion's body. XLA copies an instruction into many fusions, under new names."""

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple

from ngtf_viewer.formats.hlo.instruction import CALLING_OPS, NAME, operands_in
from ngtf_viewer.formats.hlo.metadata import MetadataReader

# These patterns skip text with `[^x]*` and `.*` alone, which are several times quicker than other classes.
_SHAPE = r"[^ (][^ ]*|\(.*?\)"
_FORM = re.compile(rf"= *((?:{_SHAPE}) +(?!parameter\(\d+\)\n)[^(]*)\([^)]*\)(.*)")
# A line's name, and its operands or else its number as a parameter.
_WIRES = re.compile(rf"\n  (?:ROOT |)([^ ]*) = (?:{_SHAPE}) (?:parameter\((\d+)\)(?=\n)|[^(]*\(([^)]*)\).*)")
_OPCODE = re.compile(r"[a-z][a-z0-9\-]*")
_NESTED_CALL = re.compile(rf", calls=%?({NAME})")
# These do no work. XLA shares equal constants, so their metadata may be any op's.
_LEAVES = ("parameter", "constant")
_VIEWS = ("bitcast", "broadcast", "copy", "reshape", "transpose")


class Work(NamedTuple):
    """The ops in a kernel, by the numbers of their metadata."""

    ops: Collection[int]
    # Those that do more there than rearrange a value.
    computing: Collection[int]
    # Those that are on more there than bitcasts and broadcasts of a scalar, which cost nothing.
    busy: Collection[int]


class Form:
    """An instruction without its name and operands. Equal ones are one object, which is quick to hash."""

    __slots__ = ("busy", "computing", "is_free", "op", "opcode", "shape", "tail")

    def __init__(self, shape: str, opcode: str, tail: str, op: int) -> None:
        self.shape, self.opcode, self.tail = shape, opcode, tail
        # What it adds to each field of a `Work`, or 0.
        self.op, working = op, 0 if opcode in _LEAVES else op
        # XLA shares the equal broadcasts of a constant too, so that one may name another layer's op.
        self.is_free = opcode == "bitcast" or (opcode == "broadcast" and "dimensions={}" in tail)
        self.computing, self.busy = 0 if opcode in _VIEWS else working, 0 if self.is_free else working


class Forms(dict[tuple[str, str], Form]):
    """The distinct forms in a module, keyed by their text."""

    def __init__(self, metadata: MetadataReader) -> None:
        self._metadata = metadata
        # The body of each that is a nested fusion.
        self.callees: dict[Form, str] = {}

    def __missing__(self, text: tuple[str, str]) -> Form:
        (shape, _, opcode), tail = text[0].rpartition(" "), text[1]
        metadata = self._metadata.of_text(tail)
        op = self._metadata.number(metadata) if metadata.op_name else 0
        form = self[text] = Form(shape.rstrip(), opcode, tail.rstrip(), op)
        if nested := _NESTED_CALL.search(tail):
            self.callees[form] = nested[1]
        return form

    def read(self, text: str, start: int, end: int) -> list[Form]:
        """Return the form of each line, apart from parameters without attributes."""
        return list(map(self.__getitem__, _FORM.findall(text, start, end)))


def work_in(forms: Sequence[Form]) -> Work:
    ops = dict.fromkeys([each.op for each in forms])
    computing, busy = {each.computing for each in forms}, {each.busy for each in forms}
    ops.pop(0, None)
    computing.discard(0)
    busy.discard(0)
    if len(busy) < len(ops):
        for only_on_leaves in ops.keys() - busy - {each.op for each in forms if each.is_free}:
            del ops[only_on_leaves]
    return Work(tuple(ops), tuple(computing), tuple(busy))  # Sets would take five times the memory.


# Gives an instruction's value, from its form, its literal and the values of its operands.
Compute = Callable[[Form, str, tuple[Any, ...]], Hashable]


def evaluate_plain(
    body: str, forms: Sequence[Form], arguments: Sequence[Hashable], compute: Compute, known: dict[Any, Any]
) -> list[Any] | None:
    """Return the value of each line that is no parameter, or None if the lines need the parser.

    They must be as XLA writes them, each after a line break and the root last. `known` caches `compute`.
    """
    values: dict[str, Hashable] = {}
    found, remaining = [], iter(forms)
    key: tuple[Any, ...]
    try:
        for name, number, inside in _WIRES.findall(body):
            if number:
                values[name] = arguments[int(number)]
                continue
            form = next(remaining)
            # Nearly all lines have one or two bare operands, which need no more parsing.
            first, _, second = inside.partition(", ")
            try:
                if form.opcode == "constant":
                    key = form, inside
                else:
                    key = (form, values[first], values[second]) if second else (form, values[first])
            except KeyError:
                if "(" in inside:
                    return None
                mark = "%" * ("%" in inside)
                key = form, *[values[mark + each] for each in operands_in(inside)]
            if (value := known.get(key)) is None:
                if not _is_plain(form):
                    return None
                is_constant = form.opcode == "constant"
                value = known[key] = compute(form, inside, ()) if is_constant else compute(form, "", key[1:])
            values[name] = value
            found.append(value)
    except (LookupError, ValueError, StopIteration):
        return None
    last = body[body.rfind("\n") :]
    is_whole = len(values) == body.count("\n") and len(found) == len(forms)
    return found if is_whole and last.startswith("\n  ROOT ") and " parameter(" not in last else None


def _is_plain(form: Form) -> bool:
    is_simple = form.opcode != "parameter" and form.opcode not in CALLING_OPS
    return is_simple and form.tail[:1] in ("", ",") and bool(_OPCODE.fullmatch(form.opcode))
