"""What a MetaGraph says about its graph: signatures, setup nodes and traced functions."""

from collections import deque
from collections.abc import Iterator
from functools import cache
from typing import Any

from tensorboard.compat.proto import tensor_shape_pb2

from ngtf_viewer.formats.graphdef.attributes import dtype_from_proto, shape_from_proto
from ngtf_viewer.formats.graphdef.node_rows import parse_input
from ngtf_viewer.formats.graphdef.schema import declare
from ngtf_viewer.model import Edge, Graph, Shape
from ngtf_viewer.model.graph import Signature, TensorSpec
from ngtf_viewer.words import UniqueNames, natural

DEFAULT_SIGNATURE = "serving_default"
_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_USERS_DTYPES = {"half": "float16", "float": "float32", "double": "float64"}
# The functions with which TensorFlow itself makes, saves and restores an object.
_SETUP_FUNCTIONS = frozenset(
    {"_create_resource", "_initialize", "_destroy_resource", "_serialize_to_tensors", "_restore_from_tensors"}
)


@cache
def _view_class() -> Any:
    """Declare only the fields that are read here, since importing the whole schema is slow."""
    messages = {
        "Names": ["repeated string value 1"],
        "Sparse": ["string values 1", "string indices 2", "string dense_shape 3"],
        "Composite": ["repeated Info components 2"],
        "Info": [
            "string name 1",
            "int64 dtype 2",
            ".tensorboard.TensorShapeProto tensor_shape 3",
            "Sparse coo_sparse 4",
            "Composite composite_tensor 5",
        ],
        "InfoEntry": ["string key 1", "Info value 2"],
        "Signature": ["repeated InfoEntry inputs 1", "repeated InfoEntry outputs 2"],
        "SignatureEntry": ["string key 1", "Signature value 2"],
        "Collection": ["Names node_list 1"],
        "CollectionEntry": ["string key 1", "Collection value 2"],
        "Saver": ["string save_tensor_name 2", "string restore_op_name 3"],
        "Child": ["int64 node_id 1", "string local_name 2"],
        "Object": ["repeated Child children 1", "Names function 6", "Names bare_concrete_function 8"],
        "Objects": ["repeated Object nodes 1"],
        "MetaGraph": [
            "Saver saver_def 3",
            "repeated CollectionEntry collection_def 4",
            "repeated SignatureEntry signature_def 5",
            "Objects object_graph_def 7",
        ],
    }
    return declare("ngtf_viewer_meta_graph", messages, [tensor_shape_pb2])["MetaGraph"]


def add_entry_points(graph: Graph, wire: bytes, is_saved_model: bool) -> None:
    """Fill in how the graph is called. A training graph, which has no signature, stays whole."""
    meta = _view_class().FromString(wire)
    by_name = {entry.key: entry.value for entry in meta.signature_def}
    names = sorted(by_name, key=lambda name: (name != DEFAULT_SIGNATURE, natural(name)))
    graph.signatures = tuple(
        Signature(name, _specs(by_name[name].inputs), _specs(by_name[name].outputs))
        for name in names
        if not name.startswith("__saved_model_")
    )
    if not (is_saved_model or graph.signatures):
        return
    setup = [meta.saver_def.save_tensor_name, meta.saver_def.restore_op_name]
    if _INIT_SIGNATURE in by_name:
        setup += [entry.value.name for entry in by_name[_INIT_SIGNATURE].outputs]
    for entry in meta.collection_def:
        if entry.key in _INIT_COLLECTIONS:
            setup += entry.value.node_list.value
    sources = dict.fromkeys(parse_input(text).source for text in setup)
    graph.setup_nodes = tuple(name for name in sources if name in graph.nodes)
    if not graph.signatures:
        graph.traced_functions = _traced_functions(meta.object_graph_def.nodes, graph)


def _specs(entries: Any) -> tuple[TensorSpec, ...]:
    infos = {entry.key: entry.value for entry in entries}
    return tuple(_spec(name, infos[name]) for name in sorted(infos, key=natural))


def _spec(name: str, info: Any) -> TensorSpec:
    # A ragged tensor states no type of its own. Its first component holds the values.
    typed = next(iter(info.composite_tensor.components), info) if not info.dtype else info
    dtype = dtype_from_proto(typed.dtype).name.removesuffix("_ref") if typed.dtype else None
    shape = shape_from_proto(info.tensor_shape) if info.HasField("tensor_shape") else Shape(None)
    return TensorSpec(name, dtype and _USERS_DTYPES.get(dtype, dtype), shape, tuple(_edges(info)))


def _edges(info: Any) -> Iterator[Edge]:
    sparse = info.coo_sparse
    yield from map(parse_input, filter(None, (info.name, sparse.values, sparse.indices, sparse.dense_shape)))
    for component in info.composite_tensor.components:
        yield from _edges(component)


def _traced_functions(objects: Any, graph: Graph) -> dict[str, str]:
    """Return the user's functions by their attribute paths, without those that another one calls."""
    paths: dict[str, str] = {}
    queue, seen = deque([(0, "")] if objects else []), {0}
    while queue:
        index, path = queue.popleft()
        saved = objects[index]
        for function in (*saved.function.value, *saved.bare_concrete_function.value):
            if function in graph.functions:
                paths.setdefault(function, path or function)
        for child in saved.children:
            is_new = child.node_id not in seen and 0 <= child.node_id < len(objects)
            if is_new and child.local_name not in _SETUP_FUNCTIONS:
                seen.add(child.node_id)
                queue.append((child.node_id, f"{path}.{child.local_name}" if path else child.local_name))
    called = {callee for body in graph.with_functions() for node in body for callee in node.calls}
    names = UniqueNames(graph.nodes)
    return {names.claim(path): function for function, path in paths.items() if function not in called}
