"""Fills an exhibit's folder with the dumps CASE.float and CASE.narrow, and their models and outputs."""

from pathlib import Path

import numpy as np

from tests.zoo.environments import run_script
from tests.zoo.onnxruntime.builds import place

_HERE = Path(__file__).parent
SEEDS = ("seed_0", "seed_1", "seed_2")


def onnx_tool(folder, *arguments, dump=None):
    capture = dump and ["--tensors", "-o", dump]
    return run_script("pytorch", _HERE / "onnx_tool.py", *arguments, folder=folder, capture=capture)


def litert_tool(folder, *arguments, dump=None):
    capture = dump and ["--tensors", "-o", dump]
    return run_script("frameworks", _HERE / "litert_tool.py", *arguments, folder=folder, capture=capture)


def onnx(model, kind, faults, folder):
    place(model, folder, "good.float.onnx")
    onnx_tool(folder, "prepare", "good.float.onnx", kind, *faults)
    for name in (f"{case}.{version}" for case in ("good", *faults) for version in ("float", "narrow")):
        onnx_tool(folder, "run", f"{name}.onnx", "inputs.npz", f"{name}.npy", dump=name)


def litert(model, kind, fault, folder):
    litert_tool(folder, "convert", model, kind, fault)
    (folder / f"{fault}.txt").write_text("planted")
    for name in (f"{case}.{version}" for case in ("good", fault) for version in ("float", "narrow")):
        litert_tool(folder, "run", f"{name}.tflite", "inputs.npy", f"{name}.npy", dump=name)


def published(model, folder):
    """A trained text model with the quantiser's defaults, on random tokens of three lengths."""
    place(model, folder, "good.float.onnx")
    onnx_tool(folder, "prepare", "good.float.onnx", "default")
    for seed, case in enumerate(SEEDS):
        ids = np.random.default_rng(seed).integers(1000, 30000, (1, 16 << seed))
        np.savez(folder / case, input_ids=ids, attention_mask=ids * 0 + 1, token_type_ids=ids * 0)
        for version in ("float", "narrow"):
            name = f"{case}.{version}"
            onnx_tool(folder, "run", f"good.{version}.onnx", f"{case}.npz", f"{name}.npy", dump=name)
