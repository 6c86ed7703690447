import gzip
import shutil

import pytest

from ngtf_viewer.files.folder import open_path
from ngtf_viewer.loaders import load_dump
from ngtf_viewer.loaders.run_record import RECORD_NAME, record_bytes
from ngtf_viewer.model import RunRecord
from tests.support import CNN, NGRAPH, SAMPLES, run


def recorded(folder, status, switches=()):
    sizes = {file.name: file.size for file in open_path(folder).files}
    (folder / RECORD_NAME).write_bytes(record_bytes(RunRecord(("python",), dict(switches), status), sizes))
    return folder


def load(folder):
    return load_dump(open_path(folder))


def test_status_0_beats_the_log_but_the_cluster_that_failed_is_not_accelerated(copy_of):
    folder = recorded(copy_of(NGRAPH / "fails"), 0)
    assert load(folder).failure is None
    assert "cluster 0 was called, but no call finished" in run("report", folder).stdout


@pytest.mark.parametrize(
    ("sample", "status", "words"),
    [
        (NGRAPH / "fails", 1, "DT_INT16"),
        (SAMPLES / "xla", 3, "exited with status 3"),
        (SAMPLES / "mindspore", 137, "SIGKILL"),
        (SAMPLES / "mxnet", 139, "SIGSEGV"),
    ],
)
def test_another_status_is_a_failure(copy_of, sample, status, words):
    assert words in load(recorded(copy_of(sample), status)).failure.message


def test_no_status_is_a_gap(copy_of):
    assert "did not see the command end" in load(recorded(copy_of(CNN), None)).gaps[0]


def test_only_harmful_changes_are_gaps(copy_of):
    folder = copy_of(CNN)
    (folder / "marked_0001.dot").write_text("digraph {}")
    recorded(folder, 0)
    (folder / "marked_0001.dot").unlink()
    (folder / "notes.txt").write_text("mine")
    log = (folder / "log.txt").read_bytes()
    (folder / "log.txt").unlink()
    (folder / "log.txt.gz").write_bytes(gzip.compress(log))
    assert load(folder).gaps == []
    (folder / "log.txt.gz").write_bytes(gzip.compress(log[:-200]))
    (folder / "marked_0001.pbtxt").unlink()
    assert load(folder).gaps[-2:] == [
        "it lacks marked_0001.pbtxt, which the run wrote",
        "log.txt has been cut or changed since the run",
    ]


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"format": 1, "command": "x"}'])
def test_a_damaged_record_is_a_gap(copy_of, text):
    folder = copy_of(CNN)
    (folder / RECORD_NAME).write_text(text)
    dump = load(folder)
    assert dump.record is None and RECORD_NAME in dump.gaps[0]


def test_a_switch_that_was_on_is_not_advised(copy_of):
    folder = copy_of(CNN)
    (folder / "log.txt").unlink()
    assert "NGRAPH_TF_LOG_PLACEMENT" in run("report", folder).stdout
    recorded(folder, 0, {"NGRAPH_TF_LOG_PLACEMENT": "1"})
    assert "NGRAPH_TF_LOG_PLACEMENT" not in run("report", folder).stdout


@pytest.mark.parametrize("other", ["xla", "openvino", "mindspore"])
def test_two_producers_in_a_folder_are_a_gap(copy_of, other):
    folder = shutil.copytree(SAMPLES / other, copy_of(CNN), dirs_exist_ok=True)
    gap = load(folder).gaps[0]
    assert "ngraph (" in gap and f"{other} (" in gap


def test_a_model_or_grapplers_files_may_lie_beside_a_dump(copy_of):
    folder = shutil.copytree(SAMPLES / "cases/grappler_folder", copy_of(CNN), dirs_exist_ok=True)
    (folder / "model.keras").write_bytes(b"PK\x05\x06" + bytes(18))
    assert load(folder).gaps == []
