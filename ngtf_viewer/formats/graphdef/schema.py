"""TensorFlow's message classes without TensorFlow.

TensorBoard ships most of them. SavedModel is declared here, and so are shallow views that leave the
bulk of a graph as bytes.
"""

import sys
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from tensorboard.compat.proto import (
    attr_value_pb2,
    function_pb2,
    graph_pb2,
    node_def_pb2,
    tensor_pb2,
    types_pb2,
)

AttrValue = attr_value_pb2.AttrValue
DataType = types_pb2.DataType
FunctionDef = function_pb2.FunctionDef
GraphDef = graph_pb2.GraphDef
NodeDef = node_def_pb2.NodeDef
TensorProto = tensor_pb2.TensorProto

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {"bytes": _Field.TYPE_BYTES, "string": _Field.TYPE_STRING, "int64": _Field.TYPE_INT64}


def declare(package: str, messages: dict[str, list[str]], imports: list[Any]) -> dict[str, Any]:
    """Build message classes from fields written as "[repeated] type name number"."""
    file = descriptor_pb2.FileDescriptorProto(
        name=f"{package}.proto",
        package=package,
        syntax="proto3",
        dependency=[module.DESCRIPTOR.name for module in imports],
    )
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for line in fields:
            *repeated, kind, field_name, number = line.split()
            message.field.add(
                name=field_name,
                number=int(number),
                label=_Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL,
                type=_SCALARS.get(kind, _Field.TYPE_MESSAGE),
                type_name=None if kind in _SCALARS else kind,
            )
    declared = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return {name: message_class(each) for name, each in declared.message_types_by_name.items()}


def message_class(descriptor: Any) -> Any:
    return message_factory.GetMessageClass(descriptor)


_shallow = declare(
    "ngtf_viewer_shallow",
    {
        "Node": [
            "string name 1",
            "string op 2",
            "repeated string input 3",
            "string device 4",
            "repeated bytes attr 5",
        ],
        "Argument": ["string name 1"],
        "Signature": ["string name 1", "repeated Argument input_arg 2", "repeated Argument output_arg 3"],
        "Return": ["string key 1", "string value 2"],
        "Function": [
            "Signature signature 1",
            "repeated Node node_def 3",
            "repeated Return ret 4",
            "repeated Return control_ret 6",
        ],
        "Library": ["repeated Function function 1"],
        "Graph": ["repeated Node node 1", "Library library 2"],
        "MetaGraph": ["bytes graph_def 2"],
        "SavedModel": ["repeated bytes meta_graphs 2"],
        "Attr": ["string key 1", ".tensorboard.AttrValue value 2"],
    },
    [attr_value_pb2],
)
ShallowFunction = _shallow["Function"]
ShallowGraph = _shallow["Graph"]
ShallowMetaGraph = _shallow["MetaGraph"]
ShallowSavedModel = _shallow["SavedModel"]
AttrEntry = _shallow["Attr"]


@cache
def container_class(kind: str) -> Any:
    """The full class of a file's outermost message. The big ones are imported on demand."""
    if kind in ("GraphDef", "FunctionDef"):
        return GraphDef if kind == "GraphDef" else FunctionDef
    if kind == "RunMetadata":
        from tensorboard.compat.proto import config_pb2

        return config_pb2.RunMetadata
    from tensorboard.compat.proto import meta_graph_pb2

    if kind == "MetaGraphDef":
        return meta_graph_pb2.MetaGraphDef
    fields = ["int64 saved_model_schema_version 1", "repeated .tensorboard.MetaGraphDef meta_graphs 2"]
    return declare("ngtf_viewer", {"SavedModel": fields}, [meta_graph_pb2])["SavedModel"]


def callers_graph_class() -> Any:
    """TensorFlow's own GraphDef if the caller has imported it, since its functions take no other."""
    module = sys.modules.get("tensorflow.core.framework.graph_pb2")
    return module.GraphDef if module else GraphDef


def is_repeated(field: Any) -> bool:
    # Protobuf 7 dropped `label`, and releases before 6 lack `is_repeated`.
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)
