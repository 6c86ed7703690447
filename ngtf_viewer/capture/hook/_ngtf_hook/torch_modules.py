"""Finds the path of a module or weight in its model.

Modules do not know their parents, so all live modules are searched.
"""

import gc
import sys
import weakref
from typing import Any, NamedTuple

# These hold a model under a name that its author did not give.
_WRAPPERS = {"OptimizedModule": "_orig_mod", "DistributedDataParallel": "module", "DataParallel": "module"}
_CALLS = ("_call_impl", "_wrapped_call_impl")


class Place(NamedTuple):
    """The number and the class of the outermost module, and the path from there."""

    root: int
    root_class: str
    path: str


# By the id of a module or of its weight. The module shows whether that id is still the same object's.
# A weak reference to the weight itself would make `torch.utils.swap_tensors` refuse it.
_places: "dict[int, tuple[weakref.ref[Any], Place]]" = {}
_roots: "dict[int, int]" = {}


def is_module(value: Any) -> bool:
    return issubclass(type(value), sys.modules["torch"].nn.Module)


def running_module() -> Any:
    """Return the module that was called last and has not returned, or None."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name not in _CALLS:
        frame = frame.f_back
    return _unwrapped(frame.f_locals.get("self")) if frame else None


def known_place(identity: int) -> "Place | None":
    reference, place = _places.get(identity, (None, None))
    module = reference() if reference else None
    return place if module is not None and identity in _identities(module) else None


def is_only_a_function(identity: int) -> bool:
    """Whether a known module has no parent, children or weights. Libraries wrap functions in such modules."""
    reference, place = _places[identity]
    own = vars(reference())
    return not (place.path or own["_modules"] or own.get("_parameters"))


def _identities(module: Any) -> "list[int]":
    weights = vars(module).get("_parameters", {}).values()
    return [id(module), *(id(each) for each in weights if each is not None)]


def place_of(identity: int) -> "Place | None":
    if known_place(identity) is None:
        search()
    return known_place(identity)


def search() -> None:
    """Index every live module by its path in its model.

    The largest model comes first, so that a slice of its layers is not taken for a model.
    """
    module_class = sys.modules["torch"].nn.Module
    modules = [e for e in gc.get_objects() if issubclass(type(e), module_class) and "_modules" in vars(e)]
    modules = [each for each in modules if type(each).__name__ not in _WRAPPERS]
    children = {id(_unwrapped(child)) for each in modules for child in each._modules.values()}
    models = [_contents(each) for each in modules if id(each) not in children]
    _places.clear()
    for contents in sorted(models, key=len, reverse=True):
        root = contents[0][1]
        number = _roots.setdefault(id(root), len(_roots))
        for path, module in contents:
            place = Place(number, type(root).__name__, path)
            for identity in _identities(module):
                _places.setdefault(identity, (weakref.ref(module), place))


def _unwrapped(module: Any) -> Any:
    while type(module).__name__ in _WRAPPERS:
        module = module._modules.get(_WRAPPERS[type(module).__name__])
    return module


def _contents(root: Any) -> "list[tuple[str, Any]]":
    """Return what `named_modules()` would, without running any code of the user's."""
    found, seen, stack = [], set(), [("", root)]
    while stack:
        path, module = stack.pop()
        if module is not None and id(module) not in seen:
            seen.add(id(module))
            found.append((path, module))
            children = vars(module).get("_modules", {}).items()
            stack += [(f"{path}.{name}".lstrip("."), _unwrapped(each)) for name, each in children][::-1]
    return found
