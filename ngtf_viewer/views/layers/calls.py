"""Untangles the ops that stand for several calls, such as a pooling written once in a loop over blocks."""

from collections.abc import Container
from functools import cache

from ngtf_viewer.analysis.traversal import reachable, sources_first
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
    repeated, scope_of = set[int](), cache(flow.scope_of)
    cycle_of = _cycles(flow, set(unit_of.values()))
    for name, earlier in graph.calls:
        if (unit := unit_of.get(name)) is None:
            givers.append([])
            continue
        read = list({each: None for call in earlier for each in givers[call]})
        later = [each for each in read if each > unit and cycle_of[each] == cycle_of[unit]]
        # Within one scope, a later source only means that a formula uses the same op twice.
        is_again = any(scope_of(each) != scope_of(unit) for each in later)
        if is_again and (unit in repeated or not flow.state_read_by([unit])):
            repeated.add(unit)
            givers.append(read)
        else:
            # An edge that would close a cycle within a scope is left out.
            inner = [] if is_again else later
            sources.setdefault(unit, {}).update((each, None) for each in read if each not in (unit, *inner))
            givers.append([unit, *inner])
    return {unit: list(own) for unit, own in sources.items()}, repeated


def _cycles(flow: Flow, units: set[int]) -> dict[int, int]:
    """Return a number for each unit. Those that lead to each other have the same."""
    found: dict[int, int] = {}

    def unplaced_sources(unit: int) -> list[int]:
        return [each for each in flow.sources[unit] if each in units and each not in found]

    for unit in reversed(sources_first(sorted(units), lambda each: units.intersection(flow.targets[each]))):
        if unit not in found:
            found.update(dict.fromkeys(reachable([unit], unplaced_sources), unit))
    return found
