"""The environment variables and settings files that switch producers' dumps on."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.loaders.producer import Recipe
from ngtf_viewer.loaders.registry import producers
from ngtf_viewer.loaders.tensorflow.producer import SHOW_INFO_LINES

AUTO = "auto"
_FOLDER = re.compile(r"\{dir\}/(\w+)")


def recipe_of(producer: str) -> Recipe:
    """Return a producer's recipe. `AUTO` merges the dump switches of all producers."""
    recipes = {each.name: each.recipe for each in producers() if each.recipe}
    if producer in recipes:
        return recipes[producer]
    if producer != AUTO:
        names = ", ".join(recipes)
        raise NgtfViewerError(f"cannot capture a dump of {producer!r}; choose from {names} or {AUTO}")
    return Recipe(
        environment={name: value for each in recipes.values() for name, value in each.environment.items()},
        disable={name: value for each in recipes.values() for name, value in each.disable.items()},
        scattered="|".join(each.scattered for each in recipes.values() if each.scattered),
        scattered_signs=tuple(sign for each in recipes.values() for sign in each.scattered_signs),
        lists={name: value for each in recipes.values() for name, value in each.lists.items()},
        defaults=tuple(name for each in recipes.values() for name in each.defaults),
    )


def switches_for(recipe: Recipe, work: Path, disable: bool) -> dict[str, str]:
    """Return the variables to set. One that holds a list keeps the user's own settings."""
    wanted = dict(recipe.environment)
    for name, value in recipe.enable.items():
        wanted[name] = value + recipe.lists[name] + wanted[name] if name in wanted else value
    switches = with_folder(wanted | dict(recipe.disable if disable else {}), recipe, work)
    for name, separator in recipe.lists.items():
        if name in switches and (own := os.environ.get(name)):
            switches[name] = (_joined_levels if separator == "," else _joined_flags)(own, switches[name])
    return switches | {name: own for name in recipe.defaults if (own := os.environ.get(name))}


def with_folder(switches: Mapping[str, str], recipe: Recipe, work: Path) -> dict[str, str]:
    """Fill in the folders. In a list of flags, a path with spaces or quotes is quoted as XLA reads it."""

    def path_of(found: re.Match[str], is_in_list: bool) -> str:
        path = str(work.resolve() / found[1])
        needs_quotes = is_in_list and re.search(r"""[\s"']""", path)
        return '"' + re.sub(r'(["\\])', r"\\\1", path) + '"' if needs_quotes else path

    return {
        name: _FOLDER.sub(partial(path_of, is_in_list=name in recipe.lists), value)
        for name, value in switches.items()
    }


def bridge_switches(recipe: Recipe) -> list[str]:
    """Return the variables that make a bridge dump into the working directory."""
    recipes = (each.recipe for each in producers() if each.recipe)
    bridges = (each for each in recipes if each.scattered and not each.enable)
    names = {name for each in bridges for name in each.environment} - SHOW_INFO_LINES.keys()
    return [name for name in recipe.environment if name in names]


def _joined_flags(own: str, ours: str) -> str:
    """Put our flags last, where they win. XLA also takes the name of a file of flags."""
    if not own.lstrip().startswith("-"):
        with suppress(OSError):
            own = os.fsdecode(Path(own).read_bytes())
    return f"{own.strip()} {ours}"


def _joined_levels(own: str, ours: str) -> str:
    """Join two lists of `module=level`, with the higher level for a module that is in both."""
    levels: dict[str, str] = {}
    for setting in filter(None, f"{own},{ours}".split(",")):
        module = setting.partition("=")[0]
        levels[module] = max(levels.get(module, setting), setting, key=lambda each: (len(each), each))
    return ",".join(levels.values())


def own_switches(producer: str) -> dict[str, str]:
    """Return the variables that the user has set, of those that a report could advise setting."""
    advice = (
        text for each in producers() if producer in (AUTO, each.name) for text in each.switches.values()
    )
    names = re.findall(r"([A-Z][A-Z0-9_]+)=", " ".join(advice))
    return {name: os.environ[name] for name in names if name in os.environ}


def make_folders(recipe: Recipe, work: Path) -> None:
    """Make each producer's fresh folder, with its settings files."""
    for name in _FOLDER.findall(" ".join(recipe.environment.values())):
        (work / name).mkdir(exist_ok=True)
    for name, text in recipe.files.items():
        quoted = json.dumps(work.resolve().as_posix(), ensure_ascii=False)[1:-1]
        (work / name).write_text(text.replace("{dir}", quoted), encoding="utf-8", errors="surrogateescape")
