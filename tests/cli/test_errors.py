"""Bad input and bad luck: one message, no traceback, nothing half-written."""

import errno
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import CNN, SAMPLES, error_of, odd_graph, run

(EVENTS,) = (SAMPLES / "grappler/events").iterdir()
BAD_FILES = {
    "is empty": b"",
    r"line 39: the file is truncated": b"\n".join((CNN / "network.pbtxt").read_bytes().split(b"\n")[:39]),
    "is truncated: the field at byte": (CNN / "network.pb").read_bytes()[:-99],
    "the record at byte": EVENTS.read_bytes()[:999],
    "compressed data is truncated": b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xcb",
    "line 1: not a graph": b"Dear diary,\n",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n",
    "HTML page": b"\n<!DOCTYPE html>\n<title>404</title>",
    "checkpoint": b"\x00\x00\x06\x08\x01\x1a\x02" + bytes(40) + bytes.fromhex("57fb808b247547db"),
    "ONNX": b"\x08\x07\x12\x07pytorch\x1a\x031.9:\x90\x01\n\x20\n\x01x\x12\x01y",
    "TensorFlow Lite": b"\x1c\x00\x00\x00TFL3\x14\x00\x20\x00",
    "pickle": pickle.dumps({}),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_cause(tmp_path, cause):
    (path := tmp_path / "model.pb").write_bytes(BAD_FILES[cause])
    for command in (["report", path], ["export", path, "-o", tmp_path / "log"]):
        message = error_of(*command)
        assert message.startswith(f"error: {path}") and cause in message
    assert list(tmp_path.iterdir()) == [path]


def test_what_is_missing_is_named(tmp_path):
    assert error_of("report", "nowhere") == "error: nowhere: no such file or folder"
    assert "the folder is empty" in error_of("report", tmp_path)
    assert "if the dump is in cases, grappler" in error_of("report", SAMPLES)
    assert "it has 0001" in error_of("report", CNN, "--graph", "9")
    assert "unmarked, marked" in error_of("report", CNN, "--pass", "fused")


def test_no_output_overwrites_an_input(copy_of):
    graph = copy_of(CNN) / "network.pbtxt"
    assert "one of the inputs" in error_of("export", graph, "-f", "dot", "-o", graph)
    assert "one of the inputs" in error_of("map", graph.parent, graph)
    assert graph.read_bytes() == (CNN / "network.pbtxt").read_bytes()


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (OSError(errno.ENOSPC, "No space left"), 2),
        (OSError(errno.EROFS, "Read-only"), 2),
        (KeyboardInterrupt(), 130),
    ],
)
def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch, fault, status):
    written, write = [], Path.write_bytes

    def write_until_the_fault(path, data):
        written.append(write(path, data[:100]))
        if len(written) == 3:
            raise fault

    monkeypatch.setattr(Path, "write_bytes", write_until_the_fault)
    assert len(run("export", CNN, "-o", tmp_path / "new/log", status=status).stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [sys.executable, "-m", "ngtf_viewer", "report", CNN], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_control_characters_do_not_reach_the_terminal(tmp_path):
    text = run("why", odd_graph(tmp_path), "red*").stdout
    assert "red\\x1b[31m\\nline" in text
