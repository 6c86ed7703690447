"""What ten times the input costs."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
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
        # In turns, so that a slow spell of the machine meets both sizes.
        turns = [(tool(*small[name]), tool(*large[name])) for _ in range(3)]
        yield _growth(f"`{name}`, {sizes[0]:,} → {sizes[1]:,} nodes", *map(min, zip(*turns, strict=True)))


def shapes(dump: Path, scratch: Path) -> Iterator[Row]:
    for make, size, what, names in [
        (inputs.chain, 100_000, "nodes in a chain", ["report", "diff", "export -f svg", "view"]),
        (inputs.hub, 50_000, "inputs of one node", ["report", "diff", "export -f svg", "view"]),
        (inputs.clusters, 5_000, "clusters", ["report", "diff", "export -f svg", "view"]),
        (inputs.op_types, 20_000, "nodes with 67 → 670 unsupported op types", ["report"]),
        (inputs.long_log, 1_000, "MB of log", ["report"]),
    ]:
        costs = []
        for each in (size // 10, size):
            commands = _commands(make(scratch / f"{make.__name__}{each}", each), scratch)
            found = [tool(*commands[name]) for name in names]
            costs.append(Cost(sum(one.seconds for one in found), max(one.megabytes for one in found)))
        yield _growth(f"{size // 10:,} → {size:,} {what}: `{'`, `'.join(names)}`", *costs)
