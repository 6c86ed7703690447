"""Opens what a caller named: a dump, its original graph and its node map."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ngtf_viewer.analysis.answers.main_graph import working_graphs
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.opening.passes import OpenedPasses
from ngtf_viewer.analysis.placement.verdict import Standing
from ngtf_viewer.api.arguments import check_names, check_path
from ngtf_viewer.api.objects import ObjectGraph, graph_of_object
from ngtf_viewer.api.outputs import refuse_replacing_a_graph
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder, open_path
from ngtf_viewer.files.output import check_name, refuse_overwriting
from ngtf_viewer.files.source import Source, from_bytes, open_source
from ngtf_viewer.loaders import load_dump, overrides
from ngtf_viewer.model import ClusterFacts, CompiledGraph, DumpContents, Evidence, GraphKind, PlacementLog
from ngtf_viewer.words import some

Location = str | os.PathLike[str]
NodeMap = Location | Mapping[str, str | int]

_LOADABLE = (
    "a path, a GraphDef, a tf.Graph, a tf.function, a concrete function or a built Keras model, "
    "or JAX's Lowered or Compiled, or a module's text"
)
_MODULE_START = re.compile(r"""\s*['"]?HloModule \S+(,|\\n)""")
_NODE_MAP = "a dict from node names to clusters, or the path of a node map"


@dataclass
class LoadedDump:
    """A dump's contents, with the findings about each of its graphs."""

    dump: DumpContents
    # The files that no output may replace.
    paths: list[Path]
    signature: str | None = None

    @cached_property
    def opened(self) -> OpenedPasses:
        return OpenedPasses(self.dump)

    @cached_property
    def _findings(self) -> dict[int, Findings]:
        return {id(each): Findings(self.dump, each, self.opened, self.signature) for each in self.dump.graphs}

    def findings(self, graph_id: str | None = None) -> Findings:
        """Return the findings about one graph, by default the main one."""
        return working_graphs(self.all_findings(graph_id))[0]

    def all_findings(self, graph_id: str | None = None) -> list[Findings]:
        """Return the findings about one graph, or by default about all."""
        return [self._findings[id(compiled)] for compiled in self.dump.select_graphs(graph_id)]

    def stopped_at(self, pass_name: str | None, graph_id: str | None) -> "LoadedDump":
        """Return the dump as if this pass had the final assignment."""
        if not pass_name:
            return self
        stopped = {id(each): _stopped_at(each, pass_name) for each in self.dump.select_graphs(graph_id)}
        graphs = [stopped.get(id(each), each) for each in self.dump.graphs]
        return replace(self, dump=replace(self.dump, graphs=graphs))

    def check_output(self, output: Location) -> None:
        check_name(output)
        refuse_overwriting(output, self.paths)
        refuse_replacing_a_graph(output)


def _stopped_at(compiled: CompiledGraph, pass_name: str) -> CompiledGraph:
    chosen = compiled.find_pass(pass_name)
    if compiled.kind is GraphKind.TRACED:
        return compiled  # Its only other passes are its clusters' kernels, which assign nothing.
    later = compiled.passes[compiled.passes.index(compiled.final) :]
    has_clusters = any(node.cluster is not None for part in chosen.graph.with_functions() for node in part)
    evidence = min(compiled.placement_evidence, Evidence.full_if(chosen in later or has_clusters))
    return replace(compiled, final=chosen, placement_evidence=evidence)


def open_dump(
    source: Any,
    original: Any = None,
    node_map: NodeMap | None = None,
    cluster_attr: str | None = None,
    signature: str | None = None,
    argument: str | None = None,
) -> LoadedDump:
    """`source` and `original` are paths or objects with a graph. `argument` names `source` in errors."""
    check_names(cluster_attr=cluster_attr, signature=signature)
    if node_map is not None and cluster_attr is not None:
        raise NgtfViewerError("give a node map or a cluster attribute, not both")
    prefixes = None if node_map is None else read_prefixes(node_map)
    files, of_object = _open(argument or "source", source)
    own_files, of_original = (None, None) if original is None else _open("original", original)
    dump = load_dump(files, own_files)
    if of_object:
        _add_what_object_says(dump, of_object)
    for each in filter(None, (of_object, of_original)):
        dump.warnings += each.warnings
    if prefixes is not None or cluster_attr is not None:
        _give_clusters(LoadedDump(dump, [], signature), prefixes, cluster_attr)
    if signature is not None:
        _check_signature(dump, signature)
    given = (None if of_object else source, None if of_original else original, node_map)
    named = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    loaded = LoadedDump(dump, named + _files_of(files), signature)
    if prefixes is not None:
        overrides.warn_if_unmatched(prefixes, _node_names(loaded), map_label(node_map), dump.label, dump.warn)
    return loaded


def _add_what_object_says(dump: DumpContents, of_object: ObjectGraph) -> None:
    if of_object.signatures:
        dump.graphs[-1].final.graph.signatures = of_object.signatures
    if of_object.memory and (function := dump.graphs[-1].whole_function) and function.memory:
        function.memory = function.memory._replace(parts=of_object.memory)
    dump.switches = {**dump.switches, **of_object.switches}


def _give_clusters(own: LoadedDump, prefixes: Mapping[str, str] | None, attr: str | None) -> None:
    """Replace the producer's clusters, but keep its reasons for the nodes that it left on the host."""
    dump = own.dump
    decided = [
        findings
        for findings in own.all_findings()
        if findings.compiled.makes_clusters
        and (findings.compiled.settled or dump.disabled)
        and own.opened.try_get(findings.compiled.final) is not None
    ]
    reasons = [findings.host for findings in decided]
    # A map cannot undo that an op fell back to the host.
    fallbacks = [
        {
            node.name: str(findings.cluster_trouble(id))
            for id in findings.verdict.clusters_that_are(Standing.FELL_BACK)
            for node in findings.clusters[id]
        }
        for findings in decided
    ]
    if prefixes is not None:
        overrides.apply_node_map(dump, prefixes)
    if attr is not None:
        overrides.apply_cluster_attr(dump, attr)
    for findings, kept, fell_back in zip(decided, reasons, fallbacks, strict=True):
        findings.compiled.log = PlacementLog(node_reasons=kept)
        for node in OpenedPasses(dump).get(findings.compiled.final) if fell_back else ():
            if node.cluster and node.name in fell_back:
                findings.compiled.clusters[node.cluster] = ClusterFacts(fallback=fell_back[node.name])


def _check_signature(dump: DumpContents, name: str) -> None:
    known = {each.name: None for compiled in dump.graphs for each in compiled.final.graph.signatures}
    if name not in known:
        raise NgtfViewerError(f"{dump.label}: has no signature {name!r}; it has {some(known, 20) or 'none'}")


def _node_names(loaded: LoadedDump) -> set[str]:
    """Return every name by which a node map may know a node."""
    names: set[str] = set()
    for pass_ in {each for compiled in loaded.dump.graphs for each in (compiled.final, compiled.original)}:
        if pass_ and (opened := loaded.opened.try_get(pass_)):
            names.update(opened.nodes, *(part.nodes for part in pass_.graph.with_functions()))
    return names


def _open(argument: str, value: Any) -> tuple[Folder | Source, ObjectGraph | None]:
    if of_object := _of_text(value) if isinstance(value, str) else _of_object(value):
        return of_object.source, of_object
    check_path(argument, value, _LOADABLE)
    return open_path(value), None


def _of_text(value: str) -> ObjectGraph | None:
    """Return the graph in a string, or None if the string is a path.

    A text has several lines, or is a module with its line ends escaped.
    """
    if ("\n" not in value.strip() and not _MODULE_START.match(value)) or os.path.exists(value):
        return None
    return ObjectGraph(from_bytes("text", value.encode(errors="replace")))


def _of_object(value: Any) -> ObjectGraph | None:
    if isinstance(value, os.PathLike):
        return None
    from ngtf_viewer.api.jax_objects import graph_of_jax_object

    return graph_of_object(value) or graph_of_jax_object(value)


def _files_of(loaded: Folder | Source) -> list[Path]:
    """Return the files of a folder that could be the dump's. This tool's own outputs may be replaced."""
    outputs = (".dot", ".svg", ".png", ".pdf", ".html", ".pkl")
    files = loaded.files if isinstance(loaded, Folder) else []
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

    if isinstance(node_map, Mapping):
        return scope_prefixes(node_map, map_label(node_map))
    check_path("node_map", node_map, _NODE_MAP)
    return read_node_map(open_source(node_map))
