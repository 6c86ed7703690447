"""What a report leads with, its length, and the gate on time."""

import json

import pytest

from ngtf_viewer.analysis.advice.kernels import kernel_advice
from ngtf_viewer.analysis.advice.layers import layer_advice
from ngtf_viewer.analysis.answers.kernels import kernel_summary
from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.model import KernelKind
from tests.support import CNN, HLO, NGRAPH, SAMPLES, answer, run

DUMPS = [
    *sorted(set(HLO.glob("*.tar.xz")) - {HLO / "jax_48_layers.tar.xz"}),
    CNN,
    NGRAPH / "resnet50_without_add.tar.xz",
    *(SAMPLES / each for each in ("onnxruntime/cpu", "onnxruntime/openvino", "litert/cnn", "mindspore/ir")),
]


@pytest.mark.parametrize("dump", DUMPS, ids=lambda each: each.name)
def test_a_report_fits_forty_lines_and_leads_with_advice(dump):
    lines, report = run("report", dump).stdout.splitlines(), answer("report", dump)
    assert len(lines) <= 40 and len(report["advice"]) <= 3
    assert not any("no instruction left" in each or "fetches div_no_nan" in each for each in lines)
    if report["verdict"] not in ("failed", "incomplete"):
        first = lines[lines.index("What to change first") + 1]
        assert first.startswith("  1. " if report["advice"] else "  Nothing in this dump")


def test_the_op_that_splits_a_model_leads():
    (first, *_) = answer("report", NGRAPH / "resnet50_without_add.tar.xz")["advice"]
    assert first["kind"] == "host" and "16 Add" in first["text"] and "17 clusters into 1" in first["remedy"]


def test_a_recompile_leads_with_its_share_of_the_compile_time():
    report = answer("report", HLO / "recompiles.tar.xz")
    (first, *_), times = (
        report["advice"],
        [g["clusters"][0]["compile_ms"] for g in report["graphs"] if not g["setup"]],
    )
    own = [g["clusters"][0]["compile_ms"] for g in report["graphs"] if g["name"] == "score"]
    assert first["kind"] == "recompile" and "pad or bucket" in first["remedy"]
    assert first["share_of_time"] == pytest.approx(sum(own[1:]) / sum(times), abs=0.01)


@pytest.mark.parametrize(("factor", "kinds"), [(1, []), (40, ["slow_layer"])])
def test_a_slow_layer_stands_out_from_a_big_one(factor, kinds):
    """Each kernel takes 1 µs per 10,000 operations or bytes, and the attention `factor` times that."""
    findings = open_dump(HLO / "jax_step.tar.xz").findings()
    facts = findings.compiled.whole_function
    facts.kernels = [
        each._replace(
            time_us=max(each.cost[:2]) / 1e4 * (factor if "attention" in " ".join(each.origins[:1]) else 1)
        )
        for each in facts.kernels
    ]
    found = list(layer_advice(findings))
    assert [each.kind for each in found] == kinds
    assert all(each.place.layer == "layer_0/attention" for each in found)


@pytest.mark.parametrize(("limit", "status"), [(None, 0), (20, 1), (30, 0)])
def test_time_fails_the_baseline_only_when_asked(tmp_path, limit, status):
    old = answer("report", HLO / "jax_step.tar.xz")
    for kernel in old["graphs"][0]["kernels"]:
        kernel["time_us"] = kernel["time_us"] and kernel["time_us"] / 1.25
    (baseline := tmp_path / "old.json").write_text(json.dumps(old))
    options = ["--max-slowdown", limit] if limit else []
    done = run("report", HLO / "jax_step.tar.xz", "--baseline", baseline, *options, status=status)
    assert ("(+25.0%), over --max-slowdown 20" in done.stderr) == bool(status)


@pytest.mark.parametrize(("only_duplicates", "kinds"), [(False, ["copies"]), (True, [])])
def test_another_order_of_axes_is_advised_only_for_copies_that_change_it(only_duplicates, kinds):
    findings = open_dump(HLO / "jax_step.tar.xz").findings()
    facts = findings.compiled.whole_function
    first, *rest = facts.kernels
    cost = first.cost._replace(only_duplicates=only_duplicates)
    facts.kernels = [first._replace(kind=KernelKind.COPY, origins=(), time_us=1e6, cost=cost), *rest]
    assert [each.kind for each in kernel_advice(findings, kernel_summary(findings))] == kinds
