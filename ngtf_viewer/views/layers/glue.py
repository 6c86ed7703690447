"""Finds the cheap ops between layers that need no box of their own, such as reshapes."""

from collections.abc import Container, Mapping

from ngtf_viewer.views.layers.costs import Costs
from ngtf_viewer.views.layers.flow import Flow

_NEGLIGIBLE = 0.01


def find_glue(
    flow: Flow, costs: Costs, loose: set[int], forward: Container[int], anchors: Mapping[int, int]
) -> dict[int, int]:
    """Map each cheap op to the unit that it is drawn with: what it reads, or else what reads it.

    `loose` are the ops that lie directly in a scope with layers. Those that join two flows keep a box, and so
    do those that run somewhere else than their neighbour.
    """
    riders: dict[int, list[int]] = {}
    for unit, carrier in anchors.items() if loose else ():
        riders.setdefault(carrier, []).append(unit)
    inputs, found = set(flow.inputs), dict[int, int]()
    for part in flow.connected(loose):
        read = {each for unit in part for each in flow.sources[unit] if each in forward}.difference(part)
        readers = {each for unit in part for each in flow.targets[unit] if each in forward}.difference(part)
        if read and read <= inputs and flow.tables_read_by(part):
            continue  # It looks the inputs up in weights, as an embedding does.
        is_for_gradients = not readers and any(flow.gradients.intersection(flow.targets[e]) for e in part)
        is_one_flow = len(read) == 1 or read <= inputs or is_for_gradients
        # What touches no forward op at all goes with the inputs.
        anchor = min(read or readers or inputs, default=None)
        if not is_one_flow or anchor is None or (readers and (anchor < min(part)) != bool(read)):
            continue
        members = [each for unit in part for each in riders[unit]]
        places = {flow.heads[unit].cluster for unit in ({anchor, *readers} - inputs or part)}
        heads = [flow.heads[unit] for unit in members if unit in flow.ops]
        if (
            costs.share_of(members) < _NEGLIGIBLE
            # Without costs, only a short run on the way to a layer is sure to matter little.
            and (costs.measure or (readers and not any(head.name in flow.scene.fusions for head in heads)))
            and not any(flow.is_product_op(head.op) or head.name == flow.scene.failed_node for head in heads)
            and (not costs.placement_differs or all(head.cluster in places - {None} for head in heads))
        ):
            found |= dict.fromkeys(part, anchor)
    return found


def cheap_sums(flow: Flow, costs: Costs, sums: set[int], anchors: Mapping[int, int]) -> dict[int, int]:
    """Return the unit to draw each sum of gradients with: that of its reader. Costly ones keep their box."""
    is_accelerated = not costs.placement_differs or all(flow.heads[unit].cluster for unit in sums)
    found: dict[int, int] = {}
    for unit in (
        sorted(sums, reverse=True) if is_accelerated and costs.share_of(sums) < 2 * _NEGLIGIBLE else ()
    ):
        readers = (found.get(each, anchors[each]) for each in flow.targets[unit])
        if (reader := next((each for each in readers if each not in sums), None)) is not None:
            found[unit] = reader
    return found
