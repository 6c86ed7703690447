"""`why`, `diff` and `--baseline` on XLA's modules. Expected values are read from the HLO text."""

import json

import pytest

from ngtf_viewer.words import duration
from tests.support import HLO, SAMPLES, answer, error_of, run

PASSES, KERAS, CLUSTERED, PREDICT, STEP = (
    SAMPLES / "hlo" / f"{name}.tar.xz"
    for name in ("jax_passes", "keras_fit", "auto_clustered", "tf_profiled", "jax_step")
)
FUSED = """HloModule jit_f, is_scheduled=true

%body (p: f32[4]) -> f32[4] {
  %p = f32[4]{0} parameter(0)
  %neg.1 = f32[4]{0} negate(%p), metadata={op_name="jit(f)/a/neg"}
  ROOT %exp.1 = f32[4]{0} exponential(%neg.1), metadata={op_name="jit(f)/b/exp"}
}

ENTRY %main (x: f32[4]) -> f32[4] {
  %x = f32[4]{0} parameter(0), metadata={op_name="x"}
  ROOT %fusion.1 = f32[4]{0} fusion(%x), kind=kLoop, calls=%body
}
"""
APART = """HloModule jit_f, is_scheduled=true

ENTRY %main (x: f32[4]) -> f32[4] {
  %x = f32[4]{0} parameter(0), metadata={op_name="x"}
  %neg.1 = f32[4]{0} negate(%x), metadata={op_name="jit(f)/a/neg"}
  %copy.1 = f32[4]{0} copy(%neg.1)
  ROOT %exp.1 = f32[4]{0} exponential(%copy.1), metadata={op_name="jit(f)/b/exp"}
}
"""


@pytest.fixture
def module(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_an_op_of_a_cluster_is_followed_to_its_module_and_kernels():
    (node,) = answer("why", CLUSTERED, "head/Softmax")["nodes"]
    assert node["cluster"] == "cluster_1"
    assert "subtract_exponential_fusion" in node["targets"]
    assert any("in module 0001" in step["event"] for step in node["steps"])


def test_an_instruction_is_found_inside_its_fusion():
    (kernel,) = answer("why", PREDICT, "%divide.3")["kernels"]
    assert kernel["origins"] == ["hidden/add", "hidden/Relu", "gate/Sigmoid", "gate/mul"]
    assert kernel["layers"] == ["hidden", "gate"]
    assert answer("why", PREDICT, kernel["name"])["kernels"] == [kernel]
    assert "shared with hidden" in run("why", PREDICT, "gate").stdout


@pytest.mark.parametrize("dump", [STEP, KERAS, CLUSTERED])
def test_a_layer_has_the_kernels_that_the_report_gives_it(dump):
    report = answer("report", dump)
    (graph,) = (each for each in report["graphs"] if each["id"] == report["main_graph"])
    layers = [each for each in graph["layers"] if each["kernels"] and each["ops"]]
    assert layers
    for layer in layers[:4]:
        told = answer("why", dump, layer["name"], "--graph", graph["id"])["layers"]
        (own,) = (each for each in told if each["name"] == layer["name"])
        assert [kernel["name"] for kernel in own["kernels"]] == layer["kernels"]


def test_a_layer_has_its_gradient_kernels():
    (layer,) = answer("why", KERAS, "block/head", "--graph", "0")["layers"]
    backward = [each for each in layer["kernels"] if each["direction"] == "backward"]
    assert any("gradient_tape/block/head/MatMul/MatMul" in each["origins"] for each in backward)


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("data", "an input of the function"),
        ("block/norm/mul/ReadVariableOp", "no instruction of its own"),
        ("Sum", "no instruction names it"),
    ],
)
def test_an_op_without_instructions_is_not_called_optimised_away(name, ending):
    assert answer("why", KERAS, name, "--graph", "0")["nodes"][0]["summary"].startswith(ending)


def test_the_passes_of_a_module_are_listed_and_compared():
    passes = answer("diff", PASSES)["graphs"][0]["passes"]
    assert [each["name"] for each in passes] == answer("report", PASSES)["graphs"][0]["passes"]
    assert not any(each["renamed"] for each in passes[1:])
    fusion = answer("diff", PASSES, "--pass", "fusion")
    members = {each["name"]: each["absorbed"] for each in fusion["fused"]}
    assert members["negate_exponential_fusion"] == ["neg.1", "exp.3"]
    assert fusion["added"] == fusion["changed"] == []
    assert answer("diff", PASSES, "--from", "after_layout_assignment", "--to", "fusion") == fusion


def test_a_pass_that_several_clusters_have_needs_its_cluster():
    assert "cluster_0/cpu_after_optimizations" in error_of("diff", CLUSTERED, "--pass", "cpu_after")
    assert answer("diff", CLUSTERED, "--pass", "cluster_0/cpu_after")["fused"]


def test_two_runs_differ_by_what_their_kernels_do(module):
    fused = module("fused.txt", FUSED)
    assert "No change." in run("diff", fused, module("again.txt", FUSED.replace(".1", ".7"))).stdout
    kernels = answer("diff", fused, module("apart.txt", APART))["kernels"]
    assert [each["name"] for each in kernels["removed"]] == ["fusion.1"]
    assert kernels["after"] == {"kernels": 3, "library_calls": 0, "copies": 1}
    assert "x: float32[4] → float32[8]" in run("diff", fused, module("8.txt", FUSED.replace("4", "8"))).stdout


def test_two_modules_of_one_dump_are_compared():
    assert answer("diff", KERAS, "--graph", "0", "--graph", "245")["kernels"]["changed_inputs"] == [
        "data",
        "data_1",
    ]


def test_the_baseline_gate_fails_on_more_kernels_and_copies(module):
    fused, apart = module("fused.txt", FUSED), module("apart.txt", APART)
    failed = run(
        "report", apart, "--baseline", module("a.json", json.dumps(answer("report", fused))), status=1
    )
    assert "kernels rose from 1 to 3" in failed.output
    assert "copies rose from 0 to 1" in failed.output
    run("report", fused, "--baseline", module("b.json", json.dumps(answer("report", apart))))
    run("report", KERAS, "--baseline", module("c.json", json.dumps(answer("report", KERAS))))


def test_an_op_that_the_original_graph_lacks_still_has_its_kernels(module):
    original = module("original.pbtxt", 'node { name: "jit(f)/a/neg" op: "Neg" }')
    (node,) = answer("why", module("fused.txt", FUSED), "b/exp", "--original", original)["nodes"]
    assert node["targets"] == ["fusion.1"]


def test_a_scope_inside_a_layer_is_told_like_a_layer():
    (scope,) = answer("why", KERAS, "block/expand/Gelu", "--graph", "0")["layers"]
    assert scope["name"] == "block/expand/Gelu"
    assert all(any("/Gelu/" in name for name in each["origins"]) for each in scope["kernels"])
    assert "the rest of block/expand" in run("why", KERAS, "block/expand/Gelu", "--graph", "0").stdout


def test_instructions_of_an_inlined_call_are_fused_and_not_removed():
    diff = answer(
        "diff", HLO / "jax_passes.tar.xz", "--from", "before_optimizations", "--to", "after_optimizations"
    )
    members = {each["name"]: set(each["absorbed"]) for each in diff["fused"]}
    assert members["add_tanh_fusion"] == {"dynamic_slice.1", "add.1", "tanh.1"}
    assert members["reduce_log_fusion"] >= {"exp.2", "reduce_sum.7", "log.1"}
    # The optimised module still has both of log-softmax's subtractions.
    assert {"sub.11", "sub.15"} <= set(diff["untraced"]) - set(diff["removed"])


def test_a_kernel_without_ops_is_told_from_others_by_its_shape(module):
    def with_fills(name, sizes):
        fills = "".join(
            f"  %fill.{n} = f32[{size}]{{0}} iota(), iota_dimension=0\n" for n, size in enumerate(sizes)
        )
        return module(name, APART.replace("  ROOT", f"{fills}  ROOT"))

    text = run("diff", with_fills("old.txt", [64, 2]), with_fills("new.txt", [2])).stdout
    assert "fill.0" in text and "fill.1" not in text


def test_a_line_has_the_time_that_the_report_gives_it():
    line = answer("report", STEP)["graphs"][0]["source_lines"][0]
    assert f"take {duration(line['time_us'])} a run" in run("why", STEP, line["source"]).stdout


def test_a_clusters_box_counts_all_its_kernels():
    kernels = [each for graph in answer("report", CLUSTERED)["graphs"] for each in graph["kernels"]]
    picture = run("export", CLUSTERED, "-f", "dot", "-o", "-", "--detail", "clusters").stdout
    assert f"{sum(each['cluster'] == 'cluster_1' for each in kernels)} kernels" in picture


def test_an_inner_layer_has_the_gradient_of_its_activation_but_an_op_is_no_layer(module):
    names = [
        "net/top/dense/Relu",
        "gradient_tape/net/top/dense/ReluGrad",
        "net/top/add",
        "gradient_tape/net/top/add/Sum",
    ]
    names += [f"net/top/op{n}" for n in range(4)]
    lines = "".join(
        f'  %k.{n} = f32[4]{{0}} negate(%x), metadata={{op_name="{e}"}}\n' for n, e in enumerate(names)
    )
    path = module(
        "tf.txt",
        f"HloModule f, is_scheduled=true\n\nENTRY %main {{\n  %x = f32[4]{{0}} parameter(0)\n{lines}}}\n",
    )
    (layer,) = answer("why", path, "top.dense")["layers"]
    assert [(each["name"], each["direction"]) for each in layer["kernels"]] == [
        ("k.0", "forward"),
        ("k.1", "backward"),
    ]
    assert answer("why", path, "add")["layers"] == []
