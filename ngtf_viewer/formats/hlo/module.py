"""An HLO module as its computations, each parsed only when it is asked for.

Nearly all of a large module's text is the bodies of its fusions, of which a report needs only the metadata.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache
from itertools import filterfalse
from math import prod
from typing import Any, NamedTuple

from ngtf_viewer import limits
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.hlo.bodies import Compute, Form, Forms, Work, evaluate_plain, work_in
from ngtf_viewer.formats.hlo.instruction import NAME, Instruction, parse_instruction
from ngtf_viewer.formats.hlo.metadata import MetadataReader
from ngtf_viewer.formats.hlo.pasted import module_text
from ngtf_viewer.words import shorten

_MODULE_LINE = re.compile(r"\s*HloModule\s+%?([^\s,]+)(.*)")
_JITTED = re.compile(r'op_name="(p?jit|pmap)\(([^()"]+)\)')
_HEADER = re.compile(rf"^(ENTRY +)?%?({NAME})(?: *\(.*\) *->.*|) *\{{[ \t]*$", re.MULTILINE)
_BODY_START = re.compile(rf"\s*(?:(?:ROOT +)?%?{NAME} *= *\(*\w*[\[)]|//|/\*|#)")
_ALIAS = re.compile(r"\{[\d, ]*\}: \((\d{1,9}), \{\}")
_DEVICES = re.compile(r", (?:num_partitions|replica_count)=(\d{1,9})")
# Twice as quick as `str.find`.
_END = re.compile(r"\n\}")
_COMMENT_STARTS = ("//", "#", "/*")


class _Span(NamedTuple):
    start: int
    end: int


class Module:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._text, self._string_line = module_text(source)
        first = _MODULE_LINE.match(self._text)
        # Without its first line, a module does not show its aliases or its devices.
        self.has_header = first is not None
        self.name, attributes = first.groups() if first else (self._name_from_ops(), "")
        self.is_scheduled = "is_scheduled=true" in attributes
        # The numbers of the parameters whose memory a result takes over.
        self.aliased = set(map(int, _ALIAS.findall(attributes)))
        self.device_count = prod(map(int, _DEVICES.findall(attributes)))
        self._spans: dict[str, _Span] = {}
        self._parsed: dict[str, list[Instruction]] = {}
        # Cached, since the kernels, their costs and the graph of instructions all need these.
        self.forms, self.work_within = cache(self._forms), cache(self._work_within)
        self.entry = self._find_computations()
        self._sizes = {name: self._text.count("\n", *span) + 1 for name, span in self._spans.items()}
        self.metadata = MetadataReader(self._text[: min(span.start for span in self._spans.values())])
        self._known_forms = Forms(self.metadata)
        if sum(self._sizes.values()) > limits.MAX_NODES:
            raise source.error(f"has more than the limit of {limits.MAX_NODES:,} nodes")

    def _name_from_ops(self) -> str:
        """Return the name that JAX gives the module of the function that most ops are from."""
        for (kind, function), _ in Counter(_JITTED.findall(self._text)).most_common(1):
            return re.sub(r"[^\w.-]", "_", f"{kind}_{function}").rstrip("_")
        return "module"

    @property
    def has_fusions(self) -> bool:
        return " fusion(" in self._text

    @property
    def has_gpu_settings(self) -> bool:
        return '"operation_queue_id"' in self._text or "__cublas" in self._text

    def _find_computations(self) -> str:
        """Note where each computation's body lies, and return the entry's name."""
        text, position, entry = self._text, 0, None
        while header := _HEADER.search(text, position):
            if entry and not _BODY_START.match(text, header.end()):
                position = header.end()  # Other text may follow a module that was pasted.
                continue
            if not (end := _END.search(text, header.end())):
                raise self._error(
                    f"the file is truncated: it ends inside computation {header[2]}", len(text.rstrip())
                )
            if header[2] in self._spans or (entry and header[1]):
                raise self._error(
                    f"a second computation {header[2]}: are two modules joined?", header.start()
                )
            self._spans[header[2]], position = _Span(header.end() + 1, end.start()), end.end()
            entry = header[2] if header[1] else entry
        if entry is None:
            raise self._error("the file is truncated: it has no ENTRY computation", len(text.rstrip()))
        return entry

    def _error(self, cause: str, position: int) -> NgtfViewerError:
        line = self._text.count("\n", 0, position) + 1
        if self._string_line:
            return self.source.error(f"in line {line} of the string, {cause}", self._string_line)
        return self.source.error(cause, line)

    def instructions(self, computation: str) -> list[Instruction]:
        """Return a computation's instructions. Every operand and callee that they name is defined."""
        if computation not in self._parsed:
            self._parsed[computation] = self._parse(computation)
        return self._parsed[computation]

    def _parse(self, computation: str) -> list[Instruction]:
        position, end = self._spans[computation]
        found: dict[str, Instruction] = {}
        for line in self._text[position:end].split("\n"):
            if (bare := line.lstrip()) and not bare.startswith(_COMMENT_STARTS):
                try:
                    instruction = self._checked(parse_instruction(line), found)
                except ValueError as error:
                    raise self._error(f"{error}: {shorten(line.strip(), 80)}", position) from error
                found[instruction.name] = instruction
            position += len(line) + 1
        if not found:
            raise self._error(f"computation {computation} has no instruction", end)
        return list(found.values())

    def _checked(self, instruction: Instruction, earlier: dict[str, Instruction]) -> Instruction:
        if instruction.name in earlier:
            raise ValueError("this name is defined twice")
        for operand in filterfalse(earlier.__contains__, instruction.operands):
            raise ValueError(f"{operand} is used but not defined")
        for callee in instruction.callees():
            if callee not in self._spans:
                raise ValueError(f"computation {callee} is called but not defined")
        return instruction

    def size_of(self, computation: str) -> int:
        """Return about how many instructions a computation has, without parsing it."""
        return self._sizes[computation]

    def search(self, computation: str, pattern: re.Pattern[str]) -> bool:
        """Return whether a computation's text has a match, without parsing it."""
        return bool(pattern.search(self._text, *self._spans[computation]))

    def root(self, computation: str) -> Instruction:
        instructions = self.instructions(computation)
        return next((each for each in reversed(instructions) if each.is_root), instructions[-1])

    def parameters(self, computation: str) -> list[Instruction]:
        found = [each for each in self.instructions(computation) if each.opcode == "parameter"]
        return sorted(found, key=lambda each: (len(each.literal), each.literal))

    def evaluate(
        self, computation: str, arguments: Sequence[Hashable], compute: Compute, known: dict[Any, Any]
    ) -> tuple[list[Any], Any]:
        """Return the value of each instruction that is no parameter, and that of the root.

        For a fusion's body, this is several times quicker than parsing it. `known` caches `compute`.
        """
        start, end = self._spans[computation]
        if found := evaluate_plain(
            self._text[start - 1 : end], self.forms(computation), arguments, compute, known
        ):
            return found, found[-1]
        values = {
            each.name: value for each, value in zip(self.parameters(computation), arguments, strict=False)
        }
        rows = [each for each in self.instructions(computation) if each.opcode != "parameter"]
        for each in rows:
            form = self._known_forms[f"{each.shape} {each.opcode}", each.tail]
            operands = tuple(map(values.get, each.operands))
            key = (form, each.literal) if each.opcode == "constant" else (form, *operands)
            if key not in known:
                known[key] = compute(form, each.literal, operands)
            values[each.name] = known[key]
        return [values[each.name] for each in rows], values.get(self.root(computation).name)

    def _forms(self, computation: str) -> list[Form]:
        return (
            self._known_forms.read(self._text, *self._spans[computation])
            if computation in self._spans
            else []
        )

    def _work_within(self, computation: str) -> Work:
        """Return the ops in a fusion's body and in the fusions nested in it."""
        forms, pending = list[Form](), [computation]
        for name in pending:
            forms += self.forms(name)
            if callees := self._known_forms.callees:
                nested = dict.fromkeys(filter(None, map(callees.get, self.forms(name))))
                pending += [inner for inner in nested if inner not in pending]
        return work_in(forms)
