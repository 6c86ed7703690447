"""Costs, memory and advice on real JAX functions, checked against what JAX and XLA say of them."""

import json
import re
import shutil

import pytest

import ngtf_viewer
from tests.capture.support import capture_script
from tests.capture.test_jax_layers import dumped
from tests.support import answer, run
from tests.xla_support import live_memory

pytestmark = pytest.mark.live

SCRIPT = """import functools, json, jax, jax.numpy as jnp, numpy as np
from jax import lax
ones = lambda *shape: np.ones(shape, "f")
def conv(**how):
    numbers = "NHWC", "HWIO", "NHWC"
    loss = lambda x, w: (lax.conv_general_dilated(x, w, dimension_numbers=numbers, **how) ** 2).sum()
    return jax.grad(loss, (0, 1))
def stack(x, w, block=lambda f: f):
    for _ in range(16):
        x = block(lambda x: jnp.tanh(jnp.tanh(x @ w) @ w))(x)
    return x.sum()
def scanned(w, x):
    with jax.named_scope("body"):
        return lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, w)[0].sum()
def momentum(params, velocity, batch):
    gradient = jax.grad(lambda w: jnp.tanh(batch["x"] @ w).sum())(params["w"])
    velocity = {"w": 0.9 * velocity["w"] + gradient}
    return {"w": params["w"] - velocity["w"]}, velocity
def promoted(x, w):
    x = x * np.float32(0.5)
    return x @ w @ w
def three(x, small, wide):
    for name, w in {"first": small, "wide": wide, "last": small}.items():
        with jax.named_scope(name):
            x = jnp.tanh(x @ w)[:, :64]
    return x
def descend(weights, batch):
    loss = lambda weights: functools.reduce(lambda x, w: jnp.tanh(x @ w), weights, batch).sum()
    return [w - each for w, each in zip(weights, jax.grad(loss)(weights))]
def decode(cache, x, position):
    for n in range(3):
        cache[n] = lax.dynamic_update_slice(cache[n], x, (position, 0))
        x = jax.nn.softmax(x @ cache[n].T) @ cache[n]
    return x, cache
table = np.random.default_rng(0).random((100_000, 32), "f")
state, halves = ({"w": ones(256, 256)},) * 2, [jnp.bfloat16(ones(64, 64))] * 2
FUNCTIONS = {
    "strided": (conv(window_strides=(2, 2), padding="SAME"), ones(2, 15, 16, 4), ones(3, 5, 4, 8)),
    "dilated": (
        conv(window_strides=(1, 2), padding=((2, 1), (-1, 3)), lhs_dilation=(2, 3), rhs_dilation=(2, 1)),
        ones(2, 9, 8, 4), ones(3, 3, 4, 8)),
    "grouped": (
        conv(window_strides=(1, 1), padding="SAME", feature_group_count=4),
        ones(2, 9, 8, 4), ones(3, 3, 1, 8)),
    "embedding": (jax.grad(lambda w: (w[jnp.arange(50) % 7] ** 2).sum()), ones(100, 32)),
    "sorted": (lambda x: jnp.sort(x).cumsum(), ones(1000)),
    "spectrum": (lambda x: jnp.fft.fft(x).real, ones(8, 256)),
    "attention": (
        jax.grad(lambda q, k: jax.nn.softmax(jnp.einsum("bqd,bkd->bqk", q, k)).std()),
        *[ones(4, 32, 16)] * 2),
    "branching": (lambda x, p: lax.cond(p > 0, lambda: x @ x, lambda: x + 1), ones(64, 64), 1.0),
    "ten": (lambda x: lax.fori_loop(0, 10, lambda _, y: y @ x, x), ones(64, 64)),
    "thousand": (lambda x: lax.fori_loop(0, 1000, lambda _, y: y @ x, x), ones(64, 64)),
    "until": (lambda x: lax.while_loop(lambda x: x.sum() < 9, lambda x: x @ x, x), ones(64, 64)),
    "inverse": (lambda x: jnp.linalg.inv(x), ones(16, 16)),
    "sliced": (lambda x, i: lax.dynamic_slice(x, (i, 0), (2, 64)) + 1, ones(6400, 64), 1),
    "kept": (jax.grad(stack, 1), ones(1024, 32), ones(32, 32)),
    "repeated": (jax.grad(lambda x, w: stack(x, w, jax.checkpoint), 1), ones(1024, 32), ones(32, 32)),
    "scanned": (jax.grad(scanned), ones(24, 32, 32), ones(1024, 32)),
    "undonated": (momentum, *state, {"x": ones(4, 256)}),
    "donated": (lambda *inputs: momentum(*inputs), *state, {"x": ones(4, 256)}),
    "crowded": (descend, [ones(256, 256)] * 12, ones(64, 256)),
    "crowded_donated": (lambda *inputs: descend(*inputs), [ones(256, 256)] * 12, ones(64, 256)),
    "decode": (decode, [ones(4096, 64)] * 3, ones(1, 64), 0),
    "closure": (lambda rows: jnp.asarray(table)[rows].sum(), np.arange(8)),
    "narrow": (lambda x, w: x @ w, *halves),
    "promoted": (promoted, *halves),
    "three": (three, ones(8, 64), ones(64, 64), ones(64, 2048)),
}
truth = {}
for name, (function, *arguments) in FUNCTIONS.items():
    function.__name__ = name
    donated = {"donated": (0, 1), "crowded_donated": (0,)}.get(name, ())
    compiled = jax.jit(function, donate_argnums=donated).lower(*arguments).compile()
    memory = compiled.memory_analysis()
    sizes = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
    shared = memory.alias_size_in_bytes
    truth[name] = {**compiled.cost_analysis(), "donated": shared, "peak": sizes - shared}
json.dump(truth, open("truth.json", "w"))
"""
PRODUCT = 2 * 64**3


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    return dumped(tmp_path_factory.mktemp("costs"), SCRIPT)


def xlas(dump, name):
    return json.loads((dump.parent / "truth.json").read_text())[name]


def report_of(dump, name):
    return ngtf_viewer.load(dump).report(graph=name)


def graph_of(dump, name):
    (graph,) = report_of(dump, name)["graphs"]
    return graph


def live_bytes(graph, **wanted):
    groups = graph["clusters"][0]["live_at_peak"]
    return sum(each["bytes"] for each in groups if wanted.items() <= each.items())


@pytest.mark.parametrize(
    "name", ["strided", "dilated", "grouped", "embedding", "sorted", "spectrum", "attention", "branching"]
)
def test_arithmetic_is_xlas(dump, name):
    graph = graph_of(dump, name)
    assert graph["flops"] == xlas(dump, name)["flops"] > 0
    for table in ("kernels", "layers", "work_by_line"):
        for key in ("flops", "bytes"):
            assert sum(each[key] for each in graph[table]) == graph[key]


@pytest.mark.parametrize("name", ["strided", "spectrum", "attention", "sliced"])
def test_bytes_are_xlas(dump, name):
    assert graph_of(dump, name)["bytes"] == pytest.approx(xlas(dump, name)["bytes accessed"], rel=0.02)


def test_a_loop_counts_by_its_trips(dump):
    assert graph_of(dump, "ten")["flops"] == pytest.approx(10 * PRODUCT, rel=1e-4)
    assert graph_of(dump, "thousand")["flops"] == pytest.approx(1000 * PRODUCT, rel=1e-4)


@pytest.mark.parametrize(("name", "cause"), [("until", "a loop's trips"), ("inverse", "unknown: LAPACK")])
def test_an_unknown_cost_is_unknown(dump, name, cause):
    assert graph_of(dump, name)["flops"] is None
    assert cause in run("report", dump, "--graph", name).stdout


def test_the_live_values_are_those_of_the_fullest_step(dump):
    graph = graph_of(dump, "kept")
    files = (next(dump.glob(f"*jit_kept*{each}.txt")) for each in ("live-range", "buffer-assignment"))
    ranges, fullest = live_memory(*(each.read_text() for each in files))
    lives = [ranges[name] for each in graph["clusters"][0]["live_at_peak"] for name in each["values"]]
    assert max(first for first, _ in lives) <= min(last for _, last in lives)
    assert live_bytes(graph) == pytest.approx(fullest, rel=0.01)


@pytest.mark.parametrize(("name", "layer", "count"), [("kept", "stack", 30), ("scanned", "body", 24)])
def test_activations_are_found_and_lead(dump, name, layer, count):
    report = report_of(dump, name)
    assert live_bytes(report["graphs"][0], kind="activations") >= count * 1024 * 32 * 4
    assert report["advice"][0]["kind"] == "activations" and "jax.checkpoint" in report["advice"][0]["text"]
    assert name == "kept" or report["advice"][0]["layer"] == layer


def test_remat_is_shown_and_not_advised_again(dump):
    report = report_of(dump, "repeated")
    repeated = sum(each["repeated_flops"] for each in report["graphs"][0]["kernels"])
    assert repeated >= 16 * 2 * 1024 * 32 * 32 and report["advice"] == []
    assert "repeats the forward pass" in run("report", dump, "--graph", "repeated").stdout


def test_state_that_could_be_donated_is_named(dump):
    before, after = (report_of(dump, name) for name in ("undonated", "donated"))
    donatable = before["graphs"][0]["clusters"][0]["donatable"]
    assert [each["holder"] for each in donatable] == ["params['w']", "velocity['w']"]
    assert sum(each["bytes"] for each in donatable) == xlas(dump, "donated")["donated"]
    assert [each["kind"] for each in before["advice"]] == ["donation"] and after["advice"] == []
    sizes = [live_bytes(before["graphs"][0], kind=kind) for kind in ("weights", "state", "inputs")]
    assert sizes == [256 * 256 * 4, 256 * 256 * 4, 4 * 256 * 4]


def test_donating_is_promised_only_what_it_saves(dump):
    before, after = (xlas(dump, name)["peak"] for name in ("crowded", "crowded_donated"))
    (share,) = (e["share_of_memory"] for e in report_of(dump, "crowded")["advice"] if e["kind"] == "donation")
    assert before - after < 0.8 * xlas(dump, "crowded_donated")["donated"]
    assert share == pytest.approx(1 - after / before, abs=0.05)


def test_the_copy_that_becomes_the_new_cache_is_an_output(dump):
    assert live_bytes(graph_of(dump, "decode"), kind="outputs") >= 3 * 4096 * 64 * 4


def test_a_large_array_in_a_closure_leads(dump):
    assert [each["kind"] for each in report_of(dump, "closure")["advice"]] == ["constants"]


def test_a_product_in_a_wider_type_has_its_cause(dump):
    (by_backend,) = (each["widened"] for each in graph_of(dump, "narrow")["kernels"] if each["widened"])
    assert by_backend == {"asked": "bfloat16", "ran": "float32", "cause": None}
    (first, *_) = report_of(dump, "promoted")["advice"]
    line = SCRIPT.splitlines().index("    x = x * np.float32(0.5)") + 1
    assert (first["kind"], first["source"]) == ("upcast", f"model.py:{line}")


def test_an_oversized_layer_leads(dump):
    report = report_of(dump, "three")
    assert [(each["kind"], each["layer"]) for each in report["advice"]] == [("large_layer", "wide")]
    flops = {each["name"]: each["flops"] for each in report["graphs"][0]["layers"]}
    assert flops["first"] == flops["last"] == 2 * 8 * 64 * 64 and flops["wide"] == 2 * 8 * 64 * 2048


def test_with_nothing_to_change_it_says_so(dump):
    assert "Nothing in this dump stands out" in run("report", dump, "--graph", "attention").stdout


@pytest.mark.parametrize("past", [-300, 300])
def test_a_cut_list_of_live_values_is_left_out(dump, tmp_path, past):
    for path in dump.glob("*jit_kept*.txt"):
        text = path.read_text()
        (tmp_path / path.name).write_text(
            text[: text.index("(peak)") + past] if "live" in path.name else text
        )
    report = answer("report", tmp_path)
    assert report["graphs"][0]["clusters"][0]["live_at_peak"] == []
    assert any("live-range.txt: the file is truncated" in each for each in report["warnings"])


def test_more_trips_are_a_change_and_fail_the_baseline(dump, tmp_path):
    paths = []
    for name in ("ten", "thousand"):
        text = next(dump.glob(f"*jit_{name}.*after_optimizations.txt")).read_text()
        paths.append(tmp_path / f"{name}.txt")
        paths[-1].write_text(re.sub(rf"(jit[_(]){name}", r"\1solve", text))
    text = run("diff", *paths).stdout
    assert "100.0 times as much" in text.splitlines()[0] and "No change" not in text
    (baseline := tmp_path / "old.json").write_text(run("report", paths[0], "--json").stdout)
    assert "arithmetic rose" in run("report", paths[1], "--baseline", baseline, status=1).stderr
    run("report", paths[0], "--baseline", baseline)
    assert (
        "has no times"
        in run("report", paths[0], "--baseline", baseline, "--max-slowdown", 9, status=1).stderr
    )
    assert "needs --baseline" in run("report", paths[0], "--max-slowdown", 9, status=2).stderr


SHARDED = """import os
os.environ["XLA_FLAGS"] += " --xla_force_host_platform_device_count=4"
import jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
mesh = Mesh(np.array(jax.devices()), ["all"])
def step(x, w):
    with jax.named_scope("summed"):
        x = (x @ w) / 3
    with jax.named_scope("gathered"):
        return x, jnp.tanh(w / 3)
split = [NamedSharding(mesh, each) for each in (P(None, "all"), P("all"))]
ones = np.ones((64, 64), "f")
jax.jit(step, in_shardings=split, out_shardings=NamedSharding(mesh, P()))(ones, ones)
"""


def test_each_collective_has_the_layer_that_needed_it(tmp_path):
    dump = dumped(tmp_path, SHARDED)
    graph = graph_of(dump, "step")
    collectives = {each["name"]: each["op"] for each in graph["kernels"] if each["kind"] == "collective"}
    layers = {e["name"]: [collectives[k] for k in e["kernels"] if k in collectives] for e in graph["layers"]}
    assert layers == {"summed": ["all-reduce"], "gathered": ["all-gather"]}
    assert graph["clusters"][0]["device_count"] == 4
    text = run("report", dump).stdout
    assert "On 4 devices; figures are per device" in text and "2 collectives: 32.8 kB a run" in text


CACHED = """import jax, jax.numpy as jnp, numpy as np
class Attend:
    def __call__(self, cache, x):
        cache = jax.lax.dynamic_update_slice(cache, x, (3, 0))
        return cache, cache @ x.T
def decode(cache, x):
    return Attend()(cache, x)
def donated(cache, x):
    return Attend()(cache, x)
def depthwise(x, w):
    def loss(w):
        with jax.named_scope("dw"):
            y = jax.lax.conv_general_dilated(
                x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=8)
        return (y ** 2).sum()
    return w - jax.grad(loss)(w)
for function in (jax.jit(decode), jax.jit(donated, donate_argnums=0)):
    function(jnp.ones((4096, 64)), np.ones((1, 64), "f"))
jax.jit(depthwise)(np.ones((2, 16, 16, 8), "f"), np.ones((5, 5, 1, 8), "f"))
jax.lax.scan(lambda carry, _: (carry + 1, None), np.ones((4096, 64), "f"), length=3)
"""


@pytest.fixture(scope="module")
def cached(tmp_path_factory):
    return dumped(tmp_path_factory.mktemp("cached"), CACHED)


def test_an_undonated_cache_explains_its_copy_and_a_donated_one_counts_once(cached):
    (finding,) = report_of(cached, "decode")["advice"]
    assert finding["kind"] == "donation" and "cache; that takes 1 whole copy" in finding["text"]
    assert live_bytes(graph_of(cached, "donated"), kind="state") == 4096 * 64 * 4


def test_an_eager_scan_cannot_donate(cached):
    assert report_of(cached, "scan")["advice"] == []


def test_a_depthwise_gradient_is_in_its_layer(cached):
    graph = graph_of(cached, "depthwise")
    assert next(each["flops"] for each in graph["layers"] if each["name"] == "dw") > 0.95 * graph["flops"]


def test_a_layer_with_an_unknown_part_is_still_listed(dump):
    assert "and more, in kernels of unknown cost" in run("report", dump, "--graph", "inverse", "--all").stdout


def test_a_dump_does_not_differ_from_its_optimised_module(dump, tmp_path):
    for path in dump.glob("*jit_kept*after_optimizations*"):
        shutil.copy(path, tmp_path)
    for sides in ((dump, tmp_path), (tmp_path, dump)):
        assert "  No change." in run("diff", *sides, "--graph", "kept").stdout.splitlines()


PMAP = """import os
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
import jax, jax.numpy as jnp, numpy as np
def train(params, velocity, batch, rate):
    gradient = jax.lax.pmean(jax.grad(lambda w: jnp.tanh(batch @ w).sum())(params), "devices")
    velocity = 0.9 * velocity + gradient
    return params - rate * velocity, velocity
step, weights = jax.pmap(train, "devices", static_broadcasted_argnums=3), np.ones((2, 256, 256), "f")
for rate in (0.1, 0.2):
    step(weights, weights, np.ones((2, 4, 256), "f"), rate)
"""


def test_pmap_is_read_as_jit_is(tmp_path):
    capture_script(tmp_path, PMAP)
    report = answer("report", tmp_path / "dump")
    sizes = [live_bytes(report["graphs"][0], kind=kind) for kind in ("weights", "state", "inputs")]
    assert sizes == [256 * 256 * 4, 256 * 256 * 4, 4 * 256 * 4]
    (recompile,) = report["recompiles"]
    assert recompile["name"] == "train"
    assert [(each["kind"], each["input"]) for each in recompile["causes"]] == [("static_argument", "rate")]
