"""Cuts a float model and its quantised version into steps, each of which ends in a pair of tensors."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.skeleton import tensor_of
from ngtf_viewer.analysis.tensors.quantised import FLOAT16_LEAST, NARROW_TYPES
from ngtf_viewer.analysis.traversal import reachable, topological
from ngtf_viewer.model import Edge, Graph, Node, Role
from ngtf_viewer.model.tensors import Recorded, Weights


@dataclass
class Run:
    """One model, and what was recorded of it."""

    graph: Graph
    tensors: Mapping[str, Recorded]
    # By the output of the op that reads them.
    weights: Mapping[str, Weights] = field(default_factory=dict)
    # The outputs of the run that gave the inner tensors, where they differ from the script's.
    rerun: Mapping[str, Recorded] = field(default_factory=dict)
    # Whether the runtime quantises the weights of a float product that stands between conversions.
    requantises: bool = False

    @cached_property
    def writers(self) -> dict[str, Node]:
        """Each recorded tensor's node, in graph order."""
        found: dict[str, Node] = {}
        for node in topological(self.graph):
            for name in filter(self.tensors.__contains__, node.output_names):
                found.setdefault(name, node)
        return found

    @cached_property
    def _readers(self) -> dict[str, list[Node]]:
        return self.graph.consumers()

    def readers_of(self, tensor: str) -> list[Node]:
        return self._readers[self.writers[tensor].name] if tensor in self.writers else []

    def name_of(self, edge: Edge) -> str:
        node = self.graph.nodes.get(edge.source)
        return node.output_names[edge.port] if node and edge.port < len(node.output_names) else ""

    def behind(self, tensor: str, ends: Container[str]) -> tuple[list[Node], list[str]]:
        """Return the nodes that compute a tensor from the nearest of `ends`, last first, and those ends."""
        nodes = self.graph.nodes
        met: dict[str, None] = {}

        def sources(name: str) -> list[str]:
            edges = {edge: self.name_of(edge) for edge in nodes[name].data_inputs() if edge.source in nodes}
            met.update((each, None) for each in edges.values() if each in ends)
            return [edge.source for edge, each in edges.items() if each not in ends]

        return [nodes[name] for name in reachable([self.writers[tensor].name], sources)], list(met)

    def converted(self, tensor: str, taken: Container[str]) -> str:
        """Return the tensor after a conversion to a narrower type, if that is all that reads it."""
        readers = self.readers_of(tensor)
        if readers and all(self.graph.vocabulary.is_conversion_op(each.op) for each in readers):
            name = next(iter(readers[0].output_names), "")
            if name in self.writers and name not in taken and self.is_narrow(name):
                return name
        return tensor

    def is_quantised_into(self, tensor: str, taken: Container[str]) -> bool:
        """Whether a tensor is only quantised, and that value is one of `taken`."""
        after = self.converted(tensor, ())
        return after != tensor and bool(self.tensors[after].quantisation) and self.is_taken(after, taken)

    def is_taken(self, tensor: str, taken: Container[str]) -> bool:
        """Whether a tensor is one of `taken`, or is quantised and its conversion back is."""
        readers = self.readers_of(tensor) if self.tensors[tensor].quantisation else []
        back = (each.output_names[0] for each in readers if self.graph.vocabulary.is_conversion_op(each.op))
        return any(name in taken for name in (tensor, *back))

    def is_narrow(self, tensor: str) -> bool:
        recorded = self.tensors[tensor]
        return bool(recorded.quantisation) or recorded.load().dtype.name in NARROW_TYPES

    def weights_of(self, nodes: list[Node], suffix: str = "") -> Weights:
        names = (name + suffix for node in nodes for name in node.output_names)
        return next((self.weights[name] for name in names if name in self.weights), Weights())


class Step(NamedTuple):
    """The ops that compute one paired tensor from the nearest earlier ones.

    All names are the float model's.
    """

    tensor: str
    # The ops that compute it from `sources`, last first. Usually there is one.
    ops: list[Node]
    sources: list[str]
    # The quantised run's tensor, as its readers get it.
    partner: Recorded
    # Whether the quantised model rounds anything here. If not, the step only passes noise on.
    rounds: bool
    # The quantised run's tensors within the step, and the one that stores its result.
    inner: list[Recorded]
    stored: Recorded
    # The products among the ops, and the shape and figures of their weights.
    products: list[Node]
    weight_shape: tuple[int, ...]
    weights: Weights
    # Whether the runtime would quantise its weights again, unless its readers stay in float too.
    is_requantised: bool
    # The weights that a recurrent op applies to its own state.
    state_weights: Weights
    # What the script's own call gave, if that differs from `partner`.
    fused: Recorded | None

    @property
    def node(self) -> Node:
        """The op that is blamed for the step's noise: its first product, or else the op that ends it."""
        return self.products[0] if self.products else self.ops[-1]


def steps(exact: Run, narrow: Run, partners: Mapping[str, str]) -> list[Step]:
    """Return a step for each pair of tensors, in graph order."""
    pairs = {name: partners[name] for name in exact.writers if partners.get(name) in narrow.writers}
    taken = set(pairs.values())
    # A quantiser drops an activation that only clips. The op before it then answers for both.
    pairs = {name: partner for name, partner in pairs.items() if not narrow.is_quantised_into(partner, taken)}
    ends = set(pairs.values())
    found = []
    for name, partner in pairs.items():
        ours, sources = exact.behind(name, pairs)
        theirs, _ = narrow.behind(partner, ends)
        inner = [
            each
            for node in theirs
            for each in node.output_names
            if each in narrow.tensors and each != partner
        ]
        constants = [node for node in theirs if node.role is Role.CONSTANT]
        rounds = any(str(dtype) in NARROW_TYPES for node in constants for dtype in node.dtypes) or any(
            map(narrow.is_narrow, [partner, *inner])
        )
        is_conversion = narrow.graph.vocabulary.is_conversion_op
        stored = partner
        if rounds and not narrow.is_narrow(partner):
            # Its rounding comes after the paired tensor, or just before it if that is converted back.
            stored = partner = narrow.converted(partner, taken)
            ends.add(partner)
            if is_conversion(narrow.writers[partner].op) and not narrow.is_narrow(partner):
                stored = next(iter(inner), partner)
        ops = [node for node in ours if not exact.tensors.keys().isdisjoint(node.output_names)] or ours[:1]
        weights, state_weights = (
            _joined(exact.weights_of(ours, suffix), narrow.weights_of(theirs, suffix))
            for suffix in ("", "#state")
        )
        products = [node for node in ours if exact.graph.vocabulary.is_product_op(node.op)]
        found.append(
            Step(
                name,
                ops,
                sources,
                narrow.rerun.get(partner, narrow.tensors[partner]),
                rounds,
                [narrow.tensors[each] for each in inner],
                narrow.tensors[stored],
                products,
                max(map(_constant_shape, ours), key=len),
                weights._replace(step=weights.step or _step_of(constants)),
                bool(narrow.requantises and narrow.tensors[stored].quantisation and products),
                state_weights,
                narrow.tensors[partner] if partner in narrow.rerun else None,
            )
        )
    return found


def _joined(exact: Weights, narrow: Weights) -> Weights:
    return narrow._replace(largest=exact.largest, typical=exact.typical)


def _constant_shape(node: Node) -> tuple[int, ...]:
    dims = node.shapes[0].dims if node.role is Role.CONSTANT and node.shapes else None
    return tuple(each for each in dims or () if isinstance(each, int) and each > 0)


def _step_of(constants: list[Node]) -> float | None:
    """Return the weights' scale if the graph shows it: a single float that is named after them.

    For float16 it is the step between the smallest values.
    """
    weights = [node for node in constants if len(_constant_shape(node)) > 1]
    if weights and all(str(node.dtypes[0]) == "float16" for node in weights):
        return FLOAT16_LEAST
    stems = {node.name.rpartition("_")[0] for node in weights}
    for node in constants:
        tensor = tensor_of(node)
        is_named = node.name.rpartition("_")[0] in stems - {""}
        if is_named and tensor and len(tensor.values) == 1 and isinstance(tensor.values[0], float):
            return tensor.values[0]
    return None
