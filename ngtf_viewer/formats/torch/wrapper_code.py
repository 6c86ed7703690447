"""Parses the Python that Inductor writes around its kernels: their calls, and the buffers between those."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ngtf_viewer.formats.torch.fx_text import item_number
from ngtf_viewer.formats.torch.kernel_source import Use, parameter_uses
from ngtf_viewer.formats.torch.sizes import Value, split_list

_DEFINITION = re.compile(r"^(\w+) = async_compile\.(\w+)\(", re.MULTILINE)
_FUNCTION = re.compile(r"^[ \t]*def (\w+)\((?:self, )?args\):\n", re.MULTILINE)
_STATEMENT = re.compile(r"(?:(\w+) = )?([A-Za-z_][\w.]*)(\((.*)\)|\[\d+\])?(?:;.*|\s+#.*)?")
_VIEW = r"reinterpret_tensor\((\w+), \((.*?)\), \((.*?)\), ([^,)]*)"
_TENSOR = re.compile(rf"(out=)?(?:{_VIEW}|(?<![\w.'])([A-Za-z_]\w*)\b(?!=))")
_ALLOCATION = re.compile(r"\((.*?)\), \((.*?)\), .*?torch\.(\w+)")
_POOLED = re.compile(r"torch\.(\w+), \((.*?)\), \((.*?)\)$")
_CONSTANT = re.compile(r"^(\w+) = None  # device\(.*?\) torch\.(\w+) \((.*?)\)", re.MULTILINE)
_HANDLE = "# [Provenance debug handles] "
_AOT_ID = re.compile(r"# AOT ID: \['(\d+)_(\w+)'")
_LIBRARIES = ("extern_kernels.", "aten.", "torch.ops.", "inductor_ops.", "_quantized.")

# The call that wrote a buffer, by its position, or the name of one of the graph's inputs.
Maker = int | str


class Argument(NamedTuple):
    """A tensor at the time of a call. It has several makers if they each wrote a part."""

    makers: tuple[Maker, ...]
    # None for the result of a library call that allocates it.
    value: Value | None
    # Tells apart the tensors that one call wrote. Views of one tensor share it.
    number: int = 0
    # The library call that allocated its memory, and which of that call's results it was.
    allocation: tuple[int, int] | None = None
    # Where a view starts. It tells apart a query, a key and a value that are parts of one tensor.
    offset: str = "0"


@dataclass
class Call:
    # A generated kernel's name, or a library's function as in "aten::addmm".
    name: str
    # For a generated kernel, "cpp" or "triton".
    language: str | None
    # Its key in the provenance.
    handle: str | None
    # Whether it is in a branch or a loop, which runs an unknown number of times.
    is_nested: bool
    reads: list[Argument] = field(default_factory=list)
    # The constants that it reads too, such as frozen weights, by name.
    constants: dict[str, Value] = field(default_factory=dict)
    # The tensors that it is given to write, as they were before.
    writes: list[Argument] = field(default_factory=list)
    # Those of them that hold a value already, of which it may change only a part, as `x[n] = y` does.
    amends: list[Argument] = field(default_factory=list)
    # The graph's inputs that it changes.
    updates: list[str] = field(default_factory=list)

    @property
    def needs(self) -> list[Argument]:
        return self.reads + self.amends


@dataclass
class Code:
    calls: list[Call] = field(default_factory=list)
    # What it returns, in the order of the graph's outputs. None if the text does not get so far.
    results: list[Argument | None] | None = None


class _Buffer(NamedTuple):
    # Views of one buffer share this list. Each maker has the tensor's number among those that it wrote.
    writes: list[tuple[Maker, int]]
    value: Value | None
    # Whether it is a part of a larger buffer, as the inputs of a concatenation are.
    is_part: bool = False
    allocation: tuple[int, int] | None = None
    offset: str = "0"
    # The writes from before its memory was reused.
    left_over: tuple[tuple[Maker, int], ...] = ()

    @property
    def argument(self) -> Argument:
        makers = tuple(maker for maker, _ in self.writes)
        return Argument(makers, self.value, self.writes[-1][1] if makers else 0, self.allocation, self.offset)


def aot_id(text: str) -> tuple[str, str] | None:
    """Return the number that a forward graph shares with its backward one, and which of them this is."""
    found = _AOT_ID.search(text, 0, 1000)
    return (found[1], found[2]) if found else None


def parse_code(text: str, inputs: Mapping[str, Value | None]) -> Code:
    reader = _Reader(text, inputs)
    # Kernels' sources are in triple quotes.
    pieces = _FUNCTION.split("".join(text.split("'''")[::2]))
    for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
        reader.read_function(name, body)
    return reader.code


class _Reader:
    def __init__(self, text: str, inputs: Mapping[str, Value | None]) -> None:
        self.code = Code()
        self._inputs = inputs
        self._buffers = {name: _Buffer([(name, 0)], value) for name, value in inputs.items()}
        # A packed weight has strides of 0, but no value is repeated.
        self._constants = {
            name: Value(dtype, split_list(sizes)) for name, dtype, sizes in _CONSTANT.findall(text)
        }
        self._buffers |= {name: _Buffer([(name, 0)], value) for name, value in self._constants.items()}
        # Each generated kernel's language, and what it does with each of its parameters.
        self._kernels: dict[str, tuple[str, list[Use]]] = {}
        definitions = list(_DEFINITION.finditer(text))
        for found, end in zip(definitions, [*(e.start() for e in definitions[1:]), len(text)], strict=False):
            source = text[found.end() : text.rfind("'''", 0, end) + 1]
            self._kernels[found[1]] = found[2].partition("_")[0], parameter_uses(source)

    def read_function(self, name: str, body: str) -> None:
        handle, is_nested = None, name != "call" and not name.startswith("partition_")
        for line in map(str.strip, body.split("\n")):
            if line.startswith(_HANDLE):
                handle = line.removeprefix(_HANDLE)
            elif line.startswith("return ("):
                if name == "call":
                    parts = split_list(line.removeprefix("return (").removesuffix(")"))
                    self.code.results = [self._result(each) for each in parts]
                return
            elif not line.startswith(("#", "del ", "assert")) and (found := _STATEMENT.fullmatch(line)):
                if call := self._call_of(found[2], handle, is_nested) if found[4] is not None else None:
                    self._add_call(call, found[4], found[1])
                    handle = None
                elif found[1]:
                    self._bind(found[1], found[2], found[4] or "", line)

    def _result(self, text: str) -> Argument | None:
        return next((each.argument for each, _, _ in self._tensors(text)), None)

    def _call_of(self, function: str, handle: str | None, is_nested: bool) -> Call | None:
        if (kernel := function.removesuffix(".run")) in self._kernels:
            return Call(kernel, self._kernels[kernel][0], handle, is_nested)
        if not function.startswith(_LIBRARIES):
            return None
        space, op = [*function.removeprefix("torch.ops.").split("."), ""][:2]
        space = {"extern_kernels": "aten", "inductor_ops": "inductor"}.get(space, space)
        return Call(f"{space}::{op.removeprefix('bias_')}", None, handle, is_nested)

    def _tensors(self, text: str) -> Iterator[tuple[_Buffer, str, bool]]:
        """Yield each tensor in a list of arguments, with its name and whether it is given as `out`."""
        for is_out, viewed, sizes, strides, offset, name in _TENSOR.findall(text):
            if buffer := self._buffers.get(viewed or name):
                if viewed:
                    dtype = buffer.value.dtype if buffer.value else ""
                    value = Value(dtype, split_list(sizes), split_list(strides))
                    buffer = buffer._replace(value=value, offset=offset)
                yield buffer, viewed or name, bool(is_out)

    def _add_call(self, call: Call, arguments: str, result: str | None) -> None:
        position, written = len(self.code.calls), []
        uses = self._kernels[call.name][1] if call.language else [Use.CHANGES] * call.name.endswith("_")
        for at, (buffer, name, is_out) in enumerate(self._tensors(arguments)):
            use = Use.WRITES if is_out or not buffer.writes else uses[at] if at < len(uses) else Use.READS
            if name in self._constants:
                call.constants[name] = self._constants[name]
            elif use is not Use.WRITES:
                call.reads.append(buffer.argument)
            elif call.language and not buffer.is_part and tuple(buffer.writes) != buffer.left_over:
                call.amends.append(buffer.argument)
            if use is not Use.READS:
                written.append(buffer)
                call.updates += [name] if name in self._inputs else []
        for number, buffer in enumerate(written):
            call.writes.append(buffer.argument)
            buffer.writes[:] = [*(buffer.writes if buffer.is_part else ()), (position, number)]
        if result:
            self._buffers[result] = _Buffer([(position, 0)], None, allocation=(position, 0))
        self.code.calls.append(call)

    def _bind(self, name: str, function: str, arguments: str, line: str) -> None:
        if function.startswith("empty") and (found := _ALLOCATION.match(arguments)):
            self._buffers[name] = _Buffer([], Value(found[3], split_list(found[1]), split_list(found[2])))
        elif function == "alloc_from_pool" and (found := _POOLED.search(arguments)):
            self._buffers[name] = _Buffer([], Value(found[1], split_list(found[2]), split_list(found[3])))
        elif source := next(self._tensors(line.partition(" = ")[2]), None):
            buffer = source[0]
            if line.endswith("# reuse"):
                buffer = buffer._replace(writes=list(buffer.writes), left_over=tuple(buffer.writes))
            elif buffer.allocation and (number := item_number(line)) is not None:
                result = buffer.allocation[0], number
                buffer = _Buffer([result], None, allocation=result)
            self._buffers[name] = buffer._replace(is_part=line.endswith("# alias"))
