"""Keras models converted to LiteRT as float32, float16 and int8, and the faults that test their judges."""

from functools import partial
from unittest.mock import patch

from tests.zoo.exhibit import Exhibit, Fault
from tests.zoo.litert import judges
from tests.zoo.litert.build import build

_FLOATS = ("float32", "float16")
_ALL = (*_FLOATS, "int8")
_TREATMENTS = {
    "resnet_26": _ALL,
    "mobilenet_v2": _ALL,
    "mobilenet_v3": _ALL,
    "efficientnet_b0": _ALL,
    "densenet_21": _ALL,
    "convnext_atto": _ALL,
    "nasnet_a": _ALL,
    "transformer": _ALL,
    "unet": _ALL,
    "wavenet": _ALL,
    "detector": _ALL,
    "conformer": _ALL,
    "gemma": _ALL,
    "stylist": _ALL,
    "window_vit": _ALL,
    "pose": _ALL,
    "forecaster": _FLOATS,
    # As int8 its values are too far from the float ones to identify its tensors.
    "capsules": _FLOATS,
    "stereo": _ALL,
    "unrolled": _ALL,
    "video": _ALL,
    "recommender": _FLOATS,
    "recurrent": _FLOATS,
    "autoencoder": _FLOATS,
}
_FLOAT16, _INT8 = _QUICK = "litert/resnet_26/float16", "litert/resnet_26/int8"

EXHIBITS = [
    Exhibit(
        "litert",
        model,
        treatment,
        partial(build, model, treatments, treatment),
        partial(judges.judge, treatment),
        is_quick=f"litert/{model}/{treatment}" in _QUICK,
    )
    for model, treatments in _TREATMENTS.items()
    for treatment in treatments
]


def _replacing(target, replacement):
    return partial(patch, f"ngtf_viewer.{target}", replacement)


def _namesakes(before, after):
    return {name: name for name in before.ops if name in after.ops}


def _only_last_operators(subgraph, writers, sinks, inputs, outputs):
    return [writers[each] for each in outputs]


FAULTS = [
    Fault(
        "A partition holds only its last operators",
        _FLOAT16,
        judges.PLACEMENT,
        _replacing("loaders.litert.partitions._members", _only_last_operators),
    ),
    Fault(
        "Each operator gets the nodes of the next one",
        _INT8,
        judges.ORIGINS,
        _replacing("loaders.litert.origins._Finder.run", lambda finder: [*finder._by_names()[1:], []]),
    ),
    Fault(
        "Tensors' names are believed unchecked",
        _FLOAT16,
        judges.SCRAMBLED_ORIGINS,
        _replacing("loaders.litert.origins._Finder._confirmed", lambda finder, members: members),
    ),
    Fault(
        "Variables are not followed into constants",
        _FLOAT16,
        judges.FOLDED,
        _replacing("loaders.litert.origins.fold_weights", lambda *arguments: None),
    ),
    Fault(
        "Only a node's first input is drawn",
        _FLOAT16,
        judges.PICTURES,
        _replacing("views.folding._through", lambda edges, carried, by_port: list(edges)[:1]),
    ),
    Fault(
        "Tensors are paired by name",
        _FLOAT16,
        judges.TENSOR_PAIRS,
        _replacing("api.comparing._versions", lambda *arguments, **options: None),
    ),
    Fault(
        "Operators are paired by name",
        _FLOAT16,
        judges.OPERATOR_PAIRS,
        _replacing("analysis.provenance.by_place.align", _namesakes),
    ),
    Fault(
        "Tensors are compared from last to first",
        _INT8,
        judges.CULPRIT,
        _replacing("analysis.tensors.locating.topological", lambda graph: list(graph)[::-1]),
    ),
]
