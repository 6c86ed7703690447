"""Gives each frame and each op of a function its module, as `named_modules()` names it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ngtf_viewer.formats.torch.guards import Place, place_of, plain_source, selves_in
from ngtf_viewer.loaders.pytorch.functions import IN_PARALLEL, Function
from ngtf_viewer.loaders.pytorch.op_modules import Known, Path, infer_modules
from ngtf_viewer.loaders.pytorch.ops import UsersGraph
from ngtf_viewer.loaders.pytorch.trace import Compile, Module

_OPTIMISER = ("(optimizer)",)
_IN_OPTIMISER = re.compile(r"torch[/\\]optim[/\\]")
# A value that was waiting when a frame broke, as `self.out` is in `self.out(self.up(x))`.
_WAITING = re.compile(r"L\['_*stack\d+'\]")
_SELF = ("L['self']", "L['fn']")


class Located(NamedTuple):
    # The module behind `self`, or that in whose `forward` the frame was called. None if unknown.
    own: Path | None
    ops: list[Path]
    # The module and the name of each weight, by input.
    weights: dict[str, tuple[Path, str]]
    # Whether other modules of its class may run its graph too, for all that the trace shows.
    may_be_shared: bool = False


def locate(function: Function, graphs: Mapping[Compile, UsersGraph]) -> dict[Compile, Located]:
    locator = _Locator(function, graphs)
    return {
        each: locator.locate(each, graphs[each], version) for version in function.versions for each in version
    }


class _Locator:
    def __init__(self, function: Function, graphs: Mapping[Compile, UsersGraph]) -> None:
        self._function = function
        self._own: dict[Compile, Path | None] = {}
        # What earlier frames have shown: each module's class, and the weights in the order of their use.
        self._classes: dict[Path, str | None] = {}
        self._weights: dict[Path, None] = {}
        # Of several models the largest keeps its own names, unless each has a variable to go by.
        compiles = function.compiles
        seen = {module for each in compiles for module in (each.op_modules or {}).values()}
        self._sizes = Counter(each.root for each in seen)
        self._main_number: int | None = None
        places = (place for each in compiles for place in _weight_places(each))
        roots = Counter(place.root for place in places if not _WAITING.match(place.root))
        has_peers = any(_has_peers(graphs[each]) for each in compiles)
        self._main_root = None if has_peers else max(roots, key=roots.__getitem__, default=None)
        self._variables = dict(
            pair for each in compiles if has_peers for pair in _variables(each, graphs[each])
        )

    def locate(self, compile: Compile, graph: UsersGraph, version: list[Compile]) -> Located:
        if compile is version[0]:
            used = {module.root for each in version for module in (each.op_modules or {}).values()}
            self._main_number = max(sorted(used), key=self._sizes.__getitem__, default=self._main_number)
        own, may_be_shared = self._behind_self(compile, version)
        self._own[compile] = own

        def full(place: Place) -> Path:
            if place.root in _SELF:
                return (*(own or ()), *place.path)
            if _WAITING.match(place.root):
                return (*_waiting_module(compile, self._function, place, own or ()), *place.path)
            return (*(_variable(place) if place.root != self._main_root else ()), *place.path)

        weights = {name: (full(place), place.weight or "") for name, place in graph.weights.items()}
        if compile.op_modules is not None:
            stated = compile.op_modules
            ops = [self._path(stated[op.name]) if op.name in stated else own or () for op in graph.ops]
            weights = _beside_readers(graph, ops, weights)
        else:
            roots = {place.root for place in graph.weights.values()} | set(_SELF)
            seen = (each for each in compile.objects if each.place.root in roots or each.place.path)
            known = {full(each.place): Known(each.class_name, each.site) for each in seen}
            selves = [(full(e), site) for e, site in selves_in(compile.guards) if e.root in roots or e.path]
            ops = infer_modules(graph.ops, weights, known, selves, own or ())
            self._classes |= {path: each.class_name for path, each in known.items()}
            self._weights.update(dict.fromkeys((*full(e), e.weight or "") for e in _weight_places(compile)))
        ops = [
            _OPTIMISER if op.site and _IN_OPTIMISER.search(op.site.path) else path
            for op, path in zip(graph.ops, ops, strict=True)
        ]
        return Located(own, ops, weights, may_be_shared)

    def _path(self, module: Module) -> Path:
        if module.root in self._variables:
            return (*self._variables[module.root], *module.path)
        return module.path if self._main_number in (None, module.root) else (module.root_class, *module.path)

    def _behind_self(self, compile: Compile, version: list[Compile]) -> tuple[Path | None, bool]:
        function = self._function
        if compile.callable is not None:
            return compile.module and self._path(compile.module), False
        if (start := function.start_of(compile)) is not compile:
            is_first = sum(each.frame == compile.frame for each in version[: version.index(compile)]) == 0
            is_sure = start in version and is_first or self._is_only_one(start)
            own = self._own.get(start)
            # A start that read no weight did not show that its `self` is a module.
            is_new_module = own is None and any(each.root in _SELF for each in _weight_places(compile))
            return own if is_sure and not is_new_module else _unnamed(
                start if start.class_name else compile
            ), False
        if compile.frame == function.root.frame or _is_wrapped_model(compile):
            return (), False
        options = self._modules_like(compile)
        if not options:
            is_module = any(each.root in _SELF for each in _weight_places(compile))
            return _unnamed(compile) if is_module else None, False
        earlier = version[: version.index(compile)]
        is_under_eager = any(each.error or any(b.eager for b in each.breaks) for each in earlier)
        may_be_shared = bool(options[0]) and (len(options) > 1 or is_under_eager)
        is_first = not any(each.frame == compile.frame for each in earlier)
        # A frame that is compiled again by itself may be for any module of its class.
        if may_be_shared and not (is_first and version[0].frame == function.root.frame):
            return _unnamed(compile), False
        return options[0], may_be_shared

    def _is_only_one(self, compile: Compile) -> bool:
        own = self._own.get(compile)
        return not own or not (own[-1].isdecimal() or len(self._modules_like(compile)) > 1)

    def _modules_like(self, compile: Compile) -> list[Path]:
        """Return the known modules that a frame's `self` may be, the likeliest first."""
        own = [(*e.path, e.weight or "") for e in _weight_places(compile) if e.root in _SELF]
        by_weights = (
            [path[: -len(own[0])] for path in self._weights if path[-len(own[0]) :] == own[0]] if own else []
        )
        classes = {path: (name or "").rpartition(".")[2] for path, name in self._classes.items()}
        by_class = [path for path, name in classes.items() if name == compile.class_name]
        options = [each for each in by_weights if classes.get(each, "") in ("", compile.class_name)]
        options = list(dict.fromkeys(options + by_class))
        stacks = [compile.stack, *(each.stack for each in compile.breaks)]
        words = {word for stack in stacks for site in stack for word in re.findall(r"self\.(\w+)", site.code)}
        return [each for each in options if each[-1:] and each[-1] in words] or options


def _variable(place: Place) -> Path:
    return tuple(re.findall(r"\w+", plain_source(place.root))[-1:])


def _waiting_module(compile: Compile, function: Function, place: Place, own: Path) -> Path:
    """Return the module that is called on a resumed frame's line, or a stand-in named after its class.

    Of two calls on the break's line, the outer one was waiting for the inner.
    """
    stacks = (stack for each in function.compiles for stack in (each.stack, *(e.stack for e in each.breaks)))
    code = next((e.code for stack in stacks for e in stack if e.code and e[:2] == compile.code[:2]), "")
    calls = re.findall(r"([\w.\[\]]+)\(", code)
    if len(calls) == 2 and (found := re.fullmatch(r"self\.([\w.]+)", calls[0])):
        return (*own, *found[1].split("."))
    classes = (each.class_name for each in compile.objects if each.place == (place.root, (), None))
    return (*own, f"({(next(classes, None) or 'module').rpartition('.')[2]})")


def _has_peers(graph: UsersGraph) -> bool:
    """Whether a graph uses several models, such as a teacher and a student, and is the method of none."""
    roots = {place.root for place in graph.weights.values() if place.path and not _WAITING.match(place.root)}
    return len(roots) > 1 and roots.isdisjoint(_SELF)


def _variables(compile: Compile, graph: UsersGraph) -> Iterator[tuple[int, Path]]:
    """Pair the hook's number for each model with the variable through which its weights are read."""
    for op in graph.ops:
        module = (compile.op_modules or {}).get(op.name)
        for place in (graph.weights[name] for name in op.inputs if name in graph.weights):
            if module and place.path == module.path and place.root not in _SELF:
                yield module.root, _variable(place)


def _beside_readers(
    graph: UsersGraph, ops: list[Path], weights: dict[str, tuple[Path, str]]
) -> dict[str, tuple[Path, str]]:
    """Give a weight the full path of the module that first reads it, if its own is the end of that.

    A variable's own weight may be passed to any module, so it goes where the variable is known to be.
    """
    found, variables = dict(weights), dict[str, Path]()
    for op, module in reversed(list(zip(graph.ops, ops, strict=True))):
        for name in weights.keys() & op.inputs:
            root, path, _ = graph.weights[name]
            around, known = module[: len(module) - len(path)], weights[name][0]
            if (*around, *path) == module:
                found[name] = module, weights[name][1]
                if path:
                    variables[root] = around
                elif root in _SELF and module[: len(known)] == known:
                    variables.setdefault(root, known)
    for name, (root, path, _) in graph.weights.items():
        if not path and root in variables:
            found[name] = variables[root], weights[name][1]
    return found


def _is_wrapped_model(compile: Compile) -> bool:
    """Whether DistributedDataParallel called a frame, whose `self` is then the user's whole model."""
    callers = [each for each in compile.stack[:-1] if each.file != "module.py"]
    return bool(callers and IN_PARALLEL.search(callers[-1].path))


def _weight_places(compile: Compile) -> list[Place]:
    return [place for place in map(place_of, compile.sources) if place and place.weight]


def _unnamed(compile: Compile) -> Path:
    """Return a stand-in for a module whose place in the model is unknown."""
    return (f"({compile.class_name or compile.function})",)
