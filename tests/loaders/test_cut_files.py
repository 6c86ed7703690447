"""One cut file in a folder is a warning and a gap, and the rest is reported."""

import gzip

import pytest

from ngtf_viewer.api.inputs import open_dump
from tests.support import CNN, SAMPLES, error_of, run

FILES = [
    ("mindspore", "ir/graph_build_0_0166.ir"),
    ("mindspore", "ir/01_type_inference_0001.ir"),
    ("mxnet", "model-symbol.json"),
    ("mxnet", "model-fused-symbol.json"),
    ("mxnet", "debug_str_default_bind.txt"),
]


def check_is_incomplete(folder, name):
    result = run("report", folder)
    assert "incomplete" in result.stdout and name.rpartition("/")[2] in result.stderr


@pytest.mark.parametrize("kept", [0, 5, 20, 900])
@pytest.mark.parametrize(("sample", "name"), FILES)
def test_a_cut_file_is_left_out(copy_of, sample, name, kept):
    folder = copy_of(SAMPLES / sample)
    (folder / name).write_bytes((folder / name).read_bytes()[:kept])
    check_is_incomplete(folder, name)


@pytest.mark.parametrize("kept", [11, 300, -4])
@pytest.mark.parametrize(("sample", "name"), [*FILES, (CNN, "log.txt"), (CNN, "declustered_0001.pbtxt")])
def test_a_cut_gzip_file_is_a_gap(copy_of, sample, name, kept):
    folder = copy_of(SAMPLES / sample)
    (folder / f"{name}.gz").write_bytes(gzip.compress((folder / name).read_bytes())[:kept])
    (folder / name).unlink()
    check_is_incomplete(folder, name)


def test_an_earlier_pass_is_named_where_it_stands_for_the_last(copy_of):
    last = (folder := copy_of(SAMPLES / "mindspore")) / "ir/graph_build_0_0166.ir"
    last.write_bytes(last.read_bytes()[:900])
    dump = open_dump(folder).dump
    assert "graph 0 is shown as of graph_before_reset_id_0, which is not its last pass" in dump.gaps
    assert dump.graphs[0].run_order is None


def test_a_debug_text_cut_in_its_last_node_is_noticed(tmp_path):
    text = (SAMPLES / "mxnet/debug_str_unfused.txt").read_text()
    (tmp_path / "debug.txt").write_text(text[: text.rindex("\targ[0]")])
    assert "the text is truncated" in error_of("report", tmp_path)
