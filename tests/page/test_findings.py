"""The page's layers, report, colours, bars and marks, in Chromium."""

import json
import re

from playwright.sync_api import expect

from tests.page.support import box, every_width, press
from tests.support import CNN, NGRAPH, answer

SAMPLES = NGRAPH.parent
MXNET = SAMPLES / "mxnet"
RESNET = NGRAPH / "resnet50_without_add.tar.xz"
TENSORS = NGRAPH / "tensors"


def layer_names(page, state=""):
    return page.locator(f"#layers tbody tr{state} td:first-child")


@every_width
def test_the_layers_fit_and_the_least_accelerated_come_first(visit):
    page = visit(CNN)
    expect(layer_names(page).first).to_have_text("norm1")
    expect(page.locator("#layers tr", has_text="conv1")).to_contain_text("3 of 3")
    assert page.locator("#report, #layers .scroller").evaluate_all(
        "all => all.every(each => each.scrollWidth <= each.clientWidth)"
    )


def test_the_layers_sort_as_the_report_has_them(visit):
    page, layers = visit(CNN), answer("report", CNN)["graphs"][0]["layers"]
    names = [layer["name"] for layer in layers]
    page.get_by_role("button", name="Layer", exact=True).click()
    expect(layer_names(page)).to_have_text(names)
    page.get_by_role("button", name="Layer", exact=True).click()
    expect(layer_names(page)).to_have_text(names[::-1])
    page.get_by_role("button", name="Time", exact=True).click()
    expect(layer_names(page).first).to_have_text(max(layers, key=lambda each: each["time_us"] or 0)["name"])


@every_width
def test_layers_and_picture_lead_to_each_other(visit, width):
    page = visit(RESNET)
    page.locator("#layers").get_by_role("link", name="res3b_branch2a", exact=True).click()
    expect(page.locator(".box.selected")).to_contain_text("res3b_branch2a")
    page = visit(RESNET, fragment="#node=fc1000/Softmax")
    expect(layer_names(page, "[aria-current=true]")).to_have_text("fc1000")
    if width > 390:  # On a phone the panel takes the report's place.
        expect(layer_names(page, "[aria-current=true]")).to_be_in_viewport()


def test_every_and_n_more_opens(visit):
    page = visit(RESNET)
    page.locator("#report tbody", has_text="unsupported op").get_by_role("button").click()
    expect(page.locator("#report")).to_contain_text("add_14/add, add_15/add")
    page.get_by_role("button", name="more clusters").click()
    expect(page.locator("#report td > a", has_text=re.compile(r"^cluster \d+$"))).to_have_count(17)
    plain = page.locator("#report").evaluate(
        "all => { const copy = all.cloneNode(true); copy.querySelectorAll('button').forEach(b => b.remove());"
        "return copy.textContent }"
    )
    assert not re.search(r"and \d+ more", plain)


def test_the_headline_follows_the_graph(visit):
    page = visit(RESNET, fragment="#by=cluster")
    expect(page.locator("#report > :first-child")).to_contain_text("Graph 0002: Partly accelerated")
    page.select_option("#graph", "0001")
    expect(page.locator("#report > :first-child")).to_contain_text("Graph 0001")
    page.locator("#report").get_by_role("link", name="Graph 0002").click()
    expect(box(page, "cluster 381")).to_be_visible()


def test_a_cluster_has_one_count(visit):
    page = visit(RESNET, fragment="#by=cluster")
    expect(page.locator("#report tr", has_text="cluster 381").locator("td").last).to_have_text("18")
    expect(box(page, "cluster 381")).to_contain_text("18 nodes")
    press(box(page, "cluster 381"))
    expect(page.locator("#breadcrumbs")).to_contain_text("18 nodes")


def test_the_bars_add_up_to_the_verdict(visit):
    page = visit(RESNET, fragment="#by=cluster")
    counts = page.locator(".box .bar title").all_text_contents()
    assert sum(int(re.match(r"(\d+) ops accelerated", each)[1]) for each in counts) == 161


def test_a_group_of_several_clusters_is_not_painted_as_host(visit, tmp_path):
    nodes = []
    for at in range(120):
        cluster = f'attr {{ key: "_ngraph_cluster" value {{ i: {at // 2} }} }}' * (at % 2)
        source = f'input: "block_{(at - 1) // 20}/n{at - 1}"' * (at > 0)
        nodes.append(f'node {{ name: "block_{at // 20}/n{at}" op: "Op{at}" {source} {cluster} }}')
    (tmp_path / "declustered_0000.pbtxt").write_text("\n".join(nodes))
    page = visit(tmp_path)
    group = page.locator(".box.group").first
    expect(group).to_contain_text("on the host")
    expect(group.locator(".bar rect")).to_have_count(2)
    key = page.locator("#legend span", has_text="a group with clusters").locator("rect")
    assert group.locator(".outline").get_attribute("fill") == key.get_attribute("fill") != "#ffffff"


def test_each_cluster_has_its_own_key_and_a_merge_its_reason(visit):
    page = visit(NGRAPH / "loop", fragment="#by=cluster")
    fills = page.locator("#legend span", has_text="cluster").locator("rect[rx]")
    fills = fills.evaluate_all("all => all.map(each => each.getAttribute('fill'))")
    assert len(set(fills)) == len(fills) > 1
    page = visit(NGRAPH / "loop", fragment="#colour=reason&node=rnn/Merge")
    reason = page.locator("#panel dt:text('on the host') + dd").text_content()
    expect(box(page, "rnn/Merge")).to_contain_text(f"host: {reason}")


def test_failures_and_fallbacks_are_marked(visit):
    page = visit(NGRAPH / "fails", fragment="#node=body/quantize")
    expect(box(page, "body/quantize")).to_contain_text("the run failed here")
    expect(page.locator("#panel")).to_contain_text("The run failed at this node")
    page = visit(SAMPLES / "cases" / "openvino_fallback.tar.xz", fragment="#by=cluster&node=Squeeze")
    expect(box(page, "Squeeze")).to_contain_text("fell back")
    expect(page.locator("#panel")).to_contain_text("in 19 of 20 calls")
    expect(box(visit(NGRAPH / "disabled"), "norm")).to_contain_text("disabled")


def test_a_removed_node_is_shown_in_the_pass_before(visit):
    page = visit(CNN)
    page.click("#next-pass")
    page.get_by_text("The nodes", exact=True).click()
    link = page.locator("#pass-changes h3:has-text('Removed') + p a")
    name = link.text_content()
    link.click()
    expect(page.locator("#panel h2")).to_have_text(name)


def test_members_that_are_in_no_graph_are_not_links(visit):
    graph = MXNET / "model-fused-symbol.json"
    page = visit(graph, fragment="#node=sg_mkldnn_conv_bn_act_0")
    expect(page.get_by_label("Absorbed")).to_contain_text("c1_conv")
    expect(page.get_by_label("Absorbed").get_by_role("link")).to_have_count(0)
    expect(page.locator("#legend span", has_text=re.compile("^fused$"))).to_be_visible()


def test_a_fused_node_has_the_error_that_was_recorded_for_it(visit):
    fused = json.loads((MXNET / "model-fused-symbol.json").read_text())["nodes"]
    name = next(node["name"] for node in fused if node["op"].startswith("_sg_"))
    runs = MXNET / "layers_unfused.npz", MXNET / "layers_fused.npz"
    page = visit(MXNET, "--compare", *runs, fragment=f"#pass=fused&node={name}")
    expect(box(page, name)).to_contain_text("agrees, relative error")
    expect(page.get_by_label("Between the two runs")).to_contain_text("absolute error")
    runs = TENSORS / "tensorflow.npz", TENSORS / "planted_fault.npz"
    page = visit(TENSORS, "--compare", *runs, fragment="#node=body/mul")
    expect(page.locator("#report")).to_contain_text(re.compile(r"error is \S+ absolute, \S+ relative"))
    expect(page.get_by_label("Between the two runs")).to_contain_text("differs, and is the first to")
