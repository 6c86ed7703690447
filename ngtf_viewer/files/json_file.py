"""JSON input, with errors that name the place."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ngtf_viewer.files.foreign import encoding_error
from ngtf_viewer.files.source import Source

_STRING_OR_COMMENT = re.compile(r'("[^"\\\n]*(?:\\.[^"\\\n]*)*"?)|(?:#|//).*|/\*[\s\S]*?(?:\*/|\Z)')


def _without_comments(text: str) -> str:
    """Strip the comments that people add to JSON, keeping the line numbers."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


def json_head(source: Source) -> str:
    """The start of the content, for telling what it is."""
    return _without_comments(source.text_head[:8192].decode(errors="replace")).lstrip()


def read_json(source: Source) -> Any:
    text = source.text()
    try:
        with suppress(json.JSONDecodeError):
            return json.loads(text)
        return json.loads(_without_comments(text))
    except json.JSONDecodeError as error:
        cut_short = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
        cause = "the JSON is truncated" if cut_short else f"bad JSON at column {error.colno}: {error.msg}"
        raise encoding_error(source) or source.error(cause, error.lineno) from error
    except RecursionError as error:
        raise source.error("the JSON is nested too deeply") from error
    except ValueError as error:
        raise source.error(f"bad JSON: {error}") from error


@contextmanager
def well_formed(source: Source, kind: str, place: str = "") -> Iterator[None]:
    """Turn the errors that valid JSON of the wrong structure raises in the block into an input error."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise source.error(f"{place}{place and ': '}not {kind}: {cause}") from error


def attr_value(value: Any) -> Any:
    """A JSON value as the immutable kind that attributes have."""
    if isinstance(value, list):
        return tuple(map(attr_value, value))
    return json.dumps(value) if isinstance(value, dict) else value
