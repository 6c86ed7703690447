"""The tensors that `capture --tensors` left in a dump, one recording per session."""

import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ngtf_viewer import limits
from ngtf_viewer.files.archive import archive_members, plain_name
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.loaders.tensors import read_tensors
from ngtf_viewer.model.tensors import Quantisation, Recorded, Weights
from ngtf_viewer.words import natural

_SESSION_FOLDER = re.compile(r"(?:.*/)?((?:tensorflow|onnxruntime|litert)_\d+)")

WHAT_IS_RECORDED = (
    "`capture --tensors` records only the inference calls of TensorFlow 1 sessions, ONNX Runtime and LiteRT; "
    "for JAX, TensorFlow 2 or Keras 3, save the arrays with numpy.savez and compare those files"
)


class Recording(NamedTuple):
    """`session` is its folder's name, such as "litert_0", and `model` the name of the model's file."""

    session: str
    model: str | None
    tensors: list[Recorded]
    # By the output of the op that reads them.
    weights: Mapping[str, Weights] = {}
    # The outputs of the second run, which gave the inner tensors, where they differ from the script's.
    rerun: Sequence[Recorded] = ()
    onnx_file: Source | None = None

    @property
    def graph_id(self) -> str | None:
        """The id of the session's graph. A TensorFlow session may run any of the dump's graphs."""
        runtime, _, number = self.session.rpartition("_")
        return None if runtime == "tensorflow" else number


def recordings_in(folder: Folder) -> list[Recording]:
    """Return the recordings of a dump, or the one in a session's own folder."""
    files = {file.name: file for file in folder.files}
    found = []
    for _, file in folder.matching(r"tensors\.npz", nested=True):
        parent = file.name.removesuffix(file.basename)
        named = _SESSION_FOLDER.fullmatch(parent.rstrip("/"))
        if parent and not named:
            continue
        model = _json_object(files.get(f"{parent}session.json")).get("name")
        quantisations = _quantisations(files.get(f"{parent}quantisation.json"))
        rerun = files.get(f"{parent}rerun.npz")
        found.append(
            Recording(
                named[1] if named else "",
                model if isinstance(model, str) else None,
                _tensors(file, quantisations),
                _weights(files.get(f"{parent}weights.json")),
                _tensors(rerun, quantisations) if rerun else (),
                files.get(f"{parent}model.onnx"),
            )
        )
    return found


def _tensors(file: Source, quantisations: dict[str, Quantisation]) -> list[Recorded]:
    if not file.head.startswith(b"PK"):
        raise file.error("not an .npz file")
    members = list(archive_members(file, limits.max_unpacked(file.size)))
    # Unpacking drops a leading slash, which many ONNX tensors' names have.
    with file.open() as stored, zipfile.ZipFile(stored) as archive:
        written = {plain_name(name): name for name in archive.namelist()}
    members = [replace(each, name=written.get(each.name, each.name)) for each in members]
    return [
        each._replace(quantisation=quantisations.get(each.name))
        for each in read_tensors(Folder(file.label, sorted(members, key=lambda each: natural(each.name))))
    ]


def _quantisations(source: Source | None) -> dict[str, Quantisation]:
    if source is None:
        return {}
    found = {}
    for name, entry in _json_object(source).items():
        try:
            scale, zero_point = (tuple(map(float, entry[key])) for key in ("scale", "zero_point"))
            found[name] = Quantisation(scale, zero_point, int(entry.get("axis") or 0))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise source.error(f"{name!r} needs lists of numbers as `scale` and `zero_point`") from error
        if not scale or len(zero_point) not in (1, len(scale)):
            raise source.error(f"{name!r} needs a scale, and one zero point or one for each scale")
    return found


def _weights(source: Source | None) -> dict[str, Weights]:
    found = {}
    for name, entry in _json_object(source).items():
        figures = [entry.get(key) for key in Weights._fields] if isinstance(entry, dict) else [entry or ""]
        if source and not all(
            each is None or (isinstance(each, float) and 0 <= each < 1e150) for each in figures
        ):
            raise source.error(f"{name!r} needs numbers, such as `largest`, `typical` or `step`")
        found[name] = Weights(*figures)
    return found


def _json_object(source: Source | None) -> dict[str, Any]:
    if source is None:
        return {}
    try:
        content = json.loads(source.text())
    except (ValueError, RecursionError) as error:
        raise source.error(f"not valid JSON: {error}") from error
    if not isinstance(content, dict):
        raise source.error("must hold a JSON object")
    return content
