"""What the names in a module mean: of the module itself, of the user's ops, and of source files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PureWindowsPath

from ngtf_viewer.formats.hlo.metadata import Metadata, StackFrame
from ngtf_viewer.loaders.common_ops import may_keep_values
from ngtf_viewer.loaders.tensorflow.vocabulary import VOCABULARY as TENSORFLOW_VOCABULARY
from ngtf_viewer.model import Vocabulary

# TensorFlow gives these names to what it adds around a function.
NOT_OPS = ("", "XLA_Args", "XLA_Retvals")
_BACKWARD = " (backward)"
_CLUSTER_MODULE = re.compile(r"(cluster_\d+)(?:_|\.|$)")
_TENSORFLOW_MODULE = re.compile(r"a?_+((?:inference|forward|backward)_(.+?)_\d+)(?:__\w*)?(?:\.\d+)?")
_LIBRARY_FILE = re.compile(r"[/\\](site|dist)-packages[/\\]|^<frozen |^$|^dummy_file_name$")
_TRANSFORM = re.compile(r"(jvp|transpose|vmap|pmap|shard_map|remat|checkpoint)\((.*)\)")
# A part of a path. A scope inside a transform's parentheses may have slashes of its own.
_PART = re.compile(r"(?=[^/])[^/(]*(?:\([^)]*\)+)?[^/]*")
_CALL = re.compile(r"p?jit\((.*)\)")
# The scopes that JAX adds for its own control flow and calls.
_MACHINERY = re.compile(
    r"body|cond|branch_\d+_fun|closed_call|core_call|checkpoint|rematted_computation|pjit|custom_\w+_call\w*"
)

JAX_VOCABULARY = Vocabulary(
    may_keep_values=may_keep_values,
    op_scope=re.compile(r".*\(\)"),
    forward_path=lambda label: label.removesuffix(_BACKWARD) if label.endswith(_BACKWARD) else None,
    has_default_name=lambda node: True,
)
# What the remapper would fuse says nothing about XLA.
TENSORFLOW_OPS_VOCABULARY = replace(TENSORFLOW_VOCABULARY, could_fuse=Vocabulary().could_fuse)


def cluster_of_module(module_name: str) -> str | None:
    """Return the auto-clustered cluster that a module was compiled from, if it was."""
    found = _CLUSTER_MODULE.match(module_name)
    return found and found[1]


def function_of_module(module_name: str) -> str:
    """Return the name of the user's function, without the numbers that change when it is traced again."""
    if found := _TENSORFLOW_MODULE.fullmatch(module_name):
        return found[2]
    return cluster_of_module(module_name) or re.sub(r"^(p?jit|pmap)_|\.\d+$", "", module_name) or module_name


def xla_spelling(name: str) -> str:
    """Return a function's name as modules have it, with `_` for each other byte: `<lambda>` is `_lambda_`."""
    return re.sub(rb"[^\w.-]", b"_", name.encode()).decode()


def traced_name(module_name: str) -> str | None:
    """Return what TensorFlow's log and files call a module's function or cluster."""
    found = _TENSORFLOW_MODULE.fullmatch(module_name)
    return f"__{found[1]}" if found else cluster_of_module(module_name)


def has_named_scope(op_name: str) -> bool:
    return any(scope != "while" and not scope.endswith("()") for scope in _parts(op_name)[:-1])


def is_jax_path(op_name: str) -> bool:
    return op_name.startswith(("jit(", "pjit(", "pmap("))


def users_frame(stack: Sequence[StackFrame]) -> StackFrame | None:
    """Return the innermost frame that is not in an installed library."""
    return next((frame for frame in stack if not _LIBRARY_FILE.search(frame.file)), None)


@lru_cache(maxsize=4096)
def source_of(stack: tuple[StackFrame, ...]) -> str | None:
    frame = users_frame(stack)
    return frame and f"{PureWindowsPath(frame.file).name}:{frame.line}"


def op_of(op_name: str, metadata: Metadata) -> str:
    """Return an op's type. For JAX that is the last part of its path: its primitive, or a function's name."""
    return metadata.op_type or (_parts(op_name) or [op_name])[-1].removesuffix("()")


def jax_label(op_name: str, metadata: Metadata, function: str) -> str:
    """Turn `jit(step)/transpose(jvp(mlp))/mul` into `mlp/mul (backward)`.

    An op in no named scope is put under the Python function that made it, unless that is the compiled one.
    """
    *scopes, last = _parts(op_name) or [op_name]
    # A loop is a scope only for those of its ops that have no other.
    named = [scope for scope in scopes if scope != "while"]
    if all(scope.endswith("()") for scope in named) and (frame := users_frame(metadata.stack)):
        maker = frame.function.rpartition(".<locals>.")[2].removesuffix(".__call__")
        if maker and maker != function and not maker.startswith("<") and named[:1] != [f"{maker}()"]:
            named.insert(0, maker)
    return "/".join([*(named or scopes[:1]), last]) + _BACKWARD * ("transpose(" in op_name)


@lru_cache(maxsize=16384)
def _parts(op_name: str) -> Sequence[str]:
    # XLA joins the names of merged ops with semicolons. Old versions append a primitive's parameters.
    path = op_name.partition(";")[0].partition("[")[0]
    *scopes, last = _PART.findall(path)[is_jax_path(op_name) :] or [""]
    named = [scope for scope in map(_unwrapped, scopes) if scope and not _MACHINERY.fullmatch(scope)]
    return named + list(filter(None, [_unwrapped(last)]))


@lru_cache(maxsize=4096)
def _unwrapped(part: str) -> str:
    """Turn `transpose(jvp(mlp))` into `mlp`, and `jit(softmax)` into `softmax()`."""
    while transform := _TRANSFORM.fullmatch(part):
        part = transform[2]
    if call := _CALL.fullmatch(part):
        return "" if call[1] == "main" else f"{call[1]}()"
    return part
