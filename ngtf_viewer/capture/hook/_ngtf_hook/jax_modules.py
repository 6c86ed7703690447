"""Names each traced JAX op after the modules that made it, as in `.=Net/.blocks[0]=Block/.fc1=Linear`.

Flax NNX, Equinox and plain classes add no scopes, so a dump would have only their classes' names.
Scopes are metadata, and change no compiled code.
"""

import functools
import os
import re
import sys
from contextlib import suppress
from types import FrameType
from typing import Any, Dict, Iterator, List, Optional, Tuple

_MAX_ATTRIBUTE_DEPTH = 4
_STANDARD_LIBRARY = os.path.dirname(os.__file__)
# A plain class is a module if it has one of these methods.
_CALLS = {"__call__", "forward"}
# These libraries name their modules' scopes themselves.
_SELF_NAMING = ("flax.linen", "haiku", "keras")
_MODULE_BASES = ("flax.nnx.module", "equinox._module")
# Modules that only wrap a function or hold state.
_NOT_LAYERS = ("equinox._", "equinox.internal", "flax.nnx.training", "flax.nnx.transforms", "flax.nnx.rnglib")


def after_import(jax: Any) -> None:
    core: Any = sys.modules.get("jax._src.core")
    if not hasattr(core, "trace_ctx"):
        return  # Before 0.4.36, JAX keeps its traces in another way.
    source_info = sys.modules["jax._src.source_info_util"]
    bind, context = core.Primitive.bind, source_info._source_info_context
    trace_context, eval_trace = core.trace_ctx, core.eval_trace

    @functools.wraps(bind)
    def bind_in_scopes(*args: Any, **params: Any) -> Any:
        scopes: List[str] = []
        # With a traceback set, JAX is replaying an op that has its scopes already.
        with suppress(Exception):
            if trace_context.trace is not eval_trace and not context.context.traceback:
                scopes = _scopes(sys._getframe(1), "jaxpr" in params)
        if not scopes:
            return bind(*args, **params)
        with source_info.extend_name_stack("/".join(scopes)):
            return bind(*args, **params)

    # Otherwise JAX would take this file for the user's, in source lines and in tracebacks.
    source_info.register_exclusion(__file__)
    sys.modules["jax._src.traceback_util"].register_exclusion(__file__)
    core.Primitive.bind = bind_in_scopes


def _scopes(frame: Optional[FrameType], is_call: bool) -> List[str]:
    """Return the scopes that are new in the function being traced. The op that calls it gets the others.

    JAX reuses a trace for equal modules, so it must not hold a name that only its first caller has.
    """
    scopes: List[str] = []
    between: List[FrameType] = []
    child, is_outside = None, False
    while frame:
        code = frame.f_code
        if code.co_filename == __file__ or code.co_name.startswith("trace_to_jaxpr"):
            if child is None:
                return []
            is_outside = True
        module = _module_running(frame, child)
        if module is None:
            between.append(frame)
        elif module is not child:
            if child is not None:
                scopes.append(_scope(_name_in(module, child, [] if is_outside else between), child))
            elif is_call:
                # A second dot marks a name for the copy that the called function will run.
                name, handed = _attribute(module, list(_modules_handed_over(between)))
                scopes += ["." + _scope(name, handed)] if name else []
            if is_outside:
                return scopes[::-1]
            child, between = module, []
        frame = frame.f_back
    return [] if child is None else [_scope(None, child), *scopes[::-1]]


def _name_in(parent: Any, child: Any, between: List[FrameType]) -> Optional[str]:
    """Return the attribute that holds a module, or that holds the module of which it is a copy."""
    originals = (each for each in _modules_handed_over(between) if type(each) is type(child))
    name = _attribute(parent, [child])[0] or _attribute(parent, list(originals))[0]
    return name or _attribute(parent, list(_with_same_weights(parent, child)))[0]


def _with_same_weights(parent: Any, child: Any) -> Iterator[Any]:
    """Yield the parent's submodules of `child`'s type that hold the same arrays as `child`.

    Equinox copies a module when it is wrapped, as by `filter_vmap`, but keeps its arrays.
    """
    leaves = sys.modules["jax"].tree_util.tree_leaves
    for _, held in _parts(parent):
        for each in held if isinstance(held, (list, tuple)) else [held]:
            if type(each) is type(child) and [*map(id, leaves(each))] == [*map(id, leaves(child))] != []:
                yield each


def _scope(attribute: Optional[str], module: Any) -> str:
    return re.sub(r"[/();@:]", "_", f".{attribute or ''}={type(module).__name__}")


def _module_running(frame: FrameType, child: Any) -> Any:
    """Return the module whose method runs in this frame. A user's object that holds `child` is one."""
    code = frame.f_code
    first = code.co_varnames[0] if code.co_argcount else None
    if first is None or (first != "self" and code.co_name not in _CALLS) or code.co_name == "__init__":
        return None
    package = frame.f_globals.get("__name__", "")
    if package.startswith(("jax.", "flax.nnx.module", "flax.nnx.pytreelib") + _NOT_LAYERS + _SELF_NAMING):
        return None
    module: Any = frame.f_locals.get(first)
    if first != "self" and not hasattr(type(module), code.co_name):
        return None  # A plain function of that name.
    kind = _kind(module.__class__)
    if kind == "library":
        return module
    if kind != "plain" or "-packages" in code.co_filename:
        return None
    is_module = code.co_name in _CALLS or (child is not None and _attribute(module, [child])[0])
    return module if is_module else None


@functools.lru_cache(maxsize=1024)
def _kind(cls: Any) -> Optional[str]:
    """Return "library" for a module class of NNX or Equinox, "plain" for any class of the user's."""
    packages = [str(each.__module__) for each in cls.__mro__]
    if packages[0].startswith(_NOT_LAYERS) or any(each.startswith(_SELF_NAMING) for each in packages):
        return None
    if any(each.startswith(_MODULE_BASES) for each in packages):
        return "library"
    file = getattr(sys.modules.get(packages[0]), "__file__", None) or ""
    is_installed = not file or "-packages" in file or file.startswith(_STANDARD_LIBRARY)
    is_users = packages[0] == "__main__" or not is_installed
    return "plain" if is_users else None


def _modules_handed_over(frames: List[FrameType]) -> Iterator[Any]:
    """Yield what a library's transformation was given. It runs a copy, which no attribute holds."""
    for frame in frames:
        if frame.f_globals.get("__name__", "").startswith(("flax.nnx", "equinox")):
            for value in list(frame.f_locals.values()):
                for each in value if type(value) in (tuple, list) else [value]:
                    if _kind(each.__class__):
                        yield each


def _attribute(parent: Any, candidates: List[Any]) -> Tuple[Optional[str], Any]:
    """Return the path, such as `blocks[0]`, and the candidate, if the parent holds exactly one of them."""
    wanted = {id(each) for each in candidates}
    found: Dict[int, Tuple[str, Any]] = {}
    level = [("", parent)]
    for _ in range(_MAX_ATTRIBUTE_DEPTH if wanted else 0):
        level = [(path + step, each) for path, holder in level for step, each in _parts(holder)]
        for path, each in level:
            if id(each) in wanted:
                found.setdefault(id(each), (path.lstrip("."), each))
        if found:
            break
    return next(iter(found.values())) if len(found) == 1 else (None, None)


def _parts(holder: Any) -> List[Tuple[str, Any]]:
    if isinstance(holder, (list, tuple)):
        return [(f"[{index}]", each) for index, each in enumerate(holder)]
    if not isinstance(holder, dict):
        holder = getattr(holder, "__dict__", {}) if _kind(holder.__class__) else {}
    return [(f"[{key}]" if str(key).isdigit() else f".{key}", each) for key, each in holder.items()]
