"""Cluster colours: Okabe and Ito's colour-blind-safe hues, each in five tints."""

import re
import zlib
from collections import Counter
from operator import attrgetter
from typing import NamedTuple

from ngtf_viewer.analysis.traversal import topological
from ngtf_viewer.model import Graph, KernelKind
from ngtf_viewer.words import natural

HUES = ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00"]
# The share of white. All are light enough for black text.
_TINTS = [0.55, 0.4, 0.68, 0.47, 0.61]
_MAX_SEEN_THROUGH_HOST = 3
_SOURCE = attrgetter("source")

CHANGE_COLOURS = {"added": "#009e73", "removed": "#d55e00", "fused": "#cc79a7", "changed": "#e69f00"}
KERNEL_COLOURS = {
    KernelKind.LIBRARY: HUES[1],
    KernelKind.GENERATED: HUES[0],
    KernelKind.COPY: HUES[3],
    KernelKind.COLLECTIVE: HUES[4],
    KernelKind.OTHER: HUES[2],
}
DIFFERS_COLOUR = HUES[6]
# No cluster has these two.
FUSED_COLOUR = "#6f42c1"
TROUBLE_COLOUR = "#b00020"
# From no cost to the most. All are light enough for black text.
HEAT_RAMP = "#fff9db", "#fde293", "#fbb05c", "#f4744a"
# Where the cost is spread so evenly that no box has this share, none gets the strongest colour.
HOT_SHARE = 0.25
# Below 1, so that small shares can be told apart.
HEAT_CURVE = 0.8
PIN_COLOUR = "#1f3a93"


class Colour(NamedTuple):
    hue: str
    fill: str
    border: str


# In a diff, colour is the change. So all clusters are a blue that no change has.
CLUSTER_IN_DIFF = Colour(HUES[0], "#dcebf7", "#5b7f9b")


def mix(colour: str, other: str, share: float) -> str:
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(other[1:]), strict=True)
    return "#" + bytes(round(ours + (theirs - ours) * share) for ours, theirs in pairs).hex()


def _neighbours(graph: Graph) -> dict[str, set[str]]:
    """Return each cluster's neighbours: those joined to it by an edge, or by a path over the host.

    If there are hues enough for all clusters, all count as neighbours.
    """
    neighbours: dict[str, set[str]] = {node.cluster: set() for node in graph if node.cluster is not None}
    upstream: dict[str, list[str]] = {}
    if len(neighbours) <= len(HUES):
        return {cluster: neighbours.keys() - {cluster} for cluster in neighbours}
    # The nodes in a cluster or downstream of one.
    touched = {node.name for node in graph if node.cluster is not None}
    for node in topological(graph):
        if not node.inputs or not (node.cluster or touched.intersection(map(_SOURCE, node.inputs))):
            continue
        touched.add(node.name)
        own = [graph.nodes[source].cluster for source, _ in node.inputs]
        found = dict.fromkeys(filter(None, own))
        found.update((each, None) for source, _ in node.inputs for each in upstream.get(source, ()))
        if node.cluster is None:
            upstream[node.name] = list(found)[:_MAX_SEEN_THROUGH_HOST]
        else:
            for other in found.keys() - {node.cluster}:
                neighbours[node.cluster].add(other)
                neighbours[other].add(node.cluster)
    return neighbours


def cluster_colours(graph: Graph) -> dict[str, Colour]:
    """Give each cluster a colour, chosen by its id so that it is stable unless a neighbour has it.

    While there are hues enough, no two clusters share one.
    """
    neighbours = _neighbours(graph)
    chosen: dict[str, tuple[int, int]] = {}
    for cluster in sorted(neighbours, key=natural):
        digits = re.search(r"([0-9]{1,9})(?:/[0-9]+)?$", cluster)
        number = int(digits[1]) if digits else zlib.crc32(cluster.encode(errors="replace"))
        taken = {chosen[other] for other in neighbours[cluster] if other in chosen}
        hues_taken = Counter(hue for hue, _ in taken)
        hue = min(((number + step) % len(HUES) for step in range(len(HUES))), key=hues_taken.__getitem__)
        tints = [(number // len(HUES) + step) % len(_TINTS) for step in range(len(_TINTS))]
        chosen[cluster] = hue, next((tint for tint in tints if (hue, tint) not in taken), tints[0])
    return {
        cluster: Colour(HUES[hue], mix(HUES[hue], "#ffffff", _TINTS[tint]), mix(HUES[hue], "#000000", 0.3))
        for cluster, (hue, tint) in chosen.items()
    }


def heat_fill(share: float, most: float) -> str:
    """Return the colour of a share of the cost. `most` is the largest share in the picture."""
    place = (share / max(most, HOT_SHARE)) ** HEAT_CURVE * (len(HEAT_RAMP) - 1)
    step = min(int(place), len(HEAT_RAMP) - 2)
    return mix(HEAT_RAMP[step], HEAT_RAMP[step + 1], place - step)
