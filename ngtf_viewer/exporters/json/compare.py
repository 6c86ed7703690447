"""The JSON of `compare`."""

import math
from typing import TYPE_CHECKING

from ngtf_viewer import results

if TYPE_CHECKING:
    from ngtf_viewer.analysis.tensors.compare import Comparison, Row
    from ngtf_viewer.analysis.tensors.figures import Statistics
from ngtf_viewer.exporters.json.parts import SCHEMA


def compare_json(comparison: "Comparison") -> results.CompareResult:
    first = comparison.first_divergence
    culprits = comparison.blame.culprits if comparison.blame else []
    return {
        "schema": SCHEMA,
        "first_divergence": {"node": first.node, "cluster": first.cluster} if first else None,
        "outputs": [
            {
                "name": name,
                "agrees": bool(row.agrees),
                "snr_db": _finite(row.snr_db),
                "max_abs_error": _finite(row.errors.absolute) if row.errors else None,
            }
            for name, row in comparison.outputs
        ],
        "culprits": [
            {"node": each.node.name, "op": each.node.op, "loss_db": each.loss_db} for each in culprits
        ],
        "shares": [{"node": each.node.name, "share": each.share} for each in culprits],
        "causes": [
            {"node": each.node.name, "kind": kind, "text": text}
            for each in culprits
            for kind, text in each.causes
        ],
        "keep_in_float": comparison.float_list.names if comparison.float_list else [],
        "estimated_snr_db": _finite(comparison.estimated_snr_db),
        "overflows": comparison.overflows,
        "tensors": list(map(_compared_tensor, comparison.rows)),
        "only_in_a": comparison.unpaired[0],
        "only_in_b": comparison.unpaired[1],
        "identical": [
            {"run": each.run, "tensors": each.tensors, "cause": each.cause} for each in comparison.identical
        ],
    }


def _compared_tensor(row: "Row") -> results.ComparedTensor:
    errors = row.errors
    tensor: results.ComparedTensor = {
        "name": row.name,
        "node": row.node,
        "cluster": row.cluster,
        "agrees": row.agrees,
        "max_abs_error": errors.absolute if errors and math.isfinite(errors.absolute) else None,
        "max_rel_error": errors.relative if errors and math.isfinite(errors.relative) else None,
        "snr_db": _finite(errors.snr_db) if errors else None,
        "max_error_steps": _finite(errors.steps) if errors else None,
        "session": row.session,
        "mismatched": errors.mismatched if errors else None,
        "flags": row.flags,
        "a": _statistics(row.statistics[0]),
    }
    if len(row.statistics) > 1:
        tensor["b"] = _statistics(row.statistics[1])
    return tensor


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _statistics(figures: "Statistics") -> results.Statistics:
    return {
        "shape": figures.shape,
        "dtype": figures.dtype,
        "min": figures.min,
        "max": figures.max,
        "mean": figures.mean,
        "nan": figures.nan,
        "inf": figures.inf,
        "all_zero": figures.all_zero,
    }
