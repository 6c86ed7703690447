"""Types and sizes of tensors, which may be formulas in symbols such as `2*s70`."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ngtf_viewer import limits

_ANNOTATION = re.compile(r"([a-z]\w*)\[(.*?)\](?:\[(.*?)\])?([\w:]*)")
_BITS = re.compile(r"\d+")
_LONG_NAMES = {"b": "bool", "f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}
_OPERATORS: dict[object, Callable[..., int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Pow: lambda base, power: int(base ** min(power, 8)),
    **dict.fromkeys(("Max", "max"), max),
    **dict.fromkeys(("Min", "min"), min),
    "Mod": operator.mod,
}
_LONGEST_FORMULA = 400


class Value(NamedTuple):
    dtype: str
    sizes: tuple[str, ...]
    strides: tuple[str, ...] = ()


@lru_cache(maxsize=4096)
def parse_value(annotation: str) -> Value | None:
    """Read "f32[4, s0][s0, 1]cpu". Return None for anything but a tensor."""
    if not (found := _ANNOTATION.fullmatch(annotation)):
        return None
    letters = found[1][: bits.start()] if (bits := _BITS.search(found[1])) else found[1]
    dtype = "bool" if letters == "b" else _LONG_NAMES.get(letters, letters) + found[1][len(letters) :]
    return Value(dtype, split_list(found[2]), split_list(found[3] or ""))


def split_list(text: str) -> tuple[str, ...]:
    """Split at the commas that are in no brackets."""
    parts: list[str] = []
    depth = 0
    for piece in text.split(","):
        if depth > 0:
            parts[-1] += f",{piece}"
        else:
            parts.append(piece.strip())
        depth += sum(map(piece.count, "([")) - sum(map(piece.count, ")]"))
    return tuple(filter(None, parts))


class Sizes:
    """Works out sizes, given the value that each symbol had when the graph was compiled."""

    def __init__(self, symbols: Mapping[str, int]) -> None:
        self._known: dict[str, int | None] = dict(symbols)

    def of(self, formulas: Sequence[str]) -> list[int] | None:
        found = [self._size(each) for each in formulas]
        return None if None in found else [each or 0 for each in found]

    def count(self, value: Value | None) -> int | None:
        sizes = self.of(value.sizes) if value else None
        return None if sizes is None or math.prod(sizes) > limits.MAX_COUNT else math.prod(sizes)

    def stored_bytes(self, value: Value | None) -> int | None:
        """Return a tensor's size in memory, in which a dimension with a stride of 0 counts once."""
        if value is None:
            return None
        repeated = {at for at, stride in enumerate(value.strides) if stride == "0"}
        stored = tuple(size for at, size in enumerate(value.sizes) if at not in repeated)
        count, bits = self.count(Value(value.dtype, stored)), _BITS.search(value.dtype)
        return None if count is None else count * (int(bits[0][:3]) if bits else 8) // 8

    def _size(self, formula: str) -> int | None:
        if formula not in self._known:
            try:
                size = self._evaluate(ast.parse(formula[:_LONGEST_FORMULA], mode="eval").body)
                self._known[formula] = size if size >= 0 and len(formula) <= _LONGEST_FORMULA else None
            except (
                SyntaxError,
                LookupError,
                TypeError,
                ValueError,
                ArithmeticError,
                RecursionError,
                MemoryError,
            ):
                self._known[formula] = None
        return self._known[formula]

    def _evaluate(self, node: ast.expr) -> int:
        result = None
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            result = node.value
        elif isinstance(node, ast.Name):
            result = self._known[node.id]
        elif isinstance(node, ast.BinOp):
            result = _OPERATORS[type(node.op)](self._evaluate(node.left), self._evaluate(node.right))
        elif isinstance(node, ast.UnaryOp):
            result = _OPERATORS[type(node.op)](self._evaluate(node.operand))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            result = _OPERATORS[node.func.id](*map(self._evaluate, node.args))
        if result is None or abs(result) > limits.MAX_COUNT:
            raise ValueError("not a size")
        return result
