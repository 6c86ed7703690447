"""Node maps: pickles from Python 2 or 3, or JSON. Nothing in a pickle is ever run."""

import io
import pickle
import pickletools
import re
from collections.abc import Mapping
from typing import Any

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.foreign import not_a
from ngtf_viewer.files.json_file import json_head, read_json
from ngtf_viewer.files.source import Source
from ngtf_viewer.words import shorten

_DATA_OPCODES = re.compile(
    r"PROTO|FRAME|STOP|MARK|MEMOIZE|(LONG_)?(BIN)?(PUT|GET)|(EMPTY_)?(DICT|LIST|TUPLE[123]?)|SETITEMS?|APPENDS?"
    r"|(SHORT_)?(BIN)?(STRING|UNICODE8?|INT[12]?)|LONG1?|NONE|(STACK_)?GLOBAL|REDUCE"
)


class _Refused(Exception):
    pass


def _plain_dict(first: Any = None) -> dict[Any, Any]:
    """Stands in for OrderedDict and defaultdict. Python 2 passes the items as a list."""
    return dict(first) if isinstance(first, list) else {}


class _DictsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "collections" and name in ("OrderedDict", "defaultdict"):
            return _plain_dict
        if module in ("builtins", "__builtin__") and name in ("str", "unicode", "int", "long"):
            return name  # A defaultdict's factory. As a string, it cannot be called.
        raise _Refused(f"it refers to code ({module}.{name})")


def _unpickle(source: Source) -> Any:
    data = source.read()
    try:
        # Checked first, because a false length or memo index makes the unpickler allocate that much.
        other = None
        for opcode, argument, position in pickletools.genops(data):
            if opcode.name.endswith("PUT") or opcode.name == "FRAME":
                if not isinstance(argument, int) or argument > len(data):
                    raise ValueError(f"bad {opcode.name} at byte {position}")
            elif not _DATA_OPCODES.fullmatch(opcode.name):
                other = (
                    other
                    or f"it holds more than dicts, strings and integers ({opcode.name} at byte {position})"
                )
        if other:
            raise _Refused(other)
        return _DictsOnly(io.BytesIO(data), encoding="utf-8").load()
    except _Refused as error:
        raise source.error(f"refused this pickle: {error}; a node map is a plain dict") from error
    except (pickle.UnpicklingError, ValueError, EOFError, TypeError, AttributeError, LookupError) as error:
        if data[:1] not in (b"\x80", b"(", b"}") and not data.startswith(b"ccollections\n"):
            raise not_a(source, "a node map, which is a pickled dict or a JSON object") from error
        raise source.error(f"the pickle is truncated or damaged ({shorten(str(error), 100)})") from error


def read_node_map(source: Source) -> dict[str, str]:
    is_json = json_head(source).startswith(("{", "["))
    return scope_prefixes(read_json(source) if is_json else _unpickle(source), source.label)


def scope_prefixes(node_map: Any, label: str) -> dict[str, str]:
    """Check a node map, and spell 3, "3" and "ngtf_3" as "ngtf_3/". Other prefixes stay as they are."""
    if not isinstance(node_map, Mapping):
        raise NgtfViewerError(f"{label}: a node map is a dict, but this is a {type(node_map).__name__}")
    prefixes = {}
    for name, value in node_map.items():
        if not isinstance(name, str):
            raise NgtfViewerError(f"{label}: a key is a {type(name).__name__}, not a node's name")
        if isinstance(value, bool) or not isinstance(value, str | int):
            kind = type(value).__name__
            raise NgtfViewerError(f'{label}: {name!r} maps to a {kind}, not to a cluster like "ngtf_3/" or 3')
        number = re.fullmatch(r"ngtf_(-?[0-9]+)/?|(-?[0-9]+)", str(value))
        prefixes[name] = f"ngtf_{number[1] or number[2]}/" if number else str(value)
    return prefixes
