"""The manual's examples run, and print what it says. Lines of "..." stand for anything."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ngtf_viewer.cli import main
from tests.support import CNN, ROOT, SAMPLES, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), SAMPLES / "README.md"]
# The bridge needs Python 3.6, so this leaves the files that it would.
TRAIN = f"""
import pathlib, shutil
for file in pathlib.Path({str(CNN)!r}).glob("*_[0-9]*"):
    shutil.copy(file, ".")
print(pathlib.Path({str(CNN)!r}, "log.txt").read_text())
"""


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def clone(tmp_path, monkeypatch):
    (tmp_path / "sample_graphs").symlink_to(SAMPLES)
    (tmp_path / "train.py").write_text(TRAIN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name
)
def test_commands(clone, page):
    for example in re.split(r"(?m)^\$ ", "".join(blocks(page, "console")))[1:]:
        command, *shown = example.splitlines()
        result = subprocess.run(command, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        assert result.returncode == ("First divergence" in example), result.stderr
        output = result.stderr if " capture " in command else result.stdout
        assert re.search(".*".join(re.escape(line.removeprefix("...")) for line in shown), output, re.DOTALL)


def test_the_python_example(clone):
    exec(*blocks(ROOT / "docs/python.md", "python"), {})
    assert "norm1" in Path("near.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("command", main.commands)
def test_help_has_an_example(command):
    assert f"ngtf-viewer {command} " in run(command, "--help").stdout.partition("Example")[2]
