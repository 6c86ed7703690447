"""Joins the traces and the profiles of one run into a dump, and judges how it ended."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.torch.messages import parse_break
from ngtf_viewer.formats.torch.profile import Profile, read_profile
from ngtf_viewer.loaders.log_files import log_lines_with
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.pytorch.breaks import users_line
from ngtf_viewer.loaders.pytorch.process import Process
from ngtf_viewer.loaders.pytorch.ranks import differences
from ngtf_viewer.loaders.pytorch.trace import Compile, Trace, read_trace
from ngtf_viewer.loaders.stalls import stall_warning
from ngtf_viewer.model import CompiledGraph, DumpContents, Failure, Graph, GraphKind
from ngtf_viewer.words import UniqueNames, shorten

_LIMIT_LINE = re.compile(r"\[(\d+)/(\d{1,9})\] torch\._dynamo hit config\.\w*(?:recompile|cache_size)_limit")
_MESSAGE_WIDTH = 300


def load(
    trace_files: Sequence[Source],
    profile_files: Sequence[Source],
    others: Sequence[Source],
    context: LoadContext,
) -> DumpContents:
    traces = [read_trace(each, context.leave_out) for each in trace_files]
    traces = sorted((each for each in traces if each.compiles), key=lambda each: each.rank or 0)
    if not traces and not context.gaps:
        raise trace_files[0].error("the trace has no compilation; was the compiled function ever called?")
    if len(traces) == 1:
        _add_logged_limits(traces[0], others)
    profiles = _profiles_by_trace(profile_files, traces, context)
    processes = {name: Process(each, profiles[at]) for at, (name, each) in enumerate(_named(traces))}
    graphs, numbers = list[CompiledGraph](), count()
    for name, process in processes.items():
        for compiled in process.graphs(numbers):
            compiled.process = name if len(processes) > 1 else None
            graphs.append(compiled)
        context.gaps += _gaps(process, context)
        for id, stalls in process.times.stalls.items():
            context.warn(stall_warning(id, stalls))
    if profile_files and not any(each.times.graphs for each in processes.values()):
        context.warn(f"{profile_files[0].name} has no call of a graph in this trace, so there are no times")
    if not graphs:
        graphs = [CompiledGraph.of_one_pass("0", "dynamo", Graph({}))]
        graphs[0].kind = GraphKind.TRACED
    dump = context.dump("pytorch", graphs)
    ranks = {name: each for name, each in processes.items() if each.trace.rank is not None}
    if len(ranks) > 1 and not context.gaps:
        dump.disagreements = list(differences(ranks))
        # Ranks that are alike have the first one's recompiles.
        for compiled in graphs if not dump.disagreements else ():
            is_repeat = compiled.process in ranks and compiled.process != next(iter(ranks))
            compiled.compilations = {} if is_repeat else compiled.compilations
    dump.failure = next(filter(None, (_failure(each.compiles[-1]) for each in traces)), None)
    return dump


def _named(traces: Sequence[Trace]) -> Iterator[tuple[str, Trace]]:
    names = UniqueNames()
    for each in traces:
        yield names.claim(f"process {each.process}" if each.rank is None else f"rank {each.rank}"), each


def _add_logged_limits(trace: Trace, files: Sequence[Source]) -> None:
    """Add a failed compilation for each recompile limit that old versions log only on standard error."""
    ids = {each.id for each in trace.compiles}
    for found in filter(None, map(_LIMIT_LINE.search, log_lines_with(files, [b"torch._dynamo hit config"]))):
        if f"{found[1]}/{int(found[2]) - 1}" in ids and (id := f"{found[1]}/{found[2]}") not in ids:
            ids.add(id)
            error = "RecompileLimitExceeded", "", None
            trace.compiles.append(Compile(id, trace.compiles[-1].epoch, has_ended=True, error=error))


def _profiles_by_trace(
    files: Sequence[Source], traces: Sequence[Trace], context: LoadContext
) -> list[list[Profile]]:
    """Return each trace's profiles, matched by process. A lone trace gets all of them."""
    found: list[list[Profile]] = [[] for _ in traces]
    for file in files:
        try:
            profile = read_profile(file)
        except NgtfViewerError as error:
            context.leave_out(f"{error}; it is left out")
            continue
        own = [at for at, each in enumerate(traces) if each.process == profile.process]
        if own or len(traces) == 1:
            found[own[0] if own else 0].append(profile)
        else:
            context.warn(f"{file.name} is of a process that has no trace here; it is left out")
    return found


def _gaps(process: Process, context: LoadContext) -> Iterator[str]:
    label = process.trace.source.label
    for each in process.trace.compiles:
        is_cut = not each.has_ended or each.is_lowering or process.kernels[each].is_cut
        if is_cut and not any(gap.startswith(label) for gap in context.gaps):
            yield f"{label}: the trace ends within the compilation {each.id} ({each.function})"
            return


def _failure(last: Compile) -> Failure | None:
    """Return the error that the last compilation raised. The script got over any earlier one."""
    if not (last.error and last.has_raised):
        return None
    kind, text, site = last.error
    message = parse_break(text)
    line = users_line([*last.stack, *([site] if site else []), *message.stack, *last.error_stack])
    words = ": ".join(filter(None, [kind, message.reason]))
    return Failure(shorten(words, _MESSAGE_WIDTH), source=line and str(line))
