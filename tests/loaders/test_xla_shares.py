"""Whose time a kernel's is, where its metadata names too many ops, or the profile misses some."""

from ngtf_viewer.analysis.advice.layers import layer_advice
from ngtf_viewer.analysis.answers.cost_tree import cost_tree
from ngtf_viewer.api.inputs import open_dump
from tests.support import HLO, NGRAPH, answer

MODULE = """HloModule jit_step, is_scheduled=true

%fused (p: f32[8,8]) -> f32[64] {
  %p = f32[8,8]{1,0} parameter(0)
  %flat = f32[64]{0} bitcast(%p), metadata={op_name="jit(step)/head/dot_general"}
  BETWEEN
  ROOT %t = f32[64]{0} tanh(%own), metadata={op_name="jit(step)/score/tanh"}
}

ENTRY %main (x: f32[8,8]) -> f32[64] {
  %x = f32[8,8]{1,0} parameter(0), metadata={op_name="x"}
  %dot = f32[8,8]{1,0} dot(%x, %x), lhs_contracting_dims={1}, rhs_contracting_dims={0}, \
metadata={op_name="jit(step)/head/dot_general"}
  ROOT %fusion = f32[64]{0} fusion(%dot), kind=kLoop, calls=%fused
}
"""
NAMED = '%own = f32[64]{0} abs(%flat), metadata={op_name="jit(step)/score/abs"}'


def timed(folder, between=NAMED):
    """Each kernel takes 60 µs."""
    path = folder / "module_0001.jit_step.cpu_after_optimizations.txt"
    path.write_text(MODULE.replace("BETWEEN", between))
    findings = open_dump(folder).findings()
    facts = findings.compiled.whole_function
    facts.kernels = [each._replace(time_us=60) for each in facts.kernels]
    return findings, {each.name: each.time_us for each in findings.layers}


def test_an_op_has_no_share_for_a_bitcast(tmp_path):
    findings, times = timed(tmp_path)
    assert (times["head"], times["score"]) == (60, 60)
    assert [each.name for each in findings.kernels_of["jit(step)/head/dot_general"]] == ["dot", "fusion"]
    assert cost_tree(findings).root.parts["head"].costs[0] == 60


def test_an_op_has_no_share_for_a_constant_that_xla_shares(tmp_path):
    shared = """%c = f32[] constant(0.5)
  %wide = f32[64]{0} broadcast(%c), dimensions={}, metadata={op_name="jit(step)/head/div"}
  %own = f32[64]{0} multiply(%flat, %wide), metadata={op_name="jit(step)/score/mul"}"""
    _, times = timed(tmp_path, between=shared)
    assert (times["head"], times["score"]) == (60, 60)


def test_unless_nameless_work_may_be_its_own(tmp_path):
    _, times = timed(tmp_path, between="%own = f32[64]{0} abs(%flat)")
    assert (times["head"], times["score"]) == (90, 30)


def test_missed_time_is_called_an_estimate():
    findings = open_dump(HLO / "jax_step.tar.xz").findings()
    facts = findings.compiled.whole_function
    slow = next(e for e in facts.kernels if e.cost.product_type and "attention" in e.origins[0])
    facts.kernels = [
        each._replace(time_us=max(each.cost[:2]) / 1e4, missed_us=1e6 * (each is slow))
        for each in facts.kernels
    ]
    (advice,) = layer_advice(findings)
    (layer,) = (each for each in findings.layers if each.name == advice.place.layer)
    assert str(advice.stake).startswith(f"{layer.time_us / findings.time_us:.0%} of the time (perhaps")
    assert any("misses up to 1.00 s" in each for each in cost_tree(findings).notes["time"])


def test_one_short_sample_makes_no_layer_too_large():
    assert [each["kind"] for each in answer("report", NGRAPH / "loop")["advice"]] == ["host"]
