"""Gives each node of the graph that ran its provider, its partition and its time."""

from collections.abc import Mapping

from ngtf_viewer.loaders.onnxruntime.account import Placed
from ngtf_viewer.loaders.onnxruntime.dataflow import in_running_order
from ngtf_viewer.loaders.onnxruntime.providers import CPU
from ngtf_viewer.loaders.onnxruntime.vocabulary import DEVICE_COPIES, ROLES, label_of
from ngtf_viewer.model import CONTROL, ClusterFacts, Edge, Evidence, Graph, Kernel, Node, Ran, Role
from ngtf_viewer.words import UniqueNames

# A provider, and a number that tells its partitions apart.
Partition = tuple[str, int]


def add_unmatched(graph: Graph, listed: list[Placed]) -> None:
    """Add the runtime's nodes that the graph lacks, without their edges, so that none goes uncounted."""
    names = UniqueNames(set(graph.nodes))
    for each in listed:
        if each.name and each.name not in graph.nodes and not each.is_partition:
            role = ROLES.get(each.op, Role.COMPUTE)
            name = names.claim(each.name)
            graph.nodes[name] = Node(name, each.op, role=role, short_name=label_of(name))


def keep_loose_ends(graph: Graph) -> None:
    """Add control edges to the first output from the nodes that nothing uses, since those run too."""
    output = next((node for node in graph if node.role is Role.OUTPUT), None)
    used = {edge.source for node in graph for edge in node.inputs}
    if output:
        ends = (
            n
            for n in graph
            if n.name not in used and (n.role is Role.COMPUTE or n.op in DEVICE_COPIES or n.time_us)
        )
        output.inputs += tuple(Edge(node.name, CONTROL) for node in ends)


def stretches(graph: Graph, providers: Mapping[str, str]) -> dict[str, Partition]:
    """Partition each accelerator's nodes by how often their data has already left an accelerator."""
    counts: dict[str, int] = {}
    # The provider that last worked on each node's data.
    last: dict[str, str | None] = {}
    for node in graph:
        own = providers.get(node.name)
        sources = [edge.source for edge in node.inputs if edge.source in counts]
        leaves = (counts[name] + bool(own and last[name] not in (None, CPU, own)) for name in sources)
        counts[node.name] = max(leaves, default=0)
        last[node.name] = own or next(filter(None, map(last.get, sources)), None)
    return {name: (provider, counts[name]) for name, provider in providers.items() if provider != CPU}


def cuts(graph: Graph, providers: Mapping[str, str]) -> dict[str, Partition]:
    """Group the nodes as OpenVINO does, which cuts the runtime's order at each node that it rejects."""
    found, count, last = {}, 0, None
    for node in in_running_order(graph):
        if provider := providers.get(node.name):
            count += last not in (None, CPU, provider)
            last = provider
            if provider != CPU:
                found[node.name] = provider, count
    return found


def make_clusters(
    graph: Graph, places: Mapping[str, Partition], compiled: list[Placed], alone: set[str]
) -> dict[str, ClusterFacts]:
    """Number the partitions, and match each with the node that its provider compiled it to, if any.

    The nodes in `alone` run by themselves, as DirectML has some do beside its fused ones.
    """
    members: dict[Partition, list[Node]] = {}
    for node in graph:
        if node.name in places:
            members.setdefault(places[node.name], []).append(node)
    clusters: dict[str, ClusterFacts] = {}
    waiting = list(compiled)
    for partition in sorted(members, key=lambda each: (each[1], each[0])):
        id, nodes = str(len(clusters)), members[partition]
        facts = clusters[id] = ClusterFacts(backend=partition[0])
        for node in nodes:
            node.cluster = id
        times = [node.time_us for node in nodes]
        names = tuple(node.name for node in nodes if node.name not in alone)
        if names and (kernel := next((each for each in waiting if each.provider == partition[0]), None)):
            waiting.remove(kernel)
            # The profile does not show how a partition's time divides among its ops.
            facts.partly_timed = set(names) if len(names) > 1 else set()
            facts.kernel_evidence = Evidence.PARTIAL
            facts.kernels = [Kernel(kernel.name, kernel.op, id, names, kernel.time_us)]
            times.append(kernel.time_us)
        _add_time(facts, times)
    for kernel in waiting:
        id, name = str(len(clusters)), UniqueNames(set(graph.nodes)).claim(kernel.name)
        graph.nodes[name] = Node(name, kernel.op, cluster=id, encapsulates=True, time_us=kernel.time_us)
        clusters[id] = ClusterFacts(backend=kernel.provider)
        _add_time(clusters[id], [kernel.time_us])
    return clusters


def _add_time(facts: ClusterFacts, times: list[float | None]) -> None:
    if known := [time for time in times if time is not None]:
        facts.ran, facts.time_us = Ran.YES, sum(known)
