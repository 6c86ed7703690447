"""XLA's modules, held to what its own protos say."""

import pytest

from tests.files.test_variants import ENCODINGS
from tests.support import HLO, answer, error_of, run, truth

SETS = [
    "auto_clustered", "jax_gpu", "jax_passes", "jax_step", "keras_fit", "recompiles", "tf_2_9", "tf_profiled"
]  # fmt: skip


def kernels_by_module(report):
    modules = {}
    for graph in report["graphs"]:
        for kernel in graph["kernels"]:
            modules.setdefault((graph["id"], kernel["cluster"]), {})[kernel["name"]] = kernel
    return list(modules.values())


def optimised(folder):
    return min(folder.glob("*after_optimizations.txt"), key=lambda file: len(file.name))


@pytest.mark.parametrize("name", SETS)
def test_kernels_and_their_origins(unpacked, name):
    folder = unpacked(HLO / f"{name}.tar.xz")
    expected = [module["kernels"] for _, module in sorted(truth(folder)["modules"].items())]
    for found, kernels in zip(kernels_by_module(answer("report", folder)), expected, strict=True):
        assert found.keys() == kernels.keys()
        for kernel, facts in kernels.items():
            assert set(facts["op_names"]) <= set(found[kernel]["origins"]) <= set(facts["op_names_at_most"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("recompiles", "dimension 1 of tokens was 5, 7, 9, 12"),
        ("keras_fit", "one_step_on_data was compiled 2 times"),
        ("fails", "The run failed in label, at node format/AsString (tf_jit.py:47)."),
        ("jax_gpu", "20 cuBLAS"),
    ],
)
def test_what_the_report_leads_with(name, words):
    assert words in run("report", HLO / f"{name}.tar.xz").stdout


def test_a_function_compiled_whole_passes_the_strictest_gate():
    run("report", HLO / "jax_step.tar.xz", "--min-coverage", "100")


def test_a_function_that_failed_to_compile_is_not_told_to_dump_its_kernels():
    assert "rerun with" not in run("report", HLO / "fails.tar.xz").stdout


def test_a_view_of_a_product_is_no_recomputation():
    """Five kernels read this MatMul's result through a bitcast that has its name. Five do add the bias."""
    lines = [line.strip() for line in run("report", HLO / "keras_fit.tar.xz", "--all").stdout.splitlines()]
    assert "block/expand/BiasAdd, in 5" in lines
    assert "block/expand/Tensordot/MatMul, in 6" not in lines


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_module_as_users_have_it(unpacked, tmp_path, encoding):
    module = optimised(unpacked(HLO / "jax_passes.tar.xz"))
    (pasted := tmp_path / "pasted.txt").write_bytes(ENCODINGS[encoding](module.read_text()))
    assert kernels_by_module(answer("report", pasted)) == kernels_by_module(answer("report", module))


def test_a_cut_module_is_left_out_with_a_warning(unpacked):
    folder = unpacked(HLO / "recompiles.tar.xz")
    (module,) = folder.glob("module_0002*after_optimizations.txt")
    module.write_bytes(module.read_bytes()[:-200])
    report = answer("report", folder)
    assert [graph["id"] for graph in report["graphs"]] == ["0000", "0001", "0003"]
    assert any(module.name in each and "truncated" in each for each in report["warnings"])
    run("report", folder, "--min-coverage", "1", status=1)


def test_a_damaged_line_is_named(tmp_path):
    (path := tmp_path / "m.txt").write_text("HloModule m\n\nENTRY e {\n  ROOT b = f32[] negate(a)\n}\n")
    line = error_of("report", path)
    assert "m.txt" in line and "4" in line.partition("m.txt")[2] and "a is used but not defined" in line


def test_a_dump_of_protos_names_the_flag_for_text(unpacked):
    folder = unpacked(HLO / "jax_step.tar.xz")
    for file in folder.glob("*.txt"):
        file.unlink()
    assert "--xla_dump_hlo_as_text" in error_of("report", folder)


def test_the_steps_of_keras_are_not_recompiles_of_each_other(tmp_path):
    for number, scope in enumerate(["gradient_tape", "compile_loss", "dense"]):
        name = f"a_inference_one_step_on_data_{number}__.9"
        (tmp_path / f"module_000{number}.{name}.cpu_after_optimizations.txt").write_text(
            f"HloModule {name}\n\nENTRY e {{\n  x = f32[2] parameter(0)\n"
            f'  ROOT y = f32[2] negate(x), metadata={{op_type="Neg" op_name="{scope}/Neg"}}\n}}\n'
        )
    report = answer("report", tmp_path)
    assert [graph["name"].split()[-1] for graph in report["graphs"]] == [
        "training",
        "evaluation",
        "prediction",
    ]
    assert report["recompiles"] == []


def test_an_unknown_opcode_or_backend_is_not_guessed_at(tmp_path):
    text = """HloModule jit_step, is_scheduled=true
ENTRY main {
  x = f32[4] parameter(0)
  wave = f32[4] sine(x), metadata={op_name="jit(step)/sin"}
  ROOT new = f32[4] teleport(wave), metadata={op_name="jit(step)/teleport"}
}
"""
    for name in ("before_optimizations", "gfx942_gpu_after_optimizations"):
        (tmp_path / f"module_0001.jit_step.{name}.txt").write_text(text)
    report = answer("report", tmp_path)
    assert not report["incomplete"]
    assert [each["kind"] for each in report["graphs"][0]["kernels"]] == ["generated", "other"]
    assert "1 other kernel (1 teleport)" in run("report", tmp_path).stdout


def test_combined_collectives_belong_to_all_their_ops(tmp_path):
    def op(name, line):
        return f'metadata={{op_name="jit(step)/{name}" source_file="m.py" source_line={line}}}'

    start = f"""HloModule jit_step, is_scheduled=true
ENTRY main {{
  x = f32[4] parameter(0)
  a = f32[4] sine(x), {op("stem/sin", 3)}
  b = f32[4] cosine(x), {op("head/cos", 7)}
"""
    ends = {
        "before": "ROOT both = (f32[4], f32[4]) tuple(a, b)",
        "cpu_after": f"ROOT both = (f32[4], f32[4]) all-reduce(a, b), {op('(stem/sin:head/cos)', 3)}",
    }
    for name, end in ends.items():
        (tmp_path / f"module_0001.jit_step.{name}_optimizations.txt").write_text(f"{start}  {end}\n}}\n")
    (kernel,) = answer("why", tmp_path, "both")["kernels"]
    assert kernel["layers"] == ["stem", "head"]
    assert "m.py:3, m.py:7" in run("why", tmp_path, "both").stdout
