"""Converts attribute values between protobuf and the model, without weights."""

import math
import struct
import zlib
from functools import cache
from typing import Any

from ngtf_viewer.formats.graphdef.schema import DataType
from ngtf_viewer.formats.graphdef.text_weights import LARGE, fingerprint
from ngtf_viewer.model import AttrValue, DType, FunctionRef, Shape, Tensor

_MAX_SHOWN_VALUES = 16
_MAX_SHOWN_BYTES = 1024
# Per type: the field that lists its values, and their layout in `tensor_content`.
_VALUE_FIELDS = {
    "float": ("float_val", "f"),
    "double": ("double_val", "d"),
    "int32": ("int_val", "i"),
    "int64": ("int64_val", "q"),
    "bool": ("bool_val", "?"),
    "string": ("string_val", ""),
}
# TensorFlow's names for the types that other formats name by their size.
_OWN_NAMES = {"float16": "half", "float32": "float", "float64": "double"}
_SHAPE_TYPES = ("int32", "int64", "bool", "string")
_LIST_FIELDS = {bool: "b", int: "i", float: "f", str: "s", DType: "type"}


@cache
def dtype_from_proto(number: int) -> DType:
    known = number in DataType.values()
    return DType(DataType.Name(number).removeprefix("DT_").lower() if known else f"type {number}")


def shape_from_proto(proto: Any) -> Shape:
    return Shape(None if proto.unknown_rank else tuple(dim.size for dim in proto.dim))


def _text(data: bytes) -> str:
    if len(data) > _MAX_SHOWN_BYTES:
        # Engines and serialised graphs, which may hold weights.
        return f"<{len(data):,} bytes, checksum {zlib.crc32(data):08x}>"
    return data.decode(errors="backslashreplace")


def holds_weights(tensor: Any, most_values: int) -> bool:
    """Whether a tensor counts as weights. Scalars do not, nor do short ones of the types that shapes have."""
    is_shape_type = dtype_from_proto(tensor.dtype).name in _SHAPE_TYPES
    return math.prod(dim.size for dim in tensor.tensor_shape.dim) > (most_values if is_shape_type else 1)


def _tensor(proto: Any) -> Tensor:
    dtype, shape, content = (
        dtype_from_proto(proto.dtype),
        shape_from_proto(proto.tensor_shape),
        proto.tensor_content,
    )
    field, layout = _VALUE_FIELDS.get(dtype.name, ("", ""))
    count = math.prod(dim.size for dim in proto.tensor_shape.dim)
    if layout and not content and 0 < count * struct.calcsize(layout) <= LARGE:
        # A list may leave out the repeats of its last value, or all of its zeros.
        listed = list(getattr(proto, field)[:count]) or [0]
        content = struct.pack(f"<{count}{layout}", *listed, *listed[-1:] * (count - len(listed)))
    values: tuple[Any, ...] = ()
    if field and not holds_weights(proto, _MAX_SHOWN_VALUES):
        if not layout:
            values = tuple(map(_text, getattr(proto, field)[:_MAX_SHOWN_VALUES]))
        elif content and len(content) == count * struct.calcsize(layout):
            values = struct.unpack(f"<{count}{layout}", content)
    if values:
        checksum = zlib.crc32(repr(values).encode())
    else:
        checksum = zlib.crc32(fingerprint(content) if content else proto.SerializeToString())
    return Tensor(dtype, shape, values, checksum)


_READERS: dict[str, Any] = {
    "s": _text,
    "i": int,
    "f": float,
    "b": bool,
    "type": dtype_from_proto,
    "shape": shape_from_proto,
    "tensor": _tensor,
    "func": lambda function: FunctionRef(function.name),
    "placeholder": lambda name: f"${name}",
}


def from_proto(value: Any) -> AttrValue:
    kind = value.WhichOneof("value")
    if kind == "list":
        return tuple(_READERS[field.name](item) for field, items in value.list.ListFields() for item in items)
    return _READERS[kind](getattr(value, kind)) if kind else None


def _dtype_number(dtype: DType) -> int:
    name = f"DT_{_OWN_NAMES.get(dtype.name, dtype.name).upper()}"
    return int(DataType.Value(name)) if name in DataType.DESCRIPTOR.values_by_name else 0


def to_proto(value: AttrValue) -> dict[str, Any]:
    """The keyword arguments of an AttrValue message."""
    if isinstance(value, tuple):
        lists: dict[str, list[Any]] = {}
        for item in value:
            for field, encoded in to_proto(format(item) if isinstance(item, tuple) else item).items():
                lists.setdefault(field, []).append(encoded)
        return {"list": lists}
    if isinstance(value, Shape):
        dims = [{"size": size if isinstance(size, int) else -1} for size in value.dims or ()]
        return {"shape": {"dim": dims, "unknown_rank": value.dims is None}}
    if isinstance(value, Tensor):
        tensor = {"dtype": _dtype_number(value.dtype), "tensor_shape": to_proto(value.shape)["shape"]}
        value_field = _VALUE_FIELDS.get(_OWN_NAMES.get(value.dtype.name, value.dtype.name))
        if value.values and value_field:
            listed = [item.encode() if isinstance(item, str) else item for item in value.values]
            tensor[value_field[0]] = listed
        return {"tensor": tensor}
    if isinstance(value, FunctionRef):
        return {"func": {"name": value.name}}
    if isinstance(value, DType):
        return {"type": _dtype_number(value)}
    if isinstance(value, str) or (isinstance(value, int) and abs(value) >= 2**63):
        return {"s": str(value).encode(errors="replace")}
    return {} if value is None else {_LIST_FIELDS[type(value)]: value}
