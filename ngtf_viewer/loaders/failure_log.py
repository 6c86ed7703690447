"""The error that ended a run, from the lines of its log. An error that the run outlived is no failure."""

import re
from enum import Enum, auto

from ngtf_viewer.files.log_lines import lines_around
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders import failure_lines as lines
from ngtf_viewer.loaders.app_crash import app_crash
from ngtf_viewer.loaders.log_files import log_lines_with, possible_logs
from ngtf_viewer.model import Failure

_OPENINGS = (b"OP_REQUIRES failed", b"Traceback (most", b"F0000 ", *map(str.encode, lines.CRASH_WORDS))
KEYWORDS = (*_OPENINGS, b"Error", b"Exception", b"exception", b"Interrupt", b"{{node ", b'File "', b"what():")

_UNNAMED = "the log ends within a traceback"
_CLUSTER_NODE = re.compile(r"\w+_cluster_(\d+)")
_LOG_NAME = re.compile(r"(?i)(?<![a-z])(log(cat)?|(std)?(err|out)|output)(?![a-z])")
_NOTES_NAME = re.compile(r"(?i)notes?\b|readme|todo")


class _Kind(Enum):
    KERNEL = auto()  # The compiler's kernel failed, which Python may yet catch.
    PRINTED = auto()  # A traceback that starts in a function, so that function caught it.
    UNCAUGHT = auto()  # A traceback that starts at the top of the program.
    CRASH = auto()


class FailureWatch:
    """Follows a log. `failure` is what ended the run, if the log ends after the lines read so far.

    It needs the lines that hold `KEYWORDS`. Only the others can show that the run went on.
    """

    def __init__(self) -> None:
        self.failure: Failure | None = None
        # The source file of the compiler's kernel, if it was that which failed.
        self.in_compiler = ""
        self._kind: _Kind | None = None
        # The compiler's last error and its file, which a later traceback may turn out to report.
        self._kernel: tuple[str, str] | None = None
        self._frames: int | None = None  # How many have been read, while within a traceback.
        self._is_harmless = False
        self._message_goes_on = False
        self._previous = ""
        # Whether the last traceback came with a line of `logging`, as `logging.exception` writes it.
        self._was_logged = False

    def read(self, line: str) -> None:
        if prefix := lines.PREFIX.match(line):
            line = line[prefix.end() :]
        if "Traceback (most" in line:
            self._start_traceback()
        elif kernel := "OP_REQUIRES" in line and lines.KERNEL_ERROR.search(line):
            self._kernel_failed(kernel[2], kernel[1])
        elif crash := _crash_in(line):
            self._crashed(" ".join(crash[crash.lastindex or 0].split()))
        elif self.failure and (
            lines.PROGRESS.search(line) or (self._was_logged and lines.LOGGED.match(line))
        ):
            self._went_on()
        elif lines.NATIVE_LOG.match(line):
            self._message_goes_on = False
        elif self._frames is not None:
            self._read_traceback(line)
        elif self.failure and not self._is_harmless:
            self._read_aftermath(line, self.failure)
        if self.failure and not self._is_harmless:
            self._read_node(line, self.failure)
        self._previous = line or self._previous

    def _begin(self, kind: _Kind, message: str, in_compiler: str = "") -> None:
        self._kind, self.failure, self.in_compiler = kind, Failure(message), in_compiler
        self._frames, self._is_harmless, self._message_goes_on = None, False, message.endswith(":")
        self._was_logged = False

    def _went_on(self) -> None:
        # Another thread may log its work in the middle of a traceback.
        if self._frames is None:
            self._kind, self.failure, self.in_compiler = None, None, ""

    def _kernel_failed(self, message: str, file: str) -> None:
        # Of clusters that fail in one step, the first is the cause.
        if self._kind is not _Kind.KERNEL:
            self._kernel = (message, file)
            self._begin(_Kind.KERNEL, message, file)

    def _crashed(self, message: str) -> None:
        # A process that is already dying often crashes too.
        if self._kind not in (_Kind.UNCAUGHT, _Kind.CRASH):
            self._begin(_Kind.CRASH, message)

    def _start_traceback(self) -> None:
        is_chained = lines.CHAINED.search(self._previous)
        is_harmless = self._is_harmless if is_chained else bool(lines.HARMLESS.search(self._previous))
        if not is_harmless:
            # Until the exception is named, the compiler's error is the best account of it.
            if self.failure and self.in_compiler:
                self._kind = _Kind.UNCAUGHT
            else:
                self._begin(_Kind.UNCAUGHT, _UNNAMED)
        self._frames, self._is_harmless = 0, is_harmless
        self._was_logged = bool(lines.LOGGED_ERROR.match(self._previous))

    def _read_traceback(self, line: str) -> None:
        if frame := lines.FRAME.search(line):
            if not self._is_harmless:
                if not self._frames and frame[3] not in (None, "<module>", "_run_module_as_main"):
                    self._kind = _Kind.PRINTED
                self._read_frame(frame)
            self._frames = (self._frames or 0) + 1
        elif found := lines.ANY_EXCEPTION.match(line) or lines.NAMED_EXCEPTION.search(line):
            self._frames = None
            if self.failure and not self._is_harmless:
                self.failure, self.in_compiler = Failure(found[1], source=self.failure.source), ""
                self._message_goes_on = line.endswith(":")
                self._blame_kernel(line, self.failure)

    def _blame_kernel(self, line: str, failure: Failure) -> None:
        """Use the compiler's own words if this line of an exception repeats them."""
        if self._kernel and self._kernel[0].split(": ", 1)[-1][:80] in line:
            self.failure, self.in_compiler = failure._replace(message=self._kernel[0]), self._kernel[1]

    def _read_aftermath(self, line: str, failure: Failure) -> None:
        """Read a line after an error: more of its message, or the program's own output."""
        if frame := lines.FRAME.search(line):
            self._read_frame(frame)
        elif self._kind is _Kind.CRASH:
            if line.lstrip().startswith("what():"):
                self.failure = failure._replace(
                    message=f"{failure.message}: {line.partition(':')[2].strip()}"
                )
        elif self._kind is _Kind.UNCAUGHT or self._message_goes_on or lines.NOT_OUTPUT.match(line):
            # Output after an uncaught error proves nothing, since standard output is flushed at exit.
            if failure.message.endswith(":") and not self.in_compiler:
                self._read_cause(line, failure)
        elif not lines.CHAINED.search(line) and not lines.HARMLESS.search(line):
            self._went_on()

    def _read_cause(self, line: str, failure: Failure) -> None:
        """Find the cause under a heading such as "Graph execution error:" or "in user code:"."""
        if inner := lines.NAMED_EXCEPTION.match(line.strip()):
            self.failure = failure._replace(message=inner[1])
        elif lines.FAILED_NODE.search(line) and not lines.FRAME.search(self._previous):
            self.failure = failure._replace(message=f"{failure.message} {self._previous.strip()}")
        self._blame_kernel(line, failure)

    def _read_frame(self, frame: re.Match[str]) -> None:
        # The innermost frame comes last, except in the stack of a crash.
        is_found = self._kind is _Kind.CRASH and self.failure and self.failure.source
        if self.failure and not is_found and not lines.LIBRARY.search(frame[1]):
            name = re.split(r"[/\\]", frame[1])[-1]
            self.failure = self.failure._replace(source=f"{name}:{frame[2]}")

    def _read_node(self, line: str, failure: Failure) -> None:
        if named := lines.FAILED_NODE.search(line):
            if cluster := _CLUSTER_NODE.fullmatch(named[1]):
                self.failure = failure._replace(cluster=cluster[1])
            elif not failure.node:
                self.failure = failure._replace(node=named[1])


def _crash_in(line: str) -> re.Match[str] | None:
    is_likely = line.startswith("F") or any(map(line.__contains__, lines.CRASH_WORDS))
    return lines.CRASH.search(line) if is_likely else None


def failure_in(files: list[Source], is_one_run: bool = True) -> Failure | None:
    """Return the error in which a log ends, given a log or the files of a dump."""
    logs = run_logs(files) if is_one_run else files
    return next(filter(None, (_ending(log) or app_crash(log) for log in logs)), None)


def confirmed(failure: Failure, files: list[Source]) -> Failure | None:
    """Check a failure that a loader found in some of a log's lines against all of them."""
    ending = failure_in(files)
    if ending is None:
        words = failure.message[:40].encode(errors="ignore")
        is_from_log = failure.message == _UNNAMED or any(log_lines_with(files, [words]))
        return None if is_from_log else failure
    if failure.message == _UNNAMED or ending.message.startswith(f"{failure.message} "):
        failure = failure._replace(message=ending.message)
    return failure._replace(source=failure.source or ending.source)


def has_compiler_error(files: list[Source]) -> bool:
    """Return whether the compiler's kernel failed at any time, even if the run went on."""
    return any(map(lines.KERNEL_ERROR.search, log_lines_with(run_logs(files), [b"OP_REQUIRES failed"])))


def _ending(log: Source) -> Failure | None:
    watch = FailureWatch()
    for line in lines_around(log, _OPENINGS, lambda: watch.failure is not None):
        watch.read(line)
    return watch.failure


def is_notes(file: Source) -> bool:
    return bool(_NOTES_NAME.search(file.basename))


def is_run_log(file: Source) -> bool:
    """Return whether a file is named or reads like a log."""
    if not possible_logs([file]) or is_notes(file):
        return False
    return bool(_LOG_NAME.search(file.basename) or lines.IN_A_LOG.search(_start(file)))


def _start(log: Source) -> str:
    return log.text_head.decode(errors="ignore")


def run_logs(files: list[Source]) -> list[Source]:
    """Return `log.txt` if it holds standard error, or else every log."""
    logs = possible_logs(files)
    if len(files) == 1 or (
        logs and logs[0].basename == "log.txt" and lines.NATIVE_LOG.search(_start(logs[0]))
    ):
        return logs[:1]
    return list(filter(is_run_log, logs))
