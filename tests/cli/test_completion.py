"""Completion, asked for as the scripts that click gives to each shell ask for it."""

import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from ngtf_viewer.cli import main
from tests.support import ROOT


def request(line, shell="bash"):
    words = f"ngtf-viewer {line}".split(" ")
    current = words[-1] if shell == "fish" else str(len(words) - 1)
    return {
        "_NGTF_VIEWER_COMPLETE": f"{shell}_complete",
        "COMP_WORDS": " ".join(words),
        "COMP_CWORD": current,
    }


def offered(line, shell="bash"):
    result = CliRunner().invoke(main, prog_name="ngtf-viewer", env=request(line, shell))
    assert result.exit_code == 0
    return result.stdout.split()


@pytest.mark.parametrize(
    "line",
    [
        *(f"{command} du" for command in main.commands),
        "diff a du",
        "diff a -o du",
        "compare a du",
        "compare a b --on du",
        "report a --baseline du",
        "report a --original du",
        "why a b -c du",
        "view a -o du",
        "view a --compare du",
        "view a --compare b du",
        "export a -o du",
        "map a du",
        "sanitize a -o du",
        "capture -o du",
        "capture -- python du",
    ],
)
def test_paths_are_left_to_the_shell(line):
    assert offered(line) == ["file,du"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rep", ["report"]),
        ("report a --lay", ["--layers"]),
        ("export a -f p", ["pdf", "png"]),
        ("export a --detail o", ["overview"]),
        ("capture --producer a", ["auto"]),
        ("capture --producer x", ["xla"]),
        ("why a conv", []),
        ("export a --path conv", []),
    ],
)
def test_choices_are_listed_and_nodes_are_not_paths(line, words):
    assert sorted(offered(line)) == [f"plain,{word}" for word in words]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells(shell):
    assert offered("report du", shell)[0].startswith("file")
    assert "overview" in "".join(offered("export a --detail o", shell))


@pytest.mark.parametrize("line", ["report du", "export a -f p"])
def test_nothing_slow_is_imported(line):
    command = [sys.executable, "-X", "importtime", "-m", "ngtf_viewer"]
    result = subprocess.run(command, env=os.environ | request(line), cwd=ROOT, capture_output=True, text=True)
    imported = {row.rpartition("|")[2].strip() for row in result.stderr.splitlines()}
    assert result.stdout and "click.shell_completion" in imported
    assert not imported & {"numpy", "google.protobuf", "rich", "ngtf_viewer.loaders"}
