"""Graphs of the caller's own TensorFlow and Keras objects.

TensorFlow is never imported here. Whoever has such an object has imported it already.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source, from_bytes
from ngtf_viewer.model import Edge, MemoryParts, Shape, Signature, TensorSpec
from ngtf_viewer.words import shorten

_TRACE_IT = "pass tf.function(model).get_concrete_function(example_input) instead"


class ObjectGraph(NamedTuple):
    """An object's serialised graph, and what that does not say."""

    source: Source | Folder
    signatures: tuple[Signature, ...] = ()
    warnings: tuple[str, ...] = ()
    memory: MemoryParts | None = None
    # How to get what the object does not show, in place of the producer's switches.
    switches: Mapping[str, str] = {}


def graph_of_object(value: Any) -> ObjectGraph | None:
    """Return the graph of a protobuf message, tf.Graph, function or Keras model, and else None."""
    if isinstance(value, type):
        return None
    if hasattr(value, "SerializeToString"):
        return ObjectGraph(_serialised("graph", value))
    if _is_keras_model(value):
        return _of_model(value)
    if hasattr(value, "as_graph_def"):
        return ObjectGraph(_of_graph(getattr(value, "name", "graph"), value))
    if hasattr(value, "structured_outputs") and hasattr(value, "graph"):
        return graph_of_object(value.graph)
    if hasattr(value, "get_concrete_function"):
        return graph_of_object(_concrete(value))
    return None


def _serialised(label: str, message: Any) -> Source:
    # A graph without any field would look like an empty file.
    return from_bytes(label, message.SerializeToString() or b"versions { producer: 1 }")


def _of_graph(label: str, graph: Any) -> Source:
    with explained(f"{label}: TensorFlow cannot serialise the graph", "keep large constants in variables"):
        return _serialised(label, graph.as_graph_def(add_shapes=True))


@contextmanager
def explained(problem: str, advice: str) -> Iterator[None]:
    """Turn any exception in the block into an NgtfViewerError.

    Tracing runs the caller's own code, which can raise anything.
    """
    try:
        yield
    except Exception as error:
        # AutoGraph puts a traceback before the message.
        kind = type(error).__name__
        cause = shorten(" ".join(str(error).rpartition(f"{kind}: ")[2].split()), 200)
        raise NgtfViewerError(f"{problem} ({kind}: {cause}); {advice}") from error


def _concrete(function: Any) -> Any:
    problem = "cannot be traced" if function.input_signature is not None else "has no input signature"
    name = getattr(function, "__name__", "function")
    with explained(
        f"{name}: this tf.function {problem}", f"pass {name}.get_concrete_function(example_input)"
    ):
        return function.get_concrete_function()


def _is_keras_model(value: object) -> bool:
    return any(each.__name__ == "Model" and "keras" in each.__module__ for each in type(value).__mro__)


def _of_model(model: Any) -> ObjectGraph:
    keras = sys.modules.get("keras")
    if keras and isinstance(model, keras.Model) and (backend := keras.backend.backend()) != "tensorflow":
        raise NgtfViewerError(
            f"{model.name}: this model runs on {backend}, so it has no TensorFlow ops; set "
            "KERAS_BACKEND=tensorflow, or save it as a .keras file and load that for its layers"
        )
    if not model.built:
        raise NgtfViewerError(
            f"{model.name}: this Keras model is not built; call it once on an example input"
        )
    tf = sys.modules["tensorflow"]
    arguments, keywords, warnings = _call_arguments(model, tf)
    with explained(f"{model.name}: this Keras model cannot be traced", _TRACE_IT):
        function = tf.function(lambda *args, **kwargs: model(*args, **kwargs, training=False))
        traced = function.get_concrete_function(*arguments, **keywords)
    graph = traced.graph
    # After its own inputs, a function lists the variables that it captured.
    inputs = graph.inputs[: len(graph.inputs) - len(graph.internal_captures)]
    results = traced.structured_outputs
    is_flat_dict = isinstance(results, Mapping) and len(results) == len(graph.outputs)
    # These are the names that `model.export()` gives. TensorFlow flattens a dict in the order of its keys.
    names = sorted(results) if is_flat_dict else [f"output_{index}" for index in range(len(graph.outputs))]
    signature = Signature(
        "serving_default",
        tuple(_spec(tensor.op.name, tensor) for tensor in inputs),
        tuple(map(_spec, names, graph.outputs)),
    )
    return ObjectGraph(_of_graph(model.name, graph), (signature,), warnings)


def _spec(name: object, tensor: Any) -> TensorSpec:
    sizes = None if tensor.shape.rank is None else tensor.shape.as_list()
    shape = Shape(None if sizes is None else tuple(-1 if size is None else size for size in sizes))
    return TensorSpec(str(name), tensor.dtype.name, shape, (Edge(tensor.op.name, tensor.value_index),))


def _call_arguments(model: Any, tf: Any) -> tuple[list[Any], dict[str, Any], tuple[str, ...]]:
    """Return the specs to call a model with, by position and by keyword, and warnings about guesses."""
    # Keras 2 remembers the specs of the first call.
    if hasattr(model, "save_spec") and (remembered := model.save_spec()):
        return list(remembered[0]), {k: v for k, v in remembered[1].items() if k != "training"}, ()

    def of_input(tensor: Any) -> Any:
        if getattr(tensor, "sparse", False):
            return tf.SparseTensorSpec(tensor.shape, tensor.dtype)
        if getattr(tensor, "ragged", False):
            return tf.RaggedTensorSpec(tensor.shape, tensor.dtype)
        return tf.TensorSpec(tensor.shape, tensor.dtype, tensor.name)

    if inputs := getattr(model, "inputs", None):
        structure = getattr(model, "input", inputs[0] if len(inputs) == 1 else inputs)
        return [tf.nest.map_structure(of_input, structure)], {}, ()

    dtype = getattr(model, "input_dtype", None) or "float32"

    def of_shapes(shapes: Any) -> Any:
        if isinstance(shapes, Mapping):
            return {key: of_shapes(each) for key, each in shapes.items()}
        if shapes is None:
            return None
        if all(size is None or isinstance(size, int) for size in shapes):
            # The first size is that of the batch that the model happened to be built with.
            return tf.TensorSpec([None, *shapes[1:]] if len(shapes) else [], dtype)
        return [of_shapes(each) for each in shapes]

    built = model.get_build_config() or {}
    guess = f"{model.name}: Keras keeps no input types for it, so {dtype} is assumed; for others, {_TRACE_IT}"
    if built.get("input_shape") is not None:
        return [of_shapes(built["input_shape"])], {}, (guess,)
    if shapes := built.get("shapes_dict"):
        return [], {key.removesuffix("_shape"): of_shapes(each) for key, each in shapes.items()}, (guess,)
    raise NgtfViewerError(f"{model.name}: the input shape of this Keras model is not known; {_TRACE_IT}")
