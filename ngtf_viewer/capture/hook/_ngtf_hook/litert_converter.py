"""Records each model that TensorFlow's LiteRT converter makes, with the graph that it was given."""

import functools
import os
import threading
from typing import Any, Callable

from . import dump, litert_folder

_WHAT = "the LiteRT converter's graph"
_thread = threading.local()


def after_import(lite: Any) -> None:
    for name, read in (("_convert_saved_model", _saved_model), ("_convert_graphdef", _graph_def)):
        if hasattr(lite, name):
            setattr(lite, name, _keeping_network(getattr(lite, name), read))
    for name, each in list(vars(lite).items()):
        if name.startswith("TFLite") and isinstance(each, type) and "convert" in vars(each):
            each.convert = _saving_model(each.convert)  # type: ignore[attr-defined]


def _saved_model(arguments: "dict[str, Any]") -> bytes:
    with open(os.path.join(arguments["saved_model_dir"], "saved_model.pb"), "rb") as file:
        return file.read()


def _graph_def(arguments: "dict[str, Any]") -> Any:
    return arguments["input_data"].SerializeToString()


def _keeping_network(convert: Any, read: "Callable[[dict[str, Any]], bytes]") -> Any:
    @functools.wraps(convert)
    def patched(*args: Any, **kwargs: Any) -> Any:
        with dump.recording(_WHAT):
            _thread.network = read(kwargs)
        return convert(*args, **kwargs)

    return patched


def _saving_model(convert: Any) -> Any:
    @functools.wraps(convert)
    def patched(*args: Any, **kwargs: Any) -> Any:
        # Converters call one another, and only the outermost returns the finished model.
        if litert_folder.is_paused():
            return convert(*args, **kwargs)
        _thread.network = None
        with litert_folder.paused():
            model = convert(*args, **kwargs)
        with dump.recording(_WHAT):
            if isinstance(model, (bytes, bytearray)) and model[4:8] == b"TFL3":
                litert_folder.add_conversion(bytes(model), _thread.network)
        _thread.network = None
        return model

    return patched
