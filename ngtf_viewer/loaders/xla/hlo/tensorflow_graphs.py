"""The graph of each function that TensorFlow handed to XLA: `xla_compile_function_NAME....pbtxt`."""

import re

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.tensorflow.cut_files import without_cut_files
from ngtf_viewer.loaders.tensorflow.graph_file import lazy_pass
from ngtf_viewer.model import Graph, Pass, Role

# The function's name, then its attributes, then a counter if it is compiled again.
_FUNCTION_FILE = r"xla_compile_function_(__\w+?_\d+|cluster_\d+)__(.*?)_(?:_(\d{1,9}))?\.pbtxt"


def function_graphs(folder: Folder, context: LoadContext) -> dict[str, list[Pass]]:
    """Return, by TensorFlow's name for each compiled function, its graph in each compilation."""
    files: dict[tuple[str, int], Source] = {}
    for match, file in folder.matching(_FUNCTION_FILE):
        # The bodies of loops and branches are dumped too, but are in their function's library already.
        if re.search("XlaMustCompile|XlaCompiledKernel", match[2]):
            files[match[1], int(match[3] or 0)] = file
    found: dict[str, list[Pass]] = {}
    for (name, _), file in sorted(without_cut_files(files, context).items(), key=lambda pair: pair[0]):
        found.setdefault(name, []).append(lazy_pass("original", file, context))
    return found


def argument_names(graph: Graph) -> list[str]:
    indexed = {node.attrs.get("index"): node.name for node in graph if node.role is Role.INPUT}
    return [indexed[index] for index in range(len(indexed)) if index in indexed]
