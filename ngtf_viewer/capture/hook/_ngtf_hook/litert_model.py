"""Reads the little of a .tflite file that recording needs. Numbers are those of LiteRT's schema."""

import struct
from typing import Any

_CUSTOM = 32
_STATEFUL = {
    129: "CALL_ONCE",
    136: "HASHTABLE",
    137: "HASHTABLE_FIND",
    138: "HASHTABLE_IMPORT",
    139: "HASHTABLE_SIZE",
    142: "VAR_HANDLE",
    143: "READ_VARIABLE",
    144: "ASSIGN_VARIABLE",
    146: "RANDOM_STANDARD_NORMAL",
    148: "RANDOM_UNIFORM",
    149: "MULTINOMIAL",
    173: "STABLEHLO_CUSTOM_CALL",
}
_RUNS_A_SUBGRAPH = {
    31: "CALL",
    118: "IF",
    119: "WHILE",
    200: "STABLEHLO_WHILE",
    206: "STABLEHLO_COMPOSITE",
    209: "STABLEHLO_CASE",
}


class _Table:
    """A FlatBuffers table. Fields go by their position in the schema."""

    def __init__(self, data: bytearray, start: int) -> None:
        self._data, self._start = data, start

    def _at(self, kind: str, position: int) -> int:
        return int(struct.unpack_from("<" + kind, self._data, position)[0])

    def _position(self, field: int) -> int:
        fields, slot = self._start - self._at("i", self._start), 4 + 2 * field
        offset = self._at("H", fields + slot) if slot < self._at("H", fields) else 0
        return offset and self._start + offset

    def target(self, field: int) -> int:
        position = self._position(field)
        return position and position + self._at("I", position)

    def number(self, field: int, kind: str) -> int:
        position = self._position(field)
        return position and self._at(kind, position)

    def numbers(self, field: int, kind: str) -> "list[Any]":
        start = self.target(field)
        return (
            list(struct.unpack_from(f"<{self._at('I', start)}{kind}", self._data, start + 4)) if start else []
        )

    def text(self, field: int) -> str:
        return bytes(self.numbers(field, "B")).decode("utf-8", "replace")

    def table(self, field: int) -> "_Table | None":
        start = self.target(field)
        return _Table(self._data, start) if start else None

    def tables(self, field: int) -> "list[_Table]":
        first = self.target(field) + 4
        offsets = self.numbers(field, "I")
        return [_Table(self._data, first + 4 * index + offset) for index, offset in enumerate(offsets)]


class Subgraph:
    """One subgraph of a model. Tensors and operators go by their index."""

    def __init__(self, content: bytes, index: int) -> None:
        self._data = bytearray(content)
        model = _Table(self._data, struct.unpack_from("<I", content)[0])
        self._codes, self._all, self._buffers = model.tables(1), model.tables(2), model.tables(4)
        self._own = self._all[index]
        self._tensors = self._own.tables(0)
        self.inputs, self.outputs = self._own.numbers(1, "i"), self._own.numbers(2, "i")
        # The inputs and the outputs of each operator, in the order they run.
        self.operators = [(each.numbers(1, "i"), each.numbers(2, "i")) for each in self._own.tables(3)]

    def name(self, tensor: int) -> str:
        return self._tensors[tensor].text(3)

    def shape(self, tensor: int) -> "list[int]":
        return self._tensors[tensor].numbers(0, "i")

    def float_data(self, tensor: int) -> bytes:
        """Return the bytes of a float32 constant, and none for any other tensor."""
        table = self._tensors[tensor]
        is_plain = not table.number(1, "b") and not table.target(6) and table.number(2, "I")
        start = self._buffers[table.number(2, "I")].target(0) if is_plain else 0
        size = struct.unpack_from("<I", self._data, start)[0] if start else 0
        return bytes(self._data[start + 4 : start + 4 + size])

    def quantisation(self, tensor: int) -> "dict[str, Any] | None":
        found = self._tensors[tensor].table(4)
        if not found or not found.numbers(2, "f"):
            return None
        zero_point = found.numbers(3, "q") or [0]
        return {"scale": found.numbers(2, "f"), "zero_point": zero_point, "axis": found.number(6, "i")}

    def stateful_ops(self) -> "list[str | None]":
        """Return for each operator what it is, if it may have state or side effects."""
        others = [each for each in self._all if each is not self._own]
        are_calls_safe = not any(any(self._stateful_in(each, {})) for each in others)
        return self._stateful_in(self._own, {} if are_calls_safe else _RUNS_A_SUBGRAPH)

    def _stateful_in(self, subgraph: _Table, also: "dict[int, str]") -> "list[str | None]":
        variables = {index for index, each in enumerate(subgraph.tables(0)) if each.number(5, "B")}
        found = []
        for operator in subgraph.tables(3):
            code = self._codes[operator.number(0, "I")]
            builtin = max(code.number(0, "b"), code.number(3, "i"))
            kind = (
                (code.text(1) or "CUSTOM")
                if builtin == _CUSTOM
                else _STATEFUL.get(builtin, also.get(builtin))
            )
            has_variable = variables.intersection(operator.numbers(1, "i"))
            found.append(kind or ("one with a variable" if has_variable else None))
        return found

    def model_cut_to(self, count: int) -> bytes:
        """Return the model with only the first operators of this subgraph."""
        if count < len(self.operators):
            struct.pack_into("<I", self._data, self._own.target(3), count)
        return bytes(self._data)


def with_first_subgraph(content: bytes, index: int) -> bytes:
    """Return the model with this subgraph swapped to the front, and without its signatures."""
    data = bytearray(content)
    model = _Table(data, struct.unpack_from("<I", content)[0])
    first, offsets = model.target(2) + 4, model.numbers(2, "I")
    # An offset counts from its own place.
    struct.pack_into("<I", data, first, offsets[index] + 4 * index)
    struct.pack_into("<I", data, first + 4 * index, offsets[0] - 4 * index)
    if model.target(7):
        struct.pack_into("<I", data, model.target(7), 0)
    return bytes(data)
