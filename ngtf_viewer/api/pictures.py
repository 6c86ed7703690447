"""From a dump or a diff to a picture: which nodes, at which detail, and what to do if that is too much."""

from collections.abc import Collection, Iterable

from ngtf_viewer import progress
from ngtf_viewer.analysis.advice.finding import Advice
from ngtf_viewer.analysis.advice.ranking import advice_on
from ngtf_viewer.analysis.answers.report import make_report
from ngtf_viewer.analysis.answers.search import find_names
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.api.choice import Choice, choose, cluster_spellings
from ngtf_viewer.api.inputs import LoadedDump, Location
from ngtf_viewer.api.naming import dump_name
from ngtf_viewer.errors import NgtfViewerError, Warn
from ngtf_viewer.export_options import DETAILS, PICTURES, ExportOptions, format_of
from ngtf_viewer.exporters.pictures.dot import dot_source
from ngtf_viewer.exporters.pictures.render import LayoutFailed, has_pygraphviz, render
from ngtf_viewer.exporters.text.changes import diff_summary
from ngtf_viewer.files.output import write_file
from ngtf_viewer.model import cluster_title
from ngtf_viewer.views import selection
from ngtf_viewer.views.drawing import Drawing, draw_nodes
from ngtf_viewer.views.fused_bodies import size_of_bodies, with_bodies, with_instructions
from ngtf_viewer.views.layers.drawing import draw_layers
from ngtf_viewer.views.layers.outline import layer_outline
from ngtf_viewer.views.outline import build_outline
from ngtf_viewer.views.outline_drawing import add_stubs, draw_outline, untangle
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import natural, plural, some

_DEPTHS = {"clusters": 0, "overview": 0, "blocks": 1, "layers": None}
# Whoever names a part of a graph wants to see its nodes, if they fit at all.
_MAX_WHOLE_PART = 100
# Graphviz needs hours for more, so there is no use in trying.
_MAX_BOXES = 20_000
# A dot file of up to this many boxes is sure to render quickly.
_MAX_QUICK_BOXES = 5_000
# An overview is small, and is given its time however impatient the caller is.
_OVERVIEW_SECONDS = 60


def picture(loaded: LoadedDump, format: str, options: ExportOptions) -> bytes:
    nodes = list(filter(None, (options.focus, *(options.between or ()))))
    choice = choose(loaded, options.graph, options.pass_name, nodes, options.only_cluster)
    scene = choice.scene()
    is_whole = not (nodes or options.only_cluster or choice.pass_)
    if options.detail == "model" and not is_whole:
        raise NgtfViewerError("--detail model draws your whole model, so it takes no pass and no part")
    if is_whole and (options.detail or ("nodes" if format == "dot" else "model")) == "model":
        if layers := layer_outline(scene, choice.findings, _advice(loaded, choice, options), is_deep=False):
            return _model_picture(draw_layers(layers), format, options, loaded.dump.warn)
        options = options._replace(detail="overview")
    advice = "--detail overview gives an outline; --focus NODE gives a part"
    return _picture(
        scene, _part(scene, options, loaded.dump.label), format, options, loaded.dump.warn, advice
    )


def _advice(loaded: LoadedDump, choice: Choice, options: ExportOptions) -> list[Advice]:
    report = make_report(loaded.all_findings(options.graph), loaded.all_findings())
    return advice_on(report, choice.findings)


def _model_picture(drawing: Drawing, format: str, options: ExportOptions, warn: Warn) -> bytes:
    if format == "dot":
        return dot_source(drawing).encode()
    source = dot_source(drawing, fit_screen=True, wrap=has_pygraphviz())
    return render(source, format, max(options.timeout, _OVERVIEW_SECONDS), warn)


def write_diff(diff: Diff, output: Location, inputs: list[LoadedDump]) -> None:
    if (format := format_of(output)) not in (*PICTURES, "html"):
        raise NgtfViewerError(
            f"{output}: a diff is drawn as one of {', '.join(PICTURES)}, html; name the file so"
        )
    for loaded in inputs:
        loaded.check_output(output)
    if format == "html":
        from ngtf_viewer.api.page import diff_page

        write_file(output, diff_page(diff, inputs))
        return
    warn = inputs[-1].dump.warn
    names = " → ".join(dump_name(loaded.dump.label) for loaded in inputs)
    scene = selection.diff_scene(f"{names}: {diff_summary(diff)}", diff)
    region = selection.surroundings(scene.graph, scene.changes, 1) if scene.changes else None
    advice = "-o with a name that ends in .svg gives an outline"
    write_file(output, _picture(scene, region, format, ExportOptions(), warn, advice))


def _part(scene: Scene, options: ExportOptions, label: str) -> set[str] | None:
    """The nodes that meet all the narrowing options, or None if there are none of those."""
    graph, parts = scene.graph, []

    def named(query: str) -> list[str]:
        return find_names(query, graph.nodes, label, scene.unneeded)

    if options.focus:
        parts.append(selection.surroundings(graph, named(options.focus), options.radius))
        scene.title += f", within {plural(options.radius, 'edge')} of {options.focus}"
    if options.only_cluster:
        clusters = sorted({node.cluster for node in graph if node.cluster}, key=natural)
        exact = {options.only_cluster} & set(clusters)
        if not (found := exact or cluster_spellings(options.only_cluster).intersection(clusters)):
            raise NgtfViewerError(
                f"{label}: has no cluster {options.only_cluster}; it has {some(clusters, 20) or 'none'}"
            )
        parts.append({node.name for node in graph if node.cluster == min(found)})
        scene.title += f", only {cluster_title(min(found))}"
    if options.between:
        first, second = map(named, options.between)
        parts.append(selection.between(graph, first, second) or selection.between(graph, second, first))
        if not parts[-1]:
            raise NgtfViewerError(f"{label}: no path joins {' and '.join(options.between)}")
        scene.title += f", between {' and '.join(options.between)}"
    if not parts:
        return None
    if not (common := set.intersection(*parts)):
        raise NgtfViewerError(f"{label}: no node is in all the parts that were asked for")
    return common


def _drawing(scene: Scene, part: Collection[str] | None, detail: str, opened: Collection[str]) -> Drawing:
    if detail == "nodes":
        scene = with_bodies(scene, opened)
        part = part and set(with_instructions(scene, part))
        drawing, places = draw_nodes(
            scene, (name for name in scene.graph.nodes if part is None or name in part)
        )
    else:
        outline = build_outline(
            scene, part, closed_clusters=detail == "clusters", always_fold=detail == "layers"
        )
        drawing, places = draw_outline(outline, _DEPTHS[detail])
    if part is not None:
        add_stubs(drawing, places)
    return drawing


def _fusions_to_open(scene: Scene, part: Collection[str] | None, options: ExportOptions) -> list[str]:
    """Return the fusions whose instructions to draw: the one in focus, or all if they fit."""
    fused = [node for node in scene.graph if node.body and (part is None or node.name in part)]
    if options.detail is None and any(node.name == options.focus for node in fused):
        return [str(options.focus)]
    is_too_much = options.detail is None and part is not None and size_of_bodies(fused) > 2 * _MAX_WHOLE_PART
    return [] if is_too_much else [node.name for node in fused]


def _picture(
    scene: Scene, part: Collection[str] | None, format: str, options: ExportOptions, warn: Warn, advice: str
) -> bytes:
    """Render the picture, falling back to coarser detail if the layout fails.

    `advice` says how to get a smaller picture than a dot file that is too large.
    """
    is_whole = format == "dot" or (part is not None and len(part) <= _MAX_WHOLE_PART)
    is_whole |= scene.is_module and len(scene.graph.nodes) + size_of_bodies(scene.graph) <= _MAX_WHOLE_PART
    opened = _fusions_to_open(scene, part, options)
    wanted = options.detail or ("nodes" if is_whole else "overview")
    if wanted not in DETAILS:
        raise NgtfViewerError(f"unknown detail {wanted!r}; choose from {', '.join(DETAILS)}")
    if format == "dot" and wanted == "nodes":
        return _dot_file(_drawing(scene, part, wanted, opened), warn, advice)
    failures: list[str] = []
    for detail in _from_fine_to_coarse(wanted):
        drawing = _drawing(scene, part, detail, opened)
        untangle(drawing)
        if format == "dot":
            return _dot_file(drawing, warn, advice)
        boxes = f"{len(drawing.boxes):,} boxes"
        drawing.caption = f"detail: {detail}, since {wanted} could not be laid out" if failures else ""
        progress.announce(f"Laying out {boxes}")
        try:
            if len(drawing.boxes) > _MAX_BOXES:
                raise LayoutFailed("Graphviz would take hours")
            seconds = options.timeout if _DEPTHS.get(detail) != 0 else max(options.timeout, _OVERVIEW_SECONDS)
            data = render(dot_source(drawing, fit_screen=True, wrap=has_pygraphviz()), format, seconds, warn)
        except LayoutFailed as failure:
            failures.append(f"{failure} on the {boxes} of --detail {detail}")
            continue
        if failures:
            warn(f"{failures[0]}, so this shows --detail {detail}; --focus or `view` leads to any node")
        return data
    raise NgtfViewerError(f"{scene.title}: cannot be drawn: {failures[-1]}")


def _dot_file(drawing: Drawing, warn: Warn, advice: str) -> bytes:
    if len(drawing.boxes) > _MAX_QUICK_BOXES:
        warn(f"the dot file has {len(drawing.boxes):,} nodes, so it may be slow to render; {advice}")
    return dot_source(drawing).encode()


def _from_fine_to_coarse(finest: str) -> Iterable[str]:
    return reversed(DETAILS[1 : DETAILS.index(finest) + 1])
