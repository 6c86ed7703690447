"""Describes what a release promises: its flags, its Python names and its JSON keys.

To pin a release, run this file from a checkout of that release, with the folder to write:
PYTHONPATH=. python PATH/TO/surface.py PATH/TO/tests/released/VERSION
"""

import inspect
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import click
from click.testing import CliRunner

import ngtf_viewer
from ngtf_viewer import classic
from ngtf_viewer.cli import classic as classic_commands
from ngtf_viewer.cli import main

# Between them, these answers have every key. Paths start at sample_graphs.
QUESTIONS = [
    "report ngraph/cnn",
    "report ngraph/loop",
    "report ngraph/fails",
    "report ngraph/train_then_predict",
    "report mindspore",
    "report grappler/saved_model",
    "report hlo/jax_step.tar.xz",
    "report hlo/recompiles.tar.xz",
    "report onnxruntime/openvino",
    "report litert/cnn_int8",
    "why hlo/jax_step.tar.xz attention",
    "diff hlo/keras_fit.tar.xz hlo/jax_step.tar.xz",
    "why ngraph/cnn conv?/*",
    "diff ngraph/cnn",
    "diff grappler/0_original.pbtxt grappler/3_runtime_partition.pbtxt",
    "compare ngraph/tensors/tensorflow.npz ngraph/tensors/planted_fault.npz --on ngraph/tensors",
    "compare mxnet/layers_monitor_uncopied.npz --on mxnet",
]
# A script for each kind of capture folder, and the sample that it needs.
CAPTURES = {
    "jax": (
        "import jax, numpy\n"
        "def score(x): return jax.lax.sin(x * 2.0)\n"
        "for n in 2, 3: jax.jit(score)(numpy.ones(n, 'f'))",
        None,
    ),
    "onnxruntime": (
        "import numpy, onnxruntime\n"
        "session = onnxruntime.InferenceSession('model.onnx')\n"
        "session.run(None, {each.name: numpy.ones(each.shape, 'f') for each in session.get_inputs()})",
        "onnxruntime/cpu/model.onnx",
    ),
    "litert": (
        "from ai_edge_litert.interpreter import Interpreter\n"
        "interpreter = Interpreter('model.tflite')\n"
        "interpreter.allocate_tensors(), interpreter.invoke()",
        "litert/cnn/model.tflite",
    ),
}
# The keys of these objects are names from the graph, not part of the format.
_KEYED_BY_NAME = ("ops", "changes", "reasons")


def flags():
    scripts = {name: each for name, each in vars(classic_commands).items() if isinstance(each, click.Command)}
    return {
        name: [
            {
                "spellings": [] if isinstance(each, click.Argument) else each.opts,
                "values": 0 if getattr(each, "is_flag", False) else each.nargs,
                "required": each.required,
                "choices": list(getattr(each.type, "choices", [])),
            }
            for each in command.params
        ]
        for name, command in {**main.commands, **scripts}.items()
    }


def python_names():
    """The parameters of each public function and method, or None for any other name."""
    found = {name: getattr(ngtf_viewer, name) for name in ngtf_viewer.__all__}
    found |= {f"classic.{name}": getattr(classic, name) for name in classic.__all__}
    found |= {f"Dump.{name}": each for name, each in vars(ngtf_viewer.Dump).items() if name[0] != "_"}
    return {name: _parameters(each) if inspect.isfunction(each) else None for name, each in found.items()}


def _parameters(function):
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def invoke(arguments, samples):
    words = [str(samples / word) if (samples / word).exists() else word for word in arguments]
    return CliRunner().invoke(main, words, catch_exceptions=False).stdout


def json_keys(question, samples):
    """The path to each value, and its type unless it is null."""
    return sorted(set(_paths(json.loads(invoke([*question.split(), "--json"], samples)), "")))


def _paths(value, path):
    yield path
    if value is None:
        return
    yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _paths(each, f"{path}.{'*' if path.endswith(_KEYED_BY_NAME) else key}")
    elif isinstance(value, list):
        for each in value:
            yield from _paths(each, f"{path}[]")


def pin(folder, samples):
    folder.mkdir()
    keys = {question: json_keys(question, samples) for question in QUESTIONS}
    surface = {"flags": flags(), "python": python_names(), "json": keys}
    (folder / "surface.json").write_text(json.dumps(surface, indent=0) + "\n")
    (folder / "cnn_report.json").write_text(invoke(["report", "ngraph/cnn", "--json"], samples))
    for name in ("cnn_map.pkl", "cnn_map.json"):
        invoke(["map", "ngraph/cnn", str(folder / name)], samples)
    for name in CAPTURES:
        _pin_capture(name, folder, samples)


def _pin_capture(name, folder, samples):
    """Store a capture folder, and the report on it."""
    script, sample = CAPTURES[name]
    environment = {
        **os.environ,
        "PYTHONPATH": str(Path.cwd()),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    with tempfile.TemporaryDirectory() as here:
        Path(here, "script.py").write_text(script)
        if sample:
            shutil.copy(samples / sample, here)
        command = ["python", "-m", "ngtf_viewer", "capture", "-o", "dump", "python", "script.py"]
        subprocess.run(command, cwd=here, env=environment, check=True)
        with tarfile.open(folder / f"{name}_capture.tar.xz", "w:xz") as archive:
            archive.add(Path(here, "dump"), "dump")
        (folder / f"{name}_report.json").write_text(invoke(["report", f"{here}/dump", "--json"], samples))


if __name__ == "__main__":
    pin(Path(sys.argv[1]), Path("sample_graphs"))
