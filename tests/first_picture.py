"""Judges a dump's first picture in a browser, as the page and as SVG, by its geometry and the report."""

import re
from itertools import combinations
from typing import NamedTuple

import ngtf_viewer
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.words import duration, flop_count

SCREEN = {"width": 1280, "height": 800}
MOST_BOXES = 25
LEAST_TEXT_PIXELS = 8
_STAGES = ("loss", "metrics", "backward pass", "optimiser")
_MEASURES = {"time": ("time_us", duration), "arithmetic": ("flops", flop_count)}
_BOXES = """(all, shape) => all.filter(each => each.querySelector("text")).map(each => {
    const outline = each.querySelector(shape), texts = [...each.querySelectorAll("text")];
    const { left, top, right, bottom } = outline.getBoundingClientRect();
    const pixels = texts.map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a);
    return [each.dataset.name ?? "", texts.map(text => text.textContent), left, top, right, bottom,
            getComputedStyle(outline).fill, Math.min(...pixels), each.matches(".selected")];
})"""
_WORDS = """all => all.map(box => [...box.querySelectorAll("text, .bar title")]
    .map(each => each.textContent).join(" | "))"""
_EDGE_ENDS = """all => all.map(path => [0, path.getTotalLength()].map(at => {
    const { x, y } = path.getPointAtLength(at).matrixTransform(path.getScreenCTM());
    return [x, y];
}))"""


class Box(NamedTuple):
    name: str
    lines: list[str]
    left: float
    top: float
    right: float
    bottom: float
    fill: str
    text_pixels: float
    is_selected: bool

    @property
    def percent(self):
        found = re.search(r"· (under )?(\d+)%", " ".join(self.lines))
        return None if not found else 0 if found[1] else int(found[2])

    @property
    def is_marked(self):
        return any("costliest" in line for line in self.lines)

    @property
    def lightness(self):
        return sum(map(int, re.findall(r"\d+", self.fill)))

    def distance(self, x, y):
        return max(self.left - x, x - self.right, 0) + max(self.top - y, y - self.bottom, 0)


def page_boxes(page):
    return [Box(*each) for each in page.locator("#canvas .box").evaluate_all(_BOXES, ".outline")]


def verdicts(page, dump, folder):
    """Yield each claim, and what is wrong with it. The pictures are left in `folder`."""
    loaded = ngtf_viewer.load(dump)
    findings = open_dump(dump).findings()
    if not findings.ops:
        return
    for name in ("first.svg", "first.html"):
        loaded.export(folder / name)
    page.goto((folder / "first.svg").as_uri())
    drawn = [Box(*each) for each in page.locator("g.node").evaluate_all(_BOXES, "path, polygon")]
    yield from _geometry("SVG", drawn, (0, 0, *SCREEN.values()))
    page.screenshot(path=folder / "svg.png")
    page.goto((folder / "first.html").as_uri())
    page.locator("#report > *").first.wait_for(state="attached")
    page.screenshot(path=folder / "page.png")
    boxes, stage = page_boxes(page), page.locator("#canvas").bounding_box()
    room = stage["x"], stage["y"], stage["x"] + stage["width"], stage["y"] + stage["height"]
    yield from _geometry("page", boxes, room)
    yield (
        "The page and SVG have the same boxes",
        [] if len(boxes) == len(drawn) else [f"{len(boxes)}, {len(drawn)}"],
    )
    ends = page.locator("#canvas .link").evaluate_all(_EDGE_ENDS)
    edges = [tuple(min(boxes, key=lambda box: box.distance(*end)) for end in each) for each in ends]
    yield "It is in the model's order", list(_out_of_order(boxes, edges, findings))
    report = next(each for each in loaded.report()["graphs"] if each["id"] == findings.compiled.id)
    yield "A layer's box has the report's figure", list(_wrong_figures(page, boxes, report["layers"]))
    yield "A box's bar has the counts that it states", list(_wrong_bars(page))
    yield "The costliest layer is the most marked", list(_wrongly_marked(page, boxes, report["layers"]))


def _geometry(subject, boxes, room):
    yield f"At most {MOST_BOXES} boxes ({subject})", [len(boxes)] * (not 0 < len(boxes) <= MOST_BOXES)
    yield (
        f"No boxes overlap ({subject})",
        [
            (a.lines, b.lines)
            for a, b in combinations(boxes, 2)
            if a.left < b.right and b.left < a.right and a.top < b.bottom and b.top < a.bottom
        ],
    )
    left, top, right, bottom = room
    outside = [e.lines for e in boxes if e.left < left or e.top < top or e.right > right or e.bottom > bottom]
    pixels = min(each.text_pixels for each in boxes)
    yield (
        f"Whole and legible ({subject})",
        outside + [f"text of {pixels:.1f} px"] * (pixels < LEAST_TEXT_PIXELS),
    )


def _out_of_order(boxes, edges, findings):
    for source, target in edges:
        if target.top < source.bottom and target.left < source.right:
            yield f"the edge from {source.name} to {target.name} runs back"
    inputs = [
        box
        for box in boxes
        if box.lines[0] == "inputs" or any(re.match(r"input\b", e) for e in box.lines[1:])
    ]
    if not inputs:
        yield "there is no box of inputs"
    for box in inputs[:1]:
        yield from (
            f"{each.name} is above the inputs"
            for each in boxes
            if each.bottom < box.top and each.left < box.right
        )
    for stage in (box for box in boxes if box.name in _STAGES):
        yield from (
            f"{each.name} is below the {stage.name}"
            for each in boxes[: boxes.index(stage)]
            if each.name not in _STAGES and each.top > stage.bottom and each.right > stage.left
        )
    # The page lists its boxes in the order in which it draws them.
    names = [box.name for box in boxes if box.name != "not needed"]
    stages = [name for name in names if name in _STAGES]
    if stages != sorted(set(stages), key=_STAGES.index) or names[len(names) - len(stages) :] != stages:
        yield f"the stages do not come last, once each: {names}"
    from_layers = [(a, b) for a, b in edges if a not in inputs and a.name not in _STAGES]
    if {"loss", "optimiser"} & set(stages) and not any(b.name in _STAGES for _, b in from_layers):
        yield "no layer leads to the loss or the optimiser"
    going_on = [source for source, target in from_layers if target.name not in _STAGES]
    yield from (
        f"the optimiser follows {source.name}, where the model does not end"
        for source, target in edges
        if target.name == "optimiser" and source in going_on
    )
    feeds = _forward_edges(findings)
    single = [name for name in names if name in feeds and names.count(name) == 1 and name not in _STAGES]
    linked = {target.name for _, target in edges} | {
        e.name for e in boxes if any("»" in line for line in e.lines)
    }
    for first, second in combinations(single, 2):
        if second in feeds[first] and second not in linked:
            yield f"no edge leads to {second}"
        if first in feeds[second] and second not in reachable([first], feeds.__getitem__):
            yield f"{second} feeds {first}, but comes after it"


def _forward_edges(findings):
    """For each layer, those that read its forward ops."""
    graph, layer_of = findings.users_graph, findings.layer_of
    forward = {node.name: node for node in graph if graph.vocabulary.forward_path(node.label) is None}

    def sources(name):
        return [edge.source for edge in forward[name].data_inputs() if edge.source in forward]

    found = {layer: set() for layer in layer_of.values()}
    for name in forward.keys() & layer_of.keys():
        for source in reachable(sources(name), lambda each: () if each in layer_of else sources(each)):
            if source in layer_of:
                found[layer_of[source]].add(layer_of[name])
    return found


def _wrong_figures(page, boxes, layers):
    key, words = _MEASURES.get(page.locator("#colour").input_value(), (None, None))
    names = [box.name for box in boxes]
    for text in (" ".join(box.lines) for box in boxes):
        if re.search(r"\d other ops [\d,]+ ops$", text):
            yield f"{text}: it has two counts"
    for layer in layers if key else ():
        has_inner = any(re.match(re.escape(layer["name"]) + "[/.]", each["name"]) for each in layers)
        if names.count(layer["name"]) == 1 and layer[key] and not has_inner and layer["name"] not in _STAGES:
            text = " ".join(boxes[names.index(layer["name"])].lines)
            # Arithmetic is divided in whole numbers, so the last digit may differ.
            near = (
                words(layer[key] * factor + step) for factor in (0.9999, 1, 1.0001) for step in (-1, 0, 1)
            )
            if "fused with" not in text and not any(f"{each} · " in text for each in near):
                yield f"{text}, but the report has {words(layer[key])}"


def _wrong_bars(page):
    for text in page.locator("#canvas .box").evaluate_all(_WORDS):
        if (said := re.search(r"(\d+) of (\d+) ops on the host", text)) and "on the host" in text[
            said.end() :
        ]:
            inside, outside = re.search(r"(\d+) ops? \w+.*?, (\d+) on the host", text[said.end() :]).groups()
            if (outside, int(inside) + int(outside)) != (said[1], int(said[2])):
                yield text


def _wrongly_marked(page, boxes, layers):
    heated = [box for box in boxes if box.percent is not None]
    for cooler, hotter in combinations(sorted(heated, key=lambda box: box.percent), 2):
        if cooler.percent < hotter.percent and cooler.lightness < hotter.lightness:
            yield f"{cooler.name} looks hotter than {hotter.name}"
    key, _ = _MEASURES.get(page.locator("#colour").input_value(), (None, None))
    if any(each["time_us"] for each in layers) and key != "time_us":
        yield "it has times, but is not coloured by them"
    costs = {each["name"]: each[key] for each in layers if key and each["ops"] and each[key]}
    if len(costs) < 2 or len(heated) < 2 or any("all of" in " ".join(box.lines) for box in boxes):
        return
    marked, costliest = [box for box in boxes if box.is_marked], max(costs, key=costs.get)
    if len(marked) != 1:
        yield f"{len(marked)} boxes are marked"
        return
    # A layer is selected on the top level, which shows the boxes that hold it.
    for name in (each for each in costs if costs[each] >= 0.999 * costs[costliest]):
        page.evaluate("name => location.hash = 'group=0&layer=' + encodeURIComponent(name)", name)
        page.locator("#canvas .selected").first.wait_for()
        holders = [box for box in page_boxes(page) if box.is_selected]
        # The boxes' figures decide for a layer in pieces, a stage, or a cost that the report lacks.
        is_divided = (
            len(holders) > 1 or marked[0].name in _STAGES or any(e["ops"] and e[key] is None for e in layers)
        )
        if any(box.is_marked for box in holders) or (
            is_divided and marked[0].percent >= min(e.percent or 0 for e in holders)
        ):
            return
        page.evaluate("location.hash = 'group=0'")
        page.locator("#canvas .selected").first.wait_for(state="detached")
    yield f"{costliest} costs the most, but {marked[0].name} is marked"
