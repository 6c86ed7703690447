"""Finds the ops that a line of the user's code made, for a query such as `model.py:12`."""

import re
from collections.abc import Iterator, Sequence

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.words import some

_LINE = re.compile(r"(?:.*[/\\])?([^/\\]+\.py):(\d{1,9})")


def ops_of_line(graphs: Sequence[Findings], query: str, label: str) -> list[str]:
    """Return the ops made on the line or in the calls on it. Return none if the query is no line."""
    found = _LINE.fullmatch(query)
    if not found:
        return []
    file, number = found[1], int(found[2])
    ops: dict[str, list[str]] = {}
    for name, line in (pair for graph in graphs for pair in _lines(graph)):
        ops.setdefault(line, []).append(name)
    if wanted := ops.get(f"{file}:{number}"):
        return list(dict.fromkeys(wanted))
    places = [place for place in map(_LINE.fullmatch, ops) if place]
    in_file = sorted(
        (each for each in places if each[1] == file), key=lambda each: abs(int(each[2]) - number)
    )
    advice = (
        f"the nearest lines with ops are {some(each[0] for each in in_file[:3])}"
        if in_file
        else f"its ops come from {some(sorted({each[1] for each in places}))}"
        if places
        else "it has no source lines"
    )
    raise NgtfViewerError(f"{label}: has no op from {file}:{number}; {advice}")


def _lines(findings: Findings) -> Iterator[tuple[str, str]]:
    clusters = findings.compiled.clusters
    for each in findings.compiled.breaks:
        yield from ((each.node, line) for line in (each.source, each.called_from) if line)
    for op in findings.ops:
        for node in (op.node, *op.targets):
            facts = clusters.get(node.cluster or "")
            stack = facts.calling_lines.get(node.name, ()) if facts else ()
            yield from ((op.node.name, line) for line in (node.source, *stack) if line)
