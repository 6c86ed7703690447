"""What one statement of a `.ir` file says: its op, name, shapes, attributes and source line."""

import re
from collections.abc import Iterable

from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.mindspore_ir import Statement, quotes_in, split_list
from ngtf_viewer.model import AttrValue, CodeLine, Shape
from ngtf_viewer.words import shorten

CALLEE = re.compile(r"call @([^\s(]+)|(%[^\s(\[]+|\$\([^()]*\))|(?:PrimFunc_)?([^\s(]+)")
MAX_VALUE = 200
_SHAPE = re.compile(r"(?:(?:(?<![\w\]])|(?<=\]x))\(|(?<=const vector\])[\[{])((?:-?\d{1,18}(?:, )?)*)[)\]}]")
_LIBRARY_FILE = re.compile(r"(site|dist)-packages[/\\]|mindspore[/\\](ops|nn|common|_extends)[/\\]")
# How version 1 spelled some ops.
_OLD_OPS = {
    "return": "Return",
    "make_tuple": "MakeTuple",
    "tuple_getitem": "TupleGetItem",
    "depend": "Depend",
    "switch": "Switch",
    "partial": "Partial",
}


def source_line(statement: Statement) -> str | None:
    """Return the innermost line that is the user's and not a library's, as "net.py:17"."""
    for path, line in reversed(statement.locations):
        if not _LIBRARY_FILE.search(path):
            file = re.split(r"[/\\]", path)[-1]
            return f"{file}:{line}"
    return None


def code_lines(sources: Iterable[Source]) -> list[CodeLine]:
    quotes = (each for source in sources for each in quotes_in(source))
    return [CodeLine(*each) for each in quotes if not _LIBRARY_FILE.search(each[0])]


def shapes_in(description: str) -> tuple[Shape, ...]:
    found = _SHAPE.findall(description.replace("TupleShape", " "))
    return tuple(Shape(tuple(map(int, re.findall(r"-?\d+", dims)))) for dims in found)


def constant_text(text: str) -> str:
    """Return a constant's text, shortened and without a tensor's values, which may be weights."""
    return shorten(re.sub(r"(shape=\[\d[^\]]*\], dtype=\w+), value=.*", r"\1)", text), MAX_VALUE)


def attributes_in(tail: str) -> dict[str, AttrValue]:
    attrs: dict[str, AttrValue] = {}
    for block in re.finditer(r"(primitive|cnode)_attrs: (?=\{)", tail):
        for key, _, value in (item.partition(": ") for item in split_list(tail, block.end())[0]):
            # A leading underscore marks the compiler's own notes, which are no change to a node.
            is_note = (
                block[1] == "cnode" or key.startswith("IsFeatureMap") or key.endswith(("_names", "_format"))
            )
            attrs["_" * is_note + key] = constant_text(value)
    return attrs


def parameter_key(parameter: str) -> str:
    """Return the numbered start of a parameter's name, since the rest may differ between its uses."""
    return parameter.partition("_")[0]


def parameter_name(parameter: str) -> str:
    return parameter.partition("_")[2] or parameter_key(parameter)[1:]


def ops_before_expansion(statements: Iterable[Statement]) -> list[str]:
    """Return the ops that a kernel's statements were made from. Unlike pieces of one op count once."""
    ops: list[str] = []
    pieces: dict[str, list[str]] = {}
    for statement in statements:
        if found := re.search(r'expand_from: "(\w+)"', statement.text):
            pieces.setdefault(found[1], []).append(op_of(statement))
        else:
            ops.append(op_of(statement))
    return [op for op, own in pieces.items() for _ in (own if len(set(own)) == 1 else own[:1])] + ops


def op_of(statement: Statement) -> str:
    callee = CALLEE.match(statement.text)
    op = (callee and callee[3]) or "call"
    return _OLD_OPS.get(op, op)


def name_of(statement: Statement) -> str:
    """Return a statement's full name, or make one up if the file has none or only a number."""
    if statement.full_name and not statement.full_name.isdigit():
        return statement.full_name
    callee = CALLEE.match(statement.text)
    last_part = (callee and (callee[1] or callee[3])) or "call"
    scope = f"{statement.scope}/" if statement.scope and last_part != "call" else ""
    return f"{scope}{last_part}-op{statement.local[1:] or 0}"
