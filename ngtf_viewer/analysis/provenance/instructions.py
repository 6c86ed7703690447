"""Traces instructions from one pass to another. Their names are only numbers, which fusing gives anew."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain

from ngtf_viewer import progress
from ngtf_viewer.analysis.provenance.matching import match, match_by_structure
from ngtf_viewer.analysis.provenance.tracing import Trace
from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import CONTROL, Fate, FateKind, Fusion, Graph, Node, Role
from ngtf_viewer.model.node import Evaluation, FusedBody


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
    fates |= dict.fromkeys(_perhaps_fused(before, after, pairs) if fusions else (), Fate(FateKind.UNKNOWN))
    targets: defaultdict[str, list[str]] = defaultdict(list)
    for fusion in fusions:
        for name in fusion.absorbed:
            targets[name].append(fusion.name)
    fates.update((name, Fate(FateKind.FUSED, tuple(own))) for name, own in targets.items())
    fates.update((old, Fate(FateKind.KEPT, (new,))) for old, new in pairs.items())
    return pairs, Trace(fates, fusions)


def _perhaps_fused(before: Graph, after: Graph, pairs: Mapping[str, str]) -> list[str]:
    """Return the instructions whose op a new fusion names. Untraced, they may be in it or be gone."""
    kept = set(pairs.values())
    named = {
        op for node in after if node.fused_ops is not None and node.name not in kept for op in node.origins
    }
    # Inlining puts the call's name in front of an origin.
    named |= {end for op in named for end in _ends_of(op)}
    return [node.name for node in before if node.role is Role.COMPUTE and not named.isdisjoint(node.origins)]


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
    kept = set(pairs.values())
    fused = [node for node in topological(after) if node.fused_ops is not None and node.name not in kept]
    if not fused:
        return
    finder = _Finder(before, pairs)
    earlier = {new: finder.match(old) for old, new in pairs.items()}
    for fusion in progress.counted(fused, "fusion"):
        if (body := _body(after, fusion)) is None:
            continue
        inputs = [earlier.get(source) for source, port in fusion.inputs if port != CONTROL]
        matches, root = body.evaluate(inputs, finder.evaluation)
        if root and root.name:
            earlier[fusion.name] = finder.match(root.name)
        members = tuple({each.name: None for each in matches if each.name})
        if any(before.nodes[name].role is not Role.CONSTANT for name in members):
            yield Fusion(fusion.name, fusion.op, members)


def _body(graph: Graph, fusion: Node) -> FusedBody | None:
    """Return a fusion's body, or None for the renamed copy in a computation that is called twice."""
    return fusion.body if fusion.name in (graph.fusion_bodies or ()) else None


@dataclass(eq=False, slots=True)
class _Match:
    """The earlier instruction behind a value in a fusion. Interned, so that it is quick to hash."""

    name: str | None
    # What it stands for as an operand: a constant's text, or else the name.
    operand: str | None


class _Finder:
    """Finds the earlier instructions that fusions are made of."""

    def __init__(self, before: Graph, pairs: Mapping[str, str]) -> None:
        self._constants = {node.name: text for node in before if (text := _constant(node))}
        self._index = _index(before, pairs, self._constants)
        self.match, self.evaluation = cache(self._match), Evaluation(self._find)

    def _match(self, name: str | None, constant: str | None = None) -> _Match:
        return _Match(name, constant or (name and self._constants.get(name, name)))

    def _find(self, node: Node, operands: tuple[_Match | None, ...]) -> _Match:
        keys = _keys(node, tuple([each and each.operand for each in operands]))
        fitting = filter(None, map(self._index.get, chain(keys, _keys_before_inlining(node))))
        name, constant = next((names[0] for names in fitting if len(names) == 1), None), _constant(node)
        return self.match(name, constant) if constant else self.match(name)


def _index(
    before: Graph, pairs: Mapping[str, str], constants: Mapping[str, str]
) -> dict[Hashable, list[str]]:
    """Return the instructions that have each key. A fusion that is gone has the keys of its members."""
    index: dict[Hashable, list[str]] = {}
    key_of_member = Evaluation(lambda node, _: _keys(node, ())[-1])
    for node in before:
        keys = _keys(node, tuple([constants.get(e, e) for e, port in node.inputs if port != CONTROL]))
        if node.fused_ops is not None and node.name not in pairs:
            body = _body(before, node)
            keys = list(set(body.evaluate([None] * len(node.inputs), key_of_member)[0])) if body else []
        else:
            keys.append((node.op, "for", node.origins))
        for key in keys:
            index.setdefault(key, []).append(node.name)
    return index


def _constant(node: Node) -> str | None:
    """Return what stands for a constant as an operand, since equal ones cannot be told apart."""
    return repr(node.attrs) if node.role is Role.CONSTANT else None


def _keys(node: Node, operands: tuple[Hashable, ...]) -> list[Hashable]:
    """Return the ways to recognise an instruction, the surest first."""
    kind = _kind(node)
    return [(kind, operands, node.origins), (kind, operands), (kind, "for", node.origins)]


def _keys_before_inlining(node: Node) -> Iterator[Hashable]:
    """Yield a key for each suffix of an instruction's origin, since inlining prefixes the call's name."""
    origin = node.origins[0] if len(node.origins) == 1 else ""
    for end in _ends_of(origin):
        yield _kind(node), "for", (end,)
        yield node.op, "for", (end,)  # Simplifying may have changed its shape.


def _ends_of(path: str) -> Iterator[str]:
    while path := path.partition("/")[2]:
        yield path


def _kind(node: Node) -> Hashable:
    return node.op, node.dtypes, node.shapes, str(node.attrs.get("value"))
