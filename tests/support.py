"""Paths and helpers that the tests share."""

import json
import re
from pathlib import Path

import pygraphviz
from click.testing import CliRunner
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.compat.proto.graph_pb2 import GraphDef

from ngtf_viewer.api.choice import choose
from ngtf_viewer.api.inputs import open_dump
from ngtf_viewer.cli import main
from ngtf_viewer.formats.graphdef.node_rows import parse_input
from ngtf_viewer.formats.graphdef.ops import ROLES
from ngtf_viewer.loaders.tensorflow.vocabulary import VOCABULARY
from ngtf_viewer.model import Graph, Node, Role

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_graphs"
NGRAPH = SAMPLES / "ngraph"
CNN = NGRAPH / "cnn"
HLO = SAMPLES / "hlo"
PYTORCH = SAMPLES / "pytorch"
ODD_NAMES = [
    "</script><img src=x onerror=alert(1)>",
    "constructor",
    "__proto__/toString",
    "__root__",
    'a"b\\c',
    "<b>&amp;</b>",
    "ends in \\",
    "red\x1b[31m\nline",
    "卷积/é",
]


def run(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def answer(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)


def error_of(*arguments):
    """The one line that a refused command prints."""
    result = run(*arguments, status=2)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def scene_of(dump, pass_name=None):
    return choose(open_dump(dump), pass_name=pass_name).scene()


def truth(folder):
    return json.loads((folder / "truth.json").read_text(encoding="utf-8"))


def members(graph_json):
    return {cluster["id"]: sorted(cluster["nodes"]) for cluster in graph_json["clusters"]}


def _rows(sketch):
    for row in filter(str.strip, re.split(r"[;\n]", sketch)):
        name, op, *rest = row.split()
        clusters = [word[1:] for word in rest if word.startswith("@")]
        yield name, op, [word for word in rest if not word.startswith("@")], next(iter(clusters), None)


def graph_of(sketch):
    """Rows of "name op inputs… @cluster"."""
    return Graph(
        {
            name: Node(
                name, op, tuple(map(parse_input, inputs)), ROLES.get(op, Role.COMPUTE), cluster=cluster
            )
            for name, op, inputs, cluster in _rows(sketch)
        },
        vocabulary=VOCABULARY,
    )


def graph_def_of(sketch):
    graph_def = GraphDef()
    for name, op, inputs, cluster in _rows(sketch):
        node = graph_def.node.add(name=name, op=op, input=inputs)
        if cluster:
            node.attr["_ngraph_cluster"].i = int(cluster)
    return graph_def


def write_graph(path, graph):
    path.write_text(str(graph_def_of(graph) if isinstance(graph, str) else graph), encoding="utf-8")
    return path


def odd_graph(folder):
    graph_def = GraphDef()
    for index, name in enumerate(ODD_NAMES):
        node = graph_def.node.add(name=name, op="Relu" if index else name, input=ODD_NAMES[:index][-1:])
        node.attr["note"].s = name.encode()
        if index % 2:
            node.attr["_ngraph_cluster"].i = 1
    return write_graph(folder / "odd.pbtxt", graph_def)


def dot_clusters(path):
    """As Graphviz reads the file: the first label line of each node, by its cluster's title."""
    graph = pygraphviz.AGraph(str(path))
    return {
        inner.graph_attr["label"].split(" · ")[0]: {node.attr["label"].split("\\n")[0] for node in inner}
        for inner in graph.subgraphs()
    }


def logged_graph(run_folder):
    """As TensorBoard's reader finds it."""
    (file,) = (path for path in run_folder.glob("*tfevents*") if path.stat().st_size)
    (wire,) = (event.graph_def for event in LegacyEventFileLoader(str(file)).Load() if event.graph_def)
    return GraphDef.FromString(wire)
