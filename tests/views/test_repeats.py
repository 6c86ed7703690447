import pytest

from ngtf_viewer.views.outline import build_outline
from ngtf_viewer.views.outline_drawing import draw_outline
from ngtf_viewer.views.scene import graph_scene
from tests.support import graph_of

TIMES = "\N{MULTIPLICATION SIGN}"
BLOCK = "{0}/a Conv2D {1}/out; {0}/b Relu {0}/a; {0}/c Conv2D {0}/b; {0}/out Add {0}/c {0}/a"


def overview(count, odd_block=BLOCK, separator="/", on_other_device=None):
    rows = [
        (odd_block if n == 20 else BLOCK).format(f"layer_{n}", f"layer_{n - 1}") for n in range(1, count + 1)
    ]
    graph = graph_of(";".join(["layer_0/out Placeholder", *rows]).replace("/", separator))
    for node in graph:
        node.device = "/device:GPU:0" if node.name == on_other_device else "/device:CPU:0"
    return draw_outline(build_outline(graph_scene("test", graph)), 0)[0].boxes[1:]


@pytest.mark.parametrize("count", [12, 48, 300])
def test_repeated_layers_are_one_box(count):
    (box,) = overview(count)
    assert box.title == f"layer_# {TIMES} {count}"
    assert box.lines[0] == f"layer_1 to layer_{count}"


def test_blocks_without_a_scope_are_found_too():
    assert [box.title for box in overview(48, separator="_")] == [f"layer_#_a … {TIMES} 48"]


@pytest.mark.parametrize(
    "change",
    [
        {"odd_block": BLOCK.replace("Relu", "Tanh")},
        {"odd_block": BLOCK.replace("{0}/c {0}/a", "{0}/c {0}/b")},
        {"on_other_device": "layer_20/b"},
    ],
)
def test_a_block_that_differs_stands_out(change):
    assert [(box.title, box.differs) for box in overview(48, **change)] == [
        (f"layer_# {TIMES} 19", False),
        ("layer_20", True),
        (f"layer_# {TIMES} 28", False),
    ]
