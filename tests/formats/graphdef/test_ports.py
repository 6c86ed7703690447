import pygraphviz

from ngtf_viewer.formats.graphdef.ports import outputs_by_op
from ngtf_viewer.formats.graphdef.to_model import graph_from_wire
from tests.support import answer, run
from tools.output_table import registered_outputs


def test_the_table_agrees_with_tensorflows_registry(tf):
    registered, table = registered_outputs(), outputs_by_op()
    common = registered.keys() & table.keys()
    assert len(common) > 0.9 * len(registered)
    assert {op: table[op] for op in common} == {op: registered[op] for op in common}


def test_an_edge_in_a_function_takes_the_named_output(tf, tmp_path):
    module = tf.Module()
    module.f = tf.function(
        lambda x: tf.exp(tf.linalg.qr(x, name="qr").r, name="uses_r"), input_signature=[tf.TensorSpec([4, 3])]
    )
    tf.saved_model.save(module, str(tmp_path / "saved"))
    run("export", tmp_path / "saved", "-o", tmp_path / "g.dot")
    picture = pygraphviz.AGraph(str(tmp_path / "g.dot"))
    (uses_r,) = (node for node in picture if "uses_r" in node.attr["label"])
    (edge,) = picture.in_edges(uses_r)
    assert "qr" in edge[0].attr["label"]
    assert "3×3" in edge.attr["label"]


def test_lists_of_outputs_shift_the_later_ones(tf):
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def parse(text):
        features = {
            "a": tf.io.VarLenFeature(tf.int64),
            "b": tf.io.VarLenFeature(tf.float32),
            "c": tf.io.FixedLenFeature([2], tf.float32),
            "d": tf.io.RaggedFeature(tf.int64),
        }
        # Saving strips the attributes that have their defaults, such as this op's counts.
        lists = {"e": tf.io.FixedLenSequenceFeature([], tf.int64)}
        return tf.io.parse_example(text, features), tf.io.parse_single_sequence_example(text[0], {}, lists)

    from tensorflow.python.framework.meta_graph import strip_graph_default_valued_attrs

    function = parse.get_concrete_function()
    meta = tf.compat.v1.MetaGraphDef()
    meta.graph_def.library.function.append(function.function_def)
    strip_graph_default_valued_attrs(meta)
    warnings = []
    graph = graph_from_wire(meta.graph_def.SerializeToString(), "g", warnings.append, lambda node: None, {})
    (body,) = graph.functions.values()
    for op in function.graph.get_operations():
        if op.name in body.nodes:
            assert body.nodes[op.name].data_inputs() == [
                (each.op.name, each.value_index) for each in op.inputs
            ]
    assert max(edge.port for node in body for edge in node.inputs) == 8
    assert warnings == []


def test_an_unknown_op_with_several_outputs_gets_a_warning(tmp_path):
    (tmp_path / "f.pbtxt").write_text(
        'signature { name: "f" } node_def { name: "a" op: "Custom" }\n'
        'node_def { name: "b" op: "AddV2" input: "a:left:0" input: "a:right:0" }'
    )
    (warning,) = answer("report", tmp_path / "f.pbtxt")["warnings"]
    assert "the outputs of Custom is not known" in warning
