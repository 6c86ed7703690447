"""How each producer writes warnings and errors in its log, and which of those are not worth quoting."""

import re
from typing import NamedTuple

from ngtf_viewer.files.log_lines import Keyword
from ngtf_viewer.loaders.failure_lines import PREFIX, XCODE


class LogFormat(NamedTuple):
    # Searched for before running `line`, for speed.
    keywords: tuple[Keyword, ...]
    # Has the groups `level`, which is the severity's first letter, and `text`.
    line: re.Pattern[str]


# TensorFlow's own logging, and absl's, which XLA and newer TensorFlows use.
_TENSORFLOW = LogFormat(
    tuple(re.compile(letter + rb"(?:\d{4} | (?<=: . ))") for letter in (b"W", b"E", b"F")),
    re.compile(r"(?P<level>[WEF])(?:(?<=: .)|\d{4} [\d:.]+ +\d+) (?P<text>\S+\.(?:cc|cpp|h):\d+\].*)"),
)
_ONNX_RUNTIME = LogFormat(
    (b"[W:onnxruntime", b"[E:onnxruntime", b"[F:onnxruntime"),
    re.compile(r"\[(?P<level>[WEF]):onnxruntime:[^,]*, (?P<text>.*)"),
)
_RUST_ORT = LogFormat(
    (b"WARN ort", b"ERROR ort"), re.compile(r"\b(?P<level>[WE])(?:ARN|RROR) ort\b.*?: (?!ort::)(?P<text>.*)")
)
_LITERT = LogFormat(
    (b"WARNING: ", b"WARN: ", b"ERROR: "),
    re.compile(rf"^{PREFIX.pattern}(?:{XCODE.pattern})?(?P<level>[WE])(?:ARNING|ARN|RROR): (?P<text>.*)"),
)
_LOGCAT = LogFormat(
    (b"tflite", b"litert"),
    re.compile(r"\b(?P<level>[WEF])[ /](?:tflite|litert) *(?:\( *\d+\))?: (?P<text>.*)"),
)
_SWIFT = LogFormat(
    (b"TensorFlow Lite Error: ",), re.compile(r"TensorFlow Lite (?P<level>E)rror: (?P<text>.*)")
)
_ANDROID_STUDIO = LogFormat(
    (b"tflite", b"litert"), re.compile(r"\d-\d+ +(?:tflite|litert) +\S+ +(?P<level>[WEF]) +(?P<text>.*)")
)
_MINDSPORE = LogFormat(
    (b"[WARNING] ", b"[ERROR] ", b"[CRITICAL] ", b"[EXCEPTION] "),
    re.compile(r"\[(?P<level>[WEC])(?:ARNING|RROR|RITICAL|XCEPTION)\] \w+\(.*?\):\S+ \[(?P<text>.*)"),
)
_FORMATS = {
    "onnxruntime": (_ONNX_RUNTIME, _RUST_ORT),
    "litert": (_LITERT, _LOGCAT, _ANDROID_STUDIO, _SWIFT, _TENSORFLOW),
    "mindspore": (_MINDSPORE,),
}


def formats_of(producer: str) -> tuple[LogFormat, ...]:
    return _FORMATS.get(producer, (_TENSORFLOW,))


# The place in the producer's source, with which a line's text may start.
PLACE = re.compile(r"\[?\S+\.\w+:\d+(?: \S+)?\] *(?:\w+\] )?")

_NOISE = (
    # A machine without a GPU, or without the optional libraries for one.
    r"failed call to cuInit|Could not load dynamic library|Cannot dlopen some (?:GPU|TensorRT) libraries",
    r"TF-TRT Warning: Could not find TensorRT|GPU device discovery failed|Skipping pci_bus_id",
    # Start-up.
    r"Unable to register cu\w+ factory|computation placer already registered",
    r"cpu_feature_guard\.cc|Unknown CPU vendor|All log messages before absl::InitializeLog",
    r"(?:is|are|will be|has been) deprecated",
    # The input pipeline: its normal end, and its wait while a step compiles.
    r"(?i:OUT_?OF_?RANGE|Out of range): End of sequence|prefetch_dataset_op\.cc.*STARVATION",
    # Every conversion to LiteRT.
    r"Ignored (?:output_format|drop_control_dependency)",
    # Saving ONNX Runtime's optimised model, and dropping a value that nothing reads.
    r"Serializing optimized model with Graph Optimization level|Removing initializer '",
    r"is not used due to OpenVINO optimization",
)
# The lines that a loader turns into findings.
_UNDERSTOOD = (r"Not a TF-TRT candidate|Compilation failed:.*Falling back to TF",)
_KNOWN = re.compile("|".join(_NOISE + _UNDERSTOOD))
# TensorFlow writes this even if nobody asked for XLA.
_XLA_IS_OFF = "Not using XLA:CPU for cluster"


def is_known(text: str, producer: str) -> bool:
    if producer == "onnxruntime":
        from ngtf_viewer.loaders.onnxruntime.log_forms import is_understood

        if is_understood(f" {text}"):
            return True
    if producer == "litert":
        from ngtf_viewer.loaders.litert import log_forms

        if log_forms.is_understood(text):
            return True
    return bool(_KNOWN.search(text)) or (_XLA_IS_OFF in text and producer != "xla")
