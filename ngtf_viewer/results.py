"""The types of the answers, which are plain dicts at run time. docs/json.md explains each key."""

from typing import TypedDict


class TensorSpec(TypedDict):
    name: str
    dtype: str | None
    shape: list[int | str | None] | None


class Signature(TypedDict):
    name: str
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]


class Layer(TypedDict):
    name: str
    ops: int
    accelerated: int | None
    clusters: list[str]
    kernels: list[str]
    time_us: float | None
    shared_time_us: float | None
    flops: int | None
    bytes: int | None


class Device(TypedDict):
    name: str
    nodes: list[str]


class Coverage(TypedDict):
    accelerated: int
    total: int
    percent: float


class Buffer(TypedDict):
    bytes: int
    shape: str
    holder: str


class LiveGroup(TypedDict):
    layer: str | None
    source: str | None
    bytes: int
    kind: str
    values: list[str]


class Cluster(TypedDict):
    id: str
    backend: str | None
    inferred: bool
    ran: str
    fallback: str | None
    compilations: int | None
    nodes: list[str]
    time_us: float | None
    peak_memory_bytes: int | None
    memory_bytes: dict[str, int] | None
    largest_buffers: list[Buffer]
    live_at_peak: list[LiveGroup]
    donatable: list[Buffer]
    device_count: int
    compile_ms: int | None
    passes: list[str]
    steady_ms: float | None
    ops: dict[str, int]
    scopes: list[str]
    inputs: list[str]
    outputs: list[str]
    calls: int | None


class HostNode(TypedDict):
    name: str
    op: str
    reason: str
    inferred: bool
    detail: str | None


class Fusion(TypedDict):
    name: str
    op: str
    absorbed: list[str]
    inferred: bool


class Widening(TypedDict):
    asked: str
    ran: str
    cause: str | None


class Kernel(TypedDict):
    name: str
    op: str
    cluster: str | None
    origins: list[str]
    time_us: float | None
    source: str | None
    kind: str | None
    library: str | None
    flops: int | None
    bytes: int | None
    repeated_flops: int | None
    widened: Widening | None
    backward: bool


# `from` and `pass` are keywords, so the types with those keys cannot be written as classes.
SplitEdge = TypedDict("SplitEdge", {"from": str, "to": str, "reason": str})
Split = TypedDict("Split", {"from": str, "to": str, "reasons": dict[str, int], "edges": list[SplitEdge]})
Event = TypedDict("Event", {"pass": str, "event": str})
Rename = TypedDict("Rename", {"from": str, "to": str})


class OpTypeTime(TypedDict):
    op: str
    kernels: int
    time_us: float


class Timing(TypedDict):
    steady_runs: int
    first_run_us: float | None
    launch_only: list[str]
    eager_share: float | None


class SourceLine(TypedDict):
    source: str | None
    time_us: float


class LineWork(TypedDict):
    source: str | None
    flops: int | None
    bytes: int | None


class Prediction(TypedDict):
    op: str
    clusters: int
    clustered_nodes: int


class Remark(TypedDict):
    topic: str
    text: str
    nodes: list[str]


class ProviderCount(TypedDict):
    provider: str
    nodes: int | None
    total: int | None
    partitions: int | None
    all: bool


class NotLoaded(TypedDict):
    provider: str
    library: str | None
    message: str


class GraphReport(TypedDict):
    id: str
    name: str | None
    verdict: str
    purpose: str
    setup: bool
    passes: list[str]
    nodes: int
    edges: int
    functions: int
    signatures: list[Signature]
    signature: str | None
    ops: dict[str, int]
    layers: list[Layer]
    devices: list[Device]
    coverage: Coverage | None
    clusters: list[Cluster]
    host: list[HostNode]
    provider_counts: list[ProviderCount]
    fused: list[Fusion]
    kernels: list[Kernel]
    source_lines: list[SourceLine]
    op_types: list[OpTypeTime]
    timing: Timing | None
    flops: int | None
    bytes: int | None
    work_by_line: list[LineWork]
    remarks: list[Remark]
    quantised_products: int
    splits: list[Split]
    what_if: list[Prediction]
    execution_order: list[str] | None
    never_run: list[str]
    not_in_graph: list[str]
    process: str | None


class Failure(TypedDict):
    message: str
    cluster: str | None
    node: str | None
    source: str | None


class Variation(TypedDict):
    input: int
    dimension: int | None
    values: list[int | str]


class Cause(TypedDict):
    kind: str
    input: str | None
    detail: str


class Recompile(TypedDict):
    name: str
    count: int
    time_ms: float | None
    inputs: list[str]
    varied: list[Variation]
    causes: list[Cause]
    gave_up: bool
    source: str | None
    lost_ms: float | None


class Run(TypedDict):
    command: list[str]
    exit_status: int | None


class OpenQuestion(TypedDict):
    question: str
    rerun_with: str


class Advice(TypedDict):
    kind: str
    text: str
    remedy: str
    share_of_time: float | None
    share_of_memory: float | None
    layer: str | None
    source: str | None


class Break(TypedDict):
    source: str
    reason: str
    layer: str | None
    layers: list[str]
    code: str
    explanation: str
    hints: list[str]
    called_from: str | None
    eager_function: str | None
    wholly_eager: bool
    graph: str
    node: str
    clusters_without: int


class ReportResult(TypedDict):
    """What `Dump.report` returns: the findings about each graph."""

    schema: int
    producer: str
    verdict: str
    main_graph: str
    advice: list[Advice]
    graphs: list[GraphReport]
    recompiles: list[Recompile]
    breaks: list[Break]
    ranks_differ: list[str]
    run: Run | None
    incomplete: list[str]
    failure: Failure | None
    disabled: bool
    not_loaded: list[NotLoaded]
    unanswered: list[OpenQuestion]
    warnings: list[str]


class NodeStory(TypedDict):
    name: str
    label: str
    op: str
    graph: str
    fate: str
    basis: str
    target: str | None
    targets: list[str]
    cluster: str | None
    reason: str | None
    device: str | None
    not_fused: str | None
    summary: str
    steps: list[Event]


class KernelInLayers(Kernel):
    layers: list[str]
    sources: list[str]


class Instruction(TypedDict):
    name: str
    op: str
    origins: list[str]


class KernelStory(KernelInLayers):
    graph: str
    instructions: list[Instruction]


class LayerKernel(KernelInLayers):
    direction: str


class LayerStory(TypedDict):
    name: str
    graph: str
    time_us: float | None
    shared_time_us: float | None
    flops: int | None
    bytes: int | None
    sources: list[str]
    kernels: list[LayerKernel]


class WhyResult(TypedDict):
    """What `Dump.why` returns: what became of each matching node."""

    schema: int
    nodes: list[NodeStory]
    layers: list[LayerStory]
    kernels: list[KernelStory]


class Change(TypedDict):
    kind: str
    detail: str


class Changes(TypedDict):
    added: list[str]
    removed: list[str]
    untraced: list[str]
    changed: list[str]
    fused: list[Fusion]
    changes: dict[str, list[Change]]
    renamed: list[Rename]
    folded: list[str]
    moved: list[str]
    encapsulated: list[str]


class RunSummary(TypedDict):
    coverage: Coverage | None
    clusters: int


class KernelCounts(TypedDict):
    kernels: int
    library_calls: int
    copies: int


class LayerChange(TypedDict):
    name: str
    before: KernelCounts
    after: KernelCounts


class KernelChanges(TypedDict):
    before: KernelCounts
    after: KernelCounts
    peak_memory_bytes: list[int | None]
    changed_inputs: list[str]
    added: list[KernelInLayers]
    removed: list[KernelInLayers]
    layers: list[LayerChange]


class LayerCosts(TypedDict):
    name: str
    time_us: list[float | None]
    flops: list[int | None]


class CostChanges(TypedDict):
    time_us: list[float | None]
    flops: list[int | None]
    peak_memory_bytes: list[int | None]
    compile_ms: list[float | None]
    layers: list[LayerCosts]


class BreakPlace(TypedDict):
    source: str
    reason: str
    layer: str | None


class CompileCountChange(TypedDict):
    name: str
    # Before and after.
    count: list[int]
    gave_up: list[bool]


class TracedChanges(TypedDict):
    added_breaks: list[BreakPlace]
    removed_breaks: list[BreakPlace]
    recompiles: list[CompileCountChange]


class DiffResult(Changes):
    """What `Dump.diff` returns for another dump or for one pass: the changes between two graphs."""

    schema: int
    runs: list[RunSummary] | None
    compared: list[str] | None
    merged_clusters: dict[str, list[str]]
    split_clusters: dict[str, list[str]]
    traced: TracedChanges | None
    kernels: KernelChanges | None
    costs: CostChanges | None


class FirstPass(TypedDict):
    name: str
    nodes: int


class LaterPass(FirstPass, Changes):
    pass


class ClusterPasses(TypedDict):
    id: str
    passes: list[FirstPass | LaterPass]


class GraphPasses(ClusterPasses):
    clusters: list[ClusterPasses]


class PassesResult(TypedDict):
    """What `Dump.diff` returns with nothing to compare with: the changes that each pass made."""

    schema: int
    graphs: list[GraphPasses]


class Statistics(TypedDict):
    shape: list[int]
    dtype: str
    min: float | None
    max: float | None
    mean: float | None
    nan: int
    inf: int
    all_zero: bool


class _SecondRun(TypedDict, total=False):
    b: Statistics


class ComparedTensor(_SecondRun):
    name: str
    node: str
    cluster: str | None
    agrees: bool | None
    max_abs_error: float | None
    max_rel_error: float | None
    snr_db: float | None
    max_error_steps: float | None
    session: str | None
    mismatched: int | None
    flags: list[str]
    a: Statistics


class Divergence(TypedDict):
    node: str
    cluster: str | None


class IdenticalTensors(TypedDict):
    run: str
    tensors: list[str]
    cause: str


class ComparedOutput(TypedDict):
    name: str
    agrees: bool
    snr_db: float | None
    max_abs_error: float | None


class Culprit(TypedDict):
    node: str
    op: str
    loss_db: float


class ShareOfNoise(TypedDict):
    node: str
    share: float


class CauseOfLoss(TypedDict):
    node: str
    kind: str
    text: str


class CompareResult(TypedDict):
    """What `compare` returns: each tensor's figures, and where two runs first differ."""

    schema: int
    first_divergence: Divergence | None
    outputs: list[ComparedOutput]
    culprits: list[Culprit]
    shares: list[ShareOfNoise]
    causes: list[CauseOfLoss]
    keep_in_float: list[str]
    estimated_snr_db: float | None
    overflows: list[str]
    tensors: list[ComparedTensor]
    only_in_a: list[str]
    only_in_b: list[str]
    identical: list[IdenticalTensors]
