"""Passes that have replaced clusters by single nodes, and the menu of recompiled graphs."""

import re

import pygraphviz
import pytest
from playwright.sync_api import expect

from tests.page.support import box
from tests.support import CNN, SAMPLES, run, truth

XLA, TENSORRT = SAMPLES / "xla", SAMPLES / "cases/tensorrt/frozen.pbtxt"
WRITTEN = [
    (XLA, "build_xla_ops", XLA / "build_xla_ops_1.pbtxt"),
    (XLA, "encapsulate_subgraphs_after", XLA / "encapsulate_subgraphs_after_1.pbtxt"),
    (CNN, "encapsulated", CNN / "encapsulated_0001.pbtxt"),
    (SAMPLES / "openvino", "encapsulated", SAMPLES / "openvino/encapsulated_0000.pbtxt"),
    (TENSORRT, "frozen", TENSORRT),
]


def ops_in(file):
    return dict(re.findall(r'^node \{\s+name: "(.*?)"\s+op: "(.*?)"', file.read_text("utf-8"), re.MULTILINE))


@pytest.mark.parametrize(("dump", "name", "file"), WRITTEN)
def test_a_pass_has_the_nodes_of_its_file(visit, tmp_path, dump, name, file):
    ops = ops_in(file)
    page = visit(dump, fragment=f"#pass={name}&by=cluster")
    expect(page.locator("#breadcrumbs")).to_contain_text(f"· {len(ops)} nodes")
    run("export", dump, "--pass", name, "-o", tmp_path / "g.dot")
    labels = [node.attr["label"].split("\\n") for node in pygraphviz.AGraph(str(tmp_path / "g.dot"))]
    assert sorted(each[1] for each in labels if each[1:]) == sorted(ops.values())


def test_a_launcher_is_found_and_leads_to_the_members(visit):
    page = visit(XLA, fragment="#pass=build_xla_ops")
    page.fill("#search", "_XlaRun")
    page.press("#search", "Enter")
    expect(page.locator("#panel h2")).to_have_text(re.compile(r"cluster_\d_1/xla_run"))
    expect(page.get_by_label("Attributes")).to_contain_text("Tresults")
    member = page.get_by_label("Members").get_by_role("link").first
    name = member.text_content()
    member.click()
    expect(page.locator("#panel h2")).to_have_text(name)


def test_a_member_follows_to_its_cluster_and_back(visit):
    members = truth(CNN)["graphs"]["0001"]["clusters"]["3"]
    page = visit(CNN, fragment="#pass=declustered&node=conv1/Relu")
    page.keyboard.press("]")
    expect(page.locator("#panel h2")).to_have_text("ngraph_cluster_3")
    expect(box(page, "ngraph_cluster_3")).to_contain_text(f"stands for {len(members)} nodes")
    assert set(page.get_by_label("Members").get_by_role("link").all_text_contents()) == set(members)
    page.keyboard.press("[")
    expect(page.locator("#panel h2")).to_have_text("conv1/Relu")


def test_a_cluster_without_its_body_still_lists_its_members(visit):
    page = visit(
        SAMPLES / "ngraph/resnet50_without_add.tar.xz", fragment="#pass=declustered&node=activation/Relu"
    )
    page.keyboard.press("]")
    expect(page.locator("#panel h2")).to_have_text("ngraph_cluster_381")
    expect(page.get_by_label("Members")).to_contain_text("Members (18)")


def test_the_node_for_a_cluster_follows_to_the_next_one(visit):
    page = visit(XLA, fragment="#pass=encapsulate_subgraphs_after&node=cluster_0")
    page.keyboard.press("]")
    expect(page.locator("#panel h2")).to_have_text("cluster_0_1/stateful_partitioned_call")


def test_a_member_in_focus_opens_the_clusters(visit):
    options = ["--pass", "encapsulated", "--focus", "conv1/Relu"]
    assert "conv1/BiasAdd" in run("export", CNN, *options, "-f", "dot", "-o", "-").stdout
    expect(visit(CNN, *options).locator("#panel h2")).to_have_text("conv1/Relu")


@pytest.mark.parametrize(
    ("dump", "values"),
    [
        ("hlo/recompiles", [f"tokens was 2×{length}×16" for length in (5, 7, 9, 12)]),
        ("hlo/keras_fit", ["data was 4×8×16", "data was 2×8×16"]),
        ("pytorch/recompiles", ["×5", "×7", *(f"mode was 'a{n}'" for n in range(8))]),
    ],
)
def test_the_menu_tells_recompiled_graphs_apart(visit, dump, values):
    texts = visit(SAMPLES / f"{dump}.tar.xz").locator("#graph option").all_text_contents()
    assert [value for value, text in zip(values, texts, strict=True) if value in text] == values
