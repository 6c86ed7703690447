"""A provider that was asked for and did not load leads the report, and fails every gate."""

import json
import sys

import pytest

from tests.loaders.onnxruntime.logs import BEGUN, DONE, OPS, all_on, dump_of, text_of, write_model
from tests.support import answer, run

STATUS = "/src/provider_bridge_ort.cc:2059 Provider& ProviderLibrary::Get() [ONNXRuntimeError] : 1 : FAIL : "
DLL = r'"C:\Program Files\app\onnxruntime_providers_cuda.dll"'
NO_CUDA = (
    "W",
    "onnxruntime_pybind_state.cc",
    "Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*. Please",
)
STARS = "*************** EP Error ***************"


def error(words):
    return ("E", "provider_bridge_ort.cc", STATUS + words)


def no_library(provider, cause):
    return error(f"Failed to load library /lib/libonnxruntime_providers_{provider}.so with error: {cause}")


def missing(provider, library):
    return no_library(provider, f"{library}: cannot open shared object file: No such file or directory")


def fallback(*left):
    return f"Falling back to {[f'{each}ExecutionProvider' for each in left]} and retrying."


TENSORRT_FALLS_BACK = [
    STARS,
    "EP Error /src/onnxruntime_pybind_state.cc:729 void F(Options&) Please install TensorRT libraries.",
    " when using [('TensorrtExecutionProvider', {'a': 1}), 'CUDAExecutionProvider']",
    fallback("CUDA", "CPU"),
]


@pytest.mark.parametrize(
    ("entries", "provider", "library", "words"),
    [
        ([missing("cuda", "libcudnn.so.9"), NO_CUDA], "CUDA", "libcudnn.so.9", "libcudnn.so.9 is missing"),
        ([missing("rocm", "libhipblas.so.2")], "ROCM", "libhipblas.so.2", "is missing"),
        ([missing("shared", "libdl.so.2"), NO_CUDA], "CUDA", "libdl.so.2", "is missing"),
        ([no_library("cuda", "undefined symbol: cudnnX"), NO_CUDA], "CUDA", None, "undefined symbol: cudnnX"),
        ([NO_CUDA], "CUDA", None, "Require cuDNN 9.* and CUDA 12.*"),
        (
            [error(f'LoadLibrary failed with error 126 "" when trying to load {DLL}'), NO_CUDA],
            *("CUDA", "onnxruntime_providers_cuda.dll", "or a library that it needs is missing"),
        ),
        (
            [
                error(
                    f'Error loading {DLL} which depends on "cublasLt64_12.dll" which is missing. (Error 126)'
                )
            ],
            *("CUDA", "cublasLt64_12.dll", "cublasLt64_12.dll is missing"),
        ),
        (
            ["UserWarning: Specified provider 'DmlExecutionProvider' is not in available provider names"],
            *("Dml", None, "this build of ONNX Runtime does not have it"),
        ),
        (TENSORRT_FALLS_BACK, "Tensorrt", None, ": Please install TensorRT libraries"),
        (
            [missing("tensorrt", "libnvinfer.so.10"), *TENSORRT_FALLS_BACK],
            "Tensorrt",
            "libnvinfer.so.10",
            "is missing",
        ),
        (["EP Error using ['CUDAExecutionProvider']", fallback("CPU")], "CUDA", None, "did not load"),
        (
            ["EP Error CUDA failure 35: old driver when using ('CUDAExecutionProvider',)", fallback("CPU")],
            *("CUDA", None, "did not load: CUDA failure 35: old driver"),
        ),
        (
            [
                "EP Error: no engine using ['TensorrtExecutionProvider', 'CPUExecutionProvider']",
                fallback("CPU"),
            ],
            *("Tensorrt", None, "failed in a run: no engine"),
        ),
        (
            [
                (
                    "E",
                    "qnn.cc",
                    'QNN SetupBackend failed error: dlopen failed: library "libQnnHtp.so" not found',
                )
            ],
            *("QNN", "libQnnHtp.so", "is missing"),
        ),
    ],
)
@pytest.mark.parametrize("names", [tuple(OPS), None])
def test_each_form_names_the_provider_and_its_cause(tmp_path, entries, provider, library, words, names):
    report = answer("report", dump_of(tmp_path, *entries, names=names))
    (found,) = report["not_loaded"]
    assert (found["provider"], found["library"]) == (f"{provider}ExecutionProvider", library)
    assert words in found["message"]
    assert not report["warnings"] and not report["incomplete"] and report["graphs"][0]["coverage"] is None


def test_it_is_the_first_line_and_the_reason_of_every_node(tmp_path):
    dump_of(tmp_path, missing("cuda", "libcudnn.so.9"), NO_CUDA, BEGUN, all_on("CPU"), DONE)
    assert run("report", tmp_path).stdout.splitlines()[:2] == [
        "CUDAExecutionProvider was asked for and did not load: libcudnn.so.9 is missing.",
        "Nothing was accelerated: 0 of 5 compute ops.",
    ]
    assert answer("why", tmp_path, "mid/Det")["nodes"][0]["reason"] == "not_loaded"
    assert not answer("report", tmp_path)["advice"]


@pytest.mark.parametrize(
    "gate", [("--min-coverage", "0"), ("--max-clusters", "9"), ("--require", "Det"), ("--expect", "Det=1")]
)
def test_it_fails_every_gate_though_another_provider_has_all_nodes(tmp_path, gate):
    dump_of(tmp_path, BEGUN, *TENSORRT_FALLS_BACK, BEGUN, all_on("CUDA"), DONE)
    done = run("report", tmp_path, *gate, status=1)
    assert "failed: TensorrtExecutionProvider was asked for" in done.stdout + done.stderr


def test_standard_output_may_come_late_or_in_its_own_file(tmp_path):
    dump_of(
        tmp_path, missing("tensorrt", "libnvinfer.so.10"), BEGUN, all_on("CUDA"), DONE, *TENSORRT_FALLS_BACK
    )
    (tmp_path / "stdout.txt").write_text(text_of(*TENSORRT_FALLS_BACK))
    report = answer("report", tmp_path)
    assert [each["library"] for each in report["not_loaded"]] == ["libnvinfer.so.10"]
    assert [each["coverage"]["accelerated"] for each in report["graphs"]] == [5]


def test_a_library_of_custom_ops_is_no_provider(tmp_path):
    words = "Failed to load library libmine.so with error: libmine.so: cannot open shared object file"
    report = answer("report", dump_of(tmp_path, error(words), BEGUN, all_on("CPU"), DONE))
    assert not report["not_loaded"] and "libmine.so" in report["warnings"][0]


def test_an_earlier_capture_has_it_only_in_the_runs_log(tmp_path):
    (folder := tmp_path / "onnxruntime_0").mkdir()
    dump_of(folder, BEGUN, all_on("CPU"), DONE)
    (folder / "session.json").write_text(
        json.dumps({"name": "m.onnx", "providers": ["CPUExecutionProvider"]})
    )
    assert not answer("report", tmp_path)["not_loaded"]
    (tmp_path / "log.txt").write_text(text_of(missing("cuda", "libcudnn.so.9"), NO_CUDA))
    assert "libcudnn.so.9" in run("report", tmp_path).stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("providers", "provider", "words"),
    [
        ("[('CUDAExecutionProvider', {'use_tf32': 0}), 'CPUExecutionProvider']", "CUDA", "does not have it"),
        # The runtime raises for these options, and Python then makes the session again.
        ("['CUDAExecutionProvider'], provider_options=[{}, {}]", "CUDA", "does not have it"),
    ],
)
def test_capture_compares_what_was_asked_for_with_what_the_session_has(tmp_path, providers, provider, words):
    write_model(model := tmp_path / "m.onnx")
    session = f"onnxruntime.InferenceSession({str(model)!r}, providers={providers})\n"
    # With no warning and no output, only the hook can know.
    script = f"import onnxruntime, io, sys\nsys.stdout = io.StringIO()\n{session * 2}"
    run("capture", "-o", tmp_path / "dump", "--", sys.executable, "-W", "ignore", "-c", script)
    report = answer("report", tmp_path / "dump")
    (found,) = report["not_loaded"]
    assert found["provider"] == f"{provider}ExecutionProvider" and words in found["message"]
    assert [each["verdict"] for each in report["graphs"]] == ["not_accelerated"] and not report["warnings"]


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (
            [
                ("E", "provider_bridge_ort.cc", "Failed to load library, error code: 126"),
                "OrtSessionOptionsAppendExecutionProvider_Cuda: Failed to load shared library",
            ],
            "its DLL or a library that it needs is missing (error 126)",
        ),
        (["CUDA execution provider is not enabled in this build.", NO_CUDA], "does not have it"),
        (
            ["ERROR ort::ep: An error when attempting to register `CUDAExecutionProvider`: no driver"],
            "no driver",
        ),
    ],
)
def test_the_forms_of_other_languages(tmp_path, entries, words):
    (found,) = answer("report", dump_of(tmp_path, *entries, names=None))["not_loaded"]
    assert found["provider"] == "CUDAExecutionProvider" and found["message"].endswith(words)


@pytest.mark.parametrize(
    ("words", "of_tensorrt", "of_cuda"),
    [
        ("Please install TensorRT", "load: Please install TensorRT", "dropped it when TensorRT failed"),
        ("CUDA failure 35", "dropped it when CUDA failed", "load: CUDA failure 35"),
        ("No memory", "dropped it after an error: No memory", "dropped it after an error: No memory"),
    ],
)
def test_a_provider_that_was_dropped_with_another_does_not_get_its_cause(
    tmp_path, words, of_tensorrt, of_cuda
):
    asked = ["TensorrtExecutionProvider", "CUDAExecutionProvider"]
    dump_of(tmp_path, f"EP Error {words} when using {asked}", fallback("CPU"))
    tensorrt, cuda = (each["message"] for each in answer("report", tmp_path)["not_loaded"])
    assert tensorrt.endswith(of_tensorrt) and cuda.endswith(of_cuda)
