"""Groups compilations into the user's compiled functions, and those into versions.

After a break, the callee and the rest of the caller are frames of their own. A version is the frames that
were compiled for one call. Compiling one of them again starts the next.
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field

from ngtf_viewer.formats.torch.fx_text import Site
from ngtf_viewer.loaders.pytorch.trace import Compile, plain_function
from ngtf_viewer.words import UniqueNames

_CALL_MACHINERY = re.compile(r"torch[/\\](?:_dynamo[/\\]|nn[/\\]modules[/\\]module\.py)")
_WRAPPER_NAME = re.compile(r"wrap|inner|decorat|_call_impl|__call__|new_forward")


@dataclass(eq=False)
class Function:
    name: str
    # The first compilation of its outermost frame.
    root: Compile
    versions: list[list[Compile]] = field(default_factory=list)
    # The compilations that were refused, since their frame had too many.
    refused: list[Compile] = field(default_factory=list)
    # For the rest of a function, the compilation of its start.
    starts: dict[Compile, Compile] = field(default_factory=dict)

    @property
    def compiles(self) -> list[Compile]:
        return [each for version in self.versions for each in version]

    def start_of(self, compile: Compile) -> Compile:
        return self.starts.get(compile, compile)

    def name_of(self, compile: Compile) -> str:
        """Return the user's name for the function that a frame is of."""
        start = self.start_of(compile)
        own = _qualified(start)
        return self.name if own == _qualified(self.root) else own


def is_wrapper(compile: Compile) -> bool:
    """Whether a frame is a decorator's, which only passes the call on."""
    return bool(_WRAPPER_NAME.search(compile.function))


def _qualified(compile: Compile) -> str:
    if not compile.class_name:
        # A wrapper's first op is in the function that it wraps, or in one that this calls.
        wrapped = re.search(r"# File: .* in (\w+), code", compile.graph) if is_wrapper(compile) else None
        return wrapped[1] if wrapped else compile.function
    return f"{compile.class_name}.{'forward' if is_wrapper(compile) else compile.function}"


def group(compiles: list[Compile]) -> list[Function]:
    grouper = _Grouper()
    for each in compiles:
        grouper.add(each)
    return grouper.functions


class _Grouper:
    def __init__(self) -> None:
        self.functions: list[Function] = []
        self._names = UniqueNames()
        # The function that was last entered from each line, or through each compiled callable.
        self._by_entry: dict[Hashable, Function] = {}
        self._by_root: dict[Hashable, Function] = {}
        self._by_frame: dict[Hashable, Function] = {}
        # The last compilation of each function's start, by its file and name and then by its first line.
        self._starts: dict[tuple[str, str], dict[int, tuple[Function, Compile]]] = {}

    def add(self, compile: Compile) -> None:
        if compile.has_reached_limit and (function := self._by_frame.get(compile.frame)):
            function.refused.append(compile)
            return
        starts = self._starts.setdefault((compile.code.path, compile.function), {})
        above = [line for line in starts if line <= compile.code.line] if compile.is_resumed else []
        owner, start = starts[max(above)] if above else (None, None)
        function = self._entered(compile) or owner or self._function_from(compile)
        if start:
            function.starts[compile] = start
        else:
            starts[compile.code.line] = function, compile
        if not function.versions or _starts_version(function, compile):
            function.versions.append([])
        function.versions[-1].append(compile)
        self._by_frame[compile.frame] = function
        # Only a break lets a function have further frames. The hook's word needs no such sign.
        if compile.callable is not None or _may_go_on(compile):
            self._by_entry.update(dict.fromkeys(_entries(compile, function), function))

    def _entered(self, compile: Compile) -> Function | None:
        """Return the function within which a frame was called, unless it is an outermost frame itself."""
        function = self._by_entry.get(_entry(compile))
        return function if function and function.root.frame != compile.frame else None

    def _function_from(self, compile: Compile) -> Function:
        known = self._by_frame.get(compile.frame)
        if known and known.root.frame != compile.frame and compile.callable is None:
            return known
        # One wrapper of a library's may be the outermost frame of several models.
        key = compile.frame, _qualified(compile), compile.module and compile.module.root
        if key not in self._by_root:
            self._by_root[key] = Function(self._names.claim(_qualified(compile)), compile)
            self.functions.append(self._by_root[key])
        return self._by_root[key]


def _may_go_on(compile: Compile) -> bool:
    return bool(compile.breaks or compile.restart_reason or compile.error or not compile.graph)


def _starts_version(function: Function, compile: Compile) -> bool:
    same = [each for each in function.versions[-1] if each.frame == compile.frame]
    # The same code may be compiled again within one call, for another module of its class.
    if same and compile.module:
        return any(each.module == compile.module for each in same)
    if compile.frame == function.root.frame or not same:
        return compile.frame == function.root.frame
    return not any(re.search(r"\bself\b(?!\.training)", each) for each in compile.failed_guards[:1])


def _entry(compile: Compile) -> Hashable:
    """Return the hook's number for the compiled callable, or else the user's line that called it."""
    if compile.callable is not None:
        return compile.epoch, compile.callable
    callers = compile.stack[:-1]
    wrapper = next((at for at, each in enumerate(callers) if each.file == "eval_frame.py"), len(callers))
    return _last_users_line(callers[:wrapper], compile.epoch)


def _entries(compile: Compile, function: Function) -> list[Hashable]:
    """An outermost frame's stack may lack the line that called it. That of its break has it."""
    if compile.callable is not None or any(each.file == "eval_frame.py" for each in compile.stack[:-1]):
        return [_entry(compile)]
    root, found = function.root, []
    for stack in (each.stack for each in compile.breaks):
        inside = (e.path == root.code.path and plain_function(e.function) == root.function for e in stack)
        if at := next((at for at, is_inside in enumerate(inside) if is_inside), 0):
            found.append(_last_users_line(list(stack[:at]), compile.epoch))
    return found


def _last_users_line(stack: list[Site], epoch: int) -> Hashable:
    return next(
        ((epoch, e.path, e.line) for e in reversed(stack) if not _CALL_MACHINERY.search(e.path)), None
    )
