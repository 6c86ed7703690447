"""Chromium and TensorBoard for the tests and the benchmarks."""

import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

TENSORBOARD_NODES = "tf-graph-scene g.node[data-name]"


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


@contextmanager
def chromium() -> Iterator[Any]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        yield browser
        browser.close()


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
    flags = [f"--logdir={logdir}", "--host=127.0.0.1", f"--port={port}", "--load_fast=false"]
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
