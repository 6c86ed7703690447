"""What a compiler says about where nodes run, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ngtf_viewer.words import plural


class Reason(str, Enum):
    """Why a node is in no cluster."""

    UNSUPPORTED_OP = "unsupported_op"
    FAILED_CONFIRMATION = "failed_confirmation"
    FAILED_TYPE_CONSTRAINT = "failed_type_constraint"
    CLUSTER_TOO_SMALL = "cluster_too_small"
    FEED_OR_FETCH = "feed_or_fetch"
    VARIABLE = "variable"
    CONTROL_FLOW = "control_flow"  # It steers a loop or a branch, which the host's executor does.
    SLOW_OP = "slow_op"  # The compiler can take it, but expects the host to be faster.
    EXCLUDED = "excluded"  # By a setting of the user's.
    CLUSTER_DROPPED = "cluster_dropped"  # For a reason other than its size.
    UNKNOWN = "unknown"
    NO_CLUSTER = "no_cluster"  # The user's map leaves it out, which says nothing of where it runs.
    NOT_LOADED = "not_loaded"
    GRAPH_BREAK = "graph_break"
    UNPLACED = "unplaced"  # The log names only some nodes, and not this one.


class HostReason(NamedTuple):
    """A reason's code, and in `detail` the producer's own words if it gave any.

    `inferred` marks a reason that the dump suggests but does not state.
    """

    code: Reason
    inferred: bool = False
    detail: str | None = None
    # One change that cures it for every op, where the loader knows one.
    remedy: str | None = None


class Split(NamedTuple):
    """Two neighbouring clusters that did not merge. `reasons` counts the edges per word of the log."""

    source: str
    target: str
    reasons: dict[str, int]
    explanation: str = ""
    # True if the two would stay apart whatever ops were supported, for a reason that the graph does not show.
    is_lasting: bool = False


class SplitEdge(NamedTuple):
    reason: str
    source: str
    target: str


class NotLoaded(NamedTuple):
    """A backend that the user asked for, and that the runtime went on without."""

    backend: str
    # The library that was missing.
    library: str | None = None
    cause: str | None = None
    # True if it did load, and was given up when a run failed.
    in_run: bool = False

    def __str__(self) -> str:
        ending = "failed in a run" if self.in_run else "did not load"
        return f"{self.backend} was asked for and {ending}" + (f": {self.cause}" if self.cause else "")


class StatedCount(NamedTuple):
    """What a backend says that it took, in its own numbers. They do not tell which nodes."""

    backend: str
    nodes: int | None = None
    total: int | None = None
    partitions: int | None = None
    is_all: bool = False

    def __str__(self) -> str:
        share = "every node" if self.is_all else "no node" if self.nodes == 0 else "part of the graph"
        if self.nodes is not None and self.total:
            share = f"{self.nodes:,} of {plural(self.total, 'node')}"
        elif self.nodes and not self.is_all:
            share = plural(self.nodes, "node")
        parts = f", in {plural(self.partitions, 'partition')}" if self.partitions else ""
        return f"{self.backend} took {share}{parts}"


@dataclass
class PlacementLog:
    """What the compiler itself said about one graph."""

    op_reasons: dict[str, list[Reason]] = field(default_factory=dict)
    node_reasons: dict[str, HostReason] = field(default_factory=dict)
    splits: list[Split] = field(default_factory=list)
    split_edges: list[SplitEdge] = field(default_factory=list)
    # The least size of a cluster in this graph, where the log states it.
    min_cluster_size: int | None = None
    # Why a backend refused a node that another backend took, or may have taken.
    refusals: dict[str, str] = field(default_factory=dict)
    counts: list[StatedCount] = field(default_factory=list)
    # Set if the log does not place every node: what it does say of the graph, as sentences.
    # Only the nodes in `node_reasons` are then known to be on the host.
    summary: str | None = None
    # With a summary: how many clusters ran, if the log shows that.
    partitions: int | None = None


class SizeGrowth(NamedTuple):
    """How the least size of a cluster grows with the graph."""

    # The least size starts as the number of accepted nodes divided by this.
    divisor: int
    # Applies if the largest cluster is over `divisor` times the mean one.
    factor_if_one_dominates: int
    # Applies otherwise, if the least size would be less than twice the mean cluster.
    divisor_if_few: int


class ClusteringRules(NamedTuple):
    """Enough of a compiler's clustering to simulate it."""

    min_size: int
    uncounted_ops: frozenset[str]
    # Per op type, the inputs needed at compile time; negative positions count from the end.
    static_inputs: Mapping[str, tuple[int, ...]]
    # Ops that the compiler puts in itself and keeps on the host by design.
    variable_ops: frozenset[str] = frozenset()
    growth: SizeGrowth | None = None
    # How many clusters are kept: the largest, or the costliest by the sum of their nodes' `cost_attribute`.
    max_clusters: int | None = None
    cost_attribute: str | None = None
    # Whether a cluster is all the accepted ops that can run before the host has to, connected or not.
    in_waves: bool = False
    # Whether a cluster is a connected part of an unbroken stretch of accepted ops, in depth-first order.
    in_stretches: bool = False
    # False if the compiler's way is none of these, so that nothing is predicted.
    is_simulated: bool = True

    def least_size(self, sizes: Sequence[int]) -> int:
        """Return how many counted ops a cluster needs, given the sizes of all before any is dropped."""
        if not self.growth or not sizes:
            return self.min_size
        least, mean = sum(sizes) // self.growth.divisor, sum(sizes) // len(sizes)
        if mean < max(sizes) // self.growth.divisor:
            least *= self.growth.factor_if_one_dominates
        elif least < 2 * mean:
            least //= self.growth.divisor_if_few
        return max(least, self.min_size)
