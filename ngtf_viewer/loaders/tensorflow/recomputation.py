"""Finds the ops that `tf.recompute_grad` and `keras.remat` run again, and the layers that they belong to."""

import re
from collections.abc import Iterator, Mapping, Set

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import Graph, Node, Role

# TensorFlow ties a block's inputs to its gradient by these ops, last first, so that it cannot run early.
_TIE = ("SelectV2", "Equal", "Cast", "Max", "StridedSlice")
# Keeps the label of a repeated op apart from that of its first run.
AGAIN = " (again)"
_GRADIENT_START = re.compile(r"(?:.*/)?gradient_tape(?:_\d+)?/")

Path = tuple[str, ...]


def repeated_ops(graph: Graph) -> set[str]:
    """Return the names of the ops that the backward pass runs again."""
    nodes = graph.nodes
    ties = [node.name for node in graph if node.op == _TIE[0] and _ends_a_tie(node, nodes)]
    if not ties:
        return set()
    readers = {name: [each.name for each in own] for name, own in graph.consumers().items()}
    gradients = {node.name for node in graph if _is_gradient(node)}
    # A model's own mask may have the same ops as a tie, but does not read a gradient.
    backward = reachable(gradients, readers.__getitem__)
    gradients |= {name for name in backward if nodes[name].op == "AddN"}
    ends = gradients.union(*(readers[name] for name in gradients))
    starts = [name for name in ties if name in backward]
    return set(reachable(starts, lambda name: (each for each in readers[name] if each not in ends)))


def _ends_a_tie(last: Node, nodes: Mapping[str, Node]) -> bool:
    found = [last]
    for op in _TIE[1:]:
        sources = (nodes.get(edge.source) for node in found for edge in node.inputs)
        found = [each for each in sources if each and each.op == op]
    return bool(found)


def _is_gradient(node: Node) -> bool:
    # A loop's accumulators have gradients' names, but only collect forward values.
    return bool(_GRADIENT_START.match(node.label) and "/accumulator" not in node.label)


def restore_scopes(graph: Graph) -> None:
    """Label repeated ops and their gradients with their block's scope, which TensorFlow leaves out."""
    repeated = repeated_ops(graph)
    if not repeated:
        return
    starts = {node.name: found.end() for node in graph if (found := _GRADIENT_START.match(node.label))}
    heads = {node.name: node.label[starts.get(node.name, 0) :].partition("/") for node in graph}
    homes = _Homes(graph, repeated, starts.keys(), {name: each[0] for name, each in heads.items() if each[1]})
    for node in graph:
        head, slash, rest = heads[node.name]
        if slash and (home := homes.found.get(head)):
            start = node.label[: starts.get(node.name, 0)]
            # The gradient of a loop's body names the forward op a second time.
            rest = rest.replace(f"/gradients/{head}/", "/".join(["/gradients", *home, ""]))
            node.short_name = "/".join([start + home[0], *home[1:], rest]) + ("" if start else AGAIN)
        elif not slash and (block := homes.block_of.get(node.name)):
            node.short_name = "/".join([*block, node.label]) + AGAIN


class _Homes:
    """Finds the scope of the first run for each outermost scope of the repeated ops and their gradients.

    Several blocks may have a layer `fc`, whose repeats are then `fc`, `fc_1` and so on.
    """

    def __init__(self, graph: Graph, repeated: set[str], gradients: Set[str], heads: dict[str, str]) -> None:
        self._graph, self._consumers = graph, graph.consumers()
        again = {heads[name] for name in repeated if name in heads}
        self._first_runs = {
            node.name: node.scope
            for node in graph
            if node.name not in gradients and node.name not in repeated and heads.get(node.name) not in again
        }
        scopes = {scope for name, scope in self._first_runs.items() if graph.nodes[name].role is Role.COMPUTE}
        self._places = {scope[:end] for scope in scopes for end in range(1, len(scope) + 1)}
        self._strays = {name: head for name, head in heads.items() if (head,) not in self._places}
        self.found: dict[str, Path] = {}
        # The block around each repeated op.
        self.block_of: dict[str, Path] = {}
        self._by_inputs()
        self._by_neighbours(repeated)
        self._by_name(again)

    def _by_inputs(self) -> None:
        """A layer reads the same weights in both runs."""
        for name, head in self._strays.items():
            for source, _ in self._graph.nodes[name].inputs if head not in self.found else ():
                scopes = (self._first_runs.get(each.name, ()) for each in self._consumers[source])
                fitting = {s[: at + 1] for s in scopes for at in range(1, len(s)) if s[at] in _names(head)}
                if len(fitting) == 1:
                    self.found[head] = fitting.pop()

    def _by_neighbours(self, repeated: set[str]) -> None:
        """A layer without weights is in the block of the layers that are repeated with it."""

        def neighbours(name: str) -> Iterator[str]:
            sources = (edge.source for edge in self._graph.nodes[name].inputs)
            return filter(repeated.__contains__, [*sources, *(each.name for each in self._consumers[name])])

        left = set(repeated)
        while left:
            together = reachable([left.pop()], neighbours)
            left.difference_update(together)
            heads = {self._strays[name] for name in together if name in self._strays}
            blocks = {self.found[head][:-1] for head in heads if head in self.found}
            if len(blocks) != 1:
                continue
            block = blocks.pop()
            self.block_of |= dict.fromkeys(together, block)
            for head in heads - self.found.keys():
                places = ((*block, name) for name in _names(head))
                if place := next(filter(self._places.__contains__, places), None):
                    self.found[head] = place

    def _by_name(self, again: set[str]) -> None:
        """A name that only one block has needs no more."""
        blocks = {place[:-1] for place in self._places if place[-1] in again}
        options: dict[str, list[Path]] = {}
        for place in (each for each in self._places if each[:-1] in blocks):
            options.setdefault(place[-1], []).append(place)
        for head in set(self._strays.values()) - self.found.keys():
            if len(options.get(head, ())) == 1:
                self.found[head] = options[head][0]


def _names(scope: str) -> tuple[str, str]:
    """Return a scope's name, and that without the number that TensorFlow may have added."""
    return scope, re.sub(r"_\d+$", "", scope)
