"""Per-node tensors, from an .npz file, a folder of .npy files or a dict. Nothing is ever unpickled."""

import io
import math
import re
import tokenize
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.foreign import not_a
from ngtf_viewer.files.source import Source
from ngtf_viewer.model.tensors import Array, Recorded
from ngtf_viewer.words import natural, shorten

# How producers spell a node's output, each with the groups `node` and `port`.
_SPELLINGS = [
    r"(?P<node>.+):(?P<port>\d{1,9})",
    r"(?P<node>.+)_output(?P<port>\d{0,9})",
    # MindSpore: op, name, task, stream, time, slot, format and type. Only the name may hold dots.
    r"(?:.*/)?[^./]+\.(?P<node>[^/]+)\.\d+\.\d+\.\d+\.output\.(?P<port>\d{1,9})\.[^/]+",
]
_COPY_OF_AN_INPUT = re.compile(r".*\.\d+\.\d+\.\d+\.input\.\d+\.[^/]+")
_HEADER_READERS = {(1, 0): np.lib.format.read_array_header_1_0, (2, 0): np.lib.format.read_array_header_2_0}


def read_tensors(opened: Folder | Source) -> list[Recorded]:
    """Return the tensors in the order of their names. Each is read only when its `load` is called."""
    if isinstance(opened, Source) and not opened.head.startswith(b"\x93NUMPY"):
        raise not_a(opened, "an .npz file or a folder of .npy files")
    files = (
        [file for _, file in opened.matching(r"(?s).*\.npy", nested=True)]
        if isinstance(opened, Folder)
        else [opened]
    )
    found = []
    for file in files:
        name = file.name.removesuffix(".gz").removesuffix(".npy")
        if not _COPY_OF_AN_INPUT.fullmatch(name):
            found.append(_recorded(name, partial(_read_array, file)))
    if not found:
        raise NgtfViewerError(f"{opened.label}: holds no .npy tensor")
    return found


def tensors_of(arrays: Mapping[Any, Any], label: str) -> list[Recorded]:
    """Return the tensors of a dict as if it had been saved with `np.savez`."""
    if not arrays:
        raise NgtfViewerError(f"{label}: holds no tensor")
    for name in arrays:
        if not isinstance(name, str):
            raise NgtfViewerError(
                f'{label}: has a key of type {type(name).__name__}; use names like "conv:0"'
            )
    return [_recorded(name, partial(_as_array, arrays, name, label)) for name in sorted(arrays, key=natural)]


def _recorded(name: str, load: Callable[[], Array]) -> Recorded:
    spelled = next(filter(None, (re.fullmatch(pattern, name) for pattern in _SPELLINGS)), None)
    node, port = (spelled["node"], int(spelled["port"] or 0)) if spelled else (name, 0)
    return Recorded(name, node, port, load)


def _as_array(arrays: Mapping[str, Any], name: str, label: str) -> Array:
    try:
        array = np.asarray(arrays[name])
    except (ValueError, TypeError, RuntimeError) as error:
        raise NgtfViewerError(f"{label}: {name!r} is not an array: {shorten(str(error), 200)}") from error
    if array.dtype.hasobject:
        raise NgtfViewerError(f"{label}: {name!r} holds Python objects; pass an array of numbers")
    # NumPy does not count these types from other libraries as numbers.
    return array.astype(np.float32) if array.dtype.name.startswith(("bfloat", "float8")) else array


def _read_array(source: Source) -> Array:
    data = source.read()
    stream = io.BytesIO(data)
    try:
        read_header = _HEADER_READERS.get(np.lib.format.read_magic(stream), _HEADER_READERS[2, 0])
        shape, is_fortran, dtype = read_header(stream)
        if dtype.hasobject:
            raise source.error("holds pickled objects, which are never loaded; save plain arrays")
        # Unlike np.load, this allocates nothing for a size that the header only claims.
        flat = np.frombuffer(data, dtype, math.prod(shape), stream.tell())
        return flat.reshape(shape, order="F" if is_fortran else "C")
    except (ValueError, TypeError, OverflowError, SyntaxError, tokenize.TokenError) as error:
        raise source.error(f"not a whole NumPy array: {error}") from error
