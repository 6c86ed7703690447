"""The log of the command's output. A failure to write it never disturbs the command."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_MAX_LINE = 1 << 20


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        # The hook appends to the file too.
        self._file = path.open("a+b", buffering=0)
        self._unfinished: dict[int, bytes] = {}
        # Why the log is cut short, if it is.
        self.error: str | None = None

    def add(self, stream: int, data: bytes) -> None:
        """Write whole lines only, so that two streams never cut into each other."""
        held = self._unfinished.get(stream, b"") + data
        end = held.rfind(b"\n") + 1 if len(held) < _MAX_LINE else len(held)
        self._unfinished[stream] = held[end:]
        lines = held[:end]
        with self._noting_errors():
            while lines and not self.error:
                lines = lines[self._file.write(lines) :]

    def close(self) -> None:
        for stream, held in list(self._unfinished.items()):
            self.add(stream, b"\n" if held else b"")
        with self._noting_errors(), self._file:
            # A script may clear its output folder when it starts.
            if not os.fstat(self._file.fileno()).st_nlink:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file.seek(0)
                with self.path.open("ab") as anew:
                    shutil.copyfileobj(self._file, anew)

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.error = error.strerror
