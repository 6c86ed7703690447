import json
import os
import pickle
import re
from collections import OrderedDict, defaultdict

import pytest

from ngtf_viewer.export_options import DETAILS
from tests.support import CNN, NGRAPH, answer, error_of, logged_graph, members, run, truth

MAP = {"pool1": "ngtf_3/", "norm1": "ngtf_3", "gate": 3}


def clusters_with(node_map):
    return members(answer("report", CNN / "network.pbtxt", "-c", node_map)["graphs"][0])


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("mapping", [MAP, OrderedDict(MAP), defaultdict(str, MAP)], ids=type)
def test_plain_pickles_load(tmp_path, mapping, protocol):
    (tmp_path / "map").write_bytes(pickle.dumps(mapping, protocol))
    assert clusters_with(tmp_path / "map") == {"3": sorted(MAP)}


def test_a_python_2_pickle_loads():
    assert clusters_with(NGRAPH / "cnn_nodemap_python2.pkl") == truth(CNN)["graphs"]["0001"]["clusters"]


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_with_code_is_refused_unrun(tmp_path, protocol):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "map.pkl").write_bytes(pickle.dumps({"a": MakesAFolder()}, protocol))
    assert "map.pkl: refused" in error_of("report", CNN / "network.pbtxt", "-c", tmp_path / "map.pkl")
    assert not (tmp_path / "ran").exists()


def test_a_map_for_another_graph_says_so(tmp_path):
    (tmp_path / "map.json").write_text('{"elsewhere": 1}')
    assert "none of its 1 names" in run("report", CNN / "network.pbtxt", "-c", tmp_path / "map.json").stderr


def test_both_written_forms_hold_the_same_map(tmp_path):
    run("map", CNN, tmp_path / "map.pkl")
    run("map", CNN, tmp_path / "map.json")
    data = (tmp_path / "map.pkl").read_bytes()
    assert data.startswith(b"\x80\x02")
    assert pickle.loads(data) == json.loads((tmp_path / "map.json").read_text())
    assert pickle.loads(data)["conv1/Conv2D"] == "ngtf_3/"


def test_any_attribute_can_be_the_cluster():
    clusters = members(answer("report", CNN / "network.pbtxt", "--cluster-attr", "padding")["graphs"][0])
    assert "conv1/Conv2D" in clusters["SAME"]


@pytest.mark.parametrize(
    "clusters", [["-c", NGRAPH / "cnn_nodemap_python2.pkl"], ["--cluster-attr", "padding"]]
)
def test_given_clusters_alone_put_nothing_on_the_host(tmp_path, clusters):
    graph = [CNN / "network.pbtxt", *clusters]
    texts = [run("report", *graph, "--all").stdout, run("why", *graph, "norm1").stdout]
    texts += [run("export", *graph, "-f", "dot", "-o", "-", "--detail", each).stdout for each in DETAILS]
    for text in texts:
        assert "in no cluster" in text.lower() and not re.search("host|unknown", text)
    assert {node["reason"] for node in answer("report", *graph)["graphs"][0]["host"]} == {"no_cluster"}
    run("export", *graph, "-o", tmp_path / "log")
    assert not [node.name for node in logged_graph(tmp_path / "log").node if "CPU" in node.device]


def test_a_map_on_a_whole_dump_keeps_the_dumps_reasons(tmp_path):
    # The bridge's log calls LRN unsupported, and has pool1 in a cluster.
    (tmp_path / "map.json").write_text('{"conv1/Relu": 3, "upsample": 3}')
    dump = [CNN, "-c", tmp_path / "map.json"]
    reasons = {node["name"]: node["reason"] for node in answer("report", *dump)["graphs"][0]["host"]}
    assert (reasons["norm1"], reasons["pool1"]) == ("unsupported_op", "no_cluster")
    assert "upsample" not in reasons
    assert "on the host: unsupported op" in run("why", *dump, "norm1").stdout
    source = run("export", *dump, "-f", "dot", "-o", "-").stdout
    assert r'"norm1\nLRN\nhost: unsupported op' in source and not re.search(r'"pool1\\n[^"]*host', source)
