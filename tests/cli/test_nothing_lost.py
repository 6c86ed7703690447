"""No output destroys something else, and no failed write passes for a good one."""

import gzip
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

import ngtf_viewer
from ngtf_viewer import classic
from ngtf_viewer.cli.classic import remove_class
from tests.support import CNN, SAMPLES, error_of, run

GRAPH = CNN / "network.pbtxt"
COMMAND = [sys.executable, "-m", "ngtf_viewer"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and /dev/full")


def logs_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_an_export_replaces_only_the_earlier_export_to_its_folder(tmp_path):
    for name, source in {"2026_12_24": GRAPH, "00_first": GRAPH, "01_baseline": GRAPH, "02_all": CNN}.items():
        run("export", source, "-o", tmp_path / name)
    separate = logs_in(tmp_path)
    run("export", CNN, "-o", tmp_path)
    assert len(logs_in(tmp_path) - separate) > 1
    run("export", GRAPH, "-o", tmp_path)
    assert separate < logs_in(tmp_path) and len(logs_in(tmp_path) - separate) == 1


def test_another_writers_file_is_kept_whatever_its_name(tmp_path):
    run("export", GRAPH, "-o", tmp_path)
    (log,) = logs_in(tmp_path)
    log.write_bytes(theirs := next(SAMPLES.glob("grappler/events/*")).read_bytes())
    run("export", CNN / "marked_0001.pbtxt", "-o", tmp_path)
    assert log.read_bytes() == theirs and len(logs_in(tmp_path)) == 2


def test_the_default_page_replaces_only_a_page_of_ours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        run("view", GRAPH, "--no-open")
    (page,) = tmp_path.iterdir()
    page.write_text("<!DOCTYPE html><title>Mine</title>")
    assert "would be lost" in error_of("view", GRAPH, "--no-open")


def test_a_separate_export_with_the_name_of_a_run_is_not_covered_up(tmp_path):
    run("export", GRAPH, "-o", tmp_path / "00_original")
    assert "00_original: holds a separate export" in error_of("export", CNN, "-o", tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        GRAPH.read_bytes(),
        gzip.compress(GRAPH.read_bytes())[:400],
        (CNN / "network.pb").read_bytes(),
        (SAMPLES / "mindspore/ir/graph_build_0_0166.ir").read_bytes(),
        (SAMPLES / "mxnet/model-symbol.json").read_bytes(),
        (SAMPLES / "mxnet/debug_str_unfused.txt").read_bytes(),
        (SAMPLES / "more/mxnet_residual.tar.xz").read_bytes(),
        b'{"class_name": "Sequential", "config": {"layers": []}}',
        b"\x1c\x00\x00\x00TFL3\x14\x00\x20\x00",
        b"HloModule main\n",
    ],
    ids=range(10),
)
def test_no_graph_is_replaced_whatever_its_name(tmp_path, content):
    (kept := tmp_path / "kept.svg").write_bytes(content)
    for command in (["map", CNN], ["view", CNN, "-o"], ["export", CNN, "-o"], ["diff", GRAPH, GRAPH, "-o"]):
        assert "would be lost" in error_of(*command, kept)
    with pytest.raises(ngtf_viewer.NgtfViewerError, match="would be lost"):
        classic.graphdef_to_dot(classic.load_file(GRAPH), kept)
    assert kept.read_bytes() == content


def test_sanitize_replaces_only_a_graph_of_its_own_kind(tmp_path):
    symbol = shutil.copy(SAMPLES / "mxnet/model-symbol.json", tmp_path)
    assert "would be lost" in error_of("sanitize", GRAPH, "-o", symbol)
    run("sanitize", GRAPH, "-o", shutil.copy(CNN / "network.pb", tmp_path))


@pytest.mark.parametrize("name", ["a.svg", "a.dot", "a.html", "a.pkl", "a.json", "map.pb"])
def test_an_earlier_output_is_replaced(tmp_path, name):
    command = ["export", CNN, "-o"] if name.endswith(("svg", "dot", "html")) else ["map", CNN]
    for _ in range(2):
        assert "Wrote" in run(*command, tmp_path / name).stdout


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (["out.JPG"], "cannot write .jpg files"),
        (["out.json"], "cannot write .json files"),
        ([""], "name is empty"),
        (["-"], "name a format"),
        (["new/", "-f", "dot"], "names a folder"),
    ],
)
def test_an_output_that_names_no_folder_makes_none(tmp_path, monkeypatch, output, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in error_of("export", GRAPH, "-o", *output)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("output", [["run.v2"], ["run.jpg/"], ["run.jpg", "-f", "tensorboard"]])
def test_a_folder_may_have_a_dot_in_its_name(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    run("export", GRAPH, "-o", *output)
    assert len(logs_in(tmp_path / output[0])) == 1


def test_a_rewritten_graph_goes_into_a_new_folder_or_to_stdout(tmp_path):
    assert CliRunner().invoke(remove_class, ["-f", str(GRAPH), "-o", f"{tmp_path}/a/"]).exit_code == 0
    run("sanitize", GRAPH, "-o", f"{tmp_path}/b/")
    assert logs_in(tmp_path) == {tmp_path / name / GRAPH.name for name in "ab"}
    assert run("sanitize", GRAPH, "-o", "-").stdout_bytes == (tmp_path / "b" / GRAPH.name).read_bytes()


def in_shell(script, *arguments):
    environment = {**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    command = ["bash", "-c", script, "-", *COMMAND, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    return result.returncode, result.stderr


@on_linux
@pytest.mark.parametrize("arguments", [["export", CNN, "-o", "-", "-f", "dot"], ["report", CNN, "--json"]])
def test_output_that_fits_only_in_part_is_an_error(tmp_path, arguments):
    assert in_shell(f'ulimit -f 1; "$@" > {tmp_path}/out', *arguments) == (
        2,
        "error: output: File too large\n",
    )


@on_linux
def test_closed_and_full_streams():
    assert in_shell('"$@" >&-', "report", CNN) == (2, "error: output: it is closed\n")
    assert in_shell('"$@" >/dev/full', "report", "-h") == (2, "error: output: No space left on device\n")
    assert in_shell('"$@" <&-', "report", "-") == (2, "error: stdin: cannot be read: it is closed\n")
    assert in_shell('"$@" 2>&-', "report", CNN) == (0, "")
    assert in_shell('"$@" 2>/dev/full', "report", CNN, "--max-clusters", "0") == (1, "")
    assert in_shell('set -o pipefail; "$@" | head -c 1', "view", CNN, "-o", "-") == (141, "")


def wait_for(condition):
    for _ in range(3000):
        if found := condition():
            return found
        time.sleep(0.01)
    raise AssertionError("it never happened")


def read_proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:
        return ""


@on_linux
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (9, -9)])
def test_graphviz_ends_with_the_command(tmp_path, number, status):
    # Edges that cross everywhere keep Graphviz busy for minutes.
    nodes = (
        f'name: "n{n}" op: "AddN" input: "n{n * 7919 % 1009 % n}" input: "n{n - 1}"' for n in range(1, 900)
    )
    (graph := tmp_path / "g.pbtxt").write_text("".join(f"node {{ {node} }}\n" for node in nodes))
    command = [*COMMAND, "export", graph, "-o", tmp_path / "g.svg", "--detail", "nodes", "--timeout", "600"]
    with subprocess.Popen(command) as parent:
        child = wait_for(lambda: read_proc(parent.pid, f"task/{parent.pid}/children").strip())
        wait_for(lambda: "_ctypes" in read_proc(child, "maps") and "graphviz" in read_proc(child, "maps"))
        parent.send_signal(number)
    assert parent.returncode == status
    wait_for(lambda: not read_proc(child, "maps"))
    assert list(tmp_path.iterdir()) == [graph]


@on_linux
def test_sigterm_while_writing_leaves_no_partial_file(tmp_path, monkeypatch):
    write = Path.write_bytes
    monkeypatch.setattr(
        Path, "write_bytes", lambda *given: (write(*given), signal.raise_signal(signal.SIGTERM))
    )
    run("export", CNN, "-o", tmp_path / "new/logs", status=143)
    assert not list(tmp_path.iterdir())
