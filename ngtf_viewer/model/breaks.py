"""The places at which a compiler that traces Python had to stop."""

from typing import NamedTuple


class Break(NamedTuple):
    """One place where a function is cut, and eager code runs. Lines are written as "model.py:23"."""

    source: str
    # The compiler's words.
    reason: str
    # The node that stands for it in the graph. It is none of the user's ops.
    node: str = ""
    # The innermost layers that run it. Several may have the same code.
    layers: tuple[str, ...] = ()
    # The text of the line.
    code: str = ""
    explanation: str = ""
    # The most useful first.
    hints: tuple[str, ...] = ()
    # For a break inside a library, the user's line that led there.
    called_from: str | None = None
    # A function that it leaves eager: from the break on, or wholly.
    eager_function: str | None = None
    is_wholly_eager: bool = False
    is_in_loop: bool = False
    # A prediction: the number of clusters if this break alone were gone.
    graphs_without: int = 1

    @property
    def layer(self) -> str | None:
        return next(iter(self.layers), None)
