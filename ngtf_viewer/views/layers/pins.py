"""Where each finding of "what to change first" is pinned on the model, and what its pin says."""

from collections.abc import Sequence

from ngtf_viewer.analysis.advice.finding import Advice
from ngtf_viewer.views.layers.model import Model
from ngtf_viewer.views.layers.stages import Stage
from ngtf_viewer.words import shorten

_SHORT_OP = 18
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

# A finding's number, and a few words.
Pin = tuple[int, str]


def find_pins(model: Model, advice: Sequence[Advice]) -> dict[int, list[Pin]]:
    """Return the pins at each unit of the model. A finding about the whole graph has none."""
    flow, found = model.flow, dict[int, list[Pin]]()
    units: dict[str | None, int] = {}
    for anchor, members in model.members.items() if advice else ():
        for unit in members:
            units.update((node.name, anchor) for node in (*flow.units.members[unit], *flow.ops.get(unit, ())))
    updates = [unit for unit, stage in model.stages.items() if stage is Stage.OPTIMISER]
    for number, each in enumerate(advice, 1):
        in_layer = (op for op, layer in flow.findings.layer_of.items() if layer == each.place.layer)
        places = [units[op] for op in (each.place.op, *in_layer) if op in units]
        for unit in (places or updates * (each.kind == "donation"))[:1]:
            found.setdefault(unit, []).append((number, _words(model, each)))
    return found


def _words(model: Model, advice: Advice) -> str:
    node = model.flow.findings.users_graph.nodes.get(advice.place.op or "")
    if advice.kind == "host" and node:
        return f"not accelerated: {shorten(node.op, _SHORT_OP)}"
    return _PINS.get(advice.kind, "see the findings")
