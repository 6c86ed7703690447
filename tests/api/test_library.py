import pytest

import ngtf_viewer
from ngtf_viewer.classic import load_file
from tests.support import CNN, NGRAPH, answer, graph_def_of


def test_the_public_names():
    assert ngtf_viewer.__all__ == ["Dump", "NgtfViewerError", "compare", "load", "sanitize"]


def test_answers_are_the_commands_json():
    dump, tensors = ngtf_viewer.load(CNN), NGRAPH / "tensors"
    assert (dump.producer, dump.graph_ids, dump.warnings) == ("ngraph", ["0001"], [])
    assert dump.report() == dump.report(graph=1) == answer("report", CNN)
    assert dump.why("gate") == answer("why", CNN, "gate")
    assert dump.diff() == answer("diff", CNN)
    assert dump.diff(pass_name="marked") == answer("diff", CNN, "--pass", "marked")
    assert dump.diff(ngtf_viewer.load(tensors)) == dump.diff(tensors) == answer("diff", CNN, tensors)
    runs = tensors / "tensorflow.npz", tensors / "ngraph.npz"
    assert ngtf_viewer.compare(*runs, on=tensors) == answer("compare", *runs, "--on", tensors)


def test_a_graph_def_and_a_dict_load():
    dump = ngtf_viewer.load(graph_def_of("a Abs; b Neg a"), node_map={"b": 4})
    assert dump.node_map() == {"b": "ngtf_4/"}


def test_sanitize(tmp_path):
    ngtf_viewer.sanitize(CNN / "declustered_0001.pbtxt", tmp_path / "clean.pb")
    assert "arg_input_0_0" in [node.name for node in load_file(tmp_path / "clean.pb").node]


def test_bad_input_raises_the_one_error(tmp_path):
    with pytest.raises(ngtf_viewer.NgtfViewerError, match="no such file"):
        ngtf_viewer.load(tmp_path / "nowhere")
    with pytest.raises(ngtf_viewer.NgtfViewerError, match="unknown detail"):
        ngtf_viewer.load(CNN).export(tmp_path / "g.svg", detail="all")
