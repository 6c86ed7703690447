"""What holds for every producer."""

import pytest

from tests.support import SAMPLES, answer, run

DUMPS = [
    SAMPLES / name
    for name in ("openvino", "openvino_all_deassigned", "xla", "grappler", "mxnet", "mindspore", "litert/cnn")
]
DUMPS += sorted([*SAMPLES.glob("onnxruntime/*/"), *SAMPLES.glob("pytorch/[!f]*")])


@pytest.mark.parametrize("dump", [*DUMPS, *sorted(SAMPLES.glob("more/*"))], ids=lambda path: path.name)
def test_every_command_works(tmp_path, dump):
    assert answer("why", dump, "*")["nodes"]
    assert "Graph" in run("diff", dump).stdout
    run("map", dump, tmp_path / "map.json")
    for name in ("g.dot", "g.svg", "g.html", "log"):
        run("export", dump, "-o", tmp_path / name)
    assert len(list(tmp_path.iterdir())) == 5
