"""What ten times the input costs."""

import os
import subprocess
from collections.abc import Callable, Iterator
from operator import truediv
from pathlib import Path

from benchmarks import inputs, producer_inputs, tensorflow_inputs
from benchmarks.measure import Cost, Row, tool

_MOST_GROWTH = 12
_ON_ANY_DUMP = ["report", "why", "map", "export -f dot", "export -f svg", "export -f tensorboard", "view"]


def _commands(dump: Path, scratch: Path) -> dict[str, list[object]]:
    formats = ("dot", "svg", "png", "pdf", "tensorboard")
    return {
        "report": ["report", dump],
        "why": ["why", dump, "*1*", "--json"],
        "map": ["map", dump, scratch / "map.json"],
        "diff": ["diff", dump],
        **{
            f"export -f {each}": ["export", dump, "-f", each, "-o", scratch / f"out.{each}"]
            for each in formats
        },
        "view": ["view", dump, "-o", scratch / "page.html", "--no-open"],
        **{
            f"export --chart {each}": ["export", dump, "--chart", each, "-o", scratch / "chart.svg"]
            for each in ("time", "arithmetic", "memory")
        },
        "diff A B": ["diff", dump, dump],
        "sanitize": ["sanitize", dump, "-o", scratch / "sanitized.pbtxt"],
        "compare": ["compare", f"{dump}.a.npz", f"{dump}.b.npz", "--on", dump, "--atol", "1e9"],
    }


def _growth(work: str, small: Cost, large: Cost) -> Row:
    time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    measured = f"{small} → {large}; {time:.1f}x, {memory:.1f}x"
    return Row(work, measured, f"{_MOST_GROWTH}x", max(time, memory) <= _MOST_GROWTH)


def growth(dump: Path, scratch: Path) -> Iterator[Row]:
    # Whole towers, so that the one is exactly ten times the other.
    sizes = [towers * inputs.TOWER_NODES for towers in (10, 100)]
    small, large = (_commands(inputs.towers(scratch, size), scratch) for size in sizes)
    for name in _ON_ANY_DUMP + ["diff", "export -f png", "export -f pdf"]:
        work = f"`{name}`, {sizes[0]:,} → {sizes[1]:,} nodes"
        yield _growth(work, tool(*small[name]), tool(*large[name]))


def shapes(dump: Path, scratch: Path) -> Iterator[Row]:
    for make, size, what, names in [
        (inputs.chain, 100_000, "nodes in a chain", ["report", "diff", "export -f svg", "view"]),
        (inputs.hub, 50_000, "inputs of one node", ["report", "diff", "export -f svg", "view"]),
        (inputs.clusters, 5_000, "clusters", ["report", "diff", "export -f svg", "view"]),
        (inputs.op_types, 20_000, "nodes with 67 → 670 unsupported op types", ["report"]),
        (inputs.long_log, 1_000, "MB of log", ["report"]),
    ]:
        yield _shape(make, size, what, names, scratch)


def producers(dump: Path, scratch: Path) -> Iterator[Row]:
    with_passes, alone = [*_ON_ANY_DUMP, "diff"], [*_ON_ANY_DUMP, "diff A B"]
    for make, what, names in [
        (producer_inputs.hlo, "HLO instructions", with_passes),
        (tensorflow_inputs.auto_clustered, "auto-clustered ops", with_passes),
        (producer_inputs.onnx, "ONNX nodes", with_passes),
        (producer_inputs.litert, "LiteRT operators", alone),
        (tensorflow_inputs.openvino, "ops of OpenVINO's bridge", with_passes),
        (tensorflow_inputs.grappler, "ops that Grappler fused", with_passes),
        (tensorflow_inputs.functions, "ops in TensorFlow functions", [*alone, "sanitize"]),
        (tensorflow_inputs.tensorrt, "ops in TF-TRT engines", alone),
        (tensorflow_inputs.keras, "Keras layers", alone),
        (producer_inputs.mxnet, "MXNet nodes", alone),
        (producer_inputs.mindspore, "MindSpore ops", with_passes),
        (tensorflow_inputs.tensors, "tensors", ["compare"]),
    ]:
        yield _shape(make, 20_000, what, names, scratch)


def compiled(torch_python: str | None, scratch: Path) -> Iterator[Row]:
    """Real compilers' dumps, which have what the charts need: kernels, times and live ranges."""
    names = ["report", "why", "export -f svg", "view", "export --chart arithmetic"]
    yield _shape(
        producer_inputs.jax_transformer, 30, "layers in JAX", [*names, "export --chart memory"], scratch
    )

    def pytorch(folder: Path, size: int) -> Path:
        script = Path(__file__).with_name("torch_blocks.py")
        variables = {**os.environ, "TORCH_TRACE": str(folder), "INDUCTOR_PROVENANCE": "1"}
        variables["TORCHINDUCTOR_CPP_ENABLE_KERNEL_PROFILE"] = "1"
        command = [str(torch_python), str(script), str(size), str(folder / "steps.pt.trace.json")]
        subprocess.run(command, env=variables, check=True, capture_output=True)
        return folder

    if torch_python:
        yield _shape(pytorch, 100, "blocks in PyTorch", [*names, "export --chart time", "diff A B"], scratch)


def _shape(make: Callable[[Path, int], Path], size: int, what: str, names: list[str], scratch: Path) -> Row:
    """Run each command at both sizes, and return the row of the one that grows most."""
    small, large = (_commands(make(scratch / f"{make.__name__}{n}", n), scratch) for n in (size // 10, size))
    costs = {name: (tool(*small[name]), tool(*large[name])) for name in names}
    worst = max(costs, key=lambda name: max(map(truediv, costs[name][1][:2], costs[name][0][:2])))
    return _growth(f"{size // 10:,} → {size:,} {what}: `{worst}`", *costs[worst])
