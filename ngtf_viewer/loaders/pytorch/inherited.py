"""Corrects the provenance, which also gives a kernel the nodes behind some values that it only reads.

That happens when Inductor stores a value only after it has lowered the value's reader.
"""

from collections import Counter
from collections.abc import Container

from ngtf_viewer.formats.torch.fx_text import FxGraph, FxNode
from ngtf_viewer.formats.torch.wrapper_code import Code
from ngtf_viewer.loaders.pytorch.ops import behind, constant_nodes


def without_inherited(graph: FxGraph, code: Code, stated: list[list[FxNode]]) -> list[list[FxNode]]:
    """Take from each generated kernel the nodes that it does not compute, if another call has them."""
    calls, found, constants = code.calls, list(stated), constant_nodes(graph)
    order = {name: at for at, name in enumerate(graph.nodes)}
    times_stated = Counter(node for nodes in stated for node in set(nodes))
    library = {node: at for at, nodes in enumerate(stated) if not calls[at].language for node in nodes}

    def has_inputs(node: FxNode, at_hand: Container[object]) -> bool:
        needed = (name for name in node.inputs if name not in constants)
        return all(any(each.name in at_hand for each in behind(graph, name)) for name in needed)

    for position, call in ((at, each) for at, each in enumerate(calls) if each.language):
        nodes = sorted(own := set(stated[position]), key=lambda each: order[each.name])
        makers = {maker for each in call.needs for maker in each.makers}
        at_hand = makers | {e.name for at in makers if isinstance(at, int) for e in found[at] if e not in own}
        for node in nodes:
            if (at := library.get(node)) is not None:
                # It finishes that call's work, or lays out its inputs.
                is_own = at in makers or any(position in each.makers for each in calls[at].reads)
            else:
                is_own = times_stated[node] == 1 or has_inputs(node, at_hand)
            if is_own:
                at_hand.add(node.name)
            else:
                own.remove(node)
        # Nor does it compute a node that only those others read.
        unused = {name for node in nodes for name in node.inputs}
        for node in reversed(nodes):
            if node.name in unused and times_stated[node] > 1 and node not in library:
                own.discard(node)
            elif node in own:
                unused.difference_update(node.inputs)
        times_stated.subtract(each for each in nodes if each not in own)
        found[position] = [each for each in stated[position] if each in own]
    return found
