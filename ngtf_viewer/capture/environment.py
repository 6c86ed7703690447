"""The environment variables and settings files that switch a producer's dump on."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from ngtf_viewer.loaders.producer import Recipe


def switches_for(recipe: Recipe, folder: Path, disable: bool) -> dict[str, str]:
    """Return the variables to set. One that holds a list keeps the user's own settings."""
    switches = {}
    for name, value in {**recipe.environment, **(recipe.disable if disable else {})}.items():
        own = os.environ.get(name) if name in recipe.lists else None
        switches[name] = (own + recipe.lists[name] if own else "") + value.replace(
            "{dir}", str(folder.resolve())
        )
    return switches


def own_switches(advice: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that the user has set, of those that a report could advise setting."""
    names = re.findall(r"([A-Z][A-Z0-9_]+)=", " ".join(advice.values()))
    return {name: os.environ[name] for name in names if name in os.environ}


def environment_with(switches: Mapping[str, str]) -> dict[str, str]:
    # Through a pipe, Python would hold its output back.
    return {"PYTHONUNBUFFERED": "1", **os.environ, **switches}


def write_settings(recipe: Recipe, folder: Path) -> None:
    place = folder.resolve().as_posix()
    for name, text in recipe.files.items():
        quoted = json.dumps(place, ensure_ascii=False)[1:-1] if name.endswith(".json") else place
        (folder / name).write_text(text.replace("{dir}", quoted), encoding="utf-8", errors="surrogateescape")
