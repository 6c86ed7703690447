"""What the JSON of several commands has in common."""

from collections.abc import Iterable

from ngtf_viewer import results
from ngtf_viewer.analysis.placement.verdict import Coverage
from ngtf_viewer.analysis.provenance.kernel_diff import LabelledKernel
from ngtf_viewer.model import Basis, Fusion, Kernel

SCHEMA = 1


def coverage_json(coverage: Coverage) -> results.Coverage:
    return {
        "accelerated": coverage.accelerated,
        "total": coverage.total,
        "percent": round(coverage.percent, 2),
    }


def kernel_json(kernel: Kernel) -> results.Kernel:
    cost = kernel.cost
    wide = cost.widening if cost and cost.product_type else None
    return {
        "name": kernel.name,
        "op": kernel.op,
        "cluster": kernel.cluster,
        "origins": list(kernel.written_origins),
        "time_us": kernel.time_us,
        "source": next(iter(kernel.sources), None),
        "kind": kernel.kind.value if kernel.kind else None,
        "library": kernel.library,
        "backward": kernel.is_backward,
        "flops": cost.flops if cost else None,
        "bytes": cost.bytes if cost else None,
        "repeated_flops": cost.repeated_flops if cost else None,
        "widened": {"asked": wide.asked, "ran": wide.ran, "cause": wide.cause} if wide else None,
    }


def fusions_json(fusions: Iterable[Fusion]) -> list[results.Fusion]:
    return [
        {"name": name, "op": op, "absorbed": list(absorbed), "inferred": basis is Basis.INFERRED}
        for name, op, absorbed, basis in fusions
    ]


def kernel_in_layers_json(each: LabelledKernel) -> results.KernelInLayers:
    return {**kernel_json(each.kernel), "layers": list(each.layers), "sources": list(each.kernel.sources)}
