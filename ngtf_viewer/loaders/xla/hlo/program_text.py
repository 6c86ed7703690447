"""A module's text in a form that is equal for equal programs, and the user's code that it came from."""

import re
from typing import NamedTuple

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.formats.hlo.instruction import NAME, STRING
from ngtf_viewer.formats.hlo.metadata import MetadataReader, Stack
from ngtf_viewer.loaders.xla.hlo.files import ModuleFiles

_METADATA = re.compile(rf', (metadata=\{{[^"{{}}\n]*(?:{STRING}[^"{{}}\n]*)*\}})')
_FIRST_COMPUTATION = re.compile(r"^(?:ENTRY |%).*\{$", re.MULTILINE)
_SIGNATURE = re.compile(rf"^((?:ENTRY )?%{NAME}) \(.*$", re.MULTILINE)
_NAME = re.compile(rf"%{NAME}")
_CONSTANT = re.compile(r" constant\(([^\n]*?)\)")


class ProgramText(NamedTuple):
    # A hash of the text without names, metadata and the constants' values.
    structure: int
    constants: list[str]
    stacks: set[Stack]

    def is_same(self, other: "ProgramText") -> bool:
        return (self.structure, self.constants) == (other.structure, other.constants)


def read_program(files: ModuleFiles) -> ProgramText | None:
    """Return None if the module from before optimisation is missing or unreadable."""
    try:
        text = files.first.text() if files.first else ""
    except NgtfViewerError:
        return None
    if not (start := _FIRST_COMPUTATION.search(text)):
        return None
    preamble, body = text[: start.start()], text[start.start() :]
    reader = MetadataReader(preamble)
    stacks = {reader.of_field(each).stack for each in set(_METADATA.findall(body))}
    body = _SIGNATURE.sub(r"\1", _METADATA.sub("", body))
    numbers: dict[str, str] = {}
    body = _NAME.sub(lambda name: numbers.setdefault(name[0], f"%{len(numbers)}"), body)
    settings = preamble.partition("\n")[0].partition(",")[2]
    return ProgramText(hash((settings, _CONSTANT.sub("", body))), _CONSTANT.findall(body), stacks - {()})
