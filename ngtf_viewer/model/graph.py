"""One graph: its nodes, its functions and its entry points."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar, cast

from ngtf_viewer.model.evidence import Basis, Evidence
from ngtf_viewer.model.node import Edge, Node
from ngtf_viewer.model.values import Shape
from ngtf_viewer.model.vocabulary import Vocabulary

Derived = TypeVar("Derived")


class TensorSpec(NamedTuple):
    """An input or output of a signature. `edges` has several entries for a sparse or ragged tensor."""

    name: str
    dtype: str | None
    shape: Shape
    edges: tuple[Edge, ...] = ()


class Signature(NamedTuple):
    """One way to call a saved model."""

    name: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]


class Frame(NamedTuple):
    """One opened call: the calling node, the function, and the frame that the calling node is in."""

    call: str
    function: str
    parent: "Frame | None"


@dataclass
class Graph:
    """A dataflow graph, whose nodes are in file order, need not be sorted, and may form cycles.

    A function's body is a Graph whose edges may also name its `parameters`. Functions lie flat in the top
    graph's `functions`, however they nest.
    """

    nodes: dict[str, Node]
    functions: dict[str, "Graph"] = field(default_factory=dict)
    parameters: tuple[str, ...] = ()
    # What a function returns, and then control edges from the nodes that it runs for their side effects.
    results: tuple[Edge, ...] = ()
    # Per cluster id, the function that an encapsulating node runs.
    bodies: dict[str, "Graph"] = field(default_factory=dict)
    vocabulary: Vocabulary = Vocabulary()
    # The default one first. If there are any, only what the chosen one needs counts as the model.
    signatures: tuple[Signature, ...] = ()
    # The nodes that save or restore variables. What only they need is not part of the model.
    setup_nodes: tuple[str, ...] = ()
    # Functions that no node calls but that are shown as if called, by the name that the call gets.
    traced_functions: Mapping[str, str] = field(default_factory=dict)
    # Clusters that the user gave to nodes inside functions, by the names that those get when opened.
    clusters_in_calls: Mapping[str, str] = field(default_factory=dict)
    # Whether the clusters are the user's, so that a node outside them need not be on the host.
    has_given_clusters: bool = field(default=False, kw_only=True)
    # Where one node stands for all the calls of a line in a loop: each call, in order, as its node and the
    # positions of the calls that it reads. The nodes are then in the order of their first calls.
    calls: Sequence[tuple[str, tuple[int, ...]]] = field(default=(), kw_only=True, compare=False, repr=False)
    # In an opened graph, the frame of each node that came from a function.
    frames: Mapping[str, Frame] = field(default_factory=dict)
    # In a graph of instructions, the body of each fusion by the fusion's name. None in any other graph.
    fusion_bodies: Mapping[str, "Graph"] | None = None
    # Below FULL, some nodes may do the work of earlier ones that they cannot be traced to.
    fusion_evidence: Evidence = Evidence.FULL
    # How the loader found `origins`, if it traced every node. Nothing is then guessed from names.
    traced_by: Basis | None = None
    # The results of `once`. A changed copy starts without them.
    _derived: dict[object, object] = field(default_factory=dict, init=False, compare=False, repr=False)

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes.values())

    def once(self, derive: Callable[["Graph"], Derived]) -> Derived:
        """Return what a function derives from this graph, calling it only the first time.

        It is for a graph that no loader will change any more.
        """
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        return cast(Derived, self._derived[derive])

    def with_nodes(self, nodes: Iterable[Node]) -> "Graph":
        """Return a graph that has these nodes, and is otherwise like this one."""
        return replace(self, nodes={node.name: node for node in nodes})

    def with_functions(self) -> list["Graph"]:
        """Return this graph and the body of each of its functions."""
        return [self, *self.functions.values()]

    def label_of(self, name: str) -> str:
        node = self.nodes.get(name)
        return node.label if node else self.vocabulary.without_wrappers(name)

    def edge_count(self) -> int:
        return sum(len(node.inputs) for node in self)

    def consumers(self) -> dict[str, list[Node]]:
        """Return, for each name, the nodes that take it as an input, once per edge."""
        found: dict[str, list[Node]] = {name: [] for name in self.nodes}
        for node in self:
            for source, _ in node.inputs:
                if source not in found:
                    found[source] = []
                found[source].append(node)
        return found
