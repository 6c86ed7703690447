"""The input of a layout: numbered boxes in nested frames. Lengths are in points."""

from dataclasses import dataclass, field

Size = tuple[float, float]


@dataclass(eq=False)
class Nest:
    """A frame, or the whole picture, with the boxes and frames directly in it. None is empty."""

    boxes: list[int] = field(default_factory=list)
    inner: list["Nest"] = field(default_factory=list)
    title: Size = (0, 0)


def nests_around(root: Nest) -> dict[int, tuple[Nest, ...]]:
    """Return the nests that each box is in, the root first."""
    around: dict[int, tuple[Nest, ...]] = {}
    paths: list[tuple[Nest, ...]] = [(root,)]
    for path in paths:
        around.update(dict.fromkeys(path[-1].boxes, path))
        paths += [(*path, nest) for nest in path[-1].inner]
    return around
