"""A trace of `torch.compile`, beside tlparse."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import inputs
from benchmarks.measure import ROOT, Row, cost, tool


class Choices(NamedTuple):
    dump: Path | None
    python: str  # Has tlparse.


def trace(choices: Choices, scratch: Path) -> Iterator[Row]:
    given = choices.dump or ROOT / "sample_graphs/pytorch/train.tar.xz"
    (file,) = (inputs.unpacked(given, scratch) if given.is_file() else given).glob("dedicated_log_*")
    work = f"`report` on the trace ({file.stat().st_size / 1e6:.0f} MB)"
    if not (tlparse := shutil.which("tlparse", path=Path(choices.python).parent)):
        yield Row(work, f"{tool('report', file, runs=5)}; tlparse is not installed")
        return
    theirs = [tlparse, file, "-o", scratch / "tlparse", "--overwrite", "--no-browser"]
    # In turns, so that a slow spell of the machine meets both alike.
    peer, report = map(min, zip(*[(cost(*theirs), tool("report", file)) for _ in range(5)], strict=True))
    share = report.seconds / peer.seconds
    yield Row(
        work, f"{report}; {share:.2f}x", "tlparse's time; 200 MB", share <= 1 and report.megabytes < 200
    )
    yield Row("tlparse on the same file", str(peer))
