"""Where LiteRT's operators run, by the interpreter's list or a phone's log."""

import json
import shutil

import pytest

from tests.support import SAMPLES, answer, run, truth

pytest.importorskip("ai_edge_litert")

LITERT = SAMPLES / "litert"
LOG = (LITERT / "phone/logcat.txt").read_text()


@pytest.mark.parametrize("name", ["cnn", "cnn_int8"])
def test_partitions_are_the_interpreters(name):
    expected = truth(LITERT / name)
    # Without the model, each operator is named by its op and position.
    (listed,) = answer("report", LITERT / name / "ops_details.json")["graphs"]
    (whole,) = answer("report", LITERT / name)["graphs"]
    for at, members in enumerate(expected["xnnpack_partitions"]):
        named = {f"{expected['ops'][n]}_{n}" for n in members if "QUANTIZE" not in expected["ops"][n]}
        assert named <= set(listed["clusters"][at]["nodes"])
    for found in (listed, whole):
        assert [len(each["nodes"]) for each in found["clusters"]] == list(
            map(len, expected["xnnpack_partitions"])
        )
        assert [each["reasons"] for each in found["splits"]][:2] == [
            {"LOCAL_RESPONSE_NORMALIZATION": 1},
            {"CUMSUM": 1},
        ]


def test_each_interpreter_is_a_graph_and_only_a_run_shows_acceleration(tmp_path):
    for number, name in enumerate(["cnn", "cnn_int8"]):
        folder = shutil.copytree(LITERT / name, tmp_path / f"litert_{number}")
        (folder / "session.json").write_text(json.dumps({"name": name, "delegates": ["X"], "runs": number}))
    found = [(each["id"], each["name"], each["verdict"]) for each in answer("report", tmp_path)["graphs"]]
    assert found == [("0", "cnn", "partly_clustered"), ("1", "cnn_int8", "partly_accelerated")]


def test_another_models_list_is_a_gap(tmp_path):
    shutil.copy(LITERT / "cnn/model.tflite", tmp_path)
    shutil.copy(LITERT / "cnn_int8/ops_details.json", tmp_path)
    assert "lists 15 operators, but the model has 9" in run("report", tmp_path).stdout.splitlines()[0]


def test_what_if_agrees_with_xnnpack(tmp_path):
    from benchmarks.litert_what_if import predicted_and_real

    pairs = [pair for seed in range(6) for pair in predicted_and_real(seed, tmp_path)]
    assert len(pairs) > 20
    assert all(predicted == real for predicted, real in pairs)


def with_log(folder, text):
    shutil.copy(LITERT / "cnn/model.tflite", folder)
    (folder / "logcat.txt").write_text(text)
    return answer("report", folder)["graphs"][0]


def test_the_gpu_takes_the_largest_partition(tmp_path):
    found = with_log(tmp_path, LOG)
    assert [each["nodes"] for each in found["clusters"]] == [["hidden/MatMul", "head/MatMul", "SOFTMAX_8"]]
    refused = {each["name"] for each in found["host"] if each["reason"] == "unsupported_op"}
    assert refused == {"norm1", "running/Cumsum"}


def test_an_old_gpu_delegate_takes_the_first_operators(tmp_path):
    text = (
        "ERROR: Next operations are not supported by GPU delegate:\nCUMSUM: Operation is not supported.\n"
        "First 5 operations will run on the GPU, and the remaining 4 on the CPU.\n"
    )
    (cluster,) = with_log(tmp_path, text)["clusters"]
    assert cluster["nodes"] == ["conv1/Conv2D", "pool1", "norm1", "conv2/Conv2D", "running/Reshape"]


def test_counts_that_the_model_does_not_give_place_nothing(tmp_path):
    found = with_log(tmp_path, LOG.replace("3 operations", "4 operations").replace("ing 6", "ing 5"))
    assert found["coverage"] is None
    assert found["remarks"][0]["text"].startswith("4 of 9 operators")


def test_a_delegate_that_failed_to_start_accelerates_nothing(tmp_path):
    text = LOG + "E tflite  : Restored original execution plan after delegate application failure.\n"
    assert with_log(tmp_path, text)["verdict"] == "not_accelerated"


def test_a_log_alone_lists_the_refused_ops():
    assert "refused CUMSUM: Operation is not supported" in run("report", LITERT / "phone/logcat.txt").stdout
