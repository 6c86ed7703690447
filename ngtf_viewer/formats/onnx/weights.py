"""Copies an ONNX file's structure and skips its weights, which are nearly all of its bytes."""

import io
from typing import IO

# Messages up to this size are copied whole, so that small constants keep their values.
_SMALL = 512
_MAX_DEPTH = 100
# Per kind of message, the numbers of the fields that can lead to a tensor.
_CHILDREN = {
    "model": {7: "graph", 20: "training", 25: "function"},
    "training": {1: "graph", 2: "graph"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
_TENSOR_DATA = {4, 5, 6, 7, 9, 10, 11}
_REPEATED_IN_MODEL = {8, 14, 20, 25, 26}
_MAX_SINGULAR_FIELDS = 100
_FIXED_SIZES = {1: 8, 5: 4}


def without_weights(stream: IO[bytes]) -> bytes:
    """Return the serialised model without the data of large tensors. Raise ValueError if it is damaged."""
    end = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    return _message(stream, end, "model", 0)


def _message(stream: IO[bytes], end: int, kind: str, depth: int) -> bytes:
    if depth > _MAX_DEPTH:
        raise ValueError("its subgraphs are nested too deeply")
    kept, singular_fields = bytearray(), 0
    while (start := stream.tell()) < end:
        tag = _read_varint(stream)
        number, wire_type = tag >> 3, tag & 7
        # Zeros or other filler would otherwise be read as millions of tiny fields.
        singular_fields += kind == "model" and (wire_type != 2 or number not in _REPEATED_IN_MODEL)
        if not number or singular_fields > _MAX_SINGULAR_FIELDS:
            raise ValueError(f"it is damaged at byte {start:,}")
        if wire_type == 0:
            kept += _varint(tag) + _varint(_read_varint(stream))
            continue
        if wire_type not in (1, 2, 5):
            raise ValueError(f"it is damaged at byte {start:,}")
        size = _FIXED_SIZES.get(wire_type) or _read_varint(stream)
        stop = stream.tell() + size
        if stop > end:
            raise ValueError(f"it is {'damaged' if depth else 'truncated or damaged'} at byte {start:,}")
        if kind == "tensor" and number in _TENSOR_DATA:
            stream.seek(stop)
            continue
        child = _CHILDREN[kind].get(number) if size > _SMALL else None
        body = _message(stream, stop, child, depth + 1) if child else stream.read(size)
        kept += _varint(tag) + (_varint(len(body)) if wire_type == 2 else b"") + body
    return bytes(kept)


def _read_varint(stream: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)
        if not byte:
            raise ValueError("it is truncated")
        value |= (byte[0] & 127) << shift
        if byte[0] < 128:
            return value
    raise ValueError(f"it is damaged at byte {stream.tell():,}")


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    return bytes([*encoded, value])
