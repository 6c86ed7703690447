"""What a real TensorBoard shows first of an export."""

from contextlib import contextmanager

import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.types_pb2 import DT_FLOAT, DT_UINT8

from benchmarks import browsers
from ngtf_viewer.formats.graphdef.from_model import wire_from_nodes
from ngtf_viewer.model import DType, Node, Shape, Tensor
from tests.support import CNN, SAMPLES, logged_graph, run, write_graph

TIMES = "/data/plugin/graphs/run_metadata?run=.&tag=timings"


@contextmanager
def shown(browser, dump, folder, *options):
    run("export", dump, "-o", folder, *options)
    with browsers.tensorboard(min(folder.glob("00_*"), default=folder)) as address:
        page = browsers.local_page(browser, address)
        page.goto(f"{address}/#graphs")
        page.locator(browsers.TENSORBOARD_NODES).first.wait_for(state="attached")
        yield page
        page.close()


def main_graph(page):
    return set(page.locator("tf-graph").evaluate("graph => graph.renderHierarchy.root.coreGraph.nodes()"))


def test_an_export_without_times_takes_the_earlier_ones_away(tmp_path):
    run("export", CNN, "--pass", "original", "-o", tmp_path)
    with browsers.tensorboard(tmp_path) as address:
        browsers.wait_for(address + TIMES, lambda body: b"conv1" in body)
        run("export", CNN / "network.pb", "-o", tmp_path)
        browsers.wait_for(address + TIMES, lambda body: b"conv1" not in body)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run("export", CNN / "network.pb", "-o", tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("sample", "name"), [("xla", "encoder/MatMul"), ("cases/tensorrt/frozen.pbtxt", "a/MatMul")]
)
def test_the_first_run_is_the_model_in_its_clusters(tmp_path, sample, name):
    run("export", SAMPLES / sample, "-o", tmp_path)
    names = [node.name for node in logged_graph(min(tmp_path.rglob("*tfevents*")).parent).node]
    assert any(each.startswith("ngtf_") and name in each for each in names)


@pytest.mark.parametrize(("sample", "layer"), [("jax_step", "layer_0"), ("keras_fit", "block")])
@pytest.mark.live
def test_a_functions_weights_do_not_push_its_layers_aside(browser, tmp_path, sample, layer):
    with shown(browser, SAMPLES / f"hlo/{sample}.tar.xz", tmp_path) as page:
        names = main_graph(page)
    assert layer in names and not any("params" in each or "_resource" in each for each in names)


@pytest.mark.live
def test_a_model_without_scopes_or_shapes_is_a_thin_chain_of_its_fusions(browser, tmp_path):
    with shown(browser, SAMPLES / "mxnet", tmp_path) as page:
        names = main_graph(page)
        widths = page.locator("path.edgeline").evaluate_all("all => all.map(e => e.style.strokeWidth)")
    assert {"fused_c1_conv", "pool1", "fused_c2_conv", "fused_fc1"} <= names and "fc2_weight" not in names
    assert max(float(each.removesuffix("px") or 0) for each in widths) < 2
    nodes = {node.name for node in logged_graph(min(tmp_path.iterdir())).node}
    assert {f"fused_c1_conv/c1_{each}" for each in ("conv", "bn", "relu")} <= nodes


@pytest.mark.parametrize("host", ["", "c Op b"])
@pytest.mark.live
def test_the_legend_has_whole_names(browser, tmp_path, host):
    graph = write_graph(tmp_path / "g.pbtxt", ";".join(filter(None, ["a Op @381", "b Op a @382", host])))
    with shown(browser, graph, tmp_path / "log") as page:
        page.locator("tf-graph-controls paper-radio-button", has_text="Device").click()
        page.locator(".color-legend-value", has_text="1").wait_for()
        texts = page.locator(".color-legend-value").all_text_contents()
    wanted = {"CLUSTER:381", "CLUSTER:382", *["HOST:0"] * bool(host)}
    assert wanted <= {each.rpartition("device:")[2] for each in texts}


def test_a_scalar_of_another_formats_type_is_written():
    attrs = {name: Tensor(DType(name), Shape(()), (2,), 0) for name in ("float32", "uint8")}
    (node,) = GraphDef.FromString(wire_from_nodes([Node("a", "Constant", attrs=attrs)])).node
    assert (node.attr["float32"].tensor.dtype, node.attr["float32"].tensor.float_val) == (DT_FLOAT, [2])
    assert node.attr["uint8"].tensor.dtype == DT_UINT8
