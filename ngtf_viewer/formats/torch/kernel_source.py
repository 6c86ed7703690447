"""Reads from a generated kernel's C++ or Triton what it does with each tensor that it is given."""

import re
from enum import Enum, auto

_SIGNATURE = re.compile(r'(?:^def \w+|extern "C"[^(;{]*?\w+)\(([^)]*)\)', re.MULTILINE)
_PARAMETER = re.compile(r"(\w+)(?: ?:(?!:)[^,]*)?(?:,|$)")


class Use(Enum):
    READS = auto()
    WRITES = auto()
    CHANGES = auto()


def parameter_uses(source: str) -> list[Use]:
    """Return the use of each parameter. The kernel comes after the functions that help it."""
    if not (signatures := list(_SIGNATURE.finditer(source))):
        return []
    body = source[signatures[-1].end() :]
    return [_use(name, body) for name in _PARAMETER.findall(signatures[-1][1].strip())]


def _use(parameter: str, body: str) -> Use:
    if not parameter.startswith("in_out"):
        return Use.WRITES if parameter.startswith("out_ptr") else Use.READS
    # A kernel may change only what it stored there itself, perhaps under the name of an output.
    names = "|".join([parameter, *re.findall(rf"auto (\w+) = {parameter};", body)])
    first = re.search(rf"(store\()?\b({names})\b(?!;| =)(\[[^\]\n]*\] = )?", body)
    return Use.WRITES if first and (first[1] or first[3] or first[2].startswith("out_ptr")) else Use.CHANGES
