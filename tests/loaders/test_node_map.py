import json
import os
import pickle
from collections import OrderedDict, defaultdict

import pytest

from tests.support import CNN, NGRAPH, answer, error_of, members, run, truth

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
