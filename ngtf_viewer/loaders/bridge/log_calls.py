"""What a bridge's verbose log says of each call of a cluster."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from ngtf_viewer.model import Compilation, Shape, TensorSpec


@dataclass
class ClusterCalls:
    finished: int = 0
    # Calls that have begun and not finished.
    open: int = 0
    compile_ms: int = 0
    steady_calls: int = 0
    steady_ms: int = 0
    compilations: list[Compilation] = field(default_factory=list)
    # How often the function was written to a file, which is logged at every level.
    serialized: int = 0
    # The input shapes of the latest call, as in "2,4,;4,;".
    signature: str = ""


class CallLog:
    def __init__(self) -> None:
        self.clusters: defaultdict[str, ClusterCalls] = defaultdict(ClusterCalls)
        # Whether the log's level is high enough to show every call.
        self.is_verbose = False
        # The clusters whose calls began after the last graph was rewritten, and have not all finished.
        self.running: dict[str, None] = {}
        self._signatures: list[str] = []

    def kernel_made(self, match: re.Match[str]) -> None:
        self.is_verbose = True

    def started(self, cluster: str) -> None:
        self.clusters[cluster].open += 1
        self.running[cluster] = None

    def signature(self, match: re.Match[str]) -> None:
        # The line names no cluster, so signatures that differ and overlap in time cannot be told apart.
        overlaps = self._signatures.count(match[1]) < len(self._signatures)
        self._signatures = [""] * (len(self._signatures) + 1) if overlaps else [*self._signatures, match[1]]
        del self._signatures[64:]

    def got_inputs(self, match: re.Match[str]) -> None:
        self.clusters[match[1]].signature = self._signatures.pop() if self._signatures else ""

    def cache_miss(self, match: re.Match[str]) -> None:
        self.is_verbose = True
        calls = self.clusters[match[1]]
        if not calls.open:
            self.started(match[1])
        calls.compilations.append(Compilation(None, _inputs(calls.signature)))

    def serialized(self, match: re.Match[str]) -> None:
        self.clusters[match[1]].serialized += 1

    def finished(self, match: re.Match[str]) -> None:
        self.is_verbose = True
        calls, compile_ms, execute_ms = self.clusters[match[1]], int(match[2]), int(match[3])
        if calls.compilations and calls.compilations[-1].time_ms is None:
            calls.compilations[-1] = calls.compilations[-1]._replace(time_ms=compile_ms)
        elif calls.finished and not compile_ms:
            calls.steady_calls += 1
            calls.steady_ms += execute_ms
        calls.finished += 1
        calls.compile_ms += compile_ms
        calls.open = max(0, calls.open - 1)
        if not calls.open:
            self.running.pop(match[1], None)


@lru_cache(1024)
def _inputs(signature: str) -> tuple[TensorSpec, ...]:
    shapes = (tuple(map(int, re.findall(r"\d{1,18}", each))) for each in signature.split(";")[:-1])
    return tuple(TensorSpec("", None, Shape(dims)) for dims in shapes)
