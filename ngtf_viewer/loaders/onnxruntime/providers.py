"""The names of providers, and why one did not load."""

import re
from collections.abc import Iterable

from ngtf_viewer.model import NotLoaded

CPU, DIRECTML, TENSORRT = (f"{name}ExecutionProvider" for name in ("CPU", "Dml", "Tensorrt"))
# The Azure provider is in every list of the available ones, and takes no ordinary op.
NO_ACCELERATORS = {CPU, "AzureExecutionProvider"}
NOT_BUILT = "this build of ONNX Runtime does not have it"
_NAMES = ("CUDA", "Tensorrt", "ROCM", "MIGraphX", "OpenVINO", "QNN", "Dnnl", "CANN", "VitisAI", "WebGpu")
# Libraries and log lines spell them in other ways.
_SPELLINGS = {name.lower(): name for name in _NAMES} | {"nv_tensorrt_rtx": "NvTensorRTRTX"}
_SHORT = {"Tensorrt": "TensorRT", "Dml": "DirectML", "Nnapi": "NNAPI", "WebGpu": "WebGPU"}
_MISSING = re.compile(
    r"([^\s/\\:\"]+): cannot open shared object file|([^\\/\"]+)\" which is missing"
    r"|library \"(?:[^\"]*/)?([^\"/]+)\" not found"
)
_WINDOWS_MISSING = re.compile(r"failed with error 126 .*?([^\\/\"]+\.dll)")
# The place in the runtime's source, the C++ function and the status code, which lead its errors.
_ERROR_LEAD = re.compile(
    r"^.*\[ONNXRuntimeError\] : \d+ : \w+ : |^\S+\.(?:cc|cpp|h):\d+ (?:[^()]*\(.*?\)(?: const)?|\S+::\S+) "
)
_FOLDER = re.compile(r"(?:[A-Z]:\\[^\"]*\\|(?<!\S)/\S*/)(?=\S+\.(?:so|dll))")
_LONGEST_CAUSE = 200


def full_name(name: str) -> str:
    is_full = name.endswith("ExecutionProvider")
    return name if is_full else f"{_SPELLINGS.get(name.lower(), name)}ExecutionProvider"


def short_name(provider: str) -> str:
    name = provider.removesuffix("ExecutionProvider")
    return _SHORT.get(name, name)


def not_loaded(provider: str, error: str = "") -> NotLoaded:
    """Find the missing library in the runtime's error, or else keep its words."""
    if found := _MISSING.search(error):
        library = found[found.lastindex or 0]
        return NotLoaded(provider, library, f"{library} is missing")
    if found := _WINDOWS_MISSING.search(error):
        return NotLoaded(provider, found[1], f"{found[1]} or a library that it needs is missing (error 126)")
    words = _FOLDER.sub("", _ERROR_LEAD.sub("", error.strip().partition("\n")[0])).rstrip(". ")
    words = words if len(words) <= _LONGEST_CAUSE else f"{words[: _LONGEST_CAUSE - 1]}…"
    return NotLoaded(provider, None, words or None)


def merged(failures: Iterable[NotLoaded]) -> list[NotLoaded]:
    """Keep one per provider: the first that names a library, or else the first with any cause."""
    found: dict[str, list[NotLoaded]] = {}
    for each in failures:
        found.setdefault(each.backend, []).append(each)
    return [min(own, key=lambda each: (not each.library, not each.cause)) for own in found.values()]
