"""Finds the true stack of an op in JAX's random generator.

JAX traces the generator once, so the innermost frames of each later call are those of the first.
"""

from ngtf_viewer.formats.hlo.metadata import Metadata, Stack
from ngtf_viewer.loaders.xla.hlo.names import RANDOM_GENERATOR


class RandomCalls:
    def __init__(self) -> None:
        self._stale: list[Stack] = []
        # By a call's name and its stack as written, its true stack.
        self._calls: dict[str, dict[Stack, Stack]] = {}

    def note(self, op_name: str, own: Stack, caller: Stack) -> None:
        """Record the true stack of a call to the random generator. The first call has its frames twice."""
        found = RANDOM_GENERATOR.search(op_name)
        if not found or found.end() < len(op_name):
            return
        doubled = (own[:size] for size in range(len(own) // 2, 0, -1) if own[:size] == own[size : 2 * size])
        self._stale += [each for each in doubled if each not in self._stale]
        size = max((len(each) for each in self._stale if own[: len(each)] == each), default=0)
        self._calls.setdefault(op_name, {})[own + caller] = own[size:] + caller

    def stack_of(self, op: Metadata) -> Stack:
        found = self._calls and RANDOM_GENERATOR.search(op.op_name)
        calls = self._calls.get(op.op_name[: found.end()], {}) if found else {}
        fitting = [each for each in calls if op.stack[len(op.stack) - len(each) :] == each]
        return calls[max(fitting, key=len)] if fitting else op.stack
