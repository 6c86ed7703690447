"""Past a limit, the refusal is clear, and comes within a cap on memory and time."""

import gzip
import resource
import subprocess
import sys
import zipfile

import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef

from ngtf_viewer import limits
from tests.support import CNN, SAMPLES, error_of, write_graph


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1500 * limits.MB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [sys.executable, "-m", "ngtf_viewer", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.returncode, result.stderr


@pytest.mark.parametrize("start", [b"node {\n", b"\x0a\x80\x80\x80\x80\x07"])
def test_a_gzip_bomb(tmp_path, start):
    (tmp_path / "bomb").write_bytes(gzip.compress(start) + gzip.compress(b" " * 10 * limits.MB) * 400)
    status, message = capped("report", tmp_path / "bomb")
    assert status == 2 and "unpacks to over" in message


def test_a_zip_bomb(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("g.pbtxt", "")
        archive.filelist[0].file_size = 10**10
    status, message = capped("report", tmp_path / "bomb.zip")
    assert status == 2 and "unpacks to over" in message


@pytest.mark.parametrize(
    "text",
    [
        'node { name: "a" op: "A" ' + "attr { value { func {\n" * 100_000,
        '{"nodes": [{"op": "null", "x": ' + "[" * 100_000,
    ],
    ids=["pbtxt", "json"],
)
def test_deep_nesting(tmp_path, text):
    (tmp_path / "deep").write_text(text)
    status, message = capped("report", tmp_path / "deep")
    assert status == 2 and "nested" in message


@pytest.mark.parametrize(
    ("onward", "warning"), [(1, "stay closed: the limits are"), (0, "recursive calls of f0")]
)
def test_calls_that_multiply_or_recur(tmp_path, onward, warning):
    graph_def = GraphDef()
    graph_def.node.add(name="main", op="f0")
    for depth in range(40):
        function = graph_def.library.function.add()
        function.signature.name = f"f{depth}"
        for index in range(100):
            function.node_def.add(name=f"call{index}", op=f"f{depth + onward}")
    status, message = capped("export", write_graph(tmp_path / "g.pbtxt", graph_def), "-o", tmp_path / "logs")
    assert status == 0 and warning in message


@pytest.mark.parametrize(
    "path",
    [
        CNN / "network.pb",
        CNN / "network.pbtxt",
        SAMPLES / "mxnet/model-symbol.json",
        SAMPLES / "mindspore/ir/21_validate_0076.ir",
    ],
    ids=lambda path: path.suffix,
)
def test_too_many_nodes(monkeypatch, path):
    monkeypatch.setattr(limits, "MAX_NODES", 10)
    assert "the limit of 10 nodes" in error_of("report", path)
