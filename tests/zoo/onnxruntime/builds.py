"""Fills an exhibit's folder: `before.onnx`, `after.onnx`, `inputs.npz`, and the session's `dump`."""

import random
import shutil
from pathlib import Path

import numpy as np
import onnx

from tests.zoo.environments import CACHE, run_script

_HERE = Path(__file__).parent
_MODELS = CACHE / "onnx_models"


def place(model, folder, name="before.onnx"):
    """Link a model such as "bert.dynamo" into the folder. All treatments share one export."""
    architecture, _, source = model.partition(".")
    if not (_MODELS / f"{model}.onnx").exists():
        _MODELS.mkdir(parents=True, exist_ok=True)
        script, *options = ["download.py"] if source == "published" else ["export.py", source]
        run_script("pytorch", _HERE / script, _MODELS, architecture, *options, folder=_MODELS)
    (folder / name).hardlink_to(_MODELS / f"{model}.onnx")
    shutil.copy(_MODELS / f"{architecture}.npz", folder / "inputs.npz")


def _capture(folder, environment="pytorch", provider="CPU"):
    arguments = "before.onnx", "inputs.npz", provider
    run_script(environment, _HERE / "run.py", *arguments, folder=folder, capture=["-o", "dump", "--profile"])


def online(model, folder):
    place(model, folder)
    _capture(folder)


def offline(model, folder):
    place(model, folder)
    kind = next((each for each in ("gpt2", "vit", "t5", "swin") if model.startswith(each)), "bert")
    arguments = "transformers", "before.onnx", "inputs.npz", "after.onnx", kind
    run_script("pytorch", _HERE / "treat.py", *arguments, folder=folder)


def quantised(tool, model, folder):
    place(model, folder, "float.onnx")
    run_script(
        "pytorch", _HERE / "treat.py", tool, "float.onnx", "inputs.npz", "before.onnx", "", folder=folder
    )
    _capture(folder)


def openvino(model, folder):
    place(model, folder)
    _capture(folder, "openvino", "OpenVINO")
    # The provider is given the graph after the basic optimisations, which a session on the CPU can save.
    run_script(
        "openvino", _HERE / "treat.py", "basic", "before.onnx", "inputs.npz", "after.onnx", "", folder=folder
    )


def nameless(model, folder):
    place(model, folder, "named.onnx")
    proto = onnx.load(folder / "named.onnx")
    for node in proto.graph.node:
        node.name = ""
    onnx.save(proto, folder / "before.onnx")
    _capture(folder)


def scrambled(model, folder):
    """Shuffle the names among the nodes, and among the tensors, so that each is a misleading hint."""
    (folder / "plain").mkdir()
    online(model, folder / "plain")
    proto, shuffle = onnx.load(folder / "plain/before.onnx"), random.Random(0).sample
    graph, inputs = proto.graph, dict(np.load(folder / "plain/inputs.npz"))
    for node, name in zip(graph.node, shuffle([n.name for n in graph.node], len(graph.node)), strict=True):
        node.name = name
        del node.metadata_props[:]
    tensors = [tensor for node in graph.node for tensor in node.output if tensor]
    renamed = dict(zip(tensors, shuffle(tensors, len(tensors)), strict=True))
    for names in (each for node in graph.node for each in (node.input, node.output)):
        names[:] = [renamed.get(name, name) for name in names]
    for described in (*graph.output, *graph.value_info):
        described.name = renamed.get(described.name, described.name)
    onnx.save(proto, folder / "before.onnx")
    np.savez(folder / "inputs.npz", **inputs)
    _capture(folder)
