"""The page in Chromium, beside TensorBoard on the same graph. These are wall-clock times."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import Error

from benchmarks import browsers, inputs
from benchmarks.measure import Row, tool

_PATIENCE_SECONDS = 90
_SETTLING_MS = 1000
# Does something, and gives the milliseconds until the frame after the page has changed.
_TIMED = """([selector, text]) => new Promise(done => {
  const target = document.querySelector(selector), start = performance.now();
  const drawn = () => requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  new MutationObserver(drawn).observe(document.querySelector("#canvas > g"), {childList: true});
  if (text) { target.focus(); target.value = text; }
  target.dispatchEvent(new Event(text ? "input" : "click"));
})"""


def _first_picture(page: Any, address: str, selector: str) -> float | None:
    start = time.perf_counter()
    try:
        page.goto(address, wait_until="commit")
        page.wait_for_function(f"() => {selector}", timeout=_PATIENCE_SECONDS * 1000)
    except Error:
        return None
    return time.perf_counter() - start


def _seconds(value: float | None) -> str:
    return f"nothing after {_PATIENCE_SECONDS} s" if value is None else f"{value:.2f} s"


def page_rows(browser: Any, dump: Path, scratch: Path, name: str, most: float) -> Iterator[Row]:
    tool("view", dump, "-o", scratch / "page.html", "--no-open")
    runs = []
    for _ in range(5):
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        # A new tab starts processes of its own, which would compete with the page for the cores.
        page.wait_for_timeout(_SETTLING_MS)
        first = _first_picture(page, (scratch / "page.html").as_uri(), "document.querySelector('.box')")
        assert first
        page.wait_for_timeout(_SETTLING_MS)
        runs.append(
            (first, page.evaluate(_TIMED, [".box.group", ""]), page.evaluate(_TIMED, ["#search", "conv"]))
        )
        page.close()
    first, opening, search = (sorted(each)[2] for each in zip(*runs, strict=True))
    yield Row(f"First picture, {name}", _seconds(first), f"{most} s", first <= most)
    yield Row(f"Opening a group, {name}", f"{opening:.0f} ms", "200 ms", opening <= 200)
    yield Row(f"Search, {name}", f"{search:.0f} ms", "100 ms", search <= 100)


def _peers(browser: Any, network: Path, scratch: Path) -> Iterator[Row]:
    tool("export", network, "-o", scratch / "peer")
    with browsers.tensorboard(scratch / "peer") as address:
        page, start = browsers.local_page(browser, address), time.perf_counter()
        page.goto(f"{address}/#graphs")
        page.locator(browsers.TENSORBOARD_NODES).first.wait_for(state="attached", timeout=600_000)
        yield Row("TensorBoard's first picture of the same graph", _seconds(time.perf_counter() - start))
        page.close()


def page(dump: Path, scratch: Path) -> Iterator[Row]:
    with browsers.chromium() as browser:
        yield from page_rows(browser, inputs.towers(scratch, 250_000), scratch, "250,000 nodes", 1)
        yield from page_rows(browser, dump, scratch, "the dump", 0.5)
        yield from _peers(browser, dump / "network.pbtxt", scratch)
