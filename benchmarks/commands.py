"""Each command on a big dump, in units of one `text_format` parse."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row, job, tool
from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.model import Role


def commands(dump: Path, scratch: Path) -> Iterator[Row]:
    node = next(node.name for node in open_dump(dump).findings().graph if node.role is Role.COMPUTE)
    targets: list[tuple[list[object], float]] = [
        (["report", dump], 0.25),
        (["why", dump, node], 0.3),
        (["diff", dump], 0.4),
        (["view", dump, "-o", scratch / "page.html", "--no-open"], 0.6),
    ]
    # In turns, so that a slow spell of the machine meets all alike.
    turns = [
        (job("text_format", dump / "network.pbtxt"), *(tool(*arguments) for arguments, _ in targets))
        for _ in range(3)
    ]
    unit, *costs = map(min, zip(*turns, strict=True))
    yield Row("The unit: `text_format.Parse` of `network.pbtxt`", str(unit))
    for (arguments, most), found in zip(targets, costs, strict=True):
        share = found.seconds / unit.seconds
        yield Row(f"`{arguments[0]}`", f"{found}; {share:.2f} units", str(most), share <= most)
