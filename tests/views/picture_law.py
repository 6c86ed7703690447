"""Checks the law of pictures on every pass of a dump, at every level of detail."""

from ngtf_viewer.analysis.laws.pictures import Picture, picture_breaches
from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.model import FateKind
from ngtf_viewer.views.drawing import draw_nodes
from ngtf_viewer.views.outline import build_outline
from ngtf_viewer.views.outline_drawing import draw_outline, untangle
from ngtf_viewer.views.pass_scenes import original_scene, pass_scene

DEPTHS = {"clusters": 0, "overview": 0, "blocks": 1, "layers": None}
DETAILS = (*DEPTHS, "nodes")


def scenes_of(path):
    for findings in open_dump(path).all_findings():
        if findings.has_own_graph:
            yield original_scene([findings])
        yield pass_scene(findings, findings.compiled.final)
        for facts in findings.compiled.clusters.values():
            yield from (pass_scene(findings, each) for each in facts.passes[-1:])


def picture_of(scene, detail):
    idle = set()
    if detail == "nodes":
        drawing, box_of = draw_nodes(scene, scene.graph.nodes)
    else:
        outline = build_outline(scene, closed_clusters=detail == "clusters", always_fold=detail == "layers")
        drawing, box_of = draw_outline(outline, DEPTHS[detail])
        fused = {name for each in scene.fusions.values() for name in each.absorbed if scene.fates}
        for head, *members in outline.units.members:
            idle.update(each.name for each in members if each.name not in fused or head.name not in fused)
    untangle(drawing)
    constant = {name for name, fate in scene.fates.items() if fate.kind is FateKind.FOLDED}
    drawn = {(link.source, link.target) for link in drawing.links if link.source != link.target}
    return Picture([box.title for box in drawing.boxes], box_of, idle, constant, drawn, drawing.set_aside)


def breaches(scene, detail):
    return list(picture_breaches(scene.graph, picture_of(scene, detail)))
