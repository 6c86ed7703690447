"""Hugging Face's architectures from both of PyTorch's exporters, and two published models."""

from functools import partial

from tests.zoo.exhibit import Exhibit
from tests.zoo.onnxruntime import builds, judges

_EXPORTED = [
    f"{architecture}.{exporter}"
    for architecture in ("resnet", "bert", "gpt2", "vit", "whisper")
    for exporter in ("torchscript", "dynamo")
]
# Per treatment: how to build it, its judge, and its models.
_TREATMENTS = {
    "online": (builds.online, judges.online, [*_EXPORTED, "minilm.published", "piper.published"]),
    "offline": (
        builds.offline,
        judges.offline,
        ["bert.torchscript", "bert.dynamo", "gpt2.torchscript", "vit.torchscript", "minilm.published"],
    ),
    "dynamic": (
        partial(builds.quantised, "dynamic"),
        judges.online,
        ["bert.torchscript", "whisper.torchscript", "resnet.dynamo"],
    ),
    "static": (
        partial(builds.quantised, "static"),
        judges.online,
        ["resnet.torchscript", "resnet.dynamo", "vit.torchscript", "bert.dynamo"],
    ),
    "openvino": (
        builds.openvino,
        judges.partitioned,
        ["resnet.dynamo", "bert.torchscript", "gpt2.dynamo", "whisper.torchscript"],
    ),
    "scrambled": (builds.scrambled, judges.scrambled, ["resnet.dynamo", "bert.torchscript"]),
}
_QUICK = {("resnet.dynamo", each) for each in ("online", "openvino", "scrambled")}

EXHIBITS = [
    Exhibit(
        "onnxruntime",
        model,
        treatment,
        partial(build, model),
        judge,
        ("after.onnx",) if treatment == "offline" else ("dump",),
        (model, treatment) in _QUICK,
    )
    for treatment, (build, judge, models) in _TREATMENTS.items()
    for model in models
]
FAULTS = []
