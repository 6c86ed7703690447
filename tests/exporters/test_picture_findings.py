"""Pictures say what the report says, and can be read."""

import json
import re
from xml.etree import ElementTree

import pygraphviz
import pytest

from ngtf_viewer.exporters.palette import FUSED_COLOUR, HUES, TROUBLE_COLOUR, cluster_colours
from ngtf_viewer.exporters.pictures import graphviz_child
from ngtf_viewer.views.bodies import with_body_groups
from ngtf_viewer.views.outline import build_outline
from ngtf_viewer.views.outline_items import Group
from tests.support import CNN, NGRAPH, SAMPLES, graph_of, run, scene_of, truth, write_graph


def dot(dump, *options):
    return pygraphviz.AGraph(string=run("export", dump, "-f", "dot", "-o", "-", *options).stdout)


def boxes(graph):
    return {node.attr["label"].split("\\n")[0]: dict(node.attr) for node in graph}


def svg_texts(dump, *options):
    svg = ElementTree.fromstring(run("export", dump, "-f", "svg", "-o", "-", *options).stdout)
    return [each.text for each in svg.iter("{http://www.w3.org/2000/svg}text")]


def test_the_failed_node_and_its_cluster_are_marked():
    graph = dot(NGRAPH / "fails")
    assert [name for name, box in boxes(graph).items() if box.get("color") == TROUBLE_COLOUR] == [
        "body/quantize"
    ]
    marked = [each.graph_attr for each in graph.subgraphs() if each.graph_attr["color"] == TROUBLE_COLOUR]
    assert [each["label"] for each in marked] == ["cluster 0\\nfailed"]
    closed = boxes(dot(NGRAPH / "fails", "--detail", "clusters"))
    assert "the run failed at body/quantize" in closed["cluster 0"]["label"]


def test_a_cluster_that_fell_back_says_so():
    closed = boxes(dot(SAMPLES / "openvino", "--detail", "clusters"))
    assert "fell back" in closed["cluster 0"]["label"]
    assert closed["cluster 0"]["color"] == TROUBLE_COLOUR != closed["cluster 1"]["color"]


def test_a_branch_that_was_not_taken_is_no_fault():
    box = boxes(dot(NGRAPH / "loop", "--detail", "clusters"))["cluster 1"]
    assert "did not run" in box["label"] and box["color"] != TROUBLE_COLOUR


def test_a_disabled_bridge_is_the_reason():
    assert "host: the bridge was disabled" in boxes(dot(NGRAPH / "disabled"))["stem/mul"]["label"]
    assert "on the host: the bridge was disabled" in run("why", NGRAPH / "disabled", "stem/mul").stdout


def test_control_flow_has_the_reason_that_why_gives():
    assert "on the host: control flow" in run("why", NGRAPH / "loop", "rnn/Merge").stdout
    assert "host: control flow" in boxes(dot(NGRAPH / "loop"))["rnn/Merge"]["label"]


@pytest.mark.parametrize("pass_name", ["original", "declustered"])
def test_a_cluster_has_the_bridges_number_of_nodes(pass_name):
    source = dot(CNN, "--detail", "clusters", "--pass", pass_name).string()
    expected = truth(CNN)["graphs"]["0001"]["clusters"]
    found = dict(re.findall(r'"cluster (\d+)[^\\"]*\\n(\d+) nodes\\n', source))
    assert found == {cluster: str(len(names)) for cluster, names in expected.items()}


def test_a_group_of_several_clusters_shows_its_shares(tmp_path):
    chain = [f"block{n // 10}/n{n} Op{n} block{(n - 1) // 10}/n{n - 1}" for n in range(1, 120)]
    graph = write_graph(tmp_path / "g.pbtxt", ";".join(["block0/n0 Op", *chain]))
    clusters = {f"block{n // 10}/n{n}": f"ngtf_{n}/" for n in range(120) if n % 4}
    (tmp_path / "map.json").write_text(json.dumps(clusters), encoding="utf-8")
    source = dot(graph, "--cluster", tmp_path / "map.json", "--detail", "overview").string()
    shares = re.findall(r"ops: (\d+) in clusters<BR/>(\d+) in no cluster", source)
    assert [sum(map(int, column)) for column in zip(*shares, strict=True)] == [90, 30]


def test_a_few_clusters_all_differ_in_hue():
    colours = cluster_colours(graph_of(";".join(f"n{n} Op @{7 * n}" for n in range(7))))
    assert {each.hue for each in colours.values()} == set(HUES)


def test_encapsulation_shows():
    assert "NGraphEncapsulate" in svg_texts(CNN, "--pass", "encapsulated")
    assert "conv1/Relu" in svg_texts(CNN, "--pass", "declustered")


def test_building_xlas_ops_is_a_change():
    assert re.search(
        r"build_xla_ops +2 clusters now run by _XlaCompile, _XlaMerge, _XlaRun",
        run("diff", SAMPLES / "xla").stdout,
    )


@pytest.mark.parametrize(("dump", "member"), [("grappler", "conv1/BiasAdd"), ("mxnet", "c1_bn")])
def test_the_default_is_the_users_graph_with_its_fusions(dump, member):
    graph = dot(SAMPLES / dump)
    assert boxes(graph)[member]["color"] == FUSED_COLOUR
    texts = [text.strip() for text in svg_texts(SAMPLES / dump)]
    assert f"{dump}: your graph" in texts
    assert "fused" in texts and "node" not in texts


def test_titles_and_file_names_say_what_is_shown(tmp_path, monkeypatch):
    title = svg_texts(CNN, "--pass", "marked", "--focus", "pool1")
    assert "cnn: graph 0001, pass marked, within 2 edges of pool1" in title
    monkeypatch.chdir(tmp_path)
    run("view", CNN, "--no-open", "--graph", "0001", "--pass", "marked", "--focus", "conv1/Relu")
    assert [each.name for each in tmp_path.iterdir()] == ["cnn.0001.marked.conv1_Relu.view.html"]


def test_columns_say_what_continues():
    texts = svg_texts(SAMPLES / "openvino", "--detail", "overview")
    assert "continued" in texts
    assert any(text.startswith("from ") for text in texts)


def test_a_title_slides_out_of_an_edges_way():
    inside = 'label="a long title" labeljust=l b; c [width=3]; b -> d; c -> d'
    graph = pygraphviz.AGraph(string=f"digraph {{ subgraph cluster_0 {{ {inside} }} a -> b }}")
    graph.layout("dot")
    frame, edge_x = (
        graph.get_subgraph("cluster_0").graph_attr,
        float(graph.get_node("b").attr["pos"].split(",")[0]),
    )

    def is_crossed():
        return abs(float(frame["lp"].split(",")[0]) - edge_x) < float(frame["lwidth"]) * 36

    assert is_crossed()
    graphviz_child._clear_titles(graph)
    assert not is_crossed()


def test_loop_bodies_and_branches_are_groups():
    dump = SAMPLES / "grappler/saved_model"
    outline = with_body_groups(build_outline(scene_of(dump)))
    titles = {
        each.title for each in outline.root.children if isinstance(each, Group) and each.kind == "scope"
    }
    expected = {"while: while_body", "while: while_cond", "cond: cond_true", "cond: cond_false"}
    assert {title.rpartition("_")[0] for title in titles} == expected
    assert titles <= set(svg_texts(dump, "--detail", "overview"))


def test_a_stretch_of_gradients_is_named_after_its_layers(tmp_path):
    names = [name for n in range(60) for name in (f"gradients/fc{n}/Op_grad/Back", f"gradients/AddN_{n}")]
    chain = ";".join(f"{name} Op{n} {' '.join(names[:n][-1:])}" for n, name in enumerate(names))
    outline = build_outline(scene_of(write_graph(tmp_path / "g.pbtxt", chain)))
    ends = [name for each in outline.root.children for name in (each.title, each.until)]
    assert (ends[0], ends[-1]) == ("gradients/fc0", "gradients/fc59")
    assert all(re.fullmatch(r"gradients/fc\d+", name) for name in ends)
