import json
import tarfile

import numpy as np
import pytest

from tests.support import SAMPLES, answer, error_of, run, truth

MXNET = SAMPLES / "mxnet"
REAL = truth(MXNET)


def fused(graph):
    return {each["name"]: each["absorbed"] for each in graph["fused"]}


@pytest.mark.parametrize(
    "arguments", [[MXNET], [MXNET / "debug_str_default_bind.txt", "--original", MXNET / "model-symbol.json"]]
)
def test_fused_nodes_have_their_members(arguments):
    (graph,) = answer("report", *arguments)["graphs"]
    assert fused(graph) == {name: each["absorbed"] for name, each in REAL["fused_nodes"].items()}
    assert graph["nodes"] == REAL["files"]["model-fused-symbol.json"]["node_count"]


def test_a_folder_is_two_passes_that_differ_only_by_fusion():
    plain, after = answer("diff", MXNET)["graphs"][0]["passes"]
    assert (plain["name"], plain["nodes"]) == (
        "model-symbol",
        REAL["files"]["model-symbol.json"]["node_count"],
    )
    assert len(after["fused"]) == 4 and after["added"] == after["removed"] == after["changed"] == []


def test_a_residual_sum_is_traced_from_the_executors_text_alone(tmp_path):
    with tarfile.open(path := SAMPLES / "more/mxnet_residual.tar.xz") as archive:
        for name in ("plain-symbol.json", "debug_str.txt"):
            (tmp_path / name).write_bytes(archive.extractfile(f"mxnet_residual/{name}").read())
    from_symbol, from_text = (fused(answer("report", each)["graphs"][0]) for each in (path, tmp_path))
    assert from_text == from_symbol and ["conv", "bn", "skip", "relu"] in from_text.values()


def test_a_fused_output_pairs_with_its_last_members():
    found = answer("compare", MXNET / "layers_unfused.npz", MXNET / "layers_fused.npz", "--on", MXNET)
    errors = {row["name"]: row["max_abs_error"] for row in found["tensors"]}
    assert errors == pytest.approx(
        {each["unfused"]: each["max_abs_diff"] for each in REAL["tensor_pairs"].values()}
    )
    assert sorted(found["only_in_a"]) == REAL["tensors_only_in_unfused"]


def test_identical_tensors_are_told_as_buffer_reuse_or_fusion(tmp_path):
    twins = answer("compare", MXNET / "layers_monitor_uncopied.npz", "--on", MXNET)["identical"]
    assert [each["tensors"] for each in twins] == REAL["monitor_uncopied"]["identical_pairs"]
    assert {each["cause"] for each in twins} == {"buffer_reuse"}
    values = np.load(MXNET / "layers_unfused.npz")["c1_relu_output"]
    np.savez(tmp_path / "a.npz", c1_relu_output=values, sg_mkldnn_conv_bn_act_0_output=values)
    assert ": fusion" in run("compare", tmp_path / "a.npz", "--on", MXNET).stdout


@pytest.mark.parametrize(
    ("damage", "place"),
    [
        (lambda symbol: symbol["nodes"][7]["inputs"].append([99, 0, 0]), "node 7"),
        (lambda symbol: symbol["nodes"][7]["inputs"].append([-1, 0, 0]), "node 7"),
        (lambda symbol: symbol["nodes"][7]["subgraphs"][0]["nodes"][3].pop("op"), "node 7, subgraph, node 3"),
        (lambda symbol: symbol["nodes"].pop(), "heads"),
    ],
)
def test_a_malformed_symbol_is_refused_with_its_place(tmp_path, damage, place):
    damage(symbol := json.loads((MXNET / "model-fused-symbol.json").read_text()))
    (tmp_path / "s.json").write_text(json.dumps(symbol))
    assert f"s.json: {place}: " in error_of("report", tmp_path / "s.json")


@pytest.mark.parametrize("name", ["model-symbol.json", "debug_str_unfused.txt"])
def test_a_truncated_file_is_refused_with_its_line(tmp_path, name):
    (tmp_path / name).write_text((MXNET / name).read_text()[:900])
    assert f"{name}, line " in error_of("report", tmp_path / name)


def test_a_block_that_is_called_twice_has_two_fates(tmp_path):
    for file in MXNET.glob("*symbol.json"):
        (tmp_path / file.name).write_text(file.read_text().replace('"c2_conv"', '"c1_conv"'))
    targets = [
        story["target"] for story in answer("why", tmp_path, "c1_conv*")["nodes"] if story["op"] != "Variable"
    ]
    assert targets == ["sg_mkldnn_conv_bn_act_0", "sg_mkldnn_conv_act_1"]


def test_a_quantized_symbol_is_a_pass_of_the_same_graph():
    (graph,) = answer("report", SAMPLES / "cases/mxnet_quantized", "--layers")["graphs"]
    assert fused(graph)["quantized_sg_mkldnn_conv_act_0"] == ["conv1", "relu1"]
    assert [each["name"] for each in graph["layers"]] == ["conv1", "relu1", "conv2", "lrn", "fc"]


def test_why_names_the_second_consumer_that_prevented_a_fusion(tmp_path):
    data = {"op": "null", "name": "data", "inputs": []}
    conv = {"op": "Convolution", "name": "conv", "inputs": [[0, 0]]}
    body = {"nodes": [data, conv], "heads": [[1, 0]]}
    nodes = [
        data,
        {"op": "_sg_mkldnn_conv", "name": "sg_mkldnn_conv_0", "inputs": [[0, 0]], "subgraphs": [body]},
        {"op": "Activation", "name": "relu", "inputs": [[1, 0]]},
        {"op": "elemwise_mul", "name": "_mul0", "inputs": [[2, 0], [1, 0]]},
    ]
    (tmp_path / "m-symbol.json").write_text(json.dumps({"nodes": nodes, "heads": [[3, 0]]}))
    assert "has a second consumer, _mul0 (inferred)" in run("why", tmp_path, "relu").stdout
    layers = answer("report", tmp_path, "--layers")["graphs"][0]["layers"]
    assert [each["name"] for each in layers] == ["conv", "relu", "(no layer)"]
