"""Decides which scopes inside the report's layers get boxes."""

from collections import Counter
from collections.abc import Iterable

from ngtf_viewer.analysis.provenance.layer_names import Path
from ngtf_viewer.views.layers.flow import Flow

# A model with fewer layers is shown with the scopes inside them.
FEW_LAYERS = 4
_MAX_EXTRA_DEPTH = 4
# A scope is divided if this share of its ops lie in two or more inner ones, or if it is most of the model.
_NESTED_SHARE = 0.6
_MOST_OF_MODEL = 0.9
# A scope of this many ops is easier to read whole.
_FEW_OPS = 12


def scopes_around(paths: Iterable[Path]) -> set[Path]:
    return {path[:end] for path in set(paths) for end in range(len(path))}


def with_enough_layers(flow: Flow, paths: dict[int, Path]) -> dict[int, Path]:
    for _ in range(_MAX_EXTRA_DEPTH):
        if len(set(paths.values()) - {()}) < FEW_LAYERS:
            paths = _one_deeper(flow, paths, 0)
    return paths


def with_inner_scopes(flow: Flow, paths: dict[int, Path]) -> dict[int, Path]:
    """Divide each large layer further, for the reader who opens it."""
    for _ in range(_MAX_EXTRA_DEPTH):
        if paths == (paths := _one_deeper(flow, paths, _FEW_OPS)):
            break
    return paths


def _one_deeper(flow: Flow, paths: dict[int, Path], least_ops: int) -> dict[int, Path]:
    if flow.scene.graph.vocabulary.stated_layer:
        return paths
    sizes = Counter(paths.values())
    scopes = (
        (unit, path, flow.scope_of(unit)) for unit, path in paths.items() if path and sizes[path] > least_ops
    )
    inner = {
        unit: e[: len(path) + 1] for unit, path, e in scopes if len(e) > len(path) and e[: len(path)] == path
    }
    nested, children = Counter(paths[unit] for unit in inner), Counter(e[:-1] for e in set(inner.values()))
    divided = {
        path
        for path, count in children.items()
        if count > 1
        and (nested[path] >= _NESTED_SHARE * sizes[path] or sizes[path] > _MOST_OF_MODEL * len(paths))
    }
    return {unit: inner.get(unit, path) if path in divided else path for unit, path in paths.items()}
