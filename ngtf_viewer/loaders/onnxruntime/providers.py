"""The names of providers, and why one did not load."""

import re
from collections.abc import Iterable, Sequence

from ngtf_viewer.loaders.onnxruntime.error_lines import cause
from ngtf_viewer.model import NotLoaded

CPU, DIRECTML, TENSORRT = (f"{name}ExecutionProvider" for name in ("CPU", "Dml", "Tensorrt"))
# The Azure provider is in every list of the available ones, and takes no ordinary op.
NO_ACCELERATORS = {CPU, "AzureExecutionProvider"}
NOT_BUILT = "this build of ONNX Runtime does not have it"
_NAMES = (
    *("CUDA", "Tensorrt", "ROCM", "MIGraphX", "OpenVINO", "QNN", "Dnnl", "CANN", "VitisAI", "WebGpu"),
    *("Dml", "Nnapi", "Xnnpack"),
)
# Libraries and log lines spell them in other ways.
_SPELLINGS = {name.lower(): name for name in _NAMES} | {"nv_tensorrt_rtx": "NvTensorRTRTX"}
_SHORT = {"Tensorrt": "TensorRT", "Dml": "DirectML", "Nnapi": "NNAPI", "WebGpu": "WebGPU"}
_MISSING = re.compile(
    r"([^\s/\\:\"]+): cannot open shared object file|([^\\/\"]+)\" which is missing"
    r"|library \"(?:[^\"]*/)?([^\"/]+)\" not found"
)
_WINDOWS_MISSING = re.compile(r"failed with error 126 .*?([^\\/\"]+\.dll)")
_UNNAMED_MISSING = "Failed to load library, error code: 126"
_DROPPED = "Python's fallback dropped it"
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
    if _UNNAMED_MISSING in error:
        return NotLoaded(provider, None, "its DLL or a library that it needs is missing (error 126)")
    words = _FOLDER.sub("", cause(error.strip().partition("\n")[0]))
    words = words if len(words) <= _LONGEST_CAUSE else f"{words[: _LONGEST_CAUSE - 1]}…"
    return NotLoaded(provider, None, words or None)


def lost_in_fallback(
    asked: Sequence[str], left: Sequence[str], error: str, in_run: bool = False
) -> list[NotLoaded]:
    """Return the providers that Python's fallback dropped, each with its cause.

    It drops several when one fails, and the error belongs only to the one that it names.
    """
    asked = [each for each in asked if each not in NO_ACCELERATORS]
    lost = [each for each in asked if each not in left]
    text = error.lower()
    named = (e for lead in ("providers_", "") for e in asked if lead + short_name(e).lower() in text)
    culprit = next(named, lost[0] if len(lost) == 1 else None)
    # All providers need the shared library.
    is_of_all = not error or "providers_shared" in text
    why = (
        f"when {short_name(culprit)} failed" if culprit else f"after an error: {not_loaded('', error).cause}"
    )
    return [
        not_loaded(each, error)._replace(in_run=in_run)
        if each == culprit or is_of_all
        else NotLoaded(each, None, f"{_DROPPED} {why}")
        for each in lost
    ]


def merged(failures: Iterable[NotLoaded]) -> list[NotLoaded]:
    """Keep one per provider: the first that names a library, or else the first with a cause of its own."""
    found: dict[str, list[NotLoaded]] = {}
    for each in failures:
        found.setdefault(each.backend, []).append(each)
    return [
        min(own, key=lambda each: (not each.library, not each.cause, _DROPPED in (each.cause or "")))
        for own in found.values()
    ]
