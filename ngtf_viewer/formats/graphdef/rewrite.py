"""In-place rewrites of a GraphDef, TensorFlow's or ours. Each is linear in the size of the graph."""

from collections.abc import Iterator, Mapping
from typing import Any

from ngtf_viewer.formats.graphdef.attributes import holds_weights
from ngtf_viewer.formats.graphdef.node_rows import parse_input
from ngtf_viewer.words import UniqueNames

_COLOCATION = b"loc:@"
# Shape inference reads integer constants, so the importer needs those that could be shapes.
_MAX_KEPT_VALUES = 256
_TENSOR_DESCRIPTION = ("dtype", "tensor_shape", "version_number")


def rename(graph_def: Any, wanted: Mapping[str, str]) -> dict[str, str]:
    """Rename all nodes at once, and return the names given: one that is taken gets a number."""
    names = dict.fromkeys(node.name for node in graph_def.node)
    changing = {name: wanted[name] for name in names if wanted.get(name, name) != name}
    staying = names.keys() - changing.keys()
    # A name that is free goes to whoever asked for it, before any numbered one is made up.
    first_asker = {new: old for old, new in reversed(changing.items()) if new not in staying}
    numbered = UniqueNames(staying | first_asker.keys())
    given = {
        old: new if first_asker.get(new) == old else numbered.claim(new) for old, new in changing.items()
    }
    if not given:
        return given
    for node in graph_def.node:
        if node.name in given:
            node.name = given[node.name]
        if inputs := node.input:
            inputs[:] = [rename_reference(text, given) for text in inputs]
        if "_class" in node.attr:
            for index, location in enumerate(locations := node.attr["_class"].list.s):
                if (target := _colocated_with(location)) in given:
                    locations[index] = _COLOCATION + given[target].encode()
    return given


def rename_reference(text: str, names: Mapping[str, str]) -> str:
    """Rename the node in `name`, `name:1` or `^name`, keeping the spelling around it."""
    if text in names:
        return names[text]
    source = parse_input(text).source
    return text.replace(source, names[source], 1) if source in names else text


def _colocated_with(location: bytes) -> str:
    return (
        location.removeprefix(_COLOCATION).decode(errors="replace")
        if location.startswith(_COLOCATION)
        else ""
    )


def prepend(graph_def: Any, prefixes: Mapping[str, str]) -> dict[str, str]:
    return rename(graph_def, {name: prefix + name for name, prefix in prefixes.items()})


def sanitize(graph_def: Any) -> dict[str, str]:
    """Remove leading underscores, which TensorFlow's importer keeps for itself."""
    return rename(graph_def, {n.name: _importable(n.name) for n in graph_def.node if n.name.startswith("_")})


def _importable(name: str) -> str:
    bare = name.lstrip("_")
    return bare if bare[:1].isalnum() or bare.startswith(".") else f"node{name}"


def drop_stale_colocations(graph_def: Any) -> int:
    """Remove the `_class` entries that name no node, which the importer refuses. Returns their number."""
    names = {node.name for node in graph_def.node} | {""}
    dropped = 0
    for node in graph_def.node:
        if "_class" in node.attr:
            locations = node.attr["_class"].list.s
            live = [location for location in locations if _colocated_with(location) in names]
            dropped += len(locations) - len(live)
            if live:
                locations[:] = live
            elif locations:
                del node.attr["_class"]
    return dropped


def all_nodes(message: Any) -> Iterator[Any]:
    """The nodes of a GraphDef and its library, or of a FunctionDef."""
    if hasattr(message, "node_def"):
        yield from message.node_def
    else:
        yield from message.node
        for function in message.library.function:
            yield from function.node_def


def strip_class(message: Any) -> int:
    """Remove the `_class` attributes, and return the number of nodes changed."""
    colocated = [node for node in all_nodes(message) if "_class" in node.attr]
    for node in colocated:
        del node.attr["_class"]
    return len(colocated)


def strip_weights(message: Any) -> int:
    """Empty the tensors that hold weights, so that they read as zeros. Returns their number."""
    stripped = 0
    for node in all_nodes(message):
        for value in node.attr.values():
            for tensor in [value.tensor] if value.HasField("tensor") else value.list.tensor:
                content = [
                    field.name for field, _ in tensor.ListFields() if field.name not in _TENSOR_DESCRIPTION
                ]
                # A variant cannot be rebuilt from zeros.
                if content and "variant_val" not in content and holds_weights(tensor, _MAX_KEPT_VALUES):
                    stripped += 1
                    for name in content:
                        tensor.ClearField(name)
    return stripped
