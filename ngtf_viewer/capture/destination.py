"""Chooses the dump folder, which must hold no earlier dump."""

from itertools import count
from pathlib import Path

from ngtf_viewer.capture.gather import scattered_in
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder, open_path
from ngtf_viewer.loaders import load_dump
from ngtf_viewer.loaders.mixed import producers_in
from ngtf_viewer.loaders.registry import producers
from ngtf_viewer.loaders.run_record import RECORD_NAME

LOG_NAME = "log.txt"
# What these producers load is the user's own model, unless it comes in several passes.
_MODEL_PRODUCERS = ("tensorflow", "keras")


def new_folder() -> Path:
    return next(path for n in count(1) if not (path := Path(f"dump_{n}")).exists())


def listing(folder: Path) -> Folder:
    """Return the folder's files as a loader will see them."""
    opened = open_path(folder)
    assert isinstance(opened, Folder)
    return opened


def refuse_old_dump(folder: Path) -> None:
    if folder.is_dir() and (_has_file_of_a_run(folder) or _loads_as_dump(listing(folder))):
        raise NgtfViewerError(f"{folder}: already holds a dump or a {LOG_NAME}; choose another folder")


def _has_file_of_a_run(folder: Path) -> bool:
    recipes = [each.recipe for each in producers() if each.recipe]
    names = [LOG_NAME, RECORD_NAME, *(name for recipe in recipes for name in recipe.files)]
    return any((folder / name).exists() for name in names) or any(
        scattered_in(folder, recipe.scattered) for recipe in recipes
    )


def _loads_as_dump(folder: Folder) -> bool:
    if producers_in(folder):
        return True
    try:
        dump = load_dump(Folder(folder.label, folder.top_level()))
    except NgtfViewerError:
        return False
    return dump.producer not in _MODEL_PRODUCERS or any(len(each.passes) > 1 for each in dump.graphs)
