"""Counts the lines that TensorFlow logs for each call of a function, so that the log stops growing."""

import re
from collections import Counter

# The groups are the time, what the lines of a kind share, and running figures.
# A request count of 1 shows a new signature, and so is no such line.
_CALL_LINE = re.compile(
    rb"(I\d{4} [\d:.]+ +|\d{4}-\d\d-\d\d [\d:.]+: I )"
    rb"((?:\d+ )?(?:[\w./]*/)?(?:device_compil|process_function_library_)\w+\.(?:h|cc):\d+\] "
    rb"(?:Compilation cache entry hit: \d+ signature: \S+ with request count (?=[2-9]|1\d)"
    rb"|Running component function on .* with handle |Compilation of XLA executable time: "
    rb"|(?:DeviceCompiler::Compile |num_inputs=|DeviceCompilationClusterSignature: |Already Compiled for "
    rb"|Not compiling for |Ongoing asynchronous |Not compiling cluster \S+ because it is megamorphic).*))"
    rb"(.*)\n"
)
# The sources of those lines, as TF_CPP_VMODULE names them.
SOURCES = {b"device_compiler", b"device_compilation_profiler", b"process_function_library_runtime"}
_PARTS = _CALL_LINE.groups + 1
# A reader of the log needs to know which calls came before such a line, and that some came after it.
_EVENT = re.compile(rb"\.(?:cc|h|cpp):\d+\]|Traceback \(most")
_WHOLE_LINES_AFTER_EVENT = 100
_MAX_HELD = 4096


class CallLines:
    """Folds one stream, which arrives in pieces. The last line of each kind stands for all of them."""

    def __init__(self) -> None:
        self._held, self._is_among_calls = b"", False
        self._whole_lines = _WHOLE_LINES_AFTER_EVENT
        self._counts: Counter[bytes] = Counter()
        # The time and the figures of each kind's last line, with the latest kind last.
        self._last: dict[bytes, tuple[bytes, bytes]] = {}
        # Whether the latest piece had only lines to leave out.
        self.is_steady = False

    def fold(self, data: bytes) -> bytes:
        """Return the data without the per-call lines, which are counted instead.

        An unfinished line among those is held back until the next call. Empty `data` releases it.
        """
        text, self._held, self.is_steady = self._held + data, b"", False
        has_calls = b"device_compil" in text or b"Running component" in text
        self._is_among_calls = has_calls or (self._is_among_calls and bool(data))
        if not self._is_among_calls:
            return self._after_event(text) if _EVENT.search(text) else text
        end = text.rfind(b"\n") + 1
        if data and len(text) - end < _MAX_HELD:
            text, self._held = text[:end], text[end:]
        parts = _CALL_LINE.split(text)
        others, times, kinds, numbers = (parts[start::_PARTS] for start in range(_PARTS))
        rest = b"".join(others)
        if _EVENT.search(rest):
            return self._after_event(text)
        if self._whole_lines > 0:
            self._whole_lines -= len(kinds)
            return text
        self._counts.update(kinds)
        positions = dict(zip(kinds, range(len(kinds)), strict=True))
        for position in sorted(positions.values()):
            self._last.pop(kinds[position], None)
            self._last[kinds[position]] = times[position], numbers[position]
        self.is_steady = bool(kinds) and not rest
        return rest

    def finish(self) -> bytes:
        return self.fold(b"") + self._after_event(b"")

    def _after_event(self, text: bytes) -> bytes:
        """Return the text preceded by a summary line for each kind of call so far, and reset the counts."""
        folded = b"".join(
            b"%s%s%s [%d such lines]\n" % (time, kind, number, self._counts[kind])
            for kind, (time, number) in self._last.items()
        )
        self._counts, self._last, self._whole_lines = Counter(), {}, _WHOLE_LINES_AFTER_EVENT
        return folded + text
