"""The wall-clock time from starting a viewer to its first picture, for this tool, Netron and Model Explorer.

Chromium is running already. Each viewer draws its default view: Netron every node, the others closed groups.
"""

import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from playwright.sync_api import TimeoutError as PageTimeout

from benchmarks import browsers
from benchmarks.measure import ROOT, Row

_PATIENCE_SECONDS = 90
_RUNS = 3
_SECONDS_FOR_RUNS = 10  # No further run of a viewer starts after this.

# Netron asks for consent first. The same button cancels a slow layout, so only "Accept" is clicked.
_WATCH_NETRON = """setInterval(() => {
  const button = document.getElementById("message-button"), text = document.getElementById("message-text");
  if (!button?.onclick) return;
  if (button.textContent === "Accept") button.click();
  else if (button.textContent !== "Cancel") window.failure = text.textContent;
}, 20)"""
# Model Explorer draws its nodes as WebGL instances. Its server answers a bad model with an error.
_WATCH_EXPLORER = """{
  const context = WebGL2RenderingContext.prototype, fetchFrom = window.fetch;
  for (const name of ["drawArraysInstanced", "drawElementsInstanced"]) {
    const draw = context[name];
    context[name] = function (...all) { window.drawn = true; draw.apply(this, all); };
  }
  window.fetch = async (...all) => {
    const response = await fetchFrom(...all);
    if (response.url.includes("send_command")) {
      const start = await response.clone().text();
      if (start.startsWith('{"error"')) window.failure = JSON.parse(start).error;
    }
    return response;
  };
}"""
# Logs the outcome after the frame that shows it. Netron forbids `eval`, so Playwright cannot ask the page.
_REPORT = """(function check() {
  if (window.failure || IS_DRAWN) setTimeout(() => console.log("outcome:" + (window.failure ?? "")));
  else requestAnimationFrame(check);
})()"""


class Choices(NamedTuple):
    onnx: Path | None
    litert: Path | None
    python: str  # Has Netron and Model Explorer.


class _Viewer(NamedTuple):
    name: str
    package: str | None  # None for this tool.
    is_drawn: str  # JavaScript, as is `watcher`.
    watcher: str = ""


_VIEWERS = (
    _Viewer("ngtf-viewer", None, "document.querySelector('.box')"),
    _Viewer("Netron", "netron", "document.querySelector('body.default .graph-node')", _WATCH_NETRON),
    _Viewer("Model Explorer", "model_explorer", "window.drawn", _WATCH_EXPLORER),
)


class _NoPicture(Exception):
    """The message is what the row says."""


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].replace("|", "/")


@contextmanager
def _written(model: Path, scratch: Path) -> Iterator[str]:
    page = scratch / "peers.html"
    command = [sys.executable, "-m", "ngtf_viewer", "view", str(model), "-o", str(page), "--no-open"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    if result.returncode:
        raise _NoPicture(f"cannot open it: {_last_line(result.stderr)}")
    yield page.as_uri()


@contextmanager
def _served(package: str, model: Path, python: str, scratch: Path) -> Iterator[str]:
    port, errors = browsers.free_port(), scratch / "peer_errors.txt"
    # -I keeps this folder's modules, and this environment's packages, off its path.
    command = [python, "-I", str(Path(__file__).with_name("peer_server.py")), package, str(model), str(port)]
    with errors.open("w") as log, subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log) as server:
        try:
            deadline = time.perf_counter() + _PATIENCE_SECONDS
            while not _is_listening(port):
                if server.poll() is not None or time.perf_counter() > deadline:
                    raise _NoPicture(f"did not start: {_last_line(errors.read_text())}")
                time.sleep(0.01)
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


def _is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def _draw(page: Any, viewer: _Viewer, address: str) -> None:
    try:
        with page.expect_console_message(
            lambda message: message.text.startswith("outcome:"), timeout=_PATIENCE_SECONDS * 1000
        ) as outcome:
            page.goto(address, wait_until="commit")
    except PageTimeout:
        raise _NoPicture(f"nothing after {_PATIENCE_SECONDS} s") from None
    if failure := outcome.value.text.removeprefix("outcome:"):
        raise _NoPicture(f"cannot open it: {_last_line(failure)}")


def _once(browser: Any, viewer: _Viewer, model: Path, python: str, scratch: Path) -> tuple[float, float]:
    """Return the seconds that the command took to have a page ready, and that the page took to draw."""
    source: AbstractContextManager[str] = (
        _served(viewer.package, model, python, scratch) if viewer.package else _written(model, scratch)
    )
    query = ""
    if viewer.package == "model_explorer":
        query = "?data=" + quote(json.dumps({"models": [{"url": str(model)}]}))
    start = time.perf_counter()
    with source as address:
        ready = time.perf_counter() - start
        with closing(browsers.local_page(browser, address)) as page:
            page.add_init_script(f"{viewer.watcher};{_REPORT.replace('IS_DRAWN', viewer.is_drawn)}")
            start = time.perf_counter()
            _draw(page, viewer, address + query)
            return ready, time.perf_counter() - start


def _best(browser: Any, viewer: _Viewer, model: Path, python: str, scratch: Path) -> str:
    runs: list[tuple[float, float]] = []
    try:
        while len(runs) < _RUNS and sum(map(sum, runs)) < _SECONDS_FOR_RUNS:
            runs.append(_once(browser, viewer, model, python, scratch))
    except _NoPicture as reason:
        return str(reason)
    ready, drawing = min(runs, key=sum)
    return f"{ready + drawing:.2f} s (command {ready:.2f}, page {drawing:.2f}; best of {len(runs)})"


def _densenet() -> Path:
    package = find_spec("onnx")
    assert package and package.origin, "The default ONNX model comes with the onnx package."
    return Path(package.origin).parent / "backend/test/data/light/light_densenet121.onnx"


def peers(choices: Choices, scratch: Path) -> Iterator[Row]:
    models = choices.onnx or _densenet(), choices.litert or ROOT / "sample_graphs/litert/cnn/model.tflite"
    with browsers.chromium() as browser:
        for model in models:
            for viewer in _VIEWERS:
                measured = _best(browser, viewer, model, choices.python, scratch)
                yield Row(f"{viewer.name}'s first picture of `{model.name}`", measured)
