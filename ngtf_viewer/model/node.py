"""A node of a graph, and its edges."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import Enum
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

from ngtf_viewer.model.values import AttrValue, DType, Shape

if TYPE_CHECKING:
    from ngtf_viewer.model.graph import Graph

CONTROL = -1
# The op of the node that stands for a parameter of an opened loop, branch or lone function.
ARGUMENT = "argument"


class Role(str, Enum):
    """What a node is for. Loaders decide, so that analysis needs no op names."""

    COMPUTE = "compute"
    CONSTANT = "constant"
    VARIABLE = "variable"  # Holds state.
    VARIABLE_ACCESS = "variable access"  # Reads, assigns, saves or restores it.
    INPUT = "input"
    OUTPUT = "output"
    PLUMBING = "plumbing"  # Passes on its first input, or only orders other nodes.
    CALL = "call"  # Runs one function once, and passes on its results.
    CONTROL_FLOW = "control flow"  # Runs its functions as a loop, or as branches.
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


@dataclass
class Evaluation:
    """Gives each node inside a fused one a value. Nodes repeat in many bodies, so the values are cached."""

    # From a node without its name and data inputs, and the values of those inputs.
    compute: Callable[["Node", tuple[Any, ...]], Hashable]
    cache: dict[Any, Any] = field(default_factory=dict)


class FusedBody(NamedTuple):
    """The inside of a fused node. Bodies are most of a module, so one is read only when it is drawn."""

    # About how many nodes it has.
    size: int
    # Returns a new graph each time. Its parameters stand for the fused node's inputs.
    read: Callable[[], "Graph"]
    # From the values of its inputs, returns those of its nodes and of its result. Much quicker than `read`.
    evaluate: Callable[[Sequence[Hashable], Evaluation], tuple[list[Any], Any]]


@dataclass(slots=True)
class Node:
    """`name` is the node's identity: it is unique in its graph, and is what JSON and node maps hold."""

    name: str
    op: str
    inputs: tuple[Edge, ...] = ()
    role: Role = Role.COMPUTE
    attrs: Mapping[str, AttrValue] = field(default_factory=dict)
    device: str = ""
    # The shape and the element type of each output, as far as they are known.
    shapes: tuple[Shape, ...] = ()
    dtypes: tuple[DType, ...] = ()
    cluster: str | None = None
    # Whether the compiler accepted the node for clustering.
    marked: bool = False
    # Positions of the inputs whose values the compiler needs at compile time.
    static_inputs: tuple[int, ...] = ()
    # The functions that the node runs, and the position of the first input that they receive.
    calls: tuple[str, ...] = ()
    first_argument: int = 0
    # The node stands for all of `cluster`, whose body may be in the graph's `bodies`.
    encapsulates: bool = False
    # For a fused node: the op types that it says it took in, first to last.
    fused_ops: tuple[str, ...] | None = None
    # The earlier nodes whose work this one does, as the producer states them. A fused node has several,
    # and the instructions that one op was lowered to all have the same.
    origins: tuple[str, ...] = ()
    # The earlier node that this one's name was made from. Unlike `origins`, that is only a hint.
    named_after: str | None = None
    # The label, where it differs from the name.
    short_name: str | None = None
    # The user's line that made the node, as "model.py:23".
    source: str | None = None
    time_us: float | None = None
    run_order: int | None = None
    body: FusedBody | None = field(default=None, compare=False, repr=False)
    # The runtime's name for each output, where tensors are not named after their nodes.
    output_names: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def label(self) -> str:
        """The name as the model's author knows it. Two nodes may have the same."""
        return self.short_name or self.name

    @property
    def scope(self) -> tuple[str, ...]:
        """The scopes around the node, outermost first."""
        return tuple(self.label.split("/")[:-1])

    def data_inputs(self) -> list[Edge]:
        return [edge for edge in self.inputs if edge.port != CONTROL]

    def ops_done(self) -> tuple[str, ...]:
        """Return the ops that a fused node lists, or else the node's own."""
        return self.fused_ops or (self.op,)

    def values(self) -> tuple[Any, ...]:
        """Return all the fields, in the constructor's order."""
        return _node_values(self)

    def copy(self) -> "Node":
        """Return a shallow copy. This is several times faster than dataclasses.replace."""
        return Node(*_node_values(self))


_node_values = attrgetter(*(each.name for each in fields(Node)))
