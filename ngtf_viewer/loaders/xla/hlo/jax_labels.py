"""Turns the path and call stack of a JAX op into a label in the author's terms."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ngtf_viewer.formats.hlo.metadata import Metadata, Stack, StackFrame
from ngtf_viewer.loaders.xla.hlo.names import (
    BACKWARD,
    RANDOM_GENERATOR,
    is_jax_path,
    is_library_file,
    users_frame,
    xla_spelling,
)

_TRANSFORM = re.compile(r"(jvp|transpose|vmap|pmap|shard_map|remat|checkpoint)\((.*)\)")
# A part of a path. A scope inside a transform's parentheses may have slashes of its own.
_PART = re.compile(r"(?=[^/])[^/(]*(?:\([^)]*\)+)?[^/]*")
_CALL = re.compile(r"p?jit\((.*)\)")
# Old versions append a primitive's parameters, as in `reduce_sum[axes=(1,)]`.
_PARAMETERS = re.compile(r"\[\s*\w+=.*", re.DOTALL)
# JAX's scopes for its own calls and for a local function, an einsum's formula, and Equinox's for a class.
_NOT_THE_AUTHORS = re.compile(
    r"branch_\d+_fun|closed_call|core_call|checkpoint|rematted_computation|pjit|shard_map|custom_\w+_call\w*"
    r"|[\w., ]*->[\w. ]*|[A-Za-z.]+(,[A-Za-z.]+)+|eqx\.nn\.\w+|[\w.]+\.<locals>\.[\w.<>]+"
)
# What a scan does around its body: it counts the steps, takes their inputs apart and stacks their results.
_OF_A_SCAN = re.compile(
    r"/while/(?:cond(?=/lt$)|body(?=/(?:add|closed_call)$)|body/jit\(dynamic_(?:update_)?index_in_dim\))"
)
# What `capture` adds for a module: the attribute that holds it, if that is known, and its class.
_MODULE_SCOPE = re.compile(r"\.(\.?)(.*)=(\w+)")
_METHOD = re.compile(r"(\w+)\.(__call__|[a-z]\w*)$")
_LAYER_LIBRARY = re.compile(r"[/\\](flax[/\\]nnx[/\\](nn[/\\]|helpers)|equinox[/\\]nn[/\\])")
_OPTAX = re.compile(r"-packages[/\\]optax[/\\](losses|_src[/\\]loss)?")


class _Path(NamedTuple):
    # The author's scopes, with `while` for a loop and `relu()` for a jitted function.
    scopes: tuple[str, ...]
    # The modules that `capture` saw, outermost first.
    modules: tuple[str, ...]
    last: str

    @property
    def has_named_scope(self) -> bool:
        return any(scope != "while" and not scope.endswith("()") for scope in self.scopes)


def is_in_a_layer(op_name: str) -> bool:
    path = _path(op_name)
    return path.has_named_scope or bool(path.modules)


def op_of(metadata: Metadata) -> str:
    """Return an op's type. For JAX that is the last part of its path: its primitive, or a function's name."""
    return metadata.op_type or _path(metadata.op_name).last.removesuffix("()")


def jax_label(metadata: Metadata, function: str, attributes: Mapping[Stack, str]) -> str:
    """Turn `jit(step)/transpose(jvp(mlp))/mul` into `mlp/mul (backward)`.

    Without a named scope, an op is under the modules that made it, or else under its Python function.
    `attributes` names the modules that are called from each place.
    """
    path = _path(metadata.op_name)
    # A loop is a scope only for those of its ops that have no other.
    named = [scope for scope in path.scopes if scope != "while"]
    loop = ["while"] * ("while" in path.scopes)
    if not path.has_named_scope:
        calls = () if path.modules else module_calls(metadata.stack)
        modules = [attributes.get(place, kind) if attributes else kind for kind, place in calls]
        makers = path.modules or modules or _maker(metadata.stack, function)
        named = [*makers, *named] if makers and named[:1] != [f"{makers[-1]}()"] else named
        # A private function of the user's would be among the makers, so this one is JAX's.
        if not makers and named and named[0][0] == "_" and any(each.function for each in metadata.stack):
            named = []
    return "/".join([*(named or loop), path.last]) + BACKWARD * ("transpose(" in metadata.op_name)


@lru_cache(maxsize=4096)
def module_calls(stack: Stack) -> Sequence[tuple[str, Stack]]:
    """Return the class of each module on a stack, outermost first, with the frames that called it."""
    frames = tuple(dict.fromkeys(stack))
    return [
        (kind, frames[depth + 1 :])
        for depth, frame in enumerate(frames)
        if (kind := _module_class(frame, frames[depth + 1 : depth + 2]))
    ][::-1]


def _module_class(frame: StackFrame, caller: Stack) -> str | None:
    """Return the module class whose method a frame runs, or None.

    `__call__` and `forward` count, and so does a library layer's entry method, such as `attend`.
    """
    found, is_layer = _METHOD.search(frame.function), _LAYER_LIBRARY.search(frame.file)
    if not found or (is_library_file(frame.file) and not is_layer):
        return None
    is_entry = is_layer and not any(each.function.startswith(f"{found[1]}.") for each in caller)
    return found[1] if found[2] in ("__call__", "forward") or is_entry else None


@lru_cache(maxsize=4096)
def _maker(stack: Stack, function: str) -> Sequence[str]:
    """Return the user's innermost function, unless that is the compiled one or has no name."""
    frame = users_frame(stack)
    maker = frame.function.rpartition(".<locals>.")[2] if frame else ""
    if xla_spelling(maker) not in ("", "__call__", xla_spelling(function)) and not maker.startswith("<"):
        return [maker]
    parts = [found[1] for each in stack if (found := _OPTAX.search(each.file))]
    return ["optax.losses" if parts[-1] else "optax"] if parts else []


@lru_cache(maxsize=16384)
def _path(op_name: str) -> _Path:
    # XLA joins the names of merged ops with semicolons.
    text = _OF_A_SCAN.sub("", _PARAMETERS.sub("", op_name.partition(";")[0]))
    if generator := RANDOM_GENERATOR.search(text, 1):
        text = text[: generator.end()] + text[max(generator.end(), text.rfind("/")) :]
    *parts, last = _PART.findall(text)[is_jax_path(op_name) :] or [""]
    scopes = _scopes(tuple(parts), text.partition("/")[0])
    *more, last = _unwrapped(last) or [op_name]
    return _Path(*_without_modules((*scopes, *more)), last)


@lru_cache(maxsize=4096)
def _scopes(written: tuple[str, ...], start: str) -> Sequence[str]:
    """Return the author's scopes among the parts of a path. `start` is its first part."""
    parts = [each for part in written for each in _unwrapped(part)]
    scopes: list[str] = []
    for before, part, after in zip(["", *parts], parts, [*parts[1:], ""], strict=False):
        if part == "checkpoint":
            _drop_repetition(scopes)
        is_control_flow = (before == "while" and part in ("body", "cond", "body_pred")) or (
            part == "cond" and after.startswith("branch_")
        )
        # JAX repeats the compiled function's name inside some of its own, such as the random generator.
        is_echo = start.startswith(f"jit({part})") and any(each.endswith("()") for each in scopes)
        # Flax linen's RNN calls a cell from a function that it names after the cell.
        is_wrapper = part == f"{after}.scan_fn"
        if not (is_control_flow or is_echo or is_wrapper) and not _NOT_THE_AUTHORS.fullmatch(part):
            scopes.append(part)
    return scopes


@lru_cache(maxsize=4096)
def _without_modules(scopes: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the scopes that are no modules, and the names of those that are."""
    own = tuple(each for each in scopes if not _MODULE_SCOPE.fullmatch(each))
    return own, _module_names(scopes) if len(own) < len(scopes) else ()


def _drop_repetition(scopes: list[str]) -> None:
    """Remove a repeated run of scopes from the end. A recomputed op has the checkpoint's scopes twice."""
    for count in range(len(scopes) // 2, 0, -1):
        if scopes[-count:] == scopes[-2 * count : -count]:
            del scopes[-count:]
            return


def _module_names(scopes: Sequence[str]) -> tuple[str, ...]:
    """Return each module's name: its attribute, a name reserved for its class, or else its class."""
    names, outer_kind, reserved = [], "", dict[str, str]()
    for found in filter(None, map(_MODULE_SCOPE.fullmatch, scopes)):
        is_reservation, attribute, kind = found.groups()
        if is_reservation:
            reserved[kind] = attribute
            continue
        # A transformation inside a method runs a copy of the same module.
        if attribute or kind in reserved or kind != outer_kind:
            names.append(attribute or reserved.pop(kind, kind))
        outer_kind = kind
    return tuple(names)


@lru_cache(maxsize=4096)
def _unwrapped(part: str) -> Sequence[str]:
    """Turn `transpose(jvp(a/b))` into `a` and `b`, and `jit(softmax)` into `softmax()`."""
    while transform := _TRANSFORM.fullmatch(part):
        part = transform[2]
    if call := _CALL.fullmatch(part):
        return [] if call[1] == "main" else [f"{call[1]}()"]
    return list(filter(None, part.split("/")))
