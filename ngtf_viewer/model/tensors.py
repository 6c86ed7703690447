"""A tensor that a run recorded. Apart from the rest of the model, since NumPy is slow to import."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]


class Recorded(NamedTuple):
    """`name` is the key in its file, and `node` the node's name as far as that tells."""

    name: str
    node: str
    port: int
    load: Callable[[], Array]
