"""What `capture` costs the command that it runs, and `report` on a long log beside release 0.2.0."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import ROOT, Cost, Row, cost, tool

_RELEASE = "e95a5e8"
_RUN_FROM = "import sys; sys.path.insert(0, sys.argv.pop(1)); from ngtf_viewer.cli import main; main()"
_STEPS = 10_000
# A step of about 0.2 ms, so that the cost of each call shows. The last call recompiles it.
_LOOP = """
import sys
import tensorflow as tf

weights = [tf.Variable(tf.random.normal((64, 64), stddev=0.1)) for _ in range(3)]

@tf.function(jit_compile=True)
def step(x):
    with tf.GradientTape() as tape:
        for each in weights:
            x = tf.nn.relu(x @ each)
        loss = tf.reduce_mean(x * x)
    for each, gradient in zip(weights, tape.gradient(loss, weights)):
        each.assign_sub(0.01 * gradient)
    return loss

batch = tf.ones((32, 64))
for _ in range(int(sys.argv[1])):
    step(batch)
step(batch[:3])
"""
_LAYERS, _WIDTH = 48, 1024
_SESSION = f"""
import sys
import numpy, onnxruntime

model = open(sys.argv[1], "rb").read() if sys.argv[2] == "bytes" else sys.argv[1]
session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
session.run(None, {{"x0": numpy.ones((1, {_WIDTH}), "f")}})
"""


def log(_: Path, scratch: Path) -> Iterator[Row]:
    (old := scratch / _RELEASE).mkdir()
    archive = subprocess.run(
        ["git", "archive", _RELEASE, "ngtf_viewer"], cwd=ROOT, capture_output=True, check=True
    )
    subprocess.run(["tar", "-x"], cwd=old, input=archive.stdout, check=True)
    dump = inputs.long_log(scratch / "gigabyte", 1000)
    before, now = cost(sys.executable, "-c", _RUN_FROM, old, "report", dump), tool("report", dump, runs=3)
    shutil.rmtree(dump)
    yield Row("`report` with 1 GB of log in 0.2.0", str(before))
    share = now.seconds / before.seconds
    yield Row("The same now", f"{now}; {share:.2f}x", "0.25x", share <= 0.25)


def loop(_: Path, scratch: Path) -> Iterator[Row]:
    (script := scratch / "loop.py").write_text(_LOOP)
    dump = scratch / "captured"
    alone, captured = map(min, _in_turns(dump, script, _STEPS))
    yield Row(f"A {_STEPS:,}-step TensorFlow loop", str(alone))
    share = captured.seconds / alone.seconds
    yield Row("The same under `capture`", f"{captured}; {share:.2f}x", "1.05x", share <= 1.05)
    short = (dump / "log.txt").stat().st_size
    _captured(dump, script, 3 * _STEPS)
    long = (dump / "log.txt").stat().st_size
    sizes = f"{short / 1000:,.0f} kB → {long / 1000:,.0f} kB"
    # The calls that are read together with a compilation are logged whole, so the size varies a little.
    yield Row("Its log, and that of three times the steps", sizes, "Stops growing", long <= short + 200_000)


def session(_: Path, scratch: Path) -> Iterator[Row]:
    (script := scratch / "session.py").write_text(_SESSION)
    model = _dense_model(scratch / "dense.onnx")
    size = model.stat().st_size / 1e6
    for source in ("a path", "bytes"):
        turns = _in_turns(scratch / "captured", script, model, source)
        alone, captured = (min(each.megabytes for each in costs) for costs in turns)
        yield Row(
            f"Peak memory of an ONNX Runtime session of {size:.0f} MB from {source}: alone → under `capture`",
            f"{alone:,.0f} MB → {captured:,.0f} MB; {captured / alone:.2f}x",
            "1.2x",
            captured <= 1.2 * alone,
        )


def _in_turns(dump: Path, *script: object) -> Iterator[tuple[Cost, ...]]:
    """Return three costs of a script alone, and three under `capture`."""
    turns = [(cost(sys.executable, *script), _captured(dump, *script)) for _ in range(3)]
    return zip(*turns, strict=True)


def _captured(dump: Path, *script: object) -> Cost:
    """The time is that of `capture` and the script together, and the memory that of the larger."""
    shutil.rmtree(dump, ignore_errors=True)
    return tool("capture", "-o", dump, "--", sys.executable, *script)


def _dense_model(path: Path) -> Path:
    import numpy
    import onnx

    layers = (f"y{n} = MatMul(x{n}, w{n})  x{n + 1} = Relu(y{n})" for n in range(_LAYERS))
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> dense (float[1,{_WIDTH}] x0) '
        f"=> (float[1,{_WIDTH}] x{_LAYERS}) {{ {' '.join(layers)} }}"
    )
    random = numpy.random.default_rng(0)
    for n in range(_LAYERS):
        weights = random.random((_WIDTH, _WIDTH), numpy.float32) / _WIDTH
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{n}"))
    onnx.save(model, path)
    return path
