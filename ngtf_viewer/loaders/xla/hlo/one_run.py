"""Checks that a folder's modules are all those of one run. Otherwise its recompiles would be wrong."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.loaders.agreement import Account, disagreeing_files
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule
from ngtf_viewer.loaders.xla.hlo.files import BEFORE
from ngtf_viewer.loaders.xla.hlo.names import traced_name
from ngtf_viewer.loaders.xla.jax_log import JaxCompilations, function_key
from ngtf_viewer.loaders.xla.log import XlaLog
from ngtf_viewer.words import plural

_TOPIC = "what was compiled"
_ADVICE = "as when two runs dump into one folder; empty it, and run again"
# Starting another run takes longer than this.
_BETWEEN_RUNS_SECONDS = 0.3


def check_one_run(
    modules: Sequence[CompiledModule], log: XlaLog | None, jax: JaxCompilations | None, context: LoadContext
) -> None:
    if not modules:
        return
    if repeated := next((module.files for module in modules if module.files.is_repeated), None):
        context.add_gap(f"several modules have the number {repeated.id}, {_ADVICE}")
    elif stale := _first_left_over([each for each in modules if each.files.own_number is None]):
        context.add_gap(f"the modules from {stale.files.id} on are older than those before them, {_ADVICE}")
    if any(module.files.first for module in modules):
        for files in (module.files for module in modules if not module.files.first):
            context.add_gap(f"module {files.id} lacks its {BEFORE}.txt, which the others have")
    finished = [module for module in modules if module.kernels is not None]
    has_all_functions = not _is_filtered(modules[0])
    if log and (
        counts := {name: len(each.compilations) for name, each in log.functions.items() if each.compilations}
    ):
        traced = filter(None, (traced_name(module.name) for module in finished))
        # The log also names the single ops that XLA compiles on demand.
        counts = {name: count for name, count in counts.items() if re.match(r"__[a-z]+_|cluster_\d", name)}
        accounts = _accounts(log.source.name, counts, True, traced, has_all_functions)
        disagreeing_files(accounts, context.add_gap)
    if jax:
        keys = (function_key(module.name) for module in finished if not traced_name(module.name))
        counts = {name: len(times) for name, times in jax.times.items()}
        # A script may log only a part of its run.
        disagreeing_files(_accounts(jax.file, counts, False, keys, has_all_functions), context.add_gap)


def _accounts(
    log: str, logged: Mapping[str, int], is_log_whole: bool, dumped: Iterable[str], is_dump_whole: bool
) -> list[Account]:
    def facts(counts: Mapping[str, int]) -> dict[str, str]:
        return {name: plural(count, "time") for name, count in counts.items()}

    return [
        Account(log, _TOPIC, facts(logged), is_log_whole),
        Account("the modules", _TOPIC, facts(Counter(dumped)), is_dump_whole),
    ]


def _is_filtered(module: CompiledModule) -> bool:
    """Return whether XLA was told to dump only the functions that match a pattern."""
    options = (
        file for file in module.files.others if file.name.removesuffix(".gz").endswith(".debug_options")
    )
    return any(any(lines_with(file, [b"xla_dump_hlo_module_re"])) for file in options)


def _first_left_over(modules: Sequence[CompiledModule]) -> CompiledModule | None:
    """Find where a shorter run stopped overwriting an earlier one's modules. Only file times show that.

    XLA writes in order, so those times rise, fall once between two modules, and rise again. A copied folder
    has no such pattern.
    """
    try:
        times = [
            (file.path.stat().st_mtime, module)
            for module in modules
            for file in (module.files.first, module.files.last)
            if file and file.path
        ]
    except OSError:
        return None
    falls = [(before, after) for before, after in pairwise(times) if after[0] < before[0]]
    if len(falls) != 1 or falls[0][0][1] is falls[0][1][1] or len(times) < 2 * len(modules):
        return None
    # Compiling takes time, and copying next to none.
    if any(before[0] == after[0] for before, after in pairwise(times) if before[1] is after[1]):
        return None
    return falls[0][1][1] if times[-1][0] + _BETWEEN_RUNS_SECONDS < times[0][0] else None
