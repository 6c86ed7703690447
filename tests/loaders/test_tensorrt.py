import json

import pytest

from tests.support import SAMPLES, answer, members, run

CASE = SAMPLES / "cases/tensorrt"
FIRST, SECOND = "TRTEngineOp_000_000", "TRTEngineOp_000_001"
OPS = ["MatMul", "Relu", "Tanh", "w"]
MEMBERS = {FIRST: [f"a/{op}" for op in OPS], SECOND: [f"b/{op}" for op in OPS]}
FROZEN = (CASE / "frozen.pbtxt").read_text(encoding="utf-8")
SEGMENT = f'key: "segment_func" value {{ func {{ name: "{FIRST}_native_segment" }} }}'


def saved(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(("model", "scope"), [("frozen.pbtxt", ""), ("converted", "PartitionedCall/")])
def test_each_engine_is_a_cluster_of_its_native_segment(model, scope):
    report = answer("report", CASE / model)
    (graph,) = report["graphs"]
    assert report["producer"] == "tensorrt"
    assert members(graph) == {engine: [scope + name for name in names] for engine, names in MEMBERS.items()}
    assert {each["backend"] for each in graph["clusters"]} == {"TensorRT FP16"}
    assert [each["name"] for each in graph["host"] if each["op"] == "Lgamma"] == [f"{scope}gap"]
    assert "6 of 7 compute ops" in run("report", CASE / model).stdout


def test_a_node_that_moved_into_an_engine_is_the_same_node():
    text = run("diff", CASE / "original.pbtxt", CASE / "frozen.pbtxt").stdout
    assert "replaced" not in text
    for engine, names in MEMBERS.items():
        assert all(f"{name}: put in cluster {engine}" in text for name in names)


@pytest.mark.parametrize("model", ["frozen.pbtxt", "converted"])
def test_why_and_map_agree_on_the_original_nodes(model, tmp_path):
    original = ("--original", CASE / "original.pbtxt")
    run("map", CASE / model, tmp_path / "map.json", *original)
    node_map = json.loads((tmp_path / "map.json").read_text(encoding="utf-8"))
    assert "gap" not in node_map
    for engine, names in MEMBERS.items():
        for name in names:
            assert node_map[name] == f"ngtf_{engine}/"
            assert answer("why", CASE / model, name, *original)["nodes"][0]["cluster"] == engine


def test_the_layout_of_tensorflow_1(tmp_path):
    text = FROZEN.replace(SEGMENT, f'key: "segment_funcdef_name" value {{ s: "{FIRST}_native_segment" }}')
    text = text.replace(
        ' ret { key: "tensorrtoutputph_0" value: "a/Tanh:y:0" }',
        'node_def { name: "OutputPH_0" op: "Identity" input: "a/Tanh:y:0" }'
        ' ret { key: "tensorrtoutputph_0" value: "OutputPH_0:output:0" }',
    )
    path = saved(tmp_path / "old.pbtxt", text.replace(FIRST, "a/my_trt_op_0"))
    assert members(answer("report", path)["graphs"][0])["a/my_trt_op_0"] == MEMBERS[FIRST]
    assert "rewired" not in run("diff", CASE / "original.pbtxt", path).stdout


def test_an_engine_without_a_segment_stays_closed(tmp_path):
    path = saved(tmp_path / "bare.pbtxt", FROZEN.replace(SEGMENT, 'key: "segment_func" value { func {} }'))
    assert members(answer("report", path)["graphs"][0]) == {FIRST: [], SECOND: MEMBERS[SECOND]}
    assert f"no native segment for {FIRST}" in run("report", path).stderr


def test_engines_of_one_name_in_two_functions_stay_apart(tmp_path):
    function = (
        'library { function { signature { name: "tail" input_arg { name: "x" } output_arg { name: "y" } }'
        f' node_def {{ name: "{FIRST}" op: "TRTEngineOp" input: "x"'
        f" attr {{ {SEGMENT.replace(FIRST, SECOND)} }} }}"
        f' ret {{ key: "y" value: "{FIRST}:out_tensor:0" }} }}'
    )
    call = f'node {{ name: "{SECOND}" op: "tail" input: "gap" }}'
    lines = [call if line.startswith(f'node {{ name: "{SECOND}"') else line for line in FROZEN.splitlines()]
    path = saved(tmp_path / "two.pbtxt", "\n".join(lines).replace("library {", function))
    assert members(answer("report", path)["graphs"][0]) == {
        FIRST: MEMBERS[FIRST],
        f"tail/{FIRST}": [f"{SECOND}/{name}" for name in MEMBERS[SECOND]],
    }


def test_the_log_gives_the_reason_for_a_node_in_a_function(tmp_path):
    saved(tmp_path / "saved_model.pbtxt", (CASE / "converted/saved_model.pbtxt").read_text(encoding="utf-8"))
    saved(
        tmp_path / "log.txt",
        "I segment.cc:970] Not a TF-TRT candidate, (Op type: Lgamma), (Op name: gap), "
        "(Reason: Op type Lgamma is not supported.)\n",
    )
    host = {each["name"]: each["reason"] for each in answer("report", tmp_path)["graphs"][0]["host"]}
    assert host["PartitionedCall/gap"] == "unsupported_op"
    assert "Op type Lgamma is not supported" in run("why", tmp_path, "gap").stdout
