"""A large XLA module, beside XLA's own parser."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import browsers, inputs
from benchmarks.measure import Row, job, tool
from benchmarks.page import page_rows
from benchmarks.producer_inputs import jax_transformer


def modules(given: Path | None, scratch: Path) -> Iterator[Row]:
    dump = inputs.unpacked(given, scratch) if given and given.is_file() else given
    dump = dump or jax_transformer(scratch / "modules", 48)
    module = max(dump.glob("*after_optimizations.txt"), key=lambda file: file.stat().st_size)
    viewing = ["view", dump, "-o", scratch / "page.html", "--no-open"]
    # In turns, so that a slow spell of the machine meets all alike.
    commands = [["report", dump], viewing, ["diff", dump]]
    turns = [(job("xla_parser", module), *(tool(*each) for each in commands)) for _ in range(3)]
    parser, report, view, diff = map(min, zip(*turns, strict=True))
    yield Row(f"XLA's parser on the optimised module ({module.stat().st_size / 1e6:.0f} MB)", str(parser))
    share = report.seconds / parser.seconds
    yield Row(
        "`report`", f"{report}; {share:.2f}x", "0.5x that; 400 MB", share <= 0.5 and report.megabytes < 400
    )
    share, size = view.seconds / parser.seconds, (scratch / "page.html").stat().st_size / 1e6
    yield Row(
        "`view`", f"{view}; {share:.2f}x; page {size:.1f} MB", "1x that; 10 MB", share <= 1 and size < 10
    )
    share = diff.seconds / parser.seconds
    yield Row("`diff`", f"{diff}; {share:.2f}x", "1x that", share <= 1)
    with browsers.chromium() as browser:
        yield from page_rows(browser, dump, scratch, "the module", 1)
