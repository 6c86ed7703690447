"""Everything that one run of a compiler left behind."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.model.breaks import Break
from ngtf_viewer.model.code_lines import CodeLine
from ngtf_viewer.model.costs import Memory
from ngtf_viewer.model.evidence import Basis, Evidence
from ngtf_viewer.model.execution import Compilation, Failure, Ran, RunRecord, Timing
from ngtf_viewer.model.graph import Graph
from ngtf_viewer.model.placement import ClusteringRules, NotLoaded, PlacementLog
from ngtf_viewer.model.problems import CollectsProblems
from ngtf_viewer.model.provenance import Kernel
from ngtf_viewer.model.remarks import Remark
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


@dataclass
class ClusterFacts:
    """What is known about a cluster besides its members."""

    # What runs the cluster, where one graph can have several kinds.
    backend: str | None = None
    ran: Ran = Ran.UNKNOWN
    # If the host did some or all of its work, how, as in "fell back to the host in 19 of 20 calls". A cluster
    # that did not run only because the run never reached it has not fallen back.
    fallback: str | None = None
    # None if the dump does not show them.
    compilations: list[Compilation] | None = None
    # The user's function that the cluster is, if it is a whole one. Its compilations count under that name.
    function: str | None = None
    # The mean per run, and the number of runs that a profile of its kernels shows.
    time_us: float | None = None
    profiled_runs: int = 0
    compile_ms: int | None = None
    steady_ms: float | None = None
    calls: int = 0
    # The graph that the cluster was compiled to. The origins of its nodes are the cluster's members.
    compiled: Pass | None = None
    # The compiler's passes over the cluster after it was lowered. The last is `compiled`.
    passes: list[Pass] = field(default_factory=list)
    # The id of the module that those are passes over.
    module: str | None = None
    memory: Memory | None = None
    # The number of devices that each run it. Costs, memory and times are those of one.
    device_count: int = 1
    # What ran in the end. The origins of a kernel are members too, or none if they cannot be told.
    kernels: list[Kernel] = field(default_factory=list)
    # The members that may have work in kernels that do not name them, so that their time is unknown.
    partly_timed: set[str] = field(default_factory=set)
    # FULL if `kernels` are all that run and name all their ops, so that a member in none has no kernel.
    kernel_evidence: Evidence = Evidence.NONE
    # How its members are known.
    basis: Basis = Basis.STATED
    # Kernel count per recomputed node.
    recomputed: Mapping[str, int] = field(default_factory=dict)
    # For each member, all the user's lines on its call stack, as "model.py:23".
    calling_lines: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


class GraphKind(Enum):
    """What a compiler did with a graph."""

    MODEL = "model"  # The dump has one graph alone, with nothing before or after it.
    REWRITTEN = "rewritten"  # Fused and simplified, with no accelerator asked to run it.
    PARTITIONED = "partitioned"  # Divided between clusters and the host.
    FUNCTION = "function"  # Compiled whole, as one cluster.
    TRACED = "traced"  # A function of Python's, which its breaks cut into clusters.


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
    kind: GraphKind = GraphKind.REWRITTEN
    # PARTIAL if the dump stops before the clusters are final. NONE if it has no run that placed the nodes.
    placement_evidence: Evidence = Evidence.FULL
    # FULL if every kernel that ran has its time, on the host too.
    time_evidence: Evidence = Evidence.NONE
    timing: Timing | None = None
    # Whether the dump shows a run that asked for no accelerator, so that the host is where every op belongs.
    is_host_run: bool = False
    # False if the runtime fused ops later, in a way that the dump does not show.
    has_final_ops: bool = True
    log: PlacementLog | None = None
    not_loaded: list[NotLoaded] = field(default_factory=list)
    # The rules that applied to this graph, where the dump shows more than the producer's usual ones.
    rules: ClusteringRules | None = None
    clusters: dict[str, ClusterFacts] = field(default_factory=dict)
    # Timed kernels that the dump does not trace to any node, such as a delegate's own.
    loose_kernels: list[Kernel] = field(default_factory=list)
    # Kernel names in the order they ran.
    run_order: list[str] | None = None
    # The node of each kernel that should have run, by the name that `run_order` would give it.
    expected_kernels: dict[str, str] = field(default_factory=dict)
    # The name of the user's function, or another that lasts from run to run, as `id` may not.
    name: str | None = None
    # What the graph is for, if the producer's naming shows that it is of no interest.
    setup: str | None = None
    # The process that compiled it, in words, if the dump is of several.
    process: str | None = None
    # Whether it is one call of a library function, made outside any function that is compiled.
    is_eager: bool = False
    remarks: list[Remark] = field(default_factory=list)
    # For nodes of the final pass, why the loader infers that they missed a usual fusion.
    not_fused: Mapping[str, str] = field(default_factory=dict)
    # Other parts of the model that may have run, and whose placement the dump does not show.
    unplaced_parts: tuple[str, ...] = ()
    # The loops and branches that count as one op, since the dump does not show where their bodies ran.
    closed_bodies: tuple[str, ...] = ()
    # Questions that only the loader knows to be open, each with its key in the producer's `switches`.
    unanswered: Mapping[str, str] = field(default_factory=dict)
    # Whether the user's ops are known only from the kernels that they ended up in.
    is_from_kernels: bool = False
    # Returns the graph as its kernels alone would show it, to compare with one that is known only so.
    from_kernels: "Callable[[], CompiledGraph] | None" = None
    breaks: list[Break] = field(default_factory=list)
    # Whether code runs around the clusters whose ops the dump does not show, so that coverage is unknown.
    has_eager_code: bool = False
    # Each function whose compilation failed without ending the run, as a clause.
    not_compiled: list[str] = field(default_factory=list)
    # Whether layers are inferred, so that one without weights of its own may be missing.
    has_inferred_layers: bool = False
    # Whether it is only the part of its function that had to be compiled again.
    is_part: bool = False
    # The time to compile all of it, where that is more than its clusters' together.
    compile_ms: float | None = None
    # The compilations of functions that span clusters, by each one's name, if it had several.
    compilations: Mapping[str, list[Compilation]] = field(default_factory=dict)
    # Returns the paths and texts behind the "model.py:23" of its nodes, kernels and breaks, and maybe more.
    code_lines: Callable[[], Iterable[CodeLine]] = tuple

    @classmethod
    def of_one_pass(cls, graph_id: str, name: str, graph: Graph) -> "CompiledGraph":
        only = Pass(name, lambda: graph)
        return cls(graph_id, [only], only)

    @property
    def quantised_products(self) -> int:
        return sum(each.quantised_products for each in self.remarks)

    @property
    def title(self) -> str:
        name = " in ".join(filter(None, [self.name, self.process]))
        return f"{self.id} ({name})" if name and name != self.id else self.id

    @property
    def settled(self) -> bool:
        """Whether the dump shows the final clusters."""
        return self.placement_evidence is Evidence.FULL

    @property
    def is_summarised(self) -> bool:
        """Whether its log tells something of the whole, but not where each node runs."""
        return bool(self.log and self.log.summary)

    @property
    def makes_clusters(self) -> bool:
        """Whether an accelerator was asked to run it, so that a node in no cluster was left on the host."""
        return self.kind in (GraphKind.PARTITIONED, GraphKind.FUNCTION, GraphKind.TRACED)

    @property
    def whole_function(self) -> ClusterFacts | None:
        """The one cluster, if the graph is a function that was compiled whole."""
        return next(iter(self.clusters.values())) if self.kind is GraphKind.FUNCTION else None

    @property
    def function_passes(self) -> list[Pass]:
        """The passes over the instructions of a function that was compiled whole."""
        return self.whole_function.passes if self.whole_function else []

    def original_and_passes(self) -> list[Pass]:
        """Return the original graph if it is not a pass itself, then every pass."""
        lead = [self.original] if self.original and self.original not in self.passes else []
        return lead + self.passes

    def module_passes(self) -> dict[str, tuple[str, Pass]]:
        """Return each cluster's own passes by name, which starts with the cluster if several have some."""
        owners = {id: facts.passes for id, facts in self.clusters.items() if facts.passes}
        return {
            f"{id}/{each.name}" if len(owners) > 1 else each.name: (id, each)
            for id, passes in owners.items()
            for each in passes
        }

    def find_pass(self, name: str) -> Pass:
        """Find a pass by its name, or by a part of it that no other has."""
        named = {each.name: each for each in [*self.snapshots, *self.original_and_passes()]}
        if self.original:
            named.setdefault("original", self.original)
        inner = (facts.compiled for facts in self.clusters.values() if not facts.passes)
        named |= {each.name: each for each in inner if each}
        named |= {name: each for name, (_, each) in self.module_passes().items()}
        if name not in named and name in self.clusters and self.clusters[name].passes:
            return self.clusters[name].passes[-1]
        # A cluster's id may have a slash of its own.
        cluster = next((id for id in self.clusters if name.startswith(f"{id}/")), "")
        own = name[len(cluster) + 1 :]
        if own and cluster in self.clusters:
            named = {f"{cluster}/{each.name}": each for each in self.clusters[cluster].passes}
        part = own if own and cluster in self.clusters else name
        fitting = [name] if name in named else [each for each in named if part in each]
        if len(fitting) > 1:
            raise NgtfViewerError(
                f"graph {self.id} has several passes {name!r}; name one of {some(fitting, 20)}"
            )
        if not fitting:
            raise NgtfViewerError(f"graph {self.id} has no pass {name!r}; it has {some(named, 20)}")
        return named[fitting[0]]


@dataclass
class DumpContents(CollectsProblems):
    label: str
    producer: str
    graphs: list[CompiledGraph]
    rules: ClusteringRules | None = None
    failure: Failure | None = None
    record: RunRecord | None = None
    # What is missing, cut or from another run, each as a clause. A dump with a gap passes no gate.
    gaps: list[str] = field(default_factory=list)
    # How processes that should have compiled the same differ, each as a clause.
    disagreements: list[str] = field(default_factory=list)
    # Whether a cluster can run on the host without any error.
    can_fall_back: bool = True
    # Whether the compiler's log is there. None for a lone graph, which is not the dump of a run.
    has_log: bool | None = None
    disabled: bool = False
    # What the producer's users call it, as in "The compiler was disabled".
    noun: str = "compiler"
    # For each question that a fuller dump could answer, the setting to rerun with.
    switches: Mapping[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def makes_clusters(self) -> bool:
        return any(each.makes_clusters for each in self.graphs)

    @property
    def not_loaded(self) -> list[NotLoaded]:
        """The backends that any graph had to do without. A dump with one passes no gate."""
        return list({each.backend: each for graph in self.graphs for each in graph.not_loaded}.values())

    @property
    def given_up(self) -> list[str]:
        """What the compiler has stopped compiling, each as a clause. A dump with any passes no gate."""
        stated = (pair for graph in self.graphs for pair in graph.compilations.items())
        names = (name for name, own in stated if any(each.is_last_allowed for each in own))
        limits = [
            f"{each} reached the recompile limit, and now runs eagerly for any new input" for each in names
        ]
        return list(dict.fromkeys([*limits, *(each for graph in self.graphs for each in graph.not_compiled)]))

    def select_graphs(self, wanted: str | None) -> list[CompiledGraph]:
        """Return the graph with this id, leading zeros aside, or those with this name. By default, all."""
        if wanted is None:
            return self.graphs
        text = str(wanted)
        named = [graph for graph in self.graphs if graph.name and text in graph.name]
        found = (
            [graph for graph in self.graphs if graph.id.lstrip("0") == text.lstrip("0")][:1]
            or [graph for graph in named if graph.name == text]
            or (named if len({graph.name for graph in named}) == 1 and not text.isdigit() else [])
        )
        if not found:
            # Graphs of no interest may be many, so they come last.
            graphs = sorted(named or self.graphs, key=lambda graph: bool(graph.setup))
            known = some((graph.title for graph in graphs), 20)
            raise NgtfViewerError(f"{self.label}: has no graph {wanted!r}; it has {known}")
        return found
