"""The quick readers of a fusion's body agree with the parser, however the body is written."""

import pytest

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import from_bytes
from ngtf_viewer.formats.hlo.module import Module

BODY = """\
  %q = f32[4]{0} parameter(1)
  %c = f32[] constant(2), metadata={op_name="shared"}
  %b = f32[4]{0} broadcast(%c), dimensions={}, metadata={op_name="scale"}
  %m = f32[4]{0} multiply(%q, %b), metadata={op_name="scale"}
  %p = f32[4]{0} parameter(0)
  %v = f32[4]{0} bitcast(%p), metadata={op_name="view"}
  %t = f32[4]{0} copy(%v), metadata={op_name="move"}
  %i = f32[4]{0} iota(), iota_dimension=0
  ROOT %r = f32[4]{0} clamp(%t, %m, %i), metadata={op_name="clip"}"""
RESULT = "clamp(copy(bitcast(x)),multiply(y,broadcast(constant(2))),iota())"
SPELLINGS = {
    "as XLA writes it": BODY,
    "without %": BODY.replace("%", ""),
    "with shapes": BODY.replace("(%q, %b)", "(f32[4]{0} %q, f32[4]{0} %b)"),
    "with tiles": BODY.replace("{0}", "{0:T(128)}"),
    "with tiled shapes": BODY.replace("(%q, %b)", "(f32[4]{0:T(128)} %q, f32[4]{0:T(128)} %b)"),
    "with an index": BODY.replace(", %i)", ", /*index=2*/%i)"),
    "with a comment": BODY.replace("  %v", "  // A view.\n  %v"),
    "with a parameter's metadata": BODY.replace("parameter(0)", 'parameter(0), metadata={op_name="x"}'),
    "without ROOT": BODY.replace("ROOT ", ""),
    "with the root earlier": BODY + "\n  %unused = f32[4]{0} negate(%r)",
}


def module_with(body):
    entry = "ENTRY %main {\n  ROOT %x = f32[4]{0} parameter(0)\n}\n"
    return Module(from_bytes("m.txt", f"HloModule m\n\n%body {{\n{body}\n}}\n\n{entry}".encode()))


def formula(form, literal, operands):
    return f"{form.opcode}({literal or ','.join(operands)})"


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_body_is_evaluated_alike_in_every_spelling(spelling):
    values, result = module_with(SPELLINGS[spelling]).evaluate("body", ["x", "y"], formula, {})
    assert result == RESULT
    assert values[:2] == ["constant(2)", "broadcast(constant(2))"]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_body_has_the_same_ops_in_every_spelling(spelling):
    module = module_with(SPELLINGS[spelling])
    ops, computing, busy = (
        [module.metadata.numbered[number].op_name for number in part] for part in module.work_within("body")
    )
    assert ops == ["scale", "view", "move", "clip"]
    assert (set(computing), set(busy)) == ({"scale", "clip"}, {"scale", "move", "clip"})


def test_a_cached_value_is_only_used_for_the_same_operands():
    module, known = module_with(BODY), {}
    module.evaluate("body", ["y", "x"], formula, known)
    assert module.evaluate("body", ["x", "y"], formula, known)[1] == RESULT


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("(%q, %b)", "(%q, %v)", "v is used but not defined"),
        ("%i", "%b", "this name is defined twice"),
        ("iota()", "fusion(), kind=kLoop, calls=%gone", "computation gone is called but not defined"),
        ("  %v", "  nonsense\n  %v", "not an HLO instruction"),
    ],
)
def test_a_damaged_body_is_an_error(old, new, cause):
    with pytest.raises(NgtfViewerError, match=cause):
        module_with(BODY.replace(old, new)).evaluate("body", ["x", "y"], formula, {})
