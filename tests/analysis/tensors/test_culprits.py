"""Noise that a tensor's own ratio hides. ONNX Runtime quantises each case again to give the truth."""

import re

import numpy as np
import pytest

from tests.analysis.tensors.test_quantisation import Jobs, copies, model_of, quantization, static, weights
from tests.support import answer, run

IMAGES = "float[?, ?, ?, ?]"
OPERATORS = quantization.QuantFormat.QOperator


def signed(source, target, excluded=None, **options):
    quantization.quantize_dynamic(source, target, nodes_to_exclude=excluded, **options)


def reduced(source, target, excluded=None):
    signed(source, target, excluded, reduce_range=True)


def _channel(second="b = Conv(a, w)"):
    """One channel of `a` is huge, and its reader ignores it."""
    bias, reader = np.float32([0] * 7 + [400]), weights(8, 8, 1, 1)
    reader[:, 7] = 0
    body = f"a = Conv(image, v, bias) {second} y = Conv(b, u)"
    return model_of("image", body, IMAGES, v=weights(8, 3, 3, 3), bias=bias, w=reader, u=weights(4, 8, 1, 1))


def _products(size):
    """All weights are as large as can be, so that every product may saturate."""
    v, w, u = (np.sign(weights(*shape)) / 8 for shape in ((64, size), (size, 32), (32, 8)))
    return model_of("x", "a = MatMul(x, v) b = MatMul(a, w) y = MatMul(b, u)", v=v, w=w, u=u)


def _recurrent():
    """Only the second layer has an outlier, in the weights for its state."""
    body = """a = MatMul(x, v) s = Unsqueeze(a, one) p, h, c = LSTM<hidden_size = 16>(s, w, r, bias)
        t = Squeeze(p, one) q, k, d = LSTM<hidden_size = 16>(t, u, ruined, bias) y = Neg(q)"""
    layers = {"w": weights(1, 64, 24), "r": weights(1, 64, 16), "u": weights(1, 64, 16)[:, ::-1]}
    ruined, bias = weights(1, 64, 16, outlier=60), weights(1, 128)
    return model_of("x", body, IMAGES, v=weights(64, 24), one=[1], ruined=ruined, bias=bias, **layers)


def _cases():
    table = weights(64, 32)
    table[0, 0] = 9
    product = "a = MatMul(x, w) y = Softmax(a)"
    mask = np.float32([0] * 28 + [np.finfo("f4").min] * 4)
    masked = model_of("x", "a = MatMul(x, w) b = Add(a, mask) y = Softmax(b)", w=weights(64, 32), mask=mask)
    body = "a = MatMul(x, w) p = Pad(a, pads) s = Abs(p) t = Add(s, least) y = Log(t)"
    padded = model_of("x", body, w=weights(64, 32), pads=[0, 2, 0, 0], least=np.float32(1e-3))
    body = "r = Pad(x, pads) s = Abs(r) t = Add(s, least) y = Log(t)"
    moved = model_of("x", body, pads=[0, 2, 0, 0], least=np.float32(1e-3))
    steep = weights(64, 48)
    steep[0] = 60
    operators = static(quant_format=OPERATORS, weight_type=quantization.QuantType.QInt8)
    return {
        "channel": (_channel(), static()),
        "handed_on": (_channel("i = Identity(a) b = Conv(i, w)"), static(quant_format=OPERATORS)),
        "saturated": (_products(48), signed),
        "reduced": (_products(40), reduced),
        "saturated_operators": (_products(56), operators),
        "recurrent": (_recurrent(), reduced),
        "one_scale": (model_of("x", product, w=table * 8), reduced),
        "scales": (
            model_of("x", product, w=table * 9),
            static(per_channel=True, op_types_to_quantize=["MatMul"]),
        ),
        "every_channel": (
            model_of("x", "a = Mul(x, keep) y = MatMul(a, w)", w=steep, keep=np.float32([0] + [1] * 63)),
            lambda *arguments: signed(*arguments, per_channel=True, reduce_range=True),
        ),
        "mask": (masked, static()),
        "moved": (moved, static(op_types_to_quantize=["Pad"])),
        "padded": (padded, static()),
        "clipped": (_products(24), static({"b": 0.3})),
    }


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return Jobs(tmp_path_factory.mktemp("culprits"), _cases())


def kinds(found):
    return [(each["node"], each["kind"]) for each in found["causes"]]


@pytest.mark.parametrize("case", ["channel", "handed_on"])
def test_an_outlier_channel_is_blamed_where_it_is_rounded(jobs, case):
    found = answer("compare", *jobs.dumps(case), status=1)
    assert next(each["snr_db"] for each in found["tensors"] if each["name"] == "a") > 40
    assert kinds(found)[0] == ("n_a", "outlier_output")
    assert jobs.snr(case) < 20 < jobs.snr(case, found["keep_in_float"])


@pytest.mark.parametrize("case", ["saturated", "saturated_operators"])
def test_every_saturating_product_is_named(jobs, case):
    if jobs.snr(case) > 20:
        pytest.skip("This CPU's sums do not saturate")
    found = answer("compare", *jobs.dumps(case), status=1)
    assert set(kinds(found)) >= {(name, "saturation") for name in ("n_a", "n_b", "n_y")}
    assert jobs.snr(case, found["keep_in_float"]) > 20
    assert "reduce_range=True" in run("compare", *jobs.dumps(case), status=1).stdout


def test_a_reduced_range_does_not_saturate(jobs):
    assert jobs.snr("reduced") > 20
    assert "saturation" not in (jobs.dumps("reduced")[1] / "onnxruntime_0" / "weights.json").read_text()


def test_a_recurrent_node_answers_for_its_own_weights(jobs):
    found = answer("compare", *jobs.dumps("recurrent"), status=1)
    assert kinds(found)[0] == ("n_q", "outlier_weight")
    gains = {name: jobs.snr("recurrent", [name]) - jobs.snr("recurrent") for name in ("n_a", "n_p", "n_q")}
    assert gains["n_a"] < 1 and gains["n_p"] < 1
    assert found["culprits"][0]["loss_db"] == pytest.approx(gains["n_q"], abs=6)


def test_weights_with_a_scale_per_channel_are_not_told_to_get_one(jobs):
    assert ("n_a", "outlier_weight") in kinds(answer("compare", *jobs.dumps("one_scale"), status=1))
    found = answer("compare", *jobs.dumps("scales"))
    assert found["culprits"] and ("n_a", "outlier_weight") not in kinds(found)
    assert "despite a scale per channel" in run("compare", *jobs.dumps("every_channel"), status=1).stdout


def test_a_mask_is_named(jobs):
    found = answer("compare", *jobs.dumps("mask"), status=1)
    assert kinds(found)[0] == ("n_b", "mask") and "-3.4e+38" in found["causes"][0]["text"]


def test_nothing_is_promised_behind_clipping(jobs):
    told = run("compare", *jobs.dumps("clipped"), status=1).stdout
    assert "nodes_to_exclude" in told and "for an estimated" not in told


def test_nothing_is_promised_if_fused_kernels_add_noise(jobs, tmp_path):
    assert "for an estimated" in run("compare", *jobs.dumps("channel"), status=1).stdout
    sessions = copies(jobs, "channel", tmp_path)
    tensors = dict(np.load(sessions[1] / "tensors.npz"))
    np.savez(sessions[1] / "rerun.npz", y=tensors["y"])
    np.savez(sessions[1] / "tensors.npz", **tensors | {"y": tensors["y"] + tensors["y"].std() / 2})
    told = run("compare", *sessions, status=1).stdout
    assert "nodes_to_exclude" in told and "for an estimated" not in told


def test_a_culprit_that_looks_good_is_not_said_to_differ(jobs):
    told = run("compare", *jobs.dumps("channel"), "--all", status=1).stdout
    assert re.search(r"^  a +blamed ", told, re.MULTILINE) and re.search(r"^  y +DIFFERS", told, re.MULTILINE)


def test_clipping_is_first_cured_by_calibrating(jobs):
    assert "calibrate again" in run("compare", *jobs.dumps("clipped"), status=1).stdout
    assert "calibrate again" not in run("compare", *jobs.dumps("channel"), status=1).stdout


def test_ops_that_only_move_values_are_not_blamed_for_rounding(jobs):
    found = answer("compare", *jobs.dumps("padded"), status=1)
    assert found["culprits"] and "n_p" not in {each["node"] for each in found["culprits"]}


def test_an_op_that_only_moves_values_says_that_it_answers_for_rounding_its_input(jobs):
    assert ("n_r", "conversion") in kinds(answer("compare", *jobs.dumps("moved"), status=1))
