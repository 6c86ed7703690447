import gzip

import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from ngtf_viewer import classic
from tests.support import CNN, NGRAPH, error_of, graph_def_of, run

names = st.text("ab_/", min_size=1, max_size=3)


def structure(graph_def):
    """The graph with each name replaced by its node's position."""
    places = {node.name: place for place, node in enumerate(graph_def.node)}
    assert len(places) == len(graph_def.node)
    return [
        (
            [
                (text[0] == "^", places[text.lstrip("^").split(":")[0]], text.split(":")[1:])
                for text in node.input
            ],
            [places[location[5:].decode()] for location in node.attr["_class"].list.s],
        )
        for node in graph_def.node
    ]


@given(st.lists(names, min_size=1, max_size=8, unique=True), st.dictionaries(names, names), st.randoms())
def test_rewrites_keep_the_graph_isomorphic(nodes, mapping, random):
    graph_def = graph_def_of("")
    for name in nodes:
        inputs = [form.format(random.choice(nodes)) for form in ("{}", "{}:2", "^{}")]
        node = graph_def.node.add(name=name, op="Op", input=inputs)
        node.attr["_class"].list.s.append(f"loc:@{random.choice(nodes)}".encode())
    before = structure(graph_def)
    assert structure(classic.modify_node_names(graph_def, mapping)) == before
    prefixes = {node.name: random.choice(["a", "ngtf_1/"]) for node in graph_def.node}
    assert structure(classic.prepend_to_name(graph_def, prefixes)) == before
    assert structure(classic.sanitize_node_names(graph_def)) == before
    assert not any(node.name.startswith("_") for node in graph_def.node)


def test_renaming_is_simultaneous():
    graph_def = classic.modify_node_names(graph_def_of("a A; b B a:1 ^a"), {"a": "b", "b": "a"})
    assert graph_def == graph_def_of("b A; a B b:1 ^b")


@pytest.mark.parametrize("flags", [[], ["--strip-class"], ["--strip-weights"]])
def test_tensorflow_imports_a_sanitized_graph(tf, tmp_path, flags):
    graph_def = classic.load_file(NGRAPH / "train/network.pbtxt")
    classic.modify_node_names(graph_def, {node.name: f"_{node.name}" for node in graph_def.node})
    graph_def.node[-1].attr["_class"].list.s.append(b"loc:@gone")
    (tmp_path / "in.pb").write_bytes(graph_def.SerializeToString())
    with tf.Graph().as_default(), pytest.raises(ValueError, match="invalid characters"):
        tf.import_graph_def(graph_def, name="")
    run("sanitize", tmp_path / "in.pb", "-o", tmp_path / "out.pbtxt", *flags)
    clean = text_format.Parse((tmp_path / "out.pbtxt").read_text(), tf.compat.v1.GraphDef())
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(clean, name="")
    assert len(graph.get_operations()) == len(graph_def.node)
    assert any("_class" in node.attr for node in clean.node) == (flags != ["--strip-class"])


def test_stripping_weights_keeps_their_shapes(tmp_path):
    run("sanitize", CNN / "network.pb", "-o", tmp_path / "out.pb", "--strip-weights")
    before, after = (
        next(node for node in classic.load_file(path).node if node.name == "conv1/w").attr["value"].tensor
        for path in (CNN / "network.pb", tmp_path / "out.pb")
    )
    assert before.tensor_content and not after.tensor_content
    assert after.tensor_shape == before.tensor_shape


def test_a_rewrite_that_would_lose_a_field_leaves_the_file_alone(tmp_path):
    text = 'node { name: "_a" op: "A" hologram: 1 }'
    (path := tmp_path / "g.pbtxt").write_text(text)
    assert "hologram" in error_of("sanitize", path, "-o", path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == text


def test_a_binary_file_keeps_unknown_fields_and_its_compression(tmp_path):
    unknown = b"\xfa\x07\x03new"
    (path := tmp_path / "g.pb").write_bytes(gzip.compress(graph_def_of("_a A").SerializeToString() + unknown))
    run("sanitize", path, "-o", path)
    assert gzip.decompress(path.read_bytes()) == graph_def_of("a A").SerializeToString() + unknown
