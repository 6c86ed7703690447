"""A .tflite file as plain data. Its weights are never read."""

from typing import NamedTuple

from ngtf_viewer.files.source import Source
from ngtf_viewer.model import AttrValue, DType, Shape


class TensorInfo(NamedTuple):
    # Empty if the names were stripped.
    name: str
    dtype: DType
    shape: Shape
    has_data: bool
    is_variable: bool
    # How many scales it is quantised with: none, one, or one per channel. Then the first, and its zero point.
    scale_count: int
    scale: float
    zero_point: int


class Operator(NamedTuple):
    op: str
    is_custom: bool
    # Positions among the subgraph's tensors. An optional input that is left out is -1.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: dict[str, AttrValue]
    # The subgraphs that it runs.
    calls: tuple[int, ...]


class Subgraph(NamedTuple):
    name: str
    tensors: list[TensorInfo]
    operators: list[Operator]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    def writers(self) -> dict[int, int]:
        """Return the position of the operator that writes each tensor."""
        return {tensor: at for at, operator in enumerate(self.operators) for tensor in operator.outputs}


class SignatureDef(NamedTuple):
    name: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class ModelFile(NamedTuple):
    subgraphs: list[Subgraph]
    signatures: list[SignatureDef]

    def called_by(self, entry: int) -> set[int]:
        """Return the other subgraphs that one runs, directly or not."""
        found, waiting = {entry}, [entry]
        while waiting:
            called = {at for operator in self.subgraphs[waiting.pop()].operators for at in operator.calls}
            waiting += called - found
            found |= called
        return found - {entry}


def is_tflite(source: Source) -> bool:
    return source.head[4:8] == b"TFL3"
