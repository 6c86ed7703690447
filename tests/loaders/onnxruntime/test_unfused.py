"""Blocks that the real runtime leaves unfused, each beside a twin that it fuses."""

import numpy as np
import pytest

import ngtf_viewer
from tests.loaders.onnxruntime.test_models import onnx, run_session
from tests.loaders.onnxruntime.test_provenance import model_of
from tests.support import SAMPLES, run

NUMBERS = (
    "float half = {0.5}, float one = {1}, float two = {2}, float root = {1.41421356}, float eps = {1e-5}"
)
GELU = "d = Div(x, root) e = Erf(d) a = Add(e, one) h = Mul(x, half) y = Mul(h, a)"
NORM = """m = ReduceMean(x, last) c = Sub(x, m) p = Pow(c, two) v = ReduceMean(p, last)
    ve = Add(v, eps) s = Sqrt(ve) n = Div(c, s) g = Mul(n, gain) y = Add(g, shift)"""
HEADS = """{0}m = MatMul(x, w{0}) {0}a = Add({0}m, b{0})
    {0}r = Reshape({0}a, split) {0} = Transpose <perm = {1}> ({0}r)"""
ATTENTION = " ".join(map(HEADS.format, "qkv", ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])))
ATTENTION += """ qk = MatMul(q, k) scores = Div(qk, two) p = Softmax(scores) pv = MatMul(p, v)
    t = Transpose <perm = [0, 2, 1, 3]> (pv) r = Reshape(t, join) o = MatMul(r, wo) ob = Add(o, bo)
    sum = Add(x, ob) y = LayerNormalization(sum, gain, shift)"""
WEIGHTS = {f"w{each}": (8, 8) for each in "qkvo"} | dict.fromkeys(
    ["bq", "bk", "bv", "bo", "gain", "shift"], (8,)
)


def session(folder, body, heads=2):
    shapes = f"int64[4] split = {{0, 0, {heads}, 4}}, int64[3] join = {{0, 0, 8}}, int64[1] last = {{-1}}"
    model = model_of(
        f"g (float[b, n, 8] x) => (float[b, n, 8] y) <{NUMBERS}, {shapes}> {{ {body} }}", **WEIGHTS
    )
    for node in model.graph.node:
        node.name = f"/block/{node.output[0]}"
    run_session(model, folder, x=np.ones((1, 3, 8), "f"))
    return ngtf_viewer.load(folder)


def remarks(dump):
    found = dump.report()["graphs"][0]["remarks"]
    return [(each["text"], each["nodes"]) for each in found if each["topic"] == "Not fused (inferred)"]


@pytest.mark.parametrize(("body", "fused"), [(GELU, "Gelu"), (NORM, "LayerNormalization")])
def test_nothing_is_said_of_a_fused_block(tmp_path, body, fused):
    dump = session(tmp_path, body)
    assert dump.report()["graphs"][0]["ops"] == {fused: 1}
    assert not remarks(dump)


@pytest.mark.parametrize(
    ("body", "old", "new", "node", "words"),
    [
        (GELU, "Div(x, root)", "Div(x, two)", "d", "needs Div with 1.4142, not with the constant 2"),
        (GELU, "a = Add(e, one)", "z = Relu(e) a = Add(z, one)", "z", "needs Add after Erf, not Relu"),
        (GELU, "y = Mul(h, a)", "z = Mul(h, a) y = Sub(z, e)", "e", "its Erf is also read by a Sub"),
        (
            GELU,
            "h = Mul(x, half) y = Mul(h, a)",
            "h = Mul(x, a) y = Div(h, two)",
            "y",
            "Mul after Mul, not Div",
        ),
        (NORM, "Pow(c, two)", "Mul(c, c)", "p", "1 layer norm: the optimiser needs Pow, not Mul"),
        (
            NORM,
            "ve = Add(v, eps) s = Sqrt(ve)",
            "sd = Sqrt(v) s = Add(sd, eps)",
            "s",
            "Div after Sqrt, not Add",
        ),
        (ATTENTION, "Div(qk, two)", "Tanh(qk)", "scores", "in the scores, not Tanh"),
        (ATTENTION, "ka = Add(km, bk)", "ka = Identity(km)", "km", "needs Add in the keys, not MatMul"),
        (
            ATTENTION,
            "pv = MatMul(p, v)",
            "nan = IsNaN(p) safe = Where(nan, eps, p) pv = MatMul(safe, v)",
            "safe",
            "not IsNaN and Where; export with dynamo=True and opset_version=23",
        ),
        (
            ATTENTION,
            "sum = Add(x, ob)",
            "z = Add(x, bq) sum = Add(z, ob)",
            "z",
            "takes this Add for the bias",
        ),
    ],
)
def test_the_node_that_departs_is_named(tmp_path, body, old, new, node, words):
    ((text, nodes),) = remarks(session(tmp_path, body.replace(old, new)))
    assert words in text and nodes == [f"/block/{node}"]


def test_an_accepted_attention_needs_the_offline_optimiser(tmp_path):
    assert "accepts, so run that first" in remarks(session(tmp_path, ATTENTION))[0][0]
    said = run("why", tmp_path, "block/p").stdout
    assert "this attention block was not fused" in said and "(inferred)" in said


def test_heads_that_the_shape_leaves_open_must_be_given(tmp_path):
    ((text, nodes),) = remarks(session(tmp_path, ATTENTION, heads=-1))
    assert "num_heads and hidden_size" in text and nodes == ["/block/qr"]


def test_only_an_optimised_model_has_missed_fusions(tmp_path):
    session(tmp_path, GELU.replace("root", "two"))
    assert not remarks(ngtf_viewer.load(tmp_path / "model.onnx"))
    model = onnx.load(tmp_path / "model.onnx")
    model.producer_name = "onnxruntime.transformers"
    onnx.save(model, tmp_path / "model.onnx")
    assert remarks(ngtf_viewer.load(tmp_path / "model.onnx"))


def test_a_classifiers_softmax_is_no_attention():
    assert not remarks(ngtf_viewer.load(SAMPLES / "onnxruntime/cpu"))


def test_a_float16_softmax_that_the_cpu_splits_is_in_no_fusion(tmp_path):
    model = model_of(
        "g (float16[4, 4] x) => (float16[4, 4] y) { s = MatMul(x, x) p = Softmax(s) y = MatMul(p, x) }"
    )
    for node in model.graph.node:
        node.name = node.output[0]
    run_session(model, tmp_path, x=np.ones((4, 4), "float16"))
    assert not ngtf_viewer.load(tmp_path).report()["graphs"][0]["fused"]
    widened = onnx.load(tmp_path / "optimized.onnx")
    widened.producer_name = "onnxruntime.transformers"
    onnx.save(widened, tmp_path / "offline.onnx")
    ((text, _),) = remarks(ngtf_viewer.load(tmp_path / "offline.onnx"))
    assert "opt_level=0" in text
