"""A graph's time, arithmetic and bytes as a tree: scopes, layers, the scopes in those, and kernels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.chain import Chain
from ngtf_viewer.analysis.provenance.layers import UNATTRIBUTED
from ngtf_viewer.analysis.provenance.shares import divide, divide_work
from ngtf_viewer.model import Kernel, Node, cluster_title
from ngtf_viewer.words import duration, some

MEASURES = ("time", "arithmetic", "bytes")
# Names the part of a layer that is in none of the layers inside it.
_OWN_OPS = "(own ops)"
_MOST_INNER_SCOPES = 2
_SLASH = re.compile("(?<=.)/(?=.)")
# In a module's path, a number stays with its list, as in `blocks.0`.
_DOT = re.compile(r"(?<=.)\.(?=\D)")

# Microseconds, operations and bytes, in the order of MEASURES.
Costs = tuple[float, float, float]
# A layer, and the scopes inside it.
_Place = tuple[str, tuple[str, ...]]


class PartKind(str, Enum):
    SCOPE = "scope"  # Around layers, or inside one.
    LAYER = "layer"
    UNATTRIBUTED = "unattributed"
    CLUSTER = "cluster"
    KERNEL = "kernel"


@dataclass(slots=True)
class Part:
    name: str
    kind: PartKind
    # The layer that it is, or lies in.
    layer: str | None = None
    cluster: str | None = None
    # A kernel that works for several layers is a part of each, with that layer's share.
    kernel: Kernel | None = None
    costs: Costs = (0, 0, 0)
    # Scopes are keyed by name, and kernels by position.
    parts: dict[str | int, "Part"] = field(default_factory=dict)

    def child(self, name: str, kind: PartKind, layer: str | None = None) -> "Part":
        return self.parts.get(name) or self.parts.setdefault(name, Part(name, kind, layer))


class CostTree(NamedTuple):
    root: Part
    # What the reader should know of each measure.
    notes: dict[str, list[str]]

    @property
    def measures(self) -> list[str]:
        return [name for name, total in zip(MEASURES, self.root.costs, strict=True) if total]


def cost_tree(chain: Chain) -> CostTree:
    """Each layer has the figures of the report's table. The root has none if the dump shows no cost."""
    root, clusters = Part("", PartKind.SCOPE), chain.compiled.clusters
    timed = {each.cluster for each in chain.kernels if each.time_us}
    whole = {id: facts.time_us for id, facts in clusters.items() if facts.time_us and id not in timed}
    if not (timed or whole or chain.has_costs):
        return CostTree(root, {})
    builder = _Builder(chain, root)
    for position, (kernel, ops) in enumerate(chain.working_ops):
        builder.add(position, kernel, ops)
    for cluster, time in whole.items():
        builder.unattributed(cluster).costs = time, 0, 0
    _add_up(root)
    notes = {
        "time": list(_time_notes(chain, timed, whole))
        if root.costs[0]
        else [f"This dump has no profile; {_how_to_time(chain)}."]
    }
    for name, total in zip(MEASURES[1:], chain.work, strict=True):
        notes[name] = ["The cost of some ops is unknown, so the real total is higher."] * (total is None)
    return CostTree(root, notes)


def why_no_costs(chain: Chain) -> str:
    """Return a clause that says what the dump lacks, and how to get it."""
    switches, advice = chain.dump.switches, _how_to_time(chain)
    if "kernels" in switches and not chain.lowered_clusters:
        advice += f"; for kernels and their arithmetic, rerun with {switches['kernels']}"
    return f"has no times, and no kernels of known cost; {advice}"


def _how_to_time(chain: Chain) -> str:
    if switch := chain.dump.switches.get("times"):
        return f"for times, rerun with {switch}"
    return "times need a profile of the run, as `ngtf-viewer capture --profile` records for some runtimes"


class _Builder:
    def __init__(self, chain: Chain, root: Part) -> None:
        self._chain, self._root = chain, root
        places = {op.node.name: _place_of(op.node, chain) for op in chain.ops}
        # A place is keyed by a string, as an owner must be.
        keys = {place: repr(place) for place in set(places.values())}
        self._scope_of = {op: keys[place] for op, place in places.items()}
        self._places = {key: place for place, key in keys.items()}
        self._untimed = {each.name for each in chain.layers if not each.is_timed}
        self._layers_in: dict[str, list[str]] = {}
        for layer in chain.layers:
            for cluster in layer.clusters if not layer.is_timed else ():
                self._layers_in.setdefault(cluster, []).append(layer.name)
        is_stated = chain.users_graph.vocabulary.stated_layer
        self._paths = {
            name: tuple((_DOT if is_stated and "/" not in name else _SLASH).split(name))
            for name in chain.layer_places
        }
        self._outer = {path[:depth] for path in self._paths.values() for depth in range(len(path))}
        self._layers: dict[str, Part] = {}
        self._holders: dict[str, Part] = {}

    def add(self, position: int, kernel: Kernel, ops: Sequence[str]) -> None:
        inner: dict[str | None, list[str]] = {}
        for scope in dict.fromkeys(map(self._scope_of.__getitem__, ops)):
            inner.setdefault(self._places[scope][0], []).append(scope)
        is_nested = any(scopes[1:] for scopes in inner.values())
        by_scope = _shares(kernel, ops, self._scope_of) if is_nested else {}
        rest = 0.0
        for layer, (time, flops, moved) in _shares(kernel, ops, self._chain.layer_of).items():
            if layer in self._untimed:
                rest, time = rest + time, 0
            if not (time or flops or moved):
                continue
            first, *others = inner.get(layer, [""])
            # The first scope gets what the others leave, so that they add up to the layer's share.
            for scope in others:
                own = by_scope[scope]
                own = min(time, own[0]), own[1], own[2]
                time, flops, moved = time - own[0], flops - own[1], moved - own[2]
                self._holder(layer, scope).parts[position] = _kernel_part(kernel, layer, own)
            self._holder(layer, first).parts[position] = _kernel_part(kernel, layer, (time, flops, moved))
        if rest:
            self.unattributed(kernel.cluster).parts[position] = _kernel_part(kernel, None, (rest, 0, 0))

    def _holder(self, layer: str | None, scope: str) -> Part:
        if scope not in self._holders:
            holder = self._layer(layer) if layer else self.unattributed(None)
            for name in self._places[scope][1] if scope else ():
                holder = holder.child(name, PartKind.SCOPE, layer)
            self._holders[scope] = holder
        return self._holders[scope]

    def unattributed(self, cluster: str | None) -> Part:
        """Return the part for what no layer has. A cluster in it is named with its layers."""
        part = self._root.child(UNATTRIBUTED, PartKind.UNATTRIBUTED)
        if cluster is not None:
            layers = self._layers_in.get(cluster)
            part = part.child(
                cluster_title(cluster) + (f": {some(layers)}" if layers else ""), PartKind.CLUSTER
            )
            part.cluster = cluster
        return part

    def _layer(self, layer: str) -> Part:
        if layer not in self._layers:
            part, path = self._root, self._paths[layer]
            for scope in (*path, _OWN_OPS) if path in self._outer else path:
                part = part.child(scope, PartKind.SCOPE)
            part.kind, part.layer, self._layers[layer] = PartKind.LAYER, layer, part
        return self._layers[layer]


def _shares(kernel: Kernel, ops: Sequence[str], owner_of: Mapping[str, str]) -> dict[str | None, Costs]:
    """Divide a kernel's costs among the owners of its ops, as the report does."""
    owners: list[str | None] = list(map(owner_of.get, ops))
    if len(set(owners)) < 2:
        flops, moved = (kernel.cost.flops or 0, kernel.cost.bytes or 0) if kernel.cost else (0, 0)
        return {next(iter(owners), None): (kernel.time_us or 0, flops, moved)}
    times = (
        {name: share.time_us for name, share in divide([(kernel, owners)]).items()} if kernel.time_us else {}
    )
    works = divide_work([(kernel, owners)], owner_of.get)
    return {e: (times.get(e, 0), works[e].flops or 0, works[e].bytes or 0) for e in dict.fromkeys(owners)}


def _place_of(node: Node, chain: Chain) -> _Place:
    """Return an op's layer, and its scopes in that. A gradient op counts where its forward op is."""
    layer = chain.layer_of[node.name]
    path = chain.users_graph.vocabulary.forward_path(node.label) or node.label
    scopes = path[len(layer) + 1 :].split("/")[:-1] if path.startswith(f"{layer}/") else []
    return layer, tuple(scopes[:_MOST_INNER_SCOPES])


def _kernel_part(kernel: Kernel, layer: str | None, costs: Costs) -> Part:
    return Part(kernel.name, PartKind.KERNEL, layer, kernel.cluster, kernel, costs)


def _add_up(root: Part) -> None:
    """Give each scope its total, and join a scope around layers to its only child."""
    order = [root]
    for part in order:
        order += (each for each in part.parts.values() if each.parts)
    for part in reversed(order):
        rows = [part.costs, *(each.costs for each in part.parts.values())]
        time, flops, moved = map(sum, zip(*rows, strict=True))
        part.costs = time, flops, moved
        if part is not root and part.kind is PartKind.SCOPE and not part.layer and len(part.parts) == 1:
            (only,) = part.parts.values()
            part.name, part.kind = f"{part.name}/{only.name}".removesuffix(f"/{_OWN_OPS}"), only.kind
            part.layer, part.parts = only.layer, only.parts


def _time_notes(chain: Chain, timed: set[str | None], whole: dict[str, float]) -> Iterator[str]:
    clusters = chain.compiled.clusters
    if whole or any(each.share.time_us for each in chain.layers if not each.is_timed):
        yield "A layer has a time only if the dump shows the time of all its ops. The rest is not attributed."
    own = {id: facts.time_us for id, facts in clusters.items() if facts.time_us and id in timed}
    outside = sum(own.values()) - sum(each.time_us or 0 for each in chain.kernels if each.cluster in own)
    if round(outside) > 0:
        yield f"The clusters took a further {duration(outside)} outside their timed kernels."
    if missed := sum(each.missed_us for each in chain.kernels):
        worst = max(chain.kernels, key=lambda each: each.missed_us)
        yield (
            f"The profile misses up to {duration(missed)} a run that kernels hand to other threads, "
            f"{duration(worst.missed_us)} of it in {worst.name}. The chart leaves that out."
        )
    if None not in timed and any(node.cluster is None for op in chain.ops for node in op.targets):
        yield "The time of the ops outside the clusters is unknown."
    if chain.compiled.timing and (launched := chain.compiled.timing.launch_only):
        yield f"Times on {some(launched)} are only launches."
    if chain.compiled.timing and not chain.compiled.timing.steady_runs:
        yield "Times are of the first run, warm-up included."
