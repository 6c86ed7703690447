"""Chooses what to draw from a dump, and writes it."""

import re
from collections.abc import Iterator
from pathlib import Path

from ngtf_viewer.analysis.node_map import clusters_by_name
from ngtf_viewer.analysis.scene import Scene, original_scene, pass_scene
from ngtf_viewer.analysis.study import Study
from ngtf_viewer.api.inputs import Location, Opened
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.export_options import FORMATS, PICTURES, ExportOptions
from ngtf_viewer.exporters.node_map import node_map_file, scopes_by_name
from ngtf_viewer.files.output import write_file

_DEFAULTS = ExportOptions()


def export(opened: Opened, output: Location, format: str, options: ExportOptions = _DEFAULTS) -> None:
    if format not in FORMATS:
        raise NgtfViewerError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    opened.check_output(output)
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
        _write_tensorboard(opened, output, options)
    elif format == "html":
        from ngtf_viewer.api.page import page

        write_file(output, page(opened, options))
    else:
        from ngtf_viewer.api.pictures import picture

        write_file(output, picture(opened, format, options))


def export_dot_into(opened: Opened, source: Location, folder: Location) -> Path:
    """As the classic script names it."""
    output = Path(folder, f"{'stdin' if source == '-' else Path(source).absolute().name}.dot")
    export(opened, output, "dot")
    return output


def _write_tensorboard(opened: Opened, folder: Location, options: ExportOptions) -> None:
    from ngtf_viewer.exporters.tensorboard import run_log, write_runs

    if Path(folder).exists() and not Path(folder).is_dir():
        raise NgtfViewerError(f"{folder}: is a file, but TensorBoard logs need a folder")
    if options.stage:
        logs = {"": run_log(opened.scene(options.graph, options.stage), options.keep_scopes)}
    else:
        runs = [
            (name, run_log(scene, options.keep_scopes))
            for name, scene in _runs(opened.studies(options.graph))
        ]
        # TensorBoard sorts runs by name.
        width = max(2, len(str(len(runs))))
        logs = {
            f"{n:0{width}}_{re.sub(r'[^A-Za-z0-9.-]+', '_', name)[:100]}": log
            for n, (name, log) in enumerate(runs)
        }
        logs = logs if len(runs) > 1 else {"": runs[0][1]}
    write_runs(Path(folder), logs)


def _runs(studies: list[Study]) -> Iterator[tuple[str, Scene]]:
    """The original graph coloured by cluster, then each pass, then what each cluster was compiled to."""
    original = studies[-1].compiled.original
    if original not in studies[-1].compiled.passes and studies[-1].original:
        yield "original", original_scene([study for study in studies if study.compiled.original is original])
    for study in studies:
        lead = f"{study.compiled.id}_" if len(studies) > 1 else ""
        inner = [facts.compiled for facts in study.compiled.clusters.values() if facts.compiled]
        for stage in study.compiled.passes + inner:
            if stage is study.compiled.final or stage.try_graph(study.dump.warn):
                yield lead + stage.name, pass_scene(study, stage)


def node_map(opened: Opened, graph: str | None) -> dict[str, str]:
    found = scopes_by_name(clusters_by_name(opened.studies(graph)))
    if not found:
        opened.dump.warn(f"{opened.dump.label}: no node is in a cluster, so the map is empty")
    for study in opened.studies(graph):
        if study.has_closed_clusters:
            opened.dump.warn(
                f"graph {study.compiled.id}: the map lacks the nodes of clusters whose bodies were not dumped"
            )
    return found


def write_node_map(opened: Opened, output: Location, graph: str | None) -> int:
    """Returns the number of nodes."""
    opened.check_output(output)
    found = node_map(opened, graph)
    write_file(output, node_map_file(found, as_json=Path(output).suffix.lower() == ".json"))
    return len(found)
