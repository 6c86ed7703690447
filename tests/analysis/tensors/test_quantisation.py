"""`compare` on models that ONNX Runtime's own tools quantised, recorded by `capture` as a user would."""

import json
import shutil
from functools import partial
from unittest.mock import patch

import numpy as np
import onnx
import onnx.parser
import pytest

from tests.capture.support import capture_script
from tests.support import answer, error_of, run

onnxruntime = pytest.importorskip("onnxruntime")
quantization = pytest.importorskip("onnxruntime.quantization")
RANDOM = np.random.default_rng(0)
FEED = {
    "x": RANDOM.standard_normal((16, 64), np.float32),
    "image": RANDOM.standard_normal((1, 3, 8, 8), np.float32),
    "ids": RANDOM.integers(0, 100, (1, 16)),
}
_TYPES = {"x": "float[16, 64]", "image": "float[1, 3, 8, 8]", "ids": "int64[1, 16]"}
UNSIGNED = {"weight_type": quantization.QuantType.QUInt8}


def weights(*shape, outlier=None):
    values = np.random.default_rng(shape).standard_normal(shape, np.float32) / 5
    values.flat[0] = outlier or values.flat[0]
    return values


def model_of(given, body, result="float[?, ?]", **constants):
    """Each node is named after its result: `n_a` gives `a`."""
    header = f'<ir_version: 8, opset_import: ["" : 17]> g ({_TYPES[given]} {given}) => ({result} y)'
    model = onnx.parser.parse_model(f"{header} {{ {body} }}")
    for node in model.graph.node:
        node.name = f"n_{node.output[0]}"
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(v), k) for k, v in constants.items()
    )
    return model


def dynamic(source, target, excluded=None):
    quantization.quantize_dynamic(source, target, nodes_to_exclude=excluded, **UNSIGNED)


def static(ranges=None, **options):
    def quantise(source, target, excluded=None):
        class Reader(quantization.CalibrationDataReader):
            batches = iter([{each.name: FEED[each.name] for each in onnx.load(source).graph.input}])

            def get_next(self):
                return next(self.batches, None)

        limits = {k: [{"rmin": np.float32([-v]), "rmax": np.float32([v])}] for k, v in (ranges or {}).items()}
        settings = {"activation_type": quantization.QuantType.QUInt8, **UNSIGNED, **options}
        extra = {"TensorQuantOverrides": limits}
        quantization.quantize_static(
            source, target, Reader(), nodes_to_exclude=excluded, extra_options=extra, **settings
        )

    return quantise


def float16(source, target, excluded=None, keep_io_types=True):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.save(
        convert_float_to_float16(onnx.load(source), node_block_list=excluded, keep_io_types=keep_io_types),
        target,
    )


def _cases():
    table, cut = weights(100, 64), {"one": [1], "end": [64], "last": [-1]}
    convolutions = "a = Conv(image, v) b = Relu(a) c = Conv(b, w) d = Relu(c) y = Conv(d, u)"
    filters = {"v": weights(8, 3, 3, 3), "w": weights(8, 8, 3, 3), "u": weights(8, 8, 1, 1)}
    ruined = weights(8, 8, 3, 3)
    # A ReLU hides the channel that has the outliers.
    ruined[0] = -60
    chain = model_of(
        "x",
        "a = MatMul(x, v) b = MatMul(a, w) y = MatMul(b, u)",
        v=weights(64, 48),
        w=weights(48, 32),
        u=weights(32, 8),
    )
    gemm = "a = Gemm(x, w, bias) y = Slice(a, one, end, last)"
    with_outlier = {"w": weights(64, 64, outlier=40), **cut}
    nameless = model_of("x", "a = MatMul(x, w) y = Slice(a, one, end, last)", **with_outlier)
    for node in nameless.graph.node:
        node.name = ""
    mean = "e = Gather(table, ids) m = ReduceMean<axes = [-1]>(e) s = Sub(e, m) p = MatMul(s, w)"
    table = table - table.mean(1, keepdims=True) + np.float32(1e-3)
    images, tokens = "float[?, ?, ?, ?]", "float[?, ?, ?]"
    return {
        "relu": (model_of("image", convolutions, images, **filters), static()),
        "convolution": (model_of("image", convolutions, images, **filters | {"w": ruined}), static()),
        "operators": (
            model_of("image", convolutions, images, **filters | {"w": ruined}),
            static(quant_format=quantization.QuantFormat.QOperator),
        ),
        "mean": (model_of("ids", f"{mean} y = Neg(p)", tokens, table=table, w=weights(64, 64)), dynamic),
        "outlier": (
            model_of("ids", f"{mean} y = Slice(p, one, end, last)", tokens, table=table, **with_outlier),
            dynamic,
        ),
        "gemm": (model_of("x", gemm, bias=weights(64), **with_outlier), dynamic),
        "nameless": (nameless, dynamic),
        "classes": (
            model_of(
                "x",
                "a = MatMul(x, w) b = Slice(a, one, end, last) y = ArgMax<axis = 1>(b)",
                "int64[?, ?]",
                **with_outlier,
            ),
            dynamic,
        ),
        "clipping": (chain, static({"b": 0.3})),
        "coarse_scale": (chain, static({"b": 500}, quant_format=quantization.QuantFormat.QOperator)),
        "detector": (
            model_of(
                "x",
                "a = MatMul(x, w) s = Sigmoid(a) b = Mul(s, size) c = Concat<axis = 1>(b, s) "
                "y = Unsqueeze(c, first)",
                "float[?, ?, ?]",
                first=[0],
                w=weights(64, 12),
                size=np.float32(640),
            ),
            static(),
        ),
        "half": (chain, float16),
        "overflow": (
            model_of("x", "a = MatMul(x, w) y = Mul(a, a)", w=weights(64, 8) * 1000),
            partial(float16, keep_io_types=False),
        ),
        "spared": (
            model_of("x", "a = MatMul(x, w) b = Mul(a, a) y = Neg(b)", w=weights(64, 8) * 1000),
            float16,
        ),
    }


SCRIPT = """
import numpy as np, onnxruntime
for name in NAMES:
    session = onnxruntime.InferenceSession(name)
    (given,) = session.get_inputs()
    value = np.load("feed.npz")[given.name]
    session.run(None, {given.name: value.astype("f2") if "float16" in given.type else value})
"""


class Jobs:
    """All cases are captured in one process, and each session then gets a dump of its own."""

    def __init__(self, folder, cases):
        self._folder, self._cases = folder, cases
        for case, (model, quantise) in self._cases.items():
            onnx.save(model, folder / f"{case}.a.onnx")
            quantise(folder / f"{case}.a.onnx", folder / f"{case}.b.onnx")
        np.savez(folder / "feed.npz", **FEED)
        names = [f"{case}.{side}.onnx" for case in self._cases for side in "ab"]
        done = capture_script(folder, SCRIPT.replace("NAMES", repr(names)), "--tensors")
        assert done.returncode == 0, done.stderr
        for session in (folder / "dump").glob("onnxruntime_*"):
            name = json.loads((session / "session.json").read_text())["name"]
            shutil.copytree(session, folder / name.removesuffix(".onnx") / "onnxruntime_0")
        for case, twin in (("coarse_scale", "clipping"), ("half", "clipping"), ("operators", "convolution")):
            if case in cases and not (folder / f"{case}.a").exists():
                # Equal models are recorded once.
                shutil.copytree(folder / f"{twin}.a", folder / f"{case}.a")

    def dumps(self, case):
        return [self._folder / f"{case}.{side}" for side in "ab"]

    def snr(self, case, excluded=None, part=...):
        """Quantise again, and return the output's signal to noise."""
        source, target = self._folder / f"{case}.a.onnx", self._folder / "again.onnx"
        self._cases[case][1](source, target, excluded)
        sessions = [onnxruntime.InferenceSession(each) for each in (source, target)]
        a, b = (
            each.run(None, {i.name: FEED[i.name] for i in each.get_inputs()})[0][part] for each in sessions
        )
        return 10 * np.log10(np.sum(a**2) / (np.sum((a - b) ** 2) + 1e-20))


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return Jobs(tmp_path_factory.mktemp("quantised"), _cases())


@pytest.mark.parametrize("case", ["relu", "mean", "half"])
def test_good_outputs_raise_no_alarm(jobs, case):
    found = answer("compare", *jobs.dumps(case))
    (output,) = found["outputs"]
    assert (output["name"], output["agrees"]) == ("y", True)
    assert output["snr_db"] == pytest.approx(jobs.snr(case), abs=0.01)
    assert found["first_divergence"] is None and found["culprits"] == []
    assert all(each["agrees"] for each in found["tensors"])
    assert {each["cause"] for each in found["identical"]} <= {"unchanged"}
    told = run("compare", *jobs.dumps(case)).stdout.splitlines()
    assert len(told) == 2 and told[0].startswith("The outputs agree")


@pytest.mark.parametrize(
    ("case", "node", "cause"),
    [
        ("outlier", "n_p", "outlier_weight"),
        ("gemm", "n_a", "outlier_weight"),
        ("convolution", "n_c", "outlier_weight"),
        ("operators", "n_c", "outlier_weight"),
        ("clipping", "n_b", "clipping"),
        ("coarse_scale", "n_b", "coarse_scale"),
    ],
)
def test_a_planted_fault_is_first_and_its_list_cures_it(jobs, case, node, cause):
    found = answer("compare", *jobs.dumps(case), status=1)
    assert found["culprits"][0]["node"] == node
    # A quantised convolution has no result before its ReLU.
    assert found["first_divergence"]["node"] == ("n_d" if case == "operators" else node)
    assert (found["causes"][0]["node"], found["causes"][0]["kind"]) == (node, cause)
    pasted = run("compare", *jobs.dumps(case), status=1).stdout.partition("nodes_to_exclude=")[2]
    assert jobs.snr(case) < 20 < jobs.snr(case, json.loads(pasted))


def test_a_mean_near_zero_is_not_blamed_beside_a_real_fault(jobs):
    found = answer("compare", *jobs.dumps("outlier"), status=1)
    (mean,) = (each for each in found["tensors"] if each["name"] == "m")
    assert mean["snr_db"] < 20 and mean["agrees"]
    (culprit,) = found["culprits"]
    assert 15 < culprit["loss_db"] < jobs.snr("outlier", ["n_p"]) - jobs.snr("outlier") + 1


def test_the_float_model_may_come_second(jobs):
    dumps = jobs.dumps("convolution")
    right, found = (answer("compare", *each, status=1) for each in (dumps, dumps[::-1]))
    for key in ("outputs", "culprits", "keep_in_float", "first_divergence"):
        assert found[key] == right[key]
    assert found["only_in_a"] == right["only_in_b"] != right["only_in_a"]
    assert found["tensors"][-1]["a"] == right["tensors"][-1]["b"] != right["tensors"][-1]["a"]
    assert "The float run was given second" in run("compare", *dumps[::-1], status=1).stdout
    assert "A has NaN or Inf in b." in run("compare", *jobs.dumps("spared")[::-1]).stdout


def test_scores_that_share_a_scale_with_boxes_are_lost_until_the_list_is_used(jobs):
    found = answer("compare", *jobs.dumps("detector"), status=1)
    assert found["outputs"][0]["snr_db"] > 30 and not found["outputs"][0]["agrees"]
    assert [(each["node"], each["kind"]) for each in found["causes"]] == [("n_c", "coarse_scale")]
    assert "12 of 24 channels on axis 2" in run("compare", *jobs.dumps("detector"), status=1).stdout
    scores = np.s_[..., 12:]
    assert jobs.snr("detector", part=scores) < 1 and jobs.snr("detector", found["keep_in_float"], scores) > 30


def test_the_json_has_the_figures_of_the_text(jobs):
    found, told = (each("compare", *jobs.dumps("coarse_scale"), status=1) for each in (answer, run))
    assert set(found["culprits"][0]) == {"node", "op", "loss_db"}
    assert found["shares"][0]["node"] == "n_b" and f"{found['shares'][0]['share']:.0%}  " in told.stdout
    assert f"an estimated {min(found['estimated_snr_db'], 30):.0f} dB" in told.stdout
    assert answer("compare", *jobs.dumps("spared"))["overflows"] == ["b"]


@pytest.mark.parametrize(("case", "is_all"), [("gemm", True), ("coarse_scale", False)])
def test_a_list_that_leaves_no_weights_quantised_says_so(jobs, case, is_all):
    told = run("compare", *jobs.dumps(case), status=1).stdout
    assert ("no weights would stay quantised" in told) == is_all == ("an estimated" not in told)


def test_the_page_does_not_follow_an_alarm_with_an_all_clear(jobs):
    from ngtf_viewer.exporters.page import content

    dumps = jobs.dumps("clipping")
    for other, is_said in zip(dumps, (True, False), strict=True):
        with patch.object(content, "rows_data", wraps=content.rows_data) as rows:
            run("view", dumps[0], "--compare", dumps[0], other, "-o", dumps[0].parent / "page.html")
        assert ("stands out" in str(rows.call_args_list)) == is_said


def test_flipped_classes_are_traced_too(jobs):
    assert answer("compare", *jobs.dumps("classes"), status=1)["culprits"][0]["node"] == "n_a"
    told = run("compare", *jobs.dumps("classes"), status=1).stdout
    assert "99% of integers must be equal" in told and "dB" not in told


def test_float16_overflow_is_named(jobs):
    found = answer("compare", *jobs.dumps("overflow"), status=1)
    assert (found["causes"][0]["node"], found["causes"][0]["kind"]) == ("n_y", "overflow")
    assert 'node_block_list=["n_y"]' in run("compare", *jobs.dumps("overflow"), status=1).stdout


def test_an_overflow_that_spares_the_outputs_is_only_noted(jobs):
    assert "B has NaN or Inf in b." in run("compare", *jobs.dumps("spared")).stdout


def test_nameless_nodes_cannot_be_listed(jobs):
    told = run("compare", *jobs.dumps("nameless"), status=1).stdout
    assert "nameless nodes" in told and "nodes_to_exclude" not in told and "Pass this" not in told


def copies(jobs, case, folder):
    return [shutil.copytree(each, folder / each.name) / "onnxruntime_0" for each in jobs.dumps(case)]


def test_without_the_weights_figures_an_outlier_is_inferred(jobs, tmp_path):
    sessions = copies(jobs, "outlier", tmp_path)
    for each in sessions:
        (each / "weights.json").unlink()
    assert "outlier weight (inferred)" in run("compare", *sessions, status=1).stdout
    (sessions[0] / "weights.json").write_text('{"p": {"step": "x"}}')
    assert "weights.json" in error_of("compare", *sessions)


def test_other_inputs_are_not_blamed_on_a_node(jobs, tmp_path):
    sessions = copies(jobs, "clipping", tmp_path)
    np.savez(sessions[1] / "tensors.npz", **{**np.load(sessions[1] / "tensors.npz"), "x": -FEED["x"]})
    assert "started from different values" in run("compare", *sessions, status=1).stdout
    assert answer("compare", *sessions, status=1)["culprits"] == []


def test_a_loss_that_only_fused_kernels_have_is_not_blamed_on_a_node(jobs, tmp_path):
    sessions = copies(jobs, "mean", tmp_path)
    tensors = dict(np.load(sessions[1] / "tensors.npz"))
    np.savez(sessions[1] / "rerun.npz", y=tensors["y"])
    np.savez(sessions[1] / "tensors.npz", **tensors | {"y": tensors["y"].clip(-0.1, 0.1)})
    assert "the fused kernels lose the rest" in run("compare", *sessions, status=1).stdout
    assert answer("compare", *sessions, status=1)["culprits"] == []


def test_a_product_of_zeros_is_traced_without_its_weights_figures(jobs, tmp_path):
    sessions = copies(jobs, "outlier", tmp_path)
    for each in sessions:
        (each / "weights.json").unlink()
        tensors = dict(np.load(each / "tensors.npz"))
        np.savez(each / "tensors.npz", **tensors | {"s": tensors["s"] * 0})
    assert answer("compare", *sessions, status=1)["culprits"][0]["node"] == "n_p"
