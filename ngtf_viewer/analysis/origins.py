"""Traces each node of an earlier graph to its fate in a later one."""

from collections.abc import Mapping
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.analysis.fusion import Fusion, FusionFinder
from ngtf_viewer.analysis.signatures import Signatures
from ngtf_viewer.analysis.traversal import reachable, topological
from ngtf_viewer.model import Graph, Node, Role


class Became(str, Enum):
    KEPT = "kept"
    FUSED = "fused"
    REPLACED = "replaced"  # By a node of another name.
    MERGED = "merged"  # With an equal node.
    FOLDED = "folded"  # Into a constant.
    REMOVED = "removed"  # Needed, but optimised away.
    FED = "fed"
    UNNEEDED = "unneeded"
    UNKNOWN = "unknown"  # It may be inside a cluster whose body was not dumped.


_WORDS = {
    Became.KEPT: "kept",
    Became.FUSED: "fused into",
    Became.MERGED: "merged with",
    Became.REPLACED: "replaced by",
    Became.FOLDED: "folded into a constant",
    Became.REMOVED: "optimised away",
    Became.FED: "fed",
    Became.UNNEEDED: "not needed",
    Became.UNKNOWN: "not traceable",
}


class Fate(NamedTuple):
    """`target` is the later node that does this node's work, and `cluster` is where that runs."""

    became: Became
    target: str | None = None
    cluster: str | None = None

    def __str__(self) -> str:
        names_target = self.became in (Became.FUSED, Became.MERGED, Became.REPLACED)
        return _WORDS[self.became] + (f" {self.target}" if names_target else "")


class Trace(NamedTuple):
    fates: dict[str, Fate]
    # The fusions that the earlier graph did not have yet.
    fusions: list[Fusion]


def trace(before: Graph, after: Graph, pairs: Mapping[str, str] | None = None) -> Trace:
    """`pairs` gives the later name of each node that is still there; by default, names are equal."""
    same = {name: name for name in before.nodes if name in after.nodes} if pairs is None else pairs
    return _Tracer(before, after, same).run()


class _Tracer:
    def __init__(self, before: Graph, after: Graph, pairs: Mapping[str, str]) -> None:
        self._before, self._after = before, after
        self._order = topological(before)
        self._fates: dict[str, Fate] = {}
        self._earlier = {later: earlier for earlier, later in pairs.items()}
        for earlier, later in pairs.items():
            self._keep(before.nodes[earlier], after.nodes[later])

    def run(self) -> Trace:
        self._follow_names()
        self._follow_edges()
        needed = reachable(list(self._fates), self._needs)
        self._merge_twins(needed)
        fusions = self._follow_fusions()
        self._merge_twins(needed)
        is_hidden = any(node.encapsulates for node in self._after)
        for name in self._before.nodes.keys() - self._fates.keys():
            gone = Became.FOLDED if name in self._constant else Became.REMOVED
            self._fates[name] = Fate(
                Became.UNKNOWN if is_hidden else gone if name in needed else Became.UNNEEDED
            )
        return Trace({name: self._fates[name] for name in self._before.nodes}, fusions)

    def _keep(self, earlier: Node, later: Node) -> None:
        if later.role is Role.INPUT:
            became = Became.FED
        elif later.role is Role.CONSTANT and earlier.role is not Role.CONSTANT:
            became = Became.FOLDED
        else:
            became = Became.KEPT if earlier.name == later.name else Became.REPLACED
        self._fates[earlier.name] = Fate(became, later.name, later.cluster)
        self._earlier[later.name] = earlier.name

    def _follow_names(self) -> None:
        for node in self._after:
            if node.origin in self._before.nodes and node.origin and node.name not in self._earlier:
                fate = self._fates.get(node.origin)
                # A fetched node may have left a stand-in under its own name.
                if not fate or (fate.target and self._after.nodes[fate.target].role is Role.PLUMBING):
                    self._keep(self._before.nodes[node.origin], node)

    def _follow_edges(self) -> None:
        """Where a surviving node lost some inputs and gained as many, the new ones replace the old."""
        new = self._after.nodes.keys() - self._earlier.keys()
        queue = list(self._earlier) if new else []
        for name in queue:
            later = self._after.nodes[name]
            gained = [self._after.nodes[edge.source] for edge in later.data_inputs() if edge.source in new]
            if not gained or later.fused_ops is not None:
                continue
            sources = (
                self._behind_plumbing(edge.source)
                for edge in self._before.nodes[self._earlier[name]].data_inputs()
            )
            lost = [source for source in sources if source and source.name not in self._fates]
            for old, replacement in zip(lost, gained, strict=False) if len(lost) == len(gained) else ():
                stands_for_many = replacement.absorbed or replacement.encapsulates
                if old.role is replacement.role is Role.COMPUTE and not stands_for_many:
                    new.discard(replacement.name)
                    self._keep(old, replacement)
                    queue.append(replacement.name)

    def _behind_plumbing(self, name: str) -> Node | None:
        node = self._before.nodes.get(name)
        for _ in range(64):
            if not node or node.role is not Role.PLUMBING or node.name in self._fates or not node.inputs:
                break
            node = self._before.nodes.get(node.inputs[0].source)
        return node

    def _needs(self, name: str) -> list[str]:
        fate = self._fates.get(name)
        if fate and fate.became is Became.FED:
            return []
        return [source for source, _ in self._before.nodes[name].inputs if source in self._before.nodes]

    @cached_property
    def _constant(self) -> set[str]:
        """The nodes whose values follow from constants alone."""
        found: set[str] = set()
        for node in self._order:
            if node.role is Role.CONSTANT:
                found.add(node.name)
            elif (
                node.role in (Role.COMPUTE, Role.PLUMBING) and node.inputs and node.inputs[0].source in found
            ):
                survives = (fate := self._fates.get(node.name)) and fate.became is not Became.FOLDED
                if not survives and all(edge.source in found for edge in node.data_inputs()):
                    found.add(node.name)
        return found

    @cached_property
    def _value_numbers(self) -> dict[str, int]:
        """Equal for nodes that apply the same op to the same values."""
        signatures, numbers = Signatures(), dict[str, int]()
        for node in self._order:
            inputs = tuple([(numbers.get(source, source), port) for source, port in node.inputs if port >= 0])
            if node.role is Role.PLUMBING and len(inputs) == 1 and inputs[0][1] == 0:
                numbers[node.name] = numbers.get(node.inputs[0].source, signatures.of(node.name))
            elif node.role is Role.CONSTANT or (inputs and node.role is not Role.VARIABLE):
                numbers[node.name] = signatures.of((node.op, signatures.of_attrs(node), inputs))
            else:
                numbers[node.name] = signatures.of(node.name)
        return numbers

    def _merge_twins(self, needed: Mapping[str, None]) -> None:
        nodes = self._before.nodes
        lost = [name for name in needed if name not in self._fates and nodes[name].role is not Role.PLUMBING]
        if not lost:
            return
        numbers = self._value_numbers
        survivors = {
            numbers[name]: fate for name, fate in self._fates.items() if nodes[name].role is not Role.PLUMBING
        }
        for name in lost:
            if twin := survivors.get(numbers[name]):
                # The twin does this node's computing. A shared constant is just gone.
                cluster = twin.cluster if nodes[name].role is Role.COMPUTE else None
                self._fates[name] = Fate(Became.MERGED, twin.target, cluster)

    def _follow_fusions(self) -> list[Fusion]:
        targets = {name: fate.target for name, fate in self._fates.items()}
        finder = FusionFinder(
            self._before, self._order, self._after, self._earlier, targets, lambda: self._constant
        )
        fusions = finder.run()
        for fusion in fusions:
            for name in fusion.absorbed:
                if targets.get(name) == fusion.name:
                    self._fates[name] = Fate(
                        Became.FUSED, fusion.name, self._after.nodes[fusion.name].cluster
                    )
        return fusions
