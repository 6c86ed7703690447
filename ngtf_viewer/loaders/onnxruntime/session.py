"""Joins whatever files one session left into a compiled graph."""

from dataclasses import dataclass, field

from ngtf_viewer.errors import Warn
from ngtf_viewer.loaders.onnxruntime import partitions
from ngtf_viewer.loaders.onnxruntime.account import CPU, Placed, SessionLog
from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.optimised import trace_optimised
from ngtf_viewer.loaders.onnxruntime.rebuild import anchor_of, rebuild, with_names
from ngtf_viewer.loaders.onnxruntime.vocabulary import VOCABULARY
from ngtf_viewer.model import CompiledGraph, Graph, Pass, PlacementLog, Role
from ngtf_viewer.words import natural, plural


@dataclass
class Session:
    id: str
    name: str | None = None
    model: TensorGraph | None = None
    optimised: TensorGraph | None = None
    log: SessionLog | None = None
    assignment: list[list[Placed]] = field(default_factory=list)
    profile: list[Placed] = field(default_factory=list)
    # The providers that the script asked for.
    providers: list[str] = field(default_factory=list)

    @property
    def listed(self) -> list[Placed]:
        """The nodes that were left after all optimisation. The profile names those that have no name."""
        timed = {each.name for each in self.profile}
        logged = self.log.nodes if self.log else []
        return self.profile + [each for each in logged if each.name not in timed and (each.name or not timed)]

    @property
    def only_provider(self) -> str | None:
        return self.log.only_provider if self.log else None

    @property
    def is_placed(self) -> bool:
        return bool(self.listed or self.assignment or self.only_provider)

    @property
    def wants_acceleration(self) -> bool:
        placed = (each.provider for nodes in [self.listed, *self.assignment] for each in nodes)
        others = {*self.providers, *placed, self.only_provider} - {CPU, None, "AzureExecutionProvider"}
        return bool(others) or bool(self.log and self.log.tried_another)


def compiled_graph(session: Session, warn: Warn) -> CompiledGraph:
    own, listed = session.model, session.listed
    compiled = [each for each in listed if each.is_partition]
    compiled.sort(key=lambda each: natural(each.name.rpartition("_")[2]))
    assigned = [each for nodes in session.assignment for each in nodes]
    if named := session.optimised or own:
        if own and session.optimised:
            trace_optimised(own, session.optimised)
        listed, assigned = with_names(listed, named), with_names(assigned, own or named)
    numbers = (number for number, nodes in enumerate(session.assignment) for _ in nodes)
    places = {each.name: (each.provider, n) for each, n in zip(assigned, numbers, strict=True) if each.name}
    # The assignment is from before the providers' own fusions, so it only fills in what the others lack.
    compilers = {each.provider for each in compiled}
    running = [each for each in listed if not each.is_partition]
    running += [each for each in assigned if each.provider in compilers or not listed]
    graph = _graph_that_ran(session, running, bool(running) and (not compiled or bool(assigned)))
    for each in session.profile:
        if each.name in graph.nodes:
            graph.nodes[each.name].time_us = each.time_us
    if own:
        places = {anchor_of(name, own) or name: place for name, place in places.items()} | places
    providers, stated = _providers(session, graph, running, places, compilers)
    found = partitions.stretches(graph, providers) | stated
    is_known = session.is_placed and all(n.name in providers for n in graph if n.role is Role.COMPUTE)
    if compiled and not assigned and found:
        if len(set(found.values())) != len(compiled) or len(compilers) > 1:
            graph = graph.with_nodes(n for n in graph if providers.get(n.name) not in compilers)
            graph.signatures = ()
            count = plural(len(compiled), "partition")
            warn(f"graph {session.id}: only the assignment shows what is in its {count}")
        elif len(compiled) > 1:
            warn(f"graph {session.id}: its partitions' members are inferred from what stayed on the CPU")
    clusters = partitions.make_clusters(graph, found, compiled)
    if own and graph is not own.graph:
        partitions.keep_loose_ends(graph)
    final = Pass(
        "optimized" if session.optimised else "placed" if session.is_placed else "model", lambda: graph
    )
    original = Pass("model", lambda: own.graph) if own and graph is not own.graph else None
    return CompiledGraph(
        session.id,
        [original, final] if original else [final],
        final,
        original,
        settled=is_known or not session.wants_acceleration and session.is_placed,
        log=PlacementLog(node_reasons=session.log.reasons) if session.log else None,
        clusters=clusters,
        name=session.name,
        has_all_times=bool(session.profile),
        unanswered=_unanswered(session, bool(compiled)),
    )


def _graph_that_ran(session: Session, running: list[Placed], is_complete: bool) -> Graph:
    if session.optimised:
        graph = session.optimised.graph
        running = session.profile
    elif session.model and session.is_placed:
        graph = rebuild(session.model, running, is_complete)
    else:
        graph = session.model.graph if session.model else Graph({}, vocabulary=VOCABULARY)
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
    by_op: dict[str, set[str]] = {}
    for each in running:
        if not each.name:
            by_op.setdefault(each.op, set()).add(each.provider)
    rest = session.only_provider or (min(compilers) if compilers and not session.assignment else None)
    # A provider that does not compile has an entry for each node, and those are no partitions.
    grouping = compilers | {nodes[0].provider for nodes in session.assignment if len(nodes) > 1}
    providers, stated = {}, {}
    for node in graph:
        if node.role is not Role.COMPUTE:
            continue
        place = next(filter(None, map(places.get, (node.name, *node.origins))), None)
        alike = by_op.get(node.op, ())
        provider = by_name.get(node.name) or (place and place[0]) or (min(alike) if len(alike) == 1 else rest)
        if provider:
            providers[node.name] = provider
        if place and place[0] == provider and provider in grouping - {CPU}:
            stated[node.name] = place
    return providers, stated


def _unanswered(session: Session, is_compiled: bool) -> dict[str, str]:
    """Return the questions that the missing files would answer, each with the key of its switch."""
    # A session with a compiling provider fails if it is asked for its optimised model.
    can_save = not is_compiled and all(len(nodes) < 2 for nodes in session.assignment)
    questions = [
        ("which of your nodes each kernel is", "model", not session.model),
        ("exactly what was fused and folded", "optimised", can_save and not session.optimised),
        ("which provider runs each node", "assignment", not session.is_placed),
        ("which nodes each partition has", "assignment", is_compiled and not session.assignment),
        ("where the time went", "profile", not session.profile),
    ]
    return {question: key for question, key, is_open in questions if is_open}
