"""Grappler's dump folder as one graph per item, with a pass per optimiser."""

from collections import Counter
from functools import cache
from itertools import pairwise

from ngtf_viewer.files.folder import Folder
from ngtf_viewer.loaders.grappler.files import Item, dump_files, logged_items
from ngtf_viewer.loaders.grappler.inference import inferred_items
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.tensorflow.graph_file import lazy_pass
from ngtf_viewer.model import CompiledGraph, Graph, Pass, Role


def load_graphs(folder: Folder, context: LoadContext) -> list[CompiledGraph]:
    """Return a graph per item, or none for a folder that is not Grappler's."""
    files = dump_files(folder.top_level())
    if not files:
        return []
    passes = {file.source.name: lazy_pass(file.source.name, file.source, context) for file in files}

    @cache
    def node_names(file_name: str) -> frozenset[str]:
        graph = passes[file_name].try_graph(context.warn)
        return frozenset(graph.nodes if graph else ())

    logged = logged_items(files, folder.top_level())
    items = logged or inferred_items(files, lambda file: node_names(file.source.name))
    if not logged and any(item.files for item in items):
        context.warn(
            f"{context.label}: the order of Grappler's passes is inferred; "
            "put the run's whole log in this folder to be sure of it"
        )
    found = [(item, compiled) for item in items if (compiled := _compiled(item, passes, context))]
    if not logged:
        # Nothing tells which graph ran last, so the largest takes that place as the default.
        found.sort(key=lambda pair: (bool(pair[0].result), len(pair[1].final.graph.nodes)))
    for number, (_, compiled) in enumerate(found):
        compiled.id = str(number)
    _mark_setup(found, context)
    _warn_of_separate_functions(found, context)
    return [compiled for _, compiled in found]


def _compiled(item: Item, by_file: dict[str, Pass], context: LoadContext) -> CompiledGraph | None:
    files = item.files + ([item.result] if item.result else [])
    passes = [by_file[file.source.name] for file in files]
    runs: Counter[str] = Counter()
    for file, pass_ in zip(files, passes, strict=True):
        # The MLIR optimiser's name lists its whole pipeline in braces.
        name = (file.optimiser or ("original" if file.is_before else "result")).partition("{")[0]
        runs[name] += 1
        pass_.name = name if runs[name] == 1 else f"{name}_{runs[name]}"
    final = next((each for each in reversed(passes) if each.try_graph(context.warn)), None)
    if final is None:
        return None
    # Most optimisers change nothing, and a file of the same size is not worth reading to trace nodes.
    changed = [
        by_file[later.source.name]
        for earlier, later in pairwise(files)
        if later.source.size != earlier.source.size
    ]
    original = passes[0] if files[0].starts_round else None
    return CompiledGraph("", passes, final, original=original, waypoints=changed)


def _mark_setup(found: list[tuple[Item, CompiledGraph]], context: LoadContext) -> None:
    finished = [compiled for item, compiled in found if item.result]
    sizes = [len(_work(_first_graph(compiled, context))) for _, compiled in found]
    for (item, compiled), size in zip(found, sizes, strict=True):
        if not item.result and (called := _caller(compiled.final.graph, finished)):
            # The caller's result has the same work, which should count once.
            compiled.setup = f"function {called[0]}, counted in graph {called[1].id}"
        elif not item.result:
            context.warn(f"{context.label}: Grappler's result for graph {compiled.id} is missing")
        elif "_Dataset_" in (item.name or ""):
            compiled.setup = "input pipeline"
        elif size == 1 and max(sizes) > 1 and not compiled.final.graph.functions:
            compiled.setup = "one op"


def _warn_of_separate_functions(found: list[tuple[Item, CompiledGraph]], context: LoadContext) -> None:
    """Warn where one graph is a function that another shows unoptimised.

    TensorFlow 2 optimises a function that is not inlined only when it is called, as an item of its own.
    """
    graphs = [compiled for item, compiled in found if item.result and not compiled.setup]
    for compiled in graphs:
        if called := _caller(_first_graph(compiled, context), graphs):
            context.warn(
                f"graph {called[1].id} shows function {called[0]} before it was optimised; "
                f"graph {compiled.id} is that function"
            )


def _first_graph(compiled: CompiledGraph, context: LoadContext) -> Graph:
    return compiled.passes[0].try_graph(context.warn) or compiled.final.graph


def _caller(graph: Graph, candidates: list[CompiledGraph]) -> tuple[str, CompiledGraph] | None:
    """Find a function with the same ops as `graph`, and return its name and the graph that has it."""
    own = _work(graph)
    for caller in candidates:
        for name, body in caller.final.graph.functions.items():
            if own and _work(body) == own:
                return name, caller
    return None


def _work(graph: Graph) -> set[tuple[str, str]]:
    return {(node.name, node.op) for node in graph if node.role is Role.COMPUTE}
