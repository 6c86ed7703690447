"""What only the panel needs of a scene: attributes, shapes and every input."""

from operator import attrgetter

from ngtf_viewer.exporters.page.columns import Json, column
from ngtf_viewer.model import Node, format_value
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import shorten

_MAX_VALUE = 600


def details_data(scene: Scene, names: list[str]) -> Json:
    """`names` has the nodes in the page's order."""
    places = dict(zip(names, range(len(names)), strict=True))
    nodes = list(map(scene.graph.nodes.__getitem__, names))
    inputs = list(map(attrgetter("inputs"), nodes))
    shapes = column(map(attrgetter("shapes"), nodes))
    absorbed = {
        name: fusion.absorbed or scene.graph.nodes[name].fused_ops or ()
        for name, fusion in scene.fusions.items()
    }
    return {
        "attrs": _attributes(nodes),
        "devices": column(map(attrgetter("device"), nodes)),
        "sources": column(map(attrgetter("source"), nodes)),
        "shapes": shapes | {"values": [list(map(str, each)) for each in shapes["values"]]},
        "inputCounts": list(map(len, inputs)),
        "inputSpans": [place - places[source] for place, edges in enumerate(inputs) for source, _ in edges],
        "inputPorts": column([port for edges in inputs for _, port in edges]),
        "absorbed": [[places[name], members] for name, members in absorbed.items()],
        "members": list(scene.members.items()),
    }


def _attributes(nodes: list[Node]) -> Json:
    """Return a column of lists of numbers, which stand for the `pairs` of a name and a value."""
    # Loaders share one mapping among equal nodes, and equal values among mappings.
    owned = list(map(attrgetter("attrs"), nodes))
    mappings = dict(zip(map(id, owned), owned, strict=True))
    pairs: list[tuple[str, str]] = []
    numbers: dict[tuple[str, int], int] = {}
    lists = []
    for mapping in mappings.values():
        own = []
        for name, value in mapping.items():
            if (number := numbers.get((name, id(value)))) is None:
                number = numbers[name, id(value)] = len(pairs)
                pairs.append((name, shorten(format_value(value), _MAX_VALUE)))
            own.append(number)
        lists.append(own)
    rows = dict(zip(mappings, range(len(mappings)), strict=True))
    return {"pairs": pairs, "values": lists, "rows": list(map(rows.__getitem__, map(id, owned)))}
