"""Checks `what_if` against ONNX Runtime's OpenVINO provider, by swapping each unsupported op for another.

Usage: python -m benchmarks.onnxruntime_what_if OPENVINO_PYTHON [MODELS] [SEED]
"""

import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import onnx

import ngtf_viewer

_UNSUPPORTED = ("Hardmax", "Binarizer", "Inverse")
_DOMAINS = {"Binarizer": "ai.onnx.ml", "Inverse": "com.microsoft"}
_UNARY, _BINARY = ("Tanh", "Sin", "Cos", "Atan", "Softplus"), ("Add", "Sub", "Max")
_STAND_IN = "Erf"
_PROVIDER = "OpenVINOExecutionProvider"
_SCRIPT = f"""
import sys, onnxruntime
for path in sys.argv[1:]:
    try:
        onnxruntime.InferenceSession(path, providers=[("{_PROVIDER}", {{"device_type": "CPU"}})])
    except Exception as error:
        assert "not acyclic" in str(error), error  # The provider's own partitions can form a cycle.
"""
# Each node's op and inputs. Tensor 0 is the model's input, and node N gives tensor N + 1.
Network = list[tuple[str, list[int]]]


def _network(chance: random.Random) -> Network:
    """Return a chain with skip connections and side branches."""
    nodes: Network = []
    for last in range(chance.randint(12, 30)):
        earlier = max(0, last - chance.randint(1, 4))
        if last and chance.random() < 0.25:
            node = chance.choice(_BINARY), [last, earlier]
        else:
            ops = _UNSUPPORTED if chance.random() < 0.22 else _UNARY
            node = chance.choice(ops), [earlier if chance.random() < 0.15 else last]
        nodes.append(node if node not in nodes else (_UNARY[0], [last]))
    return nodes


def _save(nodes: Network, swapped: str, path: Path) -> None:
    def tensor(number: int) -> onnx.ValueInfoProto:
        return onnx.helper.make_tensor_value_info(f"t{number}", onnx.TensorProto.FLOAT, [4, 4])

    made = [
        onnx.helper.make_node(
            _STAND_IN if op == swapped else op, [f"t{n}" for n in inputs], [f"t{at}"], f"n{at}"
        )
        for at, (op, inputs) in enumerate(nodes, 1)
    ]
    for node in made:
        node.domain = _DOMAINS.get(node.op_type, "")
    used = {number for _, inputs in nodes for number in inputs}
    outputs = [tensor(number) for number in range(1, len(nodes) + 1) if number not in used]
    sets = [
        onnx.helper.make_opsetid("", 17),
        *(onnx.helper.make_opsetid(name, 1) for name in _DOMAINS.values()),
    ]
    graph = onnx.helper.make_graph(made, "net", [tensor(0)], outputs)
    onnx.save(onnx.helper.make_model(graph, ir_version=8, opset_imports=sets), path)


def _real(session: Path) -> tuple[int, int]:
    """Return the provider's own count of partitions, and of nodes in them."""
    parts = json.loads((session / "assignment.json").read_text())["assignment"]
    sizes = [len(part["nodes"]) for part in parts if part["provider"] == _PROVIDER]
    return len(sizes), sum(sizes)


def measure(python: str, count: int, seed: int, folder: Path) -> Counter[str]:
    chance, cases = random.Random(seed), []
    for number in range(count):
        nodes = _network(chance)
        for op in ["", *sorted({op for op, _ in nodes}.intersection(_UNSUPPORTED))]:
            _save(nodes, op, folder / f"{number}{op}.onnx")
            cases.append((number, op))
    capture = [sys.executable, "-m", "ngtf_viewer", "capture", "-o", str(folder / "dump"), "--"]
    paths = [str(folder / f"{number}{op}.onnx") for number, op in cases]
    subprocess.run([*capture, python, "-c", _SCRIPT, *paths], capture_output=True)
    sessions = {case: folder / f"dump/onnxruntime_{at}" for at, case in enumerate(cases)}
    tally = Counter[str]()
    for number in range(count):
        own = {op: session for (of, op), session in sessions.items() if of == number}
        if not all((session / "assignment.json").exists() for session in own.values()):
            tally["models that the provider fails on"] += 1
            continue
        real = {op: _real(session) for op, session in own.items() if op}
        entries = ngtf_viewer.load(sessions[number, ""]).report()["graphs"][0]["what_if"]
        predicted = {each["op"]: (each["clusters"], each["clustered_nodes"]) for each in entries}
        for op, (partitions, size) in real.items():
            guess = predicted.get(op, (-9, -9))
            tally["swaps"] += 1
            tally["both counts exact"] += guess == (partitions, size)
            tally["nodes exact"] += guess[1] == size
            tally["partitions exact"] += guess[0] == partitions
            tally["partitions within one"] += abs(guess[0] - partitions) <= 1
        if len(real) > 1:
            best = min(real.values(), key=lambda each: (-each[1], each[0]))
            tally["models with a choice"] += 1
            tally["best op named first"] += real.get(next(iter(predicted), "")) == best
    return tally


def main(python: str, count: str = "40", seed: str = "0") -> None:
    with tempfile.TemporaryDirectory() as folder:
        for what, number in measure(python, int(count), int(seed), Path(folder)).items():
            print(f"{what}: {number}")


if __name__ == "__main__":
    main(*sys.argv[1:])
