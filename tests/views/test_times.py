import json
import re

import pytest

from ngtf_viewer.views.times import time_of
from tests.support import CNN, SAMPLES, run, scene_of


def main_graph(dump):
    report = json.loads(run("report", dump, "--json").stdout)
    return next(graph for graph in report["graphs"] if graph["id"] == report["main_graph"])


def layer_times(dump):
    return {layer["name"]: layer["time_us"] for layer in main_graph(dump)["layers"] if layer["time_us"]}


def picture(dump, *options):
    return run("export", dump, "-o", "-", "-f", "dot", *options).stdout


def test_a_layer_has_the_time_of_the_kernels_that_replaced_its_ops():
    # Each convolution has two changes of layout, a bias and a Relu.
    assert layer_times(CNN) == {
        "conv1": 12 + 25 + 10 + 2 + 5,
        "conv2": 9 + 26 + 6 + 0 + 4,
        "pool1": 9,
        "head": 14 + 7 + 4,
    }


def test_kernels_on_parallel_branches_and_in_a_row_go_to_their_own_layers():
    kernels = main_graph(SAMPLES / "cases/ngraph_branches.tar.xz")["kernels"]
    layers = {each["name"]: {name.partition("/")[0] for name in each["origins"]} for each in kernels}
    products = [layers[name] for name in layers if name.startswith(("Convolution", "MatmulBias"))]
    assert products == [{name} for name in "abclrde"]
    # The bridge names no op after a Mean.
    assert layers["Sum_807"] == set()


def test_a_fused_node_shows_all_its_time():
    assert "54 µs" in picture(CNN, "--detail", "nodes")


def test_a_group_with_untimed_work_shows_a_lower_bound():
    scene = scene_of(SAMPLES / "ngraph/loop", "original")

    def time(scope):
        return str(time_of(scene, [node for node in scene.graph if node.name.startswith(scope)]))

    assert (time("embed/"), time("rnn/")) == ("24 µs", "at least 10 µs")


def test_time_that_no_node_has_is_shown():
    dump = SAMPLES / "cases/ngraph_branches.tar.xz"
    rest = sum(kernel["time_us"] for kernel in main_graph(dump)["kernels"] if not kernel["origins"])
    assert f"of which {rest:.0f} µs is not attributed to a node" in picture(dump)


def test_closed_groups_show_the_time_of_what_they_hold():
    dump = SAMPLES / "hlo/jax_step.tar.xz"
    boxes = re.findall(r'n\d+ \[label="(.*?)"', picture(dump, "--detail", "overview"))
    shown = [re.search(r"\\n([\d.]+) (µs|ms)", box) for box in boxes]
    total = sum(float(each[1]) * (1000 if each[2] == "ms" else 1) for each in shown if each)
    assert len(boxes) < 20 and total == pytest.approx(sum(layer_times(dump).values()), rel=0.03)


def test_the_first_picture_has_the_total_of_the_reports_layers():
    dump = SAMPLES / "pytorch/train.tar.xz"
    (total,) = re.findall(r"Time by layer: ([\d.]+ .s)", run("report", dump).stdout)
    assert f"{total} in kernels" in picture(dump, "--detail", "model")
