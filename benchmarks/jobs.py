"""Work of ours and of our peers, timed without its imports. Usage: python -m benchmarks.jobs NAME PATH"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Work = Callable[[], object]


def load_file(path: str) -> Work:
    from ngtf_viewer.classic import load_file

    return lambda: load_file(path)


def text_format(path: str) -> Work:
    from google.protobuf.text_format import Parse
    from tensorboard.compat.proto.graph_pb2 import GraphDef

    return lambda: Parse(Path(path).read_text(), GraphDef())


def protoc(path: str) -> Work:
    """Protobuf's C++ text parser."""
    from google.protobuf.descriptor_pb2 import FileDescriptorSet
    from grpc_tools.protoc import main
    from tensorboard.compat.proto.graph_pb2 import DESCRIPTOR

    files: list[Any] = [DESCRIPTOR]
    for file in files:
        files += [each for each in file.dependencies if each not in files]
    schema = FileDescriptorSet()
    for file in files:
        file.CopyToProto(schema.file.add())

    def encode() -> None:
        with tempfile.NamedTemporaryFile() as stored, open(path) as text, open(os.devnull, "w") as sink:
            stored.write(schema.SerializeToString())
            stored.flush()
            stdout = os.dup(1)
            os.dup2(text.fileno(), 0)
            os.dup2(sink.fileno(), 1)
            arguments = [
                f"--descriptor_set_in={stored.name}",
                "--encode=tensorboard.GraphDef",
                DESCRIPTOR.name,
            ]
            status = main(["protoc", *arguments])
            os.dup2(stdout, 1)
        assert status == 0

    return encode


def importer(path: str) -> Work:
    """What TensorFlow needs to take in a graph that is parsed already."""
    import tensorflow as tf

    graph_def = load_file(path)()

    def run() -> None:
        with tf.Graph().as_default():
            tf.import_graph_def(graph_def, name="")

    return run


def svg(path: str) -> Work:
    from ngtf_viewer.api.inputs import open_dump
    from ngtf_viewer.api.pictures import picture
    from ngtf_viewer.export_options import ExportOptions

    opened = open_dump(path)
    assert opened.findings().graph and opened.findings().original
    return lambda: picture(opened, "svg", ExportOptions())


def xla_parser(path: str) -> Work:
    """XLA's C++ parser of HLO text."""
    from jaxlib._hlo import hlo_module_from_text

    text = Path(path).read_text()
    return lambda: hlo_module_from_text(text)


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


if __name__ == "__main__":
    work = globals()[sys.argv[1]](*sys.argv[2:])
    start = _cpu_seconds()
    work()
    print("seconds", _cpu_seconds() - start)
