"""Ranks the nodes whose rounding spoils a quantised model's outputs.

The outputs' noise is traced back through the graph. Each step keeps the share that it adds itself, and hands
the rest to its inputs. So noise that later ops dilute counts little, and noise that they amplify counts much.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ngtf_viewer.analysis.tensors.causes import Cause, causes
from ngtf_viewer.analysis.tensors.noise import Pair, row_noise, split
from ngtf_viewer.analysis.tensors.quantised import MIN_SNR_DB, real_values, value_range
from ngtf_viewer.analysis.tensors.steps import Run, Step
from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import Node
from ngtf_viewer.model.tensors import Array

# Nodes are listed until the rest would leave this signal to noise. No estimate goes above the second.
LISTED_TO_DB, _BEST_DB = MIN_SNR_DB + 10, 60
_LEAST_SHARE = 0.01
_MOST_ADVISED = 10


class Culprit(NamedTuple):
    """A node whose rounding harms the outputs.

    `loss_db` estimates what the outputs would gain if this node alone did not round.
    """

    node: Node
    # Its share of the outputs' noise.
    share: float
    loss_db: float
    causes: list[Cause]
    # The nodes that must stay in float for that.
    cure: list[Node]
    # Its result, and that of any activation that was dropped after it.
    tensors: list[str]


@dataclass
class Blame:
    # The signal to noise of the failing outputs together, in the run that gave the inner tensors.
    snr_db: float
    culprits: list[Culprit] = field(default_factory=list)
    # For each tensor, the share of the outputs' noise that passes through it.
    carried: dict[str, float] = field(default_factory=dict)
    # The share that arises among several products whose tensors have no partner.
    unlocated: float = 0.0
    # The share that arises as integer sums saturate.
    saturated: float = 0.0
    # The signal over the noise that the script's outputs have beyond those of that run.
    fused_db: float = math.inf

    @property
    def estimate_db(self) -> float | None:
        """The estimated signal to noise with the worst culprits in float, or None if that is unreliable.

        It is unreliable if fused kernels add more noise, or if clipping hides the noise before it.
        """
        found = self.snr_without(self.worst)
        clips = any(cause.kind == "clipping" for each in self.worst for cause in each.causes)
        return None if clips or self.fused_db < min(found, LISTED_TO_DB) else found

    @property
    def worst(self) -> list[Culprit]:
        """The first few culprits, which should be enough for the outputs to pass."""
        counts = range(1, _MOST_ADVISED)
        enough = (n for n in counts if self.snr_without(self.culprits[:n]) > MIN_SNR_DB + 2)
        return self.culprits[: next(enough, _MOST_ADVISED)]

    def snr_without(self, culprits: Sequence[Culprit]) -> float:
        left = 1 - sum(each.share for each in culprits)
        return min(self.snr_db - 10 * math.log10(max(left, 1e-30)), _BEST_DB)


def blame(exact: Run, steps: Sequence[Step], outputs: Sequence[str]) -> Blame:
    """Trace the outputs' noise back to the steps that add it.

    `outputs` names the float model's tensors that are too noisy.
    """
    by_tensor = {step.tensor: step for step in steps}

    @lru_cache(maxsize=8)
    def pair(name: str) -> Pair:
        return Pair.of(real_values(exact.tensors[name]), real_values(by_tensor[name].partner))

    with np.errstate(all="ignore"):
        # For each tensor still to visit, its share of the outputs' noise by row.
        owed = {name: _relative_noise(pair(name)) for name in outputs if name in by_tensor}
        total = sum(float(each.sum()) for each in owed.values())
        found = Blame(-10 * math.log10(total / len(owed)) if 0 < total < math.inf else math.inf)
        if found.snr_db > LISTED_TO_DB:
            return found
        found.fused_db = min(_fused_db(exact, by_tensor[name], pair(name)) for name in owed)
        owed = {name: each / total for name, each in owed.items()}
        own: dict[str, Counter[str]] = {}
        for step in reversed(steps):
            if step.tensor in owed:
                names = (name for node in step.ops for name in node.output_names if name not in by_tensor)
                found.carried |= dict.fromkeys([step.tensor, *names], float(owed[step.tensor].sum()))
                own[step.tensor] = _hand_back(step, owed, pair)
        found.saturated = float(sum(parts["saturation"] for parts in own.values()))
        left = 1.0
        for name, parts in sorted(own.items(), key=lambda each: -each[1].total()):
            step, share = by_tensor[name], float(parts.total())
            if share < _LEAST_SHARE * max(left, _LEAST_SHARE) or (found.culprits and _is_enough(found)):
                break
            if len(step.products) > 1:
                found.unlocated += share
            elif all(each.node is not step.node for each in found.culprits):
                left -= share
                shares = {part: each / share for part, each in parts.items()}
                why = causes(step, pair(name), list(map(pair, step.sources)), shares)
                needs_readers = step.is_requantised or shares.get("result", 0) > 0.25
                has_outliers = any(each.kind == "outlier_output" for each in why)
                cure = _with_readers(step, steps, pair, has_outliers) if needs_readers else step.ops[::-1]
                culprit = Culprit(step.node, share, 0, why, cure, [*step.node.output_names[:1], name])
                loss_db = max(found.snr_without([culprit]) - found.snr_db, 0)
                found.culprits.append(culprit._replace(loss_db=loss_db))
    return found


def _fused_db(exact: Run, step: Step, traced: Pair) -> float:
    if not step.fused:
        return math.inf
    fused = Pair.of(real_values(exact.tensors[step.tensor]), real_values(step.fused))
    added = _relative_noise(fused).sum() - _relative_noise(traced).sum()
    return -10 * math.log10(added) if added > 0 else math.inf


def _is_enough(found: Blame) -> bool:
    return found.snr_without(found.culprits) > LISTED_TO_DB


def _relative_noise(pair: Pair) -> Array:
    noise = row_noise(pair.error)
    return np.asarray(noise / (np.square(pair.values).sum() or noise.sum() or 1))


def _hand_back(step: Step, owed: dict[str, Array], pair: Callable[[str], Pair]) -> Counter[str]:
    """Pass a step's inherited share of the outputs' noise to its inputs, and return what it adds itself."""
    debt = owed.pop(step.tensor)
    shares = split(step, pair(step.tensor), {name: pair(name) for name in step.sources})
    for name, share in shares.inherited.items():
        noise = row_noise(pair(name).error)
        is_by_row = len(share) == len(debt) == len(noise)
        passed = debt * share if is_by_row else (debt * share).sum() * noise / noise.sum()
        owed[name] = owed.get(name, 0) + np.nan_to_num(passed)
    return Counter({part: np.nansum(debt * share) for part, share in shares.own.items()})


def _with_readers(
    first: Step, steps: Sequence[Step], pair: Callable[[str], Pair], has_outliers: bool
) -> list[Node]:
    """Return the nodes that must stay in float for the result of `first` to do so.

    Those are its own and its readers', and their readers' for as long as they keep its range or pass its
    outliers on.
    """
    by_tensor, limits = {step.tensor: step for step in steps}, value_range(first.stored)

    def keeps_outliers(step: Step) -> bool:
        ours, theirs = (np.abs(pair(each.tensor).values).max(initial=0) for each in (first, step))
        return has_outliers and bool(ours / 2 < theirs)

    def readers(name: str) -> list[str]:
        if name != first.tensor and by_tensor[name].rounds:
            if not limits or value_range(by_tensor[name].stored) != limits:
                return []
            _, high, unit = limits
            if not unit and np.abs(pair(name).values).max(initial=0) <= high:
                return []
        found = (step for step in steps if name in step.sources)
        return [step.tensor for step in found if step.rounds or keeps_outliers(step)]

    kept = (by_tensor[name] for name in reachable([first.tensor], readers))
    return [node for step in kept if step.rounds or step is first for node in reversed(step.ops)]
