import numpy as np
import pytest

from tests.support import NGRAPH, answer, error_of, run, write_graph

TENSORS = NGRAPH / "tensors"


def test_the_real_runs_agree():
    found = answer("compare", TENSORS / "tensorflow.npz", TENSORS / "ngraph.npz", "--on", TENSORS)
    assert found["first_divergence"] is None
    assert len(found["tensors"]) == len(np.load(TENSORS / "ngraph.npz").files)


def test_the_planted_fault_is_found():
    found = answer(
        "compare", TENSORS / "tensorflow.npz", TENSORS / "planted_fault.npz", "--on", TENSORS, status=1
    )
    assert found["first_divergence"] == {"node": "body/mul", "cluster": "1"}


def test_graph_order_decides_and_not_the_names(tmp_path):
    graph = write_graph(tmp_path / "g.pbtxt", "a Neg m; m Abs z; z Placeholder")
    np.savez(tmp_path / "a.npz", a=[1.0], m=[2.0], z=[3.0])
    np.savez(tmp_path / "b.npz", **{"a:0": [5.0], "m:0": [6.0], "z:0": [3.0], "extra": [0]})
    found = answer("compare", tmp_path / "a.npz", tmp_path / "b.npz", "--on", graph, status=1)
    assert (found["first_divergence"]["node"], found["only_in_b"]) == ("m", ["extra"])
    run("compare", tmp_path / "a.npz", tmp_path / "b.npz", "--atol", 4)


@pytest.mark.parametrize(
    ("other", "flag"),
    [
        ([1.0, np.nan], "nan"),
        ([1.0, np.inf], "inf"),
        ([0.0, 0.0], "all_zero"),
        ([[1.0, 2.0]], "shape_mismatch"),
        ([1, 2], "dtype_mismatch"),
    ],
)
def test_faults_are_flagged(tmp_path, other, flag):
    np.savez(tmp_path / "a.npz", t=[1.0, 2.0])
    (tmp_path / "b").mkdir()
    np.save(tmp_path / "b/t.npy", other)
    assert answer("compare", tmp_path / "a.npz", tmp_path / "b", status=1)["tensors"][0]["flags"] == [flag]


def test_one_run_gives_statistics(tmp_path):
    np.savez(tmp_path / "a.npz", t=[1.0, 3.0, np.nan])
    assert "min 1  max 3  mean 2; 1 NaN" in run("compare", tmp_path / "a.npz").stdout


def test_objects_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", t=np.array([{}], dtype=object))
    assert "a.npz/t.npy: holds pickled objects" in error_of("compare", tmp_path / "a.npz")


def test_two_single_arrays_pair_whatever_their_names(tmp_path):
    np.save(tmp_path / "ours.npy", [1.0])
    np.save(tmp_path / "theirs.npy", [2.0])
    assert (
        answer("compare", tmp_path / "ours.npy", tmp_path / "theirs.npy", status=1)["tensors"][0][
            "max_abs_error"
        ]
        == 1
    )


def test_raw_bytes_are_said_to_be_unchecked(tmp_path):
    np.savez(tmp_path / "a.npz", t=np.zeros(2, "V2"))
    assert "not checked for NaN" in run("compare", tmp_path / "a.npz").stdout


def test_quantised_tensors_are_compared_by_their_real_values(tmp_path):
    for name in ("float", "int8"):
        (tmp_path / name / "litert_0").mkdir(parents=True)
    np.savez(tmp_path / "float/litert_0/tensors.npz", **{"/a;b": np.float32([3, 4])})
    np.savez(tmp_path / "int8/litert_0/tensors.npz", **{"/a;b": np.int8([7, 10])})
    scales = tmp_path / "int8/litert_0/quantisation.json"
    scales.write_text('{"/a;b": {"scale": [0.5], "zero_point": [1], "axis": 0}}')
    (row,) = answer("compare", tmp_path / "float", tmp_path / "int8")["tensors"]
    assert (row["snr_db"], row["max_error_steps"]) == (pytest.approx(20), 1)
    scales.write_text('{"/a;b": {"scale": 1}}')
    assert "quantisation.json" in error_of("compare", tmp_path / "float", tmp_path / "int8")


def test_a_fault_in_a_fused_node_names_all_its_members(tmp_path):
    dump = NGRAPH.parent / "mxnet"
    tensors = dict(np.load(dump / "layers_fused.npz"))
    tensors["sg_mkldnn_conv_act_1_output"] += 1
    np.savez(tmp_path / "bad.npz", **tensors)
    text = run("compare", dump / "layers_unfused.npz", tmp_path / "bad.npz", "--on", dump, status=1).stdout
    assert "c2_relu (Activation), fused with c2_conv into sg_mkldnn_conv_act_1" in text


def test_rounding_in_a_sum_that_cancels_is_no_divergence(tmp_path):
    values = np.array([30, -25, 20, 0, -1e9, -1e9, -1e9, -1e9, -1e9])
    for name, error in [("a", 0), ("rounded", 4e-5), ("wrong", 1e-2)]:
        np.savez(tmp_path / name, sum=values + error)
    assert answer("compare", tmp_path / "a.npz", tmp_path / "rounded.npz")["first_divergence"] is None
    assert answer("compare", tmp_path / "a.npz", tmp_path / "wrong.npz", status=1)["first_divergence"]
