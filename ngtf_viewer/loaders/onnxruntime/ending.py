"""Decides whether the runtime's errors ended the run, from the logs and from what `capture` noted."""

import re
from contextlib import suppress
from dataclasses import dataclass

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.log_lines import lines_around
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.failure_log import failure_in, is_notes
from ngtf_viewer.loaders.log_files import possible_logs
from ngtf_viewer.loaders.onnxruntime import error_lines
from ngtf_viewer.loaders.onnxruntime.description import Description, read_description
from ngtf_viewer.loaders.onnxruntime.log import CUT_SHORT
from ngtf_viewer.loaders.onnxruntime.log_forms import is_about_loading
from ngtf_viewer.loaders.onnxruntime.providers import short_name
from ngtf_viewer.model import DumpContents, Failure

_RETRY = "EP Error"
_ANOTHER_SESSION = re.compile(
    r"Initializing session\.|Session successfully initialized|Node placements|Some nodes were not assigned"
    r"|GetCapability, number of partitions|Number of partitions supported by|Memcpy nodes are added"
)
_UNCAUGHT = re.compile(r"Unhandled [Ee]xception|terminat(?:e called|ing)|panicked at|^Error: ")
# The message goes on in the next line.
_UNFINISHED = re.compile(r"(?::|Exception'|running \S+ node\.)$")
_NO_MESSAGE = re.compile(r"\s+(?:at |Source=)|Traceback |Stacktrace|\*")
_COMPARED_LENGTH = 80
_MOST_ERRORS = 1000


@dataclass
class _Error:
    file: str
    text: str
    # False once something shows that the program went on.
    is_fatal: bool = True
    is_retried: bool = False

    @property
    def failure(self) -> Failure:
        words = error_lines.cause(self.text) or "ONNX Runtime gave an error without a message"
        return Failure(words, node=error_lines.failed_node(self.text))

    @property
    def key(self) -> str:
        """Equal for the runtime's line and for the exception that repeats it."""
        return self.failure.message[:_COMPARED_LENGTH]


def judge_ending(dump: DumpContents, files: list[Source]) -> list[tuple[str, str]]:
    """Set the dump's failure. Return the other errors, each as its file and its words."""
    logs = [file for file in possible_logs(files) if not is_notes(file)]
    # A provider that Python gave up leads the report already, with the cause.
    lost = [short_name(each.backend).lower() for each in dump.not_loaded]
    errors = [
        e for e in _logged_errors(logs) if not (e.is_retried and any(n in e.text.lower() for n in lost))
    ]
    sessions = _descriptions(files)
    noted = [_Error(file, each.failure) for file, each in sessions if each.failure]
    fatal = _unrecovered(sessions, errors) if sessions else [each for each in errors if each.is_fatal]
    if dump.failure and error_lines.has_error(dump.failure.message):
        ended = _Error("", dump.failure.message)
        # A message of several lines is whole only in our own reading.
        ended = next((each for each in reversed(errors) if ended.text[-40:] in each.text), ended)
        dump.failure = ended.failure._replace(source=dump.failure.source)
    elif fatal and not (dump.failure and failure_in(logs, is_one_run=False)):
        dump.failure = fatal[0].failure
    told = [each.cause or "" for each in dump.not_loaded]
    if dump.failure:
        told.append(dump.failure.message)
        for problems in (dump.gaps, dump.warnings):
            problems[:] = [each for each in problems if not each.endswith(CUT_SHORT)]
    # `capture` warns of a session that could not be made.
    told += map(error_lines.cause, dump.warnings)
    left = {each.key: each for each in reversed(errors + noted) if all(each.key not in e for e in told)}
    return [(each.file, each.failure.message) for each in reversed(left.values())]


def _descriptions(files: list[Source]) -> list[tuple[str, Description]]:
    found = []
    for file in (each for each in files if each.basename == "session.json"):
        with suppress(NgtfViewerError):  # The loader has reported it.
            found.append((file.name, read_description(file)))
    return found


def _unrecovered(sessions: list[tuple[str, Description]], errors: list[_Error]) -> list[_Error]:
    """Return the errors of sessions whose every run raised, and of a last one that could not be made."""
    found = [
        _Error(file, each.failure)
        for file, each in sessions
        if each.failure and not each.runs and (each.is_made or file == sessions[-1][0])
    ]
    is_any_run = any(each.runs for _, each in sessions)
    return found if found or is_any_run else [each for each in errors if each.is_fatal]


def _logged_errors(logs: list[Source]) -> list[_Error]:
    """Return the logs' errors, with those that were retried or only printed marked as not fatal.

    Python prints on standard output, so its lines may come late or in another file.
    """
    errors = [each for log in logs for each in _errors_in(log)]
    logged: dict[str, list[_Error]] = {}
    for each in errors:
        if error_lines.severity(each.text) and not each.is_retried:
            logged.setdefault(each.key, []).append(each)
    retried = [each for each in errors if each.is_retried]
    for each in errors:
        # An exception that was only printed shares the fate of the line that it repeats.
        if each.key in logged and not (error_lines.severity(each.text) or _UNCAUGHT.search(each.text)):
            each.is_fatal = False
    for each in retried:
        if logged.get(each.key):
            logged[each.key].pop(0).is_fatal = False
    return errors


def _continues(error: _Error, line: str) -> bool:
    is_repeat = error_lines.severity(error.text) and error_lines.has_error(line)
    return not (is_repeat or error_lines.severity(line) or _NO_MESSAGE.match(line))


def _errors_in(log: Source) -> list[_Error]:
    errors: list[_Error] = []
    standing: list[_Error] = []
    unfinished = None
    keywords = [*error_lines.KEYWORDS, _RETRY.encode()]
    for line in lines_around(log, keywords, lambda: bool(standing)):
        if not (line := line[: error_lines.LONGEST_LINE]):
            continue
        error, unfinished = unfinished, None
        is_retry = _RETRY in line and f"* {_RETRY} *" not in line
        if error and not is_retry and _continues(error, line):
            error.text = f"{error.text} {line.strip()}"[: error_lines.LONGEST_LINE]
            unfinished = error if _UNFINISHED.search(line) else None
        elif _ANOTHER_SESSION.search(line) or f"{_RETRY} using [" in line:
            # Early versions of Python's fallback do not say which error they got over.
            while standing:
                standing.pop().is_fatal = False
        elif is_retry or error_lines.has_error(line):
            if is_about_loading(line) and not _UNCAUGHT.search(line):
                continue
            text = line.partition(_RETRY)[2].lstrip(": ") if is_retry else line
            error = _Error(log.name, text, not is_retry and error_lines.is_fatal(line), is_retry)
            if len(errors) >= _MOST_ERRORS:
                errors.pop()
            errors.append(error)
            standing[_MOST_ERRORS:] = [error]
            unfinished = error if _UNFINISHED.search(line) else None
    return errors
