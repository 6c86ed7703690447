"""Kernels and edges of real JAX steps, checked against the text of their modules."""

import re

import pytest

import ngtf_viewer
from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.formats.hlo.metadata import Metadata, StackFrame
from ngtf_viewer.loaders.xla.hlo.jax_labels import jax_label
from ngtf_viewer.model import Role
from tests.capture.test_jax_layers import dumped

pytestmark = pytest.mark.live

STEP = """import jax, jax.numpy as jnp, numpy as np
def conv(x, w):
    return jax.lax.conv_general_dilated(x, w, (2, 2), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
def model(params, x):
    with jax.named_scope("stem"):
        x = jax.nn.ACTIVATION(conv(x, params["stem"]))
    with jax.named_scope("head"):
        return x.mean((1, 2)) @ params["head"]
@jax.jit
def step(params, x, key):
    grads = jax.grad(lambda p: (model(p, x) ** 2).mean())(params)
    return jax.tree.map(jnp.subtract, params, grads), jax.random.fold_in(key, 1)
params = {"stem": np.ones((5, 5, 3, 7), "f"), "head": np.ones((7, 11), "f")}
step(params, np.ones((2, 16, 16, 3), "f"), jax.random.key(0))
"""


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    return [
        dumped(tmp_path_factory.mktemp(name), STEP.replace("ACTIVATION", name)) for name in ("gelu", "relu")
    ]


def main_graph(dump):
    report = ngtf_viewer.load(dump).report()
    return next(each for each in report["graphs"] if each["id"] == report["main_graph"])


def optimised(dump):
    return next(dump.glob("*jit_step*after_optimizations.txt")).read_text()


def test_a_weight_gradient_without_metadata_is_in_its_layer(steps):
    kernels = {each["name"] for each in main_graph(steps[0])["kernels"]}
    pattern = r"%([\w.-]+) = f32\[([\d,]+)\]\S* (?:convolution\(|fusion\(.*kCustom)(.*)"
    calls = [each for each in re.findall(pattern, optimised(steps[0])) if each[0] in kernels]
    ((kernel, _, rest),) = (each for each in calls if sorted(each[1].split(",")) == ["3", "5", "5", "7"])
    assert "metadata" not in rest
    assert [each["name"] for each in main_graph(steps[0])["layers"] if kernel in each["kernels"]] == ["stem"]


def test_each_edge_of_a_gradient_has_its_own_shape(steps):
    graph = open_dump(steps[0]).findings().graph
    (gradient,) = (node for node in graph if node.label == "head/dot_general (backward)")
    assert sorted(map(sorted, (each.dims for each in gradient.shapes))) == [[2, 7], [7, 11]]
    by_op = {n.op: gradient.shapes[e.port].dims for n in graph for e in n.inputs if e.source == gradient.name}
    assert sorted(by_op["transpose"]) == [7, 11] and by_op["div"] == (2, 7)


def test_a_small_loop_is_one_kernel(steps):
    calls = re.findall(r"%([\w.]+) = .* call\(.*xla_cpu_small_call", optimised(steps[0]))
    kernels = main_graph(steps[0])["kernels"]
    assert calls and [each["name"] for each in kernels if each["op"] == "call"] == calls
    assert not [
        each for each in kernels if each["op"] != "call" and "/while/body" in " ".join(each["origins"])
    ]


@pytest.mark.parametrize(
    ("file", "layer"), [("losses/_classification.py", "optax.losses"), ("_src/update.py", "optax")]
)
def test_a_loss_of_optax_is_not_its_update(file, layer):
    stack = StackFrame(f"/lib/site-packages/optax/{file}", 1, "f"), StackFrame("train.py", 9, "step")
    assert jax_label(Metadata("jit(step)/add", "", stack), "step", {}) == f"{layer}/add"


def test_an_edit_is_no_fusion(steps):
    found = ngtf_viewer.load(steps[0]).diff(steps[1])
    assert found["fused"] == [] and any(name.endswith("tanh") for name in found["removed"])


SCANNED = """import jax, jax.numpy as jnp, numpy as np
class Net:
    def __call__(self, params, tokens):
        def pick(total, row):
            return total + jnp.argmax(row), row
        x = jax.lax.scan(pick, 0, params["table"][tokens])[1]
        with jax.named_scope("head"):
            return x @ params["head"]
@jax.jit
def step(params, *args):
    return Net()(params, *args)
step({"table": np.ones((9, 4), "f"), "head": np.ones((4, 300), "f")}, np.ones((5, 3), "i"))
"""


def test_a_scans_own_ops_are_in_no_layer_and_a_nameless_argument_is_data(tmp_path):
    loaded = ngtf_viewer.load(dumped(tmp_path, SCANNED))
    names = " ".join(each["name"] for each in loaded.report()["graphs"][0]["layers"])
    assert "head" in names and not re.search("index_in_dim|locals|while", names)
    nodes = open_dump(tmp_path / "dump").findings().users_graph
    assert [node.name for node in nodes if node.role is Role.INPUT] == ["args[0]"]


POOLED = """import jax, jax.numpy as jnp, numpy as np
@jax.jit
@jax.grad
def step(x):
    with jax.named_scope("scale"):
        x = jnp.tanh(x)
    with jax.named_scope("pool"):
        return (jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2), (1, 2, 2), "VALID") ** 2).sum()
step(np.ones((4, 64, 64), "f"))
"""


def test_the_kernels_that_find_a_pools_maxima_are_its_gradients(tmp_path):
    dump = dumped(tmp_path, POOLED)
    nameless = re.findall(r"%(\S*(?:iota|reduce-window)\S*) = .* fusion\((?!.*metadata)", optimised(dump))
    (pool,) = (each for each in main_graph(dump)["layers"] if each["name"] == "pool")
    assert nameless and set(nameless) <= set(pool["kernels"])
