"""Why a block was not fused, judged by running the optimiser with the obstacle and without it."""

from functools import partial
from pathlib import Path
from unittest import mock

import onnx

import ngtf_viewer
from ngtf_viewer.loaders.onnxruntime import form_matcher, unfused
from tests.zoo.environments import run_script
from tests.zoo.exhibit import Exhibit, Fault, claim
from tests.zoo.onnxruntime.builds import place

NAMED, FORESEEN = "A planted obstacle to fusion is named", "What the optimiser will fuse"
_HERE = Path(__file__).parent
_CENTRES = {"Softmax": "attention block", "Sqrt": "layer norm", "Erf": "GELU", "Tanh": "GELU"}


def _planted(folder):
    run_script("pytorch", _HERE / "blocks.py", folder, folder=folder)
    run_script("pytorch", _HERE / "optimise.py", 4, 32, folder=folder)


def _real(model, folder):
    place(model, folder, "real.onnx")
    sizes = (12, 384) if model.startswith("minilm") else (4, 32)
    run_script("pytorch", _HERE / "optimise.py", *sizes, folder=folder)


def _remarks(dump):
    remarks = ngtf_viewer.load(dump).report()["graphs"][0]["remarks"]
    return [each for each in remarks if each["topic"].startswith("Not fused")]


def _centres(model):
    return {node.name: node.op_type for node in onnx.load(model).graph.node if node.op_type in _CENTRES}


def _judge_planted(folder):
    """With no obstacle all is fused. With one, its block alone is not, and the obstacle is named."""
    yield claim(
        NAMED,
        "none",
        not _centres(folder / "none/offline.onnx") and not _remarks(folder / "none/offline.onnx"),
    )
    for each in (each for each in sorted(folder.glob("*/")) if each.is_dir() and each.name != "none"):
        (left,) = (op for name, op in _centres(each / "offline.onnx").items() if "/obstacle/Tanh" not in name)
        for dump in ("offline.onnx", "session"):
            blamed = [r for r in _remarks(each / dump) if "onnxruntime.transformers" not in r["text"]]
            found = [(_CENTRES[left] in r["text"], "/obstacle" in r["nodes"][0]) for r in blamed]
            yield claim(
                NAMED, f"{each.name}, {dump}", found == [(True, True)] if found else None, str(blamed)
            )


def _judge_real(folder):
    """A block that is said to have an obstacle must outlast the optimiser, and any other must not."""
    plain, told = (_centres(folder / f"real/{name}.onnx") for name in ("offline", "with_heads"))
    for path in ("session", "offline.onnx"):
        stories = ngtf_viewer.load(folder / "real" / path).why("*")["nodes"]
        for story in (
            each
            for each in stories
            if each["op"] in _CENTRES and each["name"] in _centres(folder / "real.onnx")
        ):
            name, said = story["name"], story["not_fused"]
            if said:
                is_accepted, needs_heads = "run that first" in said, "num_heads" in said
                expected = (not is_accepted, not is_accepted and not needs_heads)
                is_right = (name in plain, name in told) == expected and "model_type" not in said
                yield claim(FORESEEN, f"{path}, {name}", is_right, said)
            elif story["op"] in ("Softmax", "Erf") and name in plain and story["fate"] == "kept":
                yield claim(FORESEEN, f"{path}, {name}", None)


_REAL = [
    *(
        f"{name}.{exporter}"
        for name in (
            "bert",
            "distilbert",
            "albert",
            "mpnet",
            "vit",
            "gpt2",
            "llama",
            "whisper",
            "clip",
            "convnext",
        )
        for exporter in ("torchscript", "dynamo")
    ),
    "minilm.published",
]
EXHIBITS = [
    Exhibit(
        "onnxruntime", "obstacles", "unfused", _planted, _judge_planted, ("none/session",), is_quick=True
    ),
    *(
        Exhibit("onnxruntime", model, "unfused", partial(_real, model), _judge_real, ("real/session",))
        for model in _REAL
    ),
]
FAULTS = [
    Fault(
        "the first form is taken for the nearest",
        "onnxruntime/obstacles/unfused",
        NAMED,
        lambda: mock.patch.object(form_matcher, "_score", lambda match: 0),
    ),
    Fault(
        "the number of heads is taken to be known",
        "onnxruntime/bert.torchscript/unfused",
        FORESEEN,
        lambda: mock.patch.object(unfused, "_hides_heads", lambda *_: None),
    ),
]
