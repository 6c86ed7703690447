"""The hook's frame. A bare module named `jax` stands in for a framework that a recorder cannot handle."""

import ast
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import ngtf_viewer
from ngtf_viewer.capture.hook._ngtf_hook import RECORDERS
from tests.capture.support import capture, capture_script
from tests.support import CNN, error_of, run

HOOK = Path(ngtf_viewer.__file__).parent / "capture/hook"
OLD_PYTHON = next(Path.home().glob(".pyenv/versions/3.6*/bin/python"), None)
PYTHONS = [sys.executable, *filter(None, [OLD_PYTHON])]
FAKE_JAX = """
class monitoring:
    register_event_duration_secs_listener = id
value = 7
"""
NOTE = "warning: `capture` could not record jax (jax_profile): AttributeError"


@pytest.fixture
def site(tmp_path, monkeypatch):
    (folder := tmp_path / "site").mkdir()
    (folder / "jax.py").write_text(FAKE_JAX)
    paths = [str(folder), os.environ.get("PYTHONPATH")]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, paths)))
    return folder


def test_the_hook_is_python_3_6_and_needs_nothing_of_ours():
    assert all((HOOK / f"_ngtf_hook/{recorder}.py").exists() for _, recorder, _ in RECORDERS)
    for path in HOOK.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(), feature_version=(3, 6))))
        imported = [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
        imported += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        assert not any(name and name.startswith(("ngtf_viewer", "__future__")) for name in imported)


@pytest.mark.parametrize("python", PYTHONS)
def test_the_script_sees_its_own_sitecustomize_and_modules(tmp_path, site, python):
    (site / "sitecustomize.py").write_text("mine = True")
    script = """
import importlib.util, sys, sitecustomize
assert sitecustomize.mine and not any(each.endswith("hook") for each in sys.path)
assert importlib.util.find_spec("jax") and not {"jax", "tensorflow", "_ngtf_hook.switches"} & set(sys.modules)
import jax
assert type(jax.__loader__).__name__ == type(jax.__spec__.loader).__name__ == "SourceFileLoader"
print(jax.value)
"""
    result = capture_script(tmp_path, script, "--profile", python=python)
    assert result.returncode == 0 and (tmp_path / "dump/log.txt").read_text() == "7\n"
    assert result.stderr.count("could not record") == 1 and NOTE in result.stderr


def test_a_child_processes_note_reaches_later_reports(tmp_path, site):
    script = "import subprocess, sys\nfor _ in 1, 2: subprocess.run([sys.executable, '-c', 'import jax'])"
    capture_script(tmp_path, script, "--profile")
    for path in CNN.glob("*_[0-9]*"):
        shutil.copy(path, tmp_path / "dump")
    assert run("report", tmp_path / "dump").stderr.count(NOTE) == 1


def test_an_error_in_the_scripts_import_is_its_own(tmp_path, site):
    (site / "jax.py").write_text("raise ImportError('mine')")
    result = capture_script(tmp_path, "try: import jax\nexcept ImportError as e: print(e)", "--profile")
    assert result.stdout.startswith("mine\n") and "could not record" not in result.stderr


def test_the_script_runs_even_if_no_note_can_be_written(tmp_path, site):
    script = """import os
os.rename("dump", "away"), open("dump", "w")
import jax
os.remove("dump"), os.rename("away", "dump")"""
    assert capture_script(tmp_path, script, "--profile").returncode == 0


def test_overwritten_flags_are_added_again_or_their_loss_is_noted(tmp_path, site):
    script = """
import os
os.environ.setdefault("XLA_FLAGS", "--mine")
import jax
print(os.environ["XLA_FLAGS"])
os.environ["XLA_FLAGS"] = "--later"
"""
    result = capture_script(tmp_path, script)
    assert result.stdout.startswith(f"--mine --xla_dump_to={tmp_path}/dump/")
    assert "the script changed XLA_FLAGS" in result.stderr


def test_no_hook(tmp_path):
    result = capture_script(tmp_path, "import sys; print('_ngtf_hook' in sys.modules)", "--no-hook")
    assert result.stdout.startswith("False")
    assert json.loads((tmp_path / "dump/ngtf_capture.json").read_text())["warnings"] == []
    assert "needs the start-up hook" in error_of("capture", "--profile", "--no-hook", sys.executable)


def test_a_profile_that_the_hook_could_not_start_is_missed(tmp_path):
    assert "the start-up hook did not run" in capture(tmp_path, "--profile", sys.executable, "-Ic", "").stderr
