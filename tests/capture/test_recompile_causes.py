"""The causes of recompiles that real JAX and TensorFlow make, with the hook and from the modules alone."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.capture.support import capture_script
from tests.support import answer, error_of, run

pytestmark = pytest.mark.live

JAX = """
import dataclasses, functools, gc, weakref
import jax, jax.numpy as jnp, numpy as np
W, x = np.ones((4, 4), "f"), np.ones((2, 4), "f")
@functools.partial(jax.jit, static_argnames="temperature")
def sample(W, x, temperature):
    return jax.nn.softmax(x @ W / temperature)
for each in (0.5, 0.75, 1.5):
    sample(W, x, each)
@jax.jit
def scale(W, x, factor):
    return x @ W * factor
scale(W, x, 1.0), scale(W, x, np.float32(1))
for _ in range(3):
    def again(W, x): return jnp.tanh(x @ W)
    jax.jit(again)(W, x)
def generate(h):
    return jax.lax.scan(lambda h, _: (jnp.tanh(h @ W), None), h, None, length=3)[0]
generate(x), generate(x)
def twin(W, x): return x @ W * 2
jax.jit(twin)(W, x)
def twin(W, x): return x @ W * 3
jax.jit(twin)(W, x)
"""
ONLY_WITH_THE_HOOK = """
@dataclasses.dataclass(frozen=True)
class Config:
    password: str
    note: str
@functools.partial(jax.jit, static_argnums=2)
def unused(W, x, config):
    return x @ W
for each in ("hunter", "swordfish", "letmein"):
    unused(W, x, Config(each, f"a long text about {each}"))
def body(h, row):
    return h + row * row, None
for length in (2, 3):
    jax.lax.scan(body, x[0], np.ones((length, 4), "f"))
@jax.jit
def loss(W, batch):
    return (batch["x"] @ W).sum()
loss(W, {"x": x}), loss(W, {"x": x, "mask": x})
def short_lived(W): return W @ W
jax.jit(short_lived)(W)
watched = weakref.ref(short_lived)
del short_lived
gc.collect()
print(watched())
"""
TENSORFLOW = """
import tensorflow as tf
@tf.function(jit_compile=True)
def decode(x, step):
    return tf.tanh(x) * (1 + step)
for step in range(3):
    decode(tf.ones([2]), step)
class Tower(tf.Module):
    def __init__(self, width):
        self.weights = tf.Variable(tf.ones([2, width]))
    @tf.function(jit_compile=True)
    def project(self, x):
        return x @ self.weights
for tower in (Tower(2), Tower(3)):
    tower.project(tf.ones([1, 2]))
with tf.GradientTape():
    tower.project(tf.ones([1, 2]))
"""


def causes(dump):
    return {
        each["name"]: [tuple(cause.values()) for cause in each["causes"]]
        for each in answer("report", dump)["recompiles"]
    }


def without_keys(dump, copy):
    """Copy a dump, and damage each key in its log."""
    shutil.copytree(dump, copy)
    (copy / "ngtf_capture.json").unlink()
    (copy / "log.txt").write_text((dump / "log.txt").read_text().replace(" with key {", " with key {{"))
    return copy


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jax")
    return folder / "dump", capture_script(folder, JAX + ONLY_WITH_THE_HOOK, "--tensors")


def test_the_hook_names_each_cause(captured):
    found = causes(captured[0])
    del found["unused"]
    assert found == {
        "sample": [("static_argument", "temperature", "0.5, 0.75, 1.5")],
        "scale": [("weak_type", "factor", "weak float32, float32")],
        "again": [("new_function", None, "the function was made anew")],
        "scan": [("new_function", None, "the function was made anew")],
        "scan#2": [("shape", "args[1]", "dimension 0 was 2, 3")],
        "loss": [("unknown", "batch", "the structure was {x}, {mask, x}")],
    }


def test_texts_are_told_apart_but_not_recorded(captured):
    found = causes(captured[0])["unused"]
    assert [each[:2] for each in found] == [
        ("static_argument", f"config.{name}") for name in ("password", "note")
    ]
    assert "swordfish" not in (captured[0] / "log.txt").read_text()


def test_the_hook_prints_nothing_and_keeps_no_function_alive(captured):
    assert captured[1].stdout == "None\n" and "with key" not in captured[1].stderr


def test_only_a_full_report_has_the_remedy_in_the_row(captured):
    remedy = "      script.py:8: pass temperature as an array"
    assert remedy in run("report", captured[0], "--all").stdout
    assert remedy not in run("report", captured[0]).stdout


def test_tensors_of_jax_are_neither_promised_nor_advised(captured):
    dump, result = captured
    assert "no tensors were recorded" in result.stderr
    assert "for JAX, TensorFlow 2 or Keras 3, save the arrays" in error_of("compare", dump, dump)


def test_a_damaged_key_counts_as_absent(captured, tmp_path):
    ((kind, name, values),) = causes(without_keys(captured[0], tmp_path / "copy"))["sample"]
    assert (kind, name, values) == ("static_argument", None, "0.5, 0.75, 1.5")


def test_the_modules_and_jaxs_own_log(tmp_path):
    (tmp_path / "script.py").write_text(JAX)
    switches = {"XLA_FLAGS": "--xla_dump_to=dump", "JAX_LOG_COMPILES": "1"}
    done = subprocess.run(
        [sys.executable, "script.py"],
        cwd=tmp_path,
        env=os.environ | switches,
        capture_output=True,
        check=True,
    )
    dump = tmp_path / "dump"

    def kinds():
        return {name: [each[0] for each in found] for name, found in causes(dump).items()}

    expected = {"sample": ["static_argument"], "again": ["new_function"], "scan": ["new_function"]}
    assert kinds() == {**expected, "scale": ["unknown"]}
    assert "numpy.savez" in error_of("compare", dump, dump)
    (dump / "log.txt").write_bytes(done.stderr)
    assert kinds() == {**expected, "scale": ["weak_type"]}


def test_tensorflow_recompiles_for_a_python_scalar_but_not_for_another_model_or_a_gradient(tmp_path):
    result = capture_script(tmp_path, TENSORFLOW, "--tensors")
    assert "no tensors were recorded" in result.stderr
    assert causes(tmp_path / "dump") == {"decode": [("static_argument", "step", "0, 1, 2")]}
    old = without_keys(tmp_path / "dump", tmp_path / "copy")
    assert causes(old) == {"decode": [("static_argument", None, "1, 2, 3")]}
