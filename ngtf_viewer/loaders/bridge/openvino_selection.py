"""Which clusters OpenVINO-TensorFlow keeps, and why it drops others (deassign_clusters.cc, version 2.3)."""

from collections.abc import Iterator

from ngtf_viewer.loaders.bridge.layout import by_op
from ngtf_viewer.loaders.bridge.openvino_log import OpenVinoLog
from ngtf_viewer.model import (
    ClusteringRules,
    CompiledGraph,
    Graph,
    HostReason,
    Node,
    PlacementLog,
    Reason,
    SizeGrowth,
)
from ngtf_viewer.words import plural

RULES = ClusteringRules(
    min_size=6,
    # The source means to leave out Identity too, but misspells it.
    uncounted_ops=frozenset({"Const"}),
    static_inputs=by_op(
        {
            (0,): "Conv2DBackpropInput Conv3DBackpropInputV2 Split",
            (1,): "All Any ArgMax ArgMin BatchToSpaceND ExpandDims Max Mean Min MirrorPad Pad PadV2 Prod "
            "Reshape SpaceToBatchND Sum Tile",
            (2,): "GatherV2 ScatterNd",
            (-1,): "ConcatV2",
            (1, 2): "Slice SplitV",
            (1, 2, 3): "CropAndResize StridedSlice",
        }
    ),
    variable_ops=frozenset({"VarHandleOp", "Variable", "VariableV2"}),
    growth=SizeGrowth(divisor=32, factor_if_one_dominates=2, divisor_if_few=4),
)
# The Grappler optimiser ignores size, and keeps the clusters that took TensorFlow longest.
_GRAPPLER_RULES = RULES._replace(min_size=1, growth=None, max_clusters=3, cost_attribute="cost")
_Clusters = dict[str, list[Node]]


def add_selection(compiled: CompiledGraph, log: OpenVinoLog) -> None:
    """Give the graph the rules that applied to it, and the nodes of dropped clusters their reason."""
    if not compiled.settled:
        return
    final = compiled.final.graph
    earlier = compiled.marking_pass and compiled.marking_pass.try_graph(lambda _: None)
    kept, formed = _clusters(final), _clusters(earlier) if earlier else {}
    dropped = {cluster: nodes for cluster, nodes in formed.items() if cluster not in kept}
    stated_size = log.least_sizes.get(compiled.id)
    reasons = dict.fromkeys(_fetch_stand_ins(final), HostReason(Reason.FEED_OR_FETCH))
    has_costs = any(isinstance(node.attrs.get("cost"), int) for node in earlier or final)
    if stated_size is None and (has_costs or reasons or (log.ranks_by_cost and not log.least_sizes)):
        reasons |= _select_by_cost(compiled, kept, dropped if formed else None)
    elif earlier and formed:
        reasons |= _select_by_size(compiled, earlier, kept, stated_size)
    elif stated_size not in (None, RULES.min_size):
        compiled.rules = RULES._replace(min_size=stated_size or 0, growth=None)
    for cluster in log.dropped_for_dynamic_shape & dropped.keys():
        reason = _dropped("a dynamic shape reaches an op that needs a static one on the GPU")
        reasons |= {node.name: reason for node in dropped[cluster]}
    if reasons:
        compiled.log = compiled.log or PlacementLog()
        compiled.log.node_reasons |= reasons


def _clusters(graph: Graph) -> _Clusters:
    clusters: _Clusters = {}
    for node in graph:
        if node.cluster is not None:
            clusters.setdefault(node.cluster, []).append(node)
    return clusters


def _fetch_stand_ins(graph: Graph) -> Iterator[str]:
    """Yield the IdentityN nodes that the Grappler optimiser leaves under the names of fetched nodes."""
    for node in graph:
        stand_in = graph.nodes.get(node.named_after or "")
        if stand_in and stand_in.op == "IdentityN" and node.name.startswith(f"{stand_in.name}_openvino/"):
            yield stand_in.name


def _dropped(why: str, inferred: bool = False) -> HostReason:
    return HostReason(Reason.CLUSTER_DROPPED, inferred, f"its cluster was dropped, as {why}")


def _only(count: int, superlative: str) -> str:
    which = f"the {superlative} is" if count == 1 else f"the {count:,} {superlative} are"
    return f"only {which} kept (OPENVINO_TF_MAX_CLUSTERS)"


def _select_by_cost(
    compiled: CompiledGraph, kept: _Clusters, dropped: _Clusters | None
) -> dict[str, HostReason]:
    """Set the rules for selection by cost, and return the reason for each node of a dropped cluster.

    `dropped` is None if the dump lacks the pass that shows them.
    """
    outranked = _dropped(_only(len(kept), "costliest") if kept else "only the costliest are kept")
    reasons = {}
    if dropped is None:
        listed = compiled.log.op_reasons if compiled.log else {}
        for node in compiled.final.graph:
            if node.cluster is None and listed.get(node.op) == [Reason.CLUSTER_TOO_SMALL]:
                reasons[node.name] = outranked
    for nodes in (dropped or {}).values():
        names = {node.name for node in nodes}
        has_input = any(edge.source not in names for node in nodes for edge in node.data_inputs())
        reasons |= dict.fromkeys(names, outranked if has_input else _dropped("it has no input"))
    is_full = dropped and outranked in reasons.values()
    cap = len(kept) if is_full else max(len(kept), _GRAPPLER_RULES.max_clusters or 0)
    compiled.rules = _GRAPPLER_RULES._replace(max_clusters=cap)
    return reasons


def _select_by_size(
    compiled: CompiledGraph, earlier: Graph, kept: _Clusters, stated_size: int | None
) -> dict[str, HostReason]:
    formed = _clusters(earlier)
    counted = {
        cluster: sum(node.op not in RULES.uncounted_ops for node in nodes)
        for cluster, nodes in formed.items()
    }
    usual = RULES.least_size([len(nodes) for nodes in formed.values()])
    # Where the log is silent, a small cluster that was kept shows that a setting lowered the size.
    shown = min([usual, *(counted[cluster] for cluster in kept if cluster in counted)])
    least = shown if stated_size is None else stated_size
    rules = RULES if least == usual else RULES._replace(min_size=least, growth=None)
    smallest_kept = min((len(formed[cluster]) for cluster in kept if cluster in formed), default=0)
    reasons: dict[str, HostReason] = {}
    for cluster in formed.keys() - kept.keys():
        nodes = formed[cluster]
        if counted[cluster] < least:
            if least == RULES.min_size:
                continue
            detail = f"cluster too small (fewer than {plural(least, 'op')})"
            reason = HostReason(Reason.CLUSTER_TOO_SMALL, detail=detail)
        elif len(nodes) > smallest_kept and (refusal := _refusal_by_device(earlier, nodes)):
            reason = _dropped(refusal, inferred=True)
        elif len(nodes) <= smallest_kept and stated_size is not None:
            rules = rules._replace(max_clusters=len(kept))
            on_vpu = ", or the device is MYRIAD or HDDL" if len(kept) == 1 else ""
            reason = _dropped(_only(len(kept), "largest") + on_vpu, inferred=True)
        else:
            detail = "its cluster was dropped, for a setting or for the device"
            reason = HostReason(Reason.CLUSTER_DROPPED, True, detail)
        reasons |= {node.name: reason for node in nodes}
    compiled.rules = rules
    return reasons


def _refusal_by_device(graph: Graph, nodes: list[Node]) -> str | None:
    """Say what a device would refuse in the cluster. The dump does not name the device."""
    ops = {node.name: node.op for node in nodes}
    if {"NonMaxSuppressionV2", "ZerosLike"} <= set(ops.values()):
        return "the GPU takes no ZerosLike after a NonMaxSuppressionV2"
    for node in graph:
        for edge in node.inputs:
            if ops.get(node.name) == "Unpack" and edge.source not in ops:
                return "HDDL takes none that starts with an Unpack"
            if ops.get(edge.source) == "Greater" and node.name not in ops:
                return "HDDL takes none that ends with a Greater"
    return None
