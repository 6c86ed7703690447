"""Dumps of any size for the producers other than nGraph. Most are a chain of blocks, each with a fusion."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.measure import ROOT


def hlo(folder: Path, size: int) -> Path:
    def op(block: int, opcode: str, operand: str, name: str) -> str:
        origin = f"jit(step)/layer_{block}/{opcode}"
        return f'  {name} = f32[8] {opcode}({operand}), metadata={{op_name="{origin}"}}\n'

    plain, bodies, fused = "", [], ""
    for n in range(size // 2):
        pair = op(n, "tanh", f"x{n}", f"t{n}") + op(n, "sine", f"t{n}", f"x{n + 1}")
        plain += pair
        bodies.append(f"body{n} {{\n  x{n} = f32[8] parameter(0)\n{pair}}}\n\n")
        fused += f"  x{n + 1} = f32[8] fusion(x{n}), kind=kLoop, calls=body{n}\n"
    folder.mkdir()
    for name, before, entry in (("before", "", plain), ("cpu_after", "".join(bodies), fused)):
        text = f"HloModule jit_step\n\n{before}ENTRY main {{\n  x0 = f32[8] parameter(0)\n{entry}}}\n"
        (folder / f"module_0000.jit_step.{name}_optimizations.txt").write_text(text)
    return folder


def onnx(folder: Path, size: int) -> Path:
    from onnx import TensorProto, helper, save

    def model(nodes: list[Any]) -> Any:
        ends = ([helper.make_tensor_value_info(f"x{n}", TensorProto.FLOAT, [8, 8])] for n in (0, size // 2))
        return helper.make_model(helper.make_graph(nodes, "chain", *ends))

    plain, fused = [], []
    for n in range(size // 2):
        plain.append(helper.make_node("Gemm", [f"x{n}"] * 2, [f"g{n}"], f"/layer.{n}/Gemm"))
        plain.append(helper.make_node("Relu", [f"g{n}"], [f"x{n + 1}"], f"/layer.{n}/Relu"))
        name = f"fused /layer.{n}/Gemm"
        fused.append(
            helper.make_node("FusedGemm", [f"x{n}"] * 2, [f"x{n + 1}"], name, domain="com.microsoft")
        )
    folder.mkdir()
    save(model(plain), folder / "model.onnx")
    optimised = model(fused)
    optimised.opset_import.append(helper.make_opsetid("com.microsoft.nchwc", 1))
    save(optimised, folder / "optimized.onnx")
    return folder


def litert(folder: Path, size: int) -> Path:
    """The delegate takes nine operators of every ten."""
    from benchmarks.litert_what_if import model_bytes

    ops = [("SIGN" if n % 10 == 9 else "ABS", [n]) for n in range(size)]
    listed = [{"op_name": op, "inputs": inputs, "outputs": [n + 1]} for n, (op, inputs) in enumerate(ops)]
    listed += [{"op_name": "DELEGATE", "inputs": [n], "outputs": [n + 9]} for n in range(0, size, 10)]
    folder.mkdir()
    (folder / "model.tflite").write_bytes(model_bytes(ops))
    (folder / "ops_details.json").write_text(json.dumps(listed))
    return folder


def mxnet(folder: Path, size: int) -> Path:
    nodes: list[dict[str, Any]] = [{"op": "null", "name": "data", "inputs": []}]
    nodes += [{"op": "tanh", "name": f"layer{n}_tanh", "inputs": [[n, 0, 0]]} for n in range(size)]
    folder.mkdir()
    (folder / "model-symbol.json").write_text(
        json.dumps({"nodes": nodes, "arg_nodes": [0], "heads": [[size, 0, 0]]})
    )
    return folder


def mindspore(folder: Path, size: int) -> Path:
    """Two passes, of which the second has numbered its ops anew."""
    folder.mkdir()
    for name, first in (("21_validate_0001.ir", 0), ("graph_build_0_0002.ir", size)):
        ops = "".join(
            f"  %{n}(CNode_{n}) = PrimFunc_Tanh({f'%{n - 1}' if n else '%para1_x'})\n"
            "      : (<Tensor[Float32], (2, 4)>) -> (<Tensor[Float32], (2, 4)>)\n"
            f"      # Fullname with scope: (Default/layer{n // 10}-Cell/Tanh-op{first + n})\n"
            for n in range(size)
        )
        head = "# IR entry: @net\n\n# Params:\n%para1_x: <Tensor[Float32], (2, 4)>\n"
        (folder / name).write_text(f"{head}\nsubgraph @net() {{\n{ops}  Return(%{size - 1})\n}}\n")
    return folder


def jax_transformer(folder: Path, layers: int) -> Path:
    environment = {**os.environ, "XLA_FLAGS": f"--xla_dump_to={folder}"}
    script = ROOT / "sample_graphs/networks/jax_transformer.py"
    subprocess.run([sys.executable, script, str(layers)], env=environment, check=True)
    return folder
