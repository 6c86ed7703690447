"""What a box of the model says, and what the panel says of it."""

import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER
from ngtf_viewer.analysis.provenance.layers import Layer
from ngtf_viewer.model import Role, cluster_title
from ngtf_viewer.views.layers.costliest import Costliest
from ngtf_viewer.views.layers.costs import Costs, Figure, Measure
from ngtf_viewer.views.layers.model import Model
from ngtf_viewer.views.layers.names import in_lines
from ngtf_viewer.views.layers.pins import Pin
from ngtf_viewer.words import byte_size, natural, plural, shorten, some, tally

_MOST_LISTED = 8
_OP_COUNT = re.compile(r"[\d,]+ ops")
_MOST_INPUTS = 4
_LONG_LINE = 36
_SHORT_REASON = 30


@dataclass
class Part:
    """A box of the model. It shows its title, one figure or else `plain`, and its notes and pins."""

    title: list[str]
    plain: list[str]
    # With all its scopes.
    name: str = ""
    figures: dict[Measure, Figure] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # What it says of its edges that are not drawn.
    markers: list[str] = field(default_factory=list)
    # The findings of "what to change first" that are about it, each with its number.
    pins: list[Pin] = field(default_factory=list)
    # What it says if it is, or holds, the costliest layer.
    mark: str = ""
    # How many of its ops run where: in each cluster, and under None outside them.
    places: list[tuple[str | None, int]] = field(default_factory=list)
    # Whether it is only some ops between the layers.
    is_minor: bool = False
    is_input: bool = False
    # Whether it is the loss, the metrics or the optimiser.
    is_stage: bool = False
    # For the panel.
    facts: list[tuple[str, str]] = field(default_factory=list)


class Describer:
    def __init__(
        self,
        model: Model,
        costs: Costs,
        pins: Mapping[int, list[Pin]],
        costliest: Costliest | None,
        with_facts: bool,
    ) -> None:
        self._model, self._flow, self._scene = model, model.flow, model.flow.scene
        self._costs, self._pins, self._costliest, self._with_facts = costs, pins, costliest, with_facts

    def _layers(self, shares: list[Layer]) -> list[str]:
        layer_of = self._flow.findings.layer_of
        return list({layer_of[op.node.name]: None for each in shares for op in each.ops})

    def part(self, title: Sequence[str], units: Sequence[int], is_layer: bool = False) -> Part:
        """Describe the box for some units.

        `units` are those of the model or of a stage, without the ones that go with them.
        """
        shares = self._costs.shares_of(self._model.counted(units))
        layers = self._layers(shares)
        pins = sorted(pin for unit in self._pins.keys() & units for pin in self._pins[unit])
        lines = [line for name in title for line in in_lines(name)]
        part = Part(lines, [], figures=self._costs.figures(shares), pins=pins)
        self._add_placement(part, shares)
        # A title such as "5 other ops" says it all.
        said = " ".join(title).rpartition(": ")[2].replace("other ", "")
        is_counted = bool(_OP_COUNT.fullmatch(said))
        part.plain = part.plain or [
            each
            for each in self._contents(units, shares, layers)
            if each != said and not (is_counted and _OP_COUNT.fullmatch(each))
        ]
        fused = (name for each in shares if is_layer for name in self._layers([each])[1:] if name != NO_LAYER)
        if others := list(dict.fromkeys(name.rpartition("/")[2] for name in fused if name != layers[0])):
            part.notes += in_lines(f"fused with {some(others, 2)}")
        self._add_breaks(part, units)
        part.mark = self._costliest.mark_on(units) if self._costliest else ""
        part.facts = self._facts(part, units, shares, layers) if self._with_facts else []
        return part

    def _contents(self, units: Sequence[int], shares: list[Layer], layers: list[str]) -> list[str]:
        """Say what a box holds, and what of that the compiler fused."""
        scene, heads = self._scene, [self._flow.heads[unit] for unit in self._model.counted(units)]
        fused = [head for head in heads if head.name in scene.fusions]
        if len(shares) == len(fused) == 1:
            ops = fused[0].fused_ops or scene.users_ops(fused[0])
            return textwrap.wrap("fused: " + " + ".join(ops), _LONG_LINE, max_lines=2, placeholder=" …")
        size = plural(len(layers), "layer") if len(layers) > 3 else _size(shares)
        return [size, *[plural(len(fused), "fusion")] * bool(fused)]

    def inputs(self) -> Part:
        nodes = [self._flow.heads[unit] for unit in self._flow.inputs]
        shapes = [
            str(node.shapes[0]) if node.shapes and node.shapes[0].dims is not None else "" for node in nodes
        ]
        if len(nodes) == 1:
            part = self.part([nodes[0].label], self._flow.inputs)
            part.plain = [f"input {shapes[0]}".strip()]
            return part
        part = self.part(["inputs"], self._flow.inputs)
        whole = (node.label + f": {shape}" * bool(shape) for node, shape in zip(nodes, shapes, strict=True))
        # The panel has the shapes that are too long for the box.
        listed = [e if len(e) <= _LONG_LINE else node.label for e, node in zip(whole, nodes, strict=True)]
        if len(listed) > _MOST_INPUTS:
            listed[_MOST_INPUTS - 1 :] = [f"and {len(nodes) - _MOST_INPUTS + 1:,} more"]
        part.plain = [shorten(line, _LONG_LINE) for line in listed]
        part.facts = [(node.label, shape) for node, shape in zip(nodes, shapes, strict=True)]
        return part

    def _add_placement(self, part: Part, shares: list[Layer]) -> None:
        """Say where the ops run, if not all do in one place. What is not accelerated is always said."""
        scene, ops = self._scene, [op for each in shares for op in each.ops]
        # As in the report, an op counts as outside if any of its work is done there.
        outside = [op for op in ops if not all(node.cluster for node in op.targets)]
        places = Counter(op.targets[0].cluster if all(e.cluster for e in op.targets) else None for op in ops)
        part.places = [] if scene.is_one_function else list(places.items())
        is_on_host = outside and scene.has_host and not (scene.is_one_function or scene.is_traced)
        if not ops or not (self._costs.placement_differs or is_on_host):
            return
        clusters, total = sorted(filter(None, places), key=natural), places.total()
        if clusters:
            part.plain = [
                cluster_title(clusters[0]) if len(clusters) == 1 else plural(len(clusters), "cluster")
            ]
        if lost := sum(places[each] for each in clusters if each in scene.cluster_troubles):
            part.notes.append(
                ("" if lost == total else f"{lost:,} of {total:,} ops ") + "fell back or failed"
            )
        if None in places:
            reasons = {
                scene.reasons.get(op.node.name) or scene.reasons.get(op.targets[0].name) for op in outside
            }
            reason = str(reasons.pop() or "").partition(": ")[0] if len(reasons) == 1 else ""
            if clusters:
                part.notes.append(f"{places[None]:,} of {total:,} ops {scene.outside}")
            elif self._flow.findings.has_closed_clusters:
                part.notes += [f"{plural(total, 'op')} {scene.outside}", "and perhaps more in clusters"]
                part.plain = [""]
            else:
                is_told = len(reason) <= _SHORT_REASON and " " in reason and "unknown" not in reason
                part.notes.append(f"{scene.host_word}: {reason}" if is_told else scene.outside)
                part.plain = [""]

    def _add_breaks(self, part: Part, units: Sequence[int]) -> None:
        breaks = [self._flow.heads[unit] for unit in units if unit in self._flow.breaks]
        if breaks and len(units) == 1:
            reason = textwrap.wrap(
                self._scene.reasons.get(breaks[0].name, ""), _LONG_LINE, max_lines=3, placeholder=" …"
            )
            part.plain = [f"at {breaks[0].source}", *reason]
        elif breaks:
            part.notes.append(plural(len(breaks), "graph break"))

    def _facts(
        self, part: Part, units: Sequence[int], shares: list[Layer], layers: list[str]
    ) -> list[tuple[str, str]]:
        flow, ops = self._flow, [op for each in shares for op in each.ops]
        members = self._model.counted(units)
        backward = sum(len(flow.ops[unit]) for unit in members if unit in flow.gradients)
        moved = [each.work.bytes for each in shares]
        kernels = {id(kernel) for each in shares for kernel in each.kernels}
        roles = (node.role for unit in members for node in flow.units.members[unit])
        clusters = sorted({id for each in shares for id in each.clusters}, key=natural)
        reasons = Counter(
            self._scene.reasons.get(flow.heads[unit].name, "") for unit in members if unit in flow.paths
        )
        del reasons[""]
        costliest, model = self._costliest, self._model
        glue = sum(len(flow.ops.get(e, ())) for unit in units for e in model.members[unit] if e in model.glue)
        facts = {
            **{measure.value: figure.text for measure, figure in part.figures.items()},
            "bytes moved": byte_size(sum(filter(None, moved))) if any(moved) and None not in moved else "",
            "costliest layer": costliest.description if costliest and part.mark.startswith("has") else "",
            "ops": f"{len(ops):,}" + f", of which {backward:,} backward" * bool(backward) if ops else "",
            "also drawn here": f"{plural(glue, 'op')} from outside it, not counted" if glue else "",
            "kinds of op": tally(Counter(op.node.op for op in ops), _MOST_LISTED),
            "kernels": f"{len(kernels):,}" if kernels and self._scene.kernels else "",
            "variables": f"{count:,}" if (count := sum(role is Role.VARIABLE for role in roles)) else "",
            "clusters": "" if self._scene.is_one_function else some(clusters, _MOST_LISTED),
            self._scene.host_word: "; ".join(
                f"{why} ({plural(n, 'op')})" for why, n in reasons.most_common(3)
            ),
            "layers": some(layers, _MOST_LISTED) if len(layers) > 1 else "",
            "source": some(dict.fromkeys(filter(None, (op.source for op in ops))), _MOST_LISTED),
        }
        return [(key, text) for key, text in facts.items() if text]


def _size(shares: list[Layer]) -> str:
    """Name a few ops, and count more."""
    ops = [op.node.op for each in shares for op in each.ops]
    named = ", ".join(ops)
    return named if len(named) <= _SHORT_REASON else plural(len(ops), "op")
