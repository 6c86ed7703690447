import json

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.config_pb2 import RunMetadata

from benchmarks import browsers
from tests.support import CNN, ODD_NAMES, logged_graph, odd_graph, run, write_graph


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


def test_real_tensorboard_draws_the_clusters_as_groups(browser, tmp_path):
    run("export", CNN, "-o", tmp_path)
    drawn = drawn_by_tensorboard(browser, tmp_path)
    assert drawn["ngtf_0"] and drawn["ngtf_3"] and not drawn["norm1"]


def test_real_tensorboard_draws_odd_names(browser, tmp_path):
    run("export", odd_graph(tmp_path), "-o", tmp_path / "log", "--keep-scopes")
    drawn = drawn_by_tensorboard(browser, tmp_path / "log")
    assert len(drawn) == len({name.partition("/")[0] for name in ODD_NAMES})


def test_a_clusters_group_spans_the_time_of_its_timeline(tmp_path):
    run("export", CNN, "--pass", "declustered", "-o", tmp_path)
    (file,) = tmp_path.iterdir()
    events = LegacyEventFileLoader(str(file)).Load()
    (tagged,) = (event.tagged_run_metadata for event in events if event.HasField("tagged_run_metadata"))
    (device,) = RunMetadata.FromString(tagged.run_metadata).step_stats.dev_stats
    members = [each for each in device.node_stats if each.node_name.startswith("ngtf_3/")]
    span = max(m.all_start_micros + m.all_end_rel_micros for m in members) - min(
        m.all_start_micros for m in members
    )
    timeline = json.loads((CNN / "Function_0.timeline.json").read_text())["traceEvents"]
    assert span == sum(event["dur"] for event in timeline)
