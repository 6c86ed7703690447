import pickle
import re
import subprocess
import sys
import warnings

import pytest

from ngtf_viewer import classic
from ngtf_viewer.errors import NgtfViewerError
from tests.support import CNN, NGRAPH, ROOT, dot_clusters, logged_graph, run, truth, write_graph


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


def options_in(text):
    return set(re.findall(r"(?<!\w)--[a-z][a-z-]*", text))


@pytest.mark.parametrize(
    ("source", "advised"),
    [
        (CNN / "declustered_0001.pbtxt", "--original"),
        (NGRAPH / "train_then_predict", "--graph"),
        (NGRAPH / "cnn_nodemap_python2.pkl", "--cluster"),
    ],
)
def test_only_options_that_it_takes_are_advised(tmp_path, source, advised):
    status = 2 if source.suffix == ".pkl" else 0
    full = run("map", source, tmp_path / "m.pkl", status=status).stderr
    full += run("export", source, "-o", tmp_path / "g.dot", status=status).stderr
    (cause,) = {line.partition("; ")[0] for line in full.splitlines() if advised in line}
    said = ""
    for name, arguments in [
        ("ngtf_graph_viewer.py", ["-v", "0", source, tmp_path]),
        ("get_node_encapsulate_map.py", [source, tmp_path / "m.pkl"]),
    ]:
        messages = script(name, *arguments, status=status).stderr
        assert options_in(messages) <= options_in(script(name, "--help").stdout)
        said += messages
    assert cause in said
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            classic.protobuf_to_dot(source, tmp_path)
            classic.create_node_encapsulate_map_pkl(source, tmp_path / "m.pkl")
            said = "\n".join(str(each.message) for each in caught)
        except NgtfViewerError as error:
            said = str(error)
    assert cause.partition(": ")[2] in said and not options_in(said)


def test_the_advice_for_a_huge_dot_file_can_be_followed(tmp_path):
    source = write_graph(tmp_path / "g.pbtxt", ";".join(f"n{n} Abs n{max(0, n - 1)}" for n in range(5001)))
    said = script("ngtf_graph_viewer.py", "-v", "0", source, tmp_path).stderr
    assert options_in(said) == {"--detail"} and "--detail overview" in said
    with pytest.warns(UserWarning, match="ngtf_graph_viewer.py -v 0 --detail overview"):
        classic.protobuf_to_dot(source, tmp_path)
    assert not script("ngtf_graph_viewer.py", "-v", "0", "--detail", "overview", source, tmp_path).stderr
    assert (tmp_path / "g.pbtxt.dot").read_text(encoding="utf-8").count("label=") < 200
