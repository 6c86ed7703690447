"""Encodes a top-level `node { ... }` block, reusing the work done for earlier ones.

Dumps repeat themselves: beyond its name and inputs, a node is mostly one of a few hundred texts.
"""

import re
from functools import cache
from typing import Any

from ngtf_viewer.formats.graphdef.schema import NodeDef
from ngtf_viewer.formats.graphdef.text_lines import MessageLines, NotCanonical, varint

_NAME = rb"[ !#-\[\]-~]*"
HEADER = re.compile(rb'node \{\n  name: "(%s)"\n  op: "(%s)"((?:\n  input: "%s")*)' % (_NAME, _NAME, _NAME))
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
        header = HEADER.match(block)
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
        device, *entries = self.device_and_attrs(text)
        parts = [b"\x22", varint(len(device)), device.encode()] if device else []
        for entry in entries:
            parts += (b"\x2a", varint(len(entry)), entry)
        return b"".join(parts)

    def device_and_attrs(self, text: bytes) -> list[Any]:
        """Read what follows a node's inputs: its device as text, then each attribute in wire format."""
        found: list[Any] = text.split(_ATTR_START)
        device = _DEVICE.fullmatch(found[0])
        if found[0] and not device:
            raise NotCanonical
        found[0] = device[1].decode() if device else ""
        for index in range(1, len(found)):
            attr = found[index]
            entry = self._attrs.get(attr)
            if entry is None:
                if not attr.endswith(_ATTR_END):
                    raise NotCanonical
                entry = self._attr_lines.encode(attr[: -len(_ATTR_END)])
                _remember(self._attrs, attr, entry)
            found[index] = entry
        return found


@cache
def shared_encoder() -> NodeEncoder:
    """One encoder serves all files, since a dump's passes repeat each other's nodes."""
    return NodeEncoder()


def _remember(cache: dict[bytes, bytes], text: bytes, wire: bytes) -> None:
    if len(text) < _MAX_CACHED_TEXT:
        if len(cache) > _MAX_CACHED:
            cache.clear()
        cache[text] = wire
