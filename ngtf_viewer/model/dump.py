"""Everything that one run of a compiler left behind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.model.graph import Graph
from ngtf_viewer.model.placement import ClusteringRules, PlacementLog
from ngtf_viewer.model.provenance import Kernel
from ngtf_viewer.words import some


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
        """Return the graph, or warn and return None, since a damaged file should not hide the others."""
        if isinstance(self._outcome, NgtfViewerError):
            warn(f"{self._outcome}; it is left out")
            return None
        return self._outcome


class Failure(NamedTuple):
    message: str
    cluster: str | None = None
    node: str | None = None


@dataclass
class ClusterFacts:
    """What is known about a cluster besides its members."""

    # What runs the cluster, where one graph can have several kinds.
    backend: str | None = None
    time_us: float | None = None
    compile_ms: int | None = None
    steady_ms: float | None = None
    calls: int = 0
    # The graph that the cluster was compiled to. The origins of its nodes are the cluster's members.
    compiled: Pass | None = None
    # What ran in the end. The origins of a kernel are members too, or none if they cannot be told.
    kernels: list[Kernel] = field(default_factory=list)
    # The members that may have work in kernels that do not name them, so that their time is unknown.
    partly_timed: set[str] = field(default_factory=set)


@dataclass
class CompiledGraph:
    """One graph that the compiler worked on, such as initialisation or a training step."""

    id: str
    passes: list[Pass]
    # The pass that holds the final assignment to clusters.
    final: Pass
    # The user's own graph.
    original: Pass | None = None
    # The compiler's copies of the user's whole graph, from before it was pruned to this one.
    snapshots: list[Pass] = field(default_factory=list)
    # The pass that shows which nodes the compiler accepted, and at best how it grouped them, before
    # it dropped any.
    marking_pass: Pass | None = None
    # The passes to go through when tracing the user's nodes, where one leap to `final` would lose them.
    waypoints: list[Pass] = field(default_factory=list)
    # False if the dump stops before the compiler has settled its clusters.
    settled: bool = True
    log: PlacementLog | None = None
    clusters: dict[str, ClusterFacts] = field(default_factory=dict)
    # Kernel names in the order they ran.
    run_order: list[str] | None = None
    # The node of each kernel that should have run, by the name that `run_order` would give it.
    expected_kernels: dict[str, str] = field(default_factory=dict)
    # What the graph is for, if the producer's naming shows that it is of no interest.
    setup: str | None = None

    @classmethod
    def of_one_pass(cls, graph_id: str, name: str, graph: Graph) -> "CompiledGraph":
        only = Pass(name, lambda: graph)
        return cls(graph_id, [only], only)

    def original_and_passes(self) -> list[Pass]:
        """Return the original graph if it is not a pass itself, then every pass."""
        lead = [self.original] if self.original and self.original not in self.passes else []
        return lead + self.passes

    def find_pass(self, name: str) -> Pass:
        """Find a pass by its name, or by a part of it that no other has."""
        named = {each.name: each for each in [*self.snapshots, *self.original_and_passes()]}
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
class DumpContents:
    label: str
    producer: str
    graphs: list[CompiledGraph]
    # False for a compiler that only rewrites or fuses, where nothing is "left on the host".
    makes_clusters: bool = False
    rules: ClusteringRules | None = None
    failure: Failure | None = None
    disabled: bool = False
    # What the producer's users call it, as in "The compiler was disabled".
    noun: str = "compiler"
    # For each question that a fuller dump could answer, the setting to rerun with.
    switches: Mapping[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def find_graph(self, graph_id: str | None) -> CompiledGraph:
        """Find the graph with this id, leading zeros aside, or by default the last."""
        if graph_id is None:
            return self.graphs[-1]
        for graph in self.graphs:
            if graph.id.lstrip("0") == str(graph_id).lstrip("0"):
                return graph
        known = some((graph.id for graph in self.graphs), 20)
        raise NgtfViewerError(f"{self.label}: has no graph {graph_id!r}; it has {known}")

    def select_graphs(self, graph_id: str | None) -> list[CompiledGraph]:
        """Return the graph with this id, or by default all."""
        return self.graphs if graph_id is None else [self.find_graph(graph_id)]
