"""Chromium, Firefox and TensorBoard for the tests and the benchmarks."""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright
from websockets.sync.client import ClientConnection, connect

TENSORBOARD_NODES = "tf-graph-scene g.node[data-name]"


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextmanager
def chromium() -> Iterator[Any]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        yield browser
        browser.close()


def find_firefox() -> str | None:
    return next(filter(None, map(shutil.which, ["firefox-esr", "firefox"])), None)


class Firefox:
    """One tab, driven through WebDriver BiDi. Playwright can only drive its own build of Firefox."""

    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection
        self._send("session.new", capabilities={})
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method: str, **params: Any) -> Any:
        self._connection.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._connection.recv(timeout=60))
        if reply["type"] != "success":
            raise RuntimeError(reply)
        return reply["result"]

    def goto(self, url: str) -> None:
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def wait_for(self, expression: str) -> Any:
        """Return the value of a JavaScript expression, as soon as it is true."""
        call = {"expression": expression, "target": {"context": self._tab}, "awaitPromise": True}
        for _ in range(300):
            reply = self._send("script.evaluate", **call)
            if value := reply.get("result", {}).get("value"):
                return value
            time.sleep(0.1)
        raise TimeoutError(f"{expression}: {reply}")

    def click(self, selector: str) -> None:
        origin = {"type": "element", "element": self._element(selector)}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        self._act("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def type(self, text: str) -> None:
        """Press each key. A line feed is Enter."""
        keys = text.replace("\n", "\ue007")
        self._act("key", [{"type": move, "value": key} for key in keys for move in ("keyDown", "keyUp")])

    def _element(self, selector: str) -> Any:
        self.wait_for(f"!!document.querySelector({json.dumps(selector)})")
        locator = {"type": "css", "value": selector}
        found = self._send("browsingContext.locateNodes", context=self._tab, locator=locator)
        return {"sharedId": found["nodes"][0]["sharedId"]}

    def _act(self, device: str, actions: list[Any]) -> None:
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._tab, actions=[source])


@contextmanager
def firefox(downloads: Path) -> Iterator[Firefox]:
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        # Otherwise a saved SVG opens in a new tab.
        "browser.download.viewableInternally.enabledTypes": "",
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = [
            f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in preferences.items()
        ]
        Path(profile, "user.js").write_text("".join(lines), encoding="utf-8")
        flags = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
        quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([find_firefox() or "firefox", *flags], **quiet) as process:
            try:
                with connect(_address_of_firefox(Path(profile)), proxy=None) as connection:
                    yield Firefox(connection)
            finally:
                process.terminate()


def _address_of_firefox(profile: Path) -> str:
    """Wait for Firefox to write the port that it listens on."""
    for _ in range(600):
        with suppress(OSError, ValueError):
            server = json.loads((profile / "WebDriverBiDiServer.json").read_bytes())
            return f"ws://127.0.0.1:{server['ws_port']}/session"
        time.sleep(0.1)
    raise TimeoutError("Firefox did not start")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_for(url: str, is_ready: Callable[[bytes], bool] = bool) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        with suppress(OSError), opener.open(url) as response:
            if is_ready(response.read()):
                return
        time.sleep(0.1)
    raise TimeoutError(url)


@contextmanager
def tensorboard(logdir: Path) -> Iterator[str]:
    """Yields its address once it has read a graph. The slow loader is the one that checks checksums."""
    port = free_port()
    flags = [
        f"--logdir={logdir}",
        "--host=127.0.0.1",
        f"--port={port}",
        "--load_fast=false",
        "--reload_interval=1",
    ]
    # `tensorboard.notf` makes it leave TensorFlow alone, as where that is not installed.
    start = (
        "import sys; sys.modules['tensorboard.compat.notf'] = sys; import tensorboard.main as m; m.run_main()"
    )
    server = subprocess.Popen([sys.executable, "-c", start, *flags], stderr=subprocess.DEVNULL)
    try:
        wait_for(f"http://127.0.0.1:{port}/data/plugin/graphs/info", lambda body: body != b"{}")
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()


def local_page(browser: Any, address: str) -> Any:
    """A page that can reach nothing but `address`."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.route(lambda url: not url.startswith(address), lambda route: route.abort())
    return page
