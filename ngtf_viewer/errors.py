"""The one error type, and the type of a warning sink."""

from collections.abc import Callable

Warn = Callable[[str], None]


class NgtfViewerError(Exception):
    """Bad input or usage. The message names the file, the place and the cause."""
