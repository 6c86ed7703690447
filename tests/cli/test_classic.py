import pickle
import subprocess
import sys

import pytest

from ngtf_viewer import classic
from tests.support import CNN, NGRAPH, ROOT, dot_clusters, logged_graph, truth


def script(name, *arguments, status=0):
    result = subprocess.run(
        [sys.executable, ROOT / "scripts" / name, *arguments], capture_output=True, text=True
    )
    assert result.returncode == status, result.stderr
    return result


@pytest.mark.parametrize("name", ["cnn", "train"])
def test_the_two_step_workflow(tmp_path, name):
    script("get_node_encapsulate_map.py", NGRAPH / name, tmp_path / "map.pkl")
    script(
        "ngtf_graph_viewer.py", "-c", tmp_path / "map.pkl", NGRAPH / name / "network.pbtxt", tmp_path / "log"
    )
    scopes = {node.name.partition("/")[0] for node in logged_graph(tmp_path / "log").node}
    last = list(truth(NGRAPH / name)["graphs"].values())[-1]
    assert {f"ngtf_{id}" for id in last["clusters"]} <= scopes


def test_binary_to_dot(tmp_path):
    script(
        "ngtf_graph_viewer.py",
        "-b",
        "-v",
        "0",
        "-c",
        NGRAPH / "cnn_nodemap_python2.pkl",
        CNN / "network.pb",
        tmp_path,
    )
    assert "pool1" in dot_clusters(tmp_path / "network.pb.dot")["cluster 3"]


def test_the_class_remover_removes_only_the_attribute(copy_of):
    folder = copy_of(NGRAPH / "train")
    expected = classic.load_file(folder / "network.pbtxt")
    assert [node.attr.pop("_class") for node in expected.node if "_class" in node.attr]
    script("remove_protobuf_class_attribute.py", "-d", folder)
    assert classic.load_file(folder / "network.pbtxt") == expected


def test_the_class_remover_spares_a_node_named_like_the_attribute(tmp_path):
    script("remove_protobuf_class_attribute.py", "-f", CNN / "network.pbtxt", "-o", tmp_path / "out.pbtxt")
    assert "head/num_classes_prob" in [node.name for node in classic.load_file(tmp_path / "out.pbtxt").node]


def test_one_bad_file_leaves_the_whole_folder_unchanged(copy_of):
    folder = copy_of(NGRAPH / "train")
    (folder / "z.pbtxt").write_text("node {\n")
    assert "z.pbtxt" in script("remove_protobuf_class_attribute.py", "-d", folder, status=2).stderr
    assert (folder / "network.pbtxt").read_bytes() == (NGRAPH / "train/network.pbtxt").read_bytes()


def test_the_functions(tf, tmp_path):
    classic.create_node_encapsulate_map_pkl(CNN, tmp_path / "map.pkl")
    node_map = pickle.loads((tmp_path / "map.pkl").read_bytes())
    graph_def = classic.preprocess(CNN / "network.pbtxt", tmp_path / "out", False, node_map)
    assert isinstance(graph_def, tf.compat.v1.GraphDef)
    classic.graphdef_to_dot(graph_def, tmp_path / "a.dot")
    assert "ngtf_3/pool1" in dot_clusters(tmp_path / "a.dot")["cluster 3"]
    classic.graphdef_to_tensorboard(graph_def, tmp_path / "a")
    classic.protobuf_to_grouped_tensorboard(CNN / "network.pb", tmp_path / "b", True, node_map)
    assert logged_graph(tmp_path / "a") == logged_graph(tmp_path / "b")
    classic.protobuf_to_dot(CNN / "network.pbtxt", tmp_path / "out", node_map=node_map)
    assert "pool1" in dot_clusters(tmp_path / "out/network.pbtxt.dot")["cluster 3"]


def test_the_classic_module_imports_anywhere_and_no_command_needs_tensorflow(tmp_path):
    code = (
        "import sys, ngtf_viewer; from ngtf_graph_viewer import load_file\n"
        "assert load_file(sys.argv[1] + '/network.pb', True).node\n"
        "dump = ngtf_viewer.load(sys.argv[1]); dump.report(); dump.export('log')\n"
        "assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, CNN], cwd=tmp_path, check=True)
