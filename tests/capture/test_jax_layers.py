"""A JAX op is in the layer that its author wrote it in, with `capture` and without."""

import os
import re
import subprocess
import sys

import pytest

import ngtf_viewer
from tests.capture.support import capture_script
from tests.support import error_of, run
from tests.views.test_layers import drawn

pytestmark = pytest.mark.live

CLASSES = """import jax, numpy as np
class Small:
    def __call__(self, x, w): return x @ w
class Huge:
    def __call__(self, x, w): return x @ w
class Net:
    def __init__(self):
        self.first, self.rest = Small(), [Huge(), Huge()]
    def __call__(self, x, a, b):
        x = jax.numpy.tanh(self.first(x, a))
        return self.rest[1](jax.numpy.sin(self.rest[0](x, b)), b.T)
@jax.jit
def make_weights(key):
    for _ in range(9):
        key, own = jax.random.split(key)
    return jax.random.normal(key, (8, WIDTH)), jax.random.normal(own, (WIDTH, 48))
@jax.jit
def forward(x, a, b):
    return Net()(x, a, b)
forward(np.ones((4, 8), "f"), *make_weights(jax.random.key(0))).block_until_ready()
"""
SCOPES = """import jax, jax.numpy as jnp, numpy as np
@jax.checkpoint
def block(x):
    with jax.named_scope("dense"):
        return jnp.tanh(x @ x)
def loss(x):
    for i in range(2):
        with jax.named_scope(f"blocks[{i}]"):
            x = jnp.einsum("ij,jk->ik", x, x)
    with jax.named_scope("body"):
        x = jnp.sin(x @ x)
    with jax.named_scope("model"), jax.named_scope("last"):
        return (block(x) ** 2).sum()
jax.jit(jax.grad(loss))(np.ones((8, 8), "f4")).block_until_ready()
"""


def dumped(folder, script):
    (folder / "model.py").write_text(script)
    variables = {**os.environ, "XLA_FLAGS": "--xla_dump_to=dump"}
    subprocess.run([sys.executable, "model.py"], cwd=folder, env=variables, check=True, capture_output=True)
    return folder / "dump"


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return dumped(tmp_path_factory.mktemp("plain"), CLASSES.replace("WIDTH", "16"))


def products(dump, query):
    return sorted(each["label"] for each in dump.why(query)["nodes"] if each["op"] == "dot_general")


def test_ops_of_one_name_are_told_apart_by_their_stacks(plain):
    dump = ngtf_viewer.load(plain)
    assert products(dump, "Small") == ["Net/Small/dot_general"]
    assert products(dump, "Huge") == ["Net/Huge/dot_general"] * 2
    assert len(products(dump, "jit(forward)/dot_general")) == 3
    origins = {
        name for each in dump.report(graph="forward")["graphs"][0]["kernels"] for name in each["origins"]
    }
    assert {name for name in origins if "dot_general" in name} == {"jit(forward)/dot_general"}


def test_why_takes_a_line_with_all_that_it_calls(plain):
    dump = ngtf_viewer.load(plain)
    assert products(dump, "model.py:3") == products(dump, "src/model.py:10") == ["Net/Small/dot_general"]
    assert "the nearest lines with ops are model.py:3" in error_of("why", plain, "model.py:1")
    assert "its ops come from model.py" in error_of("why", plain, "other.py:3")


def test_the_initialiser_is_not_the_main_graph(plain, tmp_path):
    report = ngtf_viewer.load(plain).report()
    assert next(each["name"] for each in report["graphs"] if each["id"] == report["main_graph"]) == "forward"
    (tmp_path / "base.json").write_text(run("report", plain, "--json").stdout)
    assert "base.json: forward\n" in run("report", plain, "--baseline", tmp_path / "base.json").stdout


def test_capture_adds_the_attributes_names(tmp_path):
    capture_script(tmp_path, CLASSES.replace("WIDTH", "16"))
    dump = ngtf_viewer.load(tmp_path / "dump")
    assert products(dump, "Net") == [f"Net/{name}/dot_general" for name in ("first", "rest[0]", "rest[1]")]
    assert products(dump, "rest.1") == products(dump, "rest[1]") == ["Net/rest[1]/dot_general"]
    (layer,) = dump.why("rest.1")["layers"]
    assert {line.partition(":")[2] for line in layer["sources"]} == {"5"}


def test_scopes_are_the_authors_alone(tmp_path):
    assert set(products(ngtf_viewer.load(dumped(tmp_path, SCOPES)), "*")) == {
        f"{scope}/dot_general{direction}"
        for scope in ("blocks[0]", "blocks[1]", "body", "model/last/dense")
        for direction in ("", " (backward)")
    }


def test_diff_compares_the_function_that_both_runs_have(plain, tmp_path):
    last = "jax.jit(lambda x: [x := jax.numpy.sin(x) @ x for _ in range(9)])(np.ones((3, 3), 'f'))\n"
    later = dumped(tmp_path, CLASSES.replace("WIDTH", "32") + last)
    text = run("diff", plain, later).stdout
    assert re.search(r"Compared graph \d+ \(forward\) with graph \d+ \(forward\)", text)
    assert ngtf_viewer.load(plain).diff(ngtf_viewer.load(later))["kernels"]["changed_inputs"] == ["a", "b"]
    assert re.search(r"Net/Small/dot_general: shape 4×16 → 4×32", text)
    assert "weights and inputs are not in the dumps" in run("diff", plain, plain).stdout


def test_without_capture_the_weights_paths_name_the_modules(tmp_path):
    script = """import jax, numpy as np
class Dense:
    def __call__(self, p, x): return x @ p["w"]
class Net:
    def __call__(self, p, x):
        for own in p["blocks"]:
            x = Dense()(own, x)
        for name in "left", "right":
            x = Dense()(p[name], x)
        return Dense()(p["head"], x)
w = {"w": np.ones((4, 4), "f")}
jax.jit(lambda p, x: Net()(p, x))({"blocks": [w, w], "left": w, "right": w, "head": w}, w["w"])
"""
    found = products(ngtf_viewer.load(dumped(tmp_path, script)), "Net")
    assert found == [f"Net/{name}/dot_general" for name in ("Dense", "blocks", "head")]


def test_any_object_that_holds_modules_names_them(tmp_path):
    script = """import jax, numpy as np
class Net:
    def __call__(self, x): return x @ x
class Sampler:
    def __init__(self): self.cond, self.uncond = Net(), Net()
    def sample(self, x): return self.cond(x) - self.uncond(x + 1)
jax.jit(lambda x: Sampler().sample(x))(np.ones((4, 4), "f"))
"""
    capture_script(tmp_path, script)
    assert products(ngtf_viewer.load(tmp_path / "dump"), "cond") == ["Sampler/cond/dot_general"]


def test_a_module_may_call_itself_by_another_name_than_self(tmp_path):
    script = """import jax, numpy as np
class Net:
    def __call__(net, x): return x @ x
class Pair:
    def __init__(s): s.left, s.right = Net(), Net()
    def __call__(s, x): return s.left(x) - s.right(x + 1)
jax.jit(lambda x: Pair()(x))(np.ones((4, 4), "f"))
"""
    capture_script(tmp_path, script)
    assert products(ngtf_viewer.load(tmp_path / "dump"), "left") == ["Pair/left/dot_general"]


def test_a_profile_changes_no_gate(tmp_path):
    script = """import jax
step = jax.jit(lambda x: jax.lax.fori_loop(0, 9, lambda i, x: jax.numpy.sin(x) + i, x))
for _ in range(3): step(1.0).block_until_ready()
"""
    plain = dumped(tmp_path, script).rename(tmp_path / "plain")
    capture_script(tmp_path, script, "--profile")
    profiled = tmp_path / "dump"
    assert "call" in {each["op"] for each in ngtf_viewer.load(profiled).report()["graphs"][-1]["kernels"]}
    for old, new in (plain, profiled), (profiled, plain):
        (tmp_path / "base.json").write_text(run("report", old, "--json").stdout)
        run("report", new, "--baseline", tmp_path / "base.json")
        assert "No change." in run("diff", old, new).stdout


HOISTED = """import jax, jax.numpy as jnp, numpy as np
class Cell:
    def __call__(self, h, w): return jnp.tanh(h @ jnp.exp(w) + w[0][:, None])
class Net:
    def __init__(self): self.cell = Cell()
    def __call__(self, h, w):
        return jax.lax.scan(lambda h, _: (self.cell(h, w), None), h, length=3)[0].sum()
def step(h, w): return jax.grad(Net(), 1)(h, w)
jax.jit(step)(*np.ones((2, 4, 4), "f"))
"""


@pytest.mark.parametrize("cell", ["Cell", "cell"])
def test_an_op_that_is_hoisted_out_of_a_scan_stays_in_its_layer(tmp_path, cell):
    (capture_script(tmp_path, HOISTED) if cell == "cell" else dumped(tmp_path, HOISTED))
    (found,) = (each for each in ngtf_viewer.load(tmp_path / "dump").why("*")["nodes"] if each["op"] == "exp")
    assert "while" not in found["name"]
    assert found["label"] == f"Net/{cell}/exp"
    layers = ngtf_viewer.load(tmp_path / "dump").report(graph="step")["graphs"][0]["layers"]
    assert cell not in {each["name"] for each in layers}


def test_the_random_generator_is_in_the_layer_of_each_caller(tmp_path):
    script = """import jax
def first(key): return jax.random.fold_in(key, 1)
def second(key): return jax.random.fold_in(key, 2)
def step(a, b, c): return first(a), second(b), jax.random.fold_in(c, 3)
jax.jit(step)(*jax.random.split(jax.random.key(0), 3))
"""
    dump = ngtf_viewer.load(dumped(tmp_path, script))
    for line, scope in (2, "first/_threefry_fold_in()/"), (3, "second/_threefry_fold_in()/"):
        found = dump.why(f"model.py:{line}", graph="step")["nodes"]
        assert {each["label"] for each in found if each["op"] == "xor"} == {f"{scope}xor"}
    layers = {each["name"]: each["kernels"] for each in dump.report(graph="step")["graphs"][0]["layers"]}
    assert layers.keys() == {"first", "second", "(no layer)", "(not attributed)"}
    # The two calls compile to the same code.
    assert len(layers["first"]) == len(layers["second"])


def test_a_function_keeps_its_letters(tmp_path):
    capture_script(tmp_path, "import jax\ndef sch\u00e4tze(x): return x * x\njax.jit(sch\u00e4tze)(1.0)\n")
    (graph,) = ngtf_viewer.load(tmp_path / "dump").report(graph="schätze")["graphs"]
    assert graph["name"] == "schätze" and graph["clusters"][0]["compile_ms"] is not None


UNET = """import jax, jax.numpy as jnp, numpy as np
def layer(name, x, w):
    with jax.named_scope(name):
        return jnp.tanh(x @ w)
def net(batch, params):
    x, skips = batch["image"], []
    for i in range(2):
        x = layer(f"down{i}", x, params["down"][i])
        skips.append(x)
        x = jnp.cumsum(x, 0)
    x = layer("mid", x, params["mid"])
    for i in range(2):
        x = jnp.maximum(x, skips.pop())
        x = layer(f"up{i}", x, params["up"][i])
    return x
w = np.ones((8, 8), "f")
jax.jit(net)({"image": w}, {"down": [w, w], "mid": w, "up": [w, w]}).block_until_ready()
"""


def test_a_line_in_a_loop_over_blocks_makes_no_cycle_in_the_picture(tmp_path):
    boxes, edges = drawn(dumped(tmp_path, UNET))
    layers = ["batch['image']", "down0", "down1", "mid", "up0", "up1"]
    assert [title for title in boxes if title in layers] == layers
    assert {("down1", "mid"), ("down0", "up1"), ("up0", "up1")} <= edges
    assert not any("»" in line for box in boxes.values() for line in box.lines)
