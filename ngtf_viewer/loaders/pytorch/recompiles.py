"""What a function's frames were compiled again for. Frames that recompile together are one finding."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from zlib import crc32

from ngtf_viewer.formats.torch.guards import constant_in, plain_source
from ngtf_viewer.loaders.pytorch.breaks import users_line
from ngtf_viewer.loaders.pytorch.functions import Function
from ngtf_viewer.loaders.pytorch.ops import UsersGraph
from ngtf_viewer.loaders.pytorch.trace import Compile
from ngtf_viewer.model import Cause, CauseKind, Compilation, Shape
from ngtf_viewer.words import UniqueNames, shorten

_MISMATCH = re.compile(
    r"tensor '(.*)' (size|stride|dtype|rank|requires_grad|dispatch key set) mismatch"
    r"(?: at index (\d{1,2}))?\. expected (.*?)(?:, actual (.*?))?(?:\. Guard failed.*)?"
)
_EQUALS = re.compile(r"([A-Za-z_][\w.\[\]'\"]*) == (.*)")
_CHECK = re.compile(r"(?:___check_(obj|type)_id|(len))\((.*?)(?:, \d+\)|\) [!=]= \d+).*")
_SIZE = re.compile(r"([A-Za-z_][\w.\[\]']*)\.size\(\)\[(\d)\]")
_MARK = "mark that size with torch._dynamo.mark_dynamic, or pad the inputs"
_DYNAMIC = f"pass dynamic=True to torch.compile or {_MARK}"
_UNBREAK = "remove the graph break, without which this code is not compiled by itself"
_BEFORE_BREAK = "an intermediate result"
_OF_ONE = "expected once, since a size of 0 or 1 always gets a graph of its own"
_PAD = "pad the inputs to a few fixed shapes, since an op or dynamic=False fixes that size"
_STATES = {
    "grad_mode": "gradients were switched on or off",
    "autocast": "autocast was switched on or off",
    "num_threads": "the number of threads changed",
}
_EXPECTED = "expected once between training and evaluation; otherwise keep it the same in every call"
_OTHER_WEIGHTS = Cause(
    CauseKind.SHAPE,
    subject="it ran for modules whose weights differ in shape",
    remedy="expected once for each size of module; compile the parts of one model whole, "
    "and for many models raise torch._dynamo.config.recompile_limit",
)
_GUARD_WIDTH = 120
# Numbers, short words, and tuples of those.
_PLAIN_VALUE = re.compile(r"(?=.{1,80}$)(?:[^'\"]|'[\w.-]{0,16}')*")


def repeated(
    function: Function, graphs: Mapping[Compile, UsersGraph], names: UniqueNames, ids: Sequence[str]
) -> dict[str, list[Compilation]]:
    """Return the compilations by their function's name. `ids` has the graph of each version."""
    sizes = {each: len(graphs[each].ops) for each in function.compiles}
    frames: dict[object, list[tuple[int, Compile]]] = {}
    for number, version in enumerate(function.versions):
        for each in version:
            frames.setdefault(each.frame, []).append((number, each))
    refused = {each.frame: each for each in function.refused}
    groups: list[list[list[tuple[int, Compile]]]] = []
    # The frame that was compiled most often leads, and of those the largest.
    for own in sorted(frames.values(), key=lambda own: (-len(own), -sizes[own[0][1]])):
        if len(own) > 1 or own[0][1].frame in refused:
            rounds = Counter(number for number, _ in own)
            with_it = next((each for each in groups if _goes_along(rounds, each[0])), None)
            groups += [] if with_it else [[own]]
            (with_it or []).append(own)
    found = {}
    for group in groups:
        lead = max((own for own in group if len(own) == len(group[0])), key=lambda own: sizes[own[0][1]])
        has_given_up = any(own[0][1].frame in refused for own in group)
        made = zip(lead, _compilations(lead, group, graphs, has_given_up), strict=True)
        name = names.claim(function.name_of(lead[0][1]))
        found[name] = [each._replace(graph=ids[number]) for (number, _), each in made]
    return found


def _goes_along(rounds: Counter[int], lead: list[tuple[int, Compile]]) -> bool:
    """Whether a frame was recompiled in the same calls as the lead, and so shares its cause.

    A frame that is compiled for several modules within one call has a cause of its own.
    """
    leads = Counter(number for number, _ in lead)
    return rounds == leads or (rounds <= leads and max(leads.values()) == 1)


def _compilations(
    lead: list[tuple[int, Compile]],
    group: list[list[tuple[int, Compile]]],
    graphs: Mapping[Compile, UsersGraph],
    has_given_up: bool,
) -> list[Compilation]:
    found: list[Compilation] = []
    seen: set[tuple[CauseKind, str | None, str]] = set()
    earlier_weights: list[dict[str, object]] = []
    for at, (number, compile) in enumerate(lead):
        along = [own[at][1] if len(own) == len(lead) else dict(own).get(number) for own in group]
        causes = [_cause(each, compile) for each in compile.failed_guards] if at else []
        if lead[0][1].symbols:
            # Sizes were open from the start. One that equals another, such as a weight's, is tied to it.
            causes = [each._replace(remedy=_MARK) if each.remedy == _DYNAMIC else each for each in causes]
        # It differs from older compilations in all that has changed since, so what is new is the cause.
        fresh = [each for each in causes if (each.kind, each.input, each.subject) not in seen]
        chosen = tuple((fresh or causes)[:1])
        seen.update((each.kind, each.input, each.subject) for each in causes)
        # Only the first guard that fails is logged, and a weight's is checked late.
        weights = _weight_sizes(graphs[compile])
        is_alike = (each.keys() == weights.keys() and each != weights for each in earlier_weights)
        chosen = (_OTHER_WEIGHTS,) if at and all(is_alike) else chosen
        earlier_weights.append(weights)
        # It ran for another module, or the inputs were as before and only a result at the break differed.
        is_again = compile.is_in_same_call and at and number == lead[at - 1][0]
        is_of_result = any(each.input == _BEFORE_BREAK for each in chosen)
        if is_again or (is_of_result and all(each.is_resumed for each in along if each)):
            chosen = tuple(each._replace(remedy=_UNBREAK) for each in chosen)
        line = users_line(compile.stack)
        found.append(
            Compilation(
                1000 * sum(each.seconds for each in along if each) or None,
                causes=chosen,
                source=str(line) if line else None,
                is_last_allowed=has_given_up and at == len(lead) - 1,
            )
        )
    return found


def _weight_sizes(graph: UsersGraph) -> dict[str, object]:
    return {name: value.sizes for name in graph.weights if (value := graph.inputs[name].value)}


def _cause(guard: str, compile: Compile) -> Cause:
    guard = plain_source(guard)
    if found := _MISMATCH.fullmatch(guard):
        cause = _of_tensor(
            _short(found[1]), found[2], found[3], [each for each in found.groups()[3:] if each]
        )
        # Dynamo leaves a size open once it has changed, unless an op or a setting fixes it.
        is_fixed = cause.remedy == _DYNAMIC and not _has_open_sizes(compile)
        return cause._replace(remedy=_PAD) if is_fixed else cause
    if guard.startswith("GLOBAL_STATE"):
        changed = guard.partition(":")[2].split()
        words = next((_STATES[key] for key in _STATES if any(key in each for each in changed)), None)
        return Cause(
            CauseKind.GUARD,
            subject=words or f"PyTorch's setting {' '.join(changed)} changed",
            remedy=_EXPECTED,
        )
    if found := _CHECK.fullmatch(guard):
        name = _short(found[3])
        if name.endswith(".training"):
            return _of_mode(name)
        words = {"obj": "was another object", "type": "was of another type"}.get(
            found[1], "had another length"
        )
        return Cause(
            CauseKind.GUARD, name, subject=f"{name} {words}", remedy=f"keep {name} the same in every call"
        )
    if (found := _EQUALS.fullmatch(guard)) and "size()" not in found[2]:
        return _of_constant(found[1], found[2], compile)
    if found := _SIZE.search(guard):
        subject = f"{_short(found[1])} had a size that broke `{shorten(guard, _GUARD_WIDTH)}`"
        remedy = "keep that size within one range, above 1, or pad the inputs to a few fixed shapes"
        return Cause(CauseKind.SHAPE, _short(found[1]), subject=subject, remedy=remedy)
    return Cause(CauseKind.GUARD, subject=f"the guard `{shorten(guard, _GUARD_WIDTH)}` failed")


def _has_open_sizes(compile: Compile) -> bool:
    return "Sym(" in compile.graph or not compile.graph


def _short(name: str) -> str:
    name = re.sub(r"^kwargs\['(\w+)'\]", r"\1", name)
    return re.sub(r"^_*stack\d+(?:\[\d+\])*", _BEFORE_BREAK, name)


def _of_tensor(name: str, aspect: str, index: str | None, values: Sequence[str]) -> Cause:
    if aspect == "size" and index and all(each.isdecimal() for each in values):
        shapes = tuple(Shape((*[-1] * int(index), int(each[:18]))) for each in values)
        is_weight = name.startswith("self.")
        remedy = "compile the whole model, since a weight's shape is never dynamic" if is_weight else _DYNAMIC
        remedy = _OF_ONE if values[1:] in (["0"], ["1"]) and not is_weight else remedy
        return Cause(CauseKind.SHAPE, name, shapes, remedy=remedy)
    if aspect == "dtype":
        return Cause(CauseKind.DTYPE, name, tuple(values))
    if aspect == "rank":
        return Cause(
            CauseKind.SHAPE, name, tuple(values), "the number of dimensions", remedy=f"give {name} one rank"
        )
    subject, remedy = {
        "requires_grad": (
            f"{name} needed a gradient in some calls only",
            f"expected once if both cases are needed; otherwise keep requires_grad of {name} the same",
        ),
        "dispatch key set": (
            f"{name} was on another device, or under another mode such as autocast",
            f"make {name} the same way in every call",
        ),
    }.get(aspect, (f"{name} had another layout in memory", f"call .contiguous() on {name} first"))
    return Cause(CauseKind.GUARD, name, subject=subject, remedy=remedy)


def _of_mode(name: str) -> Cause:
    return Cause(
        CauseKind.GUARD, name, subject="the model changed between train() and eval()", remedy=_EXPECTED
    )


def _of_constant(name: str, old: str, compile: Compile) -> Cause:
    if name.endswith(".training"):
        return _of_mode(name)
    new = constant_in(compile.guards, name)
    # A report is shared, so a text such as a prompt is only told apart from others.
    shown = (
        e if _PLAIN_VALUE.fullmatch(e) else f"<text #{crc32(e.encode()) % 10_000}>" for e in (old, new) if e
    )
    name, subject = _short(name), "the value" if new else "the earlier value"
    if name.startswith(_BEFORE_BREAK):
        remedy = _UNBREAK
    elif old in ("True", "False"):
        remedy = f"expected once for each value of {name}"
    elif re.fullmatch(r"[-\d.e]+", old):
        remedy = f"make {name} a tensor unless it is an index or a condition, or keep it to a few values"
    else:
        remedy = f"test {name} outside the compiled function, or keep it to a few values"
    return Cause(CauseKind.GUARD, name, tuple(dict.fromkeys(shown)), subject, remedy=remedy)
