"""What became of a node. One node can become many, and many can become one."""

from enum import Enum
from itertools import filterfalse
from typing import NamedTuple

from ngtf_viewer.model.costs import Cost
from ngtf_viewer.model.evidence import Basis


class FateKind(str, Enum):
    KEPT = "kept"  # Perhaps moved into a function or out of one.
    FUSED = "fused"  # Into one node, or copied into several.
    LOWERED = "lowered"  # To several simpler nodes.
    REPLACED = "replaced"  # By a node of another name.
    MERGED = "merged"  # With an equal node.
    FOLDED = "folded"  # Into a constant.
    REMOVED = "removed"  # Needed, but optimised away.
    FED = "fed"
    UNNEEDED = "unneeded"
    UNKNOWN = "unknown"  # It may be inside a cluster whose body was not dumped.


# The kinds of fate after which some node still does the work.
STILL_RUNNING = (FateKind.KEPT, FateKind.FUSED, FateKind.LOWERED, FateKind.REPLACED)


class Fate(NamedTuple):
    """`targets` are the later nodes that do a node's work, and `cluster` is where the first of them runs."""

    kind: FateKind
    targets: tuple[str, ...] = ()
    cluster: str | None = None

    @property
    def target(self) -> str | None:
        return self.targets[0] if self.targets else None


class Fusion(NamedTuple):
    """A fused node and the ops in it.

    `absorbed` is in graph order, and empty if the members could not be traced.
    """

    name: str
    op: str
    absorbed: tuple[str, ...]
    basis: Basis = Basis.STRUCTURE


class KernelKind(str, Enum):
    GENERATED = "generated"  # Code that the compiler wrote.
    LIBRARY = "library"  # A call into a library of tuned kernels.
    COPY = "copy"  # It only moves data, or changes its layout.
    COLLECTIVE = "collective"  # It moves data between devices, and may reduce it on the way.
    OTHER = "other"  # None of these as far as we know.


class Kernel(NamedTuple):
    """One piece of code that a backend runs. `origins` are the nodes whose work it does."""

    name: str
    op: str
    cluster: str | None
    origins: tuple[str, ...]
    # The mean per run.
    time_us: float | None = None
    # The user's lines that it came from, as "model.py:23". The one that best stands for it is first.
    sources: tuple[str, ...] = ()
    # None if the producer does not tell.
    kind: KernelKind | None = None
    library: str | None = None
    # The origins as the producer wrote them, if it may give several ops one name or leave one out.
    written: tuple[str, ...] | None = None
    # The type and shape of its result, as the producer writes them.
    result: str = ""
    # None if the dump does not show what it computes.
    cost: Cost | None = None
    # The further time that it went on in other threads, if the profile misses much of that.
    missed_us: float = 0
    # Whether it computes the gradients of its origins, where those have no ops of their own.
    is_backward: bool = False
    # The origins and sources that only rename a value in it, or do a trifle. They get none of its time.
    idle_origins: frozenset[str] = frozenset()
    idle_sources: frozenset[str] = frozenset()

    @property
    def working_origins(self) -> tuple[str, ...]:
        return _without(self.origins, self.idle_origins)

    @property
    def working_sources(self) -> tuple[str, ...]:
        return _without(self.sources, self.idle_sources)

    @property
    def written_origins(self) -> tuple[str, ...]:
        return self.origins if self.written is None else self.written


def _without(names: tuple[str, ...], idle: frozenset[str]) -> tuple[str, ...]:
    """Return the names that are not idle, or all of them if all are, so that some op bears the cost."""
    return (tuple(filterfalse(idle.__contains__, names)) or names) if idle else names
