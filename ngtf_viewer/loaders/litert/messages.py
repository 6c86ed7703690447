"""Takes the runtime's messages out of a line from a terminal, logcat, Xcode or an exception."""

import re
from typing import NamedTuple

from ngtf_viewer.loaders.failure_lines import PREFIX, XCODE

_LONGEST_LINE = 100_000
# What comes before a message in logcat's formats and Android Studio's.
_LOGCAT = re.compile(
    r"(?:[\d-]{5,10} [\d:.]+ (?:[+-]\d{4} )?)?(?:\d+ \d+ [VDIWEF] (?P<a>[^:]*?) ?:"
    r"|(?:\d+-\d+/\S+ )?[VDIWEF]/(?P<b>[^:(]*?) ?(?:\( ?\d+\))?:|\d+-\d+ (?P<c>\S+) \S+ [VDIWEF])(?: |$)"
)
_OTHER_PREFIX = re.compile(
    rf"(?:{XCODE.pattern})?(?:(?:VERBOSE|INFO|WARN|WARNING|ERROR|TensorFlow Lite Error|RuntimeError): )?"
)
_ERROR_PREFIX = re.compile(r"\bE[ /]|ERROR|Error")
# Errors that show without a prefix, which a message's later lines and a printed exception lack.
_FAILED_CHECK = re.compile(r"\S+\.cc:\d+ |Encountered unresolved custom op")
# An exception has a heading, and then the runtime's errors, which Python joins with nothing between.
_SEAM = re.compile(
    r"(?<=apply delegate:)|(?<=applying delegate:)|(?<=given Interpreter:)|(?<=tensor allocations:)"
    r"|(?=Node number \d|Restored \w+ execution plan|(?<=\.)(?:TfLite)?GpuDelegate \w+:)"
)


class Line(NamedTuple):
    text: str
    # Logcat's, or None in any other console.
    tag: str | None
    is_error: bool

    @property
    def messages(self) -> list[str]:
        return list(filter(None, map(str.strip, _SEAM.split(self.text))))


def parse_line(line: str) -> Line:
    line = " ".join(line[:_LONGEST_LINE].split())
    start = prefix.end() if (prefix := PREFIX.match(line)) else 0
    logcat = _LOGCAT.match(line, start)
    end = prefix.end() if (prefix := _OTHER_PREFIX.match(line, logcat.end() if logcat else start)) else 0
    tag = (logcat["a"] or logcat["b"] or logcat["c"] or "") if logcat else None
    is_error = _ERROR_PREFIX.search(line, start, end) or _FAILED_CHECK.match(line, end)
    return Line(line[end:], tag, bool(is_error))
