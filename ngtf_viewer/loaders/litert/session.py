"""What `capture` recorded of one interpreter."""

from typing import NamedTuple

from ngtf_viewer.files.json_file import read_json, well_formed
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.litert.log_forms import backend_named
from ngtf_viewer.model import NotLoaded, Ran


class Session(NamedTuple):
    name: str | None = None
    backend: str | None = None
    ran: Ran = Ran.UNKNOWN
    not_loaded: tuple[NotLoaded, ...] = ()
    # The subgraphs that the script ran, in order. None if that was not recorded.
    subgraphs: tuple[int, ...] | None = None


def read_session(source: Source) -> Session:
    content = read_json(source)
    with well_formed(source, "the record of an interpreter"):
        name, delegates, runs = content.get("name"), content.get("delegates") or (), content.get("runs")
        ran = Ran.UNKNOWN if runs is None else Ran.YES if runs > 0 else Ran.NO
        subgraphs = tuple(map(int, content["runs_by_subgraph"])) if "runs_by_subgraph" in content else None
        backend = " or ".join(map(str, delegates)) or None
        failed = ((str(each["library"]), str(each["error"])) for each in content.get("not_loaded", ()))
        not_loaded = tuple(NotLoaded(backend_named(library), library, error) for library, error in failed)
        return Session(str(name) if name else None, backend, ran, not_loaded, subgraphs)
