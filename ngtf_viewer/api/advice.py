"""Removes advice about `ngtf-viewer`'s options from messages, for callers that do not take them."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from ngtf_viewer.errors import NgtfViewerError

# A message states its cause first. Advice follows in clauses of its own.
_CLAUSE_START = re.compile(r"(?=; |, and )")
# Compilers' flags have underscores or capitals, and an option of `capture` is quoted with its command.
_OPTION = re.compile(r"`[^`]*`|(?<=\s)(--[a-z]+(?:-[a-z]+)*)(?![\w-])")


def fit_advice(message: str, options: Collection[str]) -> str:
    """Return the message without the clauses that advise an option other than these."""
    cause, *clauses = _CLAUSE_START.split(message)
    return cause + "".join(
        clause for clause in clauses if all(name in options for name in _OPTION.findall(clause) if name)
    )


@contextmanager
def fitting_errors(options: Collection[str]) -> Iterator[None]:
    """Apply `fit_advice` to an error that passes through."""
    try:
        yield
    except NgtfViewerError as error:
        error.args = (fit_advice(str(error), options),)
        raise
