"""Finds the nodes that a user means by a name, a scope, a layer, a dotted name or a glob."""

import difflib
import re
from collections.abc import Container, Iterable, Mapping
from fnmatch import translate

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.model import Node, Role

_MAX_SUGGESTION_CANDIDATES = 2000


def find_names(
    query: str,
    nodes: Mapping[str, Node],
    label: str,
    unneeded: Container[str] = (),
    kernels: Iterable[str] = (),
) -> list[str]:
    """Return the nodes that a query names: by full name, then by label, then by any part of a path.

    A saved model may hold each layer several times, so its `unneeded` nodes count only if nothing else fits.
    `kernels` are further names to suggest.
    """
    spellings = (query, re.sub(r"^\^|:\d+$", "", query))
    if exact := next((name for name in spellings if name in nodes), None):
        return [exact]
    dotted = [name for name in nodes if name.replace("/", ".") == query] if "." in query else []
    # A module may have the name of one of its parent's ops, and is then the likelier meaning.
    if dotted and not any(map(scope_pattern(query).match, nodes)):
        return dotted
    glob, scope = re.compile(translate(query)), query.rstrip("/") + "/"
    by_name = [name for name in nodes if name.startswith(scope) or glob.match(name)]
    if any(nodes[name].role is Role.COMPUTE for name in by_name):
        return by_name
    # A framework may number a layer's scope, or add its class: `dense` may be `dense_1` or `dense-Dense`.
    parts = [re.escape(part) for part in spellings[1].strip("/").split("/")]
    in_path, in_numbered_path = (
        re.compile(rf"(?<![^/]){f'{number}/'.join(parts)}{number}(?![^/])").search
        for number in ("", r"(?:_\d+|-\w+)?")
    )
    labelled = [name for name, node in nodes.items() if node.label in spellings]
    in_scope = scope_pattern(spellings[1]).search
    in_layer = [
        name
        for name, node in nodes.items()
        if glob.match(node.label) or in_path(node.label) or in_scope(node.label)
    ]
    if not any(nodes[name].role is Role.COMPUTE for name in in_layer):
        in_layer = [name for name, node in nodes.items() if in_numbered_path(node.label)] or in_layer
    if found := labelled or in_layer or by_name:
        return [name for name in found if name not in unneeded] or found
    similar = _suggestions(query, [*(node.label for node in nodes.values()), *kernels])
    advice = f"; did you mean {', '.join(similar)}?" if similar else ""
    raise NgtfViewerError(f"{label}: has no node, scope or match for {query!r}{advice}")


def scope_pattern(query: str) -> re.Pattern[str]:
    """Match a scope however it is punctuated: `blocks.0.up` is `blocks[0]/up` and `blocks_0/up`."""
    first, *rest = map(re.escape, re.findall(r"[^./\[\]()]+", query) or [query])
    pattern = container = first
    for word in rest:
        if word.isdigit():
            # An exporter may repeat a container's name in its child's, as in `layer1/layer1.0`.
            pattern += rf"(?:\[{word}\]|[./_]{word}|/{container}\.{word})"
            container += rf"\.{word}"
        else:
            # A module's method may have a scope of its own, as in `block/block.mix/dense`.
            pattern, container = rf"{pattern}(?:/\w+\.[A-Za-z_]\w*)*[./]{word}", word
    return re.compile(rf"(?<![^/.]){pattern}(?:\[\d+\]|\(\)|\.\d+)*(?=/)")


def _suggestions(query: str, names: Iterable[str]) -> list[str]:
    wanted = query.lower()[:200]
    by_lower = {name.lower(): name for name in names}
    # difflib is slow, so it sees only the names that share the most pieces with the query.
    pieces = {wanted[at : at + 3] for at in range(max(1, len(wanted) - 2))}
    likely = sorted(by_lower, key=lambda name: (-sum(piece in name for piece in pieces), len(name)))
    likely = likely[:_MAX_SUGGESTION_CANDIDATES]
    close = difflib.get_close_matches(wanted, likely, 3, 0.7)
    ends = {name.rpartition("/")[2]: name for name in reversed(likely)}
    partial = [name for name in likely if wanted in name] + [
        ends[end] for end in difflib.get_close_matches(wanted, ends)
    ]
    return [by_lower[name] for name in dict.fromkeys(close + partial)][:3]
