"""Reads the cache key of the call that JAX is compiling from the stack, so that nothing is patched."""

import inspect
import os
import sys
from types import FrameType
from typing import Any, Iterator, List, Optional, Tuple

from .cache_key import CacheKey, compared_parts
from .labels import plain_label, serial

_MAX_DEPTH = 40
# The distinct structures of the functions that Equinox has compiled, which JAX keeps alive too.
_structures: List[Any] = []


def key_of_call(frame: Optional[FrameType]) -> Optional[CacheKey]:
    """Return None for one of JAX's own functions, for `.compile()`, and for a call under an eager `grad`."""
    frames = list(_outwards(frame))
    names = [each.f_code.co_name for each in frames]
    start = names.index("_pjit_call_impl_python") if "_pjit_call_impl_python" in names else len(names)
    if "cache_miss" not in names[start : start + 3]:
        return None
    frames = frames[names.index("cache_miss", start) :]
    call, key = frames[0].f_locals, CacheKey(frames[0])
    if not {"fun", "jit_info", "args", "kwargs"} <= call.keys():
        return None  # Before 0.4.26.
    function = call["fun"]
    if getattr(function, "_apply_primitive", False):
        return key if _add_control_flow(key, function, call["args"], frames) else None
    filtered = next((each for each in frames[1:4] if _package(each) == "equinox._jit"), None)
    if filtered and "jit_wrapper" in filtered.f_locals:
        _add_filtered_call(key, filtered.f_locals)
        return key
    mapped = next((each for each in frames[1:4] if _package(each) == "jax._src.pmap"), None)
    if mapped and "infer_params" in mapped.f_locals:
        _add_pmapped_call(key, mapped.f_locals)
        return key
    key.objects.append(serial(function))
    key.add_function(function)
    folder = os.path.dirname(str(sys.modules["jax"].__file__)) + os.sep
    if key.files and all(file.startswith(folder) for file in key.files):
        return None
    info = call["jit_info"]
    numbers = {number % max(len(call["args"]), 1) for number in info.static_argnums}
    for place, name, value in _arguments(info.fun_signature, call["args"], call["kwargs"]):
        if place in numbers or place in info.static_argnames:
            key.add_static(name, value)
        else:
            _add_tree(key, name, value)
    return key


def _outwards(frame: Optional[FrameType]) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _arguments(signature: Any, args: Any, kwargs: Any) -> Iterator[Tuple[Any, str, Any]]:
    """Yield each argument's position or keyword, its name and its value."""
    parameters = signature.parameters.values() if signature else ()
    names = [each.name for each in parameters if each.kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD]
    for position, value in enumerate(args):
        yield position, names[position] if position < len(names) else f"args[{position}]", value
    for keyword, value in kwargs.items():
        yield keyword, keyword, value


def _add_control_flow(key: CacheKey, function: Any, args: Any, frames: List[FrameType]) -> bool:
    """Add an eager `scan`, `while_loop` or `cond`, whose cache belongs to the functions that it is given."""
    primitive = inspect.getclosurevars(function).nonlocals
    settings = primitive.get("params", {})
    values = [each for value in settings.values() for each in (value if type(value) is tuple else [value])]
    bodies = [each for each in values if hasattr(each, "eqns")]
    if not bodies:
        return False
    # A gradient's loops are made from the same function, but are other programs.
    key.code += [function.__name__, key.line, [len(each.eqns) for each in bodies], settings.get("reverse")]
    for given in _functions_given(frames):
        key.objects.append(serial(given))
        key.add_function(given)
    for name in ("length", "unroll"):
        if name in settings:
            key.add("settings", name, plain_label(settings[name], name))
    for position, value in enumerate(args):
        _add_tree(key, f"args[{position}]", value)
    return bool(key.objects)


def _functions_given(frames: List[FrameType]) -> List[Any]:
    """Return the functions among the arguments of the outermost call into JAX's control flow."""
    found: List[Any] = []
    for inner, frame in zip(frames, frames[1:]):
        if not _package(frame).startswith(("jax.", str(__package__))):
            break
        if _package(inner).startswith("jax._src.lax.control_flow") and "kwargs" in frame.f_locals:
            given = [*frame.f_locals.get("args", ()), *frame.f_locals["kwargs"].values()]
            values = [
                each for value in given for each in (value if type(value) in (list, tuple) else [value])
            ]
            found = [each for each in values if callable(each)]
    return found


def _add_filtered_call(key: CacheKey, call: Any) -> None:
    """Add a call of Equinox's `filter_jit`, for which the function and every leaf but an array is static."""
    wrapper = call["jit_wrapper"]
    leaves, structure = wrapper._static_fun
    if structure not in _structures:
        _structures.append(structure)
    key.code.append(_structures.index(structure))
    key.objects.append(-1 - _structures.index(structure))
    for leaf in leaves:
        if callable(leaf):
            key.objects.append(serial(leaf))
            key.add_function(leaf)
        elif leaf is not None:
            key.add_static("self", leaf)
    for _, name, value in _arguments(wrapper._signature, call["args"], call["kwargs"]):
        _add_tree(key, name, value, are_scalars_static=True)


def _add_pmapped_call(key: CacheKey, call: Any) -> None:
    """Add a call under `pmap`, which jits a new wrapper for each structure of the arguments."""
    settings = inspect.getclosurevars(call["infer_params"]).nonlocals
    function = settings["wrapped_fun"].f
    key.objects.append(serial(call["infer_params"]))
    key.add_function(function)
    for place, name, value in _arguments(inspect.signature(function), call["args"], call["kwargs"]):
        if place in settings["static_broadcasted_tuple"]:
            key.add_static(name, value)
        else:
            _add_tree(key, name, value)


def _add_tree(key: CacheKey, name: str, root: Any, are_scalars_static: bool = False) -> None:
    jax = sys.modules["jax"]
    pending = [(name, root, 0)]
    for path, node, depth in pending:
        children, structure = _children(node)
        if structure.node_data() is not None:
            _add_node(key, path, node, structure.node_data()[1], [step for step, _ in children])
            pending += [(path + step, each, depth + 1) for step, each in children if depth < _MAX_DEPTH]
        elif are_scalars_static and not (hasattr(node, "shape") and hasattr(node, "dtype")):
            key.add_static(path, node)
        else:
            kind = (getattr(jax, "typeof", None) or jax.core.get_aval)(node)
            sizes = [int(size) for size in kind.shape]
            is_weak = bool(getattr(kind, "weak_type", False))
            key.add("arrays", path, [str(kind.dtype), sizes, is_weak, _placement(node)])


def _children(node: Any) -> Tuple[List[Tuple[str, Any]], Any]:
    trees = sys.modules["jax"].tree_util
    pairs, structure = trees.tree_flatten_with_path(node, is_leaf=lambda each: each is not node)
    # Flax NNX's wrappers are no part of the user's names.
    is_wrapper = type(node).__name__ == "NodeStates"
    steps = (
        "" if is_wrapper else trees.keystr(path).replace("<flat index ", "").replace(">]", "]")
        for path, _ in pairs
    )
    return [(step, each) for step, (_, each) in zip(steps, pairs)], structure


def _add_node(key: CacheKey, path: str, node: Any, static_data: Any, steps: List[str]) -> None:
    if node is None:
        key.add("nodes", path, "None")
    elif isinstance(node, dict):
        key.add("nodes", path, "{" + ", ".join(step.strip("[]'") for step in steps) + "}")
    else:
        key.add("nodes", path, f"{type(node).__name__} of {len(steps)}")
        fields = getattr(type(node), "__dataclass_fields__", {})
        marked = [
            name
            for name, field in fields.items()
            if field.metadata.get("static") or field.metadata.get("pytree_node") is False
        ]
        for name in marked:
            key.add_static(f"{path}.{name}", getattr(node, name, None))
        if not marked and static_data is not None and not isinstance(node, (tuple, list)):
            _add_static_data(key, path, path, static_data, 0)


def _add_static_data(key: CacheKey, owner: str, name: str, value: Any, depth: int) -> None:
    """Add what a node keeps besides its children. A value that is paired with a name gets that name."""
    is_pair = type(value) is tuple and [isinstance(each, str) for each in value[:3]] == [True, False]
    if is_pair and value[0].isidentifier() and compared_parts(value[1]) is not None:
        _add_static_data(key, owner, f"{owner}.{value[0]}", value[1], depth + 1)
        return
    parts = None if plain_label(value, name) is not None or depth > _MAX_DEPTH else compared_parts(value)
    if parts is None:
        key.add_static(name, value)
        return
    key.add("nodes", owner, f"{type(value).__name__} of {len(parts)}")
    for _, each in parts:
        _add_static_data(key, owner, name, each, depth + 1)


def _placement(array: Any) -> str:
    if not getattr(array, "committed", getattr(array, "_committed", False)):
        return "uncommitted"
    sharding = array.sharding
    if hasattr(sharding, "spec"):
        mesh = ", ".join(f"{name}={size}" for name, size in sharding.mesh.shape.items())
        return f"{sharding.spec} on ({mesh})"
    return "on device " + ", ".join(map(str, sorted(device.id for device in sharding.device_set)[:8]))
