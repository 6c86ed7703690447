"""Large dot files come with positions. Graphviz renders them, and its own geometry is what is checked."""

import json
import random
import shutil
import subprocess
from collections import Counter
from itertools import combinations
from statistics import median
from xml.etree import ElementTree

import pygraphviz
import pytest
from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef

from tests.support import CNN, NGRAPH, SAMPLES, run, write_graph

SVG = "{http://www.w3.org/2000/svg}"


def sketch(size, inputs, cluster=lambda n: None):
    rows = (
        [f"n{n}", "Add", *inputs(n), *([] if cluster(n) is None else [f"@{cluster(n)}"])] for n in range(size)
    )
    return ";".join(map(" ".join, rows))


def shapes():
    pick = random.Random(0).randrange
    return {
        "long edges": sketch(200, lambda n: [f"n{n - 1}", f"n{pick(n)}"] if n else [], lambda n: n // 30),
        "fan": sketch(300, lambda n: [f"n{k}" for k in range(1, 299)] if n == 299 else ["n0"] * (n > 0)),
        "interleaved clusters": sketch(200, lambda n: [f"n{n - 1}"] * (n > 0), lambda n: n % 40),
        "cycles": sketch(
            200, lambda n: [f"n{pick(200)}", f"^n{pick(200)}", f"n{n}"], lambda n: n % 5 or None
        ),
        "no edges": sketch(300, lambda n: [], lambda n: n % 7 or None),
    }


def export(tmp_path, *arguments):
    run("export", *arguments, "-o", tmp_path / "g.dot")
    assert "layout=nop2" in (tmp_path / "g.dot").read_text(encoding="utf-8")
    return tmp_path / "g.dot"


class Picture:
    """What Graphviz made of a dot file. Rectangles are left, bottom, right and top."""

    def __init__(self, path):
        drawn = json.loads(pygraphviz.AGraph(str(path)).draw(format="json", prog="dot"))
        self.names, self.boxes, self.frames = {}, {}, []
        for each in drawn["objects"]:
            if "nodes" in each:
                self.frames.append((tuple(map(float, each["bb"].split(","))), set(each["nodes"])))
            else:
                x, y = map(float, each["pos"].split(","))
                dx, dy = 36 * float(each["width"]), 36 * float(each["height"])
                self.boxes[each["_gvid"]] = x - dx, y - dy, x + dx, y + dy
                self.names[each["label"].split("\\n")[0]] = each["_gvid"]
        self.edges = drawn.get("edges", [])

    def middle(self, box):
        left, bottom, right, top = self.boxes[box]
        return complex(left + right, bottom + top) / 2

    def check(self):
        assert not [pair for pair in combinations(self.boxes.values(), 2) if overlap(*pair)]
        for frame, members in self.frames:
            assert {box for box, place in self.boxes.items() if overlap(frame, place)} == members
            assert all(holds(frame, self.boxes[box]) for box in members)
        for (first, ours), (second, theirs) in combinations(self.frames, 2):
            assert overlap(first, second) == bool(ours & theirs)
        for edge in self.edges:
            tip, *points = (tuple(map(float, word.split(",")[-2:])) for word in edge["pos"].split())
            assert holds(self.boxes[edge["tail"]], points[0] * 2, 2)
            assert holds(self.boxes[edge["head"]], tip * 2, 2)
            # A cubic curve stays within the bounds of its control points.
            for start in range(0, len(points) - 1, 3):
                xs, ys = zip(*points[start : start + 4], strict=True)
                bounds = min(xs), min(ys) + 2, max(xs), max(ys) - 2
                assert not any(overlap(bounds, box) for box in self.boxes.values())


def overlap(first, second):
    return all(first[n] < second[n + 2] and second[n] < first[n + 2] for n in (0, 1))


def holds(outer, inner, slack=0):
    return all(outer[n] - slack <= inner[n] and inner[n + 2] <= outer[n + 2] + slack for n in (0, 1))


def graph_def(path):
    return text_format.Parse(path.read_text(encoding="utf-8"), GraphDef())


def edges_in(graph):
    return Counter(
        (source.lstrip("^").partition(":")[0], node.name) for node in graph.node for source in node.input
    )


@pytest.mark.parametrize("shape", shapes())
def test_tangled_graphs_keep_every_edge_and_nothing_overlaps(tmp_path, shape):
    source = write_graph(tmp_path / "g.pbtxt", shapes()[shape])
    picture = Picture(export(tmp_path, source))
    picture.check()
    name_of = {box: name for name, box in picture.names.items()}
    assert picture.names.keys() == {node.name for node in graph_def(source).node}
    drawn = [(edge["tail"], edge["head"]) for edge in picture.edges]
    assert Counter((name_of[tail], name_of[head]) for tail, head in drawn) == edges_in(graph_def(source))
    if shape != "cycles":
        assert all(picture.middle(tail).imag > picture.middle(head).imag for tail, head in drawn)


def test_a_wide_fan_becomes_a_block(tmp_path):
    picture = Picture(export(tmp_path, write_graph(tmp_path / "g.pbtxt", shapes()["fan"])))
    assert max(box[2] for box in picture.boxes.values()) < 2 * max(box[3] for box in picture.boxes.values())


def test_kernels_frames_hold_their_instructions(tmp_path):
    picture = Picture(export(tmp_path, SAMPLES / "hlo/jax_step.tar.xz", "--pass", "after_optimizations"))
    assert len(picture.frames) > 20
    picture.check()


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    """The classic workflow's dot file, and the graph that it is of."""
    folder = tmp_path_factory.mktemp("resnet")
    shutil.unpack_archive(NGRAPH / "resnet50_without_add.tar.xz", folder)
    (network,) = folder.rglob("network.pbtxt")
    run("map", network.parent, folder / "map.pkl")
    return export(folder, network, "-c", folder / "map.pkl"), graph_def(network)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's dot")
def test_a_plain_dot_renders_all_of_resnet(resnet):
    path, graph = resnet
    child = subprocess.run(["dot", "-Tsvg", path], capture_output=True, check=True)
    assert child.stderr == b""
    kinds = Counter(group.get("class") for group in ElementTree.fromstring(child.stdout).iter(f"{SVG}g"))
    assert (kinds["node"], kinds["edge"]) == (len(graph.node), edges_in(graph).total())


def test_resnets_weights_lie_near_their_users(resnet):
    path, graph = resnet
    picture = Picture(path)
    at = {name: picture.middle(box) for name, box in picture.names.items()}
    variable_of = {node.name: node.input[0] for node in graph.node if node.op == "ReadVariableOp"}
    steps = [at[variable_of[node.input[1]]] - at[node.name] for node in graph.node if node.op == "Conv2D"]
    assert len(steps) == 53
    # In points. The picture is about 30,000 high and 15,000 wide.
    assert all(0 < step.imag < 500 for step in steps) and median(map(abs, steps)) < 1000


def test_a_small_graph_is_left_to_graphviz():
    source = run("export", CNN, "-f", "dot", "-o", "-").stdout
    assert "layout=" not in source and "pos=" not in source


@pytest.mark.parametrize("size", [5000, 5001])
def test_a_huge_file_says_how_to_get_a_smaller_one(tmp_path, size):
    source = write_graph(tmp_path / "g.pbtxt", sketch(size, lambda n: [f"n{n - 1}"] * (n > 0)))
    assert ("--detail overview" in run("export", source, "-o", tmp_path / "g.dot").stderr) == (size > 5000)
    assert len(pygraphviz.AGraph(str(tmp_path / "g.dot"))) == size
    assert not run("export", source, "-o", tmp_path / "g.dot", "--detail", "overview").stderr
    assert len(pygraphviz.AGraph(str(tmp_path / "g.dot"))) < 100


def test_a_port_is_written_where_its_edge_ends(tmp_path):
    rows = f"{shapes()['no edges']}; split Split; first Abs split; next Abs first; second Abs split:1"
    picture = Picture(export(tmp_path, write_graph(tmp_path / "g.pbtxt", rows)))
    (edge,) = (edge for edge in picture.edges if edge.get("label"))
    left, _, right, _ = picture.boxes[picture.names["second"]]
    assert edge["label"].strip() == ":1" and left < float(edge["lp"].split(",")[0]) < right
