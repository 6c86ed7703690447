"""Traces instructions from one pass to another. Their names are only numbers, which fusing gives anew."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import chain

from ngtf_viewer import progress
from ngtf_viewer.analysis.provenance.matching import match, match_by_structure
from ngtf_viewer.analysis.provenance.tracing import Trace
from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import CONTROL, Fate, FateKind, Fusion, Graph, Node, Role


def trace_instructions(before: Graph, after: Graph, is_one_run: bool) -> tuple[dict[str, str], Trace]:
    """Return the later name of each instruction that is still there, and the fates of all."""
    pairs = {
        old: new
        for old, new in (match if is_one_run else match_by_structure)(before, after).items()
        if _does_the_same(before.nodes[old], after.nodes[new])
    }
    _pair_copies(before, after, pairs)
    fusions = list(_new_fusions(before, after, pairs)) if is_one_run else []
    fates = dict.fromkeys(before.nodes, Fate(FateKind.REMOVED))
    for fusion in fusions:
        for name in fusion.absorbed:
            fates[name] = Fate(FateKind.FUSED, (*fates[name].targets, fusion.name))
    fates.update((old, Fate(FateKind.KEPT, (new,))) for old, new in pairs.items())
    return pairs, Trace(fates, fusions)


def _pair_copies(before: Graph, after: Graph, pairs: dict[str, str]) -> None:
    """Pair what is left by kind and origin, in order. A pass that changes a loop copies all of its body."""
    sides: list[dict[Hashable, list[str]]] = [{}, {}]
    for side, graph, paired in zip(sides, (before, after), (set(pairs), set(pairs.values())), strict=True):
        for node in graph:
            if node.name not in paired:
                side.setdefault((node.op, node.origins, repr(node.attrs)), []).append(node.name)
    for key, names in sides[0].items():
        if len(names) == len(sides[1].get(key, ())):
            pairs.update(zip(names, sides[1][key], strict=True))


def _does_the_same(earlier: Node, later: Node) -> bool:
    if earlier.fused_ops is None and later.fused_ops is None:
        return True
    return earlier.op == later.op and set(earlier.origins) == set(later.origins)


def _new_fusions(before: Graph, after: Graph, pairs: Mapping[str, str]) -> Iterator[Fusion]:
    """Find the earlier instruction behind each one in a new fusion. One that is in doubt is left out."""
    earlier = {new: old for old, new in pairs.items()}
    fused = [node for node in topological(after) if node.fused_ops is not None and node.name not in earlier]
    index = _index(before, pairs) if fused else {}
    for fusion in progress.counted(fused, "fusion"):
        # A second copy of a computation that is called twice has another name, and so no body.
        if (body := (after.fusion_bodies or {}).get(fusion.name)) is None:
            continue
        known = {
            name: earlier.get(edge.source)
            for name, edge in zip(body.parameters, fusion.data_inputs(), strict=False)
        }
        # What each value of the body stands for as an operand: a constant's text, or an earlier instruction.
        stands_for = {name: _constant(before, found) or found for name, found in known.items()}
        for node in body:
            operands = [stands_for.get(source) for source, port in node.inputs if port != CONTROL]
            keys = chain(_keys(node, tuple(operands)), _keys_before_inlining(node))
            known[node.name] = next((index[key][0] for key in keys if len(index.get(key, ())) == 1), None)
            found = known[node.name]
            stands_for[node.name] = _constant(body, node.name) or _constant(before, found) or found
        if root := known.get(body.results[0].source):
            earlier[fusion.name] = root
        members = {name: None for node in body if (name := known[node.name])}
        if any(before.nodes[name].role is not Role.CONSTANT for name in members):
            yield Fusion(fusion.name, fusion.op, tuple(members))


def _index(before: Graph, pairs: Mapping[str, str]) -> dict[Hashable, list[str]]:
    """Return the instructions that have each key. A fusion that is gone has the keys of its members."""
    index: dict[Hashable, list[str]] = {}
    for node in before:
        keys = _keys(node, tuple(_constant(before, source) or source for source, _ in node.data_inputs()))
        if node.fused_ops is not None and node.name not in pairs:
            keys = list({_keys(each, ())[-1] for each in (before.fusion_bodies or {}).get(node.name, ())})
        else:
            keys.append((node.op, "for", node.origins))
        for key in keys:
            index.setdefault(key, []).append(node.name)
    return index


def _constant(graph: Graph, name: str | None) -> Hashable:
    """Return what stands for a constant as an operand, since equal ones cannot be told apart."""
    node = graph.nodes.get(name or "")
    return repr(node.attrs) if node and node.role is Role.CONSTANT else None


def _keys(node: Node, operands: tuple[Hashable, ...]) -> list[Hashable]:
    """Return the ways to recognise an instruction, the surest first."""
    kind = _kind(node)
    return [(kind, operands, node.origins), (kind, operands), (kind, "for", node.origins)]


def _keys_before_inlining(node: Node) -> Iterator[Hashable]:
    """Inlining puts the call's name in front of an instruction's origin, so try each end of that."""
    origin = node.origins[0] if len(node.origins) == 1 else ""
    while origin := origin.partition("/")[2]:
        yield _kind(node), "for", (origin,)
        yield node.op, "for", (origin,)  # Simplifying may have changed its shape.


def _kind(node: Node) -> Hashable:
    return node.op, node.dtypes, node.shapes, str(node.attrs.get("value"))
