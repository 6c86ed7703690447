"""The graph model: plain typed data, with no I/O and no protobuf."""

from ngtf_viewer.model.breaks import Break
from ngtf_viewer.model.code_lines import CodeLine
from ngtf_viewer.model.costs import (
    Buffer,
    Cost,
    Life,
    Lifetimes,
    LiveValue,
    Memory,
    MemoryParts,
    MemoryUse,
    Widening,
)
from ngtf_viewer.model.dump import ClusterFacts, CompiledGraph, DumpContents, GraphKind, Pass
from ngtf_viewer.model.evidence import Basis, Evidence
from ngtf_viewer.model.execution import (
    Cause,
    CauseKind,
    Compilation,
    Failure,
    Ran,
    RunRecord,
    Timing,
    input_causes,
)
from ngtf_viewer.model.graph import Frame, Graph, Signature, TensorSpec
from ngtf_viewer.model.node import ARGUMENT, CONTROL, Edge, Node, Role
from ngtf_viewer.model.placement import (
    ClusteringRules,
    HostReason,
    NotLoaded,
    PlacementLog,
    Reason,
    SizeGrowth,
    Split,
    SplitEdge,
    StatedCount,
)
from ngtf_viewer.model.provenance import (
    STILL_RUNNING,
    Fate,
    FateKind,
    Fusion,
    Kernel,
    KernelKind,
)
from ngtf_viewer.model.remarks import Remark
from ngtf_viewer.model.scopes import cluster_of, cluster_title, scope_of
from ngtf_viewer.model.values import AttrValue, DType, FunctionRef, Shape, Tensor, format_value
from ngtf_viewer.model.vocabulary import Vocabulary

__all__ = [
    "ARGUMENT",
    "CONTROL",
    "STILL_RUNNING",
    "AttrValue",
    "Basis",
    "Break",
    "Buffer",
    "Cause",
    "CauseKind",
    "ClusterFacts",
    "ClusteringRules",
    "CodeLine",
    "Compilation",
    "CompiledGraph",
    "Cost",
    "DType",
    "DumpContents",
    "Edge",
    "Evidence",
    "Failure",
    "Fate",
    "FateKind",
    "Frame",
    "FunctionRef",
    "Fusion",
    "Graph",
    "GraphKind",
    "HostReason",
    "Kernel",
    "KernelKind",
    "Life",
    "Lifetimes",
    "LiveValue",
    "Memory",
    "MemoryParts",
    "MemoryUse",
    "Node",
    "NotLoaded",
    "Pass",
    "PlacementLog",
    "Ran",
    "Reason",
    "Remark",
    "Role",
    "RunRecord",
    "Shape",
    "Signature",
    "SizeGrowth",
    "Split",
    "SplitEdge",
    "StatedCount",
    "Tensor",
    "TensorSpec",
    "Timing",
    "Vocabulary",
    "Widening",
    "cluster_of",
    "cluster_title",
    "format_value",
    "scope_of",
    "input_causes",
]
