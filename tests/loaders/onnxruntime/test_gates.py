"""`--expect` and `--require` on sessions that asked only for the CPU."""

import shutil

import pytest

from tests.support import SAMPLES, run

CPU = SAMPLES / "onnxruntime/cpu"


def gate(folder, files, *options, status=0):
    for name in files:
        shutil.copy(CPU / name, folder)
    return run("report", folder, *options, status=status)


@pytest.mark.parametrize("files", [["optimized.onnx"], ["profile.json"], ["model.onnx", "profile.json"]])
def test_expect_counts_the_ops_that_ran(tmp_path, files):
    assert "failed" not in gate(tmp_path, files, "--expect", "FusedGemm=1", "--expect", "MatMul=0").stderr
    failed = gate(tmp_path, files, "--expect", "Gemm=2", status=1)
    assert "--expect Gemm=2: the graph has 1, besides 1 FusedGemm" in failed.stderr


def test_expect_counts_a_lone_models_own_ops(tmp_path):
    assert "failed" not in gate(tmp_path, ["model.onnx"], "--expect", "MatMul=2").stderr


@pytest.mark.parametrize("count", ["MatMul=2", "MatMul=0"])
def test_expect_fails_where_the_fusions_are_not_shown(tmp_path, count):
    for failed in (
        gate(tmp_path, ["model.onnx", "log.txt"], "--expect", count, status=1),
        run("report", SAMPLES / "onnxruntime/openvino/log.txt", "--expect", count, status=1),
    ):
        assert "does not show all the ops that ran" in failed.stderr


@pytest.mark.parametrize("text", ["Gemm", "Gemm=", "=1", "Gemm=-1", "Gemm=1.5"])
def test_expect_needs_an_op_and_a_number(text):
    failed = run("report", CPU, "--expect", text, status=2)
    assert "as in Attention=12" in failed.stderr


def test_require_asks_of_a_cpu_session_that_the_op_ran(tmp_path):
    assert "failed" not in run("report", CPU, "--require", "FusedGemm", "--require", "stem").stderr
    assert "--require" in run("report", CPU, "--require", "Attention", status=1).stderr
    assert "--require" in gate(tmp_path, ["model.onnx"], "--require", "Conv", status=1).stderr
