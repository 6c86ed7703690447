"""`capture` on real TensorFlow, Keras and JAX."""

import re
import subprocess
import sys
from collections import Counter

import pytest

from tests.capture.support import capture_script
from tests.support import SAMPLES, answer, run
from tests.views.test_layers import drawn

pytestmark = pytest.mark.live

TENSORFLOW = """
import tensorflow as tf
@tf.function(jit_compile=True)
def score(tokens):
    return tf.reduce_sum(tf.nn.softmax(tokens * 2.0))
for n in (5, 7, 9, 9):
    score(tf.ones([2, n]))
"""
REFUSED = """
import tensorflow as tf
@tf.function(jit_compile=True)
def bad(x):
    return tf.strings.length(tf.strings.as_string(x + 1, name="text"))
bad(tf.ones([2]))
"""
KERAS = """
import os
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
import keras, numpy as np
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(8, "relu"), keras.layers.Dense(1)])
model.compile("sgd", "mse", jit_compile={})
model.fit(np.ones((20, 4)), np.ones((20, 1)), batch_size=8, verbose=0)
"""
REMAT = """
import keras, numpy as np
class Block(keras.layers.Layer):
    def build(self, shape):
        self.up, self.down = keras.layers.Dense(256, name={0}), keras.layers.Dense(64, name={1})
        self.up.build(shape), self.down.build((None, 256))
        self.act = keras.layers.Activation("gelu", name={2})
    def call(self, x):
        return keras.remat(lambda x: x + self.down(self.act(self.up(x))))(x)
    def compute_output_shape(self, shape):
        return shape
blocks = [Block(name=f"block_{{n}}") for n in range(3)]
model = keras.Sequential([keras.Input((64,)), *blocks, keras.layers.Dense(1)])
model.compile("sgd", "mse", jit_compile=True)
model.fit(np.ones((2048, 64)), np.ones((2048, 1)), batch_size=2048, verbose=0)
"""
JAX = """
import os, jax, jax.numpy as jnp
os.environ.setdefault("XLA_FLAGS", "--xla_force_host_platform_device_count=3")
@jax.jit
def score(tokens):
    doubled = tokens * 2.0
    return jax.nn.softmax(jnp.sin(doubled)).std()
for n in (5, 7, 9, 9):
    print(float(score(jnp.arange(2.0 * n).reshape(2, n))).hex(), jax.device_count())
"""


def recompile_line(result, name):
    return re.search(rf"{name} was compiled (\d+) times, for ([\d.]+) (m?s): (.*)", result.stderr)


def milliseconds(line):
    return float(line[2]) * (1000 if line[3] == "s" else 1)


def suffixes(folder):
    return {path.suffix for path in folder.rglob("*") if path.is_file()}


def test_jit_compile_with_its_compile_times_and_a_profile(tmp_path):
    result = capture_script(tmp_path, TENSORFLOW, "--profile")
    logged = re.findall(r"compile time: (\d+) us", (tmp_path / "dump/log.txt").read_text())
    line = recompile_line(result, "score")
    assert (line[1], line[4]) == ("3", "dimension 1 of tokens was 5, 7, 9")
    assert milliseconds(line) == pytest.approx(sum(map(int, logged)) / 1000, rel=0.02)
    assert "Fully accelerated" in result.stderr
    assert not re.search(r"xla_compiler|dump_graph|warning:", result.stderr)
    assert not {".o", ".ll"} & suffixes(tmp_path / "dump") and not list(tmp_path.glob("dump/build_xla*"))
    (profile,) = tmp_path.glob("dump/**/*.xplane.pb")
    assert b"hlo_op" in profile.read_bytes()


def test_a_refusal_names_the_node_and_the_line(tmp_path):
    result = capture_script(tmp_path, REFUSED)
    assert result.returncode == 1 and "at node text (script.py:4)" in result.stderr


def test_keras_recompiles_for_the_last_batch_though_the_script_silences_the_log(tmp_path):
    line = recompile_line(capture_script(tmp_path, KERAS.format(True)), "one_step_on_data")
    assert line[1] == "2" and line[4].endswith("was 8, 4")


def test_tensorflow_without_xla_is_not_clustered(tmp_path):
    result = capture_script(tmp_path, KERAS.format(False))
    assert result.returncode == 0 and "no compiler ran" in result.stderr
    assert {path.name for path in (tmp_path / "dump").iterdir()} == {"log.txt", "ngtf_capture.json"}


def test_the_users_own_auto_clustering_is_dumped(tmp_path):
    flags = 'import os; os.environ["TF_XLA_FLAGS"] = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"\n'
    capture_script(tmp_path, flags + (SAMPLES / "networks/xla_training.py").read_text())
    logged = re.findall(r"(cluster_\d+) \d+ / \d+", (tmp_path / "dump/log.txt").read_text())
    graph = answer("report", tmp_path / "dump", "--min-coverage", 80)["graphs"][-1]
    assert logged and {each["id"] for each in graph["clusters"]} == set(logged) and graph["kernels"]


def test_jax_gives_the_same_results_with_its_compile_times_and_a_profile(tmp_path):
    (here := tmp_path / """a 'b" c""").mkdir()
    result = capture_script(here, JAX, "--profile")
    alone = subprocess.run([sys.executable, "script.py"], cwd=here, capture_output=True, text=True).stdout
    assert alone.endswith(" 3\n") and result.stdout == alone
    logged = re.findall(r"compilation of jit\(score\) in (\S+) sec", (here / "dump/log.txt").read_text())
    line = recompile_line(result, "score")
    assert (line[1], line[4]) == ("3", "dimension 1 of tokens was 5, 7, 9")
    assert milliseconds(line) == pytest.approx(sum(map(float, logged)) * 1000, rel=0.02)
    assert not re.search("Finished|Compiling|warning:", result.stderr)
    assert not {".o", ".ll", ".mlir"} & suffixes(here / "dump")
    (profile,) = here.glob("dump/**/*.xplane.pb")
    assert b"jit_score" in profile.read_bytes()


def test_a_failure_in_jax_names_the_line_though_nothing_was_dumped(tmp_path):
    script = "import jax\n@jax.jit\ndef f(x):\n    return x if x > 0 else -x\nf(1.0)"
    result = capture_script(tmp_path, script)
    assert "status 1 at script.py:4: TracerBoolConversionError" in result.stderr


@pytest.mark.parametrize(
    "script",
    [
        "import jax\njax.numpy.ones(2)\nwith jax.profiler.trace('own'): jax.numpy.ones(3)",
        "import tensorflow as tf\ntf.ones(2)\nwith tf.profiler.experimental.Profile('own'): tf.ones(3)",
    ],
    ids=["jax", "tensorflow"],
)
def test_the_profile_yields_to_the_scripts_own(tmp_path, script):
    result = capture_script(tmp_path, script, "--profile")
    assert result.returncode == 0 and "profiler itself" in result.stderr and "is lost" not in result.stderr
    assert list(tmp_path.glob("own/**/*.xplane.pb")) and list(tmp_path.glob("dump/**/*.xplane.pb"))


def test_processes_without_the_hook_overwrite_modules_and_leave_a_gap(tmp_path):
    child = "import jax; jax.jit(lambda x: x * x + 1)(2.0)"
    script = f"import subprocess, sys\nfor _ in 1, 2: subprocess.run([sys.executable, '-c', {child!r}])"
    script = f"import os\nos.environ['JAX_LOG_COMPILES'] = '1'\n{script}"
    assert "2 times against 1 time" in capture_script(tmp_path, script, "--no-hook").stderr


@pytest.mark.parametrize("names", [[None] * 3, ["up", "down", "act"]], ids=["numbered", "alike"])
def test_keras_remat_counts_in_its_blocks_and_is_not_advised_again(tmp_path, names):
    capture_script(tmp_path, REMAT.format(*map(repr, names)))
    report = run("report", tmp_path / "dump", "--all").stdout
    assert "repeats the forward pass" in report and "recomputed activations of sequential/block_" in report
    assert "keras.remat" not in report
    blocks = [f"block_{n}" for n in range(3)]
    layers = [each["name"] for each in answer("report", tmp_path / "dump")["graphs"][0]["layers"]]
    assert layers[:3] == [f"sequential/{each}" for each in blocks]
    assert not any(re.match("dense|activation|up|down|act", each) for each in layers)
    edges = {edge for edge in drawn(tmp_path / "dump")[1] if not set(edge).isdisjoint(blocks)}
    assert edges == set(zip(["inputs", *blocks], [*blocks, "dense"], strict=True))


def test_equal_blocks_hold_equal_activations_although_xla_shares_their_constants(tmp_path):
    plain = REMAT.format(None, None, None).replace("keras.remat", "")
    capture_script(tmp_path, plain.replace("self.up(x)", "self.up(keras.ops.gelu(x))"))
    (cluster,) = answer("report", tmp_path / "dump")["graphs"][0]["clusters"]
    held = Counter()
    for each in (each for each in cluster["live_at_peak"] if each["kind"] == "activations"):
        held[each["layer"]] += each["bytes"]
    assert held["sequential/block_0"] == pytest.approx(held["sequential/block_1"], rel=0.1)
