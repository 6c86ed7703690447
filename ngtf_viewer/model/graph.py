"""One graph: its nodes, edges and functions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum
from operator import attrgetter
from typing import NamedTuple

from ngtf_viewer.model.values import AttrValue, Shape

CONTROL = -1


class Role(str, Enum):
    """What a node is for. Loaders decide, so that analysis needs no op names."""

    COMPUTE = "compute"
    CONSTANT = "constant"
    VARIABLE = "variable"  # Holds state.
    VARIABLE_ACCESS = "variable access"  # Reads, assigns, saves or restores it.
    INPUT = "input"
    OUTPUT = "output"
    PLUMBING = "plumbing"  # Passes on its first input, or only orders other nodes.
    SWITCH = "switch"
    MERGE = "merge"
    LOOP = "loop"  # Enters, tests or leaves a loop.
    LOOP_BACK = "loop back"  # Its outgoing edges close a loop.
    LAUNCHER = "launcher"  # Helps to start a compiled cluster, and passes on its first input.
    MISSING = "missing"  # Stands in for an input that names no node.


class Edge(NamedTuple):
    """An input of a node: output `port` of node `source`, or CONTROL for an ordering alone."""

    source: str
    port: int = 0

    def __str__(self) -> str:
        if self.port == CONTROL:
            return f"^{self.source}"
        return f"{self.source}:{self.port}" if self.port else self.source


@dataclass(slots=True)
class Node:
    name: str
    op: str
    inputs: tuple[Edge, ...] = ()
    role: Role = Role.COMPUTE
    attrs: Mapping[str, AttrValue] = field(default_factory=dict)
    device: str = ""
    shapes: tuple[Shape, ...] = ()
    cluster: str | None = None
    marked: bool = False
    # Positions of the inputs whose values the compiler needs at compile time.
    static_inputs: tuple[int, ...] = ()
    # The functions that the node runs, and the position of the first input that they receive.
    calls: tuple[str, ...] = ()
    first_argument: int = 0
    # The node stands for all of `cluster`, whose body may be in the graph's `bodies`.
    encapsulates: bool = False
    # For a fused node: the op types that it says it took in, first to last, and their names if given.
    fused_ops: tuple[str, ...] | None = None
    absorbed: tuple[str, ...] = ()
    # The user's node that this one was made from, where the producer's naming tells.
    origin: str | None = None
    # The part of the name that lasts, where the producer renumbers names between passes.
    stem: str | None = None
    time_us: float | None = None
    run_order: int | None = None

    def data_inputs(self) -> list[Edge]:
        return [edge for edge in self.inputs if edge.port != CONTROL]

    def ops_done(self) -> tuple[str, ...]:
        """The ops that a fused node lists, or else the node's own."""
        return self.fused_ops or (self.op,)

    def copy(self) -> "Node":
        """Several times faster than dataclasses.replace."""
        return Node(*_node_values(self))


_node_values = attrgetter(*(each.name for each in fields(Node)))


@dataclass
class Graph:
    """Nodes are in file order, which need not be topological, and may form cycles.

    A function's body is a Graph whose edges may also name its `parameters`. Functions lie flat in the
    top graph's `functions`, however they nest.
    """

    nodes: dict[str, Node]
    functions: dict[str, "Graph"] = field(default_factory=dict)
    parameters: tuple[str, ...] = ()
    results: tuple[Edge, ...] = ()
    # Per cluster id, the function that an encapsulating node runs.
    bodies: dict[str, "Graph"] = field(default_factory=dict)

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes.values())

    def edge_count(self) -> int:
        return sum(len(node.inputs) for node in self)

    def consumers(self) -> dict[str, list[Node]]:
        """For each name, the nodes that take it as an input, once per edge."""
        found: dict[str, list[Node]] = {name: [] for name in self.nodes}
        for node in self:
            for edge in node.inputs:
                found.setdefault(edge.source, []).append(node)
        return found
