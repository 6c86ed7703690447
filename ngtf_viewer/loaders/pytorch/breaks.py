"""A function's graph breaks, once for each place, and the graphs that it would have without each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise

from ngtf_viewer.formats.torch.fx_text import Site
from ngtf_viewer.formats.torch.messages import BreakMessage, parse_break
from ngtf_viewer.loaders.failure_lines import LIBRARY
from ngtf_viewer.loaders.pytorch.functions import Function, is_wrapper
from ngtf_viewer.loaders.pytorch.op_modules import Path
from ngtf_viewer.loaders.pytorch.trace import SOFT_ERRORS, Compile, plain_function
from ngtf_viewer.model import Break

# These say nothing of what to do about the break itself.
_IDLE_HINT = re.compile(
    r"break is fundamental|caused by an earlier|report (?:an|this) issue|File an issue", re.I
)
# PyTorch itself may run from a checkout, and so not lie where libraries are installed.
_IN_PYTORCH = re.compile(r"[/\\]torch[/\\](?:_[a-z]\w+|nn|optim|utils|distributed|autograd|amp|testing)[/\\]")
_IN_BUILT_IN_MODULE = re.compile(r"torch[/\\]nn[/\\]modules[/\\](?!module\.py)")
# These settings put an unknown value in the graph, on which no Python code can branch.
_CAPTURE_HINT = re.compile(r"capture_(?:scalar_outputs|dynamic_output_shape_ops)")
_Line = tuple[str, int]


@dataclass(eq=False)
class Cut:
    """One graph break. Dynamo reports it once for each frame around it, from the outermost in."""

    site: Site
    tellings: list[tuple[Compile, BreakMessage]] = field(default_factory=list)
    # A line of PyTorch's own modules that ran eagerly around it, such as the loop of a Sequential.
    eager_caller: Site | None = None

    @property
    def lines(self) -> set[_Line]:
        """Its own line, and those of the calls that lead there."""
        return {(each.path, each.line) for _, message in self.tellings for each in message.stack}

    @property
    def leaves_eager(self) -> bool:
        return bool(self.eager_caller) or any(message.eager for _, message in self.tellings)


def cuts_in(function: Function, version: Sequence[Compile]) -> list[Cut]:
    found: dict[_Line, Cut] = {}
    for compile in version:
        for message in _messages(compile, function, version):
            site = message.stack[-1]
            found.setdefault((site.path, site.line), Cut(site)).tellings.append((compile, message))
    compiled = {each.code.path for each in version}
    for cut in found.values():
        callers = (site for compile, _ in cut.tellings for site in _callers_within(compile))
        cut.eager_caller = next(
            (e for e in callers if _IN_BUILT_IN_MODULE.search(e.path) and e.path not in compiled), None
        )
    return list(found.values())


def _callers_within(compile: Compile) -> list[Site]:
    """Return the calls between the compiled callable and a frame."""
    return list(dropwhile(lambda each: each.file != "eval_frame.py", compile.stack[:-1]))


def _messages(compile: Compile, function: Function, version: Sequence[Compile]) -> Iterator[BreakMessage]:
    if placed := [each for each in compile.breaks if each.stack]:
        yield from placed
    elif compile.error:
        kind, text, site = compile.error
        # Dynamo also skips a frame that has nothing to compile.
        if kind in SOFT_ERRORS or (kind == "SkipFrame" and "loop" in text):
            message = parse_break(text)
            stack = compile.error_stack or message.stack or (site or compile.code,)
            yield message._replace(stack=stack, eager=None if compile.has_raised else "all")
    elif compile.restart_reason:
        # Old versions do not log a break. The frame that goes on after it has its line.
        later = version[version.index(compile) + 1 :]
        start = function.start_of(compile)
        rest = next((at for at, each in enumerate(later) if function.start_of(each) is start), None)
        if rest is not None and all(each.restart_reason != compile.restart_reason for each in later[:rest]):
            yield parse_break(compile.restart_reason)._replace(stack=(*compile.stack[:-1], later[rest].code))


def users_line(stack: Sequence[Site]) -> Site | None:
    """Return the innermost line that is in no installed library."""
    return next((each for each in reversed(stack) if each.path and not _is_in_library(each)), None)


def _is_in_library(site: Site) -> bool:
    return bool(LIBRARY.search(site.path) or _IN_PYTORCH.search(site.path))


def modules_of(cut: Cut, served: Mapping[Compile, Sequence[Path]]) -> list[Path]:
    """Return the innermost of the modules whose frames told of a break."""
    told = list(dict.fromkeys(module for compile, _ in cut.tellings for module in served[compile])) or [()]
    outer = {module[:depth] for module in told for depth in range(len(module))}
    compile, message = cut.tellings[-1]
    inner: Path = ()
    # A compilation that raised has no frames for its callees, but its error has their lines.
    for site in message.stack[:-1] if compile.has_raised else ():
        if len(called := re.findall(r"\bself\.(\w+)\(", site.code)) != 1:
            break
        inner += (called[0],)
    return [module + inner for module in told if module not in outer]


def describe(cut: Cut, function: Function, modules: Sequence[Path], node: str, graphs_without: int) -> Break:
    compile, message = cut.tellings[-1]
    line = users_line(message.stack) or users_line(compile.stack[:-1])
    own = _told_on_its_line(cut)
    hints = [_corrected(hint) for each in own for hint in each.hints]
    hints = sorted(dict.fromkeys(hints), key=lambda each: bool(_IDLE_HINT.search(each)))
    eager_function, is_wholly_eager, is_in_loop = _left_eager(cut, function)
    if _IN_PYTORCH.search(cut.site.path) and "graph_break()" in message.reason:
        hints.insert(0, "PyTorch breaks here on purpose; to avoid it, make that call outside the function")
    return Break(
        str(cut.site),
        ", and then ".join(each.reason for each in own),
        node,
        layers=tuple(".".join(each) for each in modules if each),
        code=cut.site.code.strip(),
        explanation=" ".join(each.explanation for each in own).strip(),
        hints=tuple(hints),
        called_from=str(line) if line and _is_in_library(cut.site) else None,
        eager_function=eager_function,
        is_wholly_eager=is_wholly_eager,
        is_in_loop=is_in_loop,
        graphs_without=graphs_without,
    )


def _told_on_its_line(cut: Cut) -> list[BreakMessage]:
    """Return the distinct breaks on a cut's line.

    A line such as `print(x.item())` breaks again in the frame that goes on after its first break.
    """
    by_reason = {}
    for (_, message), (after, _) in pairwise(cut.tellings):
        if after.is_resumed and after.code[:2] == cut.site[:2]:
            by_reason[message.reason] = message
    last = cut.tellings[-1][1]
    return list({**by_reason, last.reason: last}.values())


def _corrected(hint: str) -> str:
    """Fix PyTorch's misleading hints: add a missing `config`, and say what a setting does not cure."""
    hint = hint.replace("_dynamo.trace_autograd_ops", "_dynamo.config.trace_autograd_ops")
    return f"{hint.rstrip('.')}; a branch on the result still breaks." if _CAPTURE_HINT.search(hint) else hint


def _left_eager(cut: Cut, function: Function) -> tuple[str | None, bool, bool]:
    """Return the function that a break leaves eager, whether all of it, and whether for being in a loop."""
    if eager := [(told, each) for each, told in cut.tellings if told.eager and not is_wrapper(each)]:
        told, frame = min(eager, key=lambda each: each[0].eager or "")
        return function.name_of(frame), told.eager == "all" and not frame.is_resumed, told.is_in_loop
    if caller := cut.eager_caller:
        is_sequential = caller.file == "container.py"
        return (
            "Sequential.forward" if is_sequential else f"{caller.file}'s {caller.function}",
            True,
            is_sequential,
        )
    return None, False, False


def graphs_without(
    cuts: Sequence[Cut], version: Sequence[Compile], graphs: Sequence[Compile]
) -> dict[Cut, int]:
    """Predict the number of graphs if one break were gone. Two join unless another keeps them apart."""
    places = {compile: at for at, compile in enumerate(version)}
    through: dict[_Line, set[Cut]] = {}
    told_by: dict[Compile, list[Cut]] = {}
    for cut in cuts:
        for line in cut.lines:
            through.setdefault(line, set()).add(cut)
        for compile, _ in cut.tellings:
            told_by.setdefault(compile, []).append(cut)
    found = dict.fromkeys(cuts, max(1, len(graphs)))
    for first, second in pairwise(graphs):
        causes = {cut for each in version[places[first] : places[second]] for cut in told_by.get(each, ())}
        for line in filter(None, (_last_line(first, cut) for cut in told_by.get(first, ()))):
            causes |= through[line]
        for each in version[places[first] + 1 : places[second] + 1]:
            causes |= through.get((each.code.path, each.code.line), set()) if each.is_resumed else set()
        # An eager function calls its callees one by one.
        causes = causes or {e for e in cuts if e.leaves_eager and places[e.tellings[0][0]] <= places[second]}
        if len(causes) == 1:
            found[causes.pop()] -= 1
    return found


def _last_line(compile: Compile, cut: Cut) -> _Line | None:
    """Return the line of a frame's own at which a break ended it."""
    code = compile.code
    own = (
        (site.path, site.line)
        for _, message in cut.tellings
        for site in message.stack
        if (site.path, plain_function(site.function)) == (code.path, compile.function)
        and site.line >= code.line
    )
    return min(own, default=None)
