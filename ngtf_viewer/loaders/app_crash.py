"""The crash that ended an Android or Java app. A phone's log also holds other apps and earlier starts."""

import re

from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.model import Failure

_OPENINGS = (b"FATAL EXCEPTION", b"Fatal signal ", b'Exception in thread "main"')
_RUNTIME_WORDS = (b"tflite", b"litert", b"tensorflow.lite", b"TensorFlow Lite", b"onnxruntime", b"delegate")
_RUNTIME = re.compile(b"|".join(map(re.escape, _RUNTIME_WORDS)).decode())
_RESTART = re.compile(r"Initialized TensorFlow Lite runtime|\] Initializing session")
# The process id, in logcat's formats and in Android Studio's.
_PROCESS = re.compile(r"\d\d\.\d{3} +(\d+)[ -]+\d+|[VDIWEF]/[\w. ]+\( *(\d+)\)")
_CAUSE = re.compile(r"(?:[a-z]\w*\.)+(\w*(?:Exception|Error)\b.*)|(Fatal signal \d+ \(\w+\))")
_UNNAMED = "the app crashed"


def app_crash(log: Source) -> Failure | None:
    if not any(lines_with(log, _OPENINGS)):
        return None
    # By process id, which is None where the log has none.
    crashes: dict[str | None, str] = {}
    with_runtime: set[str | None] = {None}
    process: str | None = None
    for line in lines_with(log, [*_OPENINGS, *_RUNTIME_WORDS, b"Exception", b"Error"]):
        found = _PROCESS.search(line, 0, 80)
        # Android Studio indents a message's later lines, and gives them no prefix.
        process = found[1] or found[2] if found else process if line[:1].isspace() else None
        if _RUNTIME.search(line):
            with_runtime.add(process)
        if _RESTART.search(line):
            crashes.clear()
        if any(opening.decode() in line for opening in _OPENINGS):
            crashes.setdefault(process, _UNNAMED)
        if crashes.get(process) == _UNNAMED and (cause := _CAUSE.search(line)):
            crashes[process] = cause[1] or cause[2]
    return next((Failure(cause) for process, cause in crashes.items() if process in with_runtime), None)
