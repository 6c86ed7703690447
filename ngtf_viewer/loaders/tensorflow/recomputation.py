"""Finds the ops that `tf.recompute_grad` and `keras.remat` run again, and the layers that they belong to."""

import re
from collections.abc import Mapping

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import Node, Role

# TensorFlow ties a block's inputs to its gradient by these ops, last first, so that it cannot run early.
_TIE = ("SelectV2", "Equal", "Cast", "Max", "StridedSlice")
# Keeps the label of a repeated op apart from that of its first run.
_AGAIN = " (again)"
_GRADIENT_START = re.compile(r"(?:.*/)?gradient_tape(?:_\d+)?/")


def repeated_ops(nodes: Mapping[str, Node]) -> set[str]:
    """Return the names of the ops that the backward pass runs again."""
    ties = [node.name for node in nodes.values() if node.op == _TIE[0] and _ends_a_tie(node, nodes)]
    if not ties:
        return set()
    readers: dict[str, list[str]] = {name: [] for name in nodes}
    for node in nodes.values():
        for edge in node.inputs:
            readers.setdefault(edge.source, []).append(node.name)
    gradients = {name for name, node in nodes.items() if _is_gradient(node)}
    # A model's own mask may have the same ops as a tie, but does not read a gradient.
    backward = reachable(gradients, readers.__getitem__)
    gradients |= {name for name in backward if nodes[name].op == "AddN"}
    ends = gradients.union(*(readers[name] for name in gradients))
    starts = [name for name in ties if name in backward]
    return set(reachable(starts, lambda name: (each for each in readers[name] if each not in ends)))


def _ends_a_tie(last: Node, nodes: Mapping[str, Node]) -> bool:
    found = [last]
    for op in _TIE[1:]:
        sources = (nodes.get(edge.source) for node in found for edge in node.inputs)
        found = [each for each in sources if each and each.op == op]
    return bool(found)


def _is_gradient(node: Node) -> bool:
    # A loop's accumulators have gradients' names, but only collect forward values.
    return bool(_GRADIENT_START.match(node.label) and "/accumulator" not in node.label)


def restore_scopes(nodes: Mapping[str, Node]) -> None:
    """Label repeated ops and their gradients with their block's scope, which TensorFlow leaves out.

    A scope that several blocks have stays as it is.
    """
    repeated = repeated_ops(nodes)
    if not repeated:
        return
    starts = {
        name: found.end() for name, node in nodes.items() if (found := _GRADIENT_START.match(node.label))
    }
    later = repeated | starts.keys()
    first_runs = [
        node.scope for name, node in nodes.items() if node.role is Role.COMPUTE and name not in later
    ]
    repeated_scopes = {nodes[name].scope[:1] for name in repeated}
    places = {scope[: depth + 1] for scope in first_runs for depth in range(len(scope))}
    places -= repeated_scopes
    blocks = {place[:-1] for place in places if place[-1:] in repeated_scopes}
    around: dict[str, list[str]] = {}
    for place in places:
        if place[:-1] in blocks and place[-1:] not in places:
            around.setdefault(place[-1], []).append("/".join(place[:-1]))
    for name, node in nodes.items():
        start = starts.get(name, 0)
        scope, slash, _ = node.label[start:].partition("/")
        if slash and len(found_in := around.get(scope, [])) == 1:
            node.short_name = f"{node.label[:start]}{found_in[0]}/{node.label[start:]}"
            node.short_name += "" if start else _AGAIN
