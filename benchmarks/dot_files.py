"""A plain `dot -Tsvg` on our dot files of up to 5,000 nodes, in units of one `text_format` parse."""

import random
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Row, cost, job, tool

_MOST_UNITS = 2.5
# The smaller ones are about as much as is left to Graphviz's own layout.
_SIZES = 100, 300, 700, 5_000


def _made_up(scratch: Path, size: int) -> Iterator[tuple[str, Path]]:
    pick = random.Random(0).randrange
    # The inputs and the cluster of each node but the first.
    shapes: dict[str, Callable[[int], tuple[list[int], int | None]]] = {
        "a chain of clusters": lambda n: ([n - 1], n // 10),
        "a fan": lambda n: ([0] if n < size - 1 else list(range(1, n)), None),
        "long edges": lambda n: ([n - 1, pick(n)], n // 50),
        "mixed clusters": lambda n: ([pick(n) for _ in range(3)], pick(20)),
        "cycles": lambda n: ([pick(size), pick(size)], n % 5),
    }
    for name, shape in shapes.items():
        nodes = (
            inputs.node_text(f"n{n}", "AddN", (f"n{each}" for each in sources), inputs.bridge_attrs(cluster))
            for n, (sources, cluster) in enumerate([([], None), *map(shape, range(1, size))])
        )
        yield f"{size:,} nodes with {name}", inputs.write_graph(scratch / "made_up.pbtxt", nodes)


def dot(dump: Path, scratch: Path) -> Iterator[Row]:
    if not shutil.which("dot"):
        return
    unit = job("text_format", dump / "network.pbtxt", runs=3).seconds

    def units(*arguments: object) -> float:
        tool("export", *arguments, "-o", scratch / "graph.dot")
        return cost("dot", "-Tsvg", scratch / "graph.dot", runs=3, patience=120).seconds / unit

    resnet = inputs.unpacked(inputs.SAMPLES / "resnet50.tar.xz", scratch)
    tool("map", resnet, scratch / "resnet.pkl")
    found = {"ResNet-50": units(resnet / "network.pbtxt", "-c", scratch / "resnet.pkl")}
    found |= {name: units(path) for size in _SIZES for name, path in _made_up(scratch, size)}
    slowest = max(found, key=found.__getitem__)
    yield Row(
        f"`dot -Tsvg` on ResNet-50 with its map, and the slowest of {len(found)} files",
        f"{found['ResNet-50']:.2f} and {found[slowest]:.2f} units of {unit:.2f} s ({slowest})",
        str(_MOST_UNITS),
        found[slowest] <= _MOST_UNITS,
    )
