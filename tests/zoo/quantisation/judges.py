"""Judges `compare` by the outputs that the scripts saved, by what was planted, and by quantising again."""

import json
import warnings

import numpy as np

import ngtf_viewer
from tests.zoo.exhibit import claim
from tests.zoo.quantisation.builds import SEEDS, litert_tool, onnx_tool

VERDICT = "The outputs' error, and no alarm if it is small"
FIRST = "A planted fault is ranked first"
CAUSE = "A named cause was planted"
CURE = "The printed list cures the fault"
GAIN = "The first six nodes gain 6 dB"

# Outputs agree from the first figure, and no node is named from the second.
_ENOUGH_DB, _GOOD_DB = 20, 30
# A fault must cost this much to be the largest for certain.
_CLEAR_DB = 10


def _snr(folder, case, version="narrow"):
    exact, other = (np.load(folder / f"{case}.{each}.npy").astype(float) for each in ("float", version))
    with np.errstate(all="ignore"):
        ratio = 10 * np.log10(np.sum(exact**2) / np.sum((exact - other) ** 2))
    return -np.inf if np.isnan(ratio) else ratio


def _compare(folder, case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ngtf_viewer.compare(folder / f"{case}.float", folder / f"{case}.narrow")


def _verdict(folder, case, found):
    expected, outputs = _snr(folder, case), found["outputs"]
    alarms = [found["first_divergence"], *(not each["agrees"] for each in found["tensors"])]
    alarms += found["culprits"] if expected > _GOOD_DB else []
    is_right = len(outputs) == 1 and outputs[0]["agrees"] == (expected >= _ENOUGH_DB)
    if is_right and np.isfinite(expected):
        is_right = abs(outputs[0]["snr_db"] - expected) < 0.01 and any(alarms) != outputs[0]["agrees"]
    return claim(VERDICT, case, is_right, f"{expected:.1f} dB, not {outputs}")


def planted(faults, cure, folder):
    """`cure` quantises a case again with some names left in float, and saves CASE.cured.npy."""
    yield _verdict(folder, "good", _compare(folder, "good"))
    good = _snr(folder, "good")
    for case in faults:
        found, bad = _compare(folder, case), _snr(folder, case)
        yield _verdict(folder, case, found)
        if bad >= min(_GOOD_DB, good - _CLEAR_DB):
            yield claim(FIRST, case, None, f"too mild to judge: {bad:.1f} dB, from {good:.1f}")
            continue
        node, first = (folder / f"{case}.txt").read_text(), (found["culprits"] or [{"node": ""}])[0]
        is_first = node == first["node"] or (node == "planted" and f"/{node}/" in first["node"])
        yield claim(FIRST, f"{case} in {node}", is_first, f"got {found['culprits'][:3]}")
        kinds = [each["kind"] for each in found["causes"] if each["node"] == first["node"]]
        yield claim(CAUSE, case, kinds[0] == case if kinds else None, f"got {kinds}")
        if cure:
            cure(folder, case, json.dumps(found["keep_in_float"]))
            cured = _snr(folder, case, "cured")
            detail = f"{bad:.1f} dB became {cured:.1f}, not {good:.1f}, with {found['keep_in_float']}"
            yield claim(CURE, case, bool(cured > min(max(_ENOUGH_DB, bad + 6), good - 3)), detail)


def cure_onnx(kind, folder, case, names):
    onnx_tool(folder, "cure", f"{case}.float.onnx", kind, case, names, "inputs.npz", f"{case}.cured.npy")


def cure_litert(model, folder, case, names):
    litert_tool(folder, "deny", model, case, "cured.tflite", names)
    litert_tool(folder, "run", "cured.tflite", "inputs.npy", f"{case}.cured.npy")


def published(folder):
    for case in SEEDS:
        found = _compare(folder, case)
        yield _verdict(folder, case, found)
        names = [each["node"] for each in found["culprits"][:6]]
        arguments = "default", "", json.dumps(names), f"{case}.npz", f"{case}.cured.npy"
        onnx_tool(folder, "cure", "good.float.onnx", *arguments)
        before, after = _snr(folder, case), _snr(folder, case, "cured")
        yield claim(GAIN, case, bool(after - before >= 6), f"{before:.1f} dB became {after:.1f} with {names}")
