import json

import pytest
from google.protobuf import json_format

from ngtf_viewer import classic
from ngtf_viewer.files.folder import open_path
from ngtf_viewer.formats.graphdef.schema import container_class
from ngtf_viewer.loaders import load_dump
from tests.support import SAMPLES, answer, error_of, graph_def_of

CASES = SAMPLES / "cases/json_graphs"


def test_each_file_opens_alone_in_a_folder_and_with_load_file():
    assert [graph["nodes"] for graph in answer("report", CASES)["graphs"]] == [13, 2]
    assert len(classic.load_file(str(CASES / "graphdef.json")).node) == 13
    assert answer("report", CASES / "model.json")["graphs"][0]["ops"] == {"Relu": 1}


@pytest.mark.parametrize("options", [{}, {"preserving_proto_field_name": True, "sort_keys": True}])
def test_json_gives_what_binary_does(tmp_path, options):
    saved = container_class("SavedModel").FromString(
        (SAMPLES / "grappler/saved_model/saved_model.pb").read_bytes()
    )
    for message in (saved, saved.meta_graphs[0], saved.meta_graphs[0].graph_def):
        (tmp_path / "g").write_bytes(message.SerializeToString())
        expected = answer("report", tmp_path / "g")
        (tmp_path / "g").write_text(json_format.MessageToJson(message, **options))
        assert answer("report", tmp_path / "g") == expected


@pytest.mark.parametrize("is_old", [False, True])
def test_a_tensorflow_js_model_has_its_signature_and_no_values(tmp_path, is_old):
    graph_def = graph_def_of("x Placeholder; scale Const; y Mul x scale")
    graph_def.node[1].attr["value"].tensor.dtype = "DT_FLOAT"
    info = {"dtype": "DT_FLOAT", "tensorShape": {"dim": [{"size": "-1"}]}}
    signed = {"signature": {"inputs": {"x": {"name": "x:0", **info}}, "outputs": {"y": {"name": "y:0"}}}}
    model = {"format": "graph-model", **({"userDefinedMetadata": signed} if is_old else signed)}
    model["modelTopology"] = json_format.MessageToDict(graph_def)
    (tmp_path / "model.json").write_text(json.dumps(model))
    (signature,) = answer("report", tmp_path)["graphs"][0]["signatures"]
    assert signature["inputs"] == [{"name": "x", "dtype": "float32", "shape": [None]}]
    assert signature["outputs"] == [{"name": "y", "dtype": None, "shape": None}]
    graph = load_dump(open_path(tmp_path)).graphs[0].final.graph
    assert graph.nodes["scale"].attrs["value"].values == ()


def test_unknown_fields_are_skipped_and_wrong_ones_refused(tmp_path):
    (tmp_path / "g.json").write_text('{"node": [{"name": "a", "op": "Relu", "hologram": 1}]}')
    assert "hologram" in answer("report", tmp_path / "g.json")["warnings"][0]
    (tmp_path / "g.json").write_text('{"node": [{"name": "a", "op": "Relu", "input": 3}]}')
    assert "not a GraphDef in JSON" in error_of("report", tmp_path / "g.json")
    (tmp_path / "g.json").write_text('{"node": [{"name": "a", "op": "Relu", "\\ud800": 3}]}')
    assert "not a GraphDef in JSON" in error_of("report", tmp_path / "g.json")


def test_json_is_not_rewritten(tmp_path):
    assert "cannot be rewritten" in error_of("sanitize", CASES / "model.json", "-o", tmp_path / "out.json")
