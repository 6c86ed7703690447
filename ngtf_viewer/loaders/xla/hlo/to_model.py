"""Puts modules into the model: each is a function that was compiled whole, or belongs to a cluster."""

import re
from collections.abc import Mapping
from functools import partial

from ngtf_viewer.loaders.xla.cache_keys import CacheKey
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule, without_original
from ngtf_viewer.loaders.xla.hlo.functions import Version, by_function
from ngtf_viewer.loaders.xla.hlo.jax_labels import is_in_a_layer
from ngtf_viewer.loaders.xla.hlo.names import is_library_file
from ngtf_viewer.loaders.xla.hlo.recompile_causes import compilations_of
from ngtf_viewer.model import (
    ClusterFacts,
    CodeLine,
    Compilation,
    CompiledGraph,
    DumpContents,
    Evidence,
    GraphKind,
    Pass,
    Ran,
    Role,
)

_LIBRARY_CALL = "one call of a library function"
_INITIALISER_NAME = re.compile(r"(?<![a-z])init(ia?l\w*)?(?![a-z])")


def add_modules(
    dump: DumpContents, modules: list[CompiledModule], keys: Mapping[str, CacheKey] | None = None
) -> None:
    """Attach each cluster's module to it, preferring the most run. Add a graph for each other module.

    `keys` has the cache keys that the log gives, by module id.
    """
    graphs = dump.graphs
    clusters = {id: facts for compiled in graphs for id, facts in compiled.clusters.items()}
    of_cluster: dict[str, list[CompiledModule]] = {}
    whole = []
    for module in modules:
        if module.function in clusters:
            of_cluster.setdefault(module.function, []).append(module)
        else:
            whole.append(module)
    for cluster, own in of_cluster.items():
        _describe(clusters[cluster], max(own, key=lambda module: module.runs), cluster)
        # A module knows its inputs' names, which the log does not.
        logged = clusters[cluster].compilations or []
        if len(own) >= len(logged):
            *earlier, last = compilations_of([Version(each) for each in own])
            gave_up = any(each.is_last_allowed for each in logged)
            clusters[cluster].compilations = [*earlier, last._replace(is_last_allowed=gave_up)]
    for compiled in graphs:
        if any(facts.profiled_runs for facts in compiled.clusters.values()):
            compiled.time_evidence = Evidence.PARTIAL
    whole_time = sum(map(_profiled_time, whole))
    versions = [Version(each, (keys or {}).get(each.files.id)) for each in whole]
    found: dict[Version, CompiledGraph] = {}
    for name, same in by_function(versions).items():
        setups = [_setup_work(each.module, whole_time) for each in same]
        if len(same) > 1 and all(each.runs_users_code for each in same):
            setups = [None if each == _LIBRARY_CALL else each for each in setups]
        if None in setups and all(each.recorded for each in same):
            setups = [None] * len(same)  # A static flag may leave a function next to nothing to do.
        # No report lists the recompiles of setup, of which there are many.
        compilations = [each.compilation for each in same] if all(setups) else compilations_of(same)
        for version, compilation, setup in zip(same, compilations, setups, strict=True):
            found[version] = _function_graph(version.module, name, compilation, setup)
    graphs += [found[each] for each in versions]
    by_id = {each.files.id: each for each in modules}
    for compiled in graphs:
        own = [by_id[facts.module] for facts in compiled.clusters.values() if facts.module in by_id]
        compiled.code_lines = partial(_code_lines, own)
    # Setup's times interest nobody, unless there are no others.
    idle = {each.module.files.id for each in versions if found[each].setup}
    for module in modules:
        if module.time_warning and (module.files.id not in idle or len(idle) == len(modules)):
            dump.warn(module.time_warning)


def _code_lines(modules: list[CompiledModule]) -> list[CodeLine]:
    frames = (frame for each in modules for frame in each.frames)
    return [CodeLine(each.file, each.line) for each in frames if not is_library_file(each.file)]


def _profiled_time(module: CompiledModule) -> float:
    return module.runs * sum(kernel.time_us or 0 for kernel in module.kernels or ())


def _describe(facts: ClusterFacts, module: CompiledModule, cluster: str) -> None:
    facts.passes, facts.compiled, facts.memory = module.passes, module.passes[-1], module.memory
    facts.module, facts.calling_lines = module.files.id, module.calling_lines
    facts.kernels = [kernel._replace(cluster=cluster) for kernel in module.kernels or ()]
    facts.kernel_evidence = Evidence.NONE if module.kernels is None else Evidence.FULL
    facts.recomputed, facts.device_count = module.recomputed, module.device_count
    if module.runs:
        facts.partly_timed, facts.profiled_runs = module.partly_timed, module.runs
        facts.time_us = sum(kernel.time_us or 0 for kernel in facts.kernels)
        facts.ran = Ran.YES if facts.ran is Ran.UNKNOWN else facts.ran


def _function_graph(
    module: CompiledModule, name: str, compilation: Compilation, setup: str | None
) -> CompiledGraph:
    for node in module.ops:
        node.cluster = name if node.role is Role.COMPUTE else None
    facts = ClusterFacts(function=name, compilations=[compilation] if module.kernels is not None else None)
    facts.compile_ms = None if module.compile_ms is None else round(module.compile_ms)
    _describe(facts, module, name)
    ops = Pass("ops", lambda: module.ops)
    compiled = CompiledGraph(module.files.id, [ops], ops, module.original, name=name, setup=setup)
    compiled.kind, compiled.clusters = GraphKind.FUNCTION, {name: facts}
    compiled.is_eager = _is_library_call(module)
    compiled.time_evidence = Evidence.FULL if module.runs else Evidence.NONE
    if not module.files.first and not module.original:
        compiled.unanswered = {"which of your ops were optimised away": "kernels"}
        compiled.is_from_kernels = True
    elif module.kernels is not None and not module.original:
        compiled.from_kernels = partial(_graph_from_kernels, module, name, setup)
    return compiled


def _graph_from_kernels(module: CompiledModule, name: str, setup: str | None) -> CompiledGraph:
    bare = without_original(module)
    return _function_graph(bare, name, Version(bare).compilation, setup)


def _setup_work(module: CompiledModule, whole_time: float) -> str | None:
    """Say what a module of JAX's is for, if it only prepares the run's work."""
    if _is_library_call(module):
        is_the_work = module.runs > 1 and 2 * _profiled_time(module) > whole_time
        return None if is_the_work else _LIBRARY_CALL
    return "initialisation" if _is_initialiser(module) else None


def _is_initialiser(module: CompiledModule) -> bool:
    """Return whether a module makes arrays from random keys or from nothing, and applies no layer."""
    if not module.name.startswith("jit_") or module.runs > 1:
        return False
    takes_data = any(each.dtype != "uint32" and each.shape.dims for each in module.inputs)
    ops = {node.op for node in module.ops}
    applies_layers = not ops.isdisjoint(("dot_general", "conv_general_dilated"))
    is_random = any("random" in name or "threefry" in name for name in module.ops.nodes)
    # An orthogonal initialiser multiplies too, and one that depends on data runs the model.
    if is_random and _INITIALISER_NAME.search(module.function):
        return not any("transpose(" in name for name in module.ops.nodes)
    return not takes_data and not applies_layers and (is_random or not module.inputs)


def _is_library_call(module: CompiledModule) -> bool:
    """Return whether a module is one eager call of a library function, which JAX compiles alone."""
    if not module.name.startswith("jit_") or module.function.strip("_") in {
        name.strip("<>_") for name in module.python_functions
    }:
        return False
    ops = [node for node in module.ops if node.role is Role.COMPUTE]
    return len({node.source for node in ops} - {None}) <= 1 and not any(is_in_a_layer(n.name) for n in ops)
