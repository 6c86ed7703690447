"""The laws of fusions, and the withdrawal of the fusions that break them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.tracing import Trace
from ngtf_viewer.analysis.traversal import reachable, topological
from ngtf_viewer.model import STILL_RUNNING, Fate, FateKind, Fusion, Graph, Role


class Breach(NamedTuple):
    """A claim about these ops of the user's that cannot be true."""

    ops: tuple[str, ...]
    text: str


def breaches(original: Graph, trace: Trace) -> Iterator[Breach]:
    """The laws that are quick enough to check for every answer."""
    if trace.fusions:
        places = {node.name: place for place, node in enumerate(original.once(topological))}
        for fusion in trace.fusions:
            if between := _op_between_members(original, trace.fates, fusion, places):
                text = f"{between} runs between the members of {fusion.name}, but is not one of them"
                yield Breach(fusion.absorbed, text)
    for name, fate in trace.fates.items():
        is_lost = fate.kind is FateKind.REMOVED and original.vocabulary.is_product_op(original.nodes[name].op)
        if is_lost and (user := _running_user(original, trace.fates, name)):
            yield Breach((name,), f"{user} needs the result of {name}, but no node computes it")


def slow_breaches(original: Graph, trace: Trace) -> Iterator[Breach]:
    """The laws that only tests check."""
    consumers, owners = original.consumers(), dict[str, str]()
    # The equal ops that were merged into one, by their targets.
    merged = {fate.targets: list[str]() for fate in trace.fates.values() if fate.kind is FateKind.MERGED}
    for name, fate in trace.fates.items():
        if fate.targets in merged and fate.kind is not FateKind.FUSED:
            merged[fate.targets].append(name)
    for fusion in trace.fusions:
        members = {name for name in fusion.absorbed if name in original.nodes}

        def linked(name: str, members: set[str] = members) -> Iterator[str]:
            """Yield a node's neighbours, for testing whether a fusion's members are connected.

            Members may be joined by a shared input, or through ops that compute nothing any more.
            """
            node = original.nodes[name]
            if name in members or node.role is not Role.COMPUTE or not _still_runs(trace.fates[name]):
                yield from (edge.source for edge in node.inputs if edge.source in original.nodes)
                yield from (each.name for each in consumers[name])
            else:
                yield from (each.name for each in consumers[name] if each.name in members)
            yield from merged.get(trace.fates[name].targets, ())

        if members and not members <= reachable([min(members)], linked).keys():
            yield Breach(fusion.absorbed, f"the members of {fusion.name} are not connected")
        for name in members:
            if (
                original.vocabulary.is_product_op(original.nodes[name].op)
                and owners.setdefault(name, fusion.name) != fusion.name
            ):
                yield Breach((name,), f"{name} is in both {owners[name]} and {fusion.name}")


def withdrawn(trace: Trace, found: list[Breach]) -> Trace:
    """Return the trace with an unknown fate for the ops in question, and their fusions without members."""
    doubtful = {name for each in found for name in each.ops if name in trace.fates}
    fates = {name: Fate(FateKind.UNKNOWN, (), trace.fates[name].cluster) for name in doubtful}
    fusions = [
        each if doubtful.isdisjoint(each.absorbed) else each._replace(absorbed=()) for each in trace.fusions
    ]
    return Trace(trace.fates | fates, fusions)


def _still_runs(fate: Fate) -> bool:
    return fate.kind in STILL_RUNNING


def _running_user(graph: Graph, fates: Mapping[str, Fate], name: str) -> str | None:
    """Find an op that still runs and takes this one's result, directly or through ops that were removed."""
    consumers = graph.once(Graph.consumers)

    def users(source: str) -> list[str]:
        if fates[source].kind is not FateKind.REMOVED:
            return []
        return [
            node.name for node in consumers[source] if any(e.source == source for e in node.data_inputs())
        ]

    return next((each for each in reachable([name], users) if _still_runs(fates[each])), None)


def _op_between_members(
    graph: Graph, fates: Mapping[str, Fate], fusion: Fusion, places: Mapping[str, int]
) -> str | None:
    """Find an op that takes a member's result and feeds another member. Fused, they would form a cycle."""
    members = {name for name in fusion.absorbed if name in places}
    first = min(map(places.__getitem__, members), default=0)
    # Each node to visit, with the last op on the way to it that runs outside the fusion.
    pending: list[tuple[str, str | None]] = [(name, None) for name in members]
    seen = set(pending)
    for name, outside in pending:
        for source, port in graph.nodes[name].inputs:
            # An edge from a later node closes a loop, and control edges may be moved.
            if port < 0 or not first <= places.get(source, -1) < places[name]:
                continue
            if source in members:
                # A member that other nodes do too was copied, and serves the op outside from there.
                if outside and len(fates[source].targets) == 1:
                    return outside
                continue
            fate = fates[source]
            is_outside = graph.nodes[source].role is Role.COMPUTE and _still_runs(fate)
            step = source, outside or (source if is_outside and fusion.name not in fate.targets else None)
            if step not in seen:
                seen.add(step)
                pending.append(step)
    return None
