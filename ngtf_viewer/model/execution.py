"""What a dump shows of the run itself: what was compiled, what ran, and how it ended."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from ngtf_viewer.model.graph import TensorSpec
from ngtf_viewer.model.values import Shape


class Ran(str, Enum):
    """Whether a cluster ran on the accelerator. Being assigned to it does not show that."""

    YES = "yes"
    PARTLY = "partly"  # In some calls, and on the host in others.
    NO = "no"
    UNKNOWN = "unknown"


class CauseKind(str, Enum):
    SHAPE = "shape"
    DTYPE = "dtype"
    WEAK_TYPE = "weak_type"
    STATIC_ARGUMENT = "static_argument"
    NEW_FUNCTION = "new_function"
    GUARD = "guard"
    UNKNOWN = "unknown"


class Cause(NamedTuple):
    """One reason why no earlier compilation could be reused."""

    kind: CauseKind
    input: str | None = None
    # What changed: the earlier value, then the new one.
    values: tuple[str | Shape, ...] = ()
    # What the values are of, where the kind and the input do not say, as in "the sharding of x".
    # Without values it is a whole clause, such as a guard that failed.
    subject: str = ""
    # Whether it was worked out from the compiled programs, and not recorded.
    is_inferred: bool = False
    # What to do, where the producer has a better remedy than the usual one for this kind.
    remedy: str = ""


class Compilation(NamedTuple):
    """One time that a cluster was compiled, and the inputs that it was compiled for, if known.

    Its identity is its cluster's `function`, or else the cluster: those of one identity are recompiles.
    """

    time_ms: float | None = None
    inputs: tuple[TensorSpec, ...] = ()
    # Empty for the first. None if the loader knows no more than `inputs` show.
    causes: tuple[Cause, ...] | None = None
    # The user's line that made the call, as "train.py:12".
    source: str | None = None
    # Whether the compiler stopped compiling this cluster afterwards.
    is_last_allowed: bool = False
    # The id of the graph that it made, where a function's compilations are all listed with its first.
    graph: str | None = None


def input_causes(earlier: Sequence[TensorSpec], later: Sequence[TensorSpec]) -> list[Cause]:
    """Return the changes of type and shape between two lists of inputs, which are paired by position."""
    found = []
    for position, (old, new) in enumerate(zip(earlier, later, strict=True)):
        name = old.name or f"input {position}"
        if old.dtype != new.dtype:
            found.append(Cause(CauseKind.DTYPE, name, (str(old.dtype), str(new.dtype))))
        if old.shape != new.shape:
            found.append(Cause(CauseKind.SHAPE, name, (old.shape, new.shape)))
    return found


class Failure(NamedTuple):
    """The error that ended the run. `source` is the user's line, as "model.py:23"."""

    message: str
    cluster: str | None = None
    node: str | None = None
    source: str | None = None


class RunRecord(NamedTuple):
    """What `capture` wrote down. The exit status is None if it never saw the command end."""

    command: tuple[str, ...]
    switches: Mapping[str, str]
    exit_status: int | None
    # What could not be recorded.
    warnings: tuple[str, ...] = ()
    # What is known to be missing from the dump.
    gaps: tuple[str, ...] = ()


class Timing(NamedTuple):
    """What a graph's times are a measure of."""

    # The number of runs after the warm-up that they are means of. With 0 they are the first run's.
    steady_runs: int
    # The first run, where it is left out of the means.
    first_run_us: float | None = None
    # The backends whose times are those of launching kernels, not of running them.
    launch_only: tuple[str, ...] = ()
    # The share of the profiled time that was in no compiled graph, and the ops there with their shares.
    eager_share: float | None = None
    eager_ops: tuple[tuple[str, float], ...] = ()
