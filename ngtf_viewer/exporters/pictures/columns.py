"""Stacks wide rows and wraps tall drawings into columns, so that they fit a screen and stay readable."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ngtf_viewer.exporters.pictures.model import finding_lines
from ngtf_viewer.views import layering
from ngtf_viewer.views.drawing import Drawing

_SCREEN = 1080, 675  # 1440 by 900 pixels, in points.
_SMALL_SCREEN = 960, 600  # 1280 by 800.
_GAP = 20, 36
# The edges of the model have no labels.
_MODEL_GAP = 14
_FINDING_HEIGHT = 18
_CAPTION_HEIGHT = 90
_JOINT_HEIGHT = 70
_MAX_COLUMNS = 8
_MAX_WRAPPED_LINKS = 4
# One more column must pay for the detour of its links.
_MIN_GAIN = 1.1

Size = tuple[float, float]


class Arrangement(NamedTuple):
    # The column of each box.
    columns: list[int]
    # Pairs of boxes, of which the second goes below the first.
    stacked: list[layering.Pair]


def arrange(drawing: Drawing, sizes: Sequence[Size], wrap: bool = True) -> Arrangement:
    edges = [(link.source, link.target) for link in drawing.links]
    screen = _SMALL_SCREEN if drawing.is_model else _SCREEN
    caption = _CAPTION_HEIGHT + _FINDING_HEIGHT * sum(map(len, finding_lines(drawing)))
    stacked = _stacked(sizes, layering.ranks(len(sizes), edges + drawing.hints), screen[0])
    ranks = layering.ranks(len(sizes), edges + drawing.hints + stacked)
    crossings = layering.crossings(ranks, edges + stacked)
    stacked += drawing.hints
    gap = _MODEL_GAP if drawing.is_model else _GAP[1]
    widths, heights = [0.0] * len(crossings), [0.0] * len(crossings)
    for rank, (width, height) in zip(ranks, sizes, strict=True):
        widths[rank] += width + _GAP[0]
        heights[rank] = max(heights[rank], height + gap)

    def scale(cuts: list[int]) -> float:
        width = sum(max(widths[start:end]) + 2 * _GAP[0] for start, end in pairwise(cuts))
        height = max(sum(heights[start:end]) for start, end in pairwise(cuts)) + caption
        return min(
            0.9,
            screen[0] / width,
            screen[1] / (height + _JOINT_HEIGHT * (len(cuts) > 2)),
        )

    # A cut through a cluster counts as a little wider than one beside it.
    clusters = [None if drawing.is_model else box.cluster for box in drawing.boxes]
    inside = layering.crossings(
        ranks, (e for e in edges if clusters[e[0]] and clusters[e[0]] == clusters[e[1]])
    )
    # Links between columns only lead onward, so no cut may go through a loop.
    loops = layering.crossings(ranks, (edge for edge in edges if ranks[edge[0]] > ranks[edge[1]]))
    # Nor may one go through the frame of a kernel.
    framed = [bool(box.frame and box.frame.call in drawing.scene.bodies) for box in drawing.boxes]
    kernels = layering.crossings(
        ranks, (e for e in edges if framed[e[0]] and drawing.boxes[e[0]].frame == drawing.boxes[e[1]].frame)
    )
    costs = [
        math.inf if back or kernel else n + 0.5 * bool(own)
        for n, own, back, kernel in zip(crossings, inside, loops, kernels, strict=True)
    ]
    best = [0, len(crossings)]
    for parts in range(2, (_MAX_COLUMNS if wrap else 1) + 1):
        cuts = layering.narrow_cuts(costs, parts, slack=0.2)
        is_narrow = all(costs[cut] < _MAX_WRAPPED_LINKS + 1 for cut in cuts[1:-1])
        if is_narrow and scale(cuts) > _MIN_GAIN * scale(best):
            best = cuts
    by_rank = [column for column, (start, end) in enumerate(pairwise(best)) for _ in range(start, end)]
    columns = [by_rank[rank] for rank in ranks]
    return Arrangement(columns, [pair for pair in stacked if columns[pair[0]] == columns[pair[1]]])


def _stacked(sizes: Sequence[Size], ranks: list[int], width: float) -> list[layering.Pair]:
    rows: dict[int, list[int]] = {}
    for box, rank in enumerate(ranks):
        rows.setdefault(rank, []).append(box)
    pairs: list[layering.Pair] = []
    for row in rows.values():
        screens = sum(sizes[box][0] + _GAP[0] for box in row) / width
        # A row of thousands becomes a block, not a ribbon.
        lines = min(math.ceil(screens), math.ceil(math.sqrt(screens * 8)))
        pairs += zip(row, row[math.ceil(len(row) / lines) :], strict=False)
    return pairs
