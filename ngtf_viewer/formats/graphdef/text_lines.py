"""Encodes text format that has one field per line, as TensorFlow writes it, straight to wire format.

It accepts only what it is sure to read as `text_format` does, and raises NotCanonical on the rest.
Neither a string nor a comment can span lines, so a line that parses alone parses the same in place.
"""

import codecs
import re
import struct
from typing import Any, NamedTuple

from google.protobuf.descriptor import FieldDescriptor

from ngtf_viewer import limits
from ngtf_viewer.formats.graphdef.schema import is_repeated


class NotCanonical(Exception):
    """The text needs the reference parser. It may still be valid."""


_SMALL_VARINTS = [bytes([number]) for number in range(128)]
_LINE = re.compile(rb"([A-Za-z_][A-Za-z0-9_]*)(?: ?(\{)|: )")
_INTEGER = re.compile(rb"0|-?[1-9][0-9]{0,19}")
_FLOAT = re.compile(rb"-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?|inf)")
_PLAIN_STRING = re.compile(rb'"[ !#-\[\]-~]*"')
# Matched after removing escaped backslashes: a bare quote, or an escape that Python reads differently.
_BARE_QUOTE = re.compile(rb'"(?<!\\")')
_RARE_ESCAPE = re.compile(rb"""\\[^0-3nrt"']""")
_RANGES = {
    FieldDescriptor.TYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.TYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.TYPE_UINT32: range(2**32),
    FieldDescriptor.TYPE_UINT64: range(2**64),
}
_FLOATS = {FieldDescriptor.TYPE_FLOAT: (5, "<f"), FieldDescriptor.TYPE_DOUBLE: (1, "<d")}
_MAX_CACHED_LINE = 400
_MAX_CACHED_LINES = 50_000


def varint(number: int) -> bytes:
    if number < 128:
        return _SMALL_VARINTS[number]
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


class _Line(NamedTuple):
    wire: bytes  # A whole scalar field, or the tag of a message.
    once: int  # A bit for a field, or oneof, that may appear only once; otherwise 0.
    opens: "MessageLines | None"


_CLOSE = _Line(b"", 0, None)
_BLANK = _Line(b"", 0, None)


class MessageLines(dict[bytes, _Line]):
    """What each line means inside one message type, worked out on first sight."""

    def __init__(self, descriptor: Any, family: dict[str, "MessageLines"] | None = None) -> None:
        self.descriptor = descriptor
        self._family = {} if family is None else family

    def __missing__(self, line: bytes) -> _Line:
        meaning = self._interpret(line.strip(b" \t"))
        if len(line) < _MAX_CACHED_LINE and len(self) < _MAX_CACHED_LINES:
            self[line] = meaning
        return meaning

    def _interpret(self, line: bytes) -> _Line:
        if line == b"}":
            return _CLOSE
        if not line or line.startswith(b"#"):
            return _BLANK
        match = _LINE.match(line)
        field = match and self.descriptor.fields_by_name.get(match[1].decode())
        if not match or not field:
            raise NotCanonical
        first_of_oneof = field.containing_oneof.fields[0] if field.containing_oneof else field
        once = 0 if is_repeated(field) else 1 << first_of_oneof.index
        value = line[match.end() :]
        if field.type != FieldDescriptor.TYPE_MESSAGE and not match[2]:
            wire_type, payload = _scalar(field, value)
            return _Line(varint(field.number << 3 | wire_type) + payload, once, None)
        if field.type != FieldDescriptor.TYPE_MESSAGE or value != (b"" if match[2] else b"{"):
            raise NotCanonical
        inner = field.message_type
        if inner.full_name not in self._family:
            self._family[inner.full_name] = MessageLines(inner, self._family)
        return _Line(varint(field.number << 3 | 2), once, self._family[inner.full_name])

    def encode(self, text: bytes) -> bytes:
        """The wire format of some complete fields of this message."""
        message, seen = self, 0
        parts: list[bytes] = []
        enclosing: list[tuple[MessageLines, int, list[bytes]]] = []
        for line in text.split(b"\n"):
            wire, once, opens = meaning = message[line]
            if wire:
                if seen & once:
                    raise NotCanonical
                seen |= once
                parts.append(wire)
                if opens is not None:
                    enclosing.append((message, seen, parts))
                    message, seen, parts = opens, 0, []
                    if len(enclosing) > limits.MAX_NESTING:
                        raise NotCanonical
            elif meaning is _CLOSE:
                if not enclosing:
                    raise NotCanonical
                body = b"".join(parts)
                message, seen, parts = enclosing.pop()
                parts += (varint(len(body)), body)
        if enclosing:
            raise NotCanonical
        return b"".join(parts)


def _scalar(field: Any, value: bytes) -> tuple[int, bytes]:
    """The wire type and the payload."""
    kind = field.type
    if kind in (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES):
        data = _string(value, must_be_utf8=kind == FieldDescriptor.TYPE_STRING)
        return 2, varint(len(data)) + data
    if kind in _RANGES and _INTEGER.fullmatch(value) and int(value) in _RANGES[kind]:
        return 0, varint(int(value) % 2**64)
    if kind == FieldDescriptor.TYPE_BOOL and value in (b"true", b"false"):
        return 0, varint(value == b"true")
    if kind == FieldDescriptor.TYPE_ENUM and value.isascii() and value.decode().isidentifier():
        member = field.enum_type.values_by_name.get(value.decode())
        if member is not None:
            return 0, varint(member.number % 2**64)
    if kind in _FLOATS and _FLOAT.fullmatch(value):
        wire_type, layout = _FLOATS[kind]
        try:
            return wire_type, struct.pack(layout, float(value))
        except OverflowError:
            pass
    raise NotCanonical


def _string(value: bytes, must_be_utf8: bool) -> bytes:
    body = value[1:-1]
    if len(value) < _MAX_CACHED_LINE and _PLAIN_STRING.fullmatch(value):
        return body
    if len(value) < 2 or value[:1] != b'"' or value[-1:] != b'"' or not value.isascii():
        raise NotCanonical
    escapes = body.replace(b"\\\\", b"")
    if escapes.endswith(b"\\") or _BARE_QUOTE.search(escapes) or _RARE_ESCAPE.search(escapes):
        raise NotCanonical
    data = codecs.escape_decode(body)[0]
    assert isinstance(data, bytes)
    if must_be_utf8:
        try:
            data.decode()
        except UnicodeDecodeError:
            raise NotCanonical from None
    return data
