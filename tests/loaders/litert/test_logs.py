"""Delegates' logs and benchmark_model's tables, in the forms that LiteRT's source writes."""

import re
import shutil

import pytest

from tests.loaders.litert.support import write_model
from tests.support import SAMPLES, answer, run

# CONV_2D, MAX_POOL_2D, LOCAL_RESPONSE_NORMALIZATION, CONV_2D, RESHAPE, CUMSUM, 2 FULLY_CONNECTED, SOFTMAX.
CNN = SAMPLES / "litert/cnn/model.tflite"
HEADING = "ERROR: Following operations are not supported by GPU delegate:"
COUNTS = "{} operations will run on the GPU, and the remaining {} operations will run on the CPU."
REPLACING = "VERBOSE: Replacing {} out of {} node(s) with delegate ({}) node, yielding {} partitions for {}."
WHOLE = "the whole graph"
LRN = "LOCAL_RESPONSE_NORMALIZATION"
GPU = [HEADING, f"{LRN}: Operation is not supported.", COUNTS.format(6, 3)]
AFTER_LRN = ["conv2/Conv2D", "running/Reshape", "running/Cumsum", "hidden/MatMul", "head/MatMul", "SOFTMAX_8"]
# The type, the mean of a call in ms, the calls in a run, and the name.
NNAPI_ROWS = [
    ("TfLiteNnapiDelegate", 1.2, 1, "[pool1]:9"),
    (LRN, 6.0, 1, "[norm1]:2"),
    ("TfLiteNnapiDelegate", 1.5, 1, "[running/Reshape]:10"),
    ("CUMSUM", 0.3, 1, "[running/Cumsum]:5"),
    ("TfLiteNnapiDelegate", 1.0, 1, "[PartitionedCall:0]:11"),
]
CONV = "Convolution (NHWC, F32) IGEMM"


def table(rows, separator="\t", has_start=False):
    total, lines = sum(mean * calls for _, mean, calls, _ in rows), []
    for title, ordered in (
        ("Run Order", rows),
        ("Top by Computation Time", sorted(rows, key=lambda r: -r[1])),
    ):
        lines += [f"{'=' * 30} {title} {'=' * 30}", "\t[node type]\t[first]\t[avg ms]\t[%]\t[cdf%]"]
        share = 0
        for op, mean, calls, name in ordered:
            share += (own := 100 * mean * calls / total)
            cells = [f"{op:>24}", *["0.000"] * has_start, f"{mean * 2:.3f}", f"{mean:.3f}", f"{own:.3f}%"]
            lines.append(separator.join([*cells, f"{share:.3f}%", "0.000", str(calls), name]))
        lines.append("")
    return [*lines, f"Timings (microseconds): count=50 first=1 curr=1 min=1 max=1 avg={total * 1000} std=0"]


def benchmark(rows, *before, **form):
    return [
        "INFO: STARTING!",
        *before,
        "INFO: count=4 first=91000 curr=9000 min=9000 max=91000 avg=30000 std=1",
        "INFO: count=50 first=11000 curr=9000 min=9000 max=11000 avg=10000 std=1",
        "INFO: Inference timings in us: Init: 5, First inference: 91000, "
        "Warmup (avg): 3e+04, Inference (avg): 10000",
        "INFO: Profiling Info for Benchmark Initialization:",
        *table([("ModifyGraphWithDelegate", 500.0, 1, "ModifyGraphWithDelegate/0")], **form),
        "INFO: Operator-wise Profiling Info for Regular Benchmark Runs:",
        *table(rows, **form),
    ]


def dump(folder, lines, model=CNN, name="log.txt"):
    if model:
        shutil.copy(model, folder / "model.tflite")
    (folder / name).write_bytes("".join(f"{line}\n" for line in lines).encode())
    return folder


def graph(folder):
    (only,) = answer("report", folder)["graphs"]
    return only


def placed(found):
    return [(each["backend"], each["nodes"]) for each in found["clusters"]]


def times(found):
    return sorted(round(each["time_us"]) for each in found["kernels"])


def first_line(folder):
    return run("report", folder).stdout.splitlines()[0]


PREFIXES = {
    "terminal": "{}",
    "colour and CRLF": "\x1b[31m{}\x1b[0m\r",
    "logcat": "05-13 15:32:40.818 14465 14526 I tflite  : {}",
    "logcat -v time": "05-13 15:32:40.818 I/tflite  (14465): {}",
    "logcat -v brief": "I/tflite  ( 4465): {}",
    "old Android Studio": "2021-05-13 15:32:40.818 14465-14526/com.app I/tflite: {}",
    "Android Studio": "2025-05-13 15:32:40.818 14465-14526 tflite      com.app      I  {}",
    "Xcode": "2025-05-13 15:32:40.818123+0200 My App[4465:914526] {}",
    "CI": "2025-05-13T15:32:40.8181234Z {}",
}


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_log_is_read_behind_any_prefix(tmp_path, prefix):
    rows = [("CONV_2D", 1, 1, "[a]:0"), ("MAX_POOL_2D", 2, 1, "[pool1]:1"), (LRN, 3, 1, "[norm1]:2")]
    lines = benchmark([*rows, ("TfLiteGpuDelegateV2", 4, 1, "[PartitionedCall:0]:9")], *GPU)
    found = graph(dump(tmp_path, map(PREFIXES[prefix].format, lines)))
    assert (placed(found), times(found)) == ([("GPU", AFTER_LRN)], [1000, 2000, 3000, 4000])
    assert {each["name"]: each["reason"] for each in found["host"]}["norm1"] == "unsupported_op"


def test_float16_weights_stay_on_the_cpu_when_the_gpu_takes_a_part(tmp_path):
    ops = [
        ("DEQUANTIZE", ["half"]),
        ("ADD", [0, 1]),
        ("DEQUANTIZE", ["half"]),
        ("ADD", [2, 3]),
        ("SIGN", [4]),
    ]
    model = write_model(tmp_path / "m", ops)
    lines = [HEADING, "DEQUANTIZE: ", "SIGN: Operation is not supported.", COUNTS.format(2, 3)]
    found = run("report", dump(tmp_path, lines, model))
    assert placed(graph(tmp_path)) == [("GPU", ["ADD_1", "ADD_3"])]
    assert found.stderr == ""


@pytest.mark.parametrize("flex", [["FlexErf"], ["FlexErf", "FlexErf"]])
def test_the_gpu_counts_a_partition_of_flex_as_one_node(tmp_path, flex):
    ops = [(op, [at]) for at, op in enumerate(["TANH", "TANH", "TANH", *flex, "TANH"])]
    lines = [HEADING, "ERROR: DELEGATE TfLiteFlexDelegate: Operation is not supported.", COUNTS.format(3, 2)]
    found = run("report", dump(tmp_path, lines, write_model(tmp_path / "m", ops)))
    assert placed(graph(tmp_path)) == [("GPU", ["TANH_0", "TANH_1", "TANH_2"])]
    assert found.stderr == ""


def test_a_refusal_may_be_of_only_some_operators_of_a_type(tmp_path):
    ops = [(op, [at]) for at, op in enumerate(["ABS", "TANH", "TANH", "ABS", "TANH", "TANH"])]
    lines = [HEADING, "ABS: Tensor has bad input dims size: 5.", COUNTS.format(5, 1)]
    found = graph(dump(tmp_path, lines, write_model(tmp_path / "m", ops)))
    assert [each["name"] for each in found["host"] if each["op"] == "ABS"] == ["ABS_0"]


def test_xnnpack_beside_an_accelerator_is_the_host(tmp_path):
    lines = [*GPU, REPLACING.format(6, 9, "TfLiteGpuDelegateV2", 2, WHOLE)]
    lines += [REPLACING.format(2, 4, "TfLiteXNNPackDelegate", 2, WHOLE)]
    lines += [REPLACING.format(70, 70, "TfLiteNnapiDelegate", 1, WHOLE)]  # Another model of the app's.
    found = graph(dump(tmp_path, lines))
    assert placed(found) == [("GPU", AFTER_LRN)]
    assert "2 of 4 operators were given to XNNPACK, in 1 partition" in [
        each["text"] for each in found["remarks"]
    ]


@pytest.mark.parametrize(
    ("line", "backend"),
    [
        (
            "INFO: Replacing 9 node(s) with delegate (TfLiteNnapiDelegate) node, yielding 1 partitions.",
            "NNAPI",
        ),
        (REPLACING.format(9, 9, "TfLiteQnnDelegate", 1, "subgraph 0 (main)"), "QNN"),
        (REPLACING.format(9, 9, "LITERT_CL", 1, "subgraph 0"), "GPU"),
        (REPLACING.format(9, 9, "TfLiteXNNPackDelegate", 1, WHOLE), "XNNPACK"),
        ("INFO: CoreML delegate: 9 nodes delegated out of 9 nodes, with 1 partitions.", "Core ML"),
        (
            "INFO: TfLiteHexagonDelegate delegate: 9 nodes delegated out of 9 nodes with 1 partitions.",
            "Hexagon",
        ),
        ("INFO: NeutronDelegate delegate: 9 nodes delegated out of 9 nodes with 1 partitions.", "Neutron"),
        (
            "Explicitly applied GPU delegate, "
            "and the model graph will be completely executed by the delegate.",
            "GPU",
        ),
        ("I0000 00:00:1.2 18 delegate_kernel.cc:1058] Initializing WebGPU-based API from graph.", "GPU"),
    ],
)
def test_a_delegate_that_takes_everything(tmp_path, line, backend):
    found = graph(dump(tmp_path, [line]))
    assert [(name, len(nodes)) for name, nodes in placed(found)] == [(backend, 9)]


@pytest.mark.parametrize(
    ("lines", "backend"),
    [
        (["INFO: Hexagon delegate: 7 nodes delegated out of 9 nodes with 3 partitions."], "Hexagon"),
        (["INFO: CoreML delegate: 7 nodes delegated out of 9 nodes, with 3 partitions."], "Core ML"),
        (
            [
                "Number of operations that will run on Edge TPU: 7",
                "Number of operations that will run on CPU: 2",
            ],
            "Edge TPU",
        ),
        (
            [
                "INFO: Partitioned subgraph<0>, selected 7 ops, "
                "from a total of 9 ops. resulted in 3 partitions."
            ],
            "NPU",
        ),
    ],
)
@pytest.mark.parametrize("model", [CNN, None])
def test_counts_alone_are_the_answer_but_place_nothing(tmp_path, lines, backend, model):
    assert first_line(dump(tmp_path, lines, model)).startswith(f"{backend} took 7 of 9 nodes")
    assert graph(tmp_path)["coverage"] is None
    run("report", tmp_path, "--min-coverage", 1, status=1)


@pytest.mark.parametrize(
    "lines",
    [
        [
            f"WARNING: Operator {op} (v1) refused by NNAPI delegate: Unsupported operation type."
            for op in (LRN, "CUMSUM")
        ]
        + [REPLACING.format(7, 9, "TfLiteNnapiDelegate", 5, WHOLE)],
        [f"ERROR: unsupported operator type {op} in node #{at}" for op, at in ((LRN, 2), ("CUMSUM", 5))]
        + [REPLACING.format(7, 9, "TfLiteXNNPackDelegate", 5, WHOLE)],
    ],
)
def test_other_delegates_refusals_place_the_operators(tmp_path, lines):
    found = graph(dump(tmp_path, lines))
    assert [len(nodes) for _, nodes in placed(found)] == [2, 2, 3]
    assert {e["name"] for e in found["host"] if e["reason"] == "unsupported_op"} == {
        "norm1",
        "running/Cumsum",
    }
    assert run("report", tmp_path).stderr == ""


def test_a_precompiled_model_has_its_partition_as_a_custom_op(tmp_path):
    model = write_model(tmp_path / "m", [("edgetpu-custom-op", [0]), ("SOFTMAX", [1])])
    lines = [
        "Number of operations that will run on Edge TPU: 64",
        "Number of operations that will run on CPU: 1",
    ]
    assert placed(graph(dump(tmp_path, lines, model))) == [("Edge TPU", ["edgetpu-custom-op_0"])]


RESTORED = "ERROR: Restored original execution plan after delegate application failure."


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ([*GPU, "ERROR: TfLiteGpuDelegate Init: MUL: bad shape", RESTORED], "GPU .*: MUL: bad shape"),
        (["INFO: Created TensorFlow Lite delegate for NNAPI.", RESTORED], "NNAPI "),
        (
            [
                "INFO: Created TensorFlow Lite delegate for GPU.",
                "WARNING: Attempting to use a delegate that only supports static-sized tensors with a graph",
                "ERROR: Failed to apply GPU delegate.",
            ],
            "GPU .*static size",
        ),
        (["ValueError: Failed to load delegate from libedgetpu.so.1"], "Edge TPU .*libedgetpu.so.1"),
        (["WARNING: Failed to fetch Hexagon NN version. This might be because"], "Hexagon .*NN version"),
        (["This device does not have Neural Engine, so Core ML delegate will not be enabled."], "Core ML "),
        (["WARN: NNAPI acceleration is unsupported on this platform."], "NNAPI .*unsupported"),
        (
            ["ERROR: [delegate_webgpu.cc:363] Failed to initialize WebGPU environment: No adapters"],
            "GPU .*adapters",
        ),
        (
            [
                "└ Could not load shared library /x/plugin.so: libQnnHtp.so: cannot open shared object file",
                "WARNING: [model.cc:2035] Failed to apply compiler plugins: No compiler plugin found",
            ],
            "NPU .*libQnnHtp.so",
        ),
    ],
)
@pytest.mark.parametrize("model", [CNN, None])
def test_a_delegate_that_did_not_load_comes_first_and_fails_every_gate(tmp_path, lines, said, model):
    dump(tmp_path, [*lines, REPLACING.format(7, 9, "TfLiteXNNPackDelegate", 5, WHOLE)], model)
    assert re.match(said, first_line(tmp_path))
    assert "was asked for" in run("report", tmp_path, "--min-coverage", 0, status=1).stderr
    assert not graph(tmp_path)["clusters"]


def test_what_nobody_asked_for_and_what_worked_later_is_no_failure(tmp_path):
    lines = ["WARNING: [gpu_registry.cc:34] GPU accelerator could not be loaded and registered."]
    lines += ["ERROR: Can not open OpenCL library on this device", "ERROR: Falling back to OpenGL"]
    lines += ["ERROR: Failed to apply GPU delegate.", *GPU, "WARN: the moon is full"]
    found = run("report", dump(tmp_path, lines), "--min-coverage", 50, "--all")
    assert "fell back from OpenCL to OpenGL: Can not open OpenCL" in found.stdout
    assert found.stderr == 'warning: log.txt has a warning: "the moon is full"\n'


@pytest.mark.parametrize("form", [{}, {"has_start": True}, {"separator": ", "}], ids=["new", "old", "CSV"])
def test_the_table_places_and_times_each_node_once(tmp_path, form):
    lines = [*benchmark(NNAPI_ROWS, **form), "Delegate internal: "]
    found = graph(dump(tmp_path, lines + table([("DelegateOpInvoke", 1, 1, "Delegate/conv:0")], **form)))
    assert [(len(each["nodes"]), each["ran"]) for each in found["clusters"]] == [
        (2, "yes"),
        (2, "yes"),
        (3, "yes"),
    ]
    assert times(found) == [300, 1000, 1200, 1500, 6000]
    assert {each["name"]: each["time_us"] for each in found["layers"]}["norm1"] == 6000
    assert "50 steady runs; the first run, left out, took 91.0 ms" in run("report", tmp_path).stdout


def test_a_csv_file_is_joined_with_the_log(tmp_path):
    dump(tmp_path, [REPLACING.format(7, 9, "TfLiteNnapiDelegate", 5, WHOLE)])
    assert sum(times(graph(dump(tmp_path, table(NNAPI_ROWS, ", "), name="ops.csv")))) == 10_000


def test_a_log_alone_gives_the_times(tmp_path):
    found = graph(dump(tmp_path, benchmark(NNAPI_ROWS), None))
    assert (times(found), found["coverage"]) == ([300, 1000, 1200, 1500, 6000], None)
    assert [each["name"] for each in found["host"]] == ["norm1", "running/Cumsum"]


def test_xnnpack_times_its_kernels_in_place_of_its_partitions(tmp_path):
    # Both convolutions are the first of their partitions, so they share a row.
    rows = [(CONV, 1, 2, f"Delegate/{CONV}:0"), *NNAPI_ROWS[1:4:2]]
    rows += [("Softmax (NC, F32)", 0.5, 1, "Delegate/Softmax (NC, F32):2")]
    found = graph(dump(tmp_path, benchmark(rows)))
    assert [(name, len(nodes)) for name, nodes in placed(found)] == [("XNNPACK", n) for n in (2, 2, 3)]
    assert times(found) == [300, 500, 2000, 6000]


def test_a_compiled_models_table_has_all_runs_and_the_gpus_kernels_too(tmp_path):
    lines = [
        *GPU,
        "=========== Run Order ===========",
        f"Delegate/{CONV}  0.000  4.000  1.750  10.000%  10.000%  0.000  4  [Delegate]:0",
        f"{LRN}  0.000  2.000  2.000  11.429%  21.429%  0.000  4  [Builtin]:2",
        "LITERT_WEBGPU  0.004  35.000  12.500  71.428%  92.857%  0.000  4  [Builtin]:9",
        "Delegate/fully_connected -> relu  0.000  1.250  1.250  7.143%  100.000%  0.000  4  [Delegate]:0",
        "Timings (microseconds): count=4 curr=70000",
    ]
    found = graph(dump(tmp_path, lines))
    assert (placed(found), times(found)) == ([("GPU", AFTER_LRN)], [1000, 2000, 5000])


@pytest.mark.parametrize("cut", [lambda lines: lines[:4], lambda lines: lines[:3] + lines[4:]])
def test_a_table_that_lacks_rows_places_nothing(tmp_path, cut):
    assert "the table of times is cut" in first_line(dump(tmp_path, cut(table(NNAPI_ROWS))))
    assert not graph(tmp_path)["clusters"]


def test_another_models_table_is_left_out(tmp_path):
    assert "fits no model" in first_line(dump(tmp_path, benchmark([("TANH", 1, 1, "[a]:0")])))


def test_the_last_of_several_benchmarks_is_shown(tmp_path):
    slower = [(op, mean * 2, calls, name) for op, mean, calls, name in NNAPI_ROWS]
    found = graph(dump(tmp_path, benchmark(NNAPI_ROWS) + benchmark(slower)))
    assert sum(times(found)) == 20_000
    assert "2 times" in found["remarks"][0]["text"]


@pytest.mark.parametrize("places", [("subgraph 0 (a)", "subgraph 1 (b)"), (WHOLE, WHOLE)])
def test_each_signature_is_a_graph(tmp_path, places):
    first, second = [("TANH", [0]), ("ABS", [1])], [("TANH", [0]), ("SIGN", [1])]
    model = write_model(tmp_path / "m", first, second, signatures=["encode", "decode"])
    lines = [REPLACING.format(2, 2, "TfLiteGpuDelegateV2", 1, places[0])]
    lines += [HEADING, "SIGN: Operation is not supported.", COUNTS.format(1, 1)]
    lines += [REPLACING.format(1, 2, "TfLiteGpuDelegateV2", 2, places[1])]
    graphs = answer("report", dump(tmp_path, lines, model))["graphs"]
    assert [len(each["clusters"][0]["nodes"]) for each in graphs] == [2, 1]
    lines += ["INFO: Using signature: decode", "Subgraph (index: 1, name: b) profile:"]
    lines += table([("TfLiteGpuDelegateV2", 1, 1, "[]:2"), ("SIGN", 2, 1, "[]:1")])
    found = graph(dump(tmp_path, lines, model))
    assert (found["name"], times(found)) == ("model.tflite: decode", [1000, 2000])


def test_a_failure_on_a_later_subgraph_undoes_the_first(tmp_path):
    model = write_model(tmp_path / "m", [("TANH", [0]), ("ABS", [1])], [("TANH", [0])])
    lines = [REPLACING.format(n, n, "TfLiteGpuDelegateV2", 1, WHOLE) for n in (2, 1)]
    assert first_line(dump(tmp_path, [*lines, RESTORED], model)).startswith("GPU was asked for")


def test_the_log_counts_what_was_taken_of_a_composites_body(tmp_path):
    main, body = [("TANH", [0]), ("STABLEHLO_COMPOSITE", [1]), ("TANH", [2])], [("ABS", [0]), ("TANH", [1])]
    lines = [REPLACING.format(2, 3, "TfLiteXNNPackDelegate", 3, "subgraph 0")]
    lines += [REPLACING.format(2, 2, "TfLiteXNNPackDelegate", 1, "subgraph 1")]
    text = run("report", dump(tmp_path, lines, write_model(tmp_path / "m", main, body)), "--all").stdout
    assert "XNNPACK took 2 of 2 nodes of the bodies" in text


@pytest.mark.parametrize("is_first", [True, False])
def test_a_partitions_outputs_tell_it_from_what_xnnpack_took(tmp_path, is_first):
    inner = (CONV, 1, 1, f"Delegate/{CONV}:0")
    rows = (
        [NNAPI_ROWS[0], NNAPI_ROWS[1], inner]
        if is_first
        else [inner, ("TfLiteNnapiDelegate", 1, 1, "[norm1]:9")]
    )
    found = graph(dump(tmp_path, benchmark(rows)))
    assert placed(found) == [("NNAPI", ["conv1/Conv2D", "pool1"])] * is_first
    assert len(times(found)) == len(rows)


def test_an_npu_that_compiled_the_model_may_still_fail_to_run_it(tmp_path):
    lines = [
        "INFO: Partitioned subgraph<0>, selected 9 ops, from a total of 9 ops. resulted in 1 partitions."
    ]
    lines += [REPLACING.format(1, 1, "DispatchDelegate", 1, "subgraph 0")]
    assert [name for name, _ in placed(graph(dump(tmp_path, lines)))] == ["NPU"]
    lines += ["ERROR: Failed to create a dispatch delegate kernel: No usable Dispatch runtime found"]
    assert first_line(dump(tmp_path, lines)).startswith("NPU was asked for and did not load: No usable")


@pytest.mark.parametrize(
    "start", ["TensorFlow Lite Error: ", "2025-05-13 15:32:40.818 14465-14526 tflite   com.app   E  "]
)
def test_an_unknown_error_is_quoted_from_any_console(tmp_path, start):
    assert "the moon is full" in run("report", dump(tmp_path, [*GPU, f"{start}the moon is full"])).stderr
