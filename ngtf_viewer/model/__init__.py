"""The graph model: plain typed data, with no I/O and no protobuf."""

from ngtf_viewer.model.dump import (
    ClusterFacts,
    ClusteringRules,
    CompiledGraph,
    Dump,
    Failure,
    Pass,
    PlacementLog,
    Reason,
    Split,
    SplitEdge,
)
from ngtf_viewer.model.graph import CONTROL, Edge, Graph, Node, Role
from ngtf_viewer.model.scopes import cluster_of, cluster_title, scope_of
from ngtf_viewer.model.values import AttrValue, DType, FunctionRef, Shape, Tensor, format_value

__all__ = [
    "CONTROL",
    "AttrValue",
    "ClusterFacts",
    "ClusteringRules",
    "CompiledGraph",
    "DType",
    "Dump",
    "Edge",
    "Failure",
    "FunctionRef",
    "Graph",
    "Node",
    "Pass",
    "PlacementLog",
    "Reason",
    "Role",
    "Shape",
    "Split",
    "SplitEdge",
    "Tensor",
    "cluster_of",
    "cluster_title",
    "format_value",
    "scope_of",
]
