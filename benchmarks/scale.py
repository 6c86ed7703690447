"""What ten times the input costs."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import inputs, producer_inputs
from benchmarks.measure import Cost, Row, tool

_MOST_GROWTH = 12


def _commands(dump: Path, scratch: Path) -> dict[str, list[object]]:
    formats = ("dot", "svg", "png", "pdf", "tensorboard")
    return {
        "report": ["report", dump],
        "map": ["map", dump, scratch / "map.json"],
        "diff": ["diff", dump],
        **{
            f"export -f {each}": ["export", dump, "-f", each, "-o", scratch / f"out.{each}"]
            for each in formats
        },
        "view": ["view", dump, "-o", scratch / "page.html", "--no-open"],
    }


def _growth(work: str, small: Cost, large: Cost) -> Row:
    time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    measured = f"{small} → {large}; {time:.1f}x, {memory:.1f}x"
    return Row(work, measured, f"{_MOST_GROWTH}x", max(time, memory) <= _MOST_GROWTH)


def growth(dump: Path, scratch: Path) -> Iterator[Row]:
    # Whole towers, so that the one is exactly ten times the other.
    sizes = [towers * inputs.TOWER_NODES for towers in (10, 100)]
    small, large = (_commands(inputs.towers(scratch, size), scratch) for size in sizes)
    for name in small:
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
    names = ["report", "diff", "export -f svg", "view"]
    for make, what in [
        (producer_inputs.hlo, "HLO instructions"),
        (producer_inputs.onnx, "ONNX nodes"),
        (producer_inputs.litert, "LiteRT operators"),
        (producer_inputs.mxnet, "MXNet nodes"),
    ]:
        has_passes = make in (producer_inputs.hlo, producer_inputs.onnx)
        yield _shape(make, 20_000, what, [name for name in names if has_passes or name != "diff"], scratch)


def _shape(make: Callable[[Path, int], Path], size: int, what: str, names: list[str], scratch: Path) -> Row:
    costs = []
    for each in (size // 10, size):
        commands = _commands(make(scratch / f"{make.__name__}{each}", each), scratch)
        found = [tool(*commands[name]) for name in names]
        costs.append(Cost(sum(one.seconds for one in found), max(one.megabytes for one in found)))
    return _growth(f"{size // 10:,} → {size:,} {what}: `{'`, `'.join(names)}`", *costs)
