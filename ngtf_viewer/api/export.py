"""Chooses what to draw from a dump, and writes it."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ngtf_viewer.analysis.answers.main_graph import working_graphs
from ngtf_viewer.analysis.answers.node_map import clusters_by_name
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.api.choice import choose
from ngtf_viewer.api.inputs import LoadedDump, Location
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.export_options import FORMATS, PICTURES, ExportOptions, format_of
from ngtf_viewer.exporters.node_map import node_map_file, scopes_by_name
from ngtf_viewer.files.output import write_file
from ngtf_viewer.views.pass_scenes import original_scene, pass_scene, written_scene
from ngtf_viewer.views.scene import Scene
from ngtf_viewer.words import natural

_DEFAULTS = ExportOptions()
_MAX_INSTRUCTIONS = 50_000


def export(loaded: LoadedDump, output: Location, format: str, options: ExportOptions = _DEFAULTS) -> None:
    if format not in FORMATS and format == format_of(output):
        raise NgtfViewerError(
            f"{output}: cannot write .{format} files; use .svg, .png, .pdf, .dot or .html,"
            " or a folder's name for TensorBoard"
        )
    if format not in FORMATS:
        raise NgtfViewerError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    loaded.check_output(output)
    if options.source is not None and format != "html":
        raise NgtfViewerError(f"{output}: --source adds your code to a page, so it needs html")
    if options.chart is not None:
        from ngtf_viewer.api.charts import chart

        write_file(output, chart(loaded, format, options))
        return
    narrowing = [
        options.detail,
        options.only_cluster,
        options.between,
        format == "tensorboard" and options.focus,
    ]
    if format not in PICTURES and any(narrowing):
        raise NgtfViewerError(
            f"{output}: drawing only a part, or less detail, needs one of {', '.join(PICTURES)}"
        )
    if format == "tensorboard":
        _write_tensorboard(loaded, output, options)
    elif format == "html":
        from ngtf_viewer.api.page import page

        write_file(output, page(loaded, options))
    else:
        from ngtf_viewer.api.pictures import picture

        write_file(output, picture(loaded, format, options))


def export_dot_into(
    loaded: LoadedDump, source: Location, folder: Location, detail: str | None = None
) -> Path:
    """Write a dot file into a folder, named as the classic script names it."""
    output = Path(folder, f"{'stdin' if source == '-' else Path(source).absolute().name}.dot")
    export(loaded, output, "dot", ExportOptions(detail=detail))
    return output


def _write_tensorboard(loaded: LoadedDump, folder: Location, options: ExportOptions) -> None:
    from ngtf_viewer.exporters.tensorboard import run_log
    from ngtf_viewer.files.log_folder import write_runs
    from ngtf_viewer.views.fused_bodies import size_of_bodies, with_bodies

    if folder == "-":
        raise NgtfViewerError(
            "standard output cannot take a TensorBoard folder; "
            f"name a format with --format: {', '.join(PICTURES)} or html"
        )
    if Path(folder).exists() and not Path(folder).is_dir():
        raise NgtfViewerError(f"{folder}: is a file, but TensorBoard logs need a folder")

    def log_of(scene: Scene) -> Callable[[int, bool], bytes]:
        if size_of_bodies(scene.graph) <= _MAX_INSTRUCTIONS:
            return run_log(with_bodies(scene, scene.graph.nodes), options.keep_scopes)
        loaded.dump.warn(
            f"{scene.title} has too many instructions for TensorBoard, so its fusions stay closed; "
            "a picture with --focus KERNEL shows one"
        )
        return run_log(scene, options.keep_scopes)

    if options.pass_name:
        logs = {"": log_of(choose(loaded, options.graph, options.pass_name).scene())}
    else:
        runs = [(name, log_of(scene)) for name, scene in _runs(loaded.all_findings(options.graph))]
        # TensorBoard sorts runs by name.
        width = max(2, len(str(len(runs))))
        logs = {
            f"{n:0{width}}_{re.sub(r'[^A-Za-z0-9.-]+', '_', name)[:100]}": log
            for n, (name, log) in enumerate(runs)
        }
        logs = logs if len(runs) > 1 else {"": runs[0][1]}
    write_runs(Path(folder), logs)


def _runs(all_findings: list[Findings]) -> Iterator[tuple[str, Scene]]:
    """Yield the TensorBoard runs: the original or final graph, each pass, then each cluster as compiled.

    TensorBoard opens on the first run, so the main graph comes first, and those that only set up come last.
    """
    main = working_graphs(all_findings)[0]
    original, final = main.compiled.original, main.compiled.final
    if original not in main.compiled.passes and main.original:
        yield (
            "original",
            original_scene([findings for findings in all_findings if findings.compiled.original is original]),
        )
    elif not main.has_own_graph and main.compiled.passes[0] is not final:
        yield "final", pass_scene(main, final)
    for findings in sorted(all_findings, key=lambda each: (each is not main, each.is_setup)):
        lead = f"{findings.compiled.id}_" if len(all_findings) > 1 else ""
        clusters = (findings.compiled.clusters[id] for id in sorted(findings.compiled.clusters, key=natural))
        inner = [facts.compiled for facts in clusters if facts.compiled]
        for pass_ in findings.compiled.passes + inner:
            if pass_ is findings.compiled.final or pass_.try_graph(findings.dump.warn):
                if pass_ is findings.compiled.original and findings.has_own_graph:
                    yield lead + pass_.name, original_scene([findings])
                else:
                    # No other run shows the members of a lone pass's clusters.
                    is_alone = len(findings.compiled.passes) == 1 and not findings.has_own_graph
                    scene = (pass_scene if is_alone else written_scene)(findings, pass_)
                    yield lead + scene.title, scene


def node_map(loaded: LoadedDump, graph: str | None) -> dict[str, str]:
    found = scopes_by_name(clusters_by_name(loaded.all_findings(graph)))
    if not found:
        loaded.dump.warn(f"{loaded.dump.label}: no node is in a cluster, so the map is empty")
    for findings in loaded.all_findings(graph):
        if findings.has_closed_clusters:
            loaded.dump.warn(
                f"graph {findings.compiled.id}: the map lacks the clusters whose bodies were not dumped"
            )
    return found


def write_node_map(loaded: LoadedDump, output: Location, graph: str | None) -> int:
    """Write the map, and return its number of nodes."""
    loaded.check_output(output)
    found = node_map(loaded, graph)
    write_file(output, node_map_file(found, as_json=Path(output).suffix.lower() == ".json"))
    return len(found)
