"""Encodes a top-level `node { ... }` block, reusing the work done for earlier ones.

Dumps repeat themselves: beyond its name and inputs, a node is mostly one of a few hundred texts.
"""

import re

from ngtf_viewer.formats.graphdef.schema import NodeDef
from ngtf_viewer.formats.graphdef.text_lines import MessageLines, NotCanonical, varint

_NAME = rb"[ !#-\[\]-~]*"
_HEADER = re.compile(rb'node \{\n  name: "(%s)"\n  op: "(%s)"((?:\n  input: "%s")*)' % (_NAME, _NAME, _NAME))
_DEVICE = re.compile(rb'\n  device: "(%s)"' % _NAME)
_ATTR_START = b"\n  attr {\n"
_ATTR_END = b"\n  }"
_MAX_CACHED_TEXT = 4096
_MAX_CACHED = 50_000


class NodeEncoder:
    def __init__(self) -> None:
        self._attr_lines = MessageLines(NodeDef.DESCRIPTOR.fields_by_name["attr"].message_type)
        self._attrs: dict[bytes, bytes] = {}
        self._tails: dict[bytes, bytes] = {b"": b""}

    def encode(self, block: bytes) -> bytes | None:
        """A GraphDef holding the node, given its block without the last line; None for other layouts."""
        header = _HEADER.match(block)
        if not header:
            return None
        tail_text = block[header.end() :]
        tail = self._tails.get(tail_text)
        if tail is None:
            try:
                tail = self._encode_tail(tail_text)
            except NotCanonical:
                return None
            _remember(self._tails, tail_text, tail)
        name, op, inputs = header.groups()
        parts = [b"\x0a", varint(len(name)), name, b"\x12", varint(len(op)), op, tail]
        for source in inputs.split(b'"')[1::2]:
            parts += (b"\x1a", varint(len(source)), source)
        body = b"".join(parts)
        return b"\x0a" + varint(len(body)) + body

    def _encode_tail(self, text: bytes) -> bytes:
        lead, *attrs = text.split(_ATTR_START)
        parts = []
        if lead:
            device = _DEVICE.fullmatch(lead)
            if not device:
                raise NotCanonical
            parts += [b"\x22", varint(len(device[1])), device[1]]
        for attr in attrs:
            wire = self._attrs.get(attr)
            if wire is None:
                if not attr.endswith(_ATTR_END):
                    raise NotCanonical
                entry = self._attr_lines.encode(attr[: -len(_ATTR_END)])
                wire = b"\x2a" + varint(len(entry)) + entry
                _remember(self._attrs, attr, wire)
            parts.append(wire)
        return b"".join(parts)


def _remember(cache: dict[bytes, bytes], text: bytes, wire: bytes) -> None:
    if len(text) < _MAX_CACHED_TEXT:
        if len(cache) > _MAX_CACHED:
            cache.clear()
        cache[text] = wire
