"""Facts about a model that only its loader can state."""

from typing import NamedTuple


class Remark(NamedTuple):
    """One fact in words, such as a float op in an integer model. The report has a section per `topic`."""

    topic: str
    text: str
    nodes: tuple[str, ...] = ()
    # How many convolutions and products it counts as quantised.
    quantised_products: int = 0
