"""The units of a scene that do the user's work, with the scope of each and the data flow among them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER, Path, without_op_scopes
from ngtf_viewer.analysis.traversal import reachable, topological
from ngtf_viewer.model import CONTROL, Fusion, Node, Role
from ngtf_viewer.views.folding import fold
from ngtf_viewer.views.scene import Scene

# A node that only joins values hands on this many of their sources, so that edges stay few.
_MAX_CARRIED = 8
_MAX_READS = 4


class Flow:
    """The data flow among a scene's units, which are numbered in topological order of their first calls."""

    def __init__(self, scene: Scene, findings: Findings) -> None:
        self.scene, self.findings = scene, findings
        self._fusions = _whole_fusions(scene, findings)
        order = list(scene.graph) if scene.graph.calls else topological(scene.graph)
        self.units = fold(replace(scene, fusions=self._fusions), order)
        self.heads = [members[0] for members in self.units.members]
        self._unneeded = scene.unneeded
        self.needed = [unit for unit, head in enumerate(self.heads) if head.name not in self._unneeded]
        self.inputs = [unit for unit in self.needed if self.heads[unit].role is Role.INPUT]
        breaks = {each.node for each in findings.compiled.breaks}
        self.breaks = {unit for unit in self.needed if self.heads[unit].name in breaks}
        self.is_product_op = scene.graph.vocabulary.is_product_op
        # How the author joins the names of a module and its parent.
        self.separator = "/"

    @cached_property
    def ops(self) -> dict[int, list[Node]]:
        """The user's ops in each unit that has any, without those folded in from other layers."""
        left, layer_of = {op.node.name: op.node for op in self.findings.ops}, self.findings.layer_of
        origins = (
            None if self.findings.has_own_graph and not self.scene.is_compiled else self.findings.origins
        )
        found = {}
        for unit in (each for each in self.needed if self.heads[each].role is not Role.INPUT):
            head, *folded = (node.name for node in self.units.members[unit])
            if origins is None:
                fusion = self._fusions.get(head)
                names = [name for name in (*(fusion.absorbed if fusion else ()), head) if name in left]
                layers = {layer_of[name] for name in names}
                names += [name for name in folded if name in left and layer_of[name] in layers]
            else:
                names = [op for name in (head, *folded) for op in origins.get(name, ())]
            if own := [left.pop(name) for name in names if name in left]:
                found[unit] = own
        return found

    @cached_property
    def paths(self) -> dict[int, Path]:
        """The layer of each working unit, as its scopes."""
        layer_of, known, found = self.findings.layer_of, {NO_LAYER: Path()}, {}
        for unit in self.needed:
            if unit in self.breaks:
                found[unit] = self.heads[unit].scope
            elif unit in self.ops:
                op = self.ops[unit][0]
                if (layer := layer_of[op.name]) not in known:
                    is_dotted = len(op.scope) > 1 and ".".join(op.scope) == layer
                    self.separator = "." if is_dotted else self.separator
                    known[layer] = op.scope if is_dotted else tuple(layer.split("/"))
                found[unit] = known[layer]
        return found

    def scope_of(self, unit: int) -> Path:
        """Return all the scopes around a unit's op, or around the op that it differentiates."""
        op, vocabulary = self.ops.get(unit, [self.heads[unit]])[0], self.scene.graph.vocabulary
        path = vocabulary.forward_path(op.label)
        return without_op_scopes(op.scope if path is None else tuple(path.split("/")[:-1]), vocabulary)

    @cached_property
    def gradients(self) -> set[int]:
        forward_path = self.scene.graph.vocabulary.forward_path
        return {unit for unit, ops in self.ops.items() if forward_path(ops[0].label) is not None}

    @cached_property
    def direct_sources(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {unit: [] for unit in range(len(self.heads))}
        for (source, target), edge in self.units.links.items():
            if edge.port != CONTROL or source in self.breaks:
                found[target].append(source)
        return found

    @cached_property
    def sources(self) -> dict[int, list[int]]:
        """For each unit, the working units and the inputs whose values reach it."""
        shown, direct = {*self.paths, *self.inputs}, self.direct_sources
        found: dict[int, list[int]] = {}
        for unit, own in direct.items():
            if not shown.issuperset(own):
                own = list({e: None for s in own for e in ([s] if s in shown else found.get(s, ()))})
            found[unit] = own if unit in shown else own[-_MAX_CARRIED:]
        return found

    @cached_property
    def targets(self) -> dict[int, list[int]]:
        """For each working unit and input, the working units that read it."""
        found: dict[int, list[int]] = {unit: [] for unit in (*self.paths, *self.inputs)}
        for unit in self.paths:
            for source in self.sources[unit]:
                found[source].append(unit)
        return found

    def connected(self, units: set[int]) -> list[list[int]]:
        """Divide some working units into the sets that edges join."""
        parts, left = [], set(units)
        for unit in sorted(units):
            if unit in left:
                parts.append(
                    list(reachable([unit], lambda u: units.intersection(self.sources[u] + self.targets[u])))
                )
                left.difference_update(parts[-1])
        return parts

    def has_weights(self, units: Iterable[int]) -> bool:
        """Return whether some units hold a variable, or a product with what may be a frozen one."""
        return any(
            node.role is Role.VARIABLE or self.is_product_op(node.op)
            for unit in units
            for node in self.units.members[unit]
        )

    def tables_read_by(self, units: Iterable[int]) -> list[str]:
        """Return the variables that some units use and that have several axes, unlike a counter or a key."""
        nodes = map(self.scene.graph.nodes.__getitem__, sorted(self.state_read_by(units)))
        return [node.name for node in nodes if node.shapes and len(node.shapes[0].dims or ()) > 1]

    def state_read_by(self, units: Iterable[int], roles: tuple[Role, ...] = (Role.VARIABLE,)) -> set[str]:
        """Return the variables that some units read or write."""
        nodes, found = self.scene.graph.nodes, set()
        for node in (node for unit in units for node in self.units.members[unit]):
            for name, port in node.inputs:
                source = nodes[name]
                for _ in range(_MAX_READS):
                    if source.inputs and source.role in (Role.VARIABLE_ACCESS, Role.PLUMBING):
                        source = nodes[source.inputs[0].source]
                if port != CONTROL and source.role in roles:
                    found.add(source.name)
        return found


def _whole_fusions(scene: Scene, findings: Findings) -> dict[str, Fusion]:
    """Leave out each fusion that joins parts of several layers, so that every op stays in its own."""
    if not scene.fusions or scene.is_compiled or not findings.has_own_graph:
        return scene.fusions
    layer_of = findings.layer_of
    sizes = Counter(layer_of.values())

    def is_whole(members: Iterable[str]) -> bool:
        own = Counter(layer_of[name] for name in members if name in layer_of)
        return len(own) < 2 or all(count == sizes[layer] for layer, count in own.items())

    return {name: each for name, each in scene.fusions.items() if is_whole(each.absorbed)}
