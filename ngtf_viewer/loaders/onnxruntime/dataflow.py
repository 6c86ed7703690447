"""What the values in a model depend on, and which of them are equal."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from ngtf_viewer.analysis.traversal import sources_first
from ngtf_viewer.loaders.common_ops import is_product_op
from ngtf_viewer.loaders.onnxruntime.ops import CARRIERS, LAYOUTS
from ngtf_viewer.model import ARGUMENT, Edge, Graph, Node, Role, Tensor

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


def in_order(graph: Graph) -> list[Node]:
    """Return each node after its inputs. The runtime accepts a file in any order.

    A damaged file may have cycles. The nodes that close them are returned without those edges.
    """
    order: dict[str, Node] = {}
    for node in _depth_first(graph, graph, lambda node: iter(node.inputs)):
        inputs = tuple([edge for edge in node.inputs if edge.source in order])
        order[node.name] = node if len(inputs) == len(node.inputs) else replace(node, inputs=inputs)
    return list(order.values())


def in_running_order(graph: Graph) -> list[Node]:
    """Return the nodes as the runtime sorts them: depth first from the last, with later inputs first."""
    places = {name: place for place, name in enumerate(graph.nodes)}
    used = {edge.source for node in graph if node.role is not Role.OUTPUT for edge in node.inputs}
    ends = [node for node in graph if node.name not in used and node.role is not Role.OUTPUT]
    return _depth_first(
        graph, ends[::-1], lambda node: iter(sorted(node.inputs, key=lambda e: -places.get(e.source, 0)))
    )


def _depth_first(
    graph: Graph, starts: Iterable[Node], inputs: Callable[[Node], Iterator[Edge]]
) -> list[Node]:
    def sources(name: str) -> Iterator[str]:
        return (source for source, _ in inputs(graph.nodes[name]) if source in graph.nodes)

    return [graph.nodes[name] for name in sources_first((node.name for node in starts), sources)]


def constant_nodes(graph: Graph) -> set[str]:
    """Return the nodes whose values follow from constants alone."""
    found: set[str] = set()
    for node in graph:
        if node.role is Role.CONSTANT or (node.inputs and all(edge.source in found for edge in node.inputs)):
            found.add(node.name)
    return found


class Dataflow:
    def __init__(self, graph: Graph) -> None:
        self.order = in_order(graph)
        self.nodes = {node.name: node for node in self.order}
        self.positions = {name: at for at, name in enumerate(self.nodes)}
        self.consumers = Graph(self.nodes).consumers()
        # The nodes that depend on the values of the model's inputs, and not only on their shapes.
        self.varying: set[str] = set()
        # Those, and the other nodes that a fusion can take in. The rest fold into constants and attributes.
        self.fusible: set[str] = set()
        # For each node, the first with the same op and inputs. The runtime merges those.
        self.twins: dict[str, str] = {}
        # For each node, the twin of the nearest node upstream that does more than carry a value.
        self.roots: dict[str, str] = {}
        # The nodes that give a quantiser's result, perhaps in another layout.
        self.quantised: set[str] = set()
        first: dict[object, str] = {}
        constants = constant_nodes(Graph(self.nodes))
        for node in self.order:
            name, sources = node.name, [source for source, _ in node.inputs]
            if node.role is Role.INPUT or node.op == ARGUMENT or node.op.startswith("Random"):
                self.twins[name] = name
                self.varying.add(name)
            else:
                self.twins[name] = first.setdefault(self._key(node), name)
            if node.op not in ("Shape", "Size"):
                if not self.varying.isdisjoint(sources):
                    self.varying.add(name)
                if not self.fusible.isdisjoint(sources) or self._reads_weights(node):
                    self.fusible.add(name)
            # A product of weights that are tiled to the batch, as learned queries are, runs like any other.
            is_work = name not in constants and (is_product_op(node.op) or node.op == "DynamicQuantizeLinear")
            if name in self.varying or is_work:
                self.fusible.add(name)
            carried = self.roots.get(sources[0]) if sources and node.op in CARRIERS else None
            self.roots[name] = carried or self.twins[name]
            if node.op == "QuantizeLinear" or (
                node.op in LAYOUTS and self.quantised.intersection(sources[:1])
            ):
                self.quantised.add(name)

    def _key(self, node: Node) -> object:
        if node.role is Role.CONSTANT:
            value = node.attrs.get("value")
            # Equal values may be stored in different ways, and so have different checksums.
            if isinstance(value, Tensor) and value.values:
                return value.dtype, value.shape, value.values
            return tuple(node.attrs.items())
        inputs = tuple([(self.twins.get(source, source), port) for source, port in node.inputs])
        if node.op == "Identity" and inputs and node.inputs[0].source in self.nodes:
            source = self.nodes[node.inputs[0].source]
            if source.role is Role.CONSTANT:
                return self._key(source)
        return node.op, tuple(node.attrs.items()), inputs

    def _reads_weights(self, node: Node) -> bool:
        """Whether a node dequantises weights or looks up an embedding."""
        if node.op != "Gather" or len(node.inputs) < 2:
            return node.op == "DequantizeLinear"
        table = self.constant(node.inputs[0].source)
        return table is not None and "float" in str(table.dtype) and not self.constant(node.inputs[1].source)

    def constant(self, name: str) -> Tensor | None:
        node = self.nodes.get(self.twins.get(name, name))
        value = node.attrs.get("value") if node and node.role is Role.CONSTANT else None
        return value if isinstance(value, Tensor) else None

    def does_nothing(self, node: Node) -> bool:
        """Whether a node surely gives its input, as when it adds 0."""
        if node.op not in _NEUTRAL:
            return node.op == "Dropout"
        operands = node.inputs[1:] if node.op in ("Sub", "Div") else node.inputs
        constants = (self.constant(edge.source) for edge in operands)
        return any(each and each.values == (_NEUTRAL[node.op],) for each in constants)
