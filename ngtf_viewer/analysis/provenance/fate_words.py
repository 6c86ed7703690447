"""A fate in a few words, as every output says it."""

from collections.abc import Callable

from ngtf_viewer.model import Fate, FateKind
from ngtf_viewer.words import some

_WORDS = {
    FateKind.KEPT: "kept",
    FateKind.FUSED: "fused into {}",
    FateKind.LOWERED: "lowered to {}",
    FateKind.MERGED: "merged with {}",
    FateKind.REPLACED: "replaced by {}",
    FateKind.FOLDED: "folded into a constant",
    FateKind.REMOVED: "optimised away",
    FateKind.FED: "fed",
    FateKind.UNNEEDED: "not needed",
    FateKind.UNKNOWN: "not traceable",
}


def describe_fate(fate: Fate, label_of: Callable[[str], str]) -> str:
    words = _WORDS[fate.kind]
    return words.format(some(map(label_of, fate.targets))) if "{" in words else words
