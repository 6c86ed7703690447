"""The graph of each function that TensorFlow handed to XLA: `xla_compile_function_NAME....pbtxt`."""

import re
from functools import partial

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.tensorflow.cut_files import cut_message, is_whole, without_cut_files
from ngtf_viewer.loaders.tensorflow.graph_file import lazy_pass
from ngtf_viewer.loaders.xla.hlo.names import xla_spelling
from ngtf_viewer.model import FunctionRef, Graph, Pass, Role

# The function's name, then its attributes, then a counter if it is compiled again.
_FUNCTION_FILE = r"xla_compile_function_(__[^=]+?_\d+|cluster_\d+)__(.*?)_(?:_(\d{1,9}))?\.pbtxt"


def function_graphs(folder: Folder, context: LoadContext) -> dict[str, list[Pass]]:
    """Return, by each compiled function's name in XLA's spelling, its graph in each compilation."""
    files: dict[tuple[str, int], Source] = {}
    for match, file in folder.matching(_FUNCTION_FILE):
        # The bodies of loops and branches are dumped too, but are read from the library.
        if re.search("XlaMustCompile|XlaCompiledKernel", match[2]):
            files[xla_spelling(match[1]), int(match[3] or 0)] = file
    found: dict[str, list[Pass]] = {}
    twins = {file.name: file for _, file in folder.matching(r"xla_compile_graph_.*")}
    for (name, _), file in sorted(without_cut_files(files, context).items(), key=lambda pair: pair[0]):
        twin = twins.get(file.name.replace("xla_compile_function_", "xla_compile_graph_", 1))
        if twin and not is_whole(file) and is_whole(twin):
            context.leave_out(cut_message(file))
        own = lazy_pass("original", file, context)
        library = lazy_pass("library", twin, context) if twin else None
        found.setdefault(name, []).append(Pass(own.name, partial(_with_library, own, library, context)))
    return found


def _with_library(own: Pass, library: Pass | None, context: LoadContext) -> Graph:
    """Return a function's graph, from the larger `xla_compile_graph_` file if it needs that one's library."""
    graph = own.graph
    calls = any(isinstance(value, FunctionRef) for node in graph for value in node.attrs.values())
    has_branches = any("branches" in node.attrs for node in graph)
    if library and not graph.functions and (calls or has_branches):
        return library.try_graph(context.warn) or graph
    return graph


def argument_names(graph: Graph) -> list[str]:
    indexed = {node.attrs.get("index"): node.name for node in graph if node.role is Role.INPUT}
    return [indexed[index] for index in range(len(indexed)) if index in indexed]
