"""Reading speed, beside the peers that are installed."""

import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import ROOT, Row, cost, job, tool


def reading(dump: Path, scratch: Path) -> Iterator[Row]:
    network = dump / "network.pbtxt"
    ours, reference = job("load_file", network, runs=5), job("text_format", network, runs=3)
    yield Row(
        f"`text_format.Parse` of `network.pbtxt` ({network.stat().st_size / 1e6:.1f} MB)", str(reference)
    )
    gain = reference.seconds / ours.seconds
    yield Row("`load_file` of it", f"{ours}; {gain:.1f}x", "15x faster than `text_format`", gain >= 15)
    if find_spec("grpc_tools"):
        cpp = job("protoc", network, runs=5)
        yield Row(
            "Protobuf's C++ parser on it", str(cpp), "`load_file` no slower", ours.seconds <= cpp.seconds
        )
    if find_spec("tensorflow"):
        yield Row("`tf.import_graph_def` of it, once parsed", str(job("importer", network)))
    tool("map", dump, scratch / "map.pkl")
    script = ROOT / "scripts/ngtf_graph_viewer.py"
    classic = cost(sys.executable, script, "-c", scratch / "map.pkl", network, scratch / "log", runs=3)
    gain = reference.seconds / classic.seconds
    yield Row(
        "`ngtf_graph_viewer.py -c` on it",
        f"{classic}; {gain:.1f}x",
        "3x faster than `text_format`",
        gain >= 3,
    )
    svg = job("svg", dump, runs=3)
    yield Row("The default SVG, after loading", str(svg), "2 s", svg.seconds <= 2)
    tool("view", dump, "-o", scratch / "page.html", "--no-open")
    size = (scratch / "page.html").stat().st_size / 1e6
    yield Row("The dump's page", f"{size:.1f} MB", "5 MB", size < 5)


def weights(dump: Path, scratch: Path) -> Iterator[Row]:
    graph = inputs.frozen(scratch / "frozen.pbtxt", 250)
    ours = tool("export", graph, "-o", scratch / "frozen", runs=2)
    size = sum(file.stat().st_size for file in (scratch / "frozen").iterdir()) / 1e6
    is_small = ours.megabytes < 200 and size < 1
    yield Row(
        "250 MB frozen graph to TensorBoard", f"{ours}; log {size:.2f} MB", "200 MB; log under 1 MB", is_small
    )
    if find_spec("grpc_tools"):
        cpp = job("protoc", graph, runs=2)
        yield Row("Protobuf's C++ parser on it", str(cpp), "the export faster", ours.seconds < cpp.seconds)
    huge = tool("export", inputs.frozen(graph, 2300, printable=True), "-o", scratch / "frozen")
    yield Row("2.3 GB of weights as text, to TensorBoard", str(huge), "300 MB", huge.megabytes < 300)
    graph.unlink()


def start(dump: Path, scratch: Path) -> Iterator[Row]:
    for arguments, modules, most in [
        (["--help"], "click", 1.5),
        (["report", "sample_graphs/ngraph/cnn"], "click, tensorboard.compat.proto.graph_pb2", 2),
    ]:
        ours, bare = tool(*arguments, runs=15), cost(sys.executable, "-c", f"import {modules}", runs=15)
        ratio = ours.seconds / bare.seconds
        yield Row(
            f"`{' '.join(arguments)}`", f"{ours}; {ratio:.2f}x", f"{most}x `import {modules}`", ratio <= most
        )
