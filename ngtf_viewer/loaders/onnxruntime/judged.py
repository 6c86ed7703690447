"""Finds what is in the partitions from a log that has a provider's verdict on every node."""

from typing import NamedTuple

from ngtf_viewer.loaders.onnxruntime.account import Placed
from ngtf_viewer.loaders.onnxruntime.graph import TensorGraph
from ngtf_viewer.loaders.onnxruntime.log import SessionLog
from ngtf_viewer.loaders.onnxruntime.ops import CARRIERS
from ngtf_viewer.loaders.onnxruntime.partitions import Partition, stretches
from ngtf_viewer.loaders.onnxruntime.providers import CPU
from ngtf_viewer.loaders.onnxruntime.rebuild import anchor_of


class Judged(NamedTuple):
    """The nodes in the partitions, and each one's partition by the user's node that it is named after."""

    nodes: list[Placed]
    places: dict[str, Partition]


def judged_nodes(log: SessionLog, own: TensorGraph, outside: list[Placed], compilers: set[str]) -> Judged:
    """Return the nodes that were taken, or none if the log lacks some verdicts.

    `outside` are the nodes that run by themselves. The model's other ops were fused or optimised away.
    """
    # A provider may be asked twice, and its last word counts.
    last = {
        anchor_of(each.name, own) or each.name: each
        for each in log.verdicts.found
        if each.index is not None and each.provider in compilers and "/duplicated" not in each.name
    }
    if "" in last or any(each.name in own.graph.nodes and each.name not in last for each in outside):
        return Judged([], {})
    alone = {anchor_of(each.name, own) or each.name for each in outside}
    taken = {
        name: Placed(each.name, each.op, each.provider)
        for name, each in last.items()
        if each.is_taken and name not in alone and (name in own.graph.nodes or each.op not in CARRIERS)
    }
    # A refused op parts its neighbours, even if the CPU then fused it under a name that does not tell.
    providers = {
        name: taken[name].provider if name in taken else CPU for name in last if name in own.graph.nodes
    }
    return Judged(list(taken.values()), stretches(own.graph, providers))
