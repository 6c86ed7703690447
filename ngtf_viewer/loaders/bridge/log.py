"""The log of the nGraph bridge or of OpenVINO-TensorFlow, as plain facts."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders import failure_log
from ngtf_viewer.model import Reason, Split, SplitEdge

_HISTOGRAMS = {
    "not_supported": Reason.UNSUPPORTED_OP,
    "failed_confirmation": Reason.FAILED_CONFIRMATION,
    "failed_type_constraint": Reason.FAILED_TYPE_CONSTRAINT,
    "deassigned": Reason.CLUSTER_TOO_SMALL,
}
_SPLIT_WORDS = {
    "STATICINPUT": "the later one needs a value of the earlier one at compile time",
    "DEADNESS": "they run under different control-flow conditions",
    "PATHEXISTS": "another path between them leaves both, so merging would make a cycle",
    "BACKEND": "they run on different backends",
}
_NUMBER = r"(\d{1,18})"


@dataclass
class Block:
    """The summary of one graph."""

    graph_id: str | None = None
    node_count: int | None = None
    cluster_ids: set[str] = field(default_factory=set)
    op_reasons: dict[str, list[Reason]] = field(default_factory=dict)
    splits: list[Split] = field(default_factory=list)
    # Name, op and cluster.
    placements: list[tuple[str, str, str | None]] = field(default_factory=list)


@dataclass
class Details:
    """The verbose lines about one graph."""

    rejections: dict[str, Reason] = field(default_factory=dict)
    split_edges: dict[SplitEdge, None] = field(default_factory=dict)
    unsupported_ops: set[str] = field(default_factory=set)


@dataclass
class Timing:
    calls: int = 0
    compile_ms: int = 0
    steady_calls: int = 0
    steady_ms: int = 0


class BridgeLog:
    def __init__(self, keep_placements: bool) -> None:
        self.blocks: list[Block] = []
        # By graph id, or None where no line about a dumped file tells it.
        self.details: dict[str | None, Details] = {}
        self.timings: dict[str, Timing] = {}
        self.watch = failure_log.FailureWatch()
        self.disabled = False
        self.dumped: set[str] = set()
        # The last nodes translated and the last cluster started, up to a failure.
        self.translating: deque[str] = deque(maxlen=256)
        self.running: str | None = None
        self._open: Block | None = None
        self._graph_id: str | None = None
        # Per keyword: the pattern of its lines, and what to do with a match.
        readers: dict[str, tuple[str, Callable[[re.Match[str]], None]]] = {
            " graph to ": (r"Dumping \w+ graph to (\S*?([a-z_]+)_(\d{4}(?:_\d{4})?)\.pbtxt)", self._dumping),
            " sub-graph logs": (r"(New|Ending) sub-graph logs", self._boundary),
            "TF_SUMMARY: ": (r"(?:NGTF|OVTF)_SUMMARY: (.*)", self._summary),
            ": DEADNESS:": (r"(\d+)->(\d+): (DEADNESS:.*)", self._split),
            "NONCONTRACTION: ": (
                r"NONCONTRACTION: (DEADNESS|BACKEND|STATICINPUT|PATHEXISTS)(?: \(\w*\))?: "
                r"(\S+)<\w+>\[-?\d+\] -> (\S+)<\w+>\[",
                self._split_edge,
            ),
            " constraints: ": (r"not meet (type|confirmation) constraints: (\S+)", self._rejection),
            "_TIMING_PROFILE": (
                rf"Cluster: \w+_cluster_(\d+) .*Lookup: {_NUMBER} .*Execute: {_NUMBER}",
                self._timing,
            ),
            "Constructing op ": (r"Constructing op (\S+) which is", self._constructing),
            "Compute starting for": (r"Compute starting for cluster (\d+)", self._starting),
            "_CACHE_PROFILE": (r"_CACHE_PROFILE", self._compiled),
            " disabled": (r"will not run because \S+ is disabled|is available but disabled", self._disabling),
            "UNSUPPORTED (": (r"NONCONTRACTION: UNSUPPORTED \((\w+)\)", self._unsupported),
        }
        if keep_placements:
            readers["OP_placement:"] = (
                r"OP_placement:\s+(?:Host|nGraph\[(\d+)\])\s+(\S+) \((\S+)\)",
                self._placed,
            )
        self._readers = [(keyword, re.compile(pattern), read) for keyword, (pattern, read) in readers.items()]

    @property
    def is_the_bridges(self) -> bool:
        has_failed = "encapsulate" in self.watch.in_compiler
        return bool(self.blocks or self.dumped or self.timings or self.disabled or has_failed)

    def read(self, source: Source) -> None:
        # Most of a verbose log's NONCONTRACTION lines say nothing, and are best never looked at.
        wanted = [f"TION: {reason}" for reason in ("DEADNESS", "BACKEND", "STATICINPUT", "PATHEXISTS")]
        wanted += [keyword for keyword, _, _ in self._readers if keyword != "NONCONTRACTION: "]
        for line in lines_with(source, [*(each.encode() for each in wanted), *failure_log.KEYWORDS]):
            for keyword, pattern, read in self._readers:
                if keyword in line and (match := pattern.search(line)):
                    read(match)
                    break
            else:
                self.watch.read(line)

    def _block(self) -> Block:
        if self._open is None:
            self._open = Block(self._graph_id)
            self.blocks.append(self._open)
        return self._open

    def _dumping(self, match: re.Match[str]) -> None:
        self.dumped.add(match[1])
        before_clustering = match[2] in ("unmarked", "marked")
        self._graph_id = match[3] if before_clustering else None
        if self._open and not self._open.graph_id:
            self._open.graph_id = match[3]

    def _boundary(self, match: re.Match[str]) -> None:
        self._open = None

    def _summary(self, match: re.Match[str]) -> None:
        text = match[1]
        if (histogram := re.match(r"Op_(\w+):(.*)", text)) and histogram[1] in _HISTOGRAMS:
            block, reason = self._block(), _HISTOGRAMS[histogram[1]]
            for op in re.findall(r"([^\s,]+) -> \d", histogram[2]):
                block.op_reasons.setdefault(op, []).append(reason)
        elif count := re.match(rf"Number of nodes in the graph: {_NUMBER}", text):
            self._block().node_count = int(count[1]) - len(("_SOURCE", "_SINK"))
        elif cluster := re.match(r"Size of nGraph Cluster\[(\d+)\]", text):
            self._block().cluster_ids.add(cluster[1])

    def _split(self, match: re.Match[str]) -> None:
        counts = {reason: int(count) for reason, count in re.findall(rf"(\w+):{_NUMBER}", match[3])}
        reasons = {word: count for word, count in counts.items() if count}
        explanation = "; ".join(_SPLIT_WORDS.get(word, word) for word in reasons)
        self._block().splits.append(Split(match[1], match[2], reasons, explanation, "BACKEND" in reasons))

    def _details(self) -> Details:
        return self.details.setdefault(self._graph_id, Details())

    def _split_edge(self, match: re.Match[str]) -> None:
        self._details().split_edges[SplitEdge(*match.groups())] = None

    def _unsupported(self, match: re.Match[str]) -> None:
        self._details().unsupported_ops.add(match[1])

    def _rejection(self, match: re.Match[str]) -> None:
        failed = Reason.FAILED_TYPE_CONSTRAINT if match[1] == "type" else Reason.FAILED_CONFIRMATION
        self._details().rejections[match[2]] = failed

    def _timing(self, match: re.Match[str]) -> None:
        timing = self.timings.setdefault(match[1], Timing())
        compile_ms, execute_ms = int(match[2]), int(match[3])
        if timing.calls and not compile_ms:
            timing.steady_calls += 1
            timing.steady_ms += execute_ms
        timing.calls += 1
        timing.compile_ms += compile_ms

    def _constructing(self, match: re.Match[str]) -> None:
        if not self.watch.failure:
            self.translating.append(match[1])

    def _compiled(self, match: re.Match[str]) -> None:
        if not self.watch.failure:
            self.translating.clear()

    def _starting(self, match: re.Match[str]) -> None:
        if not self.watch.failure:
            self.running = match[1]

    def _disabling(self, match: re.Match[str]) -> None:
        self.disabled = True

    def _placed(self, match: re.Match[str]) -> None:
        if match[2] not in ("_SOURCE", "_SINK"):
            self._block().placements.append((match[2], match[3], match[1]))
