"""What providers log about nodes and graphs, at any severity and in the shapes that users have."""

import json

import pytest

from tests.loaders.onnxruntime.logs import (
    BEGUN,
    DONE,
    OPS,
    RERUN,
    SOME,
    all_on,
    around_det,
    copies,
    dump_of,
    placed,
    summary,
    text_of,
    write_model,
)
from tests.loaders.onnxruntime.test_provenance import model_of, onnx
from tests.support import answer, run

OTHERS = [name for name in OPS if name != "/mid/Det"]
NO_KERNEL = ("I", "cuda.cc", "CUDA kernel not found in registries for Op type: Det node name: /mid/Det")
NO_OP_IN_QNN = (
    "Operators of type `Det` are not supported by QNN EP.Det node `/mid/Det` will not be assigned to QNN EP."
)


def graph(dump):
    (found,) = answer("report", dump)["graphs"]
    return found


def host(found):
    return {each["name"]: each for each in found["host"] if each["reason"] != "feed_or_fetch"}


def first_line(dump):
    return run("report", dump).stdout.splitlines()[0]


def coreml(*reasons, names=tuple(OPS)):
    entries = []
    for index, (name, op) in enumerate(zip(names, OPS.values(), strict=True)):
        entries += [("V", "base_op_builder.cc", each) for each in reasons if op == "Det"]
        verdict = f"Operator type: [{op}] index: [{index}] name: [{name}] supported: [{op != 'Det':d}]"
        entries.append(("V", "helper.cc", verdict))
    return [*entries, summary("CoreML", "CoreML")]


def nnapi(name, is_taken=0, unit="/mid/Det"):
    node, whole = (f"type: [{OPS[e]}] index: [{list(OPS).index(e)}] name: [{e}]" for e in (name, unit))
    return ("V", "nnapi.cc", f"Node supported: [{is_taken}] Operator {node} as part of the NodeUnit {whole}")


def qnn(verdict, *names):
    heading = ("V", "qnn.cc", f"Validation {verdict} for {len(names)} nodes in NodeUnit (Det) :")
    return [heading, *(f"\tOperator type: {OPS[name]} Node name: {name} Node index: 9" for name in names)]


def tensorrt(words):
    return ("E", "tensorrt_execution_provider.h", f"[2026-01-05 10:00:00   ERROR] {words}")


REASONS = {
    "cuda": ([NO_KERNEL], "unsupported_op", "CUDA: no kernel for this op, opset and type"),
    "webgpu": (
        [("I", "webgpu.cc", NO_KERNEL[2].replace("CUDA", "webgpu"))],
        *("unsupported_op", "WebGPU: no kernel for this op, opset and type"),
    ),
    "cuda attributes": (
        [
            (
                "W",
                "cuda.cc",
                "CUDA kernel not supported. Fallback to CPU execution provider "
                "for Op type: Det node name: /mid/Det",
            )
        ],
        *("failed_confirmation", "CUDA: its kernel refuses these attributes"),
    ),
    "directml": (
        [
            (
                "I",
                "fallback.cc",
                "ORT optimization- Force fallback to CPU execution for node: /mid/Det because the CPU is",
            )
        ],
        *("slow_op", "kept on the CPU on purpose, as faster there"),
    ),
    "coreml": (
        coreml("Det needs fixed sizes", "Operator [Det] is not supported by the impl"),
        *("failed_confirmation", "CoreML: Det needs fixed sizes"),
    ),
    "coreml type": (
        coreml("[Det] Input type: [7] is not currently supported", "Operator [Det] has unsupported inputs"),
        *("failed_type_constraint", "CoreML: [Det] Input type: [7] is not currently supported"),
    ),
    "coreml silent": (coreml(), "unsupported_op", "CoreML does not have this op"),
    "nnapi": (
        [
            ("V", "helper.cc", "About the node before"),
            nnapi("/enc/Sin", 1, "/enc/Sin"),
            ("V", "base_op_builder.cc", "Node [/mid/Det] type [Det] Input [b] has no shape"),
            nnapi("/mid/Det"),
            summary("Nnapi", "NNAPI"),
        ],
        *("failed_confirmation", "NNAPI: Input [b] has no shape"),
    ),
    "qnn": (
        [*qnn("PASSED", "/enc/Sin"), *qnn("FAILED", "/mid/Det"), "\tREASON : QNN EP: Det needs rank 4."],
        *("failed_confirmation", "QNN: Det needs rank 4"),
    ),
    "qnn op": (
        [*qnn("FAILED", "/mid/Det"), f"\tREASON : {NO_OP_IN_QNN}"],
        *("unsupported_op", "Operators of type `Det` are not supported by QNN EP"),
    ),
    "early qnn": (
        [("W", "qnn.cc", "Det node `/mid/Det` is not supported: det.cc:12 IsOpSupported Needs rank 4")],
        *("failed_confirmation", "QNN: Needs rank 4"),
    ),
    "early qnn op": (
        [("W", "qnn.cc", NO_OP_IN_QNN)],
        *("unsupported_op", "Operators of type `Det` are not supported by QNN EP"),
    ),
}


@pytest.mark.parametrize("case", REASONS)
@pytest.mark.parametrize("form", ["placements", "no placements", "no model"])
def test_a_providers_reason_reaches_its_node(tmp_path, case, form):
    entries, code, words = REASONS[case]
    placements = around_det("Other") if form == "placements" else []
    dump_of(tmp_path, BEGUN, *entries, *placements, DONE, names=None if form == "no model" else OPS)
    report = answer("report", tmp_path)
    assert not report["incomplete"] and not report["warnings"]
    assert {name: (each["reason"], each["detail"]) for name, each in host(report["graphs"][0]).items()} == {
        "/mid/Det": (code, words)
    }
    assert (report["graphs"][0]["coverage"] is None) == (not placements)
    assert words in run("report", tmp_path).stdout and words in run("why", tmp_path, "mid/Det").stdout


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        (
            [
                tensorrt('ModelImporter.cpp:768: While parsing node number 2 [Det -> "c"]:'),
                *(tensorrt("ModelImporter.cpp:769: --- Begin node ---"), 'input: "b"'),
                tensorrt("ModelImporter.cpp:771: --- End node ---"),
                tensorrt("ModelImporter.cpp:773: ERROR: importers.cpp:48 In function importFallback:"),
                "[8] Assertion failed: creator && Plugin not found",
            ],
            "Assertion failed: creator && Plugin not found",
        ),
        (
            [tensorrt("In node 2 with name: /mid/Det and operator: Det (checkDet): UNSUPPORTED_NODE: false")],
            "UNSUPPORTED_NODE: false",
        ),
        (
            [tensorrt("3: getPluginCreator could not find plugin: Det version: 1")],
            "no importer and no plugin",
        ),
    ],
)
def test_what_tensorrt_refuses_may_run_on_cuda(tmp_path, entries, words):
    for placements, ending in (
        (around_det("Tensorrt", CUDA=["/mid/Det"]), "put in cluster 1; refused"),
        (around_det("Tensorrt"), "on the host: TensorRT"),
        ([], "does not show where it runs; refused"),
    ):
        dump_of(tmp_path, *entries, *placements)
        (story,) = answer("why", tmp_path, "mid/Det")["nodes"]
        assert ending in story["summary"] and words in story["summary"]
        report = run("report", tmp_path)
        assert words in report.stdout and "warning" not in report.stderr


def test_nodes_of_one_unit_share_its_reason_and_a_taken_node_may_be_dropped(tmp_path):
    reason = ("V", "op_support_checker.cc", "Only 4d")
    verdicts = [reason, nnapi("/enc/Sin"), nnapi("/mid/Det"), nnapi("/enc/Abs", 1, "/enc/Abs")]
    found = host(
        graph(
            dump_of(tmp_path, *verdicts, *placed(Nnapi=["a (NnapiExecutionProvider_a_0)"], CPU=list(OPS)[:3]))
        )
    )
    assert [found[name]["detail"] for name in ("/enc/Sin", "/mid/Det")] == ["NNAPI: Only 4d"] * 2
    assert (found["/enc/Abs"]["reason"], found["/enc/Abs"]["inferred"]) == ("cluster_dropped", True)


def test_nameless_nodes_are_told_by_their_index_or_their_op(tmp_path):
    for entries in (coreml("No", names=[""] * 5), [(*NO_KERNEL[:2], NO_KERNEL[2].removesuffix("/mid/Det"))]):
        assert list(host(graph(dump_of(tmp_path, *entries, names=[""] * 5)))) == ["Det_2"]


def test_reasons_about_another_model_are_a_gap(tmp_path):
    dump_of(tmp_path, NO_KERNEL, names=[f"/other{name}2" for name in OPS])
    assert first_line(tmp_path).startswith("The dump is incomplete")


@pytest.mark.parametrize(
    ("entries", "words", "counts"),
    [
        (
            [summary("CoreML", "CoreML"), SOME, RERUN],
            "took 4 of 5 nodes, in 2 partitions, by its own",
            (4, 5, 2),
        ),
        ([summary("Nnapi", "NNAPI"), summary("Nnapi", "NNAPI", 2, 9, 8)], "took 8 of 9 nodes", (8, 9, 2)),
        (
            [
                (
                    "I",
                    "qnn.cc",
                    "Number of partitions supported by QNN EP: 1, number of nodes in the graph: 5, "
                    "number of nodes supported by QNN: 5",
                )
            ],
            *("took 5 of 5 nodes, in 1 partition", (5, 5, 1)),
        ),
        ([("I", "qnn.cc", "Number of partitions supported by QNN EP: 0")], "took no node", (0, None, 0)),
        ([("W", "t.cc", "[TensorRT EP] No graph will run on TensorRT exeuction")], "no node", (0, None, 0)),
        ([("I", "t.cc", "[TensorRT EP] Whole graph will run on TensorRT")], "every node", (None,) * 3),
        (
            [
                (
                    "I",
                    "t.cc",
                    "number of subgraphs running on TensorRT execution provider is 3",
                )
            ],
            *("took part of the graph, in 3 partitions", (None, None, 3)),
        ),
        (
            [("I", "c.cc", "[OpenVINO-EP] Supported subgraphs on OpenVINO: 2")],
            "2 partitions",
            (None, None, 2),
        ),
        (
            [
                (
                    "W",
                    "n.cc",
                    "All ops will fallback to CPU EP, because system NNAPI feature level [26] is lower",
                )
            ],
            *("NNAPI takes no node, because system NNAPI feature level [26]", (0, None, 0)),
        ),
    ],
)
@pytest.mark.parametrize("names", [tuple(OPS), None])
def test_a_count_is_shown_as_the_providers_own_and_places_no_node(tmp_path, entries, words, counts, names):
    found = graph(dump_of(tmp_path, *entries, names=names))
    assert [(each["nodes"], each["total"], each["partitions"]) for each in found["provider_counts"]] == [
        counts
    ]
    assert (found["coverage"], found["clusters"], host(found)) == (None, [], {})
    done = run("report", tmp_path, "--min-coverage", "1", "--max-clusters", "9", status=1)
    assert words in done.stdout.splitlines()[0] and "warning" not in done.stderr


def test_default_warnings_tell_of_copies(tmp_path):
    dump_of(tmp_path, copies(2), copies(1, "body"), SOME, RERUN)
    assert "3 copies were added between the CPU and CUDA" in first_line(tmp_path)
    assert "on the host" not in run("why", tmp_path, "enc/Abs").stdout
    run("report", tmp_path, "--require", "Abs", status=1)


def test_a_picture_puts_no_unplaced_node_on_the_host(tmp_path):
    dump = dump_of(tmp_path, BEGUN, NO_KERNEL, copies(2), SOME, RERUN, DONE)
    run("export", dump, "-o", tmp_path / "picture.dot")
    drawn = (tmp_path / "picture.dot").read_text()
    assert "on the host" not in drawn and "host: CUDA" in drawn


def test_an_info_log_names_the_copied_tensors(tmp_path):
    added = [
        ("I", "t.cc", f"Add Memcpy{each} for CUDAExecutionProvider")
        for each in ("FromHost after c", "ToHost before b")
    ]
    found = graph(dump_of(tmp_path, BEGUN, NO_KERNEL, *added, copies(2), SOME, RERUN, DONE))
    assert [(each["text"], each["nodes"]) for each in found["remarks"]] == [
        ("1 tensor from the host", ["/mid/Det"]),
        ("1 tensor to the host", ["/enc/Sin"]),
    ]


def test_a_log_alone_says_that_one_provider_has_every_node(tmp_path):
    dump_of(tmp_path, BEGUN, all_on("CUDA"), DONE, names=None)
    assert first_line(tmp_path).startswith("Every node was placed on CUDAExecutionProvider.")


@pytest.mark.parametrize("name", ["Extracted from {main_graph}", "model (1)"])
def test_a_partitions_name_may_have_spaces(tmp_path, name):
    found = graph(dump_of(tmp_path, BEGUN, *around_det("Tensorrt", f"TRTKernel_graph_{name}_12"), DONE))
    assert (found["coverage"]["accelerated"], len(found["clusters"])) == (4, 2)


@pytest.mark.parametrize("has_assignment", [False, True])
@pytest.mark.parametrize("unfused", [[], ["/dec/Cos", "/dec/Exp"]])
def test_directml_fuses_its_nodes_after_they_are_placed(tmp_path, has_assignment, unfused):
    fused = [f"DmlFusedNode_0_{n} (DmlFusedNode_0_{n})" for n in range(1 if unfused else 2)]
    dump_of(tmp_path, BEGUN, *placed(Dml=[*fused, *unfused, "MemcpyToHost (Memcpy)"], CPU=["/mid/Det"]), DONE)
    if has_assignment:
        parts = [
            {"provider": f"{'CPU' if op == 'Det' else 'Dml'}ExecutionProvider", "nodes": [[name, op]]}
            for name, op in OPS.items()
        ]
        (tmp_path / "assignment.json").write_text(json.dumps({"assignment": parts}))
    assert "4 of 5 compute ops (80%), in 2 clusters" in first_line(tmp_path)
    assert graph(tmp_path / "log.txt")["coverage"] is None


def each_line(change):
    return lambda text: "".join(f"{change(each)}\n" for each in text.splitlines()).encode()


SHAPES = {
    "colour": each_line(lambda each: f"\x1b[0;93m{each}\x1b[m"),
    "logcat": each_line(
        lambda each: (
            f"01-05 10:00:00.000  40  41 V onnxruntime: {each.removeprefix('2026-01-05 10:00:00.1234')}"
        )
    ),
    "xcode": each_line(lambda each: f"2026-01-05 10:00:00.1+0100 App[12:345] {each}"),
    "windows names": lambda text: text.replace(":12 ", ":12 onnxruntime::").replace("\n", "\r\n").encode(),
    "web page": lambda text: text.replace(" ", "\xa0").encode(),
    "powershell": lambda text: text.encode("utf-16"),
    "wide": lambda text: f"\x1b[0;93m{text}".encode("utf-16-le"),
    "wide after plain": lambda text: b"Loading\r\n" + text.encode("utf-16-le") + b"Done\r\n",
    "wide in powershell": lambda text: text.encode("utf-16-le").decode().encode("utf-16"),
    "wide as spaces": lambda text: text.encode("utf-16-le").replace(b"\0", b" "),
    "after much else": lambda text: b"01-05 10:00:00.000 I Other: line\n" * 5000 + text.encode(),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_log_reads_the_same_in_every_shape(tmp_path, shape):
    entries = [BEGUN, *coreml("Needs fixed sizes"), *around_det("CoreML"), SOME, RERUN, DONE]
    expected = answer("report", dump_of(tmp_path, *entries))
    assert host(expected["graphs"][0])["/mid/Det"]["detail"] == "CoreML: Needs fixed sizes"
    (tmp_path / "log.txt").write_bytes(SHAPES[shape](text_of(*entries)))
    assert answer("report", tmp_path) == expected


def test_warnings_of_several_sessions_stay_apart_unless_they_repeat(tmp_path):
    first, second = ([summary("CoreML", "CoreML", 2, total), SOME, RERUN] for total in (5, 70))
    graphs = answer("report", dump_of(tmp_path, *first, *second, *first, names=None))["graphs"]
    assert [[each["total"] for each in found["provider_counts"]] for found in graphs] == [[5], [70]]


def test_each_model_gets_the_session_that_names_its_nodes(tmp_path):
    ours = text_of(BEGUN, NO_KERNEL, *placed(CUDA=OTHERS, CPU=["/mid/Det"]), DONE)
    theirs = text_of(BEGUN, *placed(CUDA=OTHERS[:2], CPU=["/mid/Det", *OTHERS[2:]]), DONE)
    write_model(tmp_path / "a.onnx")
    write_model(tmp_path / "b.onnx", [f"/b_{name[1:]}" for name in OPS])
    (tmp_path / "log.txt").write_text(theirs.replace("(/", "(/b_") + ours)
    graphs = answer("report", tmp_path)["graphs"]
    assert {each["name"]: each["coverage"]["accelerated"] for each in graphs} == {"a.onnx": 4, "b.onnx": 2}


@pytest.mark.parametrize("names", [tuple(OPS), None])
def test_a_warning_that_gives_no_finding_is_quoted_once(tmp_path, names):
    words = "CoreML does not support input dim > 16384. Input:x"
    dump_of(tmp_path, *[("W", "helper.cc", words)] * 3, names=names)
    assert answer("report", tmp_path)["warnings"] == [f'log.txt has a warning: "{words}"']


def test_qnns_backend_gives_the_reason_that_the_provider_leaves_out(tmp_path):
    words = "QNN.backendValidateOpConfig() failed for node `/mid/Det` of type `Det` with error code 3110"
    warning, verdict = (
        ("W", "wrapper.cc", words),
        [*qnn("FAILED", "/mid/Det"), "\tREASON : Failed to add node."],
    )
    for entries, is_inferred in (([warning], True), ([warning, *verdict], False)):
        found = host(graph(dump_of(tmp_path, *entries)))["/mid/Det"]
        assert found["detail"].endswith("with error code 3110") and found["inferred"] == is_inferred
    assert not host(graph(dump_of(tmp_path, warning, *qnn("PASSED", "/mid/Det"))))


def test_a_refused_copy_of_a_node_is_not_the_node(tmp_path):
    copy = "\tOperator type: Sin Node name: /enc/Sin/duplicated Node index: 7"
    dump_of(tmp_path, *qnn("PASSED", "/enc/Sin"), *qnn("FAILED", "/mid/Det"), copy, "\tREASON : No")
    assert list(host(graph(tmp_path))) == ["/mid/Det"]


def test_a_refused_node_that_the_cpu_then_fused_is_counted_once_and_not_accelerated(tmp_path):
    verdicts = [*qnn("PASSED", *OTHERS), *qnn("FAILED", "/mid/Det"), "\tREASON : No"]
    found = graph(dump_of(tmp_path, *verdicts, *around_det("QNN", CPU=["Gelu (Gelu)"])))
    assert [each["nodes"] for each in found["clusters"]] == [OTHERS[:2], OTHERS[2:]]
    assert (found["coverage"]["accelerated"], found["coverage"]["total"]) == (4, 5)
    assert host(found)["Gelu"]["detail"] == "made from ops that were left on the CPU"


ONE_PARTITION = ["77_X_0 (QNNExecutionProvider_77_X_0_0)"]


def test_an_op_that_vanished_before_the_provider_was_asked_is_not_accelerated(tmp_path):
    on_cpu = ["/enc/Sin", "/mid/Det", "/dec/Cos"]
    verdicts = [*qnn("PASSED", "/enc/Abs"), *qnn("FAILED", *on_cpu), "\tREASON : No"]
    found = graph(dump_of(tmp_path, *verdicts, *placed(QNN=ONE_PARTITION, CPU=on_cpu)))
    assert [each["nodes"] for each in found["clusters"]] == [["/enc/Abs"]]
    assert (found["coverage"]["accelerated"], found["coverage"]["total"]) == (1, 4)


def test_ops_on_both_sides_of_the_cpus_are_not_taken_for_one_partition(tmp_path):
    found = graph(dump_of(tmp_path, *placed(QNN=ONE_PARTITION, CPU=["/mid/Det"])))
    assert found["coverage"] is None and [each["nodes"] for each in found["clusters"]] == [[]]


def test_the_refusal_of_a_node_that_the_runtime_made_is_listed(tmp_path):
    dump_of(tmp_path, ("W", "qnn.cc", "Transpose node `Transpose_token_3` is not supported: Rank 6"))
    assert "QNN: Rank 6 (Transpose_token_3)" in run("report", tmp_path).stdout


@pytest.mark.parametrize("batch", ["3", "N"])
def test_fixed_sizes_are_advised_once_and_only_if_an_input_has_none(tmp_path, batch):
    verdicts = [*qnn("FAILED", *OPS), "\tREASON : Cannot get shape"]
    write_model(dump_of(tmp_path, BEGUN, *verdicts, all_on("CPU"), DONE) / "model.onnx", batch=batch)
    text = run("report", tmp_path).stdout
    assert text.count("make_dynamic_shape_fixed") == text.count("Cannot get shape: 5 ops") == (batch == "N")


def test_no_node_moves_in_a_diff_with_a_run_that_places_none(tmp_path):
    for name, entries in (("a", around_det("CoreML")), ("b", [summary("CoreML", "CoreML")])):
        (tmp_path / name).mkdir()
        dump_of(tmp_path / name, *entries)
    found = answer("diff", tmp_path / "a", tmp_path / "b")
    assert found["moved"] == []
    assert run("diff", tmp_path / "a", tmp_path / "b").stdout.startswith("The later dump does not show where")


@pytest.mark.parametrize("provider", ["CoreML", "Nnapi"])
@pytest.mark.parametrize("between", [[], [SOME]])
def test_the_largest_session_leads_wherever_it_is_in_the_log(tmp_path, provider, between):
    small = [e for total in range(5, 11) for e in (*between, summary(provider, provider, total=total))]
    dump_of(tmp_path, summary(provider, provider, 64, 900, 200), *small, names=None)
    assert "took 200 of 900 nodes" in first_line(tmp_path)


def test_a_quantiser_is_refused_with_its_unit(tmp_path):
    found = host(graph(dump_of(tmp_path, nnapi("/enc/Sin"), nnapi("/mid/Det"))))
    assert found["/enc/Sin"]["detail"] == "refused as part of a quantised Det"
    assert found["/mid/Det"]["reason"] == "unsupported_op"


def test_qnns_list_of_refused_nodes_keeps_their_earlier_reasons(tmp_path):
    rejected = "QNN.backendValidateOpConfig() failed for node `/mid/Det` of type `D` with error code 3110"
    listed = "Unsupported nodes in QNN EP: { name: /mid/Det, type: Det }{ name: /dec/Exp, type: Exp }"
    found = host(graph(dump_of(tmp_path, ("W", "qnn.cc", rejected), ("E", "qnn.cc", listed))))
    assert "3110" in found["/mid/Det"]["detail"] and not found["/mid/Det"]["inferred"]
    assert found["/dec/Exp"]["reason"] == "unknown" and len(found) == 2


@pytest.mark.parametrize("options", [(), ("--all",)])
def test_a_log_without_nodes_shows_no_empty_graph(tmp_path, options):
    for entry in (("W", "a.cc", "Odd"), tensorrt("[8] Assertion failed: odd")):
        done = run("report", dump_of(tmp_path, entry, names=None), *options)
        assert "0 nodes" not in done.stdout and ": graph" not in done.stdout
        assert "odd" in (done.stdout + done.stderr).lower()


def blocked_convolution(folder):
    """A sum of what a partition gives and of a convolution that the CPU runs in its blocked layout."""
    ops = "side_conv = Conv(x, w) main_tan = Tan(x) main_add = Add(side_conv, main_tan)"
    model = model_of(
        f"g (float[1, 16, 4, 4] x) => (float[1, 16, 4, 4] main_add) {{ {ops} }}", w=(16, 16, 1, 1)
    )
    onnx.save(model, folder / "model.onnx")
    on_cpu = ["Conv (side_conv_nchwc)", "ReorderOutput (ReorderOutput)"]
    return dump_of(folder, *placed(QNN=ONE_PARTITION, CPU=on_cpu), names=())


def test_a_convolution_on_the_cpu_does_not_take_in_a_partitions_sum(tmp_path):
    found = graph(blocked_convolution(tmp_path))
    assert [each["nodes"] for each in found["clusters"]] == [["main/tan", "main/add"]] and not found["fused"]


def test_no_advice_is_to_replace_a_copy_that_the_runtime_added(tmp_path):
    advice = answer("report", blocked_convolution(tmp_path))["advice"]
    assert [each["text"].split()[1] for each in advice] == ["Conv"]


def test_nothing_is_claimed_of_the_ops_in_partitions_whose_members_are_unknown(tmp_path):
    dump = dump_of(tmp_path, *placed(QNN=ONE_PARTITION, CPU=["/mid/Det"]))
    assert "unknown, since" in run("report", dump, "--require", "enc", status=1).stderr
    assert "inside the clusters are left out" in run("report", dump, "--layers").stdout
    assert (
        "perhaps more in clusters" in run("export", dump, "-o", "-", "-f", "dot", "--detail", "model").stdout
    )
