"""Untangles the ops that stand for several calls, such as a pooling written once in a loop over blocks."""

from collections.abc import Container

from ngtf_viewer.views.layers.flow import Flow


def sources_by_call(flow: Flow, forward: Container[int]) -> tuple[dict[int, list[int]], set[int]]:
    """Return the sources of the `forward` units, and the units that are called again later.

    An op without weights keeps only the edges of its first call. Its later calls lead straight from what they
    read to what reads them, which leaves no false cycle.
    """
    graph, members = flow.scene.graph, flow.units.members
    unit_of = {members[unit][0].name: unit for unit in flow.needed if unit in forward} if graph.calls else {}
    sources: dict[int, dict[int, None]] = {}
    # For each call, the units that stand for its value.
    givers: list[list[int]] = []
    repeated = set[int]()
    for name, earlier in graph.calls:
        if (unit := unit_of.get(name)) is None:
            givers.append([])
            continue
        read = list({each: None for call in earlier for each in givers[call]})
        if read and max(read) > unit and (unit in repeated or not flow.state_read_by([unit])):
            repeated.add(unit)
            givers.append(read)
        else:
            sources.setdefault(unit, {}).update(dict.fromkeys(each for each in read if each != unit))
            givers.append([unit])
    return {unit: list(own) for unit, own in sources.items()}, repeated
