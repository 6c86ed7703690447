"""Everything that one run of a compiler left behind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.model.graph import Graph
from ngtf_viewer.words import some


class Reason(str, Enum):
    """Why a node is in no cluster."""

    UNSUPPORTED_OP = "unsupported_op"
    FAILED_CONFIRMATION = "failed_confirmation"
    FAILED_TYPE_CONSTRAINT = "failed_type_constraint"
    CLUSTER_TOO_SMALL = "cluster_too_small"
    FEED_OR_FETCH = "feed_or_fetch"
    VARIABLE = "variable"
    UNKNOWN = "unknown"


class Pass:
    """A graph at one point of compilation. It is read when first asked for."""

    def __init__(self, name: str, read: Callable[[], Graph]) -> None:
        self.name = name
        self._read = read

    @cached_property
    def _outcome(self) -> Graph | NgtfViewerError:
        try:
            return self._read()
        except NgtfViewerError as error:
            return error

    @property
    def graph(self) -> Graph:
        if isinstance(self._outcome, NgtfViewerError):
            raise self._outcome
        return self._outcome

    def try_graph(self, warn: Callable[[str], None]) -> Graph | None:
        """The graph, or None with a warning: a damaged file should not hide the others."""
        if isinstance(self._outcome, NgtfViewerError):
            warn(f"{self._outcome}; it is left out")
            return None
        return self._outcome


class Split(NamedTuple):
    """Two neighbouring clusters that did not merge, with the number of edges per reason."""

    source: str
    target: str
    reasons: dict[str, int]


class SplitEdge(NamedTuple):
    reason: str
    source: str
    target: str


class Failure(NamedTuple):
    message: str
    cluster: str | None = None
    node: str | None = None


@dataclass
class PlacementLog:
    """What the compiler itself said about one graph."""

    op_reasons: dict[str, list[Reason]] = field(default_factory=dict)
    node_reasons: dict[str, Reason] = field(default_factory=dict)
    splits: list[Split] = field(default_factory=list)
    split_edges: list[SplitEdge] = field(default_factory=list)


@dataclass
class ClusterFacts:
    """What is known about a cluster besides its members."""

    time_us: float | None = None
    node_times_us: dict[str, float] = field(default_factory=dict)
    compile_ms: int | None = None
    steady_ms: float | None = None
    calls: int = 0
    # What the cluster became inside the compiler.
    compiled: Pass | None = None


class ClusteringRules(NamedTuple):
    """Enough of a compiler's clustering to simulate it."""

    min_size: int
    uncounted_ops: frozenset[str]
    # Per op type, the inputs needed at compile time; negative positions count from the end.
    static_inputs: Mapping[str, tuple[int, ...]]
    # Ops that the compiler puts in itself and keeps on the host by design.
    variable_ops: frozenset[str] = frozenset()


@dataclass
class CompiledGraph:
    """One graph that the compiler worked on, such as initialisation or a training step."""

    id: str
    passes: list[Pass]
    # The pass that holds the final assignment to clusters.
    final: Pass
    # The user's own graph, and the compiler's snapshots of it.
    original: Pass | None = None
    prelude: list[Pass] = field(default_factory=list)
    # The pass that shows which nodes the compiler accepted, and at best how it grouped them, before
    # it dropped any.
    marks: Pass | None = None
    # False if the dump stops before the compiler has settled its clusters.
    settled: bool = True
    log: PlacementLog | None = None
    clusters: dict[str, ClusterFacts] = field(default_factory=dict)
    # Kernel names in the order they ran. Then the node of each kernel that should have run, by such a name.
    run_order: list[str] | None = None
    kernels: dict[str, str] = field(default_factory=dict)
    # What the graph is for, if the producer's naming shows that it is of no interest.
    setup: str | None = None

    @classmethod
    def of_one_pass(cls, graph_id: str, name: str, graph: Graph) -> "CompiledGraph":
        only = Pass(name, lambda: graph)
        return cls(graph_id, [only], only)

    def stages(self) -> list[Pass]:
        """The original graph, then every pass."""
        lead = [self.original] if self.original and self.original not in self.passes else []
        return lead + self.passes

    def find_pass(self, name: str) -> Pass:
        """By its name, or by a part of it that no other has."""
        named = {each.name: each for each in [*self.prelude, *self.stages()]}
        if self.original:
            named.setdefault("original", self.original)
        named |= {facts.compiled.name: facts.compiled for facts in self.clusters.values() if facts.compiled}
        fitting = [name] if name in named else [each for each in named if name in each]
        if len(fitting) != 1:
            raise NgtfViewerError(
                f"graph {self.id} has no pass {name!r}; it has {some(fitting or named, 20)}"
            )
        return named[fitting[0]]


@dataclass
class Dump:
    label: str
    producer: str
    graphs: list[CompiledGraph]
    # False for a compiler that only rewrites or fuses, where nothing is "left on the host".
    makes_clusters: bool = False
    rules: ClusteringRules | None = None
    failure: Failure | None = None
    disabled: bool = False
    # For each question that a fuller dump could answer, the setting to rerun with.
    switches: Mapping[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def find_graph(self, graph_id: str | None) -> CompiledGraph:
        """The graph with this id, leading zeros aside, or by default the last."""
        if graph_id is None:
            return self.graphs[-1]
        for graph in self.graphs:
            if graph.id.lstrip("0") == str(graph_id).lstrip("0"):
                return graph
        known = some((graph.id for graph in self.graphs), 20)
        raise NgtfViewerError(f"{self.label}: has no graph {graph_id!r}; it has {known}")

    def select_graphs(self, graph_id: str | None) -> list[CompiledGraph]:
        """The graph with this id, or by default all."""
        return self.graphs if graph_id is None else [self.find_graph(graph_id)]
