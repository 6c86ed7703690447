"""What a kernel computes and moves, and what a cluster keeps in memory."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import NamedTuple


class Widening(NamedTuple):
    """A product ran in a wider type. `cause` is the op that widened it, or None if the backend did."""

    asked: str
    ran: str
    cause: str | None = None


class Cost(NamedTuple):
    """A kernel's work in one run of its graph on one device, with loops counted. None is unknown."""

    flops: int | None
    # What it reads and writes.
    bytes: int | None
    # The part of `flops` that each of its origins has. The rest is shared by them all.
    by_op: Mapping[str, int] = {}
    # How often it runs.
    calls: int | None = 1
    # The size of its results.
    result_bytes: int | None = None
    # The part of `flops` that repeats the forward pass, to save memory.
    repeated_flops: int = 0
    # The type in which it multiplies, if it has a convolution or a product.
    product_type: str | None = None
    # Also set for the other kernels whose values are wide for the same cause.
    widening: Widening | None = None
    # Whether its only arithmetic is to change the type of its values.
    only_converts: bool = False
    # Whether it is a copy in the same layout, as is made of an array before it is overwritten.
    only_duplicates: bool = False

    def __hash__(self) -> int:
        """Kernels are used as keys, and a mapping has no hash."""
        return hash((self.flops, self.bytes))


class Buffer(NamedTuple):
    size_bytes: int
    # Its type and shape, and what it holds: an input's name, or the kernel that writes it.
    shape: str
    holder: str


class MemoryParts(NamedTuple):
    """A cluster's memory by use, in bytes. An output that reuses an input's memory counts as that input."""

    inputs: int
    outputs: int
    temporaries: int
    constants: int
    # Single values that each thread keeps, such as the running sum of a reduction.
    scalars: int = 0


class MemoryUse(str, Enum):
    ACTIVATIONS = "activations"  # Computed in the forward pass, and kept for the backward pass.
    RECOMPUTED = "recomputed"  # Activations that the backward pass computes again.
    BACKWARD = "backward"  # Gradients, and all else that the backward pass computes.
    WEIGHTS = "weights"
    STATE = "state"  # An input that is updated but has no gradient, such as an optimiser's.
    INPUTS = "inputs"
    OUTPUTS = "outputs"
    TEMPORARIES = "temporaries"
    CONSTANTS = "constants"


class LiveValue(NamedTuple):
    """A value that is in memory. `name` is the producer's."""

    name: str
    size_bytes: int
    use: MemoryUse
    # The kernel that wrote it, and the op there that gave it. For an input, None and the op that reads it.
    kernel: str | None = None
    op: str | None = None


class Life(NamedTuple):
    """A value is in memory from its first step to its last, both included."""

    value: LiveValue
    first: int
    last: int


class Lifetimes(NamedTuple):
    # The instruction or kernel at each step. A loop's body is there once.
    order: list[str]
    # The fullest step.
    peak: int
    lives: list[Life]


class Memory(NamedTuple):
    """What a compiled cluster needs to run, inputs and outputs included. Lists have the largest first."""

    peak_bytes: int
    # The largest of the whole run, which need not be alive together.
    buffers: tuple[Buffer, ...]
    parts: MemoryParts | None = None
    # Empty if the dump does not show it.
    live: tuple[LiveValue, ...] = ()
    # The inputs that are returned updated, in new memory.
    donatable: tuple[Buffer, ...] = ()
    # The most by which donating those lowers the peak.
    donation_gain: int = 0
    # The kernels that copy those inputs, so that the update can change a part in place.
    undonated_copies: frozenset[str] = frozenset()
    # Only charts need these, so they are read on demand. None if the dump does not show them.
    read_lifetimes: Callable[[], Lifetimes | None] | None = None

    @property
    def donatable_bytes(self) -> int:
        return sum(each.size_bytes for each in self.donatable)
