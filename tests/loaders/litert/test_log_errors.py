"""Failed runs, exceptions and fallbacks in a delegate's log, and what a partial log proves."""

import pytest

from tests.loaders.litert.support import write_model
from tests.loaders.litert.test_logs import (
    CNN,
    CONV,
    COUNTS,
    GPU,
    HEADING,
    LRN,
    NNAPI_ROWS,
    REPLACING,
    RESTORED,
    WHOLE,
    benchmark,
    dump,
    first_line,
    graph,
    placed,
)
from tests.support import answer, run

CREATED = "INFO: Created TensorFlow Lite delegate for GPU."
ALL = [CREATED, REPLACING.format(9, 9, "TfLiteGpuDelegateV2", 1, WHOLE)]
FALLBACK = ["Can not open OpenCL library on this device - no file", "Falling back to OpenGL"]
NOT_RUN = "Node number 9 (TfLiteGpuDelegateV2) failed to invoke."
NOT_PREPARED = ["ERROR: kernels/conv.cc:1 bad bias", "ERROR: Node number 3 (CONV_2D) failed to prepare."]


def crash(heading, lines, has_prefixes=False):
    """Android Studio gives only a message's first line a prefix."""
    first = "05-13 15:32:40.818 14465-14526/com.app E/AndroidRuntime: "
    lines = [f"java.lang.IllegalArgumentException: Internal error: {heading}: {lines[0]}", *lines[1:]]
    rest = [(first if has_prefixes else "    ") + each for each in [*lines, "\tat org.tensorflow.lite.X.y()"]]
    return [f"{first}FATAL EXCEPTION: main", *rest]


def failure(folder):
    return answer("report", folder)["failure"]


def remarks(folder):
    return [each["text"] for each in graph(folder)["remarks"]]


@pytest.mark.parametrize(
    "ending",
    [
        ["ERROR: no memory", f"ERROR: {NOT_RUN}"],
        ["E/tflite: no memory", "E/Camera: no lens", f"E/tflite: {NOT_RUN}"],
        ["TensorFlow Lite Error: no memory", f"TensorFlow Lite Error: {NOT_RUN}"],
        ["2025-05-13 15:32:40.818 14465-14526 tflite   com.app   E  no memory", NOT_RUN],
        [f"RuntimeError: no memory{NOT_RUN}"],
        ["ERROR: no memory", NOT_RUN, "INFO: count=4 first=9 curr=9 min=9", "ERROR: later", NOT_RUN],
        crash("Failed to run on the given Interpreter", [*FALLBACK, "no memory", NOT_RUN]),
        crash("Failed to run on the given Interpreter", [*FALLBACK, "no memory", NOT_RUN], True),
    ],
)
@pytest.mark.parametrize("model", [CNN, None])
def test_a_log_that_ends_in_a_nodes_error_is_a_failed_run(tmp_path, ending, model):
    found = failure(dump(tmp_path, [*ALL, *ending], model))
    assert found["message"] == "Node 9 (TfLiteGpuDelegateV2) failed to invoke: no memory"
    assert found["cluster"] == (model and "0")
    assert "the run failed" in run("report", tmp_path, "--min-coverage", 0, status=1).stderr


def test_the_operator_that_failed_is_named(tmp_path):
    assert first_line(dump(tmp_path, NOT_PREPARED)) == "The run failed at node conv2/Conv2D."


def test_an_error_in_a_body_is_at_the_operator_that_calls_it(tmp_path):
    model = write_model(tmp_path / "m", [("TANH", [0]), ("STABLEHLO_COMPOSITE", [1])], [("TANH", [0])])
    lines = [f"ERROR: Node number {e} failed to invoke." for e in ("0 (TANH)", "1 (STABLEHLO_COMPOSITE)")]
    assert failure(dump(tmp_path, lines, model))["node"] == "STABLEHLO_COMPOSITE_1"


def test_an_error_that_the_program_outlived_is_only_told(tmp_path):
    assert failure(dump(tmp_path, [*NOT_PREPARED, *ALL])) is None
    assert any("bad bias" in each for each in remarks(tmp_path))


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ([*NOT_PREPARED, RESTORED], "did not load: Node 3 (CONV_2D) failed to prepare: kernels/conv.cc:1"),
        (["ERROR: no DSP", NOT_RUN.replace("invoke", "prepare"), RESTORED], "did not load: no DSP"),
        (["ERROR: hot", NOT_RUN, "INFO: Created TensorFlow Lite XNNPACK delegate"], "failed in a run: hot"),
    ],
)
def test_a_run_that_went_on_without_its_delegate_lost_only_that(tmp_path, lines, said):
    assert first_line(dump(tmp_path, [*ALL, *lines])).startswith(f"GPU was asked for and {said}")
    assert failure(tmp_path) is None


@pytest.mark.parametrize(
    ("error", "cause"),
    [("no EGL", "no EGL"), ("OpenGL-based API disabled", f"{FALLBACK[0]}; OpenGL-based API disabled")],
)
def test_opencl_is_the_cause_only_if_there_is_no_opengl(tmp_path, error, cause):
    lines = [*FALLBACK, f"TfLiteGpuDelegate Init: {error}"]
    lines += ["TfLiteGpuDelegate Prepare: delegate is not initialized"]
    dump(tmp_path, crash("Failed to apply delegate", lines), None)
    assert run("report", tmp_path).stdout.splitlines()[1] == f"  The delegate could not be applied: {cause}"
    assert failure(tmp_path)["message"].endswith(f"applied: {cause}")


@pytest.mark.parametrize("model", [CNN, None])
def test_a_gpu_log_without_counts_tells_the_fallback(tmp_path, model):
    lines = [CREATED, *(f"ERROR: {each}" for each in FALLBACK), "INFO: Created 1 GPU delegate kernels."]
    assert first_line(dump(tmp_path, lines, model)).startswith("GPU took part or all of the graph, in 1 part")
    assert f"GPU fell back from OpenCL to OpenGL: {FALLBACK[0]}" in remarks(tmp_path)
    run("report", tmp_path, "--min-coverage", 1, status=1)


def test_a_log_that_only_creates_a_delegate_is_read(tmp_path):
    assert remarks(dump(tmp_path, [CREATED], None)) == ["the GPU delegate was created"]


@pytest.mark.parametrize(
    "before",
    [[], [REPLACING.format(6, 9, "TfLiteGpuDelegateV2", 2, WHOLE)], ["Created 1 GPU delegate kernels."]],
)
@pytest.mark.parametrize("repeats", [1, 2])
def test_an_exception_is_about_the_interpreter_before_it(tmp_path, before, repeats):
    thrown = crash("Failed to apply delegate", [HEADING.removeprefix("ERROR: "), *GPU[1:], "too late"])
    said = remarks(dump(tmp_path, [CREATED, *before, *thrown * repeats], None))
    assert said[0].startswith("6 of 9 operators") and said[1].startswith(f"GPU refused {LRN}")
    assert run("report", tmp_path).stdout.startswith(
        "The run failed.\n  The delegate could not be applied: too late"
    )


def test_a_refusal_without_words_is_kept(tmp_path):
    lines = [HEADING, f"{LRN}: ", COUNTS.format(6, 3)]
    assert f"GPU refused {LRN}: no reason given" in remarks(dump(tmp_path, lines, None))
    assert "refused with no reason given: 1 LOCAL" in run("report", dump(tmp_path, lines), "--all").stdout


def test_the_old_gpu_delegate_stops_at_the_first_refusal(tmp_path):
    lines = [*GPU[:2], "First 2 operations will run on the GPU, and the remaining 7 on the CPU."]
    found, text = graph(dump(tmp_path, lines)), run("report", tmp_path, "--all")
    assert placed(found) == [("GPU", ["conv1/Conv2D", "pool1"])]
    assert {each["name"]: each["reason"] for each in found["host"]}["head/MatMul"] == "cluster_dropped"
    assert [LRN in each["text"] for each in answer("report", tmp_path)["advice"]] == [True]
    assert "What if" not in text.stdout and text.stderr == ""


def test_a_table_alone_shows_the_partitions_and_the_host(tmp_path):
    assert "in 3 partitions. 2 operators ran outside" in first_line(
        dump(tmp_path, benchmark(NNAPI_ROWS), None)
    )
    run("report", tmp_path, "--max-clusters", 3)
    for gate, said in {
        ("--max-clusters", 2): "the number of clusters is 3",
        ("--require", "CUMSUM"): "1 op on the host",
        ("--require", "CONV_2D"): "unknown",
    }.items():
        assert said in run("report", tmp_path, *gate, status=1).stderr


def test_xnnpacks_kernels_do_not_show_its_partitions(tmp_path):
    dump(tmp_path, benchmark([(CONV, 1, 2, f"Delegate/{CONV}:0")]), None)
    assert first_line(tmp_path).startswith("XNNPACK took every node")
    assert "does not show the number" in run("report", tmp_path, "--max-clusters", 9, status=1).stderr


def test_a_printed_exception_may_have_its_cause_on_an_earlier_line(tmp_path):
    lines = [
        "Encountered unresolved custom op: Mine.",
        "See instructions: x Node number 2 (Mine) failed to prepare.",
    ]
    assert failure(dump(tmp_path, lines, None))["message"].endswith("unresolved custom op: Mine")


@pytest.mark.parametrize("place", range(3))
def test_a_printed_error_is_read_wherever_the_other_stream_cuts_in(tmp_path, place):
    lines = [
        "Encountered unresolved custom op: Mine.",
        "See instructions: https://www.tensorflow.org/lite/guide/ops_custom "
        "Node number 0 (Mine) failed to prepare.",
    ]
    lines.insert(place, "INFO: Created TensorFlow Lite XNNPACK delegate for CPU.")
    assert "unresolved custom op: Mine" in answer("report", dump(tmp_path, lines, None))["failure"]["message"]
