"""The terminal: results to stdout; warnings, progress and the one error to stderr."""

import errno
import gc
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from ngtf_viewer import progress
from ngtf_viewer.cli.process import exiting_on_signals, repair_streams, silence
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.words import printable, shorten

if TYPE_CHECKING:
    from ngtf_viewer.api.questions import Answer
    from ngtf_viewer.exporters.text.lines import Line

CONTEXT = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_STYLES: dict[str, dict[str, Any]] = {
    "good": {"fg": "green", "bold": True},
    "bad": {"fg": "red", "bold": True},
    "verdict": {"bold": True},
    "heading": {"bold": True},
    "detail": {"dim": True},
}
_ASCII = str.maketrans({"→": "->", "×": "x", "…": "...", "µ": "u", "·": "-"})
_PATIENCE_SECONDS = 1.0


def say(text: str, err: bool = False, **style: Any) -> None:
    """Print text with control characters escaped.

    All text goes through here, since it may hold names from a graph.
    """
    text, encoding = printable(text), (sys.stderr if err else sys.stdout).encoding or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    try:
        click.echo(click.style(text, **style) if style and not os.environ.get("NO_COLOR") else text, err=err)
    except OSError:
        if not err:
            raise
        # There is nowhere left to complain, and the exit status still tells the result.
        silence(sys.stderr)


def show(lines: Iterable["Line"], err: bool = False) -> None:
    from ngtf_viewer.exporters.text.lines import INDENTS

    for index, line in enumerate(lines):
        if line.style == "heading" and index:
            say("", err)
        say(INDENTS.get(line.style, "") + line.text, err, **_STYLES.get(line.style, {}))


class Session:
    """One command's run. What it has to say waits until the work is done, so an error stands alone."""

    def __init__(self, to_stderr: bool) -> None:
        self._to_stderr = to_stderr
        self._warnings: list[list[str]] = [[]]
        self._lines: list[Line] = []
        self._text: list[str] = []
        self._json: str | None = None
        self.faults: list[str] = []
        self.status = 0

    def warn(self, message: str) -> None:
        self._warnings[0].append(message)

    def watch(self, warnings: list[str]) -> None:
        """Show what this list holds at the end."""
        self._warnings.append(warnings)

    def keep(self, loaded: object) -> None:
        """Keep an object alive in a reference cycle, since exiting is quicker than freeing a big graph."""
        cycle = [loaded]
        cycle.append(cycle)

    def tell(self, text: str) -> None:
        self._text.append(text)

    def answer(self, answer: "Answer", as_json: bool, everything: bool = False) -> None:
        if as_json:
            import json

            self._json = json.dumps(answer.json(), indent=1)
        else:
            self._lines = answer.lines(not everything)
        self.faults += answer.faults
        self.status = int(answer.differs or bool(answer.faults))

    def finish(self) -> None:
        if self._json:
            click.echo(self._json)
        show(self._lines, self._to_stderr)
        for text in self._text:
            say(text, self._to_stderr)
        for warning in dict.fromkeys(warning for listed in self._warnings for warning in listed):
            say(f"warning: {warning}", err=True, fg="yellow")
        for fault in self.faults:
            say(f"failed: {fault}", err=True, fg="red")


@contextmanager
def session(spinner: bool = True, to_stderr: bool = False) -> Iterator[Session]:
    current = Session(to_stderr)
    # Graphs are millions of objects without cycles, and looking for cycles would double the time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        with _failures_as_status(), exiting_on_signals():
            with _spinner(spinner and sys.stderr.isatty()):
                yield current
            current.finish()
    finally:
        if collecting:
            gc.freeze()
            gc.enable()
    if current.status:
        raise SystemExit(current.status)


@contextmanager
def _failures_as_status() -> Iterator[None]:
    repair_streams()
    try:
        yield
    except BrokenPipeError:
        silence(sys.stdout)
        raise SystemExit(141) from None
    except (NgtfViewerError, OSError, MemoryError) as error:
        if isinstance(error, OSError):
            silence(sys.stdout)
        say(f"error: {_describe(error)}", err=True)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        say("interrupted", err=True)
        raise SystemExit(130) from None


class Command(click.Command):
    """A command whose --help and --version end like any other output if they cannot be written."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _failures_as_status():
            return super().make_context(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        with _failures_as_status():
            return super().invoke(ctx)


class Group(Command, click.Group):
    """The same for a command with subcommands."""


def _describe(error: Exception) -> str:
    if isinstance(error, OSError):
        cause = "it is closed" if error.errno == errno.EBADF else error.strerror or error
        return f"{error.filename or 'output'}: {cause}"
    return (
        f"out of memory while {progress.current().lower()}" if isinstance(error, MemoryError) else str(error)
    )


@contextmanager
def _spinner(wanted: bool) -> Iterator[None]:
    done = threading.Event()

    def spin() -> None:
        if done.wait(_PATIENCE_SECONDS):
            return
        from rich.console import Console
        from rich.text import Text

        console = Console(stderr=True)
        with console.status("") as status:
            while True:
                status.update(Text(shorten(printable(progress.current()), max(20, console.width - 4))))
                if done.wait(0.1):
                    return

    thread = threading.Thread(target=spin, daemon=True)
    if wanted:
        thread.start()
    try:
        yield
    finally:
        done.set()
        if wanted:
            thread.join()
