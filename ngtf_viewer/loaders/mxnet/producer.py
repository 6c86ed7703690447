"""MXNet: a symbol, or a folder with one before and after fusion."""

import re
from functools import partial
from typing import NamedTuple

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.mxnet.symbol import is_debug_text, is_symbol, plain_variable, read_graph
from ngtf_viewer.loaders.producer import LoadContext, Producer
from ngtf_viewer.model import CompiledGraph, DumpContents, Pass


class _Version(NamedTuple):
    """One file's version of a model. The plain symbol sorts first."""

    is_quantized: bool
    fused_nodes: int
    is_bound: bool
    name: str
    pass_: Pass


def _compiled(graph_id: str, versions: list[_Version]) -> CompiledGraph:
    """Make a graph with the versions as passes.

    An executor's text names no members, so it is a pass only if it shows what no symbol does.
    """
    symbols = {bool(each.fused_nodes) for each in versions if not each.is_bound}
    passes = [each.pass_ for each in versions if not each.is_bound or bool(each.fused_nodes) not in symbols]
    others = [each.pass_ for each in versions if each.pass_ not in passes]
    original = passes[0] if len(passes) > 1 and not versions[0].fused_nodes else None
    return CompiledGraph(graph_id, passes, passes[-1], original, snapshots=others)


def _is_mxnet(file: Source) -> bool:
    # A symbol that is damaged at its very start should be noticed, not overlooked.
    return is_symbol(file) or is_debug_text(file) or file.name.removesuffix(".gz").endswith("-symbol.json")


def _is_cut_at_its_start(file: Source) -> bool:
    """Whether a file is the first few bytes of a debug text or a symbol, too few to tell it by."""
    start = b"".join(file.text_head[:256].split())
    if not start:
        return "debug_str" in file.name
    return b"SymbolOutputs:output[0]=".startswith(start) or b'{"nodes":[{"op":"null"'.startswith(start)


def _load(files: list[Source], context: LoadContext) -> DumpContents | None:
    own = {file.name: file for file in files if _is_mxnet(file)}
    if not own:
        return None
    for file in files:
        if file.name not in own and _is_cut_at_its_start(file):
            context.leave_out(f"{file.label}: the file is truncated; it is left out")
    passes = {
        name: Pass(
            re.sub(r"\.(json|txt)(\.gz)?$", "", file.basename), partial(read_graph, file, context.warn)
        )
        for name, file in own.items()
    }
    # If no file is whole, reading the first raises its error.
    readable = [name for name in own if passes[name].try_graph(context.leave_out)] or list(own)
    models: dict[frozenset[str], list[_Version]] = {}
    for name in readable:
        graph = passes[name].graph
        # The variables tell which files are versions of one model.
        variables = frozenset(plain_variable(node.name) for node in graph if node.op == "Variable")
        fused_nodes = sum(node.fused_ops is not None for node in graph)
        is_quantized = any("quantize" in node.op for node in graph)
        models.setdefault(variables, []).append(
            _Version(is_quantized, fused_nodes, is_debug_text(own[name]), name, passes[name])
        )
    graphs = [_compiled(str(index), sorted(versions)) for index, versions in enumerate(models.values())]
    return context.dump("mxnet", graphs) if graphs else None


def _load_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    return _load(folder.top_level(), context)


def _load_file(source: Source, context: LoadContext) -> DumpContents | None:
    return _load([source], context)


PRODUCER = Producer("mxnet", _load_folder, _load_file)
