"""Explains a run that left nothing to report on."""

from ngtf_viewer.capture.destination import listing
from ngtf_viewer.capture.environment import AUTO
from ngtf_viewer.capture.run import Request, Result
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import from_file
from ngtf_viewer.loaders.failure_log import failure_in
from ngtf_viewer.loaders.mixed import producers_in
from ngtf_viewer.words import shorten

_HOW_TO_COMPILE = (
    "PyTorch compiles only what is called through torch.compile. "
    "XLA compiles only what has jit_compile=True or jax.jit (Keras sets neither for TensorFlow on a CPU), "
    "or what `--producer xla` clusters"
)


def why_no_report(request: Request, result: Result, error: NgtfViewerError) -> str:
    """`error` is what loading the folder raised."""
    record = result.record
    if not result.log.is_file() or producers_in(listing(result.folder)):
        return f"the dump cannot be reported on: {error}"
    if record.exit_status:
        cause = f"as the command exited with status {record.exit_status}"
        if failure := failure_in([from_file(result.log)]):
            place = f" at {failure.source}" if failure.source else ""
            cause += f"{place}: {shorten(failure.message, 200)}"
    elif request.disable:
        cause = "as expected with the compiler off"
    elif request.producer != AUTO:
        cause = f"did the command use {request.producer}?"
    elif record.warnings:
        cause = "as no compiler ran, or none could be recorded"
    else:
        cause = f"as no compiler ran. {_HOW_TO_COMPILE}"
    return f"there is no dump to report on, {cause}"
