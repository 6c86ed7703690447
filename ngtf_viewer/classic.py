"""The functions of the nGraph bridge's classic diagnostics scripts, with their signatures.

`input_binary` has no effect, since the format is told from the content.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ngtf_viewer.api.advice import fit_advice, fitting_errors
from ngtf_viewer.api.arguments import check_path, wrong_type
from ngtf_viewer.api.export import export, export_dot_into, write_node_map
from ngtf_viewer.api.inputs import LoadedDump, Location, NodeMap, map_label, open_dump, read_prefixes
from ngtf_viewer.export_options import ExportOptions
from ngtf_viewer.files.output import writing
from ngtf_viewer.formats.graphdef import rewrite
from ngtf_viewer.formats.graphdef.containers import read_graph_def
from ngtf_viewer.loaders.overrides import warn_if_unmatched
from ngtf_viewer.loaders.tensorflow.producer import graph_source
from ngtf_viewer.words import printable

__all__ = [
    "create_node_encapsulate_map_pkl",
    "graphdef_to_dot",
    "graphdef_to_tensorboard",
    "load_file",
    "modify_node_names",
    "prepend_to_name",
    "preprocess",
    "protobuf_to_dot",
    "protobuf_to_grouped_tensorboard",
    "sanitize_node_names",
]


def _warn(message: str) -> None:
    # The functions take no options, so the way to a smaller dot file is named with its script.
    message = fit_advice(message, ["--detail"]).replace("; --detail", "; ngtf_graph_viewer.py -v 0 --detail")
    warnings.warn(printable(message), stacklevel=3)


@contextmanager
def _loaded(argument: str, source: Any, node_map: NodeMap | None = None) -> Iterator[LoadedDump]:
    with fitting_errors(()):
        loaded = open_dump(source, node_map=node_map or None, argument=argument)
        yield loaded
    for message in loaded.dump.warnings:
        _warn(message)


def _check_graph_def(argument: str, value: Any) -> None:
    if isinstance(value, type) or not hasattr(value, "node"):
        raise wrong_type(argument, value, "a GraphDef, such as load_file(path) or graph.as_graph_def() gives")


def load_file(
    graph_file: Location,
    input_binary: bool = False,
    modifier_function_list: Iterable[Callable[[Any], Any]] = (),
) -> Any:
    """Return the file's GraphDef, passed through each modifier, in TensorFlow's class if that is loaded."""
    check_path("graph_file", graph_file)
    with fitting_errors(()):
        graph_def = read_graph_def(graph_source(graph_file), _warn)
    for modify in modifier_function_list:
        modified = modify(graph_def)
        graph_def = graph_def if modified is None else modified
    return graph_def


def modify_node_names(graph_def: Any, node_map: Mapping[str, str]) -> Any:
    """Rename nodes in place, all at once. A new name that is taken gets a number."""
    _check_graph_def("graph_def", graph_def)
    if not isinstance(node_map, Mapping):
        raise wrong_type("node_map", node_map, "a dict from old names to new ones")
    rewrite.rename(graph_def, node_map)
    return graph_def


def prepend_to_name(graph_def: Any, node_map: NodeMap | None) -> Any:
    """Put each node's prefix before its name, in place."""
    _check_graph_def("graph_def", graph_def)
    if node_map:
        with fitting_errors(()):
            prefixes, names = read_prefixes(node_map), {node.name for node in graph_def.node}
        warn_if_unmatched(prefixes, names, map_label(node_map), "the graph", _warn)
        rewrite.prepend(graph_def, prefixes)
    return graph_def


def sanitize_node_names(graph_def: Any) -> Any:
    """Remove leading underscores, and `_class` entries that name no node, in place."""
    _check_graph_def("graph_def", graph_def)
    rewrite.drop_stale_colocations(graph_def)
    rewrite.sanitize(graph_def)
    return graph_def


def preprocess(
    input_filename: Location, out_dir: Location, input_binary: bool = False, node_map: NodeMap | None = None
) -> Any:
    """Load a graph with the map's prefixes and importable names, and make `out_dir`."""
    check_path("input_filename", input_filename)
    check_path("out_dir", out_dir)
    graph_def = sanitize_node_names(prepend_to_name(load_file(input_filename), node_map))
    with writing(Path(out_dir)):
        Path(out_dir).mkdir(parents=True, exist_ok=True)
    return graph_def


def _scopes_as_map(graph_def: Any) -> dict[str, str]:
    """Return the clusters that `prepend_to_name` wrote into the names."""
    _check_graph_def("gdef", graph_def)
    scopes = ((node.name, node.name.partition("/")) for node in graph_def.node)
    return {name: scope + slash for name, (scope, slash, _) in scopes if slash and scope.startswith("ngtf_")}


def graphdef_to_dot(gdef: Any, dot_output: Location) -> None:
    """Write a GraphDef as a dot file. Scopes such as ngtf_3/ are drawn as clusters."""
    check_path("dot_output", dot_output)
    with _loaded("gdef", gdef, _scopes_as_map(gdef)) as loaded:
        export(loaded, dot_output, "dot")


def graphdef_to_tensorboard(gdef: Any, tensorboard_output: Location) -> None:
    """Write a GraphDef as a TensorBoard log into a folder."""
    check_path("tensorboard_output", tensorboard_output)
    scopes = _scopes_as_map(gdef)
    with _loaded("gdef", gdef, scopes) as loaded:
        export(loaded, tensorboard_output, "tensorboard", ExportOptions(keep_scopes=bool(scopes)))


def protobuf_to_dot(
    input_filename: Location, dot_dir: Location, input_binary: bool = False, node_map: NodeMap | None = None
) -> None:
    """Write `dot_dir/<the input's file name>.dot`."""
    check_path("input_filename", input_filename)
    check_path("dot_dir", dot_dir)
    with _loaded("input_filename", input_filename, node_map) as loaded:
        export_dot_into(loaded, input_filename, dot_dir)


def protobuf_to_grouped_tensorboard(
    input_filename: Location,
    tensorboard_dir: Location,
    input_binary: bool = False,
    node_map: NodeMap | None = None,
) -> None:
    """Write a graph file as a TensorBoard log, with each cluster as one scope."""
    check_path("tensorboard_dir", tensorboard_dir)
    with _loaded("input_filename", input_filename, node_map) as loaded:
        export(loaded, tensorboard_dir, "tensorboard")


def create_node_encapsulate_map_pkl(input_dir: Location, output_pkl_name: Location) -> None:
    """Write a pickled dict with the cluster of each node in a dump."""
    check_path("output_pkl_name", output_pkl_name)
    with _loaded("input_dir", input_dir) as loaded:
        write_node_map(loaded, output_pkl_name, None)
