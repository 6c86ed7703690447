"""Runs each model once under `capture`. Its other treatments come from that run, since compiling is slow."""

import json
import re
import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from tests.zoo.environments import run_script

_SCRIPTS = Path(__file__).with_name("scripts")
_HUGGING_FACE = (
    "gpt2",
    "gpt2_generate",
    "llama",
    "bert",
    "t5",
    "resnet",
    "convnext",
    "vit",
    "whisper",
    "swin",
)
_BY_HAND = (
    "nanogpt",
    "swiglu",
    "unet",
    "experts",
    "dlrm",
    "looped",
    "decoder",
    "lora_autocast",
    "lora_dynamic",
)
_INFERENCE = ("excited_unet", "conformer", "siamese", "graph_network", "cached")
COMMANDS = {
    "planted": ("planted.py", "alone"),
    "built_in": ("built_in.py",),
    "ranks_alike": ("two_ranks.py", "alike"),
    "ranks_differing": ("two_ranks.py", "differing"),
    **{name: ("hugging_face.py", name) for name in _HUGGING_FACE},
    **{name: ("by_hand.py", name) for name in _BY_HAND},
    **{name: ("inference.py", name) for name in _INFERENCE},
    **{f"{name}_frozen": ("inference.py", name, "frozen") for name in _INFERENCE},
}
_RECORD = re.compile(r"^[^\t].*\n(?:\t.*\n)*", re.MULTILINE)
_HANDLE = re.compile(r"^\t *# \[Provenance debug handles\].*\n", re.MULTILINE)
# A new tag makes Inductor generate its code, which the witness must see. Compiled C++ is still reused.
_TAG = uuid4().hex


def _run(model, folder, capture=None, **variables):
    script, *arguments = COMMANDS[model]
    variables = {"TORCH_COMPILE_CACHE_KEY_TAG": _TAG + model, "HF_HUB_OFFLINE": "1", **variables}
    run_script("pytorch", _SCRIPTS / script, *arguments, folder=folder, capture=capture, variables=variables)


@cache
def _first_run(model):
    folder = TemporaryDirectory()
    _run(model, folder.name, capture=["-o", "dump"])
    if model == "planted":
        run_script("pytorch", _SCRIPTS / "planted.py", "without", folder=folder.name)
    return folder


def _copy_truth(model, folder):
    for path in Path(_first_run(model).name).glob("*.json"):
        shutil.copy(path, folder)


def capture(model, folder):
    shutil.copytree(_first_run(model).name, folder, dirs_exist_ok=True)


def warm(model, folder):
    """A second run, in which Inductor generates nothing. The first has the truth."""
    _first_run(model)
    _run(model, folder, capture=["-o", "dump"])
    graphs = json.loads((folder / "truth_0.json").read_text())["graphs"]
    assert not any(each["kernels"] for each in graphs.values()), "the cache was not used"
    _copy_truth(model, folder)


def provenance(model, folder):
    """What TORCH_TRACE and INDUCTOR_PROVENANCE=1 give without the hook."""
    _copy_traces(model, folder, _without_hook)


def stripped(model, folder):
    """What TORCH_TRACE gives alone."""
    _copy_traces(model, folder, lambda record: _without_provenance(_without_hook(record)))


def trace(model, folder):
    """A real run with TORCH_TRACE alone, as a check on `stripped`."""
    _copy_truth(model, folder)
    _run(model, folder, TORCH_TRACE="dump", TORCH_COMPILE_CACHE_KEY_TAG=uuid4().hex)


def _copy_traces(model, folder, change):
    _copy_truth(model, folder)
    (folder / "dump").mkdir()
    for path in Path(_first_run(model).name).rglob("dedicated_log_*"):
        (folder / "dump" / path.name).write_text("".join(map(change, _RECORD.findall(path.read_text()))))


def _without_hook(record):
    head, _, payload = record.partition("\n")
    if '"ngtf_viewer_' in head:
        return ""
    # Only with the hook does Inductor list the kernels of a backward graph.
    if "inductor_provenance_tracking_node_mappings" in head and not json.loads(payload).get("preToPost"):
        return head + '\n\t{"version": 2.0}\n'
    return record


def _without_provenance(record):
    return "" if '"name": "inductor_provenance' in record.partition("\n")[0] else _HANDLE.sub("", record)
