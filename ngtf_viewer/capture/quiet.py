"""Tells a compiler's debug lines from the rest of a command's output."""

import re

_DEBUG = re.compile(
    # TensorFlow's old and new formats. Python's absl uses the new one too, but names a .py file.
    rb"\d{4}-\d\d-\d\d [\d:.]+: I |I\d{4} [\d:.]+ +\d+ \S+\.(?:cc|h|cpp):\d+\]"
    rb"|\[(?:INFO|DEBUG)\] [A-Z_]+\(\d+,"  # MindSpore
    rb"|WARNING: All log messages before absl::InitializeLog"
    # The bridges' summaries, on standard output.
    rb"|(?:NGTF|OVTF)_SUMMARY:|OP_placement:|=+(?:New|Ending) sub-graph logs|Encapsulate i->j: "
    rb"|NONCONTRACTION: |\d+->\d+: [A-Z]+:\d"
)
# The further lines of a debug message.
_CONTINUATION = re.compile(rb"\s|[})\]]\s*$|To enable the following instructions")
# An unfinished line that starts like this may yet become a debug line.
_UNDECIDED = re.compile(rb"\d{1,4}(?:-[-\d :.>]*[A-Z]*:?)?|I(?:\d[\d :.]*\S*)?|[NO][A-Z_]*[a-z]*|=+|\s+")


class DebugFilter:
    """Takes one stream in pieces. An unfinished line such as a prompt or a progress bar is shown at once."""

    def __init__(self) -> None:
        self._held = b""
        self._is_hidden = False
        self._is_within_line = False

    def shown(self, data: bytes) -> bytes:
        """Return the part of the data to show. Empty data marks the end of the stream."""
        pieces, self._held = (self._held + data).splitlines(keepends=True), b""
        kept = []
        for piece in pieces:
            is_whole = piece.endswith((b"\n", b"\r"))
            if not self._is_within_line:
                if data and not is_whole and _UNDECIDED.fullmatch(piece):
                    self._held = piece
                    break
                self._is_hidden = bool(
                    _DEBUG.match(piece) or (self._is_hidden and _CONTINUATION.match(piece))
                )
            self._is_within_line = not is_whole
            if not self._is_hidden:
                kept.append(piece)
        return b"".join(kept)
