"""Checks the partitions and `what_if` against the real XNNPACK delegate, on random models.

Usage: python -m benchmarks.litert_what_if [MODELS]

Each op that XNNPACK refused is swapped for one that it takes, and the model is delegated again.
"""

import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import flatbuffers
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import ngtf_viewer

_UNARY = ["ABS", "NEG", "LOGISTIC", "TANH", "SIGN", "LOG_SOFTMAX", "ZEROS_LIKE", "L2_NORMALIZATION"]
_BINARY = ["ADD", "MUL", "MAXIMUM", "ATAN2", "FLOOR_MOD"]
# Each op with its inputs. Tensor 0 is the model's input, and op N writes tensor N + 1.
Ops = list[tuple[str, list[int]]]


def random_ops(seed: int) -> Ops:
    """Return 8 to 60 ops, between a chain and a wide graph with several outputs."""
    choose = random.Random(seed)
    reach, ops = choose.choice([1, 2, 4, 12]), Ops()
    for count in range(1, choose.randint(8, 60) + 1):
        op = choose.choice(_UNARY + _BINARY)
        ops.append((op, [choose.randrange(max(0, count - reach), count) for _ in range(1 + (op in _BINARY))]))
    return ops


def _filled(table: Any, **fields: Any) -> Any:
    vars(table).update(fields)
    return table


def model_bytes(ops: Ops) -> bytes:
    kinds = sorted({op for op, _ in ops})
    numbers = [getattr(schema.BuiltinOperator, op) for op in kinds]
    codes = [
        _filled(schema.OperatorCodeT(), builtinCode=n, deprecatedBuiltinCode=min(n, 127)) for n in numbers
    ]
    read = {tensor for _, inputs in ops for tensor in inputs}
    subgraph = _filled(
        schema.SubGraphT(),
        tensors=[_filled(schema.TensorT(), shape=[1, 8]) for _ in range(len(ops) + 1)],
        operators=[
            _filled(schema.OperatorT(), opcodeIndex=kinds.index(op), inputs=inputs, outputs=[at + 1])
            for at, (op, inputs) in enumerate(ops)
        ],
        inputs=[0],
        outputs=[tensor for tensor in range(1, len(ops) + 1) if tensor not in read],
    )
    model = _filled(schema.ModelT(), version=3, operatorCodes=codes, subgraphs=[subgraph])
    model.buffers = [schema.BufferT()]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def delegated(ops: Ops, folder: Path) -> tuple[Any, int]:
    """Return the report on the model as XNNPACK splits it, and the interpreter's own count of partitions."""
    content = model_bytes(ops)
    interpreter = Interpreter(model_content=content)
    interpreter.allocate_tensors()
    listed = [
        {"op_name": each["op_name"], "inputs": each["inputs"].tolist(), "outputs": each["outputs"].tolist()}
        for each in interpreter._get_ops_details()
    ]
    (folder / "model.tflite").write_bytes(content)
    (folder / "ops_details.json").write_text(json.dumps(listed))
    return ngtf_viewer.load(folder).report()["graphs"][0], len(listed) - len(ops)


def predicted_and_real(seed: int, folder: Path) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Return the numbers of partitions and of operators in them, for each op that could be swapped."""
    ops, pairs = random_ops(seed), []
    for each in delegated(ops, folder)[0]["what_if"]:
        stand_in = "ADD" if each["op"] in _BINARY else "ABS"
        graph, count = delegated(
            [(stand_in if op == each["op"] else op, inputs) for op, inputs in ops], folder
        )
        real = count, sum(len(cluster["nodes"]) for cluster in graph["clusters"])
        pairs.append(((each["clusters"], each["clustered_nodes"]), real))
    return pairs


def main(models: str = "60") -> None:
    with tempfile.TemporaryDirectory() as folder:
        pairs = [pair for seed in range(int(models)) for pair in predicted_and_real(seed, Path(folder))]
    misses = Counter(pair for pair in pairs if pair[0] != pair[1])
    print(f"{models} models, {len(pairs)} swaps, {len(pairs) - misses.total()} exact")
    for predicted, real in misses:
        print(f"predicted {predicted}, real {real}")


if __name__ == "__main__":
    main(*sys.argv[1:])
