"""Joins whatever files one session left into a compiled graph."""

from dataclasses import replace
from typing import NamedTuple

from ngtf_viewer.errors import Warn
from ngtf_viewer.loaders.common_ops import is_product_op
from ngtf_viewer.loaders.onnxruntime import partitions, remarks
from ngtf_viewer.loaders.onnxruntime.account import Placed
from ngtf_viewer.loaders.onnxruntime.judged import judged_nodes
from ngtf_viewer.loaders.onnxruntime.log import SessionLog
from ngtf_viewer.loaders.onnxruntime.optimised import MODULES_QUESTION, trace_optimised
from ngtf_viewer.loaders.onnxruntime.providers import CPU, DIRECTML
from ngtf_viewer.loaders.onnxruntime.quantisation import quantisation_remarks
from ngtf_viewer.loaders.onnxruntime.reasons import placement_log
from ngtf_viewer.loaders.onnxruntime.rebuild import (
    anchor_of,
    rebuild,
    with_names,
    with_new_names,
    with_own_names,
    with_scopes,
)
from ngtf_viewer.loaders.onnxruntime.rules import rules_of
from ngtf_viewer.loaders.onnxruntime.session_parts import Session
from ngtf_viewer.loaders.onnxruntime.unfused import Unfused, find_unfused
from ngtf_viewer.loaders.onnxruntime.vocabulary import VOCABULARY
from ngtf_viewer.model import (
    Basis,
    ClusterFacts,
    CompiledGraph,
    Evidence,
    Graph,
    Pass,
    PlacementLog,
    Role,
)
from ngtf_viewer.words import natural, plural


class _Placement(NamedTuple):
    """The graph that ran, with its clusters."""

    graph: Graph
    clusters: dict[str, ClusterFacts]
    # Each op's provider.
    providers: dict[str, str]
    # Whether the dump has every op's provider, as far as that matters.
    is_whole: bool


def compiled_graph(session: Session, warn: Warn) -> CompiledGraph:
    own, is_compiled = session.model, any(each.is_partition for each in session.listed)
    listed, assigned = _in_models_names(session)
    graph, clusters, providers, is_whole = _place(
        session, listed, assigned, lambda text: warn(f"graph {session.id}: {text}")
    )
    final = Pass(
        "optimized" if session.optimised else "placed" if session.is_placed else "model", lambda: graph
    )
    original = Pass("model", lambda: own.graph) if own and graph is not own.graph else None
    dropped = remarks.dropped_ops(own.graph, graph) if own and session.optimised else []
    quantised = quantisation_remarks(own, session.optimised, graph, listed)
    unfused = _unfused(session, graph, is_compiled)
    placement = Evidence.full_if(is_whole)
    log = _placement_log(session, graph, providers)
    if log and log.summary:
        placement = Evidence.PARTIAL
    elif not session.is_placed:
        placement = Evidence.NONE
    copies = (session.log and remarks.logged_copies(session.log, own)) or remarks.device_copies(graph)
    return CompiledGraph(
        session.id,
        [original, final] if original else [final],
        final,
        original,
        placement_evidence=placement,
        log=log,
        not_loaded=session.not_loaded,
        clusters=clusters,
        rules=rules_of([*session.providers, *(each.backend for each in clusters.values())]),
        name=session.name,
        remarks=[
            *(remarks.refusals(log, session.log) if log else ()),
            *remarks.repeated_session(session.count),
            *copies,
            *quantised,
            *unfused.remarks,
            *dropped,
        ],
        not_fused=unfused.reasons,
        time_evidence=Evidence.FULL if session.profile else Evidence.NONE,
        timing=session.timing if session.profile else None,
        is_host_run=session.is_placed and not session.wants_acceleration,
        has_final_ops=bool(session.optimised or listed) or not (session.log or session.assignment),
        unanswered=_unanswered(session, is_compiled),
    )


def _in_models_names(session: Session) -> tuple[list[Placed], list[Placed]]:
    """Return the nodes that the profile or the log lists, and those of the runtime's assignment."""
    own, listed = session.model, session.listed
    assigned = [each for nodes in session.assignment for each in nodes]
    if not (named := session.optimised or own):
        return listed, assigned
    if own and session.optimised:
        trace_optimised(own, session.optimised)
    listed, assigned = with_names(with_scopes(listed, named), named), with_names(assigned, own or named)
    if session.optimised:
        return with_new_names(listed, session.optimised.graph), assigned
    names = [each.name for each in listed + assigned]
    return with_own_names(listed, named, names), with_own_names(assigned, named, names)


def _place(session: Session, listed: list[Placed], assigned: list[Placed], warn: Warn) -> _Placement:
    own, compiled = session.model, [each for each in session.listed if each.is_partition]
    compiled.sort(key=lambda each: natural(each.name.rpartition("_")[2]))
    numbers = (number for number, nodes in enumerate(session.assignment) for _ in nodes)
    places = {each.name: (each.provider, n) for each, n in zip(assigned, numbers, strict=True) if each.name}
    # The assignment is from before the providers' own fusions, so it only fills in what the others lack.
    compilers = {each.provider for each in compiled}
    running = [each for each in listed if not each.is_partition]
    judged: dict[str, partitions.Partition] = {}
    if own and session.log and not assigned:
        assigned, judged = judged_nodes(session.log, own, running, compilers)
    running += [each for each in assigned if each.provider in compilers or not listed]
    graph = _graph_that_ran(session, running, bool(running) and (not compiled or bool(assigned)))
    # DirectML fuses some of its nodes after they are placed, which only matters for their times.
    if own:
        compiled = [each for each in compiled if each.provider != DIRECTML or each.time_us is not None]
    for each in listed:
        if each.time_us is not None and each.name in graph.nodes:
            graph.nodes[each.name].time_us = each.time_us
    if own:
        places = {anchor_of(name, own) or name: place for name, place in places.items()} | places
    providers, stated = _providers(session, graph, running, places, compilers)
    unplaced = sum(node.role is Role.COMPUTE and node.name not in providers for node in graph)
    if unplaced and session.is_placed and session.wants_acceleration:
        warn(f"the provider of {plural(unplaced, 'op')} is not in the dump")
    group = partitions.cuts if rules_of(compilers).in_stretches and not stated else partitions.stretches
    found = group(graph, providers) | stated
    if own and judged:
        found = {name: judged.get(anchor_of(name, own) or name, place) for name, place in found.items()}
    alone = {each.name for each in listed if not each.is_partition}
    are_inferred = not stated and not {each.provider for each in compiled}.isdisjoint(
        e[0] for e in found.values()
    )
    if are_inferred:
        graph, found = _inferred_partitions(graph, providers, found, compiled, alone, warn)
    if not (own and (session.optimised or running)):
        graph.fusion_evidence = Evidence.NONE
    clusters = partitions.make_clusters(graph, found, compiled, alone)
    for facts in clusters.values() if are_inferred and len(compiled) > 1 else ():
        facts.basis = Basis.INFERRED if facts.backend in compilers else facts.basis
    if own and graph is not own.graph:
        partitions.keep_loose_ends(graph)
    return _Placement(graph, clusters, providers, not (unplaced and session.wants_acceleration))


def _unfused(session: Session, graph: Graph, is_compiled: bool) -> Unfused:
    """Return the patterns that were left unfused, if the dump can tell.

    A provider that compiles makes fusions of its own, which the dump does not show.
    """
    model = session.model or session.optimised
    is_optimised = bool(session.model and (session.optimised or session.listed))
    if not model or is_compiled or not (is_optimised or model.is_fused_offline):
        return Unfused([], {})
    return find_unfused(model.graph, graph, model.is_fused_offline)


def _placement_log(session: Session, graph: Graph, providers: dict[str, str]) -> PlacementLog | None:
    if not (session.log or session.not_loaded):
        return None
    log = session.log or SessionLog()
    found = placement_log(log, graph, session.model, providers if session.is_placed else None)
    if session.wants_acceleration and not (session.is_placed and session.has_nodes):
        found.summary = remarks.log_summary(log, len(found.node_reasons))
    return found


def _inferred_partitions(
    graph: Graph,
    providers: dict[str, str],
    found: dict[str, partitions.Partition],
    compiled: list[Placed],
    alone: set[str],
    warn: Warn,
) -> tuple[Graph, dict[str, partitions.Partition]]:
    """Take the stretches between other providers' nodes for the partitions, if their numbers agree."""
    compilers = {each.provider for each in compiled}
    inside = {name: place for name, place in found.items() if place[0] in compilers and name not in alone}
    if not inside:
        return graph, found
    if len(compiled) == 1:
        # Data cannot leave a partition and come back, so ops in several stretches were not all in it.
        in_stretches = partitions.stretches(graph, providers)
        if len({in_stretches[name] for name in inside}) == 1:
            return graph, found | dict.fromkeys(inside, min(inside.values()))
    if len(compilers) == 1 and len(set(inside.values())) == len(compiled):
        return graph, found
    warn(f"the dump does not show what is in its {plural(len(compiled), 'partition')}")
    return replace(graph.with_nodes(node for node in graph if node.name not in inside), signatures=()), found


def _graph_that_ran(session: Session, running: list[Placed], is_complete: bool) -> Graph:
    if session.optimised:
        graph = session.optimised.graph
        running = [each for each in running if each.time_us is not None]
    elif session.model and session.is_placed:
        graph = rebuild(session.model, running, is_complete)
    else:
        graph = session.model.graph if session.model else Graph({}, vocabulary=VOCABULARY)
    if session.log and not session.has_nodes:
        refused = {each.label: each for each in session.log.verdicts.found if not each.is_taken}
        running = [Placed(name, each.op or "Unknown", CPU) for name, each in refused.items()]
    partitions.add_unmatched(graph, running)
    return graph


def _providers(
    session: Session,
    graph: Graph,
    running: list[Placed],
    places: dict[str, partitions.Partition],
    compilers: set[str],
) -> tuple[dict[str, str], dict[str, partitions.Partition]]:
    """Return each op's provider, and its partition where the assignment states one."""
    by_name = {each.name: each.provider for each in running}
    # A nameless entry places all nodes of its op only if the list has every node.
    is_whole = bool(session.assignment) or not compilers
    by_op: dict[str, set[str]] = {}
    for each in running:
        if not each.name:
            by_op.setdefault(each.op, set()).add(each.provider)
    rest = session.only_provider or (min(compilers) if compilers and not session.assignment else None)
    # A provider that does not compile has an entry for each node, and those are no partitions.
    grouping = compilers | {nodes[0].provider for nodes in session.assignment if len(nodes) > 1}
    grouping.discard(DIRECTML)
    if any(not each.name for nodes in session.assignment for each in nodes):
        grouping = set()
    providers, stated = {}, {}
    for node in graph:
        if node.role is not Role.COMPUTE:
            continue
        place = next(filter(None, map(places.get, (node.name, *node.origins))), None)
        alike = by_op.get(node.op, ())
        provider = by_name.get(node.name) or (place and place[0]) or (None if alike else rest)
        if not provider and is_whole and len(alike) == 1:
            provider = min(alike)
        if provider:
            providers[node.name] = provider
        if place and place[0] == provider and provider in grouping - {CPU}:
            stated[node.name] = place
    return providers, stated


def _unanswered(session: Session, is_compiled: bool) -> dict[str, str]:
    """Return the questions that the missing files would answer, each with the key of its switch."""
    # A session with a compiling provider fails if it is asked for its optimised model.
    can_save = not is_compiled and all(len(nodes) < 2 for nodes in session.assignment)
    can_save = can_save and not (session.log and any(each.nodes != 0 for each in session.log.counts))
    exported = [
        node for node in (session.model.graph if session.model else ()) if node.name.startswith("node_")
    ]
    # Optimisers and quantisers drop the exporter's notes of modules.
    has_lost_modules = any(
        is_product_op(node.op) and node.name not in session.model.with_module
        for node in exported
        if session.model
    )
    questions = [
        (MODULES_QUESTION, "modules", has_lost_modules),
        ("which of your nodes each kernel is", "model", not session.model),
        ("exactly what was fused and folded", "optimised", can_save and not session.optimised),
        ("which provider runs each node", "reasons" if session.log else "assignment", not session.is_placed),
        ("which nodes each partition has", "assignment", is_compiled and not session.assignment),
        ("where the time went", "profile", not session.profile),
    ]
    return {question: key for question, key, is_open in questions if is_open}
