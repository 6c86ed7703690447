"""The second side shows the counterparts of whatever is selected, marked and in view. Saving keeps both."""

import json
import struct
import tarfile
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.page.support import box, press
from tests.support import HLO, PYTORCH, SAMPLES, graph_def_of, write_graph

KERAS = HLO / "keras_fit.tar.xz"
KERNELS = "cpu_after_optimizations"
PAIR = SAMPLES / "grappler/0_original.pbtxt", SAMPLES / "grappler/2_remapped.pbtxt"
# Goes to a fragment, waits for the other side to be drawn again, and describes its boxes.
OTHER_SIDE = """async (fragment) => {
  const canvas = document.getElementById("other-canvas");
  await new Promise((done) => {
    new MutationObserver(done).observe(canvas.firstElementChild, { childList: true });
    location.hash = fragment;
  });
  const frame = canvas.getBoundingClientRect();
  return [...canvas.querySelectorAll(".box")].map((box) => {
    const { left, right, top, bottom } = box.querySelector(".outline").getBoundingClientRect();
    return {
      name: box.dataset.name,
      marked: box.classList.contains("selected"),
      seen: frame.left <= left && right <= frame.right && frame.top <= top && bottom <= frame.bottom,
      scale: box.getCTM().a,
    };
  });
}"""


@pytest.fixture(scope="module")
def truth():
    with tarfile.open(KERAS) as archive:
        return json.load(archive.extractfile("keras_fit/truth.json"))["modules"]["module_0000"]["kernels"]


@pytest.fixture(scope="module")
def ops_of(truth):
    """The ops that XLA names in each kernel."""
    return {name: set(kernel["op_names"]) for name, kernel in truth.items() if kernel["op_names"]}


def marked(page, fragment):
    """Return the names of the marked boxes, after checking that all boxes are in view and legible."""
    boxes = page.evaluate(OTHER_SIDE, fragment)
    assert all(each["seen"] and each["scale"] > 0.7 for each in boxes), fragment
    return {each["name"] for each in boxes if each["marked"]}


def short(names):
    return {name.rpartition("/")[2] for name in names}


def test_each_op_with_several_kernels_shows_them_all(visit, ops_of):
    page = visit(KERAS, fragment=f"#side={KERNELS}")
    kernels_of = {op: {k for k, ops in ops_of.items() if op in ops} for op in set().union(*ops_of.values())}
    spread = {op: kernels for op, kernels in kernels_of.items() if len(kernels) > 1}
    assert len(spread) > 15
    for op, kernels in spread.items():
        assert short(marked(page, f"#side={KERNELS}&node={op}")) >= kernels, op


def test_a_layer_shows_its_kernels(visit, truth):
    page = visit(KERAS, fragment=f"#side={KERNELS}")
    for layer in ["block/norm", "block/expand", "block/project", "block/pool", "block/head", "sgd_1"]:
        least, most = (
            {name for name, kernel in truth.items() if any(f"{layer}/" in op for op in kernel[key])}
            for key in ("op_names", "op_names_at_most")
        )
        shown = short(marked(page, f"#side={KERNELS}&layer={layer}"))
        assert least <= shown <= most, layer
        expect(page.locator("#other-caption")).to_contain_text(f"{len(shown)} counterparts")


def test_each_kernel_shows_its_ops(visit, ops_of):
    page = visit(KERAS, fragment=f"#side={KERNELS}")
    for kernel, ops in ops_of.items():
        assert marked(page, f"#pass={KERNELS}&side=original&node={kernel}") >= ops, kernel


def test_clicks_lead_from_a_group_to_a_fused_kernel_and_an_instruction(visit, ops_of):
    page = visit(KERAS, fragment=f"#side={KERNELS}&by=cluster")
    press(box(page, "block/norm"))
    page.locator('#other .selected[data-name$="/add_rsqrt_fusion"]').click()
    expect(page.locator("#caption")).to_have_text(KERNELS)
    expect(page.locator("#other .selected")).to_have_count(len(ops_of["add_rsqrt_fusion"]))
    press(page.locator('#canvas .box[data-name*="/Rsqrt."]'))
    expect(page.locator("#other .selected")).to_have_count(1)
    expect(page.locator("#other .selected")).to_have_attribute("data-name", "block/norm/Rsqrt")


def test_the_counterparts_stand_among_their_neighbours(visit):
    page = visit(KERAS, fragment=f"#side={KERNELS}")
    boxes = page.evaluate(OTHER_SIDE, f"#side={KERNELS}&node=block/norm/Rsqrt")
    # The operands and the readers of add_rsqrt_fusion in the module's file.
    near = {"arg0.1", "wrapped_reduce", "add_bitcast_fusion.1", "multiply_subtract_fusion.7"}
    assert short(each["name"] for each in boxes if not each["marked"]) == near


def test_an_instruction_that_names_no_op_shows_those_of_its_kernel(visit):
    place = f"#pass=cluster_0/{KERNELS}&side=mark_for_compilation"
    page = visit(HLO / "auto_clustered.tar.xz", fragment=place)
    ops = marked(page, f"{place}&node=divide_multiply_fusion/negate.1")
    assert short(ops) == {"add", "Tanh", "Sigmoid", "mul"}
    expect(page.locator("#other-caption")).to_contain_text("4 counterparts of its kernel")


def test_the_other_side_turns_to_the_module_of_the_selection(visit):
    page = visit(PYTORCH / "train.tar.xz", fragment="#side=0/0/kernels")
    assert short(marked(page, "#side=0/0/kernels&node=gate/gt")) == {"cpp_fused_gt_mean_sigmoid_view_0"}
    expect(page.locator("#other-caption option:checked")).to_have_text("1/0/kernels")
    page.evaluate(OTHER_SIDE, "#side=0/0/kernels&layer=gate")
    page.get_by_text("1 more module").click()
    expect(page.locator("#other-caption option:checked")).to_have_text("2/0/kernels")
    page.get_by_label("The other side", exact=True).select_option(label="3/0/kernels")
    expect(page.locator('#other .box[data-name$="cpp_fused_mean_0"]')).to_be_visible()


def test_a_clustered_graph_opens_beside_its_kernels(visit):
    page = visit(HLO / "auto_clustered.tar.xz", fragment="#node=head/MatMul")
    page.click("#sides")
    expect(page.locator("#other .selected")).to_have_attribute("data-name", "head/ynn_fusion")


def test_a_pass_before_the_clusters_is_linked_to_their_kernels(visit):
    place = f"#pass=before_mark_for_compilation&side=cluster_0/{KERNELS}"
    page = visit(HLO / "auto_clustered.tar.xz", fragment=place)
    assert marked(page, f"{place}&node=head/MatMul") == {"head/ynn_fusion"}


@pytest.mark.parametrize("width", [1024, 1440])
def test_very_many_counterparts_stay_legible_and_are_counted(visit, tmp_path):
    rows = ["x Placeholder", *(f"big/{op}{n} {op}{n} x" for n in range(45) for op in "AB")]
    files = [write_graph(tmp_path / f"{name}.pbtxt", graph_def_of("\n".join(rows))) for name in "ab"]
    page = visit(*files, command="diff")
    boxes = page.evaluate(OTHER_SIDE, "#group=1")
    assert all(each["seen"] and each["scale"] > 0.7 for each in boxes)
    assert any(each["marked"] for each in boxes)
    expect(page.locator("#other-caption")).to_contain_text("45 counterparts")


def test_a_saved_diff_has_both_sides(visit):
    page = visit(*PAIR, command="diff")
    saved = {}
    for format in ("svg", "png"):
        with page.expect_download() as download:
            page.click(f"#save-{format}")
        saved[format] = download.value.path().read_bytes()
    root = ElementTree.fromstring(saved["svg"])
    assert {"before: 0_original", "after: 2_remapped"} <= set(root.itertext())
    drawn = [each.get("data-name") for each in root.iter() if "box" in each.get("class", "").split()]
    shown = "boxes => boxes.map(box => box.dataset.name)"
    assert drawn == [
        name for side in ("#other", "#canvas") for name in page.locator(f"{side} .box").evaluate_all(shown)
    ]
    assert struct.unpack(">II", saved["png"][16:24]) == tuple(
        2 * int(root.get(k)) for k in ("width", "height")
    )
