"""Finds the node of each recorded tensor, and explains tensors that are identical."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import Graph, Node, Role, Vocabulary
from ngtf_viewer.model.tensors import Recorded

_MAX_IDLE_STEPS = 8


def _slug(name: str) -> str:
    """Return a name as it survives in a file name."""
    return re.sub(r"[\W_]+", "_", name)


class Place(NamedTuple):
    """The node and port of a recorded tensor. `node` is the recorded name itself if no graph has it."""

    node: str
    port: int
    # The fused node that absorbed `node`, if the tensor was recorded under that one's name.
    fused_as: str | None = None


class Locator:
    """Finds tensors' nodes in some graphs. If several have a name, it stands for the last one's node."""

    def __init__(self, graphs: Sequence[tuple[Graph, Findings]]) -> None:
        self.has_host = any(
            each.compiled.makes_clusters and not each.graph.has_given_clusters for _, each in graphs
        )
        self.nodes = {node.name: node for graph, _ in graphs for node in topological(graph)}
        self.clusters = {
            name: findings.assigned_fates[name].cluster if graph is findings.original else node.cluster
            for graph, findings in graphs
            for name, node in graph.nodes.items()
        }
        self._vocabulary = graphs[-1][0].vocabulary if graphs else Vocabulary()
        self.order = {name: position for position, name in enumerate(self.nodes)}
        # A fused node's output is its last member's.
        self._heads = {
            each.name: each.absorbed[-1]
            for _, findings in graphs
            for each in findings.fusions
            if each.absorbed and each.name not in each.absorbed
        }
        self.members = {each.name: each.absorbed for _, findings in graphs for each in findings.fusions}
        # Of several tensors with one name, the first is recorded under it.
        self._by_tensor = {
            name: Place(node.name, port)
            for node in reversed(self.nodes.values())
            for port, name in enumerate(node.output_names)
        }
        self._by_slug = {_slug(name): name for name in [*self._heads, *self.nodes]}
        self._fused_as = {head: name for name, head in self._heads.items()}

    def place(self, tensor: Recorded) -> Place:
        if tensor.name in self._by_tensor:
            return self._by_tensor[tensor.name]
        exact = [(tensor.name, 0), (tensor.node, tensor.port)]
        loose = [(self._by_slug.get(_slug(name), ""), port) for name, port in exact]
        if numbered := re.fullmatch(r"(.+)_(\d{1,3})", _slug(tensor.name)):
            loose.append((self._by_slug.get(numbered[1], ""), int(numbered[2])))
        for name, port in exact + loose:
            if name in self._heads and name not in self.nodes:
                return Place(self._heads[name], port, fused_as=name)
            if name in self.nodes:
                return Place(name, port)
            if name in self._fused_as:
                return Place(self._fused_as[name], port, fused_as=self._fused_as[name])
        return Place(tensor.node, tensor.port)

    def lost(self, tensors: Sequence[Recorded]) -> list[Recorded]:
        """Return the tensors that belong to no node."""
        return [tensor for tensor in tensors if self.place(tensor).node not in self.nodes]

    def may_be_unchanged(self, earlier: str, later: str, has_zeros: bool) -> bool:
        """Whether `later` could rightly give the very values of `earlier`."""
        frontier = [later]
        for _ in range(_MAX_IDLE_STEPS):
            idle = (
                self.nodes[name] for name in frontier if self._may_keep_values(self.nodes[name], has_zeros)
            )
            frontier = list({edge.source for node in idle for edge in node.data_inputs()} & self.nodes.keys())
            if earlier in frontier:
                return True
        first, second = self.nodes[earlier], self.nodes[later]
        return bool(first.inputs) and (first.op, first.inputs) == (second.op, second.inputs)

    def _may_keep_values(self, node: Node, has_zeros: bool) -> bool:
        is_idle = node.role is not Role.COMPUTE or self._vocabulary.is_conversion_op(node.op)
        return is_idle or self._vocabulary.may_keep_values(node, has_zeros)


def best_locator(all_findings: Sequence[Findings], tensors: Sequence[Recorded]) -> Locator:
    """Choose the graphs that have the most tensors' nodes. Those may be the user's or the compiled ones."""
    chosen: list[tuple[Graph, Findings]] = []
    for findings in reversed(all_findings):
        graphs = [*filter(None, [findings.original]), findings.whole_graph]
        lost = [Locator([(graph, findings)]).lost(tensors) for graph in graphs]
        fewest = min(lost, key=len)
        if len(fewest) < len(tensors):
            chosen.insert(0, (graphs[lost.index(fewest)], findings))
        if not (tensors := fewest):
            break
    return Locator(chosen)
