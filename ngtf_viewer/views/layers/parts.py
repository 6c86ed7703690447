"""What a box of the model says, and what the panel says of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ngtf_viewer.analysis.advice.finding import Advice
from ngtf_viewer.analysis.provenance.layer_names import NO_LAYER, Path
from ngtf_viewer.analysis.provenance.layers import Layer
from ngtf_viewer.model import Role, cluster_title
from ngtf_viewer.views.layers.costs import Costs, Figure, Measure, percent
from ngtf_viewer.views.layers.model import Model
from ngtf_viewer.views.layers.names import in_lines
from ngtf_viewer.views.layers.order import Piece
from ngtf_viewer.views.layers.stages import Stage
from ngtf_viewer.words import byte_size, natural, plural, shorten, some, tally

_MOST_LISTED = 8
_MOST_INPUTS = 4
_SHORT_REASON = 30
_SHORT_OP = 18
# Layers whose costs differ by less than this are equally costly.
_TIE = 0.001
# What a pin says of each kind of finding.
_PINS = {
    "activations": "keeps much memory",
    "break": "splits the graph",
    "collectives": "waits for other devices",
    "constants": "large constants",
    "copies": "copies",
    "donation": "not updated in place",
    "fallback": "fell back",
    "host": "not accelerated",
    "large_layer": "far larger than the rest",
    "recompile": "causes recompiles",
    "recomputed": "computed repeatedly",
    "slow_layer": "slow for its size",
    "upcast": "wider numbers",
}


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
    pins: list[tuple[int, str]] = field(default_factory=list)
    # What it says if it is, or holds, the costliest layer.
    mark: str = ""
    # Where its ops run: clusters, and None for outside them.
    places: list[str | None] = field(default_factory=list)
    # Whether it is only some ops between the layers.
    is_minor: bool = False
    # For the panel.
    facts: list[tuple[str, str]] = field(default_factory=list)


def pinned_units(model: Model, advice: Sequence[Advice]) -> dict[int, list[int]]:
    """Return the numbers of the findings at each unit of the model."""
    flow, found = model.flow, dict[int, list[int]]()
    layer_of, units = flow.findings.layer_of, dict[str, int]()
    for anchor, members in model.members.items() if advice else ():
        for unit in members:
            units.update((node.name, anchor) for node in (*flow.units.members[unit], *flow.ops.get(unit, ())))
    for number, each in enumerate(advice, 1):
        in_layer = (op for op, layer in layer_of.items() if layer == each.place.layer and op in units)
        if name := each.place.op if each.place.op in units else next(in_layer, None):
            found.setdefault(units[name], []).append(number)
        elif each.kind == "donation":
            for unit in [unit for unit, stage in model.stages.items() if stage is Stage.OPTIMISER][:1]:
                found.setdefault(unit, []).append(number)
    return found


class Describer:
    def __init__(self, model: Model, costs: Costs, advice: Sequence[Advice], with_facts: bool) -> None:
        self._model, self._flow, self._scene = model, model.flow, model.flow.scene
        self._costs, self._advice, self._with_facts = costs, advice, with_facts
        self.pinned = pinned_units(model, advice)
        self.weights = {unit: costs.share_of(model.counted([unit])) for unit in (*model.paths, *model.stages)}
        self._costliest: list[int] = []
        self._is_tied = False

    def find_costliest(self, pieces: Iterable[Piece]) -> None:
        """Choose the costliest stage or layer. A layer that the top level divides counts by its pieces."""
        costs, layers = self._costs, dict[tuple[int, Path] | Stage, list[int]]()
        for place, piece in enumerate(pieces):
            for unit in piece.units:
                layers.setdefault((place, self._flow.paths[unit]), []).append(unit)
        for unit, stage in self._model.stages.items():
            layers.setdefault(stage, []).append(unit)
        shares = {key: sum(map(self.weights.__getitem__, units)) for key, units in layers.items()}
        most = max(shares, key=shares.__getitem__)
        self._is_tied = sum(share > (1 - _TIE) * shares[most] for share in shares.values()) > 1
        # Of a cluster that is timed only as a whole, any layer may be the costliest.
        unknown = max(costs.wholes.values(), default=0) / (costs.totals[Measure.TIME] or 1)
        self._costliest = layers[most] if len(layers) > 1 and shares[most] > unknown else []

    def _layers(self, shares: list[Layer]) -> list[str]:
        layer_of = self._flow.findings.layer_of
        return list({layer_of[op.node.name]: None for each in shares for op in each.ops})

    def part(self, title: Sequence[str], units: Sequence[int], is_layer: bool = False) -> Part:
        """`units` are those of the model or of a stage, without the ones that go with them."""
        shares = self._costs.shares_of(self._model.counted(units))
        layers = self._layers(shares)
        numbers = sorted(number for unit in self.pinned.keys() & units for number in self.pinned[unit])
        pins = [(number, self._pin(self._advice[number - 1])) for number in numbers]
        lines = [line for name in title for line in in_lines(name)]
        part = Part(lines, [], figures=self._costs.figures(shares), pins=pins)
        self._add_placement(part, shares)
        part.plain = part.plain or [plural(len(layers), "layer") if len(layers) > 3 else _size(shares)]
        fused = (name for each in shares if is_layer for name in self._layers([each])[1:] if name != NO_LAYER)
        if others := list(dict.fromkeys(name.rpartition("/")[2] for name in fused if name != layers[0])):
            part.notes += in_lines(f"fused with {some(others, 2)}")
        self._add_breaks(part, units)
        if self._costliest and set(self._costliest).issubset(units):
            noun = "part" if self._costliest[0] in self._model.stages else "layer"
            words = f"costliest known {noun}" if self._costs.is_partly_known else f"costliest {noun}"
            words += " (tied)" * self._is_tied
            part.mark = words if len(units) == len(self._costliest) else f"has the {words}"
        part.facts = self._facts(part, units, shares, layers) if self._with_facts else []
        return part

    def _pin(self, advice: Advice) -> str:
        node = self._flow.findings.users_graph.nodes.get(advice.place.op or "")
        if advice.kind == "host" and node:
            return f"{shorten(node.op, _SHORT_OP)} {self._scene.outside}"
        return _PINS.get(advice.kind, "see the findings")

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
        listed = [
            in_lines(f"{node.label} {shape}".strip()) for node, shape in zip(nodes, shapes, strict=True)
        ]
        shown = (
            listed
            if len(nodes) <= _MOST_INPUTS
            else [*listed[: _MOST_INPUTS - 1], [f"and {len(nodes) - _MOST_INPUTS + 1:,} more"]]
        )
        part.plain = [line for lines in shown for line in lines]
        part.facts = [(node.label, shape) for node, shape in zip(nodes, shapes, strict=True)]
        return part

    def _add_placement(self, part: Part, shares: list[Layer]) -> None:
        """Say where the ops run, if not all do in one place. What is not accelerated is always said."""
        scene, ops = self._scene, [op for each in shares for op in each.ops]
        # As in the report, an op counts as outside if any of its work is done there.
        outside = [op for op in ops if not all(node.cluster for node in op.targets)]
        places = Counter(op.targets[0].cluster if all(e.cluster for e in op.targets) else None for op in ops)
        part.places = [] if scene.is_one_function else list(places)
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
            else:
                is_told = len(reason) <= _SHORT_REASON and " " in reason and "unknown" not in reason
                part.notes.append(f"{scene.host_word}: {reason}" if is_told else scene.outside)
                part.plain = [""]

    def _add_breaks(self, part: Part, units: Sequence[int]) -> None:
        breaks = [self._flow.heads[unit] for unit in units if unit in self._flow.breaks]
        if breaks and len(units) == 1:
            part.plain = [f"at {breaks[0].source}"]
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
        facts = {
            **{measure.value: figure.text for measure, figure in part.figures.items()},
            "bytes moved": byte_size(sum(filter(None, moved))) if any(moved) and None not in moved else "",
            "costliest layer": self._costliest_words()
            if part.mark and len(units) > len(self._costliest)
            else "",
            "ops": f"{len(ops):,}" + f", of which {backward:,} backward" * bool(backward) if ops else "",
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

    def _costliest_words(self) -> str:
        share = sum(map(self.weights.__getitem__, self._costliest))
        name = self._flow.separator.join(self._flow.paths[self._costliest[0]]) or NO_LAYER
        return f"{name}, with {percent(share)}"


def _size(shares: list[Layer]) -> str:
    """Name a few ops, and count more."""
    ops = [op.node.op for each in shares for op in each.ops]
    named = ", ".join(ops)
    return named if len(named) <= _SHORT_REASON else plural(len(ops), "op")
