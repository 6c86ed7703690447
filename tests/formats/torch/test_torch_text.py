"""The parsers of what a trace holds. The texts are in the forms that PyTorch prints."""

import pytest

from ngtf_viewer.files.source import from_bytes
from ngtf_viewer.formats.torch import guards, messages, wrapper_code
from ngtf_viewer.formats.torch.fx_text import parse_graph
from ngtf_viewer.formats.torch.profile import read_profile
from ngtf_viewer.formats.torch.records import read_records
from ngtf_viewer.formats.torch.sizes import Sizes, Value, parse_value

PREFIX = b"V0102 03:04:05.678000 77 torch/_logging/structured.py:28] "
GRAPH = """class GraphModule(torch.nn.Module):
    def forward(self, s0: "Sym(s0)", L_x_: "f32[s0, 4][4, 1]cpu"):
        l_x_ = L_x_

        # File: /srv/model.py:7 in forward, code: y = x.relu() * 2
        relu: "f32[s0, 4][4, 1]cpu" = l_x_.relu();  l_x_ = None
        y: "f32[s0, 4][4, 1]cpu" = relu * 2

        # File: /srv/model.py:8 in forward, code: y += f(x, relu='y')
        call: "f32[][]cpu" = torch.ops.aten.sum.default(relu, y = 'y');  relu = None
        y += call;  y_1: "f32[s0, 4][4, 1]cpu" = y;  y = call = None
        return (y_1, None)
"""
CODE = """# AOT ID: ['3_forward']
cpp_fused_relu_0 = async_compile.cpp_pybinding(['float*'], r'''
extern "C"  void kernel(float* in_out_ptr0)
{ }
''')
def call(args):
    arg0_1, arg1_1 = args
    buf0 = empty_strided_cpu((2, 8), (8, 1), torch.float32)
    # [Provenance debug handles] extern_kernels.mm:1
    extern_kernels.mm(arg0_1, reinterpret_tensor(arg1_1, (4, 8), (1, 4), 0), out=buf0)
    buf1 = buf0; del buf0  # reuse
    cpp_fused_relu_0(buf1)
    return (buf1, )
"""
BREAK = """Graph break in user code at /srv/model.py:19
Graph Break Reason: Data-dependent branching
  Explanation: Detected data-dependent branching.
  Hint: Use `torch.cond`.

  Developer debug context: attempted to jump
User code traceback:
  File "/srv/model.py", line 33, in forward
    x = self.gate(x)
  File "/srv/model.py", line 19, in forward
    if g > 0:
"""


def records(text):
    damage = []
    return list(read_records(from_bytes("trace", text), {"a", "b"}, damage.append)), damage


def test_records_have_their_kind_id_and_payload():
    text = PREFIX + b'{"a": {}, "frame_id": 1, "frame_compile_id": 2, "rank": 3}\n\tone\n\t\ttwo\n'
    text += PREFIX + b'{"unwanted": not even JSON}\n'
    text += PREFIX + b'{"artifact": {"name": "b"}, "compiled_autograd_id": 4}\n'
    (first, second), damage = records(text)
    assert (first.kind, first.compile_id, first.rank, first.process) == ("a", "1/2", 3, 77)
    assert (first.payload, second.kind, second.compile_id, second.line, damage) == (
        "one\n\ttwo",
        "b",
        "!4",
        5,
        [],
    )


def test_a_record_may_span_many_reads():
    (first, second), _ = records(2 * (PREFIX + b'{"a": {}}\n' + b"\tline\n" * 900_000))
    assert first.payload.split() == second.payload.split() == ["line"] * 900_000


@pytest.mark.parametrize(("rest", "words"), [(b'{"a": nul}\n', "damaged"), (b'{"a": {', "cut short")])
def test_a_bad_record_is_reported_and_the_others_are_kept(rest, words):
    found, (damage,) = records(PREFIX + b'{"b": 1}\n' + PREFIX + rest)
    assert [each.kind for each in found] == ["b"] and "line 2" in damage and words in damage


def test_a_graph_has_ops_inputs_and_lines():
    graph = parse_graph(GRAPH)
    assert [(e.name, e.op, e.inputs, str(e.site)) for e in graph.nodes.values() if e.site] == [
        ("relu", "relu", ("l_x_",), "model.py:7"),
        ("y", "mul", ("relu",), "model.py:7"),
        ("call", "sum", ("relu",), "model.py:8"),
        ("y_1", "add", ("y", "call"), "model.py:8"),
    ]
    assert (graph.inputs, graph.outputs) == (["s0", "L_x_"], ["y_1", None])


def test_a_cut_graph_gives_its_start():
    names = list(parse_graph(GRAPH).nodes)
    for size in range(GRAPH.index("l_x_"), len(GRAPH)):
        found = list(parse_graph(GRAPH[:size]).nodes)
        assert found == names[: len(found)]


def test_a_repeated_name_makes_no_cycle():
    assert parse_graph(GRAPH.replace("call: ", "relu: ")).nodes["relu"].inputs == ("l_x_",)


def test_sizes_are_worked_out_from_symbols():
    value = parse_value("bf16[2*s0, Max(1, (s0//2))][0, 1]cuda:0")
    assert value == Value("bfloat16", ("2*s0", "Max(1, (s0//2))"), ("0", "1"))
    assert (Sizes({"s0": 6}).count(value), Sizes({"s0": 6}).stored_bytes(value)) == (36, 6)


@pytest.mark.parametrize("formula", ["u0", "1//0", "len('abc')", "(3).real", "-1", "(" * 300, "9" * 500])
def test_any_other_formula_is_unknown(formula):
    assert Sizes({}).of([formula]) is None


def test_generated_code_gives_calls_and_what_they_read():
    inputs = {"arg0_1": parse_value("f32[2, 4]"), "arg1_1": parse_value("f32[8, 4]")}
    code = wrapper_code.parse_code(CODE, inputs)
    product, relu = code.calls
    assert wrapper_code.aot_id(CODE) == ("3", "forward")
    assert (product.name, product.handle, relu.language) == ("aten::mm", "extern_kernels.mm:1", "cpp")
    assert [(e.makers, e.value.sizes) for e in product.reads] == [
        (("arg0_1",), ("2", "4")),
        (("arg1_1",), ("4", "8")),
    ]
    assert [each.makers for each in (*relu.reads, *code.results)] == [(0,), (1,)]
    assert wrapper_code.parse_code(CODE.partition("    return")[0], inputs).results is None


def test_a_kernels_parameters_may_have_types_with_colons():
    text = CODE.replace("float* in_out_ptr0", "at::BFloat16* in_out_ptr0")
    code = wrapper_code.parse_code(text, {})
    assert [each.makers for each in code.results] == [(1,)]


@pytest.mark.parametrize(
    ("body", "is_read"),
    [
        (
            "auto tmp0 = at::vec::Vectorized<float>::loadu(in_out_ptr0 + x0); tmp1.store(in_out_ptr0 + x0);",
            True,
        ),
        ("auto tmp0 = in_out_ptr0[x0];\n in_out_ptr0[x0] = tmp1;", True),
        ("tmp0 = tl.load(in_out_ptr0 + (x0), None)\n tl.store(in_out_ptr0 + (x0), tmp1, None)", True),
        ("tl.store(in_out_ptr0 + (x0), tmp1, None)\n tmp2 = tl.load(in_out_ptr0 + (x0), None)", False),
        ("auto out_ptr0 = in_out_ptr0;\n out_ptr0[x0] = sum;\n auto tmp0 = out_ptr0[x0];", False),
    ],
)
def test_a_kernel_that_changes_only_its_own_result_does_not_read_the_buffer(body, is_read):
    _, relu = wrapper_code.parse_code(CODE.replace("{ }", body), {}).calls
    assert (len(relu.reads), len(relu.writes)) == (is_read, 1)


def test_a_member_may_be_reached_through_the_modules_dictionary():
    source = "L['self']._modules['0'].__dict__['_modules']['up']._parameters['bias']"
    assert guards.place_of(source) == ("L['self']", ("0", "up"), "bias")


def test_a_break_has_its_reason_hint_and_stack():
    found = messages.parse_break(BREAK)
    assert (found.reason, found.hints) == ("Data-dependent branching", ("Use `torch.cond`.",))
    assert [(each.line, each.code) for each in found.stack] == [(33, "x = self.gate(x)"), (19, "if g > 0:")]


@pytest.mark.parametrize(
    "text", ['["0/1: n == 2  # f(n)", "0/0: n == 1"]', "0/1: n == 2  # f(n)\n  more\n0/0: n == 1"]
)
def test_failed_guards_are_json_or_lines(text):
    assert messages.failed_guards(text) == ["n == 2", "n == 1"]


def test_a_source_gives_its_module():
    source = "L['self']._modules['blocks']._modules['0']._parameters['weight']"
    assert guards.place_of(source) == ("L['self']", ("blocks", "0"), "weight")
    assert guards.plain_source(source) == "self.blocks.0.weight"
    assert guards.place_of("L['self']._modules['up'].cache") is None


def test_a_profile_nests_spans_and_gives_a_launch_its_devices_time():
    def event(category, start, length):
        figures = f'"ts": {start}, "dur": {length}, "pid": 7, "tid": 1, "args": {{"correlation": 5}}'
        return f'{{"ph": "X", "cat": "{category}", "name": "{category}", {figures}}}'

    events = [
        event("cuda_driver", 12, 1),
        event("kernel", 40, 30),
        event("cpu_op", 10, 5),
        event("cpu_op", 15, 5),
    ]
    profile = read_profile(from_bytes("profile.json", f'{{"traceEvents": [{", ".join(events)}]}}'.encode()))
    assert [[child.device_us for child in each.children] for each in profile.spans] == [[30], []]


def test_a_line_is_found_behind_other_notes():
    noted = GRAPH.replace(
        "# File: /srv/model.py:8", "# ac_graph_id: 2 - PREFER_RECOMPUTE File: /srv/model.py:8"
    )
    assert str(parse_graph(noted).nodes["call"].site) == "model.py:8"


def test_a_guard_on_an_attribute_tells_whose_line_it_is():
    guard = (
        "+- TRUE_MATCH: L['self']._modules['up'].training == True  # if {}.training:  # model.py:9 in forward"
    )
    ((place, site),) = guards.selves_in(f"{guard.format('self')}\n{guard.format('self.up')}\n")
    assert (place.path, site.line) == (("up",), 9)
