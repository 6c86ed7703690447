"""Explains a run that left nothing to report on."""

from pathlib import Path

from ngtf_viewer.capture.destination import LOG_NAME, listing
from ngtf_viewer.capture.environment import AUTO
from ngtf_viewer.capture.run import Request
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.source import from_file
from ngtf_viewer.loaders.failure_log import failure_in
from ngtf_viewer.loaders.mixed import producers_in
from ngtf_viewer.model import RunRecord
from ngtf_viewer.words import shorten

_HOW_TO_COMPILE = (
    "XLA compiles only what has jit_compile=True or jax.jit (Keras sets neither for TensorFlow on a CPU), "
    "or what `--producer xla` clusters"
)


def why_no_report(request: Request, folder: Path, record: RunRecord, error: NgtfViewerError) -> str:
    """`error` is what loading the folder raised."""
    if producers_in(listing(folder)):
        return f"the dump cannot be reported on: {error}"
    if record.exit_status:
        cause = f"as the command exited with status {record.exit_status}"
        if failure := failure_in([from_file(folder / LOG_NAME)]):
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
