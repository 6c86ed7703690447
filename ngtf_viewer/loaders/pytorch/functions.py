"""Groups compilations into the user's compiled functions, and those into versions.

After a break, the callee and the rest of the caller are frames of their own. A version is the frames that
were compiled for one call. Compiling one of them again starts the next.
"""

import re
from collections import Counter
from collections.abc import Container, Hashable
from dataclasses import dataclass, field

from ngtf_viewer.formats.torch.fx_text import Site
from ngtf_viewer.loaders.pytorch.trace import Compile, plain_function

_CALL_MACHINERY = re.compile(r"torch[/\\](?:_dynamo[/\\]|nn[/\\]modules[/\\]module\.py)")
IN_PARALLEL = re.compile(r"torch[/\\]nn[/\\]parallel[/\\]")
# Dynamo's own variables, such as the result of the call at a break, start with two underscores.
_VARIABLE = re.compile(r"L\['(?!__|self')(\w+)'\]")
_WRAPPER_NAME = re.compile(r"wrap|decorat|_call_impl|__call__|new_forward")


@dataclass(eq=False)
class Function:
    # The first compilation of its outermost frame.
    root: Compile
    name: str = ""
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

    def arguments_in(self, compile: Compile) -> list[str]:
        """Return the sources that the rest of the outermost function reads from its arguments.

        A variable holds an argument if nothing before the break assigns it.
        """
        if compile.assigned is None or self.start_of(compile).frame != self.root.frame:
            return []
        found = filter(None, map(_VARIABLE.match, compile.sources))
        return [each.string for each in found if each[1] not in compile.assigned]

    def name_of(self, compile: Compile) -> str:
        """Return the user's name for the function that a frame is of."""
        start = self.start_of(compile)
        own = _qualified(start)
        return self.name if own in (_qualified(self.root), self.name.partition("#")[0]) else own


def is_wrapper(compile: Compile) -> bool:
    """Whether a frame is a decorator's, which only passes the call on."""
    is_pytorchs = compile.function == "inner" and _CALL_MACHINERY.search(compile.code.path)
    return bool(is_pytorchs or _WRAPPER_NAME.search(compile.function))


def _qualified(compile: Compile) -> str:
    if not compile.class_name:
        # A wrapper's first op is in the function that it wraps, or in one that this calls.
        wrapped = re.search(r"# File: .* in (\w+), code", compile.graph) if is_wrapper(compile) else None
        return wrapped[1] if wrapped else compile.function
    return f"{compile.class_name}.{'forward' if is_wrapper(compile) else compile.function}"


def group(compiles: list[Compile]) -> list[Function]:
    grouper = _Grouper({each.frame for each in compiles if each.has_reached_limit})
    for each in compiles:
        grouper.add(each)
    names = Counter[str]()
    for function in grouper.functions:
        # DistributedDataParallel goes by the name of the model in it.
        own = (
            each for each in function.compiles if each.class_name and not IN_PARALLEL.search(each.code.path)
        )
        name = _qualified(
            next(own, function.root) if IN_PARALLEL.search(function.root.code.path) else function.root
        )
        names[name] += 1
        function.name = name if names[name] == 1 else f"{name}#{names[name]}"
    return grouper.functions


class _Grouper:
    def __init__(self, refused_frames: Container[Hashable]) -> None:
        self.functions: list[Function] = []
        self._refused_frames = refused_frames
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
        # One wrapper of a library's may be the outermost frame of several models, which share only its limit.
        key: Hashable = compile.frame
        if compile.frame not in self._refused_frames:
            key = key, _qualified(compile), is_wrapper(compile) and compile.module and compile.module.root
        if key not in self._by_root:
            self._by_root[key] = Function(compile)
            self.functions.append(self._by_root[key])
        return self._by_root[key]


def _may_go_on(compile: Compile) -> bool:
    return bool(compile.breaks or compile.restart_reason or compile.error or not compile.graph)


def _starts_version(function: Function, compile: Compile) -> bool:
    """Whether a compilation begins a new version of its function.

    The same code may also be compiled again within one run of a model, for another module of its class.
    """
    version, own = function.versions[-1], compile.module
    same = [each for each in version if each.frame == compile.frame]
    if compile.is_in_same_call:
        return False
    if same and own:
        return any(not e.module or e.module.root != own.root or e.module.path == own.path for e in same)
    if compile.frame == function.root.frame or not same or compile.callable is not None:
        return compile.frame == function.root.frame or bool(same)
    # It goes on with a start that was just compiled, or its caller has just broken at a call of it.
    if (start := function.start_of(compile)) in version and version.index(start) > version.index(same[-1]):
        return False
    places = (each.stack[-1] for each in version[-1].breaks if each.stack)
    if version[-1].frame != compile.frame and any(_is_in(each, compile) for each in places):
        return False
    is_module = any("._parameters[" in each for each in compile.sources)
    return not (is_module and any(re.search(r"\bself\b(?!\.training)", e) for e in compile.failed_guards[:1]))


def _is_in(site: Site, compile: Compile) -> bool:
    return any(each.stack and each.stack[-1][:2] == site[:2] for each in compile.breaks)


def _entry(compile: Compile) -> Hashable:
    """Return the hook's number for the compiled callable, or else the user's line that called it."""
    if compile.callable is not None:
        return compile.epoch, compile.callable
    callers = compile.stack[:-1]
    wrapper = next((at for at, each in enumerate(callers) if each.file == "eval_frame.py"), len(callers))
    return _last_users_line(callers[:wrapper], compile.epoch)


def _entries(compile: Compile, function: Function) -> list[Hashable]:
    """Return the candidates for what called a frame, as `_entry` gives them.

    An outermost frame's stack may lack the calling line, which its breaks' stacks then have.
    """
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
