"""A gate passes only if a dump's files are all those of one run, which ended well."""

import json
import os
import shutil
import subprocess
import sys

import onnx
import pytest

from tests.capture.support import capture_script
from tests.support import HLO, SAMPLES, answer, error_of, run

ORT, LITERT = SAMPLES / "onnxruntime", SAMPLES / "litert"


def failed_gate(dump):
    return run("report", dump, "--max-clusters", 99, status=1).stderr


@pytest.mark.parametrize("other", ["profile.json", "truth.json"])
def test_a_cpu_log_is_not_joined_with_another_runs_files(tmp_path, other):
    for path in (ORT / "cpu/log.txt", ORT / "cpu/model.onnx", ORT / "openvino" / other):
        shutil.copy(path, tmp_path)
    assert f"log.txt and {other} differ on the providers" in failed_gate(tmp_path)
    assert answer("report", tmp_path)["graphs"][0]["clusters"] == []


@pytest.mark.parametrize(
    ("sample", "kept"), [("openvino", "profile.json"), ("openvino", "truth.json"), ("cpu", "optimized.onnx")]
)
def test_a_model_that_has_grown_since_the_run(tmp_path, sample, kept):
    model = onnx.load(ORT / sample / "model.onnx")
    (output,) = model.graph.output
    for n in range(5):
        model.graph.node.append(onnx.helper.make_node("Erf", [output.name], [f"e{n}"], f"/new/Erf{n}"))
        output.name = f"e{n}"
    onnx.save(model, tmp_path / "model.onnx")
    for name in ("log.txt", kept):
        shutil.copy(ORT / sample / name, tmp_path)
    assert "model.onnx differ on" in failed_gate(tmp_path)


def test_a_model_whose_op_has_changed_since_the_run(copy_of):
    model = onnx.load((dump := copy_of(ORT / "openvino")) / "model.onnx")
    next(node for node in model.graph.node if node.name == "/stem/Relu").op_type = "Elu"
    onnx.save(model, dump / "model.onnx")
    assert "/stem/Relu: Relu against Elu" in failed_gate(dump)


def test_a_map_does_not_undo_a_fallback(tmp_path):
    run("map", SAMPLES / "openvino", tmp_path / "map.pkl")
    own, mapped = (
        answer("report", SAMPLES / "openvino", *more) for more in ([], ["-c", tmp_path / "map.pkl"])
    )
    assert mapped["graphs"][0]["coverage"] == own["graphs"][0]["coverage"]


def test_a_subfolder_of_a_failed_capture(tmp_path):
    capture_script(
        tmp_path, f"import onnxruntime\nonnxruntime.InferenceSession('{ORT}/cpu/model.onnx')\nexit(3)"
    )
    assert "the run failed" in failed_gate(tmp_path / "dump/onnxruntime_0")


@pytest.mark.parametrize(("goes_on", "verdict"), [(True, "partly_accelerated"), (False, "failed")])
def test_an_exception_that_was_logged_at_the_top_level(copy_of, goes_on, verdict):
    script = "import logging\ntry: 1 / 0\nexcept Exception: logging.exception('bad request')\n"
    with (copy_of(ORT / "openvino") / "log.txt").open("a") as log:
        subprocess.run([sys.executable, "-c", script + "logging.warning('served')" * goes_on], stderr=log)
    assert answer("report", os.path.dirname(log.name))["verdict"] == verdict


def test_require_takes_an_operator_of_the_compiled_model():
    run("report", LITERT / "cnn", "--require", "CONV_2D")
    assert "1 op on the host" in run("report", LITERT / "cnn", "--require", "CUMSUM", status=1).stderr


def test_a_session_that_was_never_initialised(copy_of):
    log = copy_of(ORT / "openvino") / "log.txt"
    log.write_text(log.read_text().partition("Session successfully")[0])
    assert "stops before the session is initialised" in failed_gate(log.parent)


CRASH = """05-13 15:32:41.000 {0} {0} E AndroidRuntime: FATAL EXCEPTION: main
05-13 15:32:41.000 {0} {0} E AndroidRuntime: java.lang.IllegalStateException: no camera
"""
NOT_APPLIED = (
    "05-13 15:32:41.000 14465 14526 W System.err: Internal error: Failed to apply delegate: immutable\n"
)


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        (CRASH.format(14465), "failed"),
        ("05-13 15:32:41.000 14465 14526 F libc    : Fatal signal 11 (SIGSEGV), code 1\n", "failed"),
        (CRASH.format(999), "partly_clustered"),
        (CRASH.format(14465) + (LITERT / "phone/logcat.txt").read_text(), "partly_clustered"),
        (NOT_APPLIED, "not_accelerated"),
    ],
    ids=["the app", "native code", "another app", "an earlier start", "a caught error"],
)
def test_a_crash_in_a_phones_log(copy_of, ending, verdict):
    with (copy_of(LITERT / "phone") / "logcat.txt").open("a") as log:
        log.write(ending)
    assert answer("report", os.path.dirname(log.name))["verdict"] == verdict


def test_an_interpreters_list_does_not_speak_for_another_signature(tmp_path):
    shutil.copy(LITERT / "control_flow/model.tflite", tmp_path)
    script = """import json
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter("model.tflite")
with open("ops_details.json", "w") as file:
    json.dump(interpreter._get_ops_details(), file, default=lambda x: 0 if type(x) is type else x.tolist())"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert "does not show whether signature" in run("report", tmp_path, "--min-coverage", 0, status=1).stderr


def test_each_signature_that_ran_is_a_graph(tmp_path, tf):
    module, spec = tf.Module(), tf.TensorSpec([1, 4])
    bodies = {
        "a": lambda x: tf.sigmoid(tf.tanh(x)),
        "b": lambda x: tf.cumsum(x, 1),
        "c": lambda x: tf.cumsum(tf.abs(x), 1),
    }
    signatures = {name: tf.function(body).get_concrete_function(spec) for name, body in bodies.items()}
    tf.saved_model.save(module, tmp_path / "saved", signatures)
    (tmp_path / "m.tflite").write_bytes(
        tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved")).convert()
    )
    script = """import numpy
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter("m.tflite")
for name in "bc": interpreter.get_signature_runner(name)(x=numpy.ones((1, 4), "f"))"""
    capture_script(tmp_path, script)
    graphs = answer("report", tmp_path / "dump", "--min-coverage", 100, status=1)["graphs"]
    # XNNPACK takes ABS, and not CUMSUM.
    assert [(each["signature"], each["coverage"]["percent"]) for each in graphs] == [("b", 0), ("c", 50)]


def test_modules_that_the_log_counts_are_missing(unpacked):
    dump = unpacked(HLO / "recompiles.tar.xz")
    for path in dump.glob("module_000[123]*"):
        path.unlink()
    assert "4 times against 1 time" in failed_gate(dump)


def test_a_module_that_is_not_optimised_passes_no_gate(unpacked):
    dump = unpacked(HLO / "jax_step.tar.xz")
    assert "compiled to the end" in failed_gate(next(dump.glob("*before_optimizations.txt")))
    run("report", next(dump.glob("*cpu_after_optimizations.txt")), "--min-coverage", 100)


STEP = """import jax, numpy, sys
def step(x): return jax.lax.sin(x * x)
for _ in sys.argv[2:]: jax.numpy.ones(2)
for n in range(int(sys.argv[1])): jax.jit(step)(numpy.ones(n + 2, "f"))"""


@pytest.mark.parametrize(
    ("runs", "has_log", "cause"),
    [
        (["3", "1"], True, "1 time against 3 times"),
        (["3", "1"], False, "older than those before them"),
        (["1", "1 eager"], False, "several modules have the number 0000"),
    ],
)
@pytest.mark.live
def test_two_runs_into_one_folder_are_no_recompiles(tmp_path, runs, has_log, cause):
    environment = {
        **os.environ,
        "XLA_FLAGS": f"--xla_dump_to={tmp_path}",
        "JAX_LOG_COMPILES": str(int(has_log)),
    }
    for number, arguments in enumerate(runs):
        with open(tmp_path / "log.txt", "w") as log:
            subprocess.run(
                [sys.executable, "-c", STEP, *arguments.split()], env=environment, stderr=log, check=True
            )
        if not number:
            run("report", tmp_path, "--min-coverage", 100)
    assert cause in failed_gate(tmp_path)


@pytest.mark.parametrize(
    "start",
    [
        "import tensorflow as tf\njit, ones = lambda f: tf.function(f, jit_compile=True), tf.ones",
        "from jax import jit\nfrom numpy import ones",
    ],
    ids=["tensorflow", "jax"],
)
@pytest.mark.live
def test_names_that_xla_spells_otherwise(tmp_path, start):
    script = (
        f"{start}\ndef schätze(x): return x * x - 2\njit(schätze)(ones(2)), jit(lambda x: x * x + 1)(ones(2))"
    )
    capture_script(tmp_path, script)
    graphs = answer("report", tmp_path / "dump", "--min-coverage", 100)["graphs"]
    assert [each["clusters"][0]["compile_ms"] > 0 for each in graphs] == [True, True]


def test_a_baseline_without_a_main_graph_or_todays_words(tmp_path):
    dump = SAMPLES / "more/mindspore_branches.tar.xz"
    report = answer("report", dump)
    del report["main_graph"]
    for graph in report["graphs"]:
        graph["purpose"], graph["name"] = f"other words for {graph['id']}", None
    (tmp_path / "old.json").write_text(json.dumps(report))
    run("report", dump, "--baseline", tmp_path / "old.json")


@pytest.mark.parametrize("dump", sorted(SAMPLES.glob("cases/xla/keras_[af]*")), ids=lambda path: path.name)
def test_graphs_of_one_name_pass_their_own_baseline(tmp_path, dump):
    (tmp_path / "old.json").write_text(json.dumps(answer("report", dump)))
    run("report", dump, "--baseline", tmp_path / "old.json")


@pytest.mark.parametrize("filler", [b"\0", b" ", b"\x12\0"])
def test_filler_is_refused_where_it_starts(tmp_path, filler):
    (tmp_path / "model.onnx").write_bytes(b"\x08\x08" + filler * 10**5)
    assert int(error_of("report", tmp_path).partition("damaged at byte ")[2]) < 1000
