"""Keras: a .keras file, a model's JSON, a TensorFlow.js layers model, or the TensorBoard callback's log."""

import json

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.json_file import json_head, read_json, well_formed
from ngtf_viewer.files.source import Source, from_bytes
from ngtf_viewer.formats.graphdef.containers import looks_like_graph
from ngtf_viewer.formats.graphdef.events import is_event_file
from ngtf_viewer.formats.graphdef.keras_summary import has_keras_summary, read_keras_configs
from ngtf_viewer.formats.keras import find_config, read_model
from ngtf_viewer.loaders.keras.graph import layer_graph
from ngtf_viewer.loaders.producer import LoadContext, Producer
from ngtf_viewer.loaders.tensorflow import producer as tensorflow
from ngtf_viewer.model import CompiledGraph, DumpContents, Graph

_FOR_OPS = 'for the ops, run model.export("saved") in Keras and open that folder'


def load_file(source: Source, context: LoadContext) -> DumpContents | None:
    if has_keras_summary(source):
        return _load_logs([source], context)
    is_keras = b'"class_name"' in source.text_head or b'"layers-model"' in source.text_head
    return _load_configs([source], context) if is_keras and json_head(source).startswith("{") else None


def load_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    configs = [file for _, file in folder.matching(r"(config|model)\.json")]
    # The callback writes the model into train/, beside validation/.
    logs = [
        file
        for _, file in folder.matching(r".*tfevents.*", nested=True)
        if file.name.rpartition("/")[0] in ("", "train")
    ]
    with_model = list(filter(has_keras_summary, logs))
    if not configs and not with_model or any(map(_is_graph_of_ops, folder.top_level())):
        return None
    dumps = (load_file(file, context) for file in configs)
    return next(filter(None, dumps), None) or _load_logs(with_model, context)


def _is_graph_of_ops(file: Source) -> bool:
    return file.name.endswith(".meta") or (looks_like_graph(file) and not is_event_file(file.head))


def _load_logs(logs: list[Source], context: LoadContext) -> DumpContents | None:
    """Load the models of a callback's log. Keras 2 also logs the training step's ops, which say more."""
    configs: dict[bytes, Source] = {}
    for log in reversed(logs):
        cut_short: list[str] = []
        texts, has_ops = read_keras_configs(log, cut_short.append)
        if has_ops:
            return tensorflow.load_file(log, context)
        for message in cut_short:
            context.warn(f"{log.label}: {message}")
        configs.update((text, from_bytes(log.label, text)) for text in reversed(texts))
    return _load_configs(list(reversed(configs.values())), context)


def _load_configs(sources: list[Source], context: LoadContext) -> DumpContents | None:
    graphs: list[Graph] = []
    for graph in filter(None, map(_read_graph, sources)):
        # Each call of fit() logs the model again.
        if graph not in graphs:
            graphs.append(graph)
    if not graphs:
        return None
    context.warn(f"{context.label}: each op shown is a whole Keras layer; {_FOR_OPS}")
    compiled = [CompiledGraph.of_one_pass(str(index), "layers", each) for index, each in enumerate(graphs)]
    return context.dump("tensorflow", compiled)


def _read_graph(source: Source) -> Graph | None:
    saved = find_config(read_json(source))
    if saved is None:
        return None
    with well_formed(source, "a Keras model's config"):
        # JSON can spell half a character, which no output could encode.
        model = read_model(json.loads(json.dumps(saved, ensure_ascii=False).encode(errors="replace")))
        if model is None:
            raise _no_graph(source, str(saved["class_name"]))
        if not model.layers:
            raise source.error("this Keras model has no layers")
        return layer_graph(model)


def _no_graph(source: Source, class_name: str) -> NgtfViewerError:
    return source.error(
        f"{class_name} is a subclassed Keras model, whose config has no graph of layers; {_FOR_OPS}, "
        "or pass the built model to ngtf_viewer.load in Python"
    )


PRODUCER = Producer("keras", load_folder, load_file)
