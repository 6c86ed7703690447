"""Reads a .tflite file with its makers' schema, which checks nothing by itself."""

import mmap
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ngtf_viewer.files.source import GZIP_MAGIC, Source
from ngtf_viewer.formats.tflite.model import ModelFile, Operator, SignatureDef, Subgraph, TensorInfo
from ngtf_viewer.model import AttrValue, DType, Shape

# The options that hold a member of an enumeration, and its name in the schema.
_ENUMERATIONS = {
    "FusedActivationFunction": "ActivationFunctionType",
    "Padding": "Padding",
    "InDataType": "TensorType",
    "OutDataType": "TensorType",
    "OutType": "TensorType",
    "OutputType": "TensorType",
}
_NOT_OPTIONS = re.compile(r"Init$|GetRootAs|.*(AsNumpy|Length|IsNone|BufferHasIdentifier)$|_")


def read_model(source: Source) -> ModelFile:
    try:
        from ai_edge_litert import schema_py_generated as schema
    except ImportError as error:
        cause = "a LiteRT (TensorFlow Lite) model; to read it, run: pip install 'ngtf-viewer[litert]'"
        raise source.error(cause) from error
    with _content(source) as content:
        reader = _Reader(schema, content)
        try:
            return reader.model()
        except (struct.error, TypeError, IndexError, OverflowError, AttributeError, ValueError) as error:
            cause = str(error) if isinstance(error, _DamageError) else "it points outside the file"
            raise source.error(
                f"the LiteRT (TensorFlow Lite) model is truncated or damaged in {reader.place}: {cause}"
            ) from error


@contextmanager
def _content(source: Source) -> Iterator[bytes | mmap.mmap]:
    """Map a plain file, so that the pages that hold weights stay on disk."""
    try:
        with source.open() as stored:
            is_plain = source.path and not stored.read(3).startswith(GZIP_MAGIC)
            mapped = mmap.mmap(stored.fileno(), 0, access=mmap.ACCESS_READ) if is_plain else None
    except (OSError, ValueError):
        mapped = None
    if mapped is None:
        yield source.read()
    else:
        with mapped:
            yield mapped


class _DamageError(ValueError):
    pass


@cache
def _names(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


@cache
def _fields(options: type) -> dict[str, str]:
    """Return each accessor of a table of options, with the field's name as the schema spells it."""
    accessors = (name for name in vars(options) if not _NOT_OPTIONS.match(name))
    return {name: re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower() for name in accessors}


def _text(stored: bytes | None) -> str:
    return (stored or b"").decode(errors="replace")


def _checked(index: int, count: int, kind: str) -> int:
    if not 0 <= index < count:
        raise _DamageError(f"there is no {kind} {index}")
    return index


class _Reader:
    def __init__(self, schema: Any, content: bytes | mmap.mmap) -> None:
        self._schema, self._content = schema, content
        self.place = "its header"
        # Tables may share a list, so a small file could otherwise ask for endless work.
        self._items_left = len(content)

    def model(self) -> ModelFile:
        self._root = self._schema.Model.GetRootAs(self._content, 0)
        self._codes = [self._code(each) for each in self._list(self._root, "OperatorCodes")]
        self._filled = [self._has_data(each) for each in self._list(self._root, "Buffers")]
        subgraphs = [self._subgraph(*each) for each in enumerate(self._list(self._root, "Subgraphs"))]
        if not subgraphs:
            raise _DamageError("there is no subgraph")
        self.place = "its signatures"
        signatures = [self._signature(each, subgraphs) for each in self._list(self._root, "SignatureDefs")]
        return ModelFile(subgraphs, signatures)

    def _list(self, table: Any, field: str) -> list[Any]:
        count = getattr(table, f"{field}Length")()
        self._items_left -= count
        if self._items_left < 0:
            raise _DamageError("a list is longer than the file")
        return list(map(getattr(table, field), range(count)))

    def _code(self, code: Any) -> tuple[str, bool]:
        # Codes above 127 have a newer field, which old files lack.
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        name = _names(self._schema.BuiltinOperator).get(number, f"BUILTIN_{number}")
        return (_text(code.CustomCode()) or name, True) if name == "CUSTOM" else (name, False)

    def _has_data(self, buffer: Any) -> bool:
        # A large model has its weights after the FlatBuffer, at these offsets.
        if buffer.Offset() > 1 and buffer.Offset() + buffer.Size() > len(self._content):
            raise _DamageError("its weights end after the file does")
        if length := buffer.DataLength():
            buffer.Data(length - 1)  # Fails if the file was cut.
        return bool(length or buffer.Size())

    def _subgraph(self, index: int, subgraph: Any) -> Subgraph:
        self.place = f"the tensors of subgraph {index}"
        tensors = [self._tensor(each) for each in self._list(subgraph, "Tensors")]
        ends = [self._tensor_list(subgraph, field, len(tensors)) for field in ("Inputs", "Outputs")]
        operators = []
        for at, operator in enumerate(self._list(subgraph, "Operators")):
            self.place = f"operator {at} of subgraph {index}"
            operators.append(self._operator(operator, len(tensors)))
        inputs, outputs = (tuple(tensor for tensor in each if tensor >= 0) for each in ends)
        return Subgraph(_text(subgraph.Name()), tensors, operators, inputs, outputs)

    def _tensor_list(self, table: Any, field: str, count: int) -> tuple[int, ...]:
        return tuple(-1 if at == -1 else _checked(at, count, "tensor") for at in self._list(table, field))

    def _tensor(self, tensor: Any) -> TensorInfo:
        quantisation = tensor.Quantization()
        scales = quantisation.ScaleLength() if quantisation else 0
        is_filled = tensor.Buffer() and self._filled[_checked(tensor.Buffer(), len(self._filled), "buffer")]
        return TensorInfo(
            _text(tensor.Name()),
            DType(_names(self._schema.TensorType).get(tensor.Type(), "unknown").lower()),
            Shape(tuple(self._list(tensor, "ShapeSignature") or self._list(tensor, "Shape"))),
            bool(is_filled),
            bool(tensor.IsVariable()),
            scales,
            quantisation.Scale(0) if scales else 0.0,
            quantisation.ZeroPoint(0) if scales and quantisation.ZeroPointLength() else 0,
        )

    def _operator(self, operator: Any, tensor_count: int) -> Operator:
        op, is_custom = self._codes[_checked(operator.OpcodeIndex(), len(self._codes), "operator code")]
        options = self._options(operator, "BuiltinOptions") | self._options(operator, "BuiltinOptions2")
        called = (value for key, value in options.items() if "subgraph" in key)
        calls = [at for each in called for at in (each if isinstance(each, tuple) else (each,))]
        count = self._root.SubgraphsLength()
        return Operator(
            op,
            is_custom,
            self._tensor_list(operator, "Inputs", tensor_count),
            tuple(at for at in self._tensor_list(operator, "Outputs", tensor_count) if at >= 0),
            options,
            tuple(_checked(at, count, "subgraph") for at in calls if isinstance(at, int)),
        )

    def _options(self, operator: Any, union: str) -> dict[str, AttrValue]:
        kind = _names(getattr(self._schema, union)).get(getattr(operator, f"{union}Type")(), "NONE")
        table = getattr(operator, union)()
        if kind == "NONE" or table is None:
            return {}
        table_type = getattr(self._schema, kind)
        options = table_type()
        options.Init(table.Bytes, table.Pos)
        found: dict[str, AttrValue] = {}
        for accessor, name in _fields(table_type).items():
            if hasattr(options, f"{accessor}Length"):
                # A long list is a payload, such as a composite op's attributes.
                if getattr(options, f"{accessor}Length")() <= 32:
                    found[name] = tuple(self._list(options, accessor))
                continue
            value = getattr(options, accessor)()
            if accessor in _ENUMERATIONS:
                value = _names(getattr(self._schema, _ENUMERATIONS[accessor])).get(value, value)
            found[name] = _text(value) if isinstance(value, bytes) else value
        return found

    def _signature(self, signature: Any, subgraphs: list[Subgraph]) -> SignatureDef:
        index = _checked(signature.SubgraphIndex(), len(subgraphs), "subgraph")
        count = len(subgraphs[index].tensors)
        inputs, outputs = (
            {_text(each.Name()): _checked(each.TensorIndex(), count, "tensor") for each in listed}
            for listed in (self._list(signature, "Inputs"), self._list(signature, "Outputs"))
        )
        return SignatureDef(_text(signature.SignatureKey()), index, inputs, outputs)
