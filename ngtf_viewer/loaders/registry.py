"""The table of producers. A producer's module is imported only when those before it have declined."""

from collections.abc import Iterator
from importlib import import_module

from ngtf_viewer.loaders.producer import Convention, Producer

# These mark their decisions in TensorFlow graphs, so any such graph is read with their conventions.
_WITH_CONVENTIONS = ["xla.producer", "bridge.openvino", "bridge.ngraph", "tensorrt"]
# The first that recognises an input loads it.
_MODULES = [
    *_WITH_CONVENTIONS,
    "mindspore.producer",
    "mxnet.producer",
    "keras.producer",
    "onnxruntime.producer",
    "litert.producer",
    "tensorflow.producer",
]


def _producer(module: str) -> Producer:
    found: Producer = import_module(f"ngtf_viewer.loaders.{module}").PRODUCER
    return found


def producers() -> Iterator[Producer]:
    return map(_producer, _MODULES)


def conventions() -> dict[str, Convention]:
    return {each.name: each.convention for each in map(_producer, _WITH_CONVENTIONS) if each.convention}
