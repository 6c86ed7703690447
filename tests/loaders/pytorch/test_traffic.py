"""The graphs and the code are in the forms that Inductor writes. Every figure is a count of floats."""

from ngtf_viewer.formats.torch.fx_text import parse_graph
from ngtf_viewer.formats.torch.sizes import Sizes
from ngtf_viewer.formats.torch.wrapper_code import parse_code
from ngtf_viewer.loaders.pytorch.kernel_nodes import stated_nodes
from ngtf_viewer.loaders.pytorch.traffic import Traffic


def kernel(name, parameters):
    signature = ", ".join(f"float* {each}" for each in parameters.split())
    return (
        f"{name} = async_compile.cpp_pybinding([], r'''\nextern \"C\" void kernel({signature})\n{{ }}\n''')"
    )


def calls_of(inputs, statements, heading, steps):
    """Return each call's nodes, and what it reads and writes. A step's stated nodes come after ` @ `."""
    graph = parse_graph("\n        ".join([f"def forward(self, {inputs}):", *statements, "return ()"]))
    lines, provenance = [], {}
    for at, (step, _, stated) in enumerate(each.partition(" @ ") for each in steps):
        provenance[f"call:{at}"] = stated.split()
        lines += [f"# [Provenance debug handles] call:{at}"] * bool(stated) + [step]
    text = "\n".join([*heading, "\n    ".join(["def call(args):", *lines, "return ()"])])
    code = parse_code(text, {name: graph.nodes[name].value for name in graph.inputs})
    pairs = list(zip(code.calls, stated_nodes(graph, code, provenance), strict=True))
    traffic = Traffic(graph, Sizes({}), {at: own[0] for at, (e, own) in enumerate(pairs) if not e.language})
    moved = [traffic.of(call, own) for call, own in pairs]
    return [{e.name for e in own} for _, own in pairs], [(e.read // 4, e.written // 4) for e in moved]


def test_each_buffer_that_changes_in_place_keeps_its_size():
    _, moved = calls_of(
        'x: "f32[8, 8]", v: "f32[1, 8]"',
        [
            'mm: "f32[1, 8]" = mm(v, x)',
            'convolution: "f32[8, 8]" = convolution(x, v)',
            'sigmoid: "f32[1, 8]" = sigmoid(mm)',
            'mul: "f32[8, 8]" = mul(convolution, sigmoid)',
            'convolution_1: "f32[8, 8]" = convolution(mul, v)',
        ],
        [kernel("cpp_fused_0", "in_out_ptr0 in_out_ptr1")],
        [
            "buf0 = empty_strided_cpu((1, 8), (8, 1), torch.float32)",
            "extern_kernels.mm(v, x, out=buf0) @ mm",
            "buf1 = extern_kernels.convolution(x, v) @ convolution",
            "buf2 = buf0; del buf0  # reuse",
            "buf3 = buf1; del buf1  # reuse",
            "cpp_fused_0(buf2, buf3) @ sigmoid mul",
            "buf4 = extern_kernels.convolution(buf3, v) @ convolution_1",
        ],
    )
    assert moved[2:] == [(8 + 64, 8 + 64), (64 + 8, 64)]


def test_each_of_a_librarys_results_has_its_own_size():
    _, moved = calls_of(
        'x: "f32[8, 8]"',
        [
            "both = torch.ops.aten.attend.default(x)",
            'getitem: "f32[8, 8]" = both[0]',
            'getitem_1: "f32[8]" = both[1]',
            'exp: "f32[8]" = exp(getitem_1)',
        ],
        [kernel("cpp_fused_0", "in_ptr0 out_ptr0")],
        [
            "buf0 = torch.ops.aten.attend.default(x) @ both",
            "buf2 = buf0[1]",
            "buf3 = empty_strided_cpu((8, ), (1, ), torch.float32)",
            "cpp_fused_0(buf2, buf3) @ exp",
        ],
    )
    assert moved == [(64, 64 + 8), (8, 8)]


def test_a_kernel_touches_only_its_slice_of_a_table_and_its_rows_of_a_cache():
    _, moved = calls_of(
        'table: "f32[1000, 8]", cache: "f32[500, 8]", place: "i32[2]"',
        [
            'slice_1: "f32[2, 8]" = torch.ops.aten.slice.Tensor(table, 0, 0, 2)',
            'exp: "f32[2, 8]" = exp(slice_1)',
            'index_put: "f32[500, 8]" = torch.ops.aten.index_put_.default(cache, [place], exp)',
        ],
        [kernel("cpp_fused_0", "in_ptr0 in_ptr1 out_ptr0")],
        ["cpp_fused_0(place, table, cache) @ slice_1 exp index_put"],
    )
    assert moved == [(2 + 16, 16)]


def test_a_frozen_weight_is_read_and_keeps_later_arguments_in_their_places():
    _, moved = calls_of(
        'x: "f32[8, 8]"',
        [
            'bias: "f32[8]" = self._frozen_param0',
            'mm: "f32[8, 8]" = mm(x, x)',
            'add: "f32[8, 8]" = add(x, bias)',
        ],
        [
            "_frozen_param0 = None  # device(type='cpu') torch.float32 (8,) (1,) 7ff7fe1b2da0",
            kernel("cpp_fused_0", "in_ptr0 in_ptr1 out_ptr0"),
        ],
        [
            "buf0 = extern_kernels.mm(x, x) @ mm",
            "buf1 = buf0; del buf0  # reuse",
            "cpp_fused_0(x, _frozen_param0, buf1) @ add",
        ],
    )
    assert moved[1] == (64 + 8, 64)


def test_a_kernel_has_what_it_computes_again_but_not_what_it_only_reads():
    nodes, _ = calls_of(
        'x: "f32[8, 8]", y: "f32[8, 8]"',
        [
            'exp: "f32[8, 8]" = exp(x)',
            'sigmoid: "f32[8, 8]" = sigmoid(y)',
            'mm: "f32[8, 8]" = mm(exp, sigmoid)',
            'add: "f32[8, 8]" = add(mm, exp)',
            'mul: "f32[8, 8]" = mul(add, sigmoid)',
        ],
        [
            kernel("cpp_fused_0", "in_ptr0 in_ptr1 out_ptr0 out_ptr1"),
            kernel("cpp_fused_1", "in_out_ptr0 in_ptr0 in_ptr1"),
        ],
        [
            *(f"buf{n} = empty_strided_cpu((8, 8), (8, 1), torch.float32)" for n in range(3)),
            "cpp_fused_0(x, y, buf0, buf1) @ exp sigmoid",
            "extern_kernels.mm(buf0, buf1, out=buf2) @ mm",
            "buf3 = buf2; del buf2  # reuse",
            "cpp_fused_1(buf3, x, buf1) @ mul add exp sigmoid",
        ],
    )
    assert nodes == [{"exp", "sigmoid"}, {"mm"}, {"exp", "add", "mul"}]


def test_a_bag_reads_one_row_of_its_table_for_each_index():
    _, moved = calls_of(
        'table: "f32[1000, 8]", rows: "i32[6]", starts: "i32[2]"',
        ["bag = torch.ops.aten._embedding_bag.default(table, rows, starts)", 'getitem: "f32[2, 8]" = bag[0]'],
        [],
        ["buf0 = torch.ops.aten._embedding_bag.default(table, rows, starts) @ bag"],
    )
    assert moved == [(6 * 8 + 6 + 2, 16)]
