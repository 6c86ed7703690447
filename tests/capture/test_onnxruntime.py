"""Runs the real ONNX Runtime through `capture`. NGTF_ORT_OPENVINO_PYTHON has onnxruntime-openvino."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.capture.support import capture_script
from tests.support import run

pytestmark = pytest.mark.live

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
onnxruntime_what_if = pytest.importorskip("benchmarks.onnxruntime_what_if")

START = """
import sys
sys.modules["onnx"] = None
import numpy as np, onnxruntime as ort
feed = {"x": np.linspace(-1, 1, 48, dtype="f").reshape(3, 4, 4)}
def show(session):
    print([each.tobytes().hex() for each in session.run(None, feed)], flush=True)
"""
BODY = """
    a = MatMul(x, w)  b = Add(a, bias)  c = Relu(b)  d = MatMul(c, v)  e = Tanh(d)
    f = Det(e)  g = Abs(f)  h = Sqrt(g)  y = Sigmoid(h)
"""


def write_model(folder, body=BODY, **options):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> net (float[3,4,4] x) => (float[3] y) {{ {body} }}'
    )
    random = np.random.default_rng(0)
    weights = {
        name: random.normal(0, 0.1, shape).astype("f")
        for name, shape in {"w": (4, 512), "bias": 512, "v": (512, 4)}.items()
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(each, name) for name, each in weights.items())
    for node in model.graph.node:
        node.name = f"{node.output[0]}/{node.op_type}"
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "net.onnx", **options)
    return weights


def run_both(folder, script, *options, python=sys.executable):
    """Check that the script prints the same under `capture`. Return its lines, and the captured run."""
    done = capture_script(folder, START + script, *options, python=python)
    plain = subprocess.run([python, "script.py"], cwd=folder, capture_output=True, text=True, check=True)
    assert done.returncode == 0, done.stderr
    assert plain.stdout and plain.stdout == done.stdout
    for unwanted in ("[V:onnxruntime", "[I:onnxruntime", "could not record", "is lost"):
        assert unwanted not in done.stdout + done.stderr
    return plain.stdout.splitlines(), done


def read(folder, number, name):
    return json.loads((folder / f"dump/onnxruntime_{number}/{name}.json").read_text())


def tensors(folder):
    return dict(np.load(folder / "dump/onnxruntime_0/tensors.npz"))


@pytest.fixture
def openvino_python():
    if python := os.environ.get("NGTF_ORT_OPENVINO_PYTHON"):
        return python
    missing = pytest.fail if os.environ.get("NGTF_NO_SKIPS") else pytest.skip
    return missing("needs NGTF_ORT_OPENVINO_PYTHON")


def test_paths_bytes_and_new_providers(tmp_path):
    write_model(tmp_path)
    script = """
first = ort.InferenceSession("net.onnx")
second = ort.InferenceSession(open("net.onnx", "rb").read())
for _ in range(150):
    first.run(None, feed)
show(second)
print(repr(second.end_profiling()), second.get_session_options().enable_profiling)
second.set_providers(["CPUExecutionProvider"])
show(second), show(second)
"""
    _, done = run_both(tmp_path, script, "--profile")
    assert "What if" not in done.stderr
    sessions = [read(tmp_path, number, "session") for number in range(3)]
    assert [(each["name"], each["runs"]) for each in sessions] == [("net.onnx", 150), (None, 1), (None, 2)]
    assert sum(event["name"] == "model_run" for event in read(tmp_path, 2, "profile")) == 2
    folder = tmp_path / "dump/onnxruntime_0"
    assert "Node placements" in (folder / "log.txt").read_text()
    saved = onnx.load(folder / "model.onnx").graph
    assert saved.node == onnx.load(tmp_path / "net.onnx").graph.node
    assert [len(each.raw_data) for each in saved.initializer] == [0, 2048, 0]


def test_a_repeated_session_is_recorded_once_and_counted(tmp_path):
    write_model(tmp_path)
    write_model(tmp_path / "other", BODY.replace("Tanh", "Cos"))
    script = """
import shutil
for n in range(130):
    options = ort.SessionOptions()
    options.add_session_config_entry("session.disable_prepacking", str(int(n == 5)))
    ort.InferenceSession("net.onnx", options).run(None, feed)
shutil.copy("other/net.onnx", "copy.onnx"), ort.InferenceSession("copy.onnx")
shutil.copy("net.onnx", "copy.onnx"), show(ort.InferenceSession("copy.onnx"))
"""
    _, done = run_both(tmp_path, script, "--profile")
    sessions = [read(tmp_path, number, "session") for number in range(4)]
    assert [(each["sessions"], each["runs"]) for each in sessions] == [(129, 129), (1, 1), (1, 0), (1, 1)]
    assert not (tmp_path / "dump/onnxruntime_4").exists()
    assert "created 129 times" in run("report", tmp_path / "dump", "--all").stdout


def test_threads_that_make_one_session_record_it_once(tmp_path):
    write_model(tmp_path)
    script = """
from concurrent.futures import ThreadPoolExecutor
show(list(ThreadPoolExecutor(8).map(ort.InferenceSession, ["net.onnx"] * 40))[0])
"""
    run_both(tmp_path, script)
    assert read(tmp_path, 0, "session")["sessions"] == 40 and not (tmp_path / "dump/onnxruntime_1").exists()


def test_the_runtimes_warnings_are_shown_once(tmp_path):
    write_model(tmp_path, "y = Det(x)")
    done = capture_script(tmp_path, START + 'ort.InferenceSession("net.onnx")')
    alone = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr.count("[W:onnxruntime") == alone.stderr.count("[W:onnxruntime") > 0


def test_the_scripts_own_options_and_files_stay(tmp_path):
    write_model(tmp_path)
    script = """
options = ort.SessionOptions()
options.optimized_model_filepath, options.enable_profiling = "mine.onnx", True
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
session = ort.InferenceSession("net.onnx", options)
show(session)
print(options.log_severity_level, options.enable_profiling, options.profile_file_prefix)
print(len(open(session.end_profiling()).read()) > 0)
try:
    print(options.get_session_config_entry("session.record_ep_graph_assignment_info"))
except RuntimeError:
    print("unset")
"""
    run_both(tmp_path, script, "--profile", "--tensors")
    own = [json.loads(path.read_text()) for path in tmp_path.glob("onnxruntime_profile_*")]
    assert len(own) == 2 and read(tmp_path, 0, "profile") in own
    ours = onnx.load(tmp_path / "dump/onnxruntime_0/optimized.onnx", load_external_data=False)
    assert ours.graph.node == onnx.load(tmp_path / "mine.onnx").graph.node


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_processes(tmp_path, method):
    write_model(tmp_path)
    script = f"""
import multiprocessing
def work():
    global session
    session = ort.InferenceSession("net.onnx")
    show(session)
if __name__ == "__main__":
    for _ in range(2):
        child = multiprocessing.get_context("{method}").Process(target=work)
        child.start(), child.join()
"""
    run_both(tmp_path, script, "--profile")
    assert all(read(tmp_path, n, "session")["runs"] == 1 and read(tmp_path, n, "profile") for n in (0, 1))


def test_tensors_with_external_data(tmp_path):
    weights = write_model(tmp_path / "models", save_as_external_data=True)
    script = 's = ort.InferenceSession("models/net.onnx")\nshow(s)\nfeed["x"] *= 2\nshow(s)'
    lines, _ = run_both(tmp_path, script, "--tensors")
    found = tensors(tmp_path)
    assert list(found) == list("xabcdefghy") and found["x"].max() == 1
    np.testing.assert_allclose(found["b"], found["x"] @ weights["w"] + weights["bias"], atol=1e-6)
    assert found["y"].tobytes().hex() in lines[0]


def test_a_random_op_is_not_run_again(tmp_path):
    body = """a = Relu(x)  r = Constant<value = float {0.5}>()  t = Constant<value = bool {1}>()
        b = Dropout(a, r, t)  y = ReduceMean<axes = [1, 2], keepdims = 0>(b)"""
    write_model(tmp_path, body)
    script = """
ort.set_seed(1)
session = ort.InferenceSession("net.onnx", disabled_optimizers=["EliminateDropout"])
show(session), show(session), show(session)
"""
    lines, done = run_both(tmp_path, script, "--tensors")
    assert len(set(lines)) > 1 and list(tensors(tmp_path)) == ["x", "a", "y"]
    assert "stop at Dropout" in done.stdout + done.stderr


def test_quantised_tensors_have_their_scale(tmp_path):
    body = """s = Constant<value = float {0.25}>()  z = Constant<value = uint8 {9}>()
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  y = Det(d)"""
    write_model(tmp_path, body)
    run_both(tmp_path, 'show(ort.InferenceSession("net.onnx"))', "--tensors")
    assert read(tmp_path, 0, "quantisation") == {"q": {"scale": [0.25], "zero_point": [9], "axis": 0}}


def test_the_size_limit(tmp_path):
    write_model(tmp_path)
    script = """
if "_ngtf_hook.ort_tensors" in sys.modules:
    sys.modules["_ngtf_hook.dump"].MAX_TENSOR_BYTES = 30000
show(ort.InferenceSession("net.onnx"))
"""
    _, done = run_both(tmp_path, script, "--tensors")
    assert list(tensors(tmp_path)) == list("xadefghy")
    assert "2 tensors of onnxruntime_0 are left out" in done.stdout + done.stderr


def test_a_bad_model_fails_as_it_would_have(tmp_path):
    script = "try:\n    ort.InferenceSession(b'junk')\nexcept Exception as error:\n    print(type(error))"
    done = capture_script(tmp_path, START + script)
    assert "InvalidProtobuf" in done.stdout
    assert "could not create the session of onnxruntime_0" in done.stdout + done.stderr


def test_openvino(tmp_path, openvino_python):
    weights = write_model(tmp_path, save_as_external_data=True)
    script = """
import json
options = ort.SessionOptions()
options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
providers = [("OpenVINOExecutionProvider", {"device_type": "CPU"})]
show(ort.InferenceSession("net.onnx", providers=providers))
own = ort.InferenceSession("net.onnx", options, providers)
parts = own.get_provider_graph_assignment_info()
print(json.dumps([[part.ep_name, [node.name for node in part.get_nodes()]] for part in parts]))
"""
    lines, _ = run_both(tmp_path, script, "--profile", "--tensors", python=openvino_python)
    parts = read(tmp_path, 0, "assignment")["assignment"]
    assert [[part["provider"], [name for name, _ in part["nodes"]]] for part in parts] == json.loads(lines[1])
    assert {part["provider"] for part in parts} == {"OpenVINOExecutionProvider", "CPUExecutionProvider"}
    assert "placed on [OpenVINOExecutionProvider]" in (tmp_path / "dump/onnxruntime_0/log.txt").read_text()
    found = tensors(tmp_path)
    np.testing.assert_allclose(found["a"], found["x"] @ weights["w"], atol=1e-2)


def test_what_if_agrees_with_openvino(tmp_path, openvino_python):
    tally = onnxruntime_what_if.measure(openvino_python, 6, 0, tmp_path)
    assert tally["both counts exact"] == tally["swaps"] > 10


def test_two_captures_find_a_planted_fault(tmp_path):
    for name, body in {"good": BODY, "bad": BODY.replace("Tanh(d)", "Tanh(scaled)")}.items():
        fault = "k = Constant<value = float {1.5}>()  scaled = Mul(d, k)  e = "
        write_model(tmp_path / name, body if name == "good" else body.replace("e = ", fault))
        capture_script(tmp_path / name, START + 'show(ort.InferenceSession("net.onnx"))', "--tensors")
    command = [sys.executable, "-m", "ngtf_viewer", "compare", "good/dump", "bad/dump"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "e/Tanh" in done.stdout.splitlines()[0]
