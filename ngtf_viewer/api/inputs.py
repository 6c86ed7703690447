"""Opens what a caller named: a dump, its original graph and its node map."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ngtf_viewer.analysis.scene import Scene, main_scene, pass_scene
from ngtf_viewer.analysis.study import Study
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder, open_path
from ngtf_viewer.files.output import refuse_overwriting
from ngtf_viewer.files.source import Source, from_bytes, open_source
from ngtf_viewer.loaders import load_dump, overrides
from ngtf_viewer.model import Dump

Location = str | os.PathLike[str]
NodeMap = Location | Mapping[str, str | int]


@dataclass
class Opened:
    dump: Dump
    # The files that no output may replace.
    paths: list[Path]

    @cached_property
    def _studies(self) -> dict[int, Study]:
        return {id(compiled): Study(self.dump, compiled) for compiled in self.dump.graphs}

    def study(self, graph_id: str | None = None) -> Study:
        """By default the last graph."""
        return self._studies[id(self.dump.find_graph(graph_id))]

    def studies(self, graph_id: str | None = None) -> list[Study]:
        """By default all graphs."""
        return [self._studies[id(compiled)] for compiled in self.dump.select_graphs(graph_id)]

    def scene(self, graph: str | None, stage: str | None) -> Scene:
        study = self.study(graph)
        if stage and graph is None:
            # Cluster ids run on across graphs, so a cluster's own function needs no --graph.
            owners = (
                each for each in self.studies() if stage.removeprefix("cluster_") in each.compiled.clusters
            )
            study = next(owners, study)
        scene = pass_scene(study, study.compiled.find_pass(stage)) if stage else main_scene(study)
        if len(self.dump.graphs) > 1:
            scene.title += f", graph {study.compiled.id}"
        return scene

    def stop_at(self, stage: str | None, graph_id: str | None) -> None:
        """Take this pass as the final one. Call it before asking for a study."""
        for compiled in self.dump.select_graphs(graph_id) if stage else ():
            chosen = compiled.find_pass(str(stage))
            later = compiled.passes[compiled.passes.index(compiled.final) :]
            has_clusters = any(node.cluster is not None for node in chosen.graph)
            compiled.settled = compiled.settled and (chosen in later or has_clusters)
            compiled.final = chosen

    def check_output(self, output: Location) -> None:
        refuse_overwriting(output, self.paths)


def open_dump(
    source: Any,
    original: Location | None = None,
    node_map: NodeMap | None = None,
    cluster_attr: str | None = None,
) -> Opened:
    """`source` is a location or a GraphDef."""
    if node_map is not None and cluster_attr is not None:
        raise NgtfViewerError("give a node map or a cluster attribute, not both")
    prefixes = None if node_map is None else read_prefixes(node_map)
    opened = _from_message(source) if hasattr(source, "SerializeToString") else open_path(source)
    dump = load_dump(opened, original)
    if prefixes is not None:
        overrides.apply_node_map(dump, prefixes, map_label(node_map))
    if cluster_attr is not None:
        overrides.apply_cluster_attr(dump, cluster_attr)
    named = [Path(each) for each in (source, original, node_map) if isinstance(each, str | os.PathLike)]
    return Opened(dump, named + _files_of(opened))


def _from_message(graph_def: Any) -> Source:
    # A graph without any field would look like an empty file.
    return from_bytes("graph", graph_def.SerializeToString() or b"versions { producer: 1 }")


def _files_of(opened: Folder | Source) -> list[Path]:
    """Of a folder, the files that could be the dump's. What this tool writes may be written again."""
    outputs = (".dot", ".svg", ".png", ".pdf", ".html", ".pkl")
    files = opened.files if isinstance(opened, Folder) else []
    return [
        file.path
        for file in files
        if file.path and file.path.suffix not in outputs and not _is_node_map(file)
    ]


def _is_node_map(file: Source) -> bool:
    return file.name.endswith(".json") and b'": "ngtf_' in file.text_head[:2048]


def map_label(node_map: NodeMap | None) -> str:
    return os.fspath(node_map) if isinstance(node_map, str | os.PathLike) else "the node map"


def read_prefixes(node_map: NodeMap) -> dict[str, str]:
    from ngtf_viewer.loaders.node_map import read_node_map, scope_prefixes

    if isinstance(node_map, str | os.PathLike):
        return read_node_map(open_source(node_map))
    return scope_prefixes(node_map, map_label(node_map))
