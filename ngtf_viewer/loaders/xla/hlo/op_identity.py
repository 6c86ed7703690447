"""Tells a module's ops apart. JAX gives many ops one `op_name`, so an op is that name and its call stack."""

import re
from collections.abc import Iterable, Mapping

from ngtf_viewer.formats.hlo.metadata import Metadata, Stack
from ngtf_viewer.loaders.xla.hlo.names import is_jax_path, users_lines
from ngtf_viewer.loaders.xla.hlo.random_calls import RandomCalls

_INSTRUCTION_NAME = re.compile(r"[a-z][a-z-]*\.\d+")


def _is_made_up(metadata: Metadata) -> bool:
    """Return whether an op name is only an instruction's name, like `broadcast.12` from the partitioner."""
    return not metadata.stack and not metadata.op_type and bool(_INSTRUCTION_NAME.fullmatch(metadata.op_name))


class OpIdentities:
    """Hands out node names: the first op of a name gets that name, and later ones `NAME#2` and so on."""

    def __init__(self, in_kernels: Iterable[Metadata]) -> None:
        # Stacks are numbered, since few are shared by many ops and hashing them is slow.
        self._numbers: dict[Stack, int] = {(): 0}
        self._numbers_by_id: dict[int, tuple[int, Stack]] = {}
        self._joined: dict[tuple[int, int], Stack] = {}
        self._names: dict[tuple[str, int], str] = {}
        self._namesakes: dict[str, dict[str, Metadata]] = {}
        self.random_calls = RandomCalls()
        self._in_kernels = {
            self._key(each.op_name, each.stack): each for each in in_kernels if not _is_made_up(each)
        }
        self.op_names_in_kernels = {op_name for op_name, _ in self._in_kernels}

    def joined(self, inner: Stack, outer: Stack) -> Stack:
        """Return the stack that XLA gives an op when it inlines the call around it."""
        if not inner or not outer:
            return inner or outer
        key = self._number(inner), self._number(outer)
        return self._joined.get(key) or self._joined.setdefault(key, inner + outer)

    def of_original(self, op_name: str, own: Metadata, caller: Stack) -> tuple[str, Metadata]:
        """Name an op of the unoptimised module. Versions of XLA differ in the stack that they leave it."""
        stacks = [self.joined(own.stack, caller), own.stack, caller] if caller else [own.stack]
        stack = next((each for each in stacks if self._key(op_name, each) in self._in_kernels), stacks[0])
        metadata = Metadata(op_name, own.op_type, stack)
        return self._claim(metadata), metadata

    def of_kernels(self) -> Mapping[str, Metadata]:
        """Name the ops in the kernels. Call it after `of_original`, so that numbers follow the program."""
        written = set(self._names.values())
        for key, metadata in self._in_kernels.items():
            if key not in self._names:
                # A pass may drop or cut a stack, which still identifies the op if only one fits.
                stack = self.random_calls.stack_of(metadata)
                fitting = [
                    name
                    for name, each in self._namesakes.get(metadata.op_name, {}).items()
                    for start in [stack[:1] if name in written else stack]
                    if self.random_calls.stack_of(each)[: len(start)] == start
                ]
                self._names[key] = fitting[0] if len(fitting) == 1 else self._claim(metadata)
        return {self._names[key]: metadata for key, metadata in self._in_kernels.items()}

    def calling_lines(self) -> dict[str, tuple[str, ...]]:
        return {
            name: users_lines(self.random_calls.stack_of(each))
            for ops in self._namesakes.values()
            for name, each in ops.items()
        }

    def stack_of(self, metadata: Metadata) -> Stack:
        """Return an instruction's stack, or its op's if it has lost its own."""
        op = self._namesakes.get(metadata.op_name, {}).get(self.name_of(metadata), metadata)
        return self.random_calls.stack_of(metadata if metadata.stack else op)

    def name_of(self, metadata: Metadata) -> str:
        name = self._names.get(self._key(metadata.op_name, metadata.stack))
        return name or ("" if _is_made_up(metadata) else metadata.op_name)

    def _claim(self, metadata: Metadata) -> str:
        key = self._key(metadata.op_name, metadata.stack)
        if key not in self._names:
            namesakes = self._namesakes.setdefault(metadata.op_name, {})
            self._names[key] = metadata.op_name + (f"#{len(namesakes) + 1}" if namesakes else "")
            namesakes[self._names[key]] = metadata
        return self._names[key]

    def _key(self, op_name: str, stack: Stack) -> tuple[str, int]:
        """Return an op's identity: its name and, for JAX, its stack. TensorFlow's names are unique."""
        return op_name, self._number(stack) if stack and is_jax_path(op_name) else 0

    def _number(self, stack: Stack) -> int:
        if id(stack) not in self._numbers_by_id:
            # Inlining repeats frames. The stack is stored so that its id is not reused.
            number = self._numbers.setdefault(tuple(dict.fromkeys(stack)), len(self._numbers))
            self._numbers_by_id[id(stack)] = number, stack
        return self._numbers_by_id[id(stack)][0]
