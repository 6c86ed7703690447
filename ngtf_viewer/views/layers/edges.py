"""Chooses the edges to draw on each level of the model, and marks the boxes of those that are set aside."""

from collections import Counter
from collections.abc import Collection, Container, Mapping

from ngtf_viewer.views.layering import Pair
from ngtf_viewer.views.layers.parts import Part
from ngtf_viewer.views.outline_items import Group, Item, units_in
from ngtf_viewer.words import plural

# A box with more edges on one side keeps only its shortest, and counts the rest.
_MAX_FAN = 4
_SHORT_SPAN = 9


def untangled(
    root: Group, parts: Mapping[Item, Part], levels: Container[Group], flow: list[Pair]
) -> list[Pair]:
    """Return the pairs of units to draw. `levels` are the groups that hold parts."""
    kept, queue = list[Pair](), [(root, flow)]
    for group, links in queue:
        places = {unit: at for at, child in enumerate(group.children) for unit in units_in(child)}
        by_pair: dict[Pair, list[Pair]] = {}
        for link in links:
            by_pair.setdefault((places[link[0]], places[link[1]]), []).append(link)
        between = [pair for pair in by_pair if pair[0] != pair[1]]
        kept += [
            link
            for pair in _drawn(between, [parts[child] for child in group.children])
            for link in by_pair[pair]
        ]
        for at, child in enumerate(group.children):
            if isinstance(child, Group) and child in levels:
                queue.append((child, by_pair.get((at, at), [])))
    return kept


def _drawn(pairs: Collection[Pair], boxes: list[Part]) -> list[Pair]:
    """Set aside the edges that run back, as to a layer that is called again, and the long ones of hubs."""
    onward = sorted((pair for pair in pairs if pair[0] < pair[1]), key=lambda pair: pair[1] - pair[0])
    aside = {end: [pair for pair in pairs if pair[0] > pair[1] and end] for end in (0, 1)}
    # Labels would run past the whole model.
    aside[1] += [e for e in onward if boxes[e[0]].is_input and boxes[e[1]].is_stage and e[1] > _SHORT_SPAN]
    onward = [pair for pair in onward if pair not in aside[1]]
    for end in (0, 1):
        fans, others = (Counter(pair[side] for pair in onward) for side in (end, 1 - end))
        shortest = {pair[end]: pair for pair in reversed(onward)}
        # An edge stays if it is the only one at its other end.
        long = [
            e for e in onward if fans[e[end]] > _MAX_FAN and shortest[e[end]] != e and others[e[1 - end]] > 1
        ]
        aside[end] += long
        onward = [pair for pair in onward if pair not in long]
    for end, own in aside.items():
        for place, count in Counter(pair[end] for pair in own).items():
            other = boxes[next(pair[1 - end] for pair in own if pair[end] == place)]
            one = f"{'from' if end else 'to'} {other.title[0]}{'…' * (len(other.title) > 1)}"
            many = plural(count, "more input") if end else f"feeds {count:,} more"
            boxes[place].markers.append(f"» {one if count == 1 else many}")
    return onward
