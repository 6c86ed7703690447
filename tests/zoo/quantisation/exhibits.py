"""Each kind of quantisation in ONNX Runtime and LiteRT, and the faults that test the judges."""

from collections import Counter
from functools import partial
from unittest.mock import patch

from tests.zoo.exhibit import Exhibit, Fault
from tests.zoo.quantisation import builds, judges

_STATIC = ("outlier_weight", "clipping", "coarse_scale")
_ONNX_FAULTS = {
    "qdq": _STATIC,
    "qoperator": _STATIC,
    "dynamic": ("outlier_weight",),
    "weights": ("outlier_weight",),
    "float16": ("underflow",),
}
_ONNX_MODELS = [
    "bert.torchscript",
    "resnet.dynamo",
    "gpt2.torchscript",
    "llama.dynamo",
    "convnext.torchscript",
]
_LITERT_FAULTS = {"int8": "outlier_weight", "dynamic": "outlier_weight", "float16": "underflow"}
_LITERT_MODELS = {"resnet_26": list(_LITERT_FAULTS), "conformer": ["int8"]}
_QUICK, _MINILM = "quantisation/bert.torchscript/dynamic", "quantisation/minilm.published/dynamic"


def _exhibit(model, kind, build, judge):
    return Exhibit("quantisation", model, kind, build, judge, (), f"quantisation/{model}/{kind}" == _QUICK)


EXHIBITS = [
    *(
        _exhibit(
            model,
            kind,
            partial(builds.onnx, model, kind, faults),
            partial(judges.planted, faults, partial(judges.cure_onnx, kind)),
        )
        for model in _ONNX_MODELS
        for kind, faults in _ONNX_FAULTS.items()
        # The weight-only quantiser takes only MatMul, and in these the fault goes into another op.
        if kind != "weights" or not model.startswith(("resnet", "gpt2", "convnext"))
    ),
    *(
        _exhibit(
            f"{model}.litert",
            kind,
            partial(builds.litert, model, kind, fault),
            partial(judges.planted, [fault], partial(judges.cure_litert, model) if kind == "int8" else None),
        )
        for model, kinds in _LITERT_MODELS.items()
        for kind, fault in _LITERT_FAULTS.items()
        if kind in kinds
    ),
    _exhibit("minilm.published", "dynamic", partial(builds.published, "minilm.published"), judges.published),
]


def _replacing(target, replacement):
    return partial(patch, f"ngtf_viewer.analysis.tensors.{target}", replacement)


_LAST_NODE = _replacing(
    "culprits._hand_back", lambda step, owed, pair: Counter(result=owed[step.tensor].sum())
)
FAULTS = [
    Fault("Outputs need 90 dB", _QUICK, judges.VERDICT, _replacing("compare.MIN_SNR_DB", 90)),
    Fault("The last node takes all blame", _QUICK, judges.FIRST, _LAST_NODE),
    Fault("No weight is an outlier", _QUICK, judges.CAUSE, _replacing("causes.OUTLIER", 1e9)),
    Fault("The list is empty", _QUICK, judges.CURE, _replacing("culprits.Blame.worst", [])),
    Fault("The last node takes all blame", _MINILM, judges.GAIN, _LAST_NODE),
]
