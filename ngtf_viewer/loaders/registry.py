"""The table of producers and their files. A producer's module is imported only when it is needed."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.producer import Convention, Producer


class Entry(NamedTuple):
    name: str
    module: str
    # The file names that only it gives. Without any, it loads a model that may lie beside any dump.
    own_names: str | None = None
    # What the start of its logs and profiles holds, where the user names those.
    own_content: tuple[bytes, ...] = ()
    # The extensions of its files that are never logs.
    extensions: str = ""
    # Whether it marks its decisions in TensorFlow graphs, so that any such graph is read with its convention.
    has_convention: bool = False
    # Names that it shares with other producers.
    shared_names: str | None = None


_BRIDGE_PASS = r"(precapture|unmarked|marked|(de)?clustered|encapsulated)(_\d{4,})+\.pbtxt"
# The first that recognises an input loads it.
ENTRIES = (
    Entry("pytorch", "pytorch.producer", r"dedicated_log_torch_trace_[^/]*\.log"),
    Entry(
        "xla",
        "xla.producer",
        r"(before_)?mark_for_compilation(_\d+)?\.pb(txt)?|module_\d{4,}\..+_optimizations\.txt"
        r"|xla_compile_function_.+\.pbtxt",
        has_convention=True,
    ),
    Entry(
        "openvino",
        "bridge.openvino",
        r"ovtf_cluster_\d+\.pbtxt",
        extensions="xml|bin",
        has_convention=True,
        shared_names=_BRIDGE_PASS,
    ),
    Entry(
        "ngraph",
        "bridge.ngraph",
        r"ngraph_cluster_\d+\.pbtxt",
        has_convention=True,
        shared_names=_BRIDGE_PASS,
    ),
    Entry("tensorrt", "tensorrt", has_convention=True),
    Entry(
        "mindspore",
        "mindspore.producer",
        r"(ir/)?(rank_\d+/)?(verbose_ir_files/)?[^/]+_\d{4,}\.ir",
        extensions="ir",
    ),
    Entry("mxnet", "mxnet.producer", r"[^/]+-symbol\.json", extensions="params"),
    Entry("keras", "keras.producer", extensions="h5"),
    Entry(
        "onnxruntime",
        "onnxruntime.producer",
        r"onnxruntime_\d+/session\.json",
        (b'"model_loading_', b"TraceSessionOptions] Session Options", b"] Node placements"),
        extensions="onnx([._]data)?",
    ),
    Entry(
        "litert",
        "litert.producer",
        r"litert_\d+/model\.tflite|ops_details\.json",
        (b"not supported by GPU delegate", b"with delegate (TfLiteGpu", b"Info for Regular Benchmark Runs"),
        extensions="tflite",
    ),
    Entry("tensorflow", "tensorflow.producer", extensions=r"pb|pbtxt|meta|index|data-\d+-of-\d+|tfevents.*"),
)
MODEL_PRODUCERS = [each.name for each in ENTRIES if not each.own_names]
_TORCH_TRACE = re.compile(rb'\s*(?:\[rank\d+\]:)?V\d{4} [\d:.]+ +\d+ \S+\.py:\d+\] \{"')
_MAYBE_TRACE = re.compile(r"(?i)(?:.*\.(?:log|txt|trace|out)|[^.]*)(?:\.gz)?")


def is_torch_trace(source: Source) -> bool:
    """Whether a file is a `TORCH_TRACE` log. It quotes tracebacks, but does not tell how the run ended."""
    return bool(_MAYBE_TRACE.fullmatch(source.basename) and _TORCH_TRACE.match(source.text_head))


def _producer(entry: Entry) -> Producer:
    found: Producer = import_module(f"ngtf_viewer.loaders.{entry.module}").PRODUCER
    return found


def producers() -> Iterator[Producer]:
    return map(_producer, ENTRIES)


@cache
def conventions() -> dict[str, Convention]:
    marking = (_producer(each) for each in ENTRIES if each.has_convention)
    return {each.name: each.convention for each in marking if each.convention}
