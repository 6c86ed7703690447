"""Checks on what a Python caller passes, so that a wrong type gets advice and no TypeError."""

import os

from ngtf_viewer.errors import NgtfViewerError


def wrong_type(name: str, value: object, wanted: str) -> NgtfViewerError:
    if isinstance(value, type):
        given = f"the class {value.__name__}"
    else:
        given = "None" if value is None else f"an object of type {type(value).__name__}"
    return NgtfViewerError(f"{name}: got {given}; pass {wanted}")


def check_path(name: str, value: object, wanted: str = "a path, as a str or a pathlib.Path") -> None:
    path = value.__fspath__() if isinstance(value, os.PathLike) else value
    if not isinstance(path, str):
        raise wrong_type(name, path, wanted)
    if "\0" in path:
        raise NgtfViewerError(f"{name}: a path cannot hold a null character; pass {wanted}")


def check_names(**names: object) -> None:
    """Check optional arguments that name something in a dump."""
    for name, value in names.items():
        if value is not None and not isinstance(value, str):
            raise wrong_type(name, value, "a name, as a str")
