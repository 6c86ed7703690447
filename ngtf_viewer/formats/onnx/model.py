"""Reads an ONNX model into plain data. Weights and external data are never loaded."""

import io
import re
import zlib
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from ngtf_viewer.files.source import GZIP_MAGIC, Source
from ngtf_viewer.formats.onnx.weights import without_weights
from ngtf_viewer.model import AttrValue, DType, Shape, Tensor

# ir_version, then printable producer fields, then the graph (field 7) or an opset (field 8).
_START = re.compile(rb"\x08[\x01-\x1f]([\x12\x1a\x22\x32][\x00-\x7f][ -~]*?|\x28.){0,5}[\x3a\x42]", re.DOTALL)
_TYPE_NAMES = {"float": "float32", "double": "float64"}
_MOST_VALUES = 16


class Value(NamedTuple):
    dtype: str | None
    shape: Shape


class OnnxNode(NamedTuple):
    """A NodeProto as plain data. An omitted input or output is an empty string."""

    name: str
    op: str
    domain: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attrs: Mapping[str, AttrValue]
    subgraphs: Mapping[str, "OnnxGraph"]
    metadata: Mapping[str, str]
    overload: str


class OnnxGraph(NamedTuple):
    """A graph, a subgraph or a local function."""

    nodes: list[OnnxNode]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    initializers: Mapping[str, Tensor]
    values: Mapping[str, Value]


class OnnxModel(NamedTuple):
    graph: OnnxGraph
    # By domain, name and overload.
    functions: Mapping[tuple[str, str, str], OnnxGraph]
    domains: frozenset[str]
    # The tool that saved it last.
    producer: str


def is_onnx(source: Source) -> bool:
    is_named = source.basename.removesuffix(".gz").endswith(".onnx")
    return bool(_START.match(source.head[:256])) or (is_named and source.head[:1] == b"\x08")


def read_model(source: Source) -> OnnxModel:
    try:
        import onnx
    except ImportError as error:
        raise source.error("an ONNX model; to read it, run: pip install 'ngtf-viewer[onnx]'") from error
    from google.protobuf.message import DecodeError

    try:
        model = onnx.ModelProto.FromString(_structure(source))
        if not model.HasField("graph") or (model.ir_version >= 3 and not model.opset_import):
            raise ValueError("it is truncated, or lacks its graph or its opsets")
        functions = {
            (_text(each.domain), _text(each.name), _text(getattr(each, "overload", ""))): OnnxGraph(
                list(map(_node, each.node)), _texts(each.input), _texts(each.output), {}, {}
            )
            for each in model.functions
        }
        domains = frozenset(_text(each.domain) for each in model.opset_import)
        return OnnxModel(_graph(model.graph), functions, domains, _text(model.producer_name))
    except DecodeError as error:
        raise source.error("not a valid ONNX model: it is damaged") from error
    except ValueError as error:
        raise source.error(f"not a valid ONNX model: {error}") from error
    except OSError as error:
        raise source.error(f"cannot be read: {error.strerror or error}") from error


def _structure(source: Source) -> bytes:
    if source.path:
        with source.open() as stored:
            if stored.read(len(GZIP_MAGIC)) != GZIP_MAGIC:
                return without_weights(stored)
    return without_weights(io.BytesIO(source.read()))


def _text(value: str | bytes) -> str:
    """Decode a string field. Protobuf returns bytes if it is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(map(_text, values))


def _graph(graph: Any) -> OnnxGraph:
    initializers = {_text(each.name): _tensor(each, each.dims) for each in graph.initializer}
    initializers |= {_text(each.values.name): _sparse(each) for each in graph.sparse_initializer}
    described = [*graph.value_info, *graph.input, *graph.output]
    return OnnxGraph(
        list(map(_node, graph.node)),
        _texts(each.name for each in graph.input),
        _texts(each.name for each in graph.output),
        initializers,
        {_text(each.name): _value(each.type) for each in described},
    )


def _node(node: Any) -> OnnxNode:
    return OnnxNode(
        _text(node.name),
        _text(node.op_type),
        _text(node.domain),
        _texts(node.input),
        _texts(node.output),
        {_text(each.name): _attribute(each) for each in node.attribute if not each.HasField("g")},
        {_text(each.name): _graph(each.g) for each in node.attribute if each.HasField("g")},
        {_text(each.key): _text(each.value) for each in getattr(node, "metadata_props", ())},
        _text(getattr(node, "overload", "")),
    )


@cache
def default_of(op: str, domain: str, name: str) -> AttrValue:
    """Return an attribute's default, or None unless all versions of its op have the same."""
    schemas = _schemas().get((op, domain), ())
    stated = (each.attributes[name].default_value for each in schemas if name in each.attributes)
    first, *others = [_attribute(each) if each.type else None for each in stated] or [None]
    return first if all(each == first for each in others) else None


@cache
def _schemas() -> dict[tuple[str, str], list[Any]]:
    import onnx

    found: dict[tuple[str, str], list[Any]] = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        found.setdefault((schema.name, schema.domain), []).append(schema)
    return found


def _attribute(attribute: Any) -> AttrValue:
    if attribute.ref_attr_name:
        return f"@{_text(attribute.ref_attr_name)}"
    if attribute.HasField("t"):
        return _tensor(attribute.t, attribute.t.dims)
    if attribute.HasField("sparse_tensor"):
        return _sparse(attribute.sparse_tensor)
    if attribute.HasField("s"):
        return _text(attribute.s)
    if attribute.HasField("i") or attribute.HasField("f"):
        return int(attribute.i) if attribute.HasField("i") else float(attribute.f)
    return tuple(attribute.ints) or tuple(attribute.floats) or _texts(attribute.strings)


def _type_name(code: int) -> str:
    import onnx

    known = onnx.TensorProto.DataType.DESCRIPTOR.values_by_number.get(code)
    name = known.name.lower() if known else f"type {code}"
    return _TYPE_NAMES.get(name, name)


def _sparse(sparse: Any) -> Tensor:
    checksum = zlib.crc32(sparse.SerializeToString())
    return Tensor(DType(_type_name(sparse.values.data_type)), Shape(tuple(sparse.dims)), (), checksum)


def _tensor(tensor: Any, dims: Any) -> Tensor:
    """Summarise a tensor. If its data was skipped, checksum its header, so that no two seem equal."""
    from onnx import numpy_helper

    dtype, values = _type_name(tensor.data_type), ()
    data = tensor.raw_data or repr([*tensor.float_data, *tensor.int64_data, *tensor.int32_data]).encode()
    has_data = data != b"[]" and not tensor.data_location
    is_short = not dims or (len(dims) == 1 and dims[0] <= _MOST_VALUES and "int" in dtype)
    if has_data and is_short and dtype in ("float32", "float64", "int32", "int64", "bool"):
        values = tuple(numpy_helper.to_array(tensor).ravel().tolist())
    is_read = has_data or 0 in dims
    checksum = zlib.crc32(data if is_read else tensor.SerializeToString())
    return Tensor(DType(dtype), Shape(tuple(dims)), values, checksum, is_read)


def _value(described: Any) -> Value:
    kind = described.WhichOneof("value")
    if kind not in ("tensor_type", "sparse_tensor_type"):
        return Value(kind and kind.removesuffix("_type"), Shape(None))
    tensor = getattr(described, kind)
    dims = tuple(
        each.dim_value if each.HasField("dim_value") else _text(each.dim_param) or -1
        for each in tensor.shape.dim
    )
    dtype = _type_name(tensor.elem_type) if tensor.elem_type else None
    return Value(dtype, Shape(dims if tensor.HasField("shape") else None))
