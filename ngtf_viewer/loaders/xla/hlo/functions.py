"""Decides which modules are compilations of one function. A shared name only proposes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ngtf_viewer.formats.hlo.metadata import StackFrame
from ngtf_viewer.loaders.xla.cache_keys import CacheKey, key_causes
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule
from ngtf_viewer.loaders.xla.hlo.names import is_library_file, traced_name, users_frame, users_lines
from ngtf_viewer.loaders.xla.hlo.program_text import ProgramText, read_program
from ngtf_viewer.model import Compilation, Role, Shape, TensorSpec

# Two modules of one name may be one function compiled twice if they have this share of their ops in common.
_SAME_FUNCTION_SHARE = 0.6
# The modules that JAX makes of control flow outside `jit`.
_CONTROL_FLOW = ("jit_scan", "jit_while", "jit_cond")


@dataclass(eq=False)
class Version:
    """One compilation of a function: its module, and its cache key if the log has it."""

    module: CompiledModule
    key: CacheKey | None = None

    @property
    def compilation(self) -> Compilation:
        return Compilation(self.module.compile_ms, self.module.inputs)

    @property
    def recorded(self) -> CacheKey | None:
        """The key, if the hook wrote it."""
        return self.key if self.key and self.key.code else None

    @property
    def is_control_flow(self) -> bool:
        return self.module.name.partition(".")[0] in _CONTROL_FLOW

    @property
    def is_inner(self) -> bool:
        """Whether it is a lambda or an inner function, of which the same code may make many."""
        return any("<" in frame.function for frame in self.own_frames)

    @property
    def is_backward(self) -> bool:
        return any("transpose(" in name for name in self.op_names)

    @property
    def runs_users_code(self) -> bool:
        if self.recorded:
            return self.recorded.is_users
        # The user's body is called from the user's line, so it has a frame more than the loop has.
        return self.is_control_flow and len({frame.function for frame in self.own_frames}) > 1

    @property
    def variables(self) -> list[Shape]:
        """The shapes of its variables, if it is TensorFlow's."""
        if not traced_name(self.module.name):
            return []
        nodes = self.module.ops.nodes
        return [each.shape for each in self.module.inputs if nodes[each.name].role is Role.VARIABLE]

    @cached_property
    def program(self) -> ProgramText | None:
        return read_program(self.module.files)

    @cached_property
    def op_names(self) -> set[str]:
        """The ops' names without their numbers, which change when a function is traced again."""
        return {re.sub(r"[_#]\d+\b", "", node.name) for node in self.module.ops if node.role is Role.COMPUTE}

    @cached_property
    def own_frames(self) -> set[StackFrame]:
        """The places in the function's own code that made ops, where the module has call stacks."""
        stacks = self.program.stacks if self.program else set()
        if self.is_control_flow:
            return set(filter(None, map(users_frame, stacks)))
        name = self.module.function.strip("_")
        return {
            frame
            for stack in stacks
            for frame in stack
            if frame.function.rpartition(".")[2].strip("<>_") == name and not is_library_file(frame.file)
        }

    @property
    def source(self) -> str | None:
        """The user's line that made the call, or without the hook the function's first line with an op."""
        if self.recorded:
            return self.recorded.line
        first = min(self.own_frames, default=None)
        return users_lines((first,))[0] if first else None


def by_function(versions: Sequence[Version]) -> dict[str, list[Version]]:
    """Group compilations by function, in order.

    Different functions of one name get a suffix: their use in Keras, or a number.
    """
    uses = [_keras_use(each.module) for each in versions]
    has_several_uses = len(set(uses) - {None}) > 1
    variants: dict[str, list[list[Version]]] = {}
    for version, use in zip(versions, uses, strict=True):
        function = version.module.function
        known = variants.setdefault(f"{function} for {use}" if use and has_several_uses else function, [])
        own = next((each for each in known if any(_share_a_cache(one, version) for one in each)), None)
        own = own or next((each for each in known if _look_alike(each[0], version)), None)
        if own:
            own.append(version)
        else:
            known.append([version])
    return {
        name + (f"#{number + 1}" if number else ""): same
        for name, known in variants.items()
        for number, same in enumerate(each for group in known for each in _without_namesakes(group))
    }


def _without_namesakes(group: list[Version]) -> list[list[Version]]:
    """Split two different programs that share only a name and inputs into two functions."""
    if len(group) != 2 or _share_a_cache(*group) or any(each.recorded or each.own_frames for each in group):
        return [group]
    one, other = group
    is_other_program = one.program and other.program and not one.program.is_same(other.program)
    return [[one], [other]] if is_other_program and one.module.inputs == other.module.inputs else [group]


def _share_a_cache(one: Version, other: Version) -> bool:
    """Return whether the dump states that two modules are of the same function object."""
    if one.recorded and other.recorded:
        is_same_loop = not one.is_control_flow or one.recorded.code == other.recorded.code
        return is_same_loop and one.recorded.is_same_object(other.recorded)
    traced = traced_name(one.module.name)
    return bool(traced) and traced == traced_name(other.module.name)


def _look_alike(one: Version, other: Version) -> bool:
    """Return whether two modules are of the same code, which may have been made into a function twice."""
    shares_ops = len(one.op_names & other.op_names) >= _SAME_FUNCTION_SHARE * len(
        one.op_names | other.op_names
    )
    if (old := one.recorded) and (new := other.recorded):
        # One method of two models, whose weights differ in shape.
        has_other_owner = old.closure.get("self") != new.closure.get("self")
        captures_others = old.closure != new.closure and (old.arrays, old.nodes) == (new.arrays, new.nodes)
        if (has_other_owner or captures_others) and one.module.inputs != other.module.inputs:
            return False
        # What a factory makes for two purposes is called from two lines, and differs in more than identity.
        is_copy = old.closure == new.closure and len(key_causes(old, new)) == 1
        return shares_ops and old.code == new.code and (old.line == new.line or is_copy)
    if _is_transformed(one, other) or _have_other_variables(one, other):
        return False
    # A library's function has no frames, and reading the text of each such module would be slow.
    has_frames = one.module.python_functions and other.module.python_functions
    if not (has_frames and one.own_frames and other.own_frames):
        return shares_ops
    if one.is_control_flow:
        return shares_ops and one.own_frames == other.own_frames
    if one.own_frames.isdisjoint(other.own_frames):
        return False
    if one.is_inner:
        is_copy = bool(one.program and other.program and one.program.structure == other.program.structure)
        return is_copy or (shares_ops and one.module.inputs != other.module.inputs)
    # A static flag may change most ops, and leave some inputs unused.
    ours, theirs = ({each.name for each in version.module.inputs} for version in (one, other))
    return shares_ops or ours <= theirs or theirs <= ours


def _have_other_variables(one: Version, other: Version) -> bool:
    """Return whether two modules have as many variables but of other shapes, so are different models."""
    return len(one.variables) == len(other.variables) and one.variables != other.variables


def _is_transformed(one: Version, other: Version) -> bool:
    """Return whether two modules are of a function and its gradient, which share their name and lines."""
    traces = [traced_name(each.module.name) for each in (one, other)]
    if any(traces):
        # TensorFlow names them __inference_f, __forward_f and __backward_f.
        return len({str(each).lstrip("_").partition("_")[0] for each in traces}) > 1
    ours, theirs = one.module.inputs, other.module.inputs
    if one.is_backward != other.is_backward:
        return True
    # Under an eager `grad` or `vmap`, no input has a name.
    is_named = [any(map(has_own_name, each)) for each in (ours, theirs)]
    if any(is_named):
        return not all(is_named) and bool(ours and theirs)
    return len(ours) != len(theirs)


def has_own_name(spec: TensorSpec) -> bool:
    return not re.fullmatch(r"input \d+|(flat_)?args\[\d+\]", spec.name)


def _keras_use(module: CompiledModule) -> str | None:
    """Tell Keras's steps for training, evaluation and prediction apart. They share one name."""
    if module.function != "one_step_on_data":
        return None
    scopes = {name.partition("/")[0] for name in module.ops.nodes}
    return (
        "training"
        if "gradient_tape" in scopes
        else "evaluation"
        if "compile_loss" in scopes
        else "prediction"
    )
