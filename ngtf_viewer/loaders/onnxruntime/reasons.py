"""Gives the nodes of the graph that ran the reasons that providers logged for refusing them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.log import SessionLog
from ngtf_viewer.loaders.onnxruntime.providers import CPU, TENSORRT, short_name
from ngtf_viewer.loaders.onnxruntime.rebuild import anchor_of
from ngtf_viewer.loaders.onnxruntime.verdicts import NO_REASON_GIVEN, Verdict
from ngtf_viewer.model import Graph, HostReason, PlacementLog, Reason, Role

# The first that fits a provider's words gives their code. Any others are about an attribute or an input.
_CODES = {
    Reason.UNKNOWN: re.compile(NO_REASON_GIVEN),
    Reason.SLOW_OP: re.compile("on purpose"),
    Reason.UNSUPPORTED_OP: re.compile(
        r"no kernel for|Operators of type|(?i:no importer|plugin not found)|support MLProgram|for opset"
    ),
    Reason.FAILED_TYPE_CONSTRAINT: re.compile(r"(?i)(?:input|output|data|element) ?type|dtype"),
}
_DYNAMIC = re.compile(r"(?i)cannot get shape|dynamic (?:shape|input)|to have fixed values")
_FIX_SIZES = "give the inputs fixed sizes, with `python -m onnxruntime.tools.make_dynamic_shape_fixed`"
_MOST_REASONS = 2


def placement_log(
    log: SessionLog, graph: Graph, own: TensorGraph | None, places: Mapping[str, str] | None
) -> PlacementLog:
    """Return the log's reason for each refused node.

    `places` has each op's provider, or is None if the dump does not show those.
    """
    by_node, strangers = _by_node(log, graph, own, places)
    gone = {each.label: _reason(each, own) for each in strangers if not each.is_taken}
    found = PlacementLog(counts=log.counts, refusals={name: str(each.detail) for name, each in gone.items()})
    for name, verdicts in by_node.items():
        place = places.get(name) if places is not None else _place_after(verdicts, log)
        refusals = [each for each in verdicts if not each.is_taken and each.provider != place]
        reasons = [_reason(each, own) for each in refusals]
        words = "; ".join(dict.fromkeys(str(each.detail) for each in reasons[-_MOST_REASONS:]))
        if refusals and place == CPU:
            is_inferred = reasons[-1].inferred or (places is None and not refusals[-1].is_final)
            found.node_reasons[name] = reasons[-1]._replace(inferred=is_inferred, detail=words)
        elif refusals:
            found.refusals[name] = words
        elif place == CPU and (taker := verdicts[-1].provider):
            words = f"{short_name(taker)} supports it, but dropped its partition"
            found.node_reasons[name] = HostReason(Reason.CLUSTER_DROPPED, True, words)
    on_host = [name for name, place in (places or {}).items() if place == CPU]
    refused = Counter([*gone.values(), *found.node_reasons.values()]).most_common(1)
    if own and refused and any(each.index is not None for each in log.verdicts.found):
        # No provider was asked about a node that the CPU's optimiser made afterwards.
        reason = refused[0][0]._replace(inferred=True, detail="made from ops that were left on the CPU")
        made = (name for name in on_host if name not in own.graph.nodes and name not in by_node)
        found.node_reasons |= dict.fromkeys(made, reason)
    for provider, cause in log.takes_nothing.items():
        reason = HostReason(Reason.EXCLUDED, detail=f"{short_name(provider)} takes no node, because {cause}")
        found.node_reasons |= dict.fromkeys(on_host, reason)
    return found


def _reason(verdict: Verdict, own: TensorGraph | None) -> HostReason:
    who = short_name(verdict.provider)
    if not verdict.words and verdict.provider == TENSORRT:
        return HostReason(Reason.UNKNOWN, detail=f"{who} could not parse it")
    if not verdict.words:
        # A provider is silent if it has no code for an op.
        return HostReason(Reason.UNSUPPORTED_OP, True, f"{who or 'the provider'} does not have this op")
    codes = (code for code, pattern in _CODES.items() if pattern.search(verdict.words))
    words = verdict.words if who in verdict.words else f"{who}: {verdict.words}"
    remedy = _FIX_SIZES if own and _DYNAMIC.search(words) and _has_free_sizes(own) else None
    return HostReason(next(codes, Reason.FAILED_CONFIRMATION), detail=words, remedy=remedy)


def _has_free_sizes(model: TensorGraph) -> bool:
    sizes = (size for each in model.graph.signatures[0].inputs for size in each.shape.dims or ())
    return any(isinstance(size, str) or size < 0 for size in sizes)


def _place_after(verdicts: list[Verdict], log: SessionLog) -> str | None:
    """Return the CPU if the node was refused and the log shows no provider that could still take it."""
    others = {each.backend for each in log.counts if each.nodes != 0} | {each[0] for each in log.copies}
    refusers = {each.provider for each in verdicts}
    # CUDA stands behind TensorRT, and says nothing of the nodes that it takes.
    if verdicts[-1].is_taken or verdicts[-1].provider == TENSORRT:
        return None
    return CPU if "" in refusers or others - {TENSORRT} <= refusers else None


def _by_node(
    log: SessionLog, graph: Graph, own: TensorGraph | None, places: Mapping[str, str] | None
) -> tuple[dict[str, list[Verdict]], list[Verdict]]:
    """Return the verdicts on each node of the graph: the last of each provider that says anything new.

    Also return the last verdict on each node that the graph lacks.
    """
    # The runtime fuses further after the providers have chosen.
    successors = {origin: node.name for node in graph for origin in node.origins} | {
        n: n for n in graph.nodes
    }
    found: dict[str, dict[str, Verdict]] = {}
    strangers: dict[str, Verdict] = {}
    for verdict in log.verdicts.found:
        # Each user of a quantised weight gets its own copy of the dequantiser, with its own verdict.
        if "/duplicated" in verdict.name and verdict.name not in graph.nodes:
            continue
        names = list(filter(None, map(successors.get, _names(verdict, graph, own, places))))
        if not names:
            strangers[verdict.label] = verdict
        for name in names:
            known = found.setdefault(name, {})
            earlier = known.get(verdict.provider)
            is_same_node = not earlier or earlier.name == verdict.name or not earlier.name
            if not earlier or earlier.is_taken or (is_same_node and (verdict.is_taken or verdict.words)):
                known[verdict.provider] = verdict
    return {name: list(each.values()) for name, each in found.items()}, list(strangers.values())


def _names(
    verdict: Verdict, graph: Graph, own: TensorGraph | None, places: Mapping[str, str] | None
) -> Iterator[str]:
    """Yield the nodes that a verdict is about, by their names in `graph` or in the user's model."""
    if (name := verdict.name if own else verdict.label) in graph.nodes:
        yield name
    elif verdict.name:
        yield (own and anchor_of(verdict.name, own)) or ""
    elif verdict.is_of_every_node:
        yield from (node.name for node in graph if node.op == verdict.op)
    elif own and verdict.tensor:
        yield own.maker_of(verdict.tensor) or ""
    elif own and f"{verdict.op}_{verdict.index}" in own.nameless:
        yield f"{verdict.op}_{verdict.index}"
    elif own and verdict.op and verdict.index is None:
        # Of several nameless nodes of one op, only their places tell which were refused.
        alike = [
            n.name for n in graph if n.op == verdict.op and n.name in own.nameless and n.role is Role.COMPUTE
        ]
        yield from (name for name in alike if len(alike) == 1 or (places or {}).get(name) == CPU)
