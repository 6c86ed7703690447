"""Judges the pairs of tensors that `compare` makes, and `diff`, on the models that exhibits already have."""

import re
import tempfile
import warnings
from itertools import chain
from pathlib import Path
from unittest import mock

import numpy as np
import onnx

import ngtf_viewer
from tests.zoo.exhibit import Fault, claim
from tests.zoo.onnxruntime.values import Evaluated

TENSOR_PAIRS = "A pair of tensors"
SHIFTED = "No change under shifted numbers"
EDITED = "A diff has exactly the edits"

_QUANTISED = 0.3
# Per treatment: the two models, and how far apart a right pair may be, as a share of its norm.
_VERSIONS = {
    "online": ("before.onnx", "after.onnx", 1e-3),
    "nameless": ("before.onnx", "after.onnx", 1e-3),
    "scrambled": ("plain/before.onnx", "after.onnx", 1e-3),
    "offline": ("before.onnx", "after.onnx", 1e-2),
    "dynamic": ("float.onnx", "before.onnx", _QUANTISED),
    "static": ("float.onnx", "before.onnx", _QUANTISED),
}
_REPLACEMENTS = {
    "Relu": "Softplus",
    "Erf": "Tanh",
    "Sigmoid": "Softsign",
    "Softmax": "LogSoftmax",
    "Tanh": "Sin",
}


def with_pairs(exhibit):
    """Return the exhibit with these judges after its own."""
    if exhibit.treatment not in _VERSIONS:
        return exhibit
    return exhibit._replace(
        judge=lambda folder: chain(exhibit.judge(folder), judge(exhibit.treatment, folder))
    )


def judge(treatment, folder):
    first, second, tolerance = _VERSIONS[treatment]
    with tempfile.TemporaryDirectory() as scratch:
        yield from _tensor_pairs(folder, (first, second), tolerance, Path(scratch))
        for name in (first, second) if treatment == "online" else (second,):
            yield from _diffs(folder / name, Path(scratch))


def _real_values(evaluated):
    """Return the tensors that `capture` would record, with quantised ones as their real values."""
    values, varying = evaluated.values, set(evaluated.varying)
    for node in evaluated.nodes.values():
        if varying.intersection(node.input):
            varying.update(filter(None, node.output))
    found = {
        name: value for name, value in values.items() if name in varying and isinstance(value, np.ndarray)
    }
    for node in evaluated.nodes.values():
        if node.op_type == "DequantizeLinear" and node.input[0] in found:
            found[node.input[0]] = values[node.output[0]]
    return found


def _our_pairs(models, runs, scratch):
    """Each tensor is recorded as its own number, so the answer's figures tell which two were paired."""
    for side, model, run in zip("ab", models, runs, strict=True):
        session = scratch / side / "onnxruntime_0"
        session.mkdir(parents=True)
        (session / "model.onnx").write_bytes(model.read_bytes())
        numbered = {
            name: np.full(value.shape, at, np.float32 if value.dtype.kind == "f" else np.int32)
            for at, (name, value) in enumerate(run.items())
        }
        np.savez(session / "tensors.npz", **numbered)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rows = ngtf_viewer.compare(scratch / "a", scratch / "b")["tensors"]
    ours, theirs = map(list, runs)
    numbers = ((row["a"]["min"], row["b"]["min"]) for row in rows)
    return {ours[int(a)]: theirs[int(b)] for a, b in numbers if None not in (a, b)}


def _distance(a, b):
    if a.shape != b.shape:
        return np.inf
    a, b = (np.nan_to_num(each.astype(np.float64)).clip(-1e30, 1e30) for each in (a, b))
    return np.linalg.norm(a - b) / max(np.linalg.norm(a), 1e-6)


def _tensor_pairs(folder, names, tolerance, scratch):
    """An unpaired tensor of floats counts as unknown if an unpaired namesake has its values."""
    feeds = dict(np.load(folder / "inputs.npz"))
    models = [folder / name for name in names]
    evaluated = [Evaluated(model, feeds) for model in models]
    first, second = map(_real_values, evaluated)
    pairs = _our_pairs(models, (first, second), scratch)
    taken = set(pairs.values())
    for name, value in first.items():
        if name in pairs:
            distance = _distance(value, second[pairs[name]])
            is_lossy = tolerance == _QUANTISED
            is_right = distance <= tolerance or bool(is_lossy and _is_untouched(name, pairs[name], evaluated))
            yield claim(TENSOR_PAIRS, name, is_right, f"paired with {pairs[name]}, {distance:.2g} apart")
        elif (
            name in second.keys() - taken
            and value.size
            and value.dtype.kind == "f"
            and _distance(value, second[name]) <= min(tolerance, 0.05)
        ):
            yield claim(TENSOR_PAIRS, name, None, "its namesake has its values")


def _is_untouched(name, partner, models):
    """Whether the quantiser left a tensor's op and name alone. Rounding can still ruin its values."""
    ours, theirs = models[0].makers.get(name), models[1].makers.get(partner)
    if theirs and name in models[1].outputs:
        return name == partner
    return name == partner and ours and theirs and (ours.name, ours.op_type) == (theirs.name, theirs.op_type)


def _shifted(model):
    """Return a copy in which each running number is one higher, so that most names mean another node."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)

    def shift(name):
        return re.sub(r"(?<=_)\d+(?=$|[_/])|^\d+$", lambda found: str(int(found[0]) + 1), name)

    graphs = [copy.graph]
    for graph in graphs:
        for each in (*graph.node, *graph.initializer, *graph.input, *graph.output, *graph.value_info):
            each.name = shift(each.name)
        for node in graph.node:
            node.input[:], node.output[:] = map(shift, node.input), map(shift, node.output)
            graphs += [each.g for each in node.attribute if each.HasField("g")]
    return copy


def _differences(path, model, scratch):
    onnx.save(model, scratch / "edited.onnx")
    found = ngtf_viewer.load(path).diff(scratch / "edited.onnx")
    others = [*found["added"], *found["removed"], *found["fused"]]
    return {name: [each["kind"] for each in changes] for name, changes in found["changes"].items()}, others


def _diffs(path, scratch):
    model = _shifted(onnx.load(path))
    changes, others = _differences(path, model, scratch)
    yield claim(SHIFTED, path.name, not changes and not others, f"{[*changes.items(), *others][:4]}")
    nodes = [node for node in model.graph.node if node.op_type in _REPLACEMENTS and node.name]
    expected = {}
    # First one op, and then all, which leaves no stretch that is equal up to an input or an output.
    for edited in filter(None, (nodes[len(nodes) // 2 :][:1], nodes)):
        for node in (each for each in edited if each.name not in expected):
            node.op_type, expected[node.name] = _REPLACEMENTS[node.op_type], ["op"]
        changes, others = _differences(path, model, scratch)
        odd = [name for name in changes | expected if changes.get(name) != expected.get(name)]
        yield claim(
            EDITED, f"{path.name}, {len(edited)} ops", not odd and not others, f"{[*odd, *others][:4]}"
        )


def _planted(target, replacement):
    return lambda: mock.patch(f"ngtf_viewer.{target}", replacement)


def _by_name(runs, *rest):
    return {name: name for name in runs[0] if name in runs[1]}


_ONLINE, _STATIC = (f"onnxruntime/resnet.dynamo/{each}" for each in ("online", "static"))
FAULTS = [
    Fault("tensors are paired by name", _STATIC, TENSOR_PAIRS, _planted("api.versions.partners", _by_name)),
    Fault(
        "a diff pairs nodes by name",
        _ONLINE,
        SHIFTED,
        _planted("analysis.provenance.diff.needs_places", lambda *graphs: False),
    ),
    Fault(
        "a diff overlooks another op",
        _ONLINE,
        EDITED,
        _planted("analysis.provenance.diff.own_changes", lambda *nodes: []),
    ),
]
