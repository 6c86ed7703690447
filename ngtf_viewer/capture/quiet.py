"""Tells a compiler's debug lines from the rest of a command's output."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

_MESSAGE = re.compile(
    # TensorFlow's old and new formats. Python's absl uses the new one too, but names a .py file.
    rb"\d{4}-\d\d-\d\d [\d:.]+: I |I\d{4} [\d:.]+ +\d+ \S+\.(?:cc|h|cpp):\d+\]"
    rb"|\[(?:INFO|DEBUG)\] [A-Z_]+\(\d+,"  # MindSpore
)
_REST_OF_MESSAGE = re.compile(rb"[ \t\n]|[})\]]\s*$|To enable the")
_ABSL_NOTICE = rb"WARNING: All log messages before absl::InitializeLog"
# JAX logs through Python, so the script decides what comes before the message.
_JAX_LINE = (
    rb".{0,200}?(?:Finished (?:tracing|jaxpr to MLIR|XLA compilation) .* in [\d.e-]+ sec"
    rb"|Compiling \S+ (?:\S+ )?(?:with global shapes and types|for (?:args|with global|\d+ devices)))"
)
# These sources log whenever something is dumped or profiled, or once JAX's own silencing is undone.
_DUMPING_SOURCES = ("dump", "dump_graph", "dump_mlir_util", "pjrt_client", "profiler_session", "save_profile")
# From a session that the hook made verbose, and marked so.
_ONNX_RUNTIME_LINE = rb"[\d-]{10} [\d:.]+ \[[VI]:onnxruntime:.{0,200}?\(ngtf\)"
_SINGLE_LINE = re.compile(
    _ABSL_NOTICE + rb"|" + _JAX_LINE + rb"|" + _ONNX_RUNTIME_LINE +
    # The bridges' summaries.
    rb"|(?:NGTF|OVTF)_SUMMARY:|OP_placement:|=+(?:New|Ending) sub-graph logs|Encapsulate i->j: "
    rb"|NONCONTRACTION: |\d+->\d+: [A-Z]+:\d|[\d-]{10} [\d:.]+: OVTF Summary"
)
# An unfinished line like this may yet become a debug line.
_UNDECIDED = re.compile(rb"\d{1,4}(?:-[-\d :.>]*[A-Z]*:?)?|I(?:\d[\d :.]*\S*)?|[NO][A-Z_]*|=+")


class Hidden(NamedTuple):
    """How the lines to hide start. A message may go on over further lines."""

    messages: re.Pattern[bytes]
    single_lines: re.Pattern[bytes]


ALL_DEBUG_LINES = Hidden(_MESSAGE, _SINGLE_LINE)


def xla_lines(switches: Mapping[str, str]) -> Hidden:
    """Return the lines that XLA, TensorFlow and JAX log only because of our switches, not the user's."""
    ours = _modules(switches.get("TF_CPP_VMODULE", "")) - _modules(os.environ.get("TF_CPP_VMODULE", ""))
    sources = "|".join(map(re.escape, [*_DUMPING_SOURCES, *sorted(ours)])).encode()
    start = rb"(?:\d{4}-\d\d-\d\d [\d:.]+: I|I\d{4} [\d:.]+ +\d+) (?:\S*/)?"
    wants_jax_lines = os.environ.get("JAX_LOG_COMPILES", "").lower() in ("1", "true", "t", "yes", "y", "on")
    return Hidden(
        re.compile(start + rb"(?:" + sources + rb")\.(?:cc|h):\d+\]"),
        re.compile(b"|".join([_ABSL_NOTICE, _ONNX_RUNTIME_LINE, *([] if wants_jax_lines else [_JAX_LINE])])),
    )


def _modules(vmodule: str) -> set[str]:
    return {setting.partition("=")[0] for setting in vmodule.split(",") if setting}


class DebugFilter:
    """Takes one stream in pieces. An unfinished line such as a prompt or a progress bar is shown at once."""

    def __init__(self, hidden: Hidden = ALL_DEBUG_LINES) -> None:
        self._hidden = hidden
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
        self._is_within_message = bool(goes_on or self._hidden.messages.match(line))
        is_spacing = self._is_hidden and line == b"\n"
        self._is_hidden = self._is_within_message or is_spacing or bool(self._hidden.single_lines.match(line))
