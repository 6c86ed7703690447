"""Each command on a big dump, in units of one `text_format` parse, and `view` beside release 0.1.0."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import ROOT, Row, cost, job, tool
from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.model import Role

_RELEASE = "809550b"
_RUN_FROM = "import sys; sys.path.insert(0, sys.argv.pop(1)); from ngtf_viewer.cli import main; main()"


def commands(dump: Path, scratch: Path) -> Iterator[Row]:
    node = next(node.name for node in open_dump(dump).findings().graph if node.role is Role.COMPUTE)
    targets: list[tuple[list[object], float]] = [
        (["report", dump], 0.39),
        (["why", dump, node], 0.45),
        (["diff", dump], 0.45),
        (["view", dump, "-o", scratch / "page.html", "--no-open"], 0.75),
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


def release(dump: Path, scratch: Path) -> Iterator[Row]:
    (old := scratch / "release").mkdir()
    archive = subprocess.run(
        ["git", "archive", _RELEASE, "ngtf_viewer"], cwd=ROOT, capture_output=True, check=True
    )
    subprocess.run(["tar", "-x"], cwd=old, input=archive.stdout, check=True)
    size = 100 * inputs.TOWER_NODES
    view = ["view", inputs.towers(scratch, size), "-o", scratch / "page.html", "--no-open"]
    before, now = cost(sys.executable, "-c", _RUN_FROM, old, *view), tool(*view)
    yield Row(f"`view` of {size:,} nodes in 0.1.0", str(before))
    share = now.seconds / before.seconds
    yield Row("The same now", f"{now}; {share:.2f}x", "A third of that", share <= 1 / 3)
