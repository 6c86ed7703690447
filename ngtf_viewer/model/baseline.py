"""What a stored report says, as far as a later run is compared with it."""

from collections.abc import Mapping
from typing import NamedTuple

from ngtf_viewer.model.breaks import Break
from ngtf_viewer.model.provenance import Fusion, Kernel


class BaselineGraph(NamedTuple):
    id: str
    name: str | None
    purpose: str
    nodes: int
    # The numbers of accelerated and of all compute ops.
    coverage: tuple[int, int] | None
    clusters: int
    fusions: list[Fusion]
    compilations: int | None
    # Only the kernels whose kind is known, which are then all of their cluster's.
    kernels: tuple[Kernel, ...] = ()
    peak_bytes: int | None = None
    # The compute ops by type.
    ops: Mapping[str, int] = {}
    # Of one run.
    flops: int | None = None
    time_us: float = 0
    quantised_products: int = 0


class Baseline(NamedTuple):
    """A stored report. `graphs` leaves out those that only set up, and has the main one first."""

    label: str
    graphs: list[BaselineGraph]
    # Compile count per recompiled function. None if the report has no such list.
    recompiles: dict[str, int] | None
    # Whether a graph without coverage may be only a pass of another, as in a report that names no main graph.
    may_list_passes: bool = False
    # None if the report has no such list.
    breaks: list[Break] | None = None
