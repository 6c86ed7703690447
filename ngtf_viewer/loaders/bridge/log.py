"""The log of the nGraph bridge or of OpenVINO-TensorFlow, as plain facts."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.log_lines import classified_lines
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders import failure_log
from ngtf_viewer.loaders.bridge import names
from ngtf_viewer.loaders.bridge.log_calls import CallLog
from ngtf_viewer.loaders.bridge.log_runs import RunFinder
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
_ANY_LINE = re.compile("")


@dataclass
class Block:
    """The summary of one graph."""

    graph_id: str | None = None
    node_count: int | None = None
    cluster_ids: set[str] = field(default_factory=set)
    op_reasons: dict[str, list[Reason]] = field(default_factory=dict)
    splits: list[Split] = field(default_factory=list)
    # The op and cluster of each node, by its name.
    placements: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    # Bridges up to 0.9 log only placements, with no line before or after a graph's.
    is_bounded: bool = False


@dataclass
class Details:
    """The verbose lines about one graph."""

    rejections: dict[str, Reason] = field(default_factory=dict)
    split_edges: dict[SplitEdge, None] = field(default_factory=dict)
    unsupported_ops: set[str] = field(default_factory=set)


class BridgeLog:
    def __init__(self, keep_placements: bool) -> None:
        self.blocks: list[Block] = []
        # By graph id, or None where no line about a dumped file tells it.
        self.details: dict[str | None, Details] = {}
        self.calls = CallLog()
        self.runs = RunFinder()
        # The least size of a cluster, by graph id or None.
        self.min_sizes: dict[str | None, set[int]] = {}
        # The time stamp of the first dumped pass.
        self.time = ""
        # What to warn of, and the errors of files that could not be read to their end.
        self.notes: list[str] = []
        self.damage: list[str] = []
        # Whether the bridge said that it left the last graph alone.
        self.skipped_last = False
        self.watch = failure_log.FailureWatch()
        self.disabled = False
        # The pass and graph id of each dumped file, in order.
        self.dumped: dict[tuple[str, str], None] = {}
        # The last nodes translated and the last cluster started, up to a failure.
        self.translating: deque[str] = deque(maxlen=256)
        self.running: str | None = None
        self._open: Block | None = None
        self._graph_id: str | None = None
        self._position = 0
        # Per keyword: the pattern of its lines, and what to do with a match.
        readers: dict[str, tuple[str, Callable[[re.Match[str]], None]]] = {
            " graph to ": (
                r"Dumping \w+ graph to (?:\S*/)?([a-z_]+)_(\d{4,}(?:_\d{4,})?)\.pbtxt",
                self._dumping,
            ),
            "cpu_feature_guard": (r"cpu_feature_guard", self._process_started),
            "CPU Frequency: ": (r"CPU Frequency: ", self._process_started),
            "MIN_NONTRIVIAL_NODES set": (rf"NODES set to {_NUMBER}", self._min_size),
            "NGraphEncapsulateOp: ": (r"Op: \d+ Name: ", self.calls.kernel_made),
            "Computed signature: ": (r"signature: ([\d,;]*)/", self.calls.signature),
            "Compute got inputs": (r"got inputs for cluster (\d+)", self.calls.got_inputs),
            "cache miss: ": (r"cache miss: \w+_cluster_(\d+)", self.calls.cache_miss),
            "Serializing graph": (r"tf_function_ngraph_cluster_(\d+)(?:_\d+)?\.json", self.calls.serialized),
            "already preprocessed": (r"graph is already preprocessed", self._skipping),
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
    def has_stderr(self) -> bool:
        """The summaries go to stdout, and all other lines to stderr."""
        has_failed = "encapsulate" in self.watch.in_compiler
        has_calls = self.calls.clusters or self.calls.is_verbose
        return bool(self.dumped or has_calls or self.min_sizes or self.disabled or has_failed)

    @property
    def is_the_bridges(self) -> bool:
        return bool(self.blocks) or self.has_stderr

    @property
    def unfinished_block(self) -> Block | None:
        is_open = self._open and self._open.is_bounded and not self.runs.is_interleaved
        return self._open if is_open else None

    def read(self, source: Source, skip: int = 0) -> None:
        """Read a file, but for the first `skip` of the lines that matter."""
        # Most of a verbose log's NONCONTRACTION lines say nothing, and are best never looked at.
        wanted = [f"TION: {reason}" for reason in ("DEADNESS", "BACKEND", "STATICINPUT", "PATHEXISTS")]
        wanted += [keyword for keyword, _, _ in self._readers if keyword != "NONCONTRACTION: "]
        keywords = [*(each.encode() for each in wanted), *failure_log.KEYWORDS]
        lines = enumerate(classified_lines(source, keywords, self._reader_of))
        try:
            for self._position, (line, (pattern, start, read)) in islice(lines, skip, None):
                if match := pattern.match(line, start):
                    read(match)
        except NgtfViewerError as error:
            self.damage.append(str(error))

    def _reader_of(self, form: str) -> tuple[re.Pattern[str], int, Callable[[re.Match[str]], None]]:
        """Return the pattern for the lines of a form, where it matches, and what to do with the match."""
        for keyword, pattern, read in self._readers:
            if keyword in form and (match := pattern.search(form)):
                return pattern, match.start(), read
        return _ANY_LINE, 0, lambda match: self.watch.read(match.string)

    def _block(self) -> Block:
        if self._open is None:
            self._open = Block(self._graph_id)
            self.blocks.append(self._open)
        return self._open

    def _dumping(self, match: re.Match[str]) -> None:
        name, graph_id = match.groups()
        if names.is_body(name):
            return
        if not self.dumped and (stamp := re.search(r"\d{4}-\d\d-\d\d [\d:.]+", match.string)):
            self.time = stamp[0]
        self.dumped[name, graph_id] = None
        self.runs.dumped(self._position, name, graph_id)
        self.calls.running.clear()
        self.skipped_last = False
        self._graph_id = graph_id if name in ("unmarked", "marked") else None
        if self._open and not self._open.graph_id:
            self._open.graph_id = graph_id
        if self._open and not self._open.is_bounded and name == "declustered":
            self._open = None

    def _process_started(self, match: re.Match[str]) -> None:
        self.runs.process_started(self._position)
        self.watch.read(match.string)

    def _min_size(self, match: re.Match[str]) -> None:
        _, graph_id = next(reversed(self.dumped), (None, None))
        self.min_sizes.setdefault(graph_id, set()).add(int(match[1]))

    def _boundary(self, match: re.Match[str]) -> None:
        self._open = None
        if match[1] == "New":
            self._block().is_bounded = True

    def _summary(self, match: re.Match[str]) -> None:
        text = match[1]
        if match[0].startswith("OVTF") and text.startswith("Number of nodes"):
            self._block().is_bounded = True  # It logs the end of a summary, but not the start.
        if (histogram := re.match(r"Op_(\w+):(.*)", text)) and histogram[1] in _HISTOGRAMS:
            block, reason = self._block(), _HISTOGRAMS[histogram[1]]
            for op in re.findall(r"([^\s,]+) -> \d", histogram[2]):
                block.op_reasons.setdefault(op, []).append(reason)
        elif count := re.match(rf"Number of nodes in the graph: {_NUMBER}", text):
            self._block().node_count = int(count[1]) - len(("_SOURCE", "_SINK"))
        elif cluster := re.match(r"Size of nGraph Cluster\[(\d+)\]", text):
            self._block().cluster_ids.add(cluster[1])
            self.runs.summarised(self._position, cluster[1])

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
        self.calls.finished(match)
        self.runs.called()

    def _constructing(self, match: re.Match[str]) -> None:
        if not self.watch.failure:
            self.translating.append(match[1])

    def _compiled(self, match: re.Match[str]) -> None:
        if not self.watch.failure:
            self.translating.clear()

    def _starting(self, match: re.Match[str]) -> None:
        self.calls.started(match[1])
        if not self.watch.failure:
            self.running = match[1]

    def _disabling(self, match: re.Match[str]) -> None:
        self.disabled = self.skipped_last = True

    def _skipping(self, match: re.Match[str]) -> None:
        self.skipped_last = True

    def _placed(self, match: re.Match[str]) -> None:
        cluster, name, op = match.groups()
        block = self._block()
        if block.placements and not block.is_bounded and block.node_count is None:
            # Host nodes come first, so one after a cluster's starts a graph, as does a name seen before.
            _, last_cluster = next(reversed(block.placements.values()))
            if name in block.placements or (cluster is None and last_cluster is not None):
                self._open = None
        self._block().placements[name] = (op, cluster)
