"""Mistakes planted in our code, each of which a judge must notice."""

from unittest import mock

from ngtf_viewer.loaders.onnxruntime import graph, optimised, partitions
from ngtf_viewer.loaders.onnxruntime.members import Members
from tests.zoo.exhibit import Fault
from tests.zoo.onnxruntime import judges

_ONLINE, _OPENVINO, _SCRAMBLED = (
    f"onnxruntime/resnet.dynamo/{each}" for each in ("online", "openvino", "scrambled")
)


def _altered(owner, name, alter):
    """Return a plant that passes the result of one of our functions through `alter`."""
    real = getattr(owner, name)
    return lambda: mock.patch.object(owner, name, lambda *arguments: alter(real(*arguments)))


def _swap_single_origins(origins):
    singles = [name for name, members in origins.items() if members and len(members) == 1]
    return origins | dict(zip(singles, map(origins.get, reversed(singles)), strict=True))


def _trust_names():
    """Take the ops of a fusion to be those whose names follow its first op's."""
    real = Members._region

    def region(self, node):
        found = real(self, node)
        ordered = sorted(self._before.nodes)
        return found and [found[0], self._before.nodes[ordered[ordered.index(found[0].name) - 1]]]

    return mock.patch.object(Members, "_region", region)


def _drop_first_from_partition():
    real = partitions.make_clusters
    return mock.patch.object(
        partitions,
        "make_clusters",
        lambda nodes, places, *rest: real(nodes, dict([*places.items()][1:]), *rest),
    )


_WITHOUT_LAST = _altered(Members, "_without_idle", lambda members: members[:-1] or members)
FAULTS = [
    Fault("a fusion loses its last op", _ONLINE, judges.FUSION, _WITHOUT_LAST),
    Fault("an activation in a fusion is said to be removed", _ONLINE, judges.AWAY, _WITHOUT_LAST),
    Fault(
        "single ops are given each other's nodes",
        _ONLINE,
        judges.FATE,
        _altered(optimised, "_origins", _swap_single_origins),
    ),
    Fault(
        "a layer loses its outermost module",
        _ONLINE,
        judges.LAYER,
        _altered(graph, "label_of", lambda label: label.partition("/")[2] or label),
    ),
    Fault(
        "a partition loses a node",
        _OPENVINO,
        judges.PARTITION,
        _drop_first_from_partition,
    ),
    Fault("members are chosen by their names", _SCRAMBLED, judges.SCRAMBLED, _trust_names),
]
