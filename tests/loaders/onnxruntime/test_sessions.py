"""The samples against the runtime's own account, and logs in the forms that GPU providers write."""

import json
import shutil

import pytest

from tests.support import SAMPLES, answer, members, run, truth

CPU, OPENVINO = SAMPLES / "onnxruntime/cpu", SAMPLES / "onnxruntime/openvino"
PLACEMENT = "2026-01-01 00:00:00.0 [V:onnxruntime:, session_state.cc:1307 VerifyEachNodeIsAssignedToAnEp] "
INFO = "2026-01-01 00:00:00.0 [I:onnxruntime:Default, provider.cc:1 GetCapability] "


def subset(folder, sample, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        shutil.copy(sample / name, folder)
    return folder


def graph(dump):
    return answer("report", dump)["graphs"][0]


def write_log(folder, notes=(), **placed):
    lines = [INFO + note for note in notes] + [PLACEMENT + "Node placements"]
    for provider, nodes in placed.items():
        lines.append(
            f"{PLACEMENT} Node(s) placed on [{provider}ExecutionProvider]. Number of nodes: {len(nodes)}"
        )
        lines += [f"{PLACEMENT}  {node}" for node in nodes]
    (folder / "log.txt").write_text("\n".join(lines) + "\n")


def test_partitions_are_the_runtimes_own():
    *partitions, host = ([name for name, _ in each["nodes"]] for each in truth(OPENVINO)["assignment"])
    found = graph(OPENVINO)
    assert list(members(found).values()) == list(map(sorted, partitions))
    assert {(each["backend"], each["ran"]) for each in found["clusters"]} == {
        ("OpenVINOExecutionProvider", "yes")
    }
    assert set(host) <= {each["name"] for each in found["host"]}


@pytest.mark.parametrize("names", [("optimized.onnx",), ("profile.json",)])
def test_fusions_are_in_the_users_names(tmp_path, names):
    kernels = graph(subset(tmp_path, CPU, "model.onnx", *names))["kernels"]
    assert [each["origins"] for each in kernels if len(each["origins"]) > 1] == [
        ["/stem/Conv", "/stem/BatchNorm", "/stem/Relu"],
        ["/block/conv/Conv", "/block/conv/BatchNorm", "/block/Add", "/block/Relu"],
        ["/hidden/MatMul", "/hidden/Add", "/hidden/Relu"],
        ["/head/MatMul", "/head/Add"],
    ]


@pytest.mark.parametrize("sample", [CPU, OPENVINO])
@pytest.mark.parametrize("others", [(), ("model.onnx",), ("model.onnx", "log.txt", "truth.json")])
def test_times_add_up_to_the_profiles(tmp_path, sample, others):
    events = json.loads((sample / "profile.json").read_text())
    first, *steady = (n for n, each in enumerate(events) if each["name"] == "model_run")
    total = sum(each["dur"] for each in events[first:] if each["name"].endswith("_kernel_time")) / len(steady)
    found = graph(subset(tmp_path, sample, "profile.json", *others))
    for rows in (found["kernels"], found["layers"], found["op_types"]):
        assert sum(each["time_us"] or 0 for each in rows) == pytest.approx(total, abs=0.1)


def test_the_cpu_alone_is_no_failure_and_a_model_alone_claims_nothing():
    assert run("report", CPU).stdout.startswith("4 fused nodes took in 12 ops.")
    assert "1 Identity (dropout/Identity)" in run("report", CPU).stdout
    alone = run("report", CPU / "model.onnx").stdout
    assert "does not show what was fused" in alone and "Which provider runs each node" in alone
    assert "none fused" not in alone


def test_the_log_gives_members_only_with_the_model(tmp_path):
    assert "does not show all that is inside" in run("report", OPENVINO / "log.txt").stdout
    dump = subset(tmp_path, OPENVINO, "model.onnx", "log.txt")
    assert "its members are inferred" in run("report", dump).stdout
    for path, is_inferred in ((dump, True), (OPENVINO, False)):
        assert {each["inferred"] for each in graph(path)["clusters"]} == {is_inferred}
    assert {each["inferred"] for each in graph(OPENVINO)["fused"]} == {True}
    assert {each["inferred"] for each in graph(CPU)["fused"]} == {False}
    assert [{name.split("/")[1] for name in each} for each in members(graph(dump)).values()] == [
        {"stem", "block"},
        {"hidden", "head"},
    ]


def test_cudas_reasons_and_copies(tmp_path):
    on_gpu = [f"{op} ({name})" for each in truth(CPU)["assignment"] for name, op in each["nodes"]]
    on_cpu = ["Det (/spread/Det)", "Softmax (/head/Softmax)"]
    copies = ["MemcpyToHost (Memcpy)", "MemcpyFromHost (Memcpy_token_0)", "MemcpyToHost (Memcpy_token_1)"]
    notes = [
        "CUDA kernel not found in registries for Op type: Det node name: /spread/Det",
        "ORT optimization- Force fallback to CPU execution for node: /head/Softmax because the CPU execution",
    ]
    dump = subset(tmp_path, CPU, "model.onnx")
    write_log(dump, notes, CPU=on_cpu, CUDA=[each for each in on_gpu if each not in on_cpu] + copies)
    reasons = {each["name"]: each["reason"] for each in graph(dump)["host"]}
    assert (reasons["/spread/Det"], reasons["/head/Softmax"]) == ("unsupported_op", "slow_op")
    text = run("report", dump).stdout
    assert "8 of 10 compute ops (80%), in 2 clusters" in text
    assert "1 tensor from the host" in text and "2 tensors to the host" in text


def test_tensorrt_beside_cuda(tmp_path):
    names = [f"TRTKernel_graph_main_123_{number}" for number in (0, 1)]
    engines = [f"{name} (TensorrtExecutionProvider_{name}_{name[-1]})" for name in names]
    write_log(subset(tmp_path, CPU, "model.onnx"), Tensorrt=engines, CUDA=["Det (/spread/Det)"])
    assert [(each["backend"][:4], len(each["nodes"])) for each in graph(tmp_path)["clusters"]] == [
        ("Tens", 7),
        ("CUDA", 1),
        ("Tens", 6),
    ]


def test_a_provider_that_took_nothing_is_a_failure(tmp_path):
    folder = subset(tmp_path / "onnxruntime_0", CPU, "model.onnx", "log.txt")
    (folder / "session.json").write_text('{"name": "m.onnx", "providers": ["CUDAExecutionProvider"]}')
    assert run("report", tmp_path).stdout.startswith("Nothing was accelerated")


def test_each_session_is_a_graph_with_its_own_verdict(tmp_path):
    shutil.copytree(CPU, tmp_path / "onnxruntime_0")
    shutil.copytree(OPENVINO, tmp_path / "onnxruntime_1")
    text = run("report", tmp_path).stdout
    assert (
        "Graph 0 (model.onnx): 4 fused nodes" in text and "Graph 1 (model.onnx): Partly accelerated" in text
    )


@pytest.mark.parametrize("name", ["model.onnx", "profile.json", "log.txt"])
def test_a_cut_file_is_a_gap(tmp_path, name):
    data = (shutil.copytree(OPENVINO, tmp_path / "dump") / name).read_bytes()
    (tmp_path / "dump" / name).write_bytes(data[: data.index(b"Det")])
    assert run("report", tmp_path / "dump").stdout.startswith("The dump is incomplete")
