"""The compile times that JAX logs with JAX_LOG_COMPILES=1."""

import re
from collections.abc import Sequence

from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule
from ngtf_viewer.loaders.xla.hlo.names import function_of_module, traced_name

_OPENING = "Finished XLA compilation of "
_COMPILED = re.compile(_OPENING + r"(.{1,500}?) in (\d{1,9}(?:\.\d+)?(?:e-\d{1,2})?) sec")


def add_compile_times(modules: Sequence[CompiledModule], logs: Sequence[Source]) -> None:
    """Pair each function's modules with its logged compilations, in order, if there are as many of both."""
    by_function: dict[str, list[CompiledModule]] = {}
    for module in modules:
        if module.kernels is not None and not traced_name(module.name):
            by_function.setdefault(_key(module.name), []).append(module)
    if not by_function:
        return
    times = next(filter(None, map(compile_times, logs)), {})
    for function, own in by_function.items():
        if len(logged := times.get(function, [])) == len(own):
            for module, time_ms in zip(own, logged, strict=True):
                module.compile_ms = time_ms


def compile_times(log: Source) -> dict[str, list[float]]:
    """Return the milliseconds of each function's compilations."""
    times: dict[str, list[float]] = {}
    previous = None
    for found in filter(None, map(_COMPILED.search, lines_with(log, [_OPENING.encode()]))):
        # A script with two logging handlers prints each line twice.
        if found[0] != previous:
            times.setdefault(_key(found[1]), []).append(float(found[2]) * 1000)
        previous = found[0]
    return times


def _key(name: str) -> str:
    """Return the same for the log's `jit(<lambda>)` and the module's `jit__lambda`."""
    return function_of_module(re.sub(r"[^\w.-]", "_", name).rstrip("_")).rstrip("_")
