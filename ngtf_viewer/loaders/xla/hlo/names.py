"""What the names in a module mean: of the module itself, and of source files."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import PureWindowsPath

from ngtf_viewer.formats.hlo.metadata import Stack, StackFrame
from ngtf_viewer.loaders.common_ops import may_keep_values
from ngtf_viewer.loaders.tensorflow.recomputation import repeated_ops
from ngtf_viewer.loaders.tensorflow.vocabulary import VOCABULARY as TENSORFLOW_VOCABULARY
from ngtf_viewer.loaders.xla.hlo import remedies
from ngtf_viewer.model import Graph, Vocabulary

# TensorFlow gives these names to what it adds around a function.
NOT_OPS = ("", "XLA_Args", "XLA_Retvals")
BACKWARD = " (backward)"
# JAX puts the ops that `remat` repeats under this scope.
_REPEATED = "rematted_computation"
# What JAX calls every function under `pmap`, and how the names of its inputs start.
PMAP_WRAPPER, PMAP_INPUT = "_fun", "flat_args["
_CLUSTER_MODULE = re.compile(r"(cluster_\d+)(?:_|\.|$)")
_TENSORFLOW_MODULE = re.compile(r"a?_+((?:inference|forward|backward)_(.+?)_\d+)(?:__\w*)?(?:\.\d+)?")
# JAX traces its random generator once, so the scopes inside it are those of its first caller.
RANDOM_GENERATOR = re.compile(r"jit\(_(threefry|philox|(unsafe_)?rbg)\w*\)+")
_JITTED = re.compile(r"(?:p?jit|pmap)\((\w+)\)")
_LIBRARY_FILE = re.compile(r"[/\\](site|dist)-packages[/\\]|^<frozen |^$|^dummy_file_name$")

JAX_VOCABULARY = Vocabulary(
    remedy_for=remedies.JAX.get,
    may_keep_values=may_keep_values,
    op_scope=re.compile(r".*\(\)"),
    forward_path=lambda label: label.removesuffix(BACKWARD) if label.endswith(BACKWARD) else None,
    has_default_name=lambda node: True,
)
JAX_CPU_VOCABULARY = replace(JAX_VOCABULARY, remedy_for=remedies.JAX_ON_CPU.get)
# What the remapper would fuse says nothing about XLA.
TENSORFLOW_OPS_VOCABULARY = replace(
    TENSORFLOW_VOCABULARY, could_fuse=Vocabulary().could_fuse, remedy_for=remedies.TENSORFLOW.get
)


def cluster_of_module(module_name: str) -> str | None:
    """Return the auto-clustered cluster that a module was compiled from, if it was."""
    found = _CLUSTER_MODULE.match(module_name)
    return found and found[1]


def function_of_module(module_name: str) -> str:
    """Return the name of the user's function, without the numbers that change when it is traced again."""
    if found := _TENSORFLOW_MODULE.fullmatch(module_name):
        return found[2]
    return cluster_of_module(module_name) or re.sub(r"^(p?jit|pmap)_|\.\d+$", "", module_name) or module_name


def as_written(function: str, op_names: Iterable[str]) -> str:
    """Return a function's name with the letters that XLA replaced, which JAX's op names still have."""
    written = {found[1] for found in map(_JITTED.match, op_names) if found and not found[1].isascii()}
    return next(
        (each for each in written if xla_spelling(each).rstrip("_") == function.rstrip("_")), function
    )


def pmapped_function(stacks: Collection[Stack]) -> str | None:
    """Return the function under `pmap`, whose module is named after a wrapper. It starts most stacks."""
    # XLA adds the caller's frames to every stack when it optimises.
    callers = set.intersection(*map(set, stacks)) if stacks else set()
    own = ([frame for frame in stack if frame not in callers] for stack in stacks)
    outermost = Counter(each[-1].function.rpartition(".")[2] for each in own if each)
    return next((xla_spelling(name) for name, _ in outermost.most_common(1) if name), None)


def xla_spelling(name: str) -> str:
    """Spell a function's name as XLA does, with `_` for each special byte: `<lambda>` is `_lambda_`."""
    return re.sub(rb"[^\w.-]", b"_", name.encode()).decode()


def traced_name(module_name: str) -> str | None:
    """Return what TensorFlow's log and files call a module's function or cluster."""
    found = _TENSORFLOW_MODULE.fullmatch(module_name)
    return f"__{found[1]}" if found else cluster_of_module(module_name)


def is_jax_path(op_name: str) -> bool:
    return op_name.startswith(("jit(", "pjit(", "pmap("))


@lru_cache(maxsize=1024)
def is_library_file(file: str) -> bool:
    return bool(_LIBRARY_FILE.search(file))


def users_frame(stack: Sequence[StackFrame]) -> StackFrame | None:
    """Return the innermost frame that is not in an installed library."""
    return next((frame for frame in stack if not is_library_file(frame.file)), None)


@lru_cache(maxsize=4096)
def users_lines(stack: tuple[StackFrame, ...]) -> tuple[str, ...]:
    """Return the lines of a stack that are the user's, innermost first."""
    return tuple(f"{_basename(each.file)}:{each.line}" for each in stack if not is_library_file(each.file))


def source_of(stack: tuple[StackFrame, ...]) -> str | None:
    return next(iter(users_lines(stack)), None)


@lru_cache(maxsize=1024)
def _basename(file: str) -> str:
    return PureWindowsPath(file).name


def repeat_test(ops: Graph) -> Callable[[str], bool]:
    """Return a test of whether an op's name is one that `remat` runs again, in JAX or in TensorFlow."""
    in_tensorflow = ops.once(repeated_ops)
    return lambda name: _REPEATED in name or name in in_tensorflow
