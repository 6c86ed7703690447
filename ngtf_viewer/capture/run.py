"""Runs a command with a producer's dump switches, and gathers what it writes."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ngtf_viewer.capture.child import run_logged
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.output import writing
from ngtf_viewer.loaders.producer import Recipe
from ngtf_viewer.loaders.registry import producers

_LOG = "log.txt"


def capture(command: Sequence[str], producer: str, folder: Path | None, disable: bool) -> tuple[Path, int]:
    """The dump folder, and the command's exit status. The command runs in the working directory."""
    recipes = {each.name: each.recipe for each in producers() if each.recipe}
    if producer not in recipes:
        raise NgtfViewerError(f"cannot capture a dump of {producer!r}; choose from {', '.join(recipes)}")
    recipe = recipes[producer]
    if not shutil.which(command[0]):
        raise NgtfViewerError(f"{command[0]}: no such program, or it is not executable")
    if folder is None:
        folder = next(path for n in count(1) if not (path := Path(f"dump_{n}")).exists())
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if (
            (folder / _LOG).exists()
            or _scattered(folder, recipe)
            or any((folder / n).exists() for n in recipe.files)
        ):
            raise NgtfViewerError(f"{folder}: already holds a dump or a {_LOG}; choose another folder")
        for name, text in recipe.files.items():
            (folder / name).write_text(text.replace("{dir}", folder.resolve().as_posix()), encoding="utf-8")
        with _gathering(folder, recipe), (folder / _LOG).open("xb") as log:
            return folder, run_logged(command, _environment(recipe, folder, disable), log)


def _environment(recipe: Recipe, folder: Path, disable: bool) -> dict[str, str]:
    # Through a pipe, Python would hold its output back.
    environment = {"PYTHONUNBUFFERED": "1", **os.environ}
    for name, value in {**recipe.environment, **(recipe.disable if disable else {})}.items():
        own = environment.get(name) if name in recipe.lists else None
        environment[name] = (own + recipe.lists[name] if own else "") + value.replace(
            "{dir}", str(folder.resolve())
        )
    return environment


def _scattered(directory: Path, recipe: Recipe) -> list[Path]:
    pattern = recipe.scattered
    return sorted(path for path in directory.iterdir() if re.fullmatch(pattern, path.name)) if pattern else []


@contextmanager
def _gathering(folder: Path, recipe: Recipe) -> Iterator[None]:
    """Move what the run writes here into `folder`. Older files that it would overwrite wait elsewhere."""
    here = Path.cwd()
    older = _scattered(here, recipe)
    shelter = Path(tempfile.mkdtemp(prefix="set-aside-during-capture-", dir=here)) if older else here
    try:
        for path in older:
            path.rename(shelter / path.name)
        try:
            yield
        finally:
            for path in _scattered(here, recipe):
                shutil.move(path, folder / path.name)
    finally:
        if older:
            for path in older:
                with suppress(FileNotFoundError):
                    (shelter / path.name).replace(path)
            shelter.rmdir()
