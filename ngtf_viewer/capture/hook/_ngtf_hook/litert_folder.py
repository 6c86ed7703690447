"""The folder of one LiteRT model, which the converter's recorder and the interpreter's share."""

import hashlib
import json
import os
import shutil
import threading
from contextlib import contextmanager
from typing import Any, Iterator

from . import dump

_MAX_INTERPRETERS = 64
_thread = threading.local()
# By a model's digest: the folder that its conversion made, and the same until that process runs it.
_converted: "dict[bytes, str]" = {}
_unclaimed: "dict[tuple[int, bytes], str]" = {}
_interpreters: "list[None]" = []
# The error of each delegate's library that failed to load.
NOT_LOADED: "dict[str, str]" = {}


def is_paused() -> bool:
    return getattr(_thread, "is_paused", False)


@contextmanager
def paused() -> Iterator[None]:
    """Leave out the interpreters that this thread makes, which are the converter's or our own."""
    before, _thread.is_paused = is_paused(), True
    try:
        yield
    finally:
        _thread.is_paused = before


def add_conversion(model: bytes, network: "bytes | None") -> None:
    folder = _new(model)
    if network:
        _save(folder, "network.pb", network)
    save_session(folder, None, [], {})
    digest = hashlib.sha256(model).digest()
    _converted[digest] = _unclaimed[os.getpid(), digest] = folder


def for_interpreter(model: bytes) -> "str | None":
    """Return a folder that holds the model, and its TensorFlow graph if this process converted it."""
    _interpreters.append(None)
    if len(_interpreters) > _MAX_INTERPRETERS:
        if len(_interpreters) == _MAX_INTERPRETERS + 1:
            dump.note(
                f"`capture` recorded only the first {_MAX_INTERPRETERS} LiteRT interpreters of a process"
            )
        return None
    digest = hashlib.sha256(model).digest() if _converted else b""
    folder = _unclaimed.pop((os.getpid(), digest), None)
    if folder:
        return folder
    folder = _new(model)
    if digest in _converted and os.path.exists(os.path.join(_converted[digest], "network.pb")):
        shutil.copy(os.path.join(_converted[digest], "network.pb"), folder)
    return folder


def save_session(folder: str, name: "str | None", delegates: "list[str]", runs: "dict[int, int]") -> None:
    """`runs` counts by subgraph. Each signature has its own."""
    content = {"name": name, "delegates": delegates, "runs": sum(runs.values()), "runs_by_subgraph": runs}
    failed = [{"library": library, "error": error} for library, error in NOT_LOADED.items()]
    save_json(folder, "session.json", {**content, "not_loaded": failed} if failed else content)


def save_json(folder: str, name: str, value: Any) -> None:
    _save(folder, name, json.dumps(value).encode())


def _new(model: bytes) -> str:
    folder = dump.new_folder("litert")
    _save(folder, "model.tflite", model)
    return folder


def _save(folder: str, name: str, content: bytes) -> None:
    with open(os.path.join(folder, name), "wb") as file:
        file.write(content)
