"""The text of a MindSpore `.ir` file as subgraphs and statements, checked against its own header."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ngtf_viewer import limits
from ngtf_viewer.files.source import Source
from ngtf_viewer.words import shorten

_ENTRY = re.compile(r"^\s*# ?IR entry *: @(\S+)", re.MULTILINE)
_TOTAL = re.compile(r"(?:# ?Total|Total number of) (subgraph|param|cnode)s? *: (\d{1,18})")
_PARAMETER = re.compile(r"(%para\d+_[^\s:]*) ?: ?(.*)")
_SUBGRAPH = re.compile(r"subgraph @([^\s(]+)(?: parent: \[subgraph @([^\]]+)\])?\((.*)\) \{")
_STATEMENT = re.compile(r"(?:(%\d+)\((.*?)\) = |(?=[Rr]eturn\())(.*)", re.DOTALL)
_NAMING = re.compile(r"# ?([Ff]ullname[ _]with[ _])?[Ss]cope: \((.*)\)")
# Version 1 gives the full name in a line like those of the types.
_OLD_FULL_NAME = re.compile(r": \(([^<>]+-op\d+)\)")
_LOCATION = re.compile(r"# In file (.+?)(?::(\d+)|\((\d+)\))(~\d)?")
_QUOTE = re.compile(r"# In file (.+?)(?::(\d{1,9})|\((\d{1,9})\))(?:, [\d~]+)?/(.*)/\s*$", re.MULTILINE)
_FAILURE_HEADER = re.compile(rb"^# .*(analyze fail log|function graphs evaluation fails)", re.MULTILINE)
_EXCEPTION = re.compile(r"- Caught exception:\s+-+ *\n(.*?)(?:\n-{20}|\n# ={20}|\Z)", re.DOTALL)
_TOKEN = re.compile(r"""[()\[\]{},]|"(?:[^"\\\n]|\\.)*\"""")


@dataclass
class Statement:
    """One statement of a subgraph.

    `local` is its %N, and `label` the name in brackets, which need not be unique.
    """

    line: int
    local: str
    label: str
    text: str
    types: str = ""
    # A file gives either the one or the other.
    full_name: str = ""
    scope: str = ""
    # The file and line of each call that led to it, outermost first.
    locations: list[tuple[str, str]] = field(default_factory=list)
    # In the record of a failure, an arrow marks each call that was being evaluated.
    has_arrow: bool = False


@dataclass
class Subgraph:
    name: str
    parent: str | None
    parameters: list[str]
    # The ops in it, if it is a fused kernel.
    kernel: str | None
    statements: list[Statement] = field(default_factory=list)


class Program(NamedTuple):
    entry: str
    # Each top-level parameter with its description.
    parameters: dict[str, str]
    subgraphs: dict[str, Subgraph]


def quotes_in(source: Source) -> set[tuple[str, int, str]]:
    """Return the path, number and text of each line of Python that a file quotes."""
    return {(path, int(new or old), text) for path, new, old, text in _QUOTE.findall(source.text())}


def entry_of(source: Source) -> str | None:
    """The name of the file's main graph, or None if it is no `.ir` file."""
    head = source.text() if is_failure(source) else source.text_head[:2048].decode(errors="replace")
    found = _ENTRY.search(head)
    return found[1] if found else None


def is_failure(source: Source) -> bool:
    """Whether this is an `analyze_fail.ir`, the record of a failed compilation."""
    return bool(_FAILURE_HEADER.search(source.text_head[:2048]))


def failure_message(source: Source) -> str | None:
    found = _EXCEPTION.search(source.text())
    return " ".join(found[1].split()) if found else None


def split_list(text: str, start: int) -> tuple[list[str], int]:
    """The items in the brackets that open at `start`, and the position after them."""
    items, depth, item_start = [], 0, start + 1
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0 or (depth == 1 and token[0] == ","):
            items.append(text[item_start : token.start()].strip())
            item_start = token.end()
        if depth == 0:
            return list(filter(None, items)), token.end()
    raise ValueError("a bracket is not closed")


def parse(source: Source) -> Program:
    program = Program(entry_of(source) or "", {}, {})
    totals: dict[str, tuple[int, int]] = {}
    current: Subgraph | None = None
    kernel, number, previous = None, 0, ""
    for number, line in enumerate(map(str.strip, source.text().rstrip().split("\n")), 1):
        if current and line == "}":
            if not current.statements or current.statements[-1].local:
                raise source.error(f"subgraph {current.name} ends without a Return", number)
            current = None
        elif current:
            _read_body_line(current.statements, line, number, source)
            if previous.startswith("#------------------------>") and _STATEMENT.match(line):
                current.statements[-1].has_arrow = True
            previous = line
        elif header := _SUBGRAPH.fullmatch(line):
            current = Subgraph(header[1], header[2], re.findall(r"%para[^\s,]+", header[3]), kernel)
            # The record of a failure has a function once per evaluation, and the entry's wrapper too.
            if namesake := program.subgraphs.pop(current.name, None):
                namesake.name += f"@{number}"
                program.subgraphs[namesake.name] = namesake
                if program.entry == current.name:
                    program = program._replace(entry=namesake.name)
            program.subgraphs[current.name], kernel = current, None
        elif line.startswith(("graph_kernel:", "graph_kernel :")):
            kernel = line.partition(":")[2].strip(' "')
        elif total := _TOTAL.fullmatch(line):
            totals[f"{total[1]}s"] = int(total[2]), number
        elif parameter := _PARAMETER.fullmatch(line):
            program.parameters[parameter[1]] = parameter[2]
        elif line.startswith("subgraph @") or _STATEMENT.match(line):
            raise source.error("a subgraph's first line is damaged or missing", number)
    if current:
        raise source.error(f"the file is truncated: it ends inside subgraph {current.name}", number)
    _check_totals(program, totals, source, number)
    return program


def _read_body_line(statements: list[Statement], line: str, number: int, source: Source) -> None:
    last = statements[-1] if statements else None
    if statement := _STATEMENT.match(line):
        statements.append(Statement(number, statement[1] or "", statement[2] or "", statement[3]))
    elif last and (named := _OLD_FULL_NAME.fullmatch(line)):
        last.full_name = named[1]
    elif last and (place := _LOCATION.match(line)):
        # A range of lines is the function around the call.
        if not place[4]:
            last.locations.append((place[1], place[2] or place[3]))
    elif last and line.startswith(":"):
        last.types = last.types or line
    elif last and (named := _NAMING.fullmatch(line)):
        last.full_name, last.scope = (named[2], "") if named[1] else ("", named[2])
    elif line and not line.startswith("#"):
        # A constant tensor runs over several lines, of which the last closes the statement.
        if not last or last.types or last.full_name or last.scope or line.startswith(("%", "subgraph ")):
            raise source.error(f"not a statement: {shorten(line, 60)}", number)
        last.text += line


def _check_totals(
    program: Program, totals: dict[str, tuple[int, int]], source: Source, last_line: int
) -> None:
    found = {
        "subgraphs": len(program.subgraphs),
        "params": len(program.parameters),
        "cnodes": sum(len(subgraph.statements) for subgraph in program.subgraphs.values()),
    }
    if found["cnodes"] > limits.MAX_NODES:
        raise source.error(f"has more than the limit of {limits.MAX_NODES:,} nodes")
    for kind, (stated, line) in totals.items():
        if found[kind] < stated:
            raise source.error(
                f"states {stated:,} {kind}, but holds {found[kind]:,}; is it truncated or edited?", line
            )
    if program.entry not in program.subgraphs:
        raise source.error(f"the file ends without its entry graph {program.entry}", last_line)
