"""Finds the node of each recorded tensor, and explains tensors that are identical."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ngtf_viewer.analysis.scene import Scene, original_scene, pass_scene
from ngtf_viewer.analysis.study import Study
from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import Node, Role
from ngtf_viewer.model.tensors import Recorded

_MAY_CHANGE_NOTHING = re.compile(
    r"abs|add|bias|cast|clip|copy|div|drop|expand|flatten|max|min|mul|reshape|select|slice|squeeze|sub|transpose|where"
)
_NEVER_IDLE = re.compile(r"softmax|matmul|pool|arg")
_MAX_IDLE_STEPS = 8


def _slug(name: str) -> str:
    """A name as it survives in a file name."""
    return re.sub(r"[\W_]+", "_", name)


class Place(NamedTuple):
    """`node` is the recorded name itself if no graph has it."""

    node: str
    port: int
    # Whether the tensor was recorded under the name of the fused node that absorbed `node`.
    by_fusion: bool = False


class Locator:
    """Of several graphs, the earlier ones' nodes come first, and the last to have a name keeps it."""

    def __init__(self, graphs: Sequence[tuple[Scene, Study]]) -> None:
        self.has_host = any(scene.has_host for scene, _ in graphs)
        self.nodes = {node.name: node for scene, _ in graphs for node in topological(scene.graph)}
        self.order = {name: position for position, name in enumerate(self.nodes)}
        # A fused node's output is its last member's.
        self._heads = {
            each.name: each.absorbed[-1]
            for _, study in graphs
            for each in study.fusions
            if each.absorbed and each.name not in each.absorbed
        }
        self._by_slug = {_slug(name): name for name in [*self._heads, *self.nodes]}
        self._fused_as = {head: name for name, head in self._heads.items()}

    def place(self, tensor: Recorded) -> Place:
        exact = [(tensor.name, 0), (tensor.node, tensor.port)]
        loose = [(self._by_slug.get(_slug(name), ""), port) for name, port in exact]
        if numbered := re.fullmatch(r"(.+)_(\d{1,3})", _slug(tensor.name)):
            loose.append((self._by_slug.get(numbered[1], ""), int(numbered[2])))
        for name, port in exact + loose:
            if name in self._heads and name not in self.nodes:
                return Place(self._heads[name], port, by_fusion=True)
            if name in self.nodes:
                return Place(name, port)
            if name in self._fused_as:
                return Place(self._fused_as[name], port, by_fusion=True)
        return Place(tensor.node, tensor.port)

    def may_be_unchanged(self, earlier: str, later: str, has_zeros: bool) -> bool:
        """Whether `later` could rightly give the very values of `earlier`."""
        frontier = [later]
        for _ in range(_MAX_IDLE_STEPS):
            idle = (self.nodes[name] for name in frontier if _may_be_idle(self.nodes[name], has_zeros))
            frontier = list({edge.source for node in idle for edge in node.data_inputs()})
            if earlier in frontier:
                return True
        first, second = self.nodes[earlier], self.nodes[later]
        return bool(first.inputs) and (first.op, first.inputs) == (second.op, second.inputs)


def _may_be_idle(node: Node, has_zeros: bool) -> bool:
    if node.role is not Role.COMPUTE:
        return True
    op = node.op.lower()
    if "relu" in op or "relu" in node.attrs.values():
        # Exact zeros before a ReLU were put there by the ReLU.
        return not has_zeros
    distinct_inputs = len(set(node.inputs)) == len(node.inputs)
    return distinct_inputs and bool(_MAY_CHANGE_NOTHING.search(op)) and not _NEVER_IDLE.search(op)


def best_locator(studies: Sequence[Study], tensors: Sequence[Recorded]) -> Locator:
    """Tensors may be named after the user's graph or the compiled one, and lie in several graphs."""
    chosen: list[tuple[Scene, Study]] = []
    for study in reversed(studies):
        scenes = [original_scene([study])] if study.original else []
        scenes.append(pass_scene(study, study.compiled.final))
        lost = [_lost(Locator([(scene, study)]), tensors) for scene in scenes]
        fewest = min(lost, key=len)
        if len(fewest) < len(tensors):
            chosen.insert(0, (scenes[lost.index(fewest)], study))
        if not (tensors := fewest):
            break
    return Locator(chosen)


def _lost(locator: Locator, tensors: Sequence[Recorded]) -> list[Recorded]:
    return [tensor for tensor in tensors if locator.place(tensor).node not in locator.nodes]
