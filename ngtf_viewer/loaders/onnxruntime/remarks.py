"""What the runtime did besides fusing and placing, and what its log says of the whole graph."""

from collections import Counter

from ngtf_viewer.loaders.onnxruntime.dataflow import constant_nodes
from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.log import SessionLog
from ngtf_viewer.loaders.onnxruntime.providers import short_name
from ngtf_viewer.loaders.onnxruntime.vocabulary import DEVICE_COPIES
from ngtf_viewer.model import Evidence, Graph, PlacementLog, Remark, Role, StatedCount
from ngtf_viewer.words import plural, some, tally

DROPPED = "Optimised away"
_COPIES = "Copies between devices"
_DIRECTIONS = dict(zip(DEVICE_COPIES, ("from the host", "to the host"), strict=True))


def dropped_ops(own: Graph, optimised: Graph) -> list[Remark]:
    running = {
        name for node in optimised if node.role is not Role.CONSTANT for name in (node.name, *node.origins)
    }
    constants = constant_nodes(own)
    gone = [
        node
        for node in own
        if (node.role is Role.COMPUTE or node.op == "Identity") and node.name not in running
    ]
    kinds = {
        "folded into constants": [node for node in gone if node.name in constants],
        "removed, or merged with an equal op": [node for node in gone if node.name not in constants],
    }
    if optimised.fusion_evidence is not Evidence.FULL:
        del kinds["removed, or merged with an equal op"]
    return [
        Remark(
            DROPPED,
            f"{plural(len(nodes), 'op')} {fate}: {tally(Counter(node.op for node in nodes))}",
            tuple(node.name for node in nodes),
        )
        for fate, nodes in kinds.items()
        if nodes
    ]


def device_copies(graph: Graph) -> list[Remark]:
    """Count the copies each way, and name the nodes whose values they carry where the edges are known."""
    remarks = []
    for op, direction in _DIRECTIONS.items():
        if copies := [node for node in graph if node.op == op]:
            sources = tuple(edge.source for node in copies for edge in node.inputs)
            remarks.append(Remark(_COPIES, f"{plural(len(copies), 'tensor')} {direction}", sources))
    return remarks


def repeated_session(count: int) -> list[Remark]:
    text = f"this session was created {count:,} times, and optimised each time; create it once and reuse it"
    return [Remark("Repeated work", text)] * (count > 1)


def logged_copies(log: SessionLog, own: TensorGraph | None) -> list[Remark]:
    """Return a remark per direction on the device copies in the log, which names them from INFO level on."""
    remarks = []
    for op, direction in _DIRECTIONS.items():
        if tensors := [tensor for each, tensor in log.copied if each == op]:
            makers = tuple(filter(None, map(own.maker_of, tensors))) if own else ()
            names = f" ({some(tensors)})" * (not makers)
            remarks.append(Remark(_COPIES, f"{plural(len(tensors), 'tensor')} {direction}{names}", makers))
    return remarks


def refusals(log: PlacementLog, session: SessionLog | None) -> list[Remark]:
    """List the nodes that one provider refused, and that are not known to be on the host."""
    nodes: dict[str, list[str]] = {words: [] for words in (session.verdicts.of_no_node if session else ())}
    for name, words in log.refusals.items():
        nodes.setdefault(words, []).append(name)
    return [Remark("Refused by a provider", words, tuple(names)) for words, names in nodes.items()]


def _counts_words(counts: list[StatedCount], is_one_session: bool) -> str:
    """Give one provider's count of the largest graph, then its others. The main graph's is the last."""
    first, *rest = sorted(dict.fromkeys(reversed(counts)), key=lambda each: -(each.total or 0))
    others = some((f"{each.nodes:,} of {each.total:,}" for each in rest if each.total), 3)
    graphs = "the session's other graphs" if is_one_session else "other sessions or subgraphs"
    return f"{first}, by its own count." + f" In {graphs} it took {others}." * bool(others)


def log_summary(log: SessionLog, on_host: int) -> str:
    """Say what a log tells of the whole graph, where it does not list the nodes."""
    if log.only_provider:
        return f"Every node was placed on {log.only_provider}. The log does not list them."
    counts: dict[str, list[StatedCount]] = {}
    for each in log.counts:
        counts.setdefault(each.backend, []).append(each)
    said = [_counts_words(each, log.is_begun) for each in counts.values()]
    said += [f"{short_name(each)} takes no node, because {why}." for each, why in log.takes_nothing.items()]
    if on_host:
        said.append(f"At least {plural(on_host, 'node')} stayed on the CPU.")
    elif log.has_some_elsewhere and not said:
        said.append("Some nodes did not go to the preferred provider.")
    copies: Counter[str] = Counter()
    for provider, _, count in log.copies:
        copies[provider] += count
    for provider, count in copies.items():
        added = "1 copy was" if count == 1 else f"{count:,} copies were"
        said.append(f"{added} added between the CPU and {short_name(provider)} (Memcpy nodes).")
    return " ".join([*said, "The log does not show where each node runs."])
