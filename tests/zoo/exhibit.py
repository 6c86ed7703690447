"""What the zoo is made of: exhibits, the claims that their judges mark, and faults that test the judges."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from enum import Enum
from pathlib import Path
from typing import NamedTuple

# The kind of claim that every exhibit has.
LAWS_HOLD = "The laws hold"


class Mark(Enum):
    RIGHT = "right"
    UNKNOWN = "unknown"
    WRONG = "wrong"


class Claim(NamedTuple):
    """`kind` is a row of the table, such as "A kernel's layers". `detail` says what was expected."""

    kind: str
    subject: str
    mark: Mark
    detail: str = ""


def claim(kind, subject, is_right, detail=""):
    """`is_right` is None where we gave no answer."""
    mark = Mark.UNKNOWN if is_right is None else Mark.RIGHT if is_right else Mark.WRONG
    return Claim(kind, subject, mark, detail)


class Exhibit(NamedTuple):
    """One model under one treatment."""

    producer: str
    model: str
    treatment: str
    # Fills an empty folder with dumps and the producer's own account. The result is cached.
    build: Callable[[Path], None]
    # Gets that folder. It may use only our documented answers.
    judge: Callable[[Path], Iterable[Claim]]
    # The dumps in the folder, on which the laws are checked.
    dumps: tuple[str, ...] = ("dump",)
    # Whether `--quick` includes it.
    is_quick: bool = False

    @property
    def name(self):
        return f"{self.producer}/{self.model}/{self.treatment}"


class Fault(NamedTuple):
    """A mistake planted in our code, which must give a wrong claim of this kind on this exhibit."""

    description: str
    exhibit: str
    kind: str
    plant: Callable[[], AbstractContextManager]
