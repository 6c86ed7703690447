"""Works out why each module of a function was compiled: from its cache key, or else from its text."""

from collections.abc import Sequence

from ngtf_viewer import limits
from ngtf_viewer.loaders.xla.cache_keys import key_causes, weak_type_cause
from ngtf_viewer.loaders.xla.hlo.functions import Version, has_own_name
from ngtf_viewer.loaders.xla.hlo.names import traced_name
from ngtf_viewer.model import Cause, CauseKind, Compilation, input_causes
from ngtf_viewer.words import shorten

# A weak type or a committed array makes a second identical module, but hardly a third.
_FEWEST_IDENTICAL = 3
_IDENTICAL = Cause(
    CauseKind.UNKNOWN,
    subject="the programs are identical, as when a function or a static object is made anew",
)
_OTHER_PROGRAM = Cause(CauseKind.UNKNOWN, subject="the same inputs gave different programs")
_SAME_KEY = Cause(
    CauseKind.UNKNOWN,
    subject="the function and its arguments were the same, so a setting or the cache changed",
)
_MADE_ANEW = Cause(CauseKind.NEW_FUNCTION, is_inferred=True)
_IT_OR_AN_ARGUMENT_MADE_ANEW = _MADE_ANEW._replace(
    subject="the function, or a static argument such as a lambda,",
    remedy="make the function and its static arguments once, outside the loop, and reuse them",
)
_SOME_CONSTANT = Cause(CauseKind.UNKNOWN, subject="a constant in it")
_PYTHON_VALUE = Cause(CauseKind.STATIC_ARGUMENT, subject="a Python value compiled into it", is_inferred=True)
# XLA's cache key for one of TensorFlow's graphs has only the inputs' shapes, and the values of these.
_CONSTANT_INPUT = Cause(
    CauseKind.STATIC_ARGUMENT,
    subject="an input that XLA needs as a constant, such as a size, changed",
    remedy="round that input to a few values, or mask instead of resizing",
)
_JIT_THE_CALLER = "jit the function that calls it, once and outside your loop"


def compilations_of(versions: Sequence[Version]) -> list[Compilation]:
    """Give each compilation of one function its differences from the most similar earlier one."""
    if len(versions) == 1:
        return [versions[0].compilation]
    causes: list[list[Cause]] = [[]]
    for position, version in enumerate(versions[1:], 1):
        earlier = versions[max(0, position - limits.MAX_COMPARED_COMPILATIONS) : position]
        causes.append(min((_causes(each, version) for each in reversed(earlier)), key=_distance))
    if all(each == [_IDENTICAL] for each in causes[1:]) and _are_made_anew(versions):
        cause = _MADE_ANEW if versions[0].is_control_flow else _IT_OR_AN_ARGUMENT_MADE_ANEW
        causes[1:] = [[cause] for _ in causes[1:]]
    return [
        version.compilation._replace(
            causes=tuple(_with_remedy(each, version) for each in own), source=version.source
        )
        for version, own in zip(versions, causes, strict=True)
    ]


def _distance(causes: Sequence[Cause]) -> tuple[bool, bool, int]:
    """Sort key for the closest earlier compilation: same function object, specific causes, fewest causes."""
    is_new = any(each.kind is CauseKind.NEW_FUNCTION for each in causes)
    return is_new, causes in ([_OTHER_PROGRAM], [_SAME_KEY]), len(causes)


def _are_made_anew(versions: Sequence[Version]) -> bool:
    """Return whether a new function is the likely cause of modules that are all identical."""
    if traced_name(versions[0].module.name):
        return False  # TensorFlow as often traces again for a new Python object among the arguments.
    if not versions[0].is_inner and any("." in frame.function for frame in versions[0].own_frames):
        return False  # A jitted method's `self` is usually static, and may be the new object.
    has_logged_types = all(each.key for each in versions)
    return has_logged_types or versions[0].is_control_flow or len(versions) >= _FEWEST_IDENTICAL


def _causes(old: Version, new: Version) -> list[Cause]:
    if not (old.recorded and new.recorded) or old.recorded is new.recorded:
        return _logged_causes(old, new, _input_causes(old, new)) or [_program_cause(old, new)]
    found = key_causes(old.recorded, new.recorded)
    in_modules = _input_causes(old, new)
    shapes = [each for each in in_modules if each.kind is CauseKind.SHAPE]
    arrays = [*old.recorded.arrays.values(), *new.recorded.arrays.values()]
    if shapes and any(-1 in (each.shape.dims or ()) for each in arrays):
        # TensorFlow traced for any size, and only the modules have the real ones.
        found = shapes + [each for each in found if each.kind is not CauseKind.SHAPE]
    if not found and new.is_control_flow and _program_cause(old, new) == _IDENTICAL:
        return [_MADE_ANEW]  # `lax.map` wraps the user's function in a new one for each call.
    return found or in_modules or [_SAME_KEY]


def _with_remedy(cause: Cause, version: Version) -> Cause:
    is_new_body = cause.kind is CauseKind.NEW_FUNCTION and version.is_control_flow
    return cause._replace(remedy=_JIT_THE_CALLER) if is_new_body else cause


def _input_causes(old: Version, new: Version) -> list[Cause]:
    """Compare the modules' inputs. JAX leaves out those that are unused, so its inputs pair by name."""
    earlier, later = old.module.inputs, new.module.inputs
    if traced_name(new.module.name) or not all(map(has_own_name, earlier + later)):
        if len(earlier) == len(later):
            return input_causes(earlier, later)
        return [Cause(CauseKind.UNKNOWN, None, (str(len(earlier)), str(len(later))), "the number of inputs")]
    ours, theirs = ({each.name: each for each in inputs} for inputs in (earlier, later))
    shared = [name for name in ours if name in theirs]
    found = input_causes([ours[name] for name in shared], [theirs[name] for name in shared])
    if odd := [name for name in ours | theirs if (name in ours) != (name in theirs)]:
        found.append(Cause(CauseKind.UNKNOWN, odd[0], subject=f"only some compilations use {odd[0]}"))
    return found


def _logged_causes(old: Version, new: Version, found: list[Cause]) -> list[Cause]:
    """Add what JAX's own log shows."""
    one, other, inputs = old.key, new.key, new.module.inputs
    if not one or not other or one.shardings is None or other.shardings is None:
        return found
    if any(each.kind is CauseKind.UNKNOWN for each in found):
        return found
    if len(one.weak_types) == len(other.weak_types) == len(inputs):
        retyped = {each.input for each in found if each.kind is CauseKind.DTYPE}
        for spec, was_weak, is_weak in zip(inputs, one.weak_types, other.weak_types, strict=True):
            if was_weak != is_weak and spec.name not in retyped:
                found.append(weak_type_cause(spec.name, spec.dtype, was_weak))
    if one.shardings != other.shardings:
        found.append(Cause(CauseKind.UNKNOWN, subject="the sharding of its inputs changed"))
    return found


def _program_cause(old: Version, new: Version) -> Cause:
    """Compare two modules that have the same inputs."""
    if not old.program or not new.program:
        return Cause(CauseKind.UNKNOWN)
    has_same_structure = old.program.structure == new.program.structure
    pairs = zip(old.program.constants, new.program.constants, strict=False) if has_same_structure else ()
    values = tuple(shorten(each, 40) for each in next((pair for pair in pairs if pair[0] != pair[1]), ()))
    if has_same_structure and not values:
        return _IDENTICAL
    if (traced := traced_name(new.module.name)) and traced == traced_name(old.module.name):
        return _CONSTANT_INPUT
    if not values:
        return _OTHER_PROGRAM
    # A lambda or an inner function may as well have been made again around another value.
    return (_SOME_CONSTANT if new.is_control_flow or new.is_inner else _PYTHON_VALUE)._replace(values=values)
