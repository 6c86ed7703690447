"""Finds a dump's models, and joins each with the files beside it."""

import re
from typing import NamedTuple

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.tflite.model import is_tflite
from ngtf_viewer.loaders.producer import LoadContext, Producer, Recipe
from ngtf_viewer.model import ClusteringRules, DumpContents

_INTERPRETER_FOLDER = re.compile(r"litert_(\d{1,9})/[^/]+")
_MODEL_NAME = re.compile(r"\.(tflite|lite|tfl)(\.gz)?$")
_MOST_FILES_TO_TRY = 50


class _Place(NamedTuple):
    """A folder that may hold a model. `number` is the interpreter's, in a folder that `capture` wrote."""

    number: str | None
    files: list[Source]


def _models(files: list[Source]) -> list[Source]:
    named = [file for file in files if _MODEL_NAME.search(file.name)]
    return named or list(filter(is_tflite, files if len(files) <= _MOST_FILES_TO_TRY else []))


def _places(folder: Folder) -> list[_Place]:
    numbered: dict[str, list[Source]] = {}
    for file in folder.files:
        if found := _INTERPRETER_FOLDER.fullmatch(file.name):
            numbered.setdefault(found[1], []).append(file)
    return [_Place(*each) for each in numbered.items()] or [_Place(None, folder.top_level())]


def load_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    found = [(place, _models(place.files)) for place in _places(folder)]
    if not any(models for _, models in found):
        return _without_model([file for place, _ in found for file in place.files], context)
    from ngtf_viewer.loaders.litert.interpreter import Interpreters

    interpreters, errors = Interpreters(context, folder), []
    for place, models in found:
        if not models:
            context.leave_out(f"litert_{place.number} has no model")
        for model in models:
            try:
                interpreters.add(
                    model, place.files, place.number if len(models) == 1 else None, len(models) == 1
                )
            except NgtfViewerError as error:
                errors.append(error)
    if not interpreters.graphs:
        raise errors[0]
    for each in errors:
        context.leave_out(f"{each}; it is left out")
    return interpreters.dump()


def load_file(source: Source, context: LoadContext) -> DumpContents | None:
    if not is_tflite(source):
        return _without_model([source], context)
    from ngtf_viewer.loaders.litert.interpreter import Interpreters

    interpreters = Interpreters(context)
    interpreters.add(source, [], None, True)
    return interpreters.dump()


def _without_model(files: list[Source], context: LoadContext) -> DumpContents | None:
    from ngtf_viewer.loaders.litert.no_model import dump_without_model

    return dump_without_model(files, context)


def _judge_ending(dump: DumpContents, files: list[Source]) -> list[tuple[str, str]]:
    from ngtf_viewer.loaders.litert.ending import judge_caught_error

    return judge_caught_error(dump, files)


PRODUCER = Producer(
    "litert",
    load_folder,
    load_file,
    makes_clusters=True,
    rules=ClusteringRules(1, frozenset(), {}, in_waves=True),
    switches={
        "clusters": "`ngtf-viewer capture`, or put ops_details.json or a phone's log in the model's folder",
        "ran": "`ngtf-viewer capture`",
        "times": "`benchmark_model --enable_op_profiling=true`, and put its output beside the model",
        "sources": "--original and the SavedModel or GraphDef that was converted",
    },
    recipe=Recipe({}, {}),
    can_fall_back=False,
    noun="delegate",
    judge_ending=_judge_ending,
)
