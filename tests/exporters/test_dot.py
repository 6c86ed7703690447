import re
from xml.etree import ElementTree

import pygraphviz

from ngtf_viewer.exporters.palette import cluster_colours
from ngtf_viewer.words import printable
from tests.support import CNN, ODD_NAMES, dot_clusters, graph_of, odd_graph, run, truth, write_graph


def test_fused_away_nodes_lie_in_the_cluster_that_ran_them(tmp_path):
    run("export", CNN, "-o", tmp_path / "g.dot")
    clusters = dot_clusters(tmp_path / "g.dot")
    assert {"conv1/Conv2D", "conv1/BiasAdd", "pool1"} <= clusters["cluster 3"]
    assert not {"norm1", "conv3/Conv2D"} & (clusters["cluster 3"] | clusters["cluster 0"])
    assert "Legend" in (tmp_path / "g.dot").read_text(encoding="utf-8")


def test_an_encapsulated_cluster_is_opened_when_it_is_asked_for(tmp_path):
    for id, names in truth(CNN)["graphs"]["0001"]["clusters"].items():
        run("export", CNN, "--pass", "encapsulated", "--only-cluster", id, "-o", tmp_path / "g.dot")
        assert dot_clusters(tmp_path / "g.dot") == {f"cluster {id}": set(names)}


def test_edges_show_control_and_shapes(tmp_path):
    run("export", write_graph(tmp_path / "g.pbtxt", "a A; b B a; c C ^b"), "-o", tmp_path / "g.dot")
    graph = pygraphviz.AGraph(str(tmp_path / "g.dot"))
    assert [edge.attr["style"] for edge in graph.edges()] == ["", "dashed"]
    assert re.search(r'-> n\d+ \[label=" 3×3×\d+×\d+"', run("export", CNN, "-f", "dot", "-o", "-").stdout)


def test_any_name_is_drawn_as_text(tmp_path):
    run("export", odd_graph(tmp_path), "-o", tmp_path / "g.dot")
    svg = pygraphviz.AGraph(str(tmp_path / "g.dot")).draw(format="svg", prog="dot")
    assert set(map(printable, ODD_NAMES)) <= set(ElementTree.fromstring(svg).itertext())


def test_neighbouring_clusters_differ_in_hue():
    # Ids seven apart start from the same hue.
    chain = ";".join(f"n{n} Op n{max(0, n - 1)} @{7 * n}" for n in range(30))
    hues = [colour.hue for colour in cluster_colours(graph_of(chain)).values()]
    assert all(first != second for first, second in zip(hues, hues[1:], strict=False))


def test_a_cluster_keeps_its_colour_from_picture_to_picture():
    assert cluster_colours(graph_of("a A @3"))["3"] == cluster_colours(graph_of("b B @0; a A b @3"))["3"]
