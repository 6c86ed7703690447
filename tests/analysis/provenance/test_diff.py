from hypothesis import given
from hypothesis import strategies as st

from ngtf_viewer.analysis.provenance.diff import diff_graphs
from ngtf_viewer.classic import load_file, prepend_to_name
from ngtf_viewer.model import Edge, Graph
from tests.strategies import graphs
from tests.support import CNN, SAMPLES, answer, graph_of, run, write_graph


@given(graphs(), st.randoms())
def test_order_and_cluster_numbers_are_no_change(graph, random):
    nodes = [node.copy() for node in graph]
    random.shuffle(nodes)
    for node in nodes:
        node.cluster = node.cluster and str(9 - int(node.cluster))
    assert not diff_graphs(graph, Graph({node.name: node for node in nodes}))


@given(graphs(loops=False))
def test_renaming_every_node_adds_and_removes_nothing(graph):
    nodes = [node.copy() for node in graph]
    for node in nodes:
        node.name, node.inputs = f"new/{node.name}", tuple(Edge(f"new/{s}", port) for s, port in node.inputs)
    diff = diff_graphs(graph, Graph({node.name: node for node in nodes}))
    assert (diff.added, diff.removed, len(diff.renamed)) == ([], [], len(nodes))


def test_each_kind_of_change():
    before = graph_of("x Placeholder; a Abs x @1; b Neg a @1; c Exp b @1; d Sin c @2; e Cos d @2; old Log x")
    after = graph_of("x Placeholder; a Abs x @1; b Neg x @1; c Exp b @2; d Sin c @2; e Cos d @2; new Erf e")
    before.nodes["d"].attrs, after.nodes["d"].attrs = {"alpha": 1}, {"alpha": 2}
    diff = diff_graphs(before, after)
    kinds = {name: [change.kind for change in changes] for name, changes in diff.changed.items()}
    assert (diff.added, diff.removed) == (["new"], ["old"])
    assert kinds == {"b": ["rewired"], "c": ["moved"], "d": ["attribute"]}


def test_a_folder_gets_a_line_per_pass():
    text = run("diff", CNN).stdout
    assert "6 dropped from" in next(line for line in text.splitlines() if "declustered" in line)
    assert "2 clusters encapsulated" in text


def test_two_files_give_the_contracts_json(tmp_path):
    before = write_graph(tmp_path / "a.pbtxt", "x Placeholder; a Abs x")
    after = write_graph(tmp_path / "b.pbtxt", "x Placeholder; a Neg x; b Exp a")
    expected = {"schema": 1, "added": ["b"], "removed": [], "changed": ["a"], "fused": []}
    assert expected.items() <= answer("diff", before, after).items()


def test_one_edit_does_not_hide_that_the_rest_was_only_renamed(tmp_path):
    graph_def = load_file(CNN / "network.pb")
    prepend_to_name(graph_def, {node.name: "m/" for node in graph_def.node})
    next(node for node in graph_def.node if node.name == "m/pool1").attr["padding"].s = b"OTHER"
    diff = answer("diff", CNN / "network.pb", write_graph(tmp_path / "g.pbtxt", graph_def))
    assert (diff["added"], diff["removed"], diff["changed"]) == ([], [], ["m/pool1"])


def test_a_constant_is_the_same_however_it_is_spelled(tmp_path):
    text = 'node {{ name: "c" op: "Const" attr {{ key: "value" value {{ tensor {{ {} }} }} }} }}'.format
    shape = "dtype: DT_INT32 tensor_shape { dim { size: 2 } } "
    for first, second, changed in [
        ('tensor_content: "\\1\\0\\0\\0\\1\\0\\0\\0"', "int_val: 1", []),
        ("int_val: [0, 0]", "", []),
        ("int_val: [1, 2]", "int_val: 1", ["c"]),
    ]:
        (tmp_path / "a").write_text(text(shape + first))
        (tmp_path / "b").write_text(text(shape + second))
        assert answer("diff", tmp_path / "a", tmp_path / "b")["changed"] == changed


def test_a_node_map_does_not_repeat_a_pass(tmp_path):
    (tmp_path / "map.json").write_text('{"pool": 1}')
    plain, mapped = (
        answer("diff", SAMPLES / "grappler", *extra) for extra in ([], ["-c", tmp_path / "map.json"])
    )
    assert [each["name"] for each in mapped["graphs"][0]["passes"]] == [
        each["name"] for each in plain["graphs"][0]["passes"]
    ]
