"""From a dump to the bytes of a dot file."""

from ngtf_viewer.analysis.drawing import draw_nodes
from ngtf_viewer.api.inputs import Opened
from ngtf_viewer.export_options import ExportOptions
from ngtf_viewer.exporters.dot import dot_source


def picture(opened: Opened, format: str, options: ExportOptions) -> bytes:
    scene = opened.scene(options.graph, options.stage)
    return dot_source(draw_nodes(scene, scene.graph.nodes)[0]).encode()
