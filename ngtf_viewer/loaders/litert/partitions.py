"""The partitions that delegates took, from the interpreter's list of operators."""

from collections import Counter
from itertools import pairwise

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.files.json_file import json_head, read_json, well_formed
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.tflite.model import Operator, Subgraph, TensorInfo
from ngtf_viewer.loaders.litert.names import COMPOSITE
from ngtf_viewer.loaders.litert.remarks import is_flex
from ngtf_viewer.model import DType, HostReason, Node, PlacementLog, Reason, Role, Shape, Split, SplitEdge
from ngtf_viewer.words import plural, tally

_MOST_TENSORS = 10_000_000
_NOT_TAKEN = HostReason(Reason.UNKNOWN, detail="not taken by the delegate")
_NOT_AN_OPERATOR = HostReason(Reason.UNKNOWN, detail="not an operator, so in no partition")
_COMPOSITE = HostReason(Reason.UNKNOWN, detail="not taken whole, though a delegate may run its body")
_FLEX = HostReason(Reason.UNSUPPORTED_OP, detail="run by TensorFlow (Flex)")


def is_operator_list(source: Source) -> bool:
    head = json_head(source)
    return source.basename.startswith("ops_details.json") or (head.startswith("[") and '"op_name"' in head)


def _entries(source: Source) -> list[tuple[str, list[int], list[int]]]:
    listed = read_json(source)
    with well_formed(source, "a list from Interpreter._get_ops_details()"):
        return [
            (str(each["op_name"]), list(map(int, each["inputs"])), list(map(int, each["outputs"])))
            for each in listed
        ]


def listed_subgraph(source: Source) -> Subgraph:
    """Return as much of the model as the list shows. It does not tell an input from a constant."""
    operators = [
        Operator(op, not op.isupper(), tuple(inputs), tuple(at for at in outputs if at >= 0), {}, ())
        for op, inputs, outputs in _entries(source)
        if op != "DELEGATE"
    ]
    read = {at for each in operators for at in each.inputs}
    written = [at for each in operators for at in each.outputs]
    if not written or len(set(written)) < len(written) or max([*read, *written]) > _MOST_TENSORS:
        raise source.error("does not list the operators of a model")
    unknown = TensorInfo("", DType("unknown"), Shape(None), False, False, 0, 0, 0)
    tensors = [unknown] * (max([*read, *written]) + 1)
    inputs = tuple(at for at in operators[0].inputs[:1] if at >= 0)
    return Subgraph("main", tensors, operators, inputs, tuple(at for at in written if at not in read))


def read_partitions(source: Source, subgraph: Subgraph) -> list[list[int]]:
    """Return the positions of each partition's operators.

    The list has the model's operators, and then a DELEGATE per partition with only its inputs and outputs.
    """
    entries = _entries(source)
    count, writers = len(subgraph.operators), subgraph.writers()
    if len(entries) < count or any(op != "DELEGATE" for op, _, _ in entries[count:]):
        own = sum(op != "DELEGATE" for op, _, _ in entries)
        raise source.error(f"lists {plural(own, 'operator')}, but the model has {count:,}")
    for at, (operator, (op, _, outputs)) in enumerate(zip(subgraph.operators, entries, strict=False)):
        is_comparable = not operator.is_custom and not operator.op.startswith("BUILTIN_")
        # The interpreter drops a loop's unused results, and lists them as -1.
        dropped = {own for own, listed in zip(operator.outputs, outputs, strict=False) if listed < 0}
        has_same_outputs = [each for each in outputs if each >= 0] in (
            list(operator.outputs),
            [each for each in operator.outputs if each not in dropped],
        )
        if not has_same_outputs or (is_comparable and op != operator.op):
            raise source.error(f"is another model's: its operator {at} ({op}) is not this model's")
    partitions: list[list[int]] = []
    taken: set[int] = set()
    # For each tensor, the operators without outputs that read it.
    sinks: dict[int, list[int]] = {}
    for at, operator in enumerate(subgraph.operators):
        if not operator.outputs:
            for tensor in operator.inputs:
                sinks.setdefault(tensor, []).append(at)
    for _, inputs, outputs in entries[count:]:
        if not writers.keys() >= set(outputs):
            raise source.error("has a partition with an output that no operator of the model writes")
        members = [at for at in _members(subgraph, writers, sinks, set(inputs), outputs) if at not in taken]
        taken.update(members)
        # Flex is a delegate too, but only hands its ops to TensorFlow.
        if not all(is_flex(subgraph.operators[at]) for at in members):
            partitions.append(members)
    return partitions


def _members(
    subgraph: Subgraph,
    writers: dict[int, int],
    sinks: dict[int, list[int]],
    inputs: set[int],
    outputs: list[int],
) -> list[int]:
    operators = subgraph.operators

    def sources(at: int) -> list[int]:
        return [writers[each] for each in operators[at].inputs if each in writers and each not in inputs]

    members = reachable([writers[each] for each in outputs], sources)
    # An operator without outputs, such as an assignment, is inside if it reads what never leaves.
    inner = {each for at in members for each in operators[at].outputs}.difference(outputs)
    ends = [at for tensor in inner for at in sinks.get(tensor, ())]
    return sorted(reachable([*members, *ends], sources))


def place(subgraph: Subgraph, nodes: list[Node], partitions: list[list[int]]) -> PlacementLog:
    """Put the operators' nodes into clusters, and return what is known of the others."""
    for cluster, members in enumerate(partitions):
        for at in members:
            nodes[at].cluster = str(cluster)
    log = PlacementLog()
    for operator, node in zip(subgraph.operators, nodes, strict=True):
        if node.cluster is None and node.role is Role.COMPUTE:
            reason = _COMPOSITE if operator.op == COMPOSITE else _NOT_TAKEN
            log.node_reasons[node.name] = _FLEX if is_flex(operator) else reason
    names = {node.name for node in nodes}
    stored = (edge.source for node in nodes for edge in node.inputs if edge.source not in names)
    log.node_reasons.update(dict.fromkeys(stored, _NOT_AN_OPERATOR))
    _add_splits(log, nodes, partitions)
    return log


def _add_splits(log: PlacementLog, nodes: list[Node], partitions: list[list[int]]) -> None:
    """Name the host's operators on the paths from each partition to the next."""
    by_name = {node.name: node for node in nodes}
    sources = {node.name: [by_name[name] for name, _ in node.inputs if name in by_name] for node in nodes}
    readers: dict[str, list[Node]] = {name: [] for name in by_name}
    for node in nodes:
        for source in sources[node.name]:
            readers[source.name].append(node)

    def on_host(members: list[int], onward: dict[str, list[Node]]) -> dict[str, None]:
        starts = [nodes[at].name for at in members]
        return reachable(starts, lambda name: (each.name for each in onward[name] if each.cluster is None))

    for number, (first, second) in enumerate(pairwise(partitions)):
        before_second = on_host(second, sources)
        between = [by_name[name] for name in on_host(first, readers) if name in before_second]
        if between:
            ends, ops = (str(number), str(number + 1)), Counter(node.op for node in between)
            explanation = f"the host runs {tally(ops)} between them"
            log.splits.append(Split(*ends, dict(ops), explanation))
            left = next(each for node in between for each in sources[node.name] if each.cluster == ends[0])
            entered = next(r for node in between for r in readers[node.name] if r.cluster == ends[1])
            log.split_edges.append(SplitEdge(between[0].op, left.name, entered.name))
