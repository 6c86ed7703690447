"""The compilations that JAX logs with JAX_LOG_COMPILES=1, and that the hook of `capture` logs likewise."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.xla.cache_keys import CacheKey, read_key
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule
from ngtf_viewer.loaders.xla.hlo.names import function_of_module, traced_name, xla_spelling

_OPENING = "Finished XLA compilation of "
_COMPILED = re.compile(_OPENING + r"(.{1,500}?) in (\d{1,9}(?:\.\d+)?(?:e-\d{1,2})?) sec")
_FROM_HOOK = "ngtf-viewer: "
_SIGNATURE_WORDS = " with global shapes and types "
_SIGNATURE = re.compile(rf"Compiling (\S{{1,500}}){_SIGNATURE_WORDS}(.*?)\. Argument mapping: (.*)")
_T = TypeVar("_T")


class JaxCompilations(NamedTuple):
    file: str
    # By `function_key`, the milliseconds of each compilation.
    times: dict[str, list[float]]
    # Likewise, what the log says of each one's cache key.
    keys: dict[str, list[CacheKey | None]]


def read_compilations(logs: Sequence[Source]) -> JaxCompilations | None:
    """Return those of the first log that has any."""
    for log in logs:
        lines = list(lines_with(log, [_OPENING.encode(), _SIGNATURE_WORDS.encode()]))
        # The hook logs every compilation, and the script's own lines would repeat some.
        has_hook = any(_FROM_HOOK in each for each in lines)
        logged = JaxCompilations(log.name, {}, {})
        signatures: dict[str, CacheKey] = {}
        previous = None
        for line in lines:
            if signature := _SIGNATURE.search(line):
                signatures[function_key(signature[1])] = _signature_key(signature[2], signature[3])
            elif (_FROM_HOOK in line or not has_hook) and (found := _COMPILED.search(line)):
                # A script with two logging handlers prints each line twice.
                if found[0] != previous:
                    function = function_key(found[1])
                    own = signatures.pop(function, None)
                    logged.times.setdefault(function, []).append(float(found[2]) * 1000)
                    logged.keys.setdefault(function, []).append(read_key(line[found.end() :]) or own)
                previous = found[0]
        if logged.times:
            return logged
    return None


def _signature_key(types: str, shardings: str) -> CacheKey:
    """Build a cache key from the weak types and shardings in JAX's log line, which a module may lack."""
    weak = tuple("weak_type=True" in each for each in types.split("ShapedArray(")[1:])
    return CacheKey(weak_types=weak, shardings=shardings)


def add_compile_times(modules: Sequence[CompiledModule], logged: JaxCompilations | None) -> None:
    if logged:
        for module, time_ms in paired(modules, logged.times):
            module.compile_ms = time_ms


def paired(
    modules: Sequence[CompiledModule], logged: Mapping[str, Sequence[_T]]
) -> Iterator[tuple[CompiledModule, _T]]:
    """Pair each function's modules with its logged compilations, in order, if there are as many of both."""
    by_function: dict[str, list[CompiledModule]] = {}
    for module in modules:
        if module.kernels is not None and not traced_name(module.name):
            by_function.setdefault(function_key(module.name), []).append(module)
    for function, own in by_function.items():
        if len(logged.get(function, ())) == len(own):
            yield from zip(own, logged[function], strict=True)


def function_key(name: str) -> str:
    """Return the same for the log's `jit(<lambda>)` and the module's `jit__lambda`."""
    return function_of_module(xla_spelling(name).rstrip("_")).rstrip("_")
