"""Which cells of each row are taken. A row is the bits of an integer, so that a search is quick."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

# Rows are also kept in bands of this many, so that a long edge need not visit each.
_BAND = 32


class Patch(NamedTuple):
    """The rows from `top` to `bottom`, and `reach` cells on each side of a middle one."""

    top: int
    bottom: int
    reach: int


class Grid:
    def __init__(self) -> None:
        self._rows: dict[int, int] = defaultdict(int)
        self._in_all_of_band: dict[int, int] = defaultdict(int)
        self._in_any_of_band: dict[int, int] = defaultdict(int)
        # The bit of cell 0. Cells may be negative.
        self._origin = 0
        self.left = self.right = 0

    def free_around(self, patches: Sequence[Patch], wanted: int, gap: int = 0) -> tuple[int, int]:
        """Return the nearest cell on each side on which all the patches can be centred, `gap` from others."""
        self._extend_to(min(self.left, wanted) - max(patch.reach for patch in patches) - gap - 1)
        blocked = 0
        for patch in patches:
            blocked |= _widened(self._taken(patch), patch.reach + gap)
        bit = wanted + self._origin
        above = blocked >> bit
        to_right = (~above & (above + 1)).bit_length() - 1
        to_left = bit + 1 - (~blocked & ((2 << bit) - 1)).bit_length()
        return wanted - to_left, wanted + to_right

    def take(self, patch: Patch, cell: int) -> None:
        self._extend_to(cell - patch.reach)
        self.left, self.right = min(self.left, cell - patch.reach), max(self.right, cell + patch.reach)
        bits = ((2 << 2 * patch.reach) - 1) << (cell - patch.reach + self._origin)
        rows, bands = _split(patch)
        for row in rows:
            self._rows[row] |= bits
        for band in bands:
            self._in_all_of_band[band] |= bits
        for band in range(patch.top // _BAND, patch.bottom // _BAND + 1):
            self._in_any_of_band[band] |= bits

    def _taken(self, patch: Patch) -> int:
        rows, bands = _split(patch)
        bits = self._in_all_of_band[patch.top // _BAND] | self._in_all_of_band[patch.bottom // _BAND]
        for row in rows:
            bits |= self._rows[row]
        for band in bands:
            bits |= self._in_any_of_band[band]
        return bits

    def _extend_to(self, cell: int) -> None:
        if cell + self._origin < 0:
            shift = -2 * cell - self._origin
            self._origin += shift
            for table in (self._rows, self._in_all_of_band, self._in_any_of_band):
                for key in table:
                    table[key] <<= shift


def _split(patch: Patch) -> tuple[Sequence[int], range]:
    """Return the rows of a patch that fill no band, and the bands that it fills."""
    bands = range(-(-patch.top // _BAND), (patch.bottom + 1) // _BAND)
    if not bands:
        return range(patch.top, patch.bottom + 1), bands
    return [*range(patch.top, bands.start * _BAND), *range(bands.stop * _BAND, patch.bottom + 1)], bands


def _widened(bits: int, reach: int) -> int:
    """Also set every bit within `reach` of a set one."""
    done = 0
    while bits and done < reach:
        step = min(done + 1, reach - done)
        bits |= bits << step | bits >> step
        done += step
    return bits
