import json
import os

import pytest
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from benchmarks import browsers
from tests.support import CNN, ODD_NAMES, SAMPLES, logged_graph, odd_graph, run, write_graph

LOOP = SAMPLES / "ngraph/loop"
BRANCHES = SAMPLES / "cases/ngraph_branches.tar.xz"


def test_a_folder_gives_the_original_and_each_pass_in_order(tmp_path):
    assert f"tensorboard --logdir {tmp_path}" in run("export", CNN, "-o", tmp_path).stdout
    runs = sorted(tmp_path.iterdir())
    passes = ["original", "unmarked", "marked", "clustered", "declustered", "encapsulated", "tracked"]
    assert [each.name.partition("_")[2] for each in runs][:7] == passes
    nodes = {node.name: node for node in logged_graph(runs[0]).node}
    assert nodes["ngtf_3/conv1/Conv2D"].attr["_XlaCluster"].s == b"cluster_3"
    assert not nodes["ngtf_3/conv1/w"].attr["value"].tensor.tensor_content


def test_the_users_scopes_can_be_kept(tmp_path):
    run("export", CNN, "-o", tmp_path, "--keep-scopes")
    nodes = {node.name: node for node in logged_graph(tmp_path / "00_original").node}
    assert nodes["conv1/Conv2D"].device == "/device:CLUSTER:3"


def test_running_again_shows_the_new_graph_and_spares_other_files(tmp_path):
    run("export", CNN, "-o", tmp_path / "log")
    (tmp_path / "log/notes.txt").write_text("mine")
    run("export", write_graph(tmp_path / "g.pbtxt", "only NoOp"), "-o", tmp_path / "log")
    assert [node.name for node in logged_graph(tmp_path / "log").node] == ["only"]
    assert len(list((tmp_path / "log").iterdir())) == 2


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_identical_exports_give_identical_files(tmp_path):
    for name in "aab":
        run("export", LOOP, "-o", tmp_path / name)
    assert files_in(tmp_path / "a") == files_in(tmp_path / "b")
    clusters = [each.name.partition("_cluster_")[2] for each in sorted((tmp_path / "a").glob("*_cluster_*"))]
    assert clusters == list("02347")


def test_a_replaced_file_is_emptied_and_later_deleted(tmp_path):
    for name in "abc":
        run("export", write_graph(tmp_path / "g.pbtxt", f"{name} NoOp"), "-o", tmp_path / "log")
        for path in (tmp_path / "log").iterdir():
            os.utime(path, (0, 0))
    assert [bool(content) for _, content in sorted(files_in(tmp_path / "log").items())] == [False, True]


def test_repeated_names_and_dangling_edges_are_not_lost(tmp_path):
    run("export", write_graph(tmp_path / "g.pbtxt", "a A; a B; x:0 C gone"), "-o", tmp_path / "log")
    nodes = logged_graph(tmp_path / "log").node
    assert len({node.name for node in nodes}) == 4
    assert not any(":" in node.name for node in nodes)


def drawn_by_tensorboard(browser, logdir):
    with browsers.tensorboard(logdir) as address:
        page = browsers.local_page(browser, address)
        page.goto(f"{address}/#graphs")
        page.locator(browsers.TENSORBOARD_NODES).first.wait_for(state="attached")
        drawn = page.locator(browsers.TENSORBOARD_NODES).evaluate_all(
            "all => all.map(each => [each.dataset.name, each.classList.contains('meta')])"
        )
        page.close()
    return dict(drawn)


@pytest.mark.live
def test_real_tensorboard_draws_the_clusters_as_groups(browser, tmp_path):
    run("export", CNN, "-o", tmp_path)
    drawn = drawn_by_tensorboard(browser, tmp_path)
    assert drawn["ngtf_0"] and drawn["ngtf_3"] and not drawn["norm1"]


@pytest.mark.live
def test_real_tensorboard_draws_odd_names(browser, tmp_path):
    run("export", odd_graph(tmp_path), "-o", tmp_path / "log", "--keep-scopes")
    drawn = drawn_by_tensorboard(browser, tmp_path / "log")
    assert len(drawn) == len({name.partition("/")[0] for name in ODD_NAMES})


def group_times(browser, address):
    page = browsers.local_page(browser, address)
    page.goto(f"{address}/#graphs")
    page.locator(browsers.TENSORBOARD_NODES).first.wait_for(state="attached")
    page.locator("tf-graph-controls paper-dropdown-menu").nth(1).click()
    page.locator("paper-item", has_text="timings").click()
    graph = page.locator("tf-graph").element_handle()
    page.wait_for_function("graph => graph.graphHierarchy?.root.stats?.getTotalMicros()", arg=graph)
    times = graph.evaluate(
        "graph => Object.values(graph.graphHierarchy.getNodeMap())"
        ".map(node => [node.name, node.stats?.getTotalMicros() ?? 0])"
    )
    page.close()
    return dict(times)


@pytest.mark.live
def test_real_tensorboard_has_the_reports_times_and_follows_each_export(browser, tmp_path):
    graph = "/data/plugin/graphs/graph?run=."
    run("export", LOOP, "--pass", "original", "-o", tmp_path)
    with browsers.tensorboard(tmp_path) as address:
        for dump, node in [(LOOP, b"embed/MatMul"), (BRANCHES, b"not_attributed")]:
            run("export", dump, "--pass", "declustered" if dump is BRANCHES else "original", "-o", tmp_path)
            browsers.wait_for(address + graph, lambda body, node=node: node in body)
            shown = group_times(browser, address)
            report = json.loads(run("report", dump, "--json").stdout)
            clusters = report["graphs"][-1]["clusters"]
            assert {each["id"]: shown[f"ngtf_{each['id']}"] for each in clusters} == {
                each["id"]: each["time_us"] or 0 for each in clusters
            }
        layers = {each["name"]: each["time_us"] for each in report["graphs"][-1]["layers"]}
        assert [shown[f"ngtf_0/{name}"] for name in "abclrde"] == [layers[name] for name in "abclrde"]


@pytest.mark.live
def test_real_tensorboard_shows_whichever_was_written_last_of_ours_and_the_users(tmp_path):
    def export(name):
        run("export", write_graph(tmp_path / "g.pbtxt", f"{name} NoOp"), "-o", tmp_path / "log")

    export("ours")
    with browsers.tensorboard(tmp_path / "log") as address:
        graph = f"{address}/data/plugin/graphs/graph?run=."
        writer = EventFileWriter(str(tmp_path / "log"))
        writer.add_event(Event(graph_def=GraphDef(node=[{"name": "theirs"}]).SerializeToString()))
        writer.close()
        browsers.wait_for(graph, lambda body: b"theirs" in body)
        export("again")
        browsers.wait_for(graph, lambda body: b"again" in body)
    assert len(list((tmp_path / "log").glob("*ngtf-viewer*"))) == 2


@pytest.mark.live
def test_real_tensorboard_keeps_a_long_chain_of_clusters_in_the_main_graph(browser, tmp_path):
    run("export", SAMPLES / "ngraph/resnet50_without_add.tar.xz", "--pass", "original", "-o", tmp_path)
    with browsers.tensorboard(tmp_path) as address:
        page = browsers.local_page(browser, address)
        page.goto(f"{address}/#graphs")
        page.locator(browsers.TENSORBOARD_NODES).first.wait_for(state="attached")
        core = page.locator("tf-graph").evaluate("graph => graph.renderHierarchy.root.coreGraph.nodes()")
        page.close()
    assert sum(name.startswith("ngtf_") for name in core) >= 17


def test_an_onnx_model_shows_its_clusters_and_tucks_its_weights_away(tmp_path):
    run("export", SAMPLES / "onnxruntime/openvino", "-o", tmp_path)
    ops = {node.name: node.op for node in logged_graph(tmp_path / "00_model").node}
    assert (
        ops["ngtf_0/stem/Conv"] == "Conv"
        and ops["spread/Det"] == "Det"
        and ops["weights_and_setup/stem.weight"] == "Const"
    )
    assert "host" not in run("why", SAMPLES / "onnxruntime/openvino", "stem.weight").stdout
