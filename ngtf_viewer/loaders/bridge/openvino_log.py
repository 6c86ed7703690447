"""The lines that only OpenVINO-TensorFlow logs: how it chose its clusters, and how each call went."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ngtf_viewer.files.log_lines import classified_lines
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.log_files import possible_logs
from ngtf_viewer.model import Compilation

_NUMBER = r"(\d{1,18})"
# Per event: a keyword that finds its lines quickly, and their pattern. The first group is the cluster.
_CALL_LINES = {
    "start": ("Compute using executor", r"Compute using executor \S*ovtf_cluster_(\d+)"),
    "compiling": ("cache miss", r"Compilation cache miss: \S*ovtf_cluster_(\d+)"),
    "compiled": ("_CACHE_PROFILE", r"OPENVINO_TF_CACHE_PROFILE: OP_ID: (\d+)"),
    "openvino_time": ("OVTF: Cluster ", rf"OVTF: Cluster (\d+) took {_NUMBER} ms"),
    "tensorflow_time": (" TF: Cluster ", rf" TF: Cluster (\d+) took {_NUMBER} ms"),
    "fallback": ("fallback to native", r"ovtf_cluster_(\d+) fallback to native TF"),
    "end": ("_TIMING_PROFILE", rf"OPENVINO_TF_TIMING_PROFILE: OP_ID: (\d+) .*Lookup: {_NUMBER}"),
}
_OTHER_LINES = {
    "graph": ("TF graph to ", r"Dumping TF graph to \S*?[a-z]_(\d{4,})\.pbtxt"),
    "least_size": ("MIN_NONTRIVIAL_NODES set", rf"MIN_NONTRIVIAL_NODES set to {_NUMBER}"),
    "cost": ("Cluster with ID", r"Cluster with ID (\d+), num_nodes: \d+, costs"),
    "dynamic_shape": ("Dynamic to Static Flow", r"Busting cluster (\d+) due to Dynamic to Static"),
    "translated": ("nGraph graph to ", r"Dumping nGraph graph to \S*ovtf_cluster_(\d+)(?:_executable)?\.dot"),
}
_LINES = [(event, word, re.compile(text)) for event, (word, text) in (_CALL_LINES | _OTHER_LINES).items()]


@dataclass
class Calls:
    """The calls of one cluster, as encapsulate_op.cc logs them.

    On the CPU, a cluster's second and third calls are trials on TensorFlow: one to warm up, and one that is
    timed. If TensorFlow is faster, or after any error, the cluster stays on TensorFlow for good.
    """

    started: int = 0
    on_openvino: int = 0
    on_tensorflow: int = 0
    trials: int = 0
    compilations: list[Compilation] = field(default_factory=list)
    # Why the cluster was handed to TensorFlow for good.
    cause: str | None = None
    _previous: str = ""
    _has_just_compiled: bool = False
    _is_on_trial: bool = False
    _openvino_ms: int = 0
    _tensorflow_ms: int = 0

    @property
    def fell_back(self) -> bool:
        return bool(self.cause) or self.on_tensorflow > self.trials

    @property
    def is_unfinished(self) -> bool:
        """Return whether the log stops inside a call."""
        is_timed_trial = (
            self._previous == "fallback" and self._is_on_trial and self.trials < self.on_tensorflow
        )
        is_open = self.started > self.on_openvino + self.on_tensorflow
        return is_timed_trial or (is_open and self._previous not in ("end", "fallback"))

    def add(self, event: str, time_ms: int) -> None:
        if event == "start":
            self.started += 1
            self._has_just_compiled = False
        elif event == "compiled":
            self.compilations.append(Compilation())
            self._has_just_compiled = True
        elif event == "openvino_time":
            self._openvino_ms = time_ms
        elif event == "tensorflow_time":
            self._time_on_tensorflow(time_ms)
        elif event == "fallback":
            self._fall_back()
        elif event == "end":
            self.on_openvino += 1
            if self._has_just_compiled:
                self.compilations[-1] = Compilation(time_ms)
        self._previous = event

    def _time_on_tensorflow(self, time_ms: int) -> None:
        self._tensorflow_ms = time_ms
        if self._is_on_trial:
            self._is_on_trial = False
            self.trials += 1
            if time_ms < self._openvino_ms:
                self.cause = self._slower()

    def _fall_back(self) -> None:
        self.on_tensorflow += 1
        if self.cause or self._is_on_trial:
            return
        if self._previous == "openvino_time":
            self._is_on_trial = True
            self.trials += 1
        elif self._previous == "tensorflow_time":
            # The Grappler optimiser holds no trials: it compares each call with a time measured beforehand.
            self.cause = self._slower()
        elif self._previous == "compiling":
            self.cause = "OpenVINO could not translate or compile it"
        else:
            self.cause = "OpenVINO could not run it"

    def _slower(self) -> str:
        return f"OpenVINO was slower ({self._openvino_ms:,} ms against {self._tensorflow_ms:,} ms)"


def _kind_of(form: str) -> tuple[str, re.Pattern[str]] | None:
    """Return the event and the pattern of the lines of a form."""
    return next(((event, each) for event, word, each in _LINES if word in form and each.search(form)), None)


class OpenVinoLog:
    def __init__(self, files: Iterable[Source]) -> None:
        self.calls: dict[str, Calls] = defaultdict(Calls)
        # The least size of a cluster, by graph id.
        self.least_sizes: dict[str, int] = {}
        # Whether some clusters were ranked by cost, as the Grappler optimiser does.
        self.ranks_by_cost = False
        # Whether OPENVINO_TF_VLOG_LEVEL was on, so that every call is logged.
        self.is_verbose = False
        self.dropped_for_dynamic_shape: set[str] = set()
        self.translated: set[str] = set()
        self._graph_id = ""
        for file in possible_logs(files):
            self._read(file)
            # Any other log with calls is a copy, or another run's.
            if self.calls:
                break

    def _read(self, file: Source) -> None:
        for line, kind in classified_lines(file, [word.encode() for _, word, _ in _LINES], _kind_of):
            if kind and (match := kind[1].search(line)):
                self._add(kind[0], match)

    def _add(self, event: str, match: re.Match[str]) -> None:
        self.is_verbose |= event not in ("graph", "translated")
        if event in _CALL_LINES:
            self.calls[match[1]].add(event, int(match[2]) if match.lastindex == 2 else 0)
        elif event == "graph":
            if match[0].endswith("unmarked_0000.pbtxt"):
                self.calls.clear()  # A new run starts, in a log that was appended to.
                self.translated.clear()
            self._graph_id = match[1]
        elif event == "least_size":
            self.least_sizes[self._graph_id] = int(match[1])
        elif event == "cost":
            self.ranks_by_cost = True
        elif event == "dynamic_shape":
            self.dropped_for_dynamic_shape.add(match[1])
        else:
            self.translated.add(match[1])
