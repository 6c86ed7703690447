"""MXNet: a symbol, or a folder with one before and after fusion."""

import re
from functools import partial
from typing import NamedTuple

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.mxnet_symbol import is_debug_text, is_symbol, read_graph
from ngtf_viewer.loaders.reading import Producer, Reading
from ngtf_viewer.model import CompiledGraph, Dump, Pass


class _Version(NamedTuple):
    """One file's version of a model. The plain symbol sorts first."""

    fused_nodes: int
    is_bound: bool
    name: str
    stage: Pass


def _compiled(graph_id: str, versions: list[_Version]) -> CompiledGraph:
    """The text of an executor is a pass only if it shows what no symbol does, since it names no members."""
    symbols = {bool(each.fused_nodes) for each in versions if not each.is_bound}
    passes = [each.stage for each in versions if not each.is_bound or bool(each.fused_nodes) not in symbols]
    others = [each.stage for each in versions if each.stage not in passes]
    original = passes[0] if len(passes) > 1 and not versions[0].fused_nodes else None
    return CompiledGraph(graph_id, passes, passes[-1], original, prelude=others)


def _load(files: list[Source], reading: Reading) -> Dump | None:
    models: dict[frozenset[str], list[_Version]] = {}
    for file in files:
        # A symbol that is damaged at its very start should be refused, not overlooked.
        if is_symbol(file) or is_debug_text(file) or file.name.endswith("-symbol.json"):
            stage = Pass(
                re.sub(r"\.(json|txt)(\.gz)?$", "", file.basename), partial(read_graph, file, reading.warn)
            )
            # Fusion keeps the variables, so they tell which files are versions of one model.
            variables = frozenset(node.name for node in stage.graph if node.op == "Variable")
            fused_nodes = sum(node.fused_ops is not None for node in stage.graph)
            models.setdefault(variables, []).append(
                _Version(fused_nodes, is_debug_text(file), file.name, stage)
            )
    graphs = [_compiled(str(index), sorted(versions)) for index, versions in enumerate(models.values())]
    return reading.dump("mxnet", graphs) if graphs else None


def _load_folder(folder: Folder, reading: Reading) -> Dump | None:
    return _load(folder.top_level(), reading)


def _load_file(source: Source, reading: Reading) -> Dump | None:
    return _load([source], reading)


PRODUCER = Producer("mxnet", _load_folder, _load_file)
