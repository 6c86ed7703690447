"""Decides from the scopes of a model's ops which of them are its layers."""

import re
from collections import Counter
from collections.abc import Sequence

from ngtf_viewer.model import Node, Vocabulary

NO_LAYER = "(no layer)"
_MAX_DEPTH = 8
# For a container: the least share of the model's ops that it holds, and the greatest share of its own ops
# that lie directly in it. The top level is more lenient, since a whole model's scope is found there.
_TOP_CONTAINER = 0.25, 0.35
_INNER_CONTAINER = 0.5, 0.1
# One that has nearly all ops would leave a table of one row.
_WRAPPER = 0.9, 0.35
# A top scope that has most of the ops with gradients is the model, even if it does much work itself.
_TRAINED_MODEL = 0.51, 0.67

Path = tuple[str, ...]


def layer_names(nodes: Sequence[Node], vocabulary: Vocabulary) -> list[str]:
    """Return the layer of each node.

    A layer is an outermost scope, unless that is a container: a scope that holds much of the model, nearly
    all of it in further scopes. Then those are the layers. A gradient op is in the layer of its forward op.
    """
    if vocabulary.stated_layer:
        return list(map(vocabulary.stated_layer, nodes))
    forward = [vocabulary.forward_path(node.label) for node in nodes]
    scopes = [without_op_scopes(node.scope, vocabulary) for node in nodes]
    counts = Counter(scope for scope, path in zip(scopes, forward, strict=True) if path is None)
    known = {scope[:depth] for scope in counts for depth in range(1, len(scope) + 1)}
    # In a training step, the model is what has gradients. Its optimiser may well have more ops.
    trained = {(path.partition("/")[0],) for path in forward if path} & known
    containers = _containers(
        Counter({each: n for each, n in counts.items() if not trained or each[:1] in trained}),
        [_TOP_CONTAINER, _TRAINED_MODEL] if trained else [_TOP_CONTAINER],
    )
    own_layers = {node.label for node in nodes if not node.scope and not vocabulary.has_default_name(node)}

    def layer(scope: Path) -> str:
        depth = next((depth for depth in range(1, len(scope)) if scope[:depth] not in containers), len(scope))
        return "/".join(scope[:depth]) or NO_LAYER

    def of_gradient(path: str) -> str:
        parts = tuple(path.split("/")[:_MAX_DEPTH])
        scope = next((parts[:depth] for depth in range(len(parts), 0, -1) if parts[:depth] in known), None)
        if scope:
            return layer(scope)
        # The forward op is in no scope, or is not in this graph.
        return path if path in own_layers else layer(parts[:-1])

    return [
        of_gradient(path) if path else node.label if node.label in own_layers else layer(scope)
        for node, scope, path in zip(nodes, scopes, forward, strict=True)
    ]


def without_op_scopes(scope: Path, vocabulary: Vocabulary) -> Path:
    if vocabulary.op_scope:
        for depth, part in enumerate(scope[1:_MAX_DEPTH], 1):
            if vocabulary.op_scope.fullmatch(part):
                return scope[:depth]
    return scope[:_MAX_DEPTH]


def _containers(direct: Counter[Path], top_limits: list[tuple[float, float]]) -> set[Path]:
    """Return the scopes to open. `direct` counts the ops that lie directly in each scope."""
    sizes: Counter[Path] = Counter()
    children: dict[Path, dict[Path, None]] = {}
    for path, count in direct.items():
        for depth in range(1, len(path) + 1):
            sizes[path[:depth]] += count
            children.setdefault(path[: depth - 1], {})[path[:depth]] = None
    total = direct.total()

    def is_container(scope: Path) -> bool:
        return any(
            sizes[scope] >= least_share * total and direct[scope] <= most_direct * sizes[scope]
            for least_share, most_direct in (top_limits if len(scope) == 1 else [_INNER_CONTAINER, _WRAPPER])
        )

    queue: list[Path] = [()]
    for parent in queue:
        # Numbered siblings are treated alike, so that block_1 is not opened beside a closed block_2.
        families: dict[str, list[Path]] = {}
        for scope in children.get(parent, ()):
            families.setdefault(re.sub(r"[_.]?\d+", "", scope[-1]), []).append(scope)
        for family in families.values():
            if any(map(is_container, family)):
                queue += family
    return set(queue)
