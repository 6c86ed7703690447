"""A smoke test of the page in Firefox."""

import os
import time
from xml.etree import ElementTree

import pytest

from benchmarks.browsers import find_firefox, firefox
from tests.support import NGRAPH, run


def downloaded(folder, suffix, ending):
    for _ in range(300):
        for path in folder.glob(f"*{suffix}"):
            if ending in path.read_bytes()[-12:]:
                return path
        time.sleep(0.1)
    raise TimeoutError(f"no {suffix} file was saved")


def test_the_page_opens_searches_and_saves_in_firefox(tmp_path):
    if not find_firefox():
        missing = pytest.fail if os.environ.get("NGTF_NO_SKIPS") else pytest.skip
        missing("no Firefox on PATH; on Debian, run `apt-get install firefox-esr`")
    run("view", NGRAPH / "loop", "-o", tmp_path / "page.html", "--no-open")
    with firefox(tmp_path) as tab:
        tab.goto((tmp_path / "page.html").as_uri())
        tab.click("#search")
        tab.wait_for("!!document.querySelector('.box')")
        tab.type("rnn/add:0\n")
        assert tab.wait_for("document.querySelector('#panel h2')?.textContent") == "rnn/add"
        assert tab.wait_for("document.activeElement.dataset.name") == "rnn/add"
        tab.click("#save-svg")
        assert "rnn/add" in ElementTree.parse(downloaded(tmp_path, ".svg", b"</svg>")).getroot().itertext()
        tab.click("#save-png")
        picture = downloaded(tmp_path, ".png", b"IEND")
        assert picture.name.startswith("loop-graph_") and picture.stat().st_size > 20_000
        tab.click("#next-pass")
        tab.wait_for("document.querySelector('#pass').value === '1'")
        assert tab.wait_for("document.querySelector('#notice').hidden")
