"""Tells a compiler's debug lines from the rest of a command's output."""

import re

_MESSAGE = re.compile(
    # TensorFlow's old and new formats. Python's absl uses the new one too, but names a .py file.
    rb"\d{4}-\d\d-\d\d [\d:.]+: I |I\d{4} [\d:.]+ +\d+ \S+\.(?:cc|h|cpp):\d+\]"
    rb"|\[(?:INFO|DEBUG)\] [A-Z_]+\(\d+,"  # MindSpore
)
_REST_OF_MESSAGE = re.compile(rb"[ \t\n]|[})\]]\s*$|To enable the")
_SINGLE_LINE = re.compile(
    rb"WARNING: All log messages before absl::InitializeLog"
    # The bridges' summaries.
    rb"|(?:NGTF|OVTF)_SUMMARY:|OP_placement:|=+(?:New|Ending) sub-graph logs|Encapsulate i->j: "
    rb"|NONCONTRACTION: |\d+->\d+: [A-Z]+:\d|[\d-]{10} [\d:.]+: OVTF Summary"
)
# An unfinished line like this may yet become a debug line.
_UNDECIDED = re.compile(rb"\d{1,4}(?:-[-\d :.>]*[A-Z]*:?)?|I(?:\d[\d :.]*\S*)?|[NO][A-Z_]*|=+")


class DebugFilter:
    """Takes one stream in pieces. An unfinished line such as a prompt or a progress bar is shown at once."""

    def __init__(self) -> None:
        self._held = b""
        self._is_hidden = False
        self._is_within_line = False
        self._is_within_message = False

    def shown(self, data: bytes) -> bytes:
        """Return the part of the data to show. Empty data marks the end of the stream."""
        # A message is written at once, so an indented line that comes later is the user's own.
        self._is_within_message &= self._is_within_line
        pieces, self._held = (self._held + data).splitlines(keepends=True), b""
        kept = []
        for piece in pieces:
            is_whole = piece.endswith((b"\n", b"\r"))
            if not self._is_within_line:
                if data and not is_whole and _UNDECIDED.fullmatch(piece):
                    self._held = piece
                    break
                self._start_line(piece)
            self._is_within_line = not is_whole
            if not self._is_hidden:
                kept.append(piece)
        return b"".join(kept)

    def _start_line(self, line: bytes) -> None:
        goes_on = self._is_within_message and _REST_OF_MESSAGE.match(line)
        self._is_within_message = bool(goes_on or _MESSAGE.match(line))
        is_spacing = self._is_hidden and line == b"\n"
        self._is_hidden = self._is_within_message or is_spacing or bool(_SINGLE_LINE.match(line))
