"""Reads the tree of guards of a compilation, for the modules and the constants that it saw."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ngtf_viewer.formats.torch.fx_text import Site

_TYPE_MATCH = re.compile(
    r"TYPE_MATCH: ___check_type_id\((.*?), \d+\)(?:, type=<class '([^']*)'>)?"
    r"(?: +# (.*?)  # (\S+):(\d{1,9}) in (\S+))?"
)
_OF_ATTRIBUTE = re.compile(r"_MATCH: (?:\w+\()?(\S+\])\.(\w+)\b[^#\n]*# (.*?)  # (\S+):(\d{1,9}) in (\S+)")
# Dynamo goes through `__dict__` once a module has set one of its own attributes.
_MEMBER = re.compile(r"\.(?:__dict__\[')?_(modules|parameters|buffers)(?:'\])?\['([^']*)'\]")
_VARIABLE = re.compile(r"\b[LG]\['([^']*)'\]")


class Place(NamedTuple):
    """A module, by the expression for the outermost one and the names from there."""

    root: str
    path: tuple[str, ...]
    # The name of one of its parameters or buffers, if that is meant.
    weight: str | None = None


class Seen(NamedTuple):
    """An object whose class is guarded, and the line that first used it. Old versions give neither."""

    place: Place
    class_name: str | None
    site: Site | None


def place_of(source: str) -> Place | None:
    """Read `L['self']._modules['up']._parameters['weight']`. Return None if it goes on past a member."""
    root, *parts = _MEMBER.split(source)
    if any(parts[2::3]):
        return None
    members = list(zip(parts[::3], parts[1::3], strict=True))
    path = tuple(name for kind, name in members if kind == "modules" and name != "_orig_mod")
    return Place(root, path, members[-1][1] if members and members[-1][0] != "modules" else None)


def plain_source(source: str) -> str:
    """Return an expression of Dynamo's as the user would write it, such as `self.up.weight`."""
    return _MEMBER.sub(r".\2", _VARIABLE.sub(r"\1", source))


def objects_in(guards: str) -> Iterator[Seen]:
    for source, class_name, code, path, line, function in _TYPE_MATCH.findall(guards):
        if source.endswith("]") and (place := place_of(source)) and not place.weight:
            yield Seen(place, class_name or None, Site(path, int(line), function, code) if line else None)


def selves_in(guards: str) -> Iterator[tuple[Place, Site]]:
    """Yield the lines that read a module's attribute, as in `self.training`, each with that module."""
    for source, name, code, path, line, function in _OF_ATTRIBUTE.findall(guards):
        if re.search(rf"\bself\.{name}\b", code) and (place := place_of(source)) and not place.weight:
            yield place, Site(path, int(line), function, code)


def constant_in(guards: str, name: str) -> str | None:
    """Return the value that a compilation fixed for a variable, given by its plain name."""
    for source, value in re.findall(r"EQUALS_MATCH: (.*?) == (.*?)(?: +#.*)?$", guards, re.MULTILINE):
        if plain_source(source) == name:
            return str(value).strip()
    return None
