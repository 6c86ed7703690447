"""Reads what `capture` noted about a session, and joins it with the run's own log."""

from typing import NamedTuple

from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.log_files import possible_logs
from ngtf_viewer.loaders.onnxruntime.log import read_log
from ngtf_viewer.loaders.onnxruntime.providers import (
    NO_ACCELERATORS,
    NOT_BUILT,
    lost_in_fallback,
    merged,
    not_loaded,
)
from ngtf_viewer.loaders.onnxruntime.session_parts import Session
from ngtf_viewer.model import NotLoaded


class Description(NamedTuple):
    name: str | None
    providers: list[str]
    sessions: int
    not_loaded: list[NotLoaded]
    # How many runs returned.
    runs: int
    # The first error in making or running it.
    failure: str
    is_made: bool


def read_description(source: Source) -> Description:
    content = read_json(source)
    with well_formed(source, "a session's description"):
        providers, asked, built = (
            list(map(str, content.get(key) or ())) for key in ("providers", "requested", "available")
        )
        tried = [each for each in asked if each in built]
        failed = {e.backend: e for e in lost_in_fallback(tried, providers, str(content.get("error") or ""))}
        lost = [
            failed.get(each) or not_loaded(each, NOT_BUILT)
            for each in asked
            if each not in {*providers, *NO_ACCELERATORS}
        ]
        name = content.get("name") and str(content["name"])
        sessions, runs = int(content.get("sessions", 1)), int(content.get("runs", 0))
        failure = str(content.get("creation_error") or content.get("run_error") or "")
        return Description(name, providers, sessions, lost, runs, failure, "creation_error" not in content)


def add_run_failures(sessions: list[Session], files: list[Source]) -> None:
    """Add what the run's log says: the missing libraries, and failures that no session's folder shows."""
    logged = merged(
        each for file in possible_logs(files) for log in read_log(file) for each in log.not_loaded
    )
    for failure in logged if sessions else ():
        knowing = [each for each in sessions if any(e.backend == failure.backend for e in each.not_loaded)]
        lacking = [each for each in sessions if failure.backend not in each.providers]
        for session in knowing or (lacking or sessions)[:1]:
            session.not_loaded = merged([*session.not_loaded, failure])
