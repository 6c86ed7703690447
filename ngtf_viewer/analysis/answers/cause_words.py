"""Words for the causes of recompiles, and the remedy for each."""

from collections.abc import Sequence

from ngtf_viewer.model import Cause, CauseKind, Shape
from ngtf_viewer.words import shorten, some

_MOST_VALUES = 8
_NAME_WIDTH = 40
_NOT_SHOWN = "the dump does not show why"


def detail(cause: Cause) -> str:
    """Describe a cause's values, as in "dimension 0 was 2, 4, 8"."""
    dimension, values = _varying(cause)
    listed = ", ".join(values)
    if cause.kind is CauseKind.NEW_FUNCTION or not values:
        return _clause(cause, "", len(values))
    if cause.kind is CauseKind.UNKNOWN:
        return f"{cause.subject} was {listed}"
    return listed if dimension is None else f"dimension {dimension} was {listed}"


def clauses(causes: Sequence[Cause], most_values: int = _MOST_VALUES) -> list[str]:
    """Return a clause for each cause. Inputs that changed alike share one."""
    alike: dict[tuple[object, ...], list[Cause]] = {}
    for cause in causes:
        dimension, values = _varying(cause)
        alike.setdefault((cause.kind, cause.subject, dimension, *values), []).append(cause)
    return [
        _clause(same[0], _names([each.input for each in same if each.input]), most_values)
        for same in alike.values()
    ]


def _names(inputs: Sequence[str]) -> str:
    most = 3 if sum(map(len, inputs[:3])) <= _NAME_WIDTH else 1
    return some(inputs, most, lambda name: shorten(name, _NAME_WIDTH))


def _clause(cause: Cause, names: str, most_values: int) -> str:
    dimension, values = _varying(cause)
    listed = some(values, most_values)
    if cause.kind is CauseKind.NEW_FUNCTION:
        if cause.is_inferred:
            return f"{cause.subject or 'the function'} was made anew (inferred from identical programs)"
        return "the function was made anew" + (f", with {cause.subject} = {listed}" if values else "")
    if not values:
        return cause.subject or _NOT_SHOWN
    if cause.subject:
        subject = f"{cause.subject} of {names}" if names else cause.subject
    elif cause.kind is CauseKind.STATIC_ARGUMENT:
        subject = f"its static argument {names}"
    elif cause.kind is CauseKind.SHAPE:
        subject = f"the shape of {names}" if dimension is None else f"dimension {dimension} of {names}"
    else:
        subject = f"the type of {names}"
    if cause.kind is CauseKind.UNKNOWN and len(values) == 2:
        listed = ", then ".join(values)  # Such values may hold commas.
    return f"{subject} was {listed}" + (" (inferred)" if cause.is_inferred else "")


def _varying(cause: Cause) -> tuple[int | None, list[str]]:
    """Return the values as text. Of shapes that differ in one dimension, return that and its sizes."""
    shapes = [each.dims or () for each in cause.values if isinstance(each, Shape)]
    if shapes and len(set(map(len, shapes))) == 1:
        varying = [n for n, sizes in enumerate(zip(*shapes, strict=True)) if len(set(sizes)) > 1]
        if len(varying) == 1:
            return varying[0], [str(Shape((dims[varying[0]],))) for dims in shapes]
    return None, list(map(str, cause.values))


def remedy_for(cause: Cause) -> str | None:
    """Return an imperative clause, or None for a cause that is unknown."""
    if cause.remedy:
        return cause.remedy
    name = shorten(cause.input, _NAME_WIDTH) if cause.input else "that value"
    if cause.kind is CauseKind.STATIC_ARGUMENT:
        return _static_remedy(name, list(map(str, cause.values)))
    if cause.kind is CauseKind.NEW_FUNCTION:
        then = f"pass {cause.subject} as an argument" if cause.values else "reuse it"
        return f"make and compile the function once, outside the loop, and {then}"
    return {
        CauseKind.SHAPE: "pad or bucket the inputs to a few fixed shapes",
        CauseKind.DTYPE: f"cast {name} to one type before the call",
        CauseKind.WEAK_TYPE: f"give {name} an explicit dtype from the first call on",
        CauseKind.GUARD: "keep what that guard checks the same in every call",
    }.get(cause.kind)


def _static_remedy(name: str, values: Sequence[str]) -> str:
    if all(map(_is_number, values)):
        return f"pass {name} as an array, or if it sets a size, round it to a few values"
    # Objects of one class that have only a serial number, as in "<Config #3>", are compared by identity.
    classes = {each.partition(" #")[0] for each in values}
    if len(classes) == 1 and all(" #" in each for each in values) and classes.isdisjoint(("<str", "<bytes")):
        return f"make {name} once, and pass the same object in every call"
    return f"keep {name} to as few values as you need, since each is compiled once"


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
