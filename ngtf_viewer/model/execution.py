"""What a dump shows of the run itself: what was compiled, what ran, and how it ended."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from ngtf_viewer.model.graph import TensorSpec


class Ran(str, Enum):
    """Whether a cluster ran on the accelerator. Being assigned to it does not show that."""

    YES = "yes"
    PARTLY = "partly"  # In some calls, and on the host in others.
    NO = "no"
    UNKNOWN = "unknown"


class Compilation(NamedTuple):
    """One time that a cluster was compiled, and the inputs that it was compiled for, if known."""

    time_ms: float | None = None
    inputs: tuple[TensorSpec, ...] = ()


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
