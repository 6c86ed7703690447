"""JSON input, with errors that name the place."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ngtf_viewer.files.source import Source


def read_json(source: Source) -> Any:
    try:
        return json.loads(source.text())
    except json.JSONDecodeError as error:
        cut_short = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
        cause = "the JSON is truncated" if cut_short else f"bad JSON at column {error.colno}: {error.msg}"
        raise source.error(cause, error.lineno) from error
    except RecursionError as error:
        raise source.error("the JSON is nested too deeply") from error
    except ValueError as error:
        raise source.error(f"bad JSON: {error}") from error


@contextmanager
def well_formed(source: Source, kind: str, place: str = "") -> Iterator[None]:
    """Report valid JSON of the wrong shape, which shows as one of these errors on the way through it."""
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
