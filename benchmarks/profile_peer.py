"""The time of each kernel in a profile, beside XProf's table of the same."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import inputs
from benchmarks.measure import ROOT, Row, cost, tool

_HLO_STATS = """import sys
from xprof.convert.raw_to_tool_data import xspace_to_tool_data
table, _ = xspace_to_tool_data(sys.argv[1:], "hlo_stats", {"use_saved_result": False})
assert b"fusion" in (table if isinstance(table, bytes) else table.encode())"""


class Choices(NamedTuple):
    profile: Path | None
    python: str  # Has XProf.


def xprof(choices: Choices, scratch: Path) -> Iterator[Row]:
    sample = inputs.unpacked(ROOT / "sample_graphs/hlo/jax_step.tar.xz", scratch)
    given = choices.profile or next(sample.rglob("*.xplane.pb"))
    # XProf writes its cache beside the file.
    (folder := scratch / "xprof").mkdir()
    (file := folder / given.name).write_bytes(given.read_bytes())
    work = f"`report --all` on the profile ({file.stat().st_size / 1e6:.1f} MB)"
    if subprocess.run([choices.python, "-c", "import xprof"], capture_output=True).returncode:
        yield Row(work, f"{tool('report', file, '--all', runs=3)}; XProf is not installed")
        return
    turns = [(cost(choices.python, "-c", _HLO_STATS, file), tool("report", file, "--all")) for _ in range(3)]
    peer, report = map(min, zip(*turns, strict=True))
    yield Row(work, f"{report}; {report.seconds / peer.seconds:.2f}x")
    yield Row("XProf's `hlo_stats` of the same file", str(peer))
