"""A tensor that a run recorded. Apart from the rest of the model, since NumPy is slow to import."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]


class Quantisation(NamedTuple):
    """A real value is (stored - zero_point) * scale. Several scales go along `axis`."""

    scale: tuple[float, ...]
    zero_point: tuple[float, ...]
    axis: int


class Recorded(NamedTuple):
    """A recorded tensor, read on demand.

    `name` is the key in its file, and `node` the node's name as far as that tells.
    """

    name: str
    node: str
    port: int
    load: Callable[[], Array]
    quantisation: Quantisation | None = None


class Weights(NamedTuple):
    """Figures about one op's weights: the magnitudes of floats, or the scale of quantised ones."""

    largest: float | None = None
    typical: float | None = None
    step: float | None = None
    # How many scales they have.
    scales: float | None = None
    # The energy that the op lost as its sums saturated, as a share of its output's.
    saturation: float | None = None


class FloatList(NamedTuple):
    """Nodes to leave in float, spelled as the `argument` of `tool` takes them, if there is such a tool."""

    argument: str
    tool: str
    names: list[str]
    caveat: str = ""
