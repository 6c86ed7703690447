"""The JSON config of a Keras 2 or Keras 3 model. It is only ever read as data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ngtf_viewer.model import Shape


class TensorRef(NamedTuple):
    """Output `port` of one call of a layer. `key` is its key if it was in a dict."""

    layer: str
    call: int
    port: int
    key: str | None = None
    shape: Shape | None = None
    dtype: str | None = None


@dataclass
class LayerConfig:
    name: str
    kind: str
    settings: dict[str, Any]
    # The tensors that each call takes. A layer of a Sequential model lists none.
    calls: list[list[TensorRef]]
    input_shape: Shape | None
    nested: "ModelConfig | None"


@dataclass
class ModelConfig:
    name: str
    layers: list[LayerConfig]
    is_sequential: bool
    inputs: list[TensorRef] = field(default_factory=list)
    outputs: list[TensorRef] = field(default_factory=list)


def find_config(document: Any) -> dict[str, Any] | None:
    """Return the Keras object in a JSON document, which TensorFlow.js wraps once or twice."""
    for wrapper in ("modelTopology", "model_config"):
        if isinstance(document, dict):
            document = document.get(wrapper, document)
    return document if isinstance(document, dict) and {"class_name", "config"} <= document.keys() else None


def read_model(saved: dict[str, Any]) -> ModelConfig | None:
    """Return a model's layers and their connections, or None if its config has none."""
    config = _settings(saved)
    is_sequential = saved["class_name"] == "Sequential"
    if not is_sequential and not {"layers", "input_layers", "output_layers"} <= config.keys():
        return None
    layers = [_layer(each) for each in config["layers"]]
    model = ModelConfig(str(config.get("name") or "model"), layers, is_sequential)
    if not is_sequential:
        model.inputs, model.outputs = (
            list(_listed(config[key])) for key in ("input_layers", "output_layers")
        )
        is_keras_3 = any(
            isinstance(call, dict) and "args" in call
            for each in config["layers"]
            for call in each.get("inbound_nodes", ())
        )
        _count_calls_from_zero(model, is_keras_3)
    return model


def _settings(saved: dict[str, Any]) -> dict[str, Any]:
    # Before Keras 2.2, a Sequential model's config was the list of its layers.
    return {"layers": saved["config"]} if isinstance(saved["config"], list) else dict(saved["config"])


def _layer(saved: dict[str, Any]) -> LayerConfig:
    settings = _settings(saved)
    calls = [
        list(
            _tagged([call["args"], call.get("kwargs")])
            if isinstance(call, dict) and "args" in call
            else _listed(call)
        )
        for call in saved.get("inbound_nodes", ())
    ]
    built = (saved.get("build_config") or {}).get("input_shape")
    shape = _shape(settings.get("batch_shape") or settings.get("batch_input_shape") or built)
    name = saved.get("name") or settings.get("name") or saved["class_name"]
    return LayerConfig(str(name), str(saved["class_name"]), settings, calls, shape, read_model(saved))


def _shape(sizes: Any) -> Shape | None:
    if isinstance(sizes, dict) and sizes.get("class_name") == "__tuple__":
        sizes = sizes.get("items") or sizes["config"]["value"]
    if not isinstance(sizes, list) or not all(size is None or isinstance(size, int) for size in sizes):
        return None
    return Shape(tuple(-1 if size is None else size for size in sizes))


def _children(value: Any, key: str | None) -> list[tuple[Any, str | None]]:
    """Return the items of a list or a dict with their keys, in the order in which Keras flattens them."""
    if isinstance(value, dict):
        if value.get("class_name") == "__tuple__":
            return _children(value.get("items") or value["config"]["value"], key)
        return [(value[each], each) for each in sorted(value)]
    return [(each, key) for each in value] if isinstance(value, list) else []


def _tagged(value: Any, key: str | None = None) -> Iterator[TensorRef]:
    """Find the tensors among the arguments of a Keras 3 call."""
    if isinstance(value, dict) and value.get("class_name") == "__keras_tensor__":
        config = value["config"]
        layer, call, port = config["keras_history"]
        yield TensorRef(str(layer), int(call), int(port), key, _shape(config["shape"]), str(config["dtype"]))
    else:
        for child in _children(value, key):
            yield from _tagged(*child)


def _listed(value: Any, key: str | None = None) -> Iterator[TensorRef]:
    """Find the tensors that are written as [layer, call, port], perhaps followed by keyword arguments."""
    match value:
        case ["_CONSTANT_VALUE", _, _, *keywords]:
            yield from _listed(keywords)
        case [str(layer), int(call), int(port), *keywords]:
            yield TensorRef(layer, call, port, key)
            yield from _listed(keywords)
        case _:
            for child in _children(value, key):
                yield from _listed(*child)


def _count_calls_from_zero(model: ModelConfig, is_keras_3: bool) -> None:
    """Renumber the references to nested models, whose construction Keras may count as their first call.

    Keras 2 does so everywhere, and Keras 3 only in a model's outputs. Since every listed call is used, the
    right numbering is the one that names them all.
    """
    arguments = [call for layer in model.layers for call in layer.calls]
    used: dict[str, tuple[set[int], set[int]]] = {}
    for refs in [*arguments, model.outputs]:
        for ref in refs:
            used.setdefault(ref.layer, (set(), set()))[refs is model.outputs].add(ref.call)
    starts = {}
    for layer in model.layers:
        inner, final = used.get(layer.name, (set(), set()))
        is_functional = layer.nested and not layer.nested.is_sequential
        choices = [(0, 1), (1, 1), (0, 0)] if is_keras_3 and is_functional else [(0, 0), (1, 1), (0, 1)]
        every = set(range(len(layer.calls)))
        fitting = (
            each for each in choices if {n - each[0] for n in inner} | {n - each[1] for n in final} == every
        )
        starts[layer.name] = next(fitting, (0, 0))
    for refs in [*arguments, model.outputs]:
        side = refs is model.outputs
        refs[:] = [ref._replace(call=ref.call - starts.get(ref.layer, (0, 0))[side]) for ref in refs]
