import ngtf_viewer
from ngtf_viewer.analysis.origins import trace
from ngtf_viewer.classic import load_file
from tests.support import CNN, NGRAPH, answer, error_of, graph_of, run, truth


def test_a_fused_node_names_what_it_absorbed():
    fused = {each["name"]: each["absorbed"] for each in answer("report", CNN)["graphs"][0]["fused"]}
    assert fused["conv1/Relu"] == ["conv1/Conv2D", "conv1/BiasAdd", "conv1/Relu"]
    assert len(fused) == 3


def test_all_convolutions_of_resnet_are_in_its_cluster():
    dump = ngtf_viewer.load(NGRAPH / "resnet50.tar.xz")
    (cluster,) = dump.report(graph="2")["graphs"][0]["clusters"]
    convolutions = [story for story in dump.why("*", graph="2")["nodes"] if story["op"] == "Conv2D"]
    node_map = dump.node_map()
    assert len(convolutions) == 53
    assert {node_map[story["name"]] for story in convolutions} == {f"ngtf_{cluster['id']}/"}


def test_without_an_original_the_untraced_fusions_are_counted():
    assert "of 3 fused nodes could not be traced" in run("report", CNN / "declustered_0001.pbtxt").stderr
    assert not run("report", CNN / "declustered_0001.pbtxt", "--original", CNN / "network.pb").stderr


def test_the_last_graph_wins_with_a_warning():
    folder = NGRAPH / "train_then_predict"
    _, training, predicting = (
        {
            node.name: f"ngtf_{node.attr['_ngraph_cluster'].i}/"
            for node in load_file(file).node
            if "_ngraph_cluster" in node.attr
        }
        for file in sorted(folder.glob("declustered*"))
    )
    dump = ngtf_viewer.load(folder)
    assert training.keys() & predicting.keys()
    assert predicting.items() <= dump.node_map().items()
    assert any("disagree" in warning for warning in dump.warnings)
    assert training.items() <= dump.node_map(graph=dump.graph_ids[1]).items()


def test_each_kind_of_fate():
    before = graph_of(
        "x Placeholder; c Const; d Neg c; i Identity x; a Abs i; b Abs i; sum AddN a b d; unused Exp x"
    )
    after = graph_of("x _Arg; d Const; a Abs x @1; sum AddN a a d @1")
    fates = {name: (fate.became.value, fate.cluster) for name, fate in trace(before, after).fates.items()}
    assert fates == {
        "x": ("fed", None),
        "c": ("folded", None),
        "d": ("folded", None),
        "i": ("removed", None),
        "a": ("kept", "1"),
        "b": ("merged", "1"),
        "sum": ("kept", "1"),
        "unused": ("unneeded", None),
    }


def test_why_tells_a_story_in_the_order_of_the_passes():
    (story,) = answer("why", CNN, "conv3/Conv2D")["nodes"]
    assert (story["fate"], story["target"], story["reason"]) == ("fused", "conv3/Relu", "cluster_too_small")
    assert [step["pass"] for step in story["steps"]][1:] == ["unmarked", "marked", "clustered", "declustered"]


def test_why_takes_compiled_names_scopes_and_globs():
    def names(query):
        return {story["name"] for story in answer("why", CNN, query)["nodes"]}

    assert names("conv1") == {
        n.name for n in load_file(CNN / "network.pb").node if n.name.startswith("conv1/")
    }
    assert names("conv?/Relu") == {"conv1/Relu", "conv2/Relu", "conv3/Relu"}
    assert names("ngraph_cluster_3") == set(truth(CNN)["graphs"]["0001"]["clusters"]["3"])
    assert names("_arg_input_0_0") == {"_arg_input_0_0"}


def test_a_typo_gets_suggestions():
    assert "did you mean conv1/Conv2D" in error_of("why", CNN, "conv1/conv2")
