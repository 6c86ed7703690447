"""The fast text reader against protobuf's own parser."""

import re

import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.compat.proto.graph_pb2 import GraphDef

from ngtf_viewer import NgtfViewerError
from ngtf_viewer.files import source as sources
from ngtf_viewer.formats.graphdef.node_rows import NodeRows
from ngtf_viewer.formats.graphdef.text import text_to_wire
from ngtf_viewer.formats.graphdef.text_weights import fingerprint
from ngtf_viewer.formats.graphdef.to_model import graph_from_wire
from tests.support import CNN, NGRAPH

LOOKALIKES = ["\n}\n", "node {\n", '"', "\\", "\n  attr {\n", "# }", 'tensor_content: "', "'", "é", "<", "\r"]
texts = st.lists(st.sampled_from(LOOKALIKES) | st.text(max_size=4), max_size=4).map("".join)


@st.composite
def graph_defs(draw):
    graph = GraphDef()
    holders = [graph.node, graph.library.function.add().node_def] if draw(st.booleans()) else [graph.node]
    for _ in range(draw(st.integers(1, 5))):
        node = draw(st.sampled_from(holders)).add(
            name=draw(texts), op=draw(st.sampled_from(["Const", "Add"]))
        )
        node.input.extend(draw(st.lists(texts, max_size=2)))
        node.device = draw(st.sampled_from(["", "/device:CPU:0"]))
        for kind in draw(st.sets(st.sampled_from(["s", "i", "f", "b", "type", "list", "tensor"]))):
            value = node.attr[kind]
            if kind == "list":
                value.list.i.extend(draw(st.lists(st.integers(-(2**63), 2**63 - 1), max_size=3)))
                value.list.shape.add().dim.add(size=-1)
            elif kind == "tensor":
                value.tensor.tensor_content = draw(st.binary(max_size=9)) * draw(st.sampled_from([1, 400]))
                value.tensor.double_val.extend(draw(st.lists(st.floats(allow_nan=False), max_size=2)))
            else:
                floats, numbers = st.floats(width=32, allow_nan=False), st.integers(0, 20)
                choices = {"s": texts.map(str.encode), "f": floats, "b": st.booleans()}
                setattr(value, kind, draw(choices.get(kind, numbers)))
    return graph


RESPELLINGS = [
    (r"(?m) \{$", ": {"),
    (r"(?m)^ +", "\t"),
    (r"(?m)^ +", ""),
    (r"(?m)^\}$", "},"),
    (r"(?m)^\}$", "}\n# node {\n\n"),
    (r"(?m)^  op:", '  # }\n  # tensor_content: "\n  op  :'),
    (r'(?m)^(\s*op: )"(\w)(\w+)"$', r"""\1'\2' "\3";"""),
    (r"(?m)^(\s*i: )([0-9])$", r"\g<1>0x\2"),
    (r"(?m)^(\s*b: )true$", r"\1t"),
    (r"(?m)^(\s*type: )DT_FLOAT$", r"\g<1>1"),
    (r"(?m)^(\s*f: -?[0-9.]+)$", r"\1f"),
    (r"\n", "\r\n"),
]


@st.composite
def spellings(draw):
    flags = ["as_utf8", "as_one_line", "pointy_brackets", "use_short_repeated_primitives"]
    style = dict.fromkeys(draw(st.sets(st.sampled_from(flags), max_size=1)), True)
    text = text_format.MessageToString(draw(graph_defs()), **{"as_utf8": False, **style})
    for pattern, replacement in draw(st.lists(st.sampled_from(RESPELLINGS), max_size=3, unique=True)):
        text = re.sub(pattern, replacement, text, count=draw(st.sampled_from([0, 1])))
    return text


def parse(text, weights=True, chunk=1 << 20):
    source = sources.from_bytes("test.pbtxt", text.encode())
    source.chunks = lambda size: sources.Source.chunks(source, chunk)
    return GraphDef.FromString(text_to_wire(source, GraphDef, weights, {}))


@given(spellings(), st.sampled_from([7, 300, 1 << 20]))
def test_every_spelling_reads_as_the_reference_reads_it(text, chunk):
    assert parse(text, chunk=chunk) == text_format.Parse(text, GraphDef())


@given(spellings(), st.sampled_from([7, 300, 1 << 20]))
def test_skipping_weights_changes_nothing_else(text, chunk):
    graphs = [parse(text, weights=False, chunk=chunk), text_format.Parse(text, GraphDef())]
    for graph in graphs:
        for node in [*graph.node, *(node for each in graph.library.function for node in each.node_def)]:
            if "tensor" in node.attr:
                node.attr["tensor"].tensor.tensor_content = fingerprint(
                    node.attr["tensor"].tensor.tensor_content
                )
    assert graphs[0] == graphs[1]


def model_nodes(wire, rows=None):
    graph = graph_from_wire(wire, "g", lambda warning: None, lambda node: None, {}, rows)
    return [repr(node) for node in graph]


@given(graph_defs(), st.lists(st.lists(st.sampled_from(["a", "b/c.1", "", 'q"']), max_size=2), max_size=6))
def test_nodes_read_straight_from_text_equal_those_from_the_reference(graph, locations):
    for number, names in enumerate(locations):
        node = graph.node.add(op="Identity", input=["a:1", "^b"][: number % 3])
        node.attr["_class"].list.s.extend(f"loc:@{name}".encode() for name in names)
    for node in [*graph.node, *(node for each in graph.library.function for node in each.node_def)]:
        node.name = node.name or "unnamed"
    text, rows = text_format.MessageToString(graph), NodeRows({})
    rest = text_to_wire(sources.from_bytes("g", text.encode()), GraphDef, True, {}, rows)
    assert model_nodes(rest, rows) == model_nodes(text_format.Parse(text, GraphDef()).SerializeToString())


@pytest.mark.parametrize(
    "path", [CNN / "network.pbtxt", *sorted(NGRAPH.glob("*/declustered_0001.pbtxt"))], ids=str
)
def test_real_dumps_read_as_the_reference_reads_them(path):
    assert parse(path.read_text()) == text_format.Parse(path.read_text(), GraphDef())


@pytest.mark.parametrize(
    ("fault", "line"),
    [
        ('  name: "b"\n  name: "c"\n}\n', 7),
        ('  name: "b\n}\n', 6),
        ("  name: 3\n}\n", 6),
        ('  name: "b"\n', 6),
    ],
)
def test_an_error_names_its_line_in_the_file(fault, line):
    with pytest.raises(NgtfViewerError, match=f"test.pbtxt, line {line}:"):
        parse('node {\n  name: "a"\n  op: "A"\n}\nnode {\n' + fault)


def test_a_byte_that_is_not_utf_8_is_itself_in_a_string_and_an_error_elsewhere():
    def read(value):
        source = sources.from_bytes("test.pbtxt", b'node { attr { key: "k" value { %s } } }' % value)
        return GraphDef.FromString(text_to_wire(source, GraphDef, True, {})).node[0].attr["k"]

    assert read(b's: "a\xcab"').s == b"a\xcab"
    with pytest.raises(NgtfViewerError, match="line 1"):
        read(b"type: \xca")
