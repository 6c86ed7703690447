"""Finds tensors of one run that hold the same values, and says why."""

import hashlib
from itertools import pairwise
from typing import NamedTuple

from ngtf_viewer.analysis.tensors.figures import is_numeric
from ngtf_viewer.analysis.tensors.locating import Locator, Place
from ngtf_viewer.model.tensors import Array


class Identical(NamedTuple):
    """Tensors of one run with equal values. `cause` is fusion, buffer_reuse, unchanged or unknown."""

    run: str
    tensors: list[str]
    cause: str


class Twins:
    """The tensors of one run that hold exactly the same values."""

    def __init__(self, locator: Locator, is_copy: bool) -> None:
        self._locator, self._is_copy = locator, is_copy
        self._groups: dict[bytes, list[tuple[str, Place]]] = {}
        self._with_zeros: set[bytes] = set()
        self.digests: dict[str, bytes] = {}

    def add(self, name: str, place: Place, array: Array) -> None:
        # Shapes, indices and tensors of one repeated value are equal too often to mean anything.
        is_shape = array.dtype.kind in "iu" and array.ndim == 1
        if is_numeric(array) and not is_shape and array.size > 1 and (array != array.flat[0]).any():
            digest = hashlib.sha1(f"{array.shape}{array.dtype}".encode() + array.tobytes()).digest()
            self._groups.setdefault(digest, []).append((name, place))
            self.digests[place.node] = digest
            if not array.all():
                self._with_zeros.add(digest)

    def explain(self, run: str, other: "Twins | None") -> list[Identical]:
        return [
            Identical(run, [first, second], self._cause(earlier, later, digest, other))
            for digest, group in self._groups.items()
            for (first, earlier), (second, later) in pairwise(group)
            if earlier != later
        ]

    def _cause(self, earlier: Place, later: Place, digest: bytes, other: "Twins | None") -> str:
        if earlier.node == later.node and earlier.fused_as != later.fused_as:
            return "fusion"
        if self._is_copy:
            return "unchanged"
        if earlier.node in self._locator.nodes and later.node in self._locator.nodes:
            # A fused node has no inner values, so two recorded members of one were not fused in this run.
            is_idle = self._locator.may_be_unchanged(earlier.node, later.node, digest in self._with_zeros)
            return "unchanged" if is_idle else "buffer_reuse"
        elsewhere = [other.digests.get(place.node) for place in (earlier, later)] if other else [None]
        if all(elsewhere):
            return "unchanged" if elsewhere[0] == elsewhere[1] else "buffer_reuse"
        return "unknown"
