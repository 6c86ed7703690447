"""Ties a bridge's log to the graphs of its dump."""

import re

from ngtf_viewer.files.log_lines import possible_logs
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.ops import ROLES, named_after
from ngtf_viewer.loaders.bridge.log import Block, BridgeLog, Details
from ngtf_viewer.loaders.tensorflow.vocabulary import VOCABULARY
from ngtf_viewer.model import (
    ClusterFacts,
    CompiledGraph,
    DumpContents,
    Failure,
    Graph,
    HostReason,
    Node,
    PlacementLog,
    Reason,
    Role,
)
from ngtf_viewer.words import some


def read_logs(files: list[Source], keep_placements: bool) -> BridgeLog:
    """`log.txt` if it is a whole log; otherwise all of them, since stdout and stderr may lie apart."""
    log = BridgeLog(keep_placements)
    for file in possible_logs(files):
        log.read(file)
        if log.blocks and log.dumped:
            break
    return log


def graphs_from_log(log: BridgeLog) -> list[CompiledGraph]:
    """What a log alone says: each node and its place, but no edges."""

    def compiled(index: int, block: Block) -> CompiledGraph:
        nodes = {}
        for name, op, cluster in block.placements:
            role = ROLES.get(op, Role.COMPUTE)
            nodes[name] = Node(name, op, role=role, cluster=cluster, named_after=named_after(name, role))
            nodes[name].fused_ops = () if op.startswith("_Fused") else None
        return CompiledGraph.of_one_pass(
            block.graph_id or f"log{index}", "log", Graph(nodes, vocabulary=VOCABULARY)
        )

    return [compiled(index, block) for index, block in enumerate(log.blocks, 1) if block.placements]


def cluster_ids(compiled: CompiledGraph) -> set[str]:
    return {node.cluster for node in compiled.final.graph if node.cluster is not None}


def apply_log(log: BridgeLog, dump: DumpContents) -> None:
    unclaimed = list(log.blocks)
    for compiled in dump.graphs:
        ids = cluster_ids(compiled)
        block = _claim_block(compiled, ids, unclaimed)
        details = log.details.get(compiled.id) or log.details.get(None) or Details()
        if block or details.rejections or details.split_edges:
            compiled.log = _placement_log(compiled.final.graph, block or Block(), details)
        for cluster in ids & log.timings.keys():
            timing, facts = log.timings[cluster], compiled.clusters.setdefault(cluster, ClusterFacts())
            facts.calls, facts.compile_ms = timing.calls, timing.compile_ms
            facts.steady_ms = timing.steady_ms / timing.steady_calls if timing.steady_calls else None
    if unclaimed and len(unclaimed) == len(log.blocks) and dump.graphs:
        dump.warn(f"{dump.label}: the log's summaries fit none of the graphs; is it from another run?")
    elif lost := sorted(
        {block.graph_id for block in unclaimed if block.graph_id} - {each.id for each in dump.graphs}
    ):
        dump.warn(f"{dump.label}: lacks the files of graph {some(lost)}; `report` on the log alone shows it")
    dump.failure, dump.has_log = _failure(log, dump), log.is_the_bridges


def _claim_block(compiled: CompiledGraph, ids: set[str], blocks: list[Block]) -> Block | None:
    """Stdout and stderr may be out of step in a log, so a block must also fit the graph's content."""
    graph = compiled.final.graph
    node_count = None if any(node.encapsulates for node in graph) else len(graph.nodes)

    def fits(block: Block) -> bool:
        if block.node_count is None:
            return block.graph_id == compiled.id
        return node_count in (None, block.node_count) and (block.cluster_ids == ids or not compiled.settled)

    fitting = [block for block in blocks if fits(block)]
    chosen = next(
        (block for block in fitting if block.graph_id == compiled.id), fitting[0] if fitting else None
    )
    blocks[:] = [block for block in blocks if block is not chosen]
    return chosen


def _placement_log(graph: Graph, block: Block, details: Details) -> PlacementLog:
    op_reasons = dict(block.op_reasons)
    for op in details.unsupported_ops:
        op_reasons[op] = list(dict.fromkeys([*op_reasons.get(op, ()), Reason.UNSUPPORTED_OP]))
    # The verbose line about confirmation is printed for unsupported ops too.
    node_reasons = {
        name: HostReason(reason)
        for name, reason in details.rejections.items()
        if name in graph.nodes
        and (reason is Reason.FAILED_TYPE_CONSTRAINT or reason in op_reasons.get(graph.nodes[name].op, ()))
    }
    edges = [
        edge for edge in details.split_edges if edge.source in graph.nodes and edge.target in graph.nodes
    ]
    return PlacementLog(op_reasons, node_reasons, block.splits, edges)


def _failure(log: BridgeLog, dump: DumpContents) -> Failure | None:
    failure = log.watch.failure
    if failure is None:
        return None
    cluster = failure.cluster or (log.running if log.watch.in_compiler else None)
    if cluster is None:
        return failure
    members = {node.name for each in dump.graphs for node in each.final.graph if node.cluster == cluster}
    # Clusters are translated in parallel, so the very last line may be another's.
    translated = (name for name in reversed(log.translating) if name in members or len(members) < 2)
    named = re.search(r"(?:op handler|for op): (\S+) \(", failure.message)
    return Failure(failure.message, cluster, named[1] if named else next(translated, failure.node))
