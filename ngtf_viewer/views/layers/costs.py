"""What each part of the model costs, and where it runs."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from ngtf_viewer.analysis.provenance.layers import Layer
from ngtf_viewer.model import cluster_title
from ngtf_viewer.views.layers.flow import Flow
from ngtf_viewer.words import duration, flop_count, plural

_MUCH_MISSED = 0.2


class Measure(str, Enum):
    TIME = "time"
    ARITHMETIC = "arithmetic"


class Figure(NamedTuple):
    text: str
    # Of the whole graph's. It decides the colour.
    share: float


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


class Costs:
    """Each unit's share of the costs, divided as for the report's table of layers."""

    def __init__(self, flow: Flow) -> None:
        findings = flow.findings
        owners = {op.name: str(unit) for unit, ops in flow.ops.items() for op in ops}
        # Some ops are in no unit of their layer, such as merged ones and those of a loop's body.
        last_of_layer = {findings.layer_of[op]: owner for op, owner in owners.items()}
        for op, layer in findings.layer_of.items():
            if op not in owners and layer in last_of_layer:
                owners[op] = last_of_layer[layer]
        self._of = {int(each.name): each for each in findings.grouped(owners)}
        timed = {findings.graph.nodes[name].cluster for name in findings.node_times_us}
        # The clusters that have a time only as a whole.
        self.wholes = {id: time for id, time in flow.scene.cluster_times_us.items() if id not in timed}
        counted = {each.cluster for each in findings.kernels if each.time_us is not None}
        time = findings.time_us + sum(time for id, time in self.wholes.items() if id not in counted)
        flops = findings.work.flops or sum(each.work.flops or 0 for each in self._of.values())
        self.totals = {Measure.TIME: time, Measure.ARITHMETIC: flops}
        places = {flow.heads[unit].cluster for unit in flow.paths}
        self.placement_differs = not flow.scene.is_one_function and (
            len(places) > 1 or bool(flow.scene.cluster_troubles)
        )
        # What the picture opens coloured by. None stands for placement.
        self.measure: Measure | None = None
        if time and not findings.has_launch_times:
            self.measure = Measure.TIME
        elif flops and (flow.scene.is_traced or not self.placement_differs):
            self.measure = Measure.ARITHMETIC
        is_time = self.measure is Measure.TIME
        # The time that the profile is estimated to miss, if that is much.
        missed = sum(each.missed_us for each in findings.kernels)
        self.missed_us = missed if missed > _MUCH_MISSED * time else 0
        self.is_partly_known = bool(is_time and self.missed_us) or not all(
            e.is_timed if is_time else e.work.flops is not None for e in self._of.values()
        )

    @property
    def caveat(self) -> str:
        return f"the profile misses up to {duration(self.missed_us)} more" if self.missed_us else ""

    def share_of(self, units: Iterable[int]) -> float:
        """Return the units' share of the picture's measure. Without one, nothing costs anything."""
        if self.measure is None:
            return 0
        is_time = self.measure is Measure.TIME
        costs = (each.share.time_us if is_time else each.work.flops or 0 for each in self.shares_of(units))
        return sum(costs) / self.totals[self.measure]

    def shares_of(self, units: Iterable[int]) -> list[Layer]:
        return [self._of[unit] for unit in units if unit in self._of]

    def figures(self, shares: list[Layer]) -> dict[Measure, Figure]:
        found = {Measure.TIME: self._time(shares), Measure.ARITHMETIC: self._arithmetic(shares)}
        return {measure: figure for measure, figure in found.items() if figure}

    def _time(self, shares: list[Layer]) -> Figure | None:
        if not shares or not (total := self.totals[Measure.TIME]):
            return None
        untimed = [each for each in shares if not each.is_timed]
        own = sum(each.share.time_us for each in shares if not self.wholes.keys() & each.clusters)
        wholes = {id: self.wholes[id] for each in untimed for id in each.clusters if id in self.wholes}
        if wholes and (time := sum(wholes.values())) >= own:
            first, *others = wholes
            title = plural(len(wholes), "cluster") if others else cluster_title(first)
            return Figure(f"all of {title}: {duration(time)} · {percent(time / total)}", time / total)
        if untimed and not round(own):
            return None
        missed = sum(kernel.missed_us for each in shares for kernel in each.kernels) if self.missed_us else 0
        return Figure(
            "at least " * (bool(untimed) or missed > _MUCH_MISSED * own)
            + f"{duration(own)} · {percent(own / total)}",
            own / total,
        )

    def _arithmetic(self, shares: list[Layer]) -> Figure | None:
        known = [each.work.flops for each in shares if each.work.flops is not None]
        if not known or not (total := self.totals[Measure.ARITHMETIC]):
            return None
        own = sum(known)
        lead = "at least " * (len(known) < len(shares))
        return Figure(f"{lead}{flop_count(own)} · {percent(own / total)}", own / total)
