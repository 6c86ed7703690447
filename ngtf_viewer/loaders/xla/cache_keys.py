"""The cache keys that the hook of `capture` logs, and how two of them differ."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from ngtf_viewer.model import Cause, CauseKind, Shape
from ngtf_viewer.words import shorten

_OPENING = " with key "
_MAX_WIDTH = 200
_T = TypeVar("_T")

PLACE_FIRST = "before the first call, jax.device_put it with the sharding that later calls give it"


class Array(NamedTuple):
    dtype: str
    shape: Shape
    is_weak: bool
    placement: str


@dataclass
class CacheKey:
    """A compilation's cache key. The mappings are by input, and hold labels of values."""

    # Equal for functions that are made from the same code in one process. None without the hook.
    code: tuple[int, int] | None = None
    # Equal only for the same function object.
    objects: tuple[int, ...] = ()
    line: str | None = None
    is_users: bool = False
    arrays: Mapping[str, Array] = field(default_factory=dict)
    statics: Mapping[str, str] = field(default_factory=dict)
    # The structure of each container.
    nodes: Mapping[str, str] = field(default_factory=dict)
    closure: Mapping[str, str] = field(default_factory=dict)
    # Those of an eager loop, such as its length.
    settings: Mapping[str, str] = field(default_factory=dict)
    # All that JAX's own log has: whether each of the module's inputs is weakly typed, and their shardings.
    weak_types: tuple[bool, ...] = ()
    shardings: str | None = None

    def is_same_object(self, other: "CacheKey") -> bool:
        return bool(
            self.code and other.code and (self.code[0], self.objects) == (other.code[0], other.objects)
        )


def read_key(text: str) -> CacheKey | None:
    """Read the end of a log line. A key that is cut or damaged counts as absent."""
    if not text.startswith(_OPENING):
        return None
    try:
        record = json.loads(text.removeprefix(_OPENING))
        statics, nodes, closure, settings = (
            {_text(name): _text(label) for name, label in record.get(part, {}).items()}
            for part in ("statics", "nodes", "closure", "settings")
        )
        arrays = {
            _text(name): Array(_text(dtype), Shape(tuple(map(int, sizes))), bool(is_weak), _text(placement))
            for name, (dtype, sizes, is_weak, placement) in record.get("arrays", {}).items()
        }
        return CacheKey(
            (int(record["process"]), int(record["code"])),
            tuple(map(int, record["objects"])),
            _text(record["line"]) if record["line"] else None,
            bool(record["is_users"]),
            arrays,
            statics,
            nodes,
            closure,
            settings,
        )
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        return None


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value


def key_causes(old: CacheKey, new: CacheKey) -> list[Cause]:
    """Return every difference between two recorded keys of one function."""
    found = [] if new.is_same_object(old) else _new_function(old, new)
    structures = list(_structure_causes(old, new))
    # Where a container changed, its static values and numbered arrays no longer pair up.
    moved = tuple(f"{each.input}{mark}" for each in structures for mark in ".[#")
    shifted = tuple(f"{each.input}[{digit}" for each in structures for digit in range(10))
    found += [each for each in _array_causes(old, new) if not str(each.input).startswith(shifted)]
    for name, values in _changes(old.statics, new.statics):
        if not f"{name}#".startswith(moved):
            found.append(Cause(CauseKind.STATIC_ARGUMENT, _input(name), _short(values)))
    # A loop's length follows the shape of what it scans.
    if not any(each.kind is CauseKind.SHAPE for each in found):
        found += [Cause(CauseKind.STATIC_ARGUMENT, *each) for each in _changes(old.settings, new.settings)]
    return list(dict.fromkeys(found + structures))


def _new_function(old: CacheKey, new: CacheKey) -> list[Cause]:
    """Return the cause for a new function object, naming the first captured number or flag to change."""
    changes = (each for each in _changes(old.closure, new.closure) if not each[1][1].startswith("<"))
    name, values = next(changes, ("", ()))
    return [Cause(CauseKind.NEW_FUNCTION, None, _short(values), _input(name))]


def _array_causes(old: CacheKey, new: CacheKey) -> Iterator[Cause]:
    for path, (one, other) in _changes(old.arrays, new.arrays):
        name = _input(path)
        # A typed random key hides the dimension that a raw one has.
        if one.shape != other.shape and one.dtype.startswith("key<") == other.dtype.startswith("key<"):
            yield Cause(CauseKind.SHAPE, name, (one.shape, other.shape))
        if one.dtype != other.dtype:
            yield Cause(CauseKind.DTYPE, name, (one.dtype, other.dtype))
        elif one.is_weak != other.is_weak:
            yield weak_type_cause(name, one.dtype, one.is_weak)
        if one.placement != other.placement:
            placements = _short((one.placement, other.placement))
            yield Cause(CauseKind.UNKNOWN, name, placements, "the sharding", remedy=PLACE_FIRST)


def weak_type_cause(name: str, dtype: str | None, was_weak: bool) -> Cause:
    values = (f"weak {dtype}", str(dtype))
    return Cause(CauseKind.WEAK_TYPE, name, values if was_weak else values[::-1])


def _structure_causes(old: CacheKey, new: CacheKey) -> Iterator[Cause]:
    """Yield one cause for each outermost input whose structure changed."""
    earlier, later = (
        {**dict.fromkeys(key.statics, "a Python value"), **dict.fromkeys(key.arrays, "an array"), **key.nodes}
        for key in (old, new)
    )
    changed: dict[str, tuple[str, str]] = {}
    for name, values in _changes(earlier, later):
        changed.setdefault(_input(name), values)
    for name, values in changed.items():
        if not any(name[: step.start()] in changed for step in re.finditer(r"[.\[]", name)):
            yield Cause(CauseKind.UNKNOWN, name, _short(values), "the structure")
    # An argument that only one call gives, so that the other used its default.
    roots = [dict.fromkeys(re.split(r"[.\[#]", name)[0] for name in each) for each in (earlier, later)]
    for name in (each for each in roots[0] | roots[1] if (each in roots[0]) != (each in roots[1])):
        if name in old.statics or name in new.statics:
            values = (old.statics.get(name, "its default"), new.statics.get(name, "its default"))
            yield Cause(CauseKind.STATIC_ARGUMENT, name, _short(values))
        else:
            values = (earlier.get(name, "left out"), later.get(name, "left out"))
            yield Cause(CauseKind.UNKNOWN, name, _short(values), "the structure")


def _changes(old: Mapping[str, _T], new: Mapping[str, _T]) -> Iterator[tuple[str, tuple[_T, _T]]]:
    return ((name, (old[name], value)) for name, value in new.items() if old.get(name, value) != value)


def _input(name: str) -> str:
    """Return a name without the number that the hook gives to a repeated one."""
    return re.sub(r"#\d+$", "", name)


def _short(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(shorten(each, _MAX_WIDTH) for each in values)
