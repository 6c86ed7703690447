"""Stepping from an op leads to a kernel that does its work, not to one that only reads its result."""

from playwright.sync_api import expect

from tests.loaders.test_xla_shares import MODULE, NAMED
from tests.page.test_stepping import choose, selected
from tests.xla_support import write_xplane


def test_a_slower_kernel_with_only_its_bitcast_is_passed_over(visit, tmp_path):
    (folder := tmp_path / "dump").mkdir()
    (folder / "module_0001.jit_step.cpu_after_optimizations.txt").write_text(MODULE.replace("BETWEEN", NAMED))
    spans = [("dot", 0, 10), ("fusion", 20, 90)]
    events = [(*each, {"hlo_module": "jit_step", "hlo_op": each[0]}) for each in spans]
    write_xplane(folder / "host.xplane.pb", {"/host:CPU": {"thread": events}})
    page = visit(folder, fragment="#node=jit(step)/head/dot_general")
    expect(selected(page)).to_contain_text("dot_general")
    choose(page, "cpu_after_optimizations")
    expect(selected(page)).to_have_text("head/dot")
