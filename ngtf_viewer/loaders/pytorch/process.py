"""Turns the trace of one process into a compiled graph for each version of each function."""

from collections.abc import Iterator, Sequence
from functools import partial

from ngtf_viewer.formats.torch.profile import Profile
from ngtf_viewer.loaders.pytorch import breaks
from ngtf_viewer.loaders.pytorch.clusters import KernelNames, cluster_facts
from ngtf_viewer.loaders.pytorch.functions import Function, group
from ngtf_viewer.loaders.pytorch.graph import GraphBuilder
from ngtf_viewer.loaders.pytorch.kernels import kernels_of
from ngtf_viewer.loaders.pytorch.modules import Located, locate
from ngtf_viewer.loaders.pytorch.op_modules import Path
from ngtf_viewer.loaders.pytorch.ops import users_graph
from ngtf_viewer.loaders.pytorch.recompiles import repeated
from ngtf_viewer.loaders.pytorch.times import add_times
from ngtf_viewer.loaders.pytorch.trace import Compile, Trace
from ngtf_viewer.model import (
    CodeLine,
    CompiledGraph,
    Evidence,
    GraphKind,
    HostReason,
    PlacementLog,
    Reason,
    Remark,
    Role,
    Timing,
)
from ngtf_viewer.words import UniqueNames, plural, shorten, some

_BETWEEN = HostReason(Reason.GRAPH_BREAK, detail="eager code between two graphs")
_NOTES = "Notes"


class Process:
    def __init__(self, trace: Trace, profiles: Sequence[Profile]) -> None:
        self.trace = trace
        self.users = {each: users_graph(each) for each in trace.compiles}
        self.kernels = {each: kernels_of(each, self.users[each]) for each in trace.compiles}
        # After a reset the ids start again, and a profile is most likely of the last.
        self._last_of_id = {each.id: each for each in trace.compiles}
        graphs = {id: self.kernels[each] for id, each in self._last_of_id.items() if self.users[each].ops}
        dynamic = {id for id, each in self._last_of_id.items() if each.symbols}
        self.times = add_times(profiles, graphs, trace.process, dynamic)

    def graphs(self, numbers: Iterator[int]) -> Iterator[CompiledGraph]:
        names = UniqueNames()
        for function in group(self.trace.compiles):
            located = locate(function, self.users)
            found = [self._version(str(next(numbers)), function, each, located) for each in function.versions]
            found[0].compilations = repeated(function, self.users, names, [each.id for each in found])
            for each in found:
                each.has_eager_code |= bool(function.refused)
            yield from found

    def _code_lines(self, version: list[Compile]) -> Iterator[CodeLine]:
        for compile in version:
            of_breaks = (site for each in compile.breaks for site in each.stack)
            of_ops = (op.site for op in self.users[compile].ops)
            for site in filter(None, {breaks.users_line(compile.stack), *of_breaks, *of_ops}):
                yield CodeLine(site.path, site.line, site.code)

    def _version(
        self, id: str, function: Function, version: list[Compile], located: dict[Compile, Located]
    ) -> CompiledGraph:
        builder, names = GraphBuilder(), KernelNames()
        compiled = CompiledGraph.of_one_pass(id, "dynamo", builder.graph)
        compiled.kind, compiled.name, compiled.log = GraphKind.TRACED, function.name, PlacementLog()
        compiled.code_lines = partial(self._code_lines, version)
        with_ops = [each for each in version if self.users[each].ops]
        cuts = breaks.cuts_in(function, version)
        without, at_end_of = breaks.graphs_without(cuts, version, with_ops), dict[Compile, list[breaks.Cut]]()
        for cut in cuts:
            at_end_of.setdefault(cut.tellings[-1][0], []).append(cut)
        selves = _selves(function, version, located)
        for compile in version:
            if error := compile.backend_error:
                text = f"{function.name_of(compile)} could not be compiled, and runs eagerly"
                compiled.not_compiled.append(f"{text}: {shorten(error, 200)}")
            if self.users[compile].ops:
                served = _served(compile, located[compile])
                own = _in_one_call(compile, version, located)
                arguments = function.arguments_in(compile)
                nodes = builder.add_cluster(compile, self.users[compile], located[compile], own, arguments)
                timed = self.times.graphs.get(compile.id) if self._last_of_id[compile.id] is compile else None
                facts = cluster_facts(compile, self.kernels[compile], nodes, builder.graph, names, timed)
                facts.fallback = "could not be compiled" if compile.error else None
                compiled.clusters[compile.id] = facts
                compiled.remarks += _remarks(compile, located[compile], served)
            for cut in at_end_of.get(compile, ()):
                modules = breaks.modules_of(cut, selves)
                node = builder.add_break(modules[0], str(cut.site))
                compiled.breaks.append(breaks.describe(cut, function, modules, node, without[cut]))
                detail = f"graph break at {cut.site}: {compiled.breaks[-1].reason}"
                compiled.log.node_reasons[node] = HostReason(Reason.GRAPH_BREAK, detail=detail)
        finished = [each for each in with_ops if each.has_ended and not each.error]
        if plain := [each.id for each in finished if not compiled.clusters[each.id].passes]:
            text = f"no kernels are shown for {some(plain)}, since the backend is not Inductor"
            compiled.remarks.append(Remark(_NOTES, text))
        if noisy := [id for id in compiled.clusters if id in self.times.noisy]:
            text = f"the calls of {some(noisy)} took very different times; profile more of them"
            compiled.remarks.append(Remark(_NOTES, text))
        for own_id in filter(self.times.left_out.get, compiled.clusters):
            calls = plural(self.times.left_out[own_id], "call")
            text = f"the times of {own_id} leave out {calls} that took far longer than the others"
            compiled.remarks.append(Remark(_NOTES, text))
        between = (node.name for node in builder.graph if node.role is Role.PLUMBING and not node.cluster)
        compiled.log.node_reasons |= dict.fromkeys(between, _BETWEEN)
        compiled.compile_ms = 1000 * sum(each.seconds for each in version)
        compiled.is_part = version[0].frame != function.root.frame
        compiled.has_eager_code = bool(cuts) or len(version) > 1 or compiled.is_part or not finished
        compiled.setup = None if builder.graph.nodes else "nothing to compile"
        compiled.unanswered = self._unanswered(with_ops)
        compiled.has_inferred_layers = any(each.op_modules is None for each in with_ops)
        self._add_timing(compiled)
        return compiled

    def _add_timing(self, compiled: CompiledGraph) -> None:
        timed, times = [each for each in compiled.clusters.values() if each.time_us is not None], self.times
        if not timed:
            return
        compiled.time_evidence = Evidence.PARTIAL
        leading = sorted(filter(times.outside.get, times.outside), key=lambda name: -times.outside[name])
        compiled.timing = Timing(
            min(each.profiled_runs for each in timed) * times.only_first.isdisjoint(compiled.clusters),
            eager_share=1 - times.inside_us / times.total_us if times.total_us else None,
            eager_ops=tuple(
                (name, times.outside[name] / times.total_us) for name in leading if times.total_us
            ),
        )

    def _unanswered(self, compiles: list[Compile]) -> dict[str, str]:
        lowered = [self.kernels[each] for each in compiles if self.kernels[each].calls]
        timed = [each for each in lowered if any(call.time_us is not None for call in each.calls)]
        untimed = (e for each in timed for e in each.calls if e.time_us is None and e.call.language == "cpp")
        has_modules = any(self.users[each].weights for each in compiles)
        is_hooked = any(each.op_modules is not None for each in compiles)
        questions = [
            ("how often each graph ran", "hook", compiles and not is_hooked),
            ("each op's module, which is inferred here", "hook", has_modules and not is_hooked),
            (
                "each kernel's ops, which are inferred here",
                "provenance",
                not all(e.is_stated for e in lowered),
            ),
            ("the times of the C++ kernels", "kernel times", any(not each.is_backward for each in untimed)),
        ]
        return {question: key for question, key, is_open in questions if is_open}


def _served(compile: Compile, located: Located) -> list[Path]:
    """Return the modules for which the hook saw a graph run.

    It sees only modules that are called, so not the one whose method, such as `generate`, was compiled.
    """
    paths = [path for path in compile.runs or () if path is not None]
    if not compile.module or located.own is None or paths[:1] != [compile.module.path]:
        return []
    prefix = located.own[: len(located.own) - len(compile.module.path)]
    return [(*prefix, *path) for path in paths]


def _in_one_call(compile: Compile, version: list[Compile], located: dict[Compile, Located]) -> list[Path]:
    """Return a graph's modules in one call. In a later call they may run another graph of the same code."""
    served = _served(compile, located[compile])
    others = [each for each in version if each.frame == compile.frame and each is not compile]
    earlier = set(version[: version.index(compile)]) if others else set()
    taken = {path for e in others for path in _served(e, located[e])[: None if e in earlier else 1]}
    return served[:1] + [path for path in served[1:] if path not in taken]


def _selves(
    function: Function, version: list[Compile], located: dict[Compile, Located]
) -> dict[Compile, list[Path]]:
    """Return the modules that ran each frame. One without a graph ran for those of its function's others."""
    by_start: dict[Compile, list[Path]] = {}
    for each in version:
        by_start.setdefault(function.start_of(each), []).extend(_served(each, located[each]))
    found = {}
    for each in version:
        own = [path for path in [located[each].own] if path is not None]
        found[each] = _served(each, located[each]) or own + by_start[function.start_of(each)]
    return found


def _remarks(compile: Compile, located: Located, served: list[Path]) -> Iterator[Remark]:
    if served[1:]:
        yield Remark(_NOTES, f"{compile.id} is one graph for {some('.'.join(each) for each in served)}")
    elif located.may_be_shared:
        own, others = ".".join(located.own or ()), compile.class_name or "module like it"
        yield Remark(_NOTES, f"{compile.id} was compiled for {own}, and may run for any other {others} too")
