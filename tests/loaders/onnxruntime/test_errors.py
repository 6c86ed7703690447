"""An error that the program did not get over is a failed run. Any other is quoted."""

import sys

import onnx
import onnx.parser
import pytest

from tests.loaders.onnxruntime.logs import BEGUN, DONE, all_on, dump_of, summary, text_of
from tests.support import answer, run

DET = "Non-zero status code returned while running Det node. Name:'/mid/Det' Status Message: "
RUN = DET + "not square"
LOGGED = ("E", "sequential_executor.cc", RUN)
PRINTED = f"[ONNXRuntimeError] : 11 : EP_FAIL : {RUN}"
START = "Exception during initialization: "
GCC = (
    "/src/call.cc:12 std::conditional_t<T, void, ns::Status> ns::Call(E, const char*) [with E = int; T = 1] "
)
ON_CUDA = [BEGUN, all_on("CUDA"), DONE]
RETRY = [
    f"EP Error: {PRINTED} using ['TensorrtExecutionProvider', 'CUDAExecutionProvider']",
    "Falling back to ['CUDAExecutionProvider', 'CPUExecutionProvider'] and retrying.",
]
AT_NODE = {
    "logged": [LOGGED],
    "logged and printed": [LOGGED, f"oops: {PRINTED}", "done"],
    "traceback": [
        *(LOGGED, "Traceback (most recent call last):", '  File "app.py", line 3, in <module>'),
        f"onnxruntime.capi.onnxruntime_pybind11_state.EPFail: {PRINTED}",
    ],
    "gcc": [
        "terminate called after throwing an instance of 'Ort::Exception'",
        f"  what():  {RUN}",
        "Aborted",
    ],
    "clang": [f"libc++abi: terminating due to uncaught exception of type Ort::Exception: {RUN}"],
    "c#": [f"Unhandled exception. Microsoft.ML.OnnxRuntime.OnnxRuntimeException: [ErrorCode:Fail] {RUN}"],
    "java": [
        f"W/System.err: ai.onnxruntime.OrtException: Error code - ORT_FAIL - message: {RUN}",
        "\tat a.B",
    ],
    "javascript": ["Error: failed to call OrtRun(). ERROR_CODE: 1, ERROR_MESSAGE:", RUN],
    "swift": [f'Error Domain=onnxruntime Code=1 "{RUN}" UserInfo={{}}'],
    "rust": [f'called `Result::unwrap()` on an `Err` value: Error {{ code: GenericFailure, msg: "{RUN}" }}'],
    "rust's logger": [f"2026-01-05T10:00:00Z ERROR ort::logging: {RUN}"],
    "two lines": [("E", "sequential_executor.cc", DET), "not square ; GPU=0 ; hostname=mine"],
    "subgraph": [f"Non-zero status code returned while running If node. Name:'if' Status Message: {RUN}"],
}


@pytest.mark.parametrize("entries", AT_NODE.values(), ids=list(AT_NODE))
def test_a_failed_run_leads_with_its_node_and_cause(tmp_path, entries):
    done = run("report", dump_of(tmp_path, *ON_CUDA, *entries), "--min-coverage", "0", status=1)
    first, second = done.stdout.splitlines()[:2]
    assert first.startswith("The run failed at node mid/Det") and second == "  Det failed: not square"
    assert "warning" not in done.stderr


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("no model: [ONNXRuntimeError] : 1 : FAIL : Cannot compile.", "Cannot compile"),
        ("FAIL : builder.cc:7 AddOutput No shape", "No shape"),
        (("E", "inference_session.cc", START + GCC * 2 + "no memory ; GPU=0 ; x"), START + "no memory"),
        (
            ("E", "inference_session.cc", START + r"D:\a\b.h:1 A::Get Is() was false."),
            START + "Is() was false",
        ),
        (
            rf"[ErrorCode:RuntimeException] {START}b.cpp(2)\c.dll!7: (caller: 7) Exception(3) tid(a) Bad",
            START + "Bad",
        ),
        (("E", "qnn_model.cc", "Failed to finalize QNN graph."), "Failed to finalize QNN graph"),
    ],
)
@pytest.mark.parametrize("before", [[], [BEGUN, all_on("CoreML")], [summary("CoreML", "CoreML")]])
def test_a_session_that_could_not_be_made(tmp_path, before, entry, cause):
    (log := tmp_path / "crash.txt").write_text(text_of(*before, entry))
    report = answer("report", log)
    assert (report["verdict"], report["failure"]["message"]) == ("failed", cause)
    assert not report["incomplete"] and not report["warnings"]


@pytest.mark.parametrize(
    "entries",
    [
        [*ON_CUDA, LOGGED, *ON_CUDA],
        [*ON_CUDA, LOGGED, *ON_CUDA, f"flushed at exit: {PRINTED}"],
        [*ON_CUDA, ("W", "constant_folding.cc", f"Could not fold: {PRINTED}")],
        # The session that failed is not judged.
        [BEGUN, all_on("CPU"), PRINTED, *ON_CUDA],
    ],
)
def test_an_error_that_the_program_got_over_is_quoted_once(tmp_path, entries):
    report = answer("report", dump_of(tmp_path, *entries, names=None))
    assert not report["failure"] and not report["incomplete"]
    assert report["warnings"] == ['log.txt has an error: "Det failed: not square"']
    assert len(report["graphs"]) == entries.count(DONE)


@pytest.mark.parametrize("count", [1, 2])
def test_pythons_fallback_gets_over_one_error_wherever_it_is_printed(tmp_path, count):
    dump_of(tmp_path, *[LOGGED] * count)
    (tmp_path / "stdout.txt").write_text(text_of(*RETRY))
    report = answer("report", tmp_path)
    assert bool(report["failure"]) == (count == 2)
    assert report["not_loaded"][0]["message"].endswith("failed in a run: Det failed: not square")


def test_another_error_ends_the_run_and_the_runtimes_is_quoted(tmp_path):
    ending = ["Traceback (most recent call last):", '  File "app.py", line 3, in <module>', "KeyError: 1"]
    report = answer("report", dump_of(tmp_path, *ON_CUDA, LOGGED, *ending))
    assert report["failure"]["message"] == "KeyError: 1" and "not square" in report["warnings"][0]


def test_notes_beside_the_log_fail_nothing(tmp_path):
    (dump_of(tmp_path, *ON_CUDA) / "notes.txt").write_text(f"Yesterday: {PRINTED}\n")
    assert not answer("report", tmp_path)["failure"]


SCRIPT = """
import onnxruntime, numpy
options = onnxruntime.SessionOptions()
options.log_severity_level = 4
session = onnxruntime.InferenceSession({model!r}, options)
for index in {indices}:
    try:
        session.run(None, {{"x": numpy.ones(3, "f"), "i": numpy.array([index])}})
    except Exception:
        pass
"""


@pytest.mark.parametrize(("indices", "status"), [([9, 9], 1), ([9, 0], 0)])
def test_capture_knows_the_runs_that_raised_though_nothing_is_logged(tmp_path, indices, status):
    text = '<ir_version: 8, opset_import: ["" : 17]> g (float[3] x, int64[1] i) => (float[1] y) '
    model = onnx.parser.parse_model(text + "{ y = Gather(x, i) }")
    model.graph.node[0].name = "pick"
    onnx.save(model, path := tmp_path / "m.onnx")
    script = SCRIPT.format(model=str(path), indices=indices)
    run("capture", "-o", tmp_path / "dump", "--", sys.executable, "-c", script)
    done = run("report", tmp_path / "dump", "--expect", "Gather=1", status=status)
    assert done.stdout.startswith("The run failed at node pick") == bool(status)
    assert (done.stdout + done.stderr).count("idx=9") == 1


def test_capture_fails_a_last_session_that_could_not_be_made(tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17, "my" : 1]> g (float[3] x) => (float[3] y) { y = my.Op(x) }'
    )
    onnx.save(model, path := tmp_path / "m.onnx")
    script = f"import onnxruntime as o\ntry: o.InferenceSession({str(path)!r})\nexcept Exception: pass"
    run("capture", "-o", tmp_path / "dump", "--", sys.executable, "-c", script)
    done = run("report", tmp_path / "dump", "--expect", "Op=1", status=1)
    assert done.stdout.startswith("The run failed") and "my:Op" in done.stdout
