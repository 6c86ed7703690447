"""What an outline is made of: groups, and units by their position."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

GroupKind = Literal["graph", "cluster", "host", "unneeded", "scope", "family", "segment", "repeat", "kernel"]


@dataclass(eq=False)
class Group:
    """A group in an outline.

    A child is a group, or a unit by its position. A segment reaches from `title` to `until`.
    """

    kind: GroupKind
    title: str
    children: list["Group | int"]
    units: list[int]
    until: str = ""
    # For a repeat, the names of its first and last parts.
    span: tuple[str, str] | None = None
    # Whether it is named like a repeated block beside it, but is built or placed differently.
    differs: bool = False


Item = Group | int


def units_in(item: Item) -> list[int]:
    return [item] if isinstance(item, int) else item.units


def new_group(kind: GroupKind, title: str, items: Iterable[Item], until: str = "") -> Group:
    children = list(items)
    units: list[int] = []
    for item in children:
        if isinstance(item, int):
            units.append(item)
        else:
            units += item.units
    return Group(kind, title, children, units, until)
