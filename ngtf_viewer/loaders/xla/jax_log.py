"""The compilations that JAX logs with JAX_LOG_COMPILES=1, and that the hook of `capture` logs likewise."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule
from ngtf_viewer.loaders.xla.hlo.names import function_of_module, traced_name, xla_spelling

_OPENING = "Finished XLA compilation of "
_COMPILED = re.compile(_OPENING + r"(.{1,500}?) in (\d{1,9}(?:\.\d+)?(?:e-\d{1,2})?) sec")
_FROM_HOOK = "ngtf-viewer: "


class JaxCompilations(NamedTuple):
    file: str
    # By `function_key`, the milliseconds of each compilation.
    times: dict[str, list[float]]


def read_compilations(logs: Sequence[Source]) -> JaxCompilations | None:
    """Return those of the first log that has any."""
    for log in logs:
        lines = list(lines_with(log, [_OPENING.encode()]))
        times: dict[str, list[float]] = {}
        previous = None
        # The hook logs every compilation, and the script's own lines would repeat some.
        for found in filter(
            None, map(_COMPILED.search, [each for each in lines if _FROM_HOOK in each] or lines)
        ):
            # A script with two logging handlers prints each line twice.
            if found[0] != previous:
                times.setdefault(function_key(found[1]), []).append(float(found[2]) * 1000)
            previous = found[0]
        if times:
            return JaxCompilations(log.name, times)
    return None


def add_compile_times(modules: Sequence[CompiledModule], logged: JaxCompilations | None) -> None:
    """Pair each function's modules with its logged compilations, in order, if there are as many of both."""
    by_function: dict[str, list[CompiledModule]] = {}
    for module in modules:
        if module.kernels is not None and not traced_name(module.name):
            by_function.setdefault(function_key(module.name), []).append(module)
    for function, own in by_function.items():
        if logged and len(times := logged.times.get(function, [])) == len(own):
            for module, time_ms in zip(own, times, strict=True):
                module.compile_ms = time_ms


def function_key(name: str) -> str:
    """Return the same for the log's `jit(<lambda>)` and the module's `jit__lambda`."""
    return function_of_module(xla_spelling(name).rstrip("_")).rstrip("_")
