import re

import pytest

import ngtf_viewer
from ngtf_viewer.analysis.provenance.tracing import trace
from ngtf_viewer.api import questions
from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.classic import load_file
from ngtf_viewer.model import CompiledGraph, DumpContents, Pass, Vocabulary
from tests.support import CNN, NGRAPH, answer, error_of, graph_of, run, truth, write_graph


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
    fates = {name: (fate.kind.value, fate.cluster) for name, fate in trace(before, after).fates.items()}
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


@pytest.mark.parametrize(
    ("before", "after", "members"),
    [
        (
            "s Add x y; t Add s y; out Abs t",
            "ArithmeticOptimizer/AddOpsRewrite_t AddN x y y; out Abs ArithmeticOptimizer/AddOpsRewrite_t",
            ["s", "t"],
        ),
        ("s Add x y; t Add s y; out Abs t", "t AddN x y y; out Abs t", ["s", "t"]),
        ("a Neg x; b Neg a; out Add b y", "out AddV2 x y", None),
        ("k Const; m Mul x k; out Maximum x m", "out LeakyRelu x", ["m", "out"]),
        ("a Neg x; b Neg a; out MaxPool b", "out _MklNativeMaxPool x", None),
    ],
)
def test_an_ordinary_op_that_replaces_several_has_absorbed_them(tmp_path, before, after, members):
    paths = [
        write_graph(tmp_path / name, f"x Placeholder; y Placeholder; {rows}")
        for name, rows in (("before", before), ("after", after))
    ]
    reported = answer("report", paths[1], "--original", paths[0])["graphs"][0]
    for found in (answer("diff", *paths), reported):
        assert [each["absorbed"] for each in found["fused"]] == ([members] if members else [])


def test_a_variable_that_the_bridge_renames_is_still_there(tmp_path):
    write_graph(tmp_path / "declustered_0001.pbtxt", "w NGraphVariable; y Neg w")
    write_graph(tmp_path / "tracked_0001.pbtxt", "w/peek/_7 NGraphVariable; y Neg w/peek/_7")
    assert answer("why", tmp_path, "w")["nodes"][0]["summary"] == "on the host: variable"
    assert answer("diff", tmp_path, "--pass", "tracked")["renamed"] == [{"from": "w", "to": "w/peek/_7"}]


def test_a_cluster_without_its_body_hides_no_earlier_fusion(copy_of):
    for file in [*(folder := copy_of(CNN)).glob("*clustered_*"), *folder.glob("ngraph_cluster*")]:
        file.unlink()
    assert answer("why", folder, "conv1/Conv2D")["nodes"][0]["summary"] == "fused into conv1/Relu"


def test_a_member_follows_its_op_when_a_fused_node_is_split():
    def fused(graph, **patterns):
        for name, ops in patterns.items():
            node = graph.nodes[f"{name}-op0"]
            node.fused_ops, node.origins = ops, tuple(f"inner/{op}" for op in ops)
        return graph

    graphs = [
        graph_of("x Placeholder; a-op0 Abs x; s-op0 Sum a-op0"),
        fused(graph_of("x Placeholder; both-op0 Kernel x"), both=("Abs", "Sum")),
        fused(
            graph_of("x Placeholder; first-op0 Kernel x; second-op0 Kernel first-op0"),
            first=("Abs",),
            second=("Sum",),
        ),
    ]
    for graph in graphs:
        graph.vocabulary = Vocabulary(running_number=re.compile(r"-op\d+"))
    passes = [Pass(str(n), lambda graph=graph: graph) for n, graph in enumerate(graphs)]
    opened = LoadedDump(DumpContents("test", "test", [CompiledGraph("0", passes, passes[-1])]), [])
    assert [questions.why(opened, f"{name}-op0", None).json()["nodes"][0]["target"] for name in "as"] == [
        "first-op0",
        "second-op0",
    ]
