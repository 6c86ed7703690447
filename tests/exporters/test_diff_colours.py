"""In the picture of a diff, colour is the change."""

import re

from ngtf_viewer.exporters.palette import CHANGE_COLOURS
from ngtf_viewer.exporters.pictures.styles import change_fill
from tests.support import NGRAPH, run


def test_no_cluster_looks_like_a_change(tmp_path):
    run("diff", NGRAPH / "cnn", NGRAPH / "loop", "-o", tmp_path / "diff.dot")
    source = (tmp_path / "diff.dot").read_text(encoding="utf-8")
    (fill,) = set(re.findall(r'subgraph .*\n.*fillcolor="#(\w+)"', source))
    for change in CHANGE_COLOURS:
        pairs = zip(bytes.fromhex(fill), bytes.fromhex(change_fill(change)[1:]), strict=True)
        assert sum(abs(a - b) for a, b in pairs) > 60
