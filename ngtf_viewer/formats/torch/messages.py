"""Reads Dynamo's accounts of a graph break, and of the guards that failed."""

import json
import re
from contextlib import suppress
from typing import Literal, NamedTuple

from ngtf_viewer.formats.torch.fx_text import Site

_PLACE = re.compile(r"Graph break in user code at (.*):(\d{1,9})")
_FRAME = re.compile(r'File "([^"]+)", line (\d{1,9}), in (\S+)(?:\n +(?!File ")(.*))?')
_STACK = re.compile(r"User code traceback:|following user code:|from user code:")
# What comes before the reason, which is in the line above its explanation.
_EXPLAINED = re.compile(
    r"(?:Reason: |^)(\S.*?)\n(?: +Higher Order Operator: .*\n)? +Explanation: (.*)", re.MULTILINE
)
_OLD_REASON = re.compile(r"Reason: (?:Unsupported: )?(.*)")
_HINT = re.compile(r"^ +Hint: (.*)", re.MULTILINE)
_END_OF_REASON = re.compile(r"Developer debug context|\*\*\* While handling|User code traceback")
_WHOLLY_EAGER = re.compile(r"Skipping the (?:function|frame) and falling back|will skip tracing the frame")
_ENTRY = re.compile(r"^(?:- )?!?[\d/]+: ", re.MULTILINE)

Eager = Literal["all", "rest"] | None


class BreakMessage(NamedTuple):
    reason: str
    explanation: str = ""
    hints: tuple[str, ...] = ()
    # The calls that led there, outermost first. Dynamo leaves out one that has the same name as the next.
    stack: tuple[Site, ...] = ()
    # How much of the function that was being compiled runs eagerly from now on.
    eager: Eager = None
    is_in_loop: bool = False


def stack_in(text: str) -> tuple[Site, ...]:
    """Return the user's calls that a message ends with."""
    frames = _FRAME.findall(_STACK.split(text)[-1]) if _STACK.search(text) else []
    return tuple(Site(path, int(line), function, code) for path, line, function, code in frames)


def parse_break(text: str) -> BreakMessage:
    """Parse the message of a graph break, or the error of a compilation that failed."""
    text = text.partition("\nTraceback (most recent call last):")[0]
    stack = list(stack_in(text))
    if (place := _PLACE.match(text)) and (not stack or stack[-1][:2] != (place[1], int(place[2]))):
        stack.append(Site(place[1], int(place[2])))
    own = _END_OF_REASON.split(text)[0]
    if found := _EXPLAINED.search(own):
        reason, explanation = found[1].rpartition("Reason: ")[2], found[2]
    else:
        old = _OLD_REASON.search(own)
        reason, explanation = old[1] if old else " ".join(own.strip().split("\n")[:2]), ""
    eager: Eager = "all" if _WHOLLY_EAGER.search(text) else "rest" if "skipping the rest" in text else None
    hints = tuple(_HINT.findall(own))
    return BreakMessage(reason.strip(), explanation.strip(), hints, tuple(stack), eager, "in loop" in text)


def failed_guards(text: str) -> list[str]:
    """Return the guard that failed for each earlier compilation, the one that ran last first."""
    with suppress(ValueError, TypeError, RecursionError):
        text = "\n".join(json.loads(text))
    entries = _ENTRY.split(text)
    firsts = (each.strip().partition("\n")[0] for each in entries[1:] or text.split("\n"))
    return [re.split(r"\s+# ", each)[0].strip() for each in firsts if each]
