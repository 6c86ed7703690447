"""Checks that the files of one dump are from one run. Loaders only say what each file states."""

from collections.abc import Callable, Iterable, Mapping
from itertools import combinations
from typing import NamedTuple

from ngtf_viewer.words import some


class Account(NamedTuple):
    """What one file, or one kind of file, states about a topic."""

    file: str
    topic: str
    # For each subject, such as a node, the words that must be the same in every account, or "".
    facts: Mapping[str, str]
    # Whether it has every subject, so that one which it lacks was not in its run.
    is_whole: bool


def disagreeing_files(accounts: Iterable[Account], add_gap: Callable[[str], None]) -> set[str]:
    """Add a gap for each file that contradicts an earlier one, and return those files."""
    odd: set[str] = set()
    for first, second in combinations(accounts, 2):
        is_comparable = first.topic == second.topic and odd.isdisjoint((first.file, second.file))
        if is_comparable and (differences := _differences(first, second)):
            odd.add(second.file)
            add_gap(
                f"{first.file} and {second.file} differ on {first.topic} ({some(differences, 2)}), "
                "so a file is missing, cut or from another run"
            )
    return odd


def _differences(first: Account, second: Account) -> list[str]:
    found = []
    for subject in {**first.facts, **second.facts}:
        ours, theirs = first.facts.get(subject), second.facts.get(subject)
        if ours and theirs and ours != theirs:
            found.append(f"{subject}: {ours} against {theirs}")
        elif (ours is None and first.is_whole) or (theirs is None and second.is_whole):
            found.append(f"{subject} is only in {first.file if theirs is None else second.file}")
    return found
