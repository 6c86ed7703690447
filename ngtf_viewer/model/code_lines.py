"""The lines of Python that a dump refers to."""

from pathlib import PureWindowsPath
from typing import NamedTuple


class CodeLine(NamedTuple):
    # As the machine that made the dump had it.
    path: str
    number: int
    # Empty unless the dump quotes the line.
    text: str = ""

    @property
    def parts(self) -> tuple[str, ...]:
        """The folders and the name of its file. Either slash separates them."""
        return PureWindowsPath(self.path).parts
