"""What a default `capture` makes of two frameworks in a process, and of a loop that LiteRT keeps closed."""

import pytest

from tests.capture.support import capture_script
from tests.support import answer, run

pytestmark = pytest.mark.live

BOTH = """import tensorflow as tf, jax, numpy as np
@tf.function(jit_compile=True)
def tf_step(x): return tf.sin(x @ x)
@jax.jit
def jax_step(x): return jax.numpy.cos(x @ x)
tf_step(np.ones((8, 8), "f")), jax_step(np.ones((4, 4), "f"))
"""
LOOP = """import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
@tf.function(input_signature=[tf.TensorSpec([8, 4]), tf.TensorSpec([], tf.int32)])
def repeat(x, n):
    x = tf.nn.relu(x @ tf.ones((4, 4)))
    for _ in tf.range(n):
        x = tf.sigmoid(x @ tf.eye(4, 4)[::-1])
    return x
model = tf.lite.TFLiteConverter.from_concrete_functions([repeat.get_concrete_function()], repeat).convert()
interpreter = Interpreter(model_content=model)
interpreter.allocate_tensors(), interpreter.invoke()
"""


def captured(folder, script):
    capture_script(folder, script)
    return folder / "dump"


def test_tensorflow_and_jax_keep_their_modules_apart(tmp_path):
    report = answer("report", captured(tmp_path, BOTH), "--min-coverage", "100")
    assert sorted(each["flops"] for each in report["graphs"]) == [2 * 4**3, 2 * 8**3]
    assert not report["warnings"]


def test_a_loops_body_is_not_counted_as_refused(tmp_path):
    dump = captured(tmp_path, LOOP)
    result = run("report", dump, "--min-coverage", "10", status=1)
    assert "does not show where it ran" in result.stdout and "does not show its coverage" in result.output
    assert not answer("report", dump)["advice"]
