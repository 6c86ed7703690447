"""Hides the compilers' debug lines that the command prints only because of `capture`."""

import os
import re
from collections.abc import Callable, Mapping

from ngtf_viewer.capture import call_lines

# TensorFlow's old and new formats. Python's absl uses the new one too, but names a .py file.
_NATIVE_LINE = re.compile(
    rb"(?:\d{4}-\d\d-\d\d [\d:.]+: ([IWE])|([IWE])\d{4} [\d:.]+ +\d+) (\S*/)?([\w.-]+)\.(?:cc|h|cpp):\d+\]"
)
_SEVERITIES = b"IWE"
# These sources log whenever something is dumped or profiled.
_DUMPING_SOURCES = {"dump", "dump_graph", "dump_mlir_util", "pjrt_client", "profiler_session", "save_profile"}
_LOGGED_ANYWAY = re.compile(rb"Compiled cluster using XLA|disabling MLIR crash reproducer")
# TensorFlow logs this before it reads its log level.
_LOGGED_AT_ANY_LEVEL = b"oneDNN custom operations are on"
_BRIDGE_FOLDER = re.compile(rb"ngraph|openvino_tensorflow")
# It comes before the first native line, so it is shown only if one of those is.
_NOTICE = b"WARNING: All log messages before absl::InitializeLog"
_ALWAYS = [
    # From an ONNX Runtime session that the hook made verbose, and marked so.
    rb"\d{4}-\d\d-\d\d [\d:.]+ \[[VI]:onnxruntime:.{0,200}?\(ngtf\)",
]
_BRIDGE_SUMMARY = re.compile(
    rb"(?:NGTF|OVTF)_SUMMARY:|OP_placement:|=+(?:New|Ending) sub-graph logs|Encapsulate i->j: "
    rb"|NONCONTRACTION: |\d+->\d+: [A-Z]+:\d"
)
_ONLY_IF_QUIET = [
    rb"^\[(?:INFO|DEBUG)\] [A-Z_]+\(\d+,",  # MindSpore
    rb"^[\d-]{10} [\d:.]+: OVTF Summary",
    # JAX logs through Python, so the script decides what comes before the message.
    rb"^.{0,200}?(?:Finished (?:tracing|jaxpr to MLIR|XLA compilation) .* in [\d.e-]+ sec"
    rb"|Compiling \S+ (?:\S+ )?(?:with global shapes and types|for (?:args|with global|\d+ devices)))",
]
# The known further lines of a message. Any other line may be the script's, and is shown.
_REST_OF_MESSAGE = re.compile(
    rb"\s*(?:\(OpKernel was found|Registered:|device='|<no registered kernels>|\[\[\{\{node |\.  Registered:)"
    rb"|To enable the|=== Source Location Trace|(?:external|tensorflow)/\S+:\d+$"
)
_MAX_HELD = 4096


class DebugLines:
    """Tells which lines to hide. `least_severity` gives the TF_CPP_MIN_LOG_LEVEL that the script chose."""

    def __init__(
        self, switches: Mapping[str, str], hides_all: bool, least_severity: Callable[[], int]
    ) -> None:
        self.hides_all, self._least_severity = hides_all, least_severity
        ours, own = (_modules(each.get("TF_CPP_VMODULE", "")) for each in (switches, os.environ))
        self._sources = {name.encode() for name in (_DUMPING_SOURCES | ours) - own}
        # Whether TensorFlow logs each call only for us.
        self.hides_calls = self._sources.issuperset(call_lines.SOURCES)
        self._hides_bridge_lines, self._hides_summaries = (
            hides_all or not any(name.endswith(switch) for name in os.environ)
            for switch in ("_TF_VLOG_LEVEL", "_TF_LOG_PLACEMENT")
        )
        self._others = re.compile(b"|".join(_ALWAYS + (_ONLY_IF_QUIET if hides_all else [])))

    def find(self, line: bytes) -> int | None:
        """Return where a message to hide starts. One may follow a progress bar on the same line."""
        if native := _NATIVE_LINE.search(line):
            severity = _SEVERITIES.index(native[1] or native[2])
            is_bridges = self._hides_bridge_lines and _BRIDGE_FOLDER.search(native[3] or b"")
            is_switched_on = is_bridges or (native[4] in self._sources and not _LOGGED_ANYWAY.search(line))
            is_ours = severity == 0 and (self.hides_all or is_switched_on)
            is_silenced = severity < self._least_severity() and _LOGGED_AT_ANY_LEVEL not in line
            return native.start() if is_ours or is_silenced else None
        if self._hides_summaries and _BRIDGE_SUMMARY.match(line):
            return 0
        other = self._others.search(line)
        return other.start() if other else None


def _modules(vmodule: str) -> set[str]:
    return {setting.partition("=")[0] for setting in vmodule.split(",") if setting}


class DebugFilter:
    """Filters one stream, which arrives in pieces."""

    def __init__(self, lines: DebugLines) -> None:
        self._lines = lines
        self._held = self._notice = b""
        self._is_within_hidden_line = False
        self._follows_hidden_line = False
        self._may_be_spacing = False

    def shown(self, data: bytes) -> bytes:
        """Return what to show. An unfinished line is held back, as it may yet become a debug line."""
        pieces, self._held = (self._held + data).splitlines(keepends=True), b""
        if pieces and not pieces[-1].endswith((b"\n", b"\r")) and len(pieces[-1]) < _MAX_HELD:
            self._held = pieces.pop()
        return b"".join(map(self._visible, pieces))

    def rest(self) -> bytes:
        """Return what to show of the unfinished line, when no more has come."""
        held, self._held = self._held, b""
        shown = held and self._visible(held)
        self._follows_hidden_line = self._may_be_spacing = False
        return shown

    def _visible(self, piece: bytes) -> bytes:
        if piece == b"\n" and self._may_be_spacing and not self._is_within_hidden_line:
            return b""
        if piece.startswith(_NOTICE) and piece.endswith(b"\n"):
            self._notice = piece
            return b""
        goes_on = self._is_within_hidden_line or (self._follows_hidden_line and _REST_OF_MESSAGE.match(piece))
        start = 0 if goes_on else self._lines.find(piece)
        self._follows_hidden_line = start is not None
        self._is_within_hidden_line = start is not None and not piece.endswith(b"\n")
        # The bridges space their lines with empty ones, and so does a trace of source locations.
        self._may_be_spacing = start is not None and bool(
            goes_on or _BRIDGE_SUMMARY.match(piece) or _BRIDGE_FOLDER.search(piece)
        )
        if self._notice and start is None and _NATIVE_LINE.match(piece):
            piece, self._notice = self._notice + piece, b""
        return piece[:start]
