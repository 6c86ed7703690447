import json

import numpy as np
import pytest

import ngtf_viewer
from tests.capture.support import capture_script
from tests.loaders.litert.support import write_model
from tests.support import ROOT, answer, run

litert = pytest.importorskip("ai_edge_litert.interpreter")
schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
flatbuffers = pytest.importorskip("flatbuffers")
FLOAT, INT8 = (ROOT / f"sample_graphs/litert/{name}/model.tflite" for name in ("cnn", "cnn_int8"))
SCRIPT = """
import numpy as np
from ai_edge_litert.interpreter import Interpreter
model = Interpreter(PATH)
model.allocate_tensors()
given = model.get_input_details()[0]
image = np.random.RandomState(0).rand(*given["shape"])
scale, zero = given["quantization"]
image = (image / scale + zero).round().clip(-128, 127) if scale else image
model.set_tensor(given["index"], image.astype(given["dtype"]))
model.invoke()
np.save("output.npy", model.get_tensor(model.get_output_details()[0]["index"]))
"""


def captured(folder, model):
    folder.mkdir()
    done = capture_script(folder, SCRIPT.replace("PATH", repr(str(model))), "--tensors")
    assert done.returncode == 0, done.stderr
    return folder / "dump"


def edited(path, change):
    model = schema.ModelT.InitFromPackedBuf(FLOAT.read_bytes(), 0)
    result = change(model, model.subgraphs[0])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return result


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    return captured(tmp_path_factory.mktemp("litert") / "good", FLOAT)


def test_the_record_is_the_runtimes_own_and_changes_no_result(good, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(SCRIPT, names := {"PATH": str(FLOAT)})
    assert np.load("output.npy").tobytes() == np.load(good.parent / "output.npy").tobytes()
    recorded = json.loads((good / "litert_0/ops_details.json").read_text())
    own = names["model"]._get_ops_details()
    assert [(op["op_name"], op["outputs"]) for op in recorded] == [
        (op["op_name"], list(op["outputs"])) for op in own
    ]
    assert len(answer("compare", good)["tensors"]) == 1 + sum(op["op_name"] != "DELEGATE" for op in own)


def test_a_planted_fault_is_found(good, tmp_path):
    def spoil(model, graph):
        weights = model.buffers[graph.tensors[graph.operators[3].inputs[1]].buffer]
        weights.data = (np.frombuffer(bytes(weights.data), np.float32) * 2).view(np.uint8)
        return graph.tensors[graph.operators[3].outputs[0]].name.decode()

    name = edited(tmp_path / "bad.tflite", spoil)
    found = answer("compare", good, captured(tmp_path / "bad", tmp_path / "bad.tflite"), status=1)
    assert [row["name"] for row in found["tensors"] if row["node"] == found["first_divergence"]["node"]] == [
        name
    ]


def test_an_int8_model_is_compared_by_real_values(good, tmp_path):
    quantised = captured(tmp_path / "int8", INT8)
    found = ngtf_viewer.compare(good, quantised)
    first = next(row for row in found["tensors"] if "conv1" in row["name"])
    assert first["agrees"] and 20 < first["snr_db"] < 60
    assert "The runs agree" in run("compare", quantised, quantised).stdout


def test_an_operator_with_a_variable_is_not_run_again(tmp_path):
    def add_state(model, graph):
        graph.tensors[graph.operators[3].inputs[0]].isVariable = True

    edited(tmp_path / "state.tflite", add_state)
    dump = captured(tmp_path / "state", tmp_path / "state.tflite")
    assert "from operator 3" in (dump / "ngtf_capture.json").read_text()
    # The input, three operators and the output.
    assert len(np.load(dump / "litert_0/tensors.npz").files) == 5


def test_a_converted_model_keeps_its_graph_and_its_state(tf, tmp_path):
    script = """
import numpy as np, tensorflow as tf
module = tf.Module()
module.total = tf.Variable([0.0])
add = tf.function(lambda x: module.total.assign_add(tf.abs(x, name="size")) * 2)
add = add.get_concrete_function(tf.TensorSpec([1]))
content = tf.lite.TFLiteConverter.from_concrete_functions([add], module).convert()
for _ in range(2):
    runner = tf.lite.Interpreter(model_content=content).get_signature_runner()
    assert [float(*runner(x=np.float32([-1]))["output_0"]) for _ in range(2)] == [2, 4]
"""
    assert capture_script(tmp_path, script, "--tensors").returncode == 0
    assert "could not" not in (tmp_path / "dump/ngtf_capture.json").read_text()
    folders = list(tmp_path.glob("dump/litert_*"))
    assert [json.loads((each / "session.json").read_text())["runs"] for each in folders] == [2, 2]
    assert all((each / "network.pb").exists() and (each / "tensors.npz").exists() for each in folders)


def test_a_keras_model_is_traced_though_the_converter_gets_it_twice(tf, tmp_path):
    script = """
import keras, tensorflow as tf
model = keras.Sequential([keras.Input([4]), keras.layers.Dense(3, "tanh", name="first")], name="net")
tf.lite.Interpreter(model_content=tf.lite.TFLiteConverter.from_keras_model(model).convert()).allocate_tensors()
"""
    assert capture_script(tmp_path, script).returncode == 0
    assert answer("report", tmp_path / "dump")["warnings"] == []
    (story,) = answer("why", tmp_path / "dump", "first/MatMul")["nodes"]
    assert (story["op"], story["cluster"]) == ("MatMul", "0")


def test_a_delegate_that_the_script_failed_to_load_comes_first(tmp_path):
    attempt = "from ai_edge_litert.interpreter import load_delegate\n"
    attempt += "try: load_delegate('libedgetpu.so.0')\nexcept OSError: pass\n"
    assert capture_script(tmp_path, attempt + SCRIPT.replace("PATH", repr(str(FLOAT)))).returncode == 0
    text = run("report", tmp_path / "dump", "--min-coverage", 0, status=1).stdout
    assert text.startswith("Edge TPU was asked for and did not load: libedgetpu.so.0")


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_caught_error_fails_the_run_unless_an_interpreter_ran(tmp_path, goes_on):
    model = write_model(tmp_path / "m.tflite", [("Mine", [0])])
    script = SCRIPT.replace("PATH", repr(str(FLOAT))) * goes_on
    script += f"""
from ai_edge_litert.interpreter import Interpreter
try:
    Interpreter({str(model)!r}).allocate_tensors()
except RuntimeError as error:
    print(error)
"""
    assert capture_script(tmp_path, script).returncode == 0
    found = run("report", tmp_path / "dump")
    assert found.stdout.startswith("The run failed") != goes_on
    assert "unresolved custom op: Mine" in (found.stderr if goes_on else found.stdout)
