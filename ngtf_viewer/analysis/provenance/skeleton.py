"""A graph without its constants and conversions between number types, in which two versions differ most."""

import re
from collections.abc import Callable, Container, Hashable, Iterable

from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import Edge, Graph, Node, Role, Shape, Tensor

# How many ops a search for neighbours visits.
_MOST_VISITED = 256
# A number within a name, as in `unk__12`, but not a term, as in `2*s0 + 1`.
_NUMBER = re.compile(r"(?<=[A-Za-z_])\d+")


class Skeleton:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # In topological order.
        self.ops: dict[str, Node] = {}
        # For each conversion, the unconverted value.
        self.roots: dict[str, Edge] = {}
        # By position, without the constant inputs.
        self.inputs: dict[str, dict[int, Edge]] = {}
        # For each op, its readers and the position at which each reads it.
        self.uses: dict[str, list[tuple[str, int]]] = {}
        is_conversion = graph.vocabulary.is_conversion_op
        for node in topological(graph):
            edges = [self.root(edge) for edge in node.data_inputs()]
            if edges and is_conversion(node.op):
                self.roots[node.name] = edges[0]
            elif node.role is not Role.CONSTANT:
                self.inputs[node.name] = {at: e for at, e in enumerate(edges) if e.source in self.ops}
                self.ops[node.name], self.uses[node.name] = node, []
                for at, edge in self.inputs[node.name].items():
                    self.uses[edge.source].append((node.name, at))

    def root(self, edge: Edge) -> Edge:
        return self.roots.get(edge.source, edge)

    def sources(self, name: str) -> list[str]:
        return [edge.source for edge in self.inputs[name].values()]

    def readers(self, name: str) -> list[str]:
        return [reader for reader, _ in self.uses[name]]

    def helpers(self, edge: Edge) -> list[Node]:
        """Return the conversions on the way to an input, last first, and any constant that it starts at."""
        found: dict[str, Node] = {}
        node = self.graph.nodes.get(edge.source)
        while node and node.name not in self.ops and node.name not in found:
            found[node.name] = node
            node = self.graph.nodes.get(node.inputs[0].source) if node.inputs else None
        return list(found.values())

    def constants(self, name: str) -> list[Node]:
        """Return an op's constant inputs, seen through conversions."""
        sources = (self.graph.nodes.get(self.root(edge).source) for edge in self.ops[name].data_inputs())
        return [each for each in sources if each and each.role is Role.CONSTANT]

    def settings(self, name: str) -> tuple[Hashable, ...]:
        """Return which inputs vary, the values of small constants such as axes, and the shapes of weights."""
        # A short quantised bias has values like an axis. It is told by the scale that it is converted with.
        converted = (edge for edge in self.ops[name].inputs if edge.source in self.roots)
        helpers = (each for edge in converted for each in self.helpers(edge))
        scaled = {each.inputs[0].source for each in helpers if each.inputs[1:]}
        tensors = ((node.name, tensor_of(node)) for node in self.constants(name))
        found = (each and (each.shape, repr(() if own in scaled else each.values)) for own, each in tensors)
        return *self.inputs[name], *found


def plain_shapes(node: Node) -> tuple[Shape, ...]:
    """Return a node's shapes without the running numbers in the names of its dimensions."""
    if not any(isinstance(dim, str) for shape in node.shapes for dim in shape.dims or ()):
        return node.shapes
    return tuple(
        Shape(dims and tuple(_NUMBER.sub("", dim) if isinstance(dim, str) else dim for dim in dims))
        for dims in (shape.dims for shape in node.shapes)
    )


def tensor_of(constant: Node) -> Tensor | None:
    return next((value for value in constant.attrs.values() if isinstance(value, Tensor)), None)


def content(constant: Node) -> Hashable:
    """Return a key that is equal for constants that hold the same, as far as they were read."""
    tensor = tensor_of(constant)
    if tensor is None:
        return repr(constant.attrs), constant.shapes, constant.dtypes
    return tensor.dtype, tensor.shape, tensor.is_read and tensor.checksum


def nearest(starts: Iterable[str], step: Callable[[str], list[str]], known: Container[str]) -> set[str]:
    """Return the first known ops on each path from the starts, which may be known themselves."""
    seen, found = dict.fromkeys(starts), set()
    queue = list(seen)
    for name in queue:
        if name in known:
            found.add(name)
        elif len(seen) < _MOST_VISITED:
            onward = dict.fromkeys(each for each in step(name) if each not in seen)
            seen |= onward
            queue += onward
    return found
