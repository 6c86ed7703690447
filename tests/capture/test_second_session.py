"""The hook's own ONNX Runtime session is gone before the script's is made."""

import pytest

from tests.capture.support import capture_script

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

SCRIPT = """
import weakref
import onnxruntime as ort
core, made = ort.capi._pybind_state, []
class Watched(core.InferenceSession):
    def __init__(self, *arguments):
        print(sum(each() is not None for each in made), "alive")
        super().__init__(*arguments)
        made.append(weakref.ref(self))
core.InferenceSession = Watched
session = ort.InferenceSession("net.onnx", providers=["CPUExecutionProvider"])
"""


def test_two_sessions_are_never_alive_at_once(tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> net (float[3] x) => (float[3] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "net.onnx")
    done = capture_script(tmp_path, SCRIPT)
    assert set(done.stdout.splitlines()) == {"0 alive"}
    assert (tmp_path / "dump/onnxruntime_0/optimized.onnx").is_file()
