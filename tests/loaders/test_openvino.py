import re
import tarfile

import pytest

from tests.support import SAMPLES, answer, members, truth


@pytest.mark.parametrize("name", ["openvino", "openvino_all_deassigned"])
def test_the_samples_agree_with_the_producer(name):
    report, real = answer("report", SAMPLES / name), truth(SAMPLES / name)
    (graph,) = report["graphs"]
    assert (report["producer"], members(graph)) == ("openvino", real["clusters"])
    assert [f"{each}_0000.pbtxt" for each in graph["passes"]] == real["pass_order"]
    assert graph["nodes"] == real["files"]["declustered_0000.pbtxt"]["node_count"]
    assert (
        sorted(node["name"] for node in graph["host"] if node["reason"] == "cluster_too_small")
        == real["deassigned"]
    )
    stated = [
        node["op"] for node in graph["host"] if node["reason"] == "unsupported_op" and not node["inferred"]
    ]
    assert stated == real["unsupported_ops"]
    fell_back = re.findall(r"cluster (\d+) has no OpenVINO IR", " ".join(report["warnings"]))
    assert fell_back == real["clusters_without_openvino_ir"]


@pytest.mark.parametrize("kept", ["log.txt", "marked_0000.pbtxt"])
def test_one_file_is_enough_to_tell_it_from_ngraph(tmp_path, kept):
    (tmp_path / kept).write_bytes((SAMPLES / "openvino_all_deassigned" / kept).read_bytes())
    assert (
        answer("report", tmp_path)["producer"] == answer("report", tmp_path / kept)["producer"] == "openvino"
    )


def test_an_attention_network_agrees_with_its_log():
    with tarfile.open(path := SAMPLES / "more/openvino_attention.tar.xz") as archive:
        log = archive.extractfile("openvino_attention/log.txt").read().decode()
    (graph,) = answer("report", path)["graphs"]
    placed = {(cluster, name) for cluster, names in members(graph).items() for name in names}
    assert placed == set(re.findall(r"nGraph\[(\d+)\]\t(\S+)", log))
    assert graph["splits"][0]["reasons"] == {"PATHEXISTS": 1}
    assert graph["fused"][0]["absorbed"] == ["first/MatMul_1", "first/BiasAdd", "first/Relu"]
