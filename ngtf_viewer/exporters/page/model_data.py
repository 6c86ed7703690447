"""The boxes of the model's layers, and the forward flow among them. web/parts.js describes them."""

from collections.abc import Mapping

from ngtf_viewer.exporters.page.columns import Json
from ngtf_viewer.views.layers.outline import LayerOutline
from ngtf_viewer.views.layers.parts import Part
from ngtf_viewer.views.outline_items import Group, Item, units_in


def model_data(layers: LayerOutline, groups: list[Group], heads: Mapping[int, int]) -> Json:
    """`groups` are in the page's order, and `heads` has the place of each unit's first node."""
    numbers = {group: number for number, group in enumerate(groups)}
    # One link between two of the innermost parts stands for all.
    innermost = {unit: item for item in layers.parts if item not in layers.scopes for unit in units_in(item)}
    links = {(innermost[source], innermost[target]): (source, target) for source, target in layers.flow}

    def entry(item: Item, part: Part) -> Json:
        place = {"group": numbers[item]} if isinstance(item, Group) else {"node": heads[item]}
        words = {key: value for key, value in vars(part).items() if not key.startswith("is_")}
        return place | words | {"isMinor": part.is_minor, "isInput": part.is_input, "isStage": part.is_stage}

    return {
        "parts": [entry(item, part) for item, part in layers.parts.items()],
        "scopes": [[numbers[group], scope] for group, scope in layers.scopes.items()],
        "flow": sorted((heads[source], heads[target]) for source, target in links.values()),
        "measure": layers.costs.measure,
        "timeCaveat": layers.costs.caveat,
        "hasGradients": layers.has_gradients,
        "findings": [[each.text, each.remedy] for each in layers.advice],
    }
