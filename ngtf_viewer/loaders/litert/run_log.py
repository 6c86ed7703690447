"""What a log says of one run, as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ngtf_viewer.loaders.litert.log_forms import ON_CPU, Kind
from ngtf_viewer.loaders.litert.times import Table
from ngtf_viewer.model import NotLoaded

_MOST_OPEN = 64


@dataclass
class Delegation:
    """One delegate's turn on one subgraph. It counts nodes, and an earlier delegate's partition is one."""

    backend: str
    # How many processes had started before it.
    start: int = 0
    subgraph: int | None = None
    taken: int | None = None
    total: int | None = None
    parts: int | None = None
    is_all: bool = False
    # Old GPU delegates took only the operators before the first that they refused.
    takes_first: bool = False
    # The delegate's words, by op or by the operator's position.
    refusals: dict[str | int, list[str]] = field(default_factory=dict)
    failure: NotLoaded | None = None
    # The kinds of line that told of it. A second line of one kind is about another turn.
    told_by: set[Kind] = field(default_factory=set)

    def may_be(self, other: "Delegation") -> bool:
        """Whether a later account, which may be cut short, could be of this same turn."""
        counts = ((self.taken, other.taken), (self.total, other.total))
        is_alike = (self.backend, self.start) == (other.backend, other.start) and not self.is_all
        return is_alike and all(None in pair or pair[0] == pair[1] for pair in counts)

    def take_in(self, other: "Delegation") -> None:
        self.refusals, self.told_by = other.refusals | self.refusals, self.told_by | other.told_by
        self.taken, self.total = other.taken if self.taken is None else self.taken, self.total or other.total
        self.takes_first, self.failure = self.takes_first or other.takes_first, other.failure or self.failure


class Stop(NamedTuple):
    """The last error of a log, and the node that it names."""

    message: str
    number: int | None = None
    op: str = ""
    in_run: bool = False
    # False if the runtime could go on, so that only a crash shows that the app did not.
    is_final: bool = True


@dataclass
class RunLog:
    """One benchmark, or all that an app logged."""

    delegations: list[Delegation] = field(default_factory=list)
    # The delegates that failed before they had a turn on any model.
    not_loaded: dict[str, NotLoaded] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    tables: dict[int, Table] = field(default_factory=dict)
    signature: str | None = None
    first_run_us: float | None = None
    mean_run_us: float | None = None
    runs: int | None = None
    is_compiled_model: bool = False
    stop: Stop | None = None

    def __bool__(self) -> bool:
        told = (self.delegations, self.not_loaded, self.tables, self.notes, self.stop)
        return any(told) or self.mean_run_us is not None

    @cached_property
    def chains(self) -> list[list[Delegation]]:
        """Group the turns on one subgraph: each starts with the nodes that the one before left."""
        found: list[list[Delegation]] = []
        for turn in self.delegations:
            recent = found[-_MOST_OPEN:] if turn.total is not None else found[-1:]
            if own := next((chain for chain in recent if _continues(chain, turn)), None):
                own.append(turn)
            else:
                found.append([turn])
        return found


def _continues(chain: list[Delegation], turn: Delegation) -> bool:
    last = chain[-1]
    if last.start != turn.start or len({each.subgraph for each in (*chain, turn)} - {None}) > 1:
        return False
    if any(each.backend == turn.backend for each in chain):
        return False
    if turn.total is None or last.total is None:
        return last.taken is not None or turn.total is None or last.backend not in ON_CPU
    if last.failure or not last.taken:
        return turn.total in (last.total, chain[0].total)
    return 1 <= turn.total - (last.total - last.taken) <= (last.parts or last.taken)
