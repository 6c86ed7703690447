"""Finds a dump's Python files in a folder that the user named. Nothing outside that folder is read."""

import os
import re
from collections.abc import Mapping, Sequence
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.words import byte_size, some

_MOST_BYTES = 2_000_000


class CodeFile(NamedTuple):
    # Its path in the folder.
    name: str
    lines: list[str]


class NotShown(Exception):
    """Says, in a clause, why no file in the folder can be trusted to be the dump's."""


class CodeFolder:
    """A dump's paths are only compared with the folder's own listing, and never opened."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not os.path.isdir(folder):
            raise NgtfViewerError(f"{os.fspath(folder)}: is not a folder; --source takes that of your code")
        self._root = Path(folder).resolve()
        self._by_name: dict[str, list[Path]] = {}
        # This follows no link to a folder.
        for parent, _, names in os.walk(self._root):
            for name in names:
                if name.endswith(".py"):
                    self._by_name.setdefault(name, []).append(Path(parent, name))

    def read(self, parts: Sequence[str], quotes: Mapping[int, str]) -> CodeFile:
        """Return the file whose path ends most like `parts`. `quotes` has each line that the dump names."""
        path = self._best_match(parts)
        name = path.relative_to(self._root).as_posix()
        try:
            with path.open("rb") as file:
                data = file.read(_MOST_BYTES + 1)
        except OSError as error:
            raise NotShown(f"{name} cannot be read: {error.strerror}") from None
        if len(data) > _MOST_BYTES:
            raise NotShown(f"{name} has over {byte_size(_MOST_BYTES)}")
        lines = re.split(r"\r\n|\r|\n", data.decode("utf-8-sig", errors="replace").rstrip())
        for number, quote in sorted(quotes.items()):
            if number and not _can_be(lines[number - 1] if number <= len(lines) else "", quote):
                raise NotShown(f"line {number} of {name} is not the dump's, so it is another file or version")
        return CodeFile(name, lines)

    def _best_match(self, parts: Sequence[str]) -> Path:
        by_length: dict[int, dict[str, Path]] = {}
        for path in sorted(self._by_name.get(parts[-1], ())):
            real = os.path.realpath(path)
            if Path(real).is_relative_to(self._root) and os.path.isfile(real):
                shared = commonprefix([path.parts[::-1], tuple(parts)[::-1]])
                by_length.setdefault(len(shared), {}).setdefault(real, path)
        if not by_length:
            raise NotShown("the folder has no such Python file")
        best, *others = by_length[max(by_length)].values()
        if others:
            names = some(each.relative_to(self._root).as_posix() for each in (best, *others))
            raise NotShown(f"it could be any of {names}; name a folder that has only one")
        return best


def _can_be(line: str, quote: str) -> bool:
    """Return whether a line of code matches the dump's quote, which may be shorter or longer."""
    line, quote = "".join(line.split()), "".join(quote.split())
    return bool(line) and not line.startswith("#") and (line.startswith(quote) or quote.startswith(line))
