"""The top level of the model, as a drawing."""

from collections import Counter
from dataclasses import replace

from ngtf_viewer.views.drawing import Box, Drawing, Kind, Link, Share, Summary, node_box
from ngtf_viewer.views.layers.outline import LayerOutline
from ngtf_viewer.views.outline_drawing import group_box
from ngtf_viewer.views.outline_items import Group, Item, units_in


def draw_layers(layers: LayerOutline) -> Drawing:
    outline, measure = layers.outline, layers.costs.measure
    drawing = Drawing(outline.scene, is_model=True, measure=measure and measure.value)
    places: dict[int, int] = {}
    for item in outline.root.children:
        places.update(dict.fromkeys(units_in(item), drawing.add(_box(layers, item))))
    pairs = {(places[source], places[target]) for source, target in layers.flow}
    drawing.links = [Link(*pair) for pair in sorted(pairs) if pair[0] != pair[1]]
    drawing.findings = [(f"{each.stake}: " if each.stake else "") + each.text for each in layers.advice]
    scope = layers.scopes[outline.root]
    notes = [f"names leave out {scope}"] * bool(scope) + [
        "backward work counts in its layer"
    ] * layers.has_gradients
    drawing.caption = "; ".join(filter(None, [layers.costs.caveat, *notes]))
    return drawing


def _box(layers: LayerOutline, item: Item) -> Box:
    outline, part, measure = layers.outline, layers.parts[item], layers.costs.measure
    if isinstance(item, Group):
        box = group_box(outline, item)
    else:
        box = node_box(outline.scene, outline.units.members[item][0])
        box.has_failure = any(node.name == outline.scene.failed_node for node in outline.units.members[item])
    figure = part.figures.get(measure) if measure else None
    lines = [
        *([figure.text] if figure else part.plain),
        *part.notes,
        *["the run failed here"] * box.has_failure,
        *part.markers,
    ]
    kind = Kind.GONE if box.kind is Kind.GONE else Kind.MINOR if part.is_minor else Kind.OP
    places = Counter(dict(part.places))
    lost = sum(places[each] for each in outline.scene.cluster_troubles)
    share = Share(places.total() - places[None] - lost, places[None], lost)
    return replace(
        box,
        title=" ".join(part.title),
        lines=list(filter(None, lines)),
        kind=Kind.TERMINAL if part.is_input else kind,
        frame=None,
        cluster=next(iter(places)) if len(places) == 1 else None,
        is_mixed=len(places) > 1,
        full_name=part.name,
        is_troubled=bool(lost),
        is_absorbed=False,
        fused=box.fused and not measure,
        share=share if len(places) > 1 and not (measure or outline.scene.is_traced) else None,
        summary=Summary(part.title, figure and figure.share, part.mark, part.pins, part.is_stage),
    )
