"""A compilation's cache key: the function, its arrays and its static values.

`loaders/xla/cache_keys.py` reads these from the log, and compares them.
"""

import collections
import functools
import json
import os
import types
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Dict, Iterable, List, Optional, Set, Tuple

from .labels import object_label, plain_label, serial

_MAX_ENTRIES = 5000
_MAX_DEPTH = 12
_MAX_WRAPPERS = 40
# A reader skips a line of more than 1 MB.
_MAX_CHARACTERS = 900000
_NOT_USERS = (os.path.dirname(os.__file__), os.path.dirname(__file__), "<frozen")


def is_users_file(file: str) -> bool:
    return "-packages" not in file and not file.startswith(_NOT_USERS)


def users_line(frame: Optional[types.FrameType]) -> Optional[str]:
    """Return the innermost line of the user's on the stack, as "train.py:12"."""
    while frame:
        file = frame.f_code.co_filename
        # AutoGraph runs a rewritten copy of a function, from a temporary file.
        if is_users_file(file) and "__autograph_generated" not in file:
            return f"{os.path.basename(file)}:{frame.f_lineno}"
        frame = frame.f_back
    return None


class CacheKey:
    def __init__(self, frame: Optional[types.FrameType]) -> None:
        self.line = users_line(frame)
        # The serial numbers of the objects that own the cache.
        self.objects: List[int] = []
        # What stays the same when the function is made again: its code, and that of what it wraps.
        self.code: List[Any] = []
        self.files: List[str] = []
        # By input: an array's type, sizes, weakness and placement; a static value; a container's structure.
        self._parts: Dict[str, Dict[str, Any]] = collections.defaultdict(dict)
        self._uses: Dict[Tuple[str, str], int] = collections.Counter()

    def add(self, part: str, name: str, value: Any) -> None:
        """Add an entry. A name that is used again gets `#2`, `#3` and so on."""
        self._uses[part, name] += 1
        if len(self._parts[part]) < _MAX_ENTRIES:
            number = self._uses[part, name]
            self._parts[part][name if number == 1 else f"{name}#{number}"] = value

    def add_static(self, name: str, value: Any, depth: int = 0) -> None:
        """Add a static value. One that is compared by its fields is added field by field."""
        label = plain_label(value, name)
        parts = None if label is not None or depth > _MAX_DEPTH else compared_parts(value)
        if parts is None:
            self.add("statics", name, object_label(value) if label is None else label)
            return
        self.add("statics", name, f"<{type(value).__name__} of {len(parts)}>")
        for step, each in parts[:_MAX_ENTRIES]:
            self.add_static(name + step, each, depth + 1)

    def add_function(self, function: Any) -> None:
        """Add the code of a function and of all that it wraps, and the values that they close over."""
        pending = [("", function)]
        seen: Set[int] = set()
        for name, each in pending:
            label = plain_label(each, name, shows_words=False)
            if label is not None:
                self.add("closure", name, label)
            elif id(each) not in seen and len(seen) < _MAX_WRAPPERS:
                seen.add(id(each))
                pending += self._held_by(name, each)

    def _held_by(self, name: str, value: Any) -> List[Tuple[str, Any]]:
        if isinstance(value, functools.partial):
            bound = [(f"argument {index}", each) for index, each in enumerate(value.args)]
            return [("", value.func), *bound, *value.keywords.items()]
        if isinstance(value, types.MethodType):
            return [("", value.__func__), ("self", value.__self__)]
        if isinstance(value, types.FunctionType):
            code = value.__code__
            self.files.append(code.co_filename)
            # Two lambdas may share a line.
            constants = [each for each in code.co_consts if isinstance(each, (int, float))]
            self.code.append((code.co_filename, code.co_firstlineno, code.co_code, code.co_names, constants))
            return _closed_over(value)
        self.code.append((type(value).__module__, type(value).__qualname__))
        wrapped = getattr(value, "__dict__", {}).get("__wrapped__") if callable(value) else None
        if wrapped is not None:
            return [("", wrapped)]
        if not isinstance(value, (tuple, list, dict)):
            self.add("closure", name, f"<{type(value).__name__} #{serial(value)}>")
        return []

    def as_json(self) -> str:
        record = {
            "process": os.getpid(),
            "objects": self.objects,
            "code": zlib.crc32(repr(self.code).encode("utf-8", "replace")),
            "line": self.line,
            "is_users": any(map(is_users_file, self.files)),
        }
        text = json.dumps({**record, **self._parts}, separators=(",", ":"))
        return text if len(text) < _MAX_CHARACTERS else ""


def compared_parts(value: Any) -> Optional[List[Tuple[str, Any]]]:
    """Return the parts that decide whether two containers or dataclasses are equal, each with its path."""
    if isinstance(value, (tuple, list)):
        fields = getattr(value, "_fields", None)
        return [(f".{fields[n]}" if fields else f"[{n}]", each) for n, each in enumerate(value)]
    if isinstance(value, Mapping):
        return [(f"[{key!r}]", value[key]) for key in value if isinstance(key, (str, int))]
    settings = getattr(type(value), "__dataclass_params__", None)
    if settings is None or not settings.eq:
        return None
    names = [name for name, field in value.__dataclass_fields__.items() if field.compare]
    return [(f".{name}", getattr(value, name, None)) for name in names]


def _closed_over(function: types.FunctionType) -> List[Tuple[str, Any]]:
    code, defaults = function.__code__, function.__defaults__ or ()
    cells: Iterable[Any] = function.__closure__ or ()
    found = list(zip(code.co_varnames[code.co_argcount - len(defaults) :], defaults))
    for name, cell in zip(code.co_freevars, cells):
        with suppress(ValueError):  # The variable has no value yet.
            found.append((name, cell.cell_contents))
    return found
