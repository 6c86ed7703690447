"""A comparison of tensors, by the nodes that the page shows."""

import math
from collections.abc import Iterable, Sequence

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.tensors.compare import Comparison, Row
from ngtf_viewer.exporters.page.columns import Json
from ngtf_viewer.exporters.text.compare import compare_verdict
from ngtf_viewer.exporters.text.lines import Block, item


def errors_data(comparison: Comparison, graphs: Iterable[Findings]) -> list[tuple[str, Json]]:
    """Return each node's worst tensor. A fused node and its last member give the same one."""
    worst_last = sorted(comparison.rows, key=lambda row: (not row.agrees, _relative(row)))
    rows = {row.node: row for row in worst_last}
    for findings in graphs:
        for name, _, absorbed, _ in findings.fusions:
            if absorbed and name not in absorbed and (row := rows.get(name) or rows.get(absorbed[-1])):
                rows.setdefault(name, row)
                rows.setdefault(absorbed[-1], row)
    first = comparison.first_divergence
    return [(name, _row_data(row, row is first)) for name, row in rows.items()]


def comparison_blocks(comparison: Comparison) -> Sequence[Block]:
    """Return the verdict of `compare`, with the size of the first error."""
    lines, first = compare_verdict(comparison), comparison.first_divergence
    if first and first.errors and not comparison.is_judged_by_outputs:
        sizes = f"{first.errors.absolute:.2g} absolute, {first.errors.relative:.2g} relative"
        lines.insert(1, item(f"Its largest error is {sizes} to the tensor's largest value."))
    return lines


def _relative(row: Row) -> float:
    return row.errors.relative if row.errors else math.inf


def _row_data(row: Row, is_first: bool) -> Json:
    result = "agrees" if row.agrees else "differs, and is the first to" if is_first else "differs"
    facts = {"tensor": row.name, "result": result}
    if errors := row.errors:
        facts["absolute error"] = f"{errors.absolute:.2g} at most"
        facts["relative error"] = f"{errors.relative:.2g} of its largest value"
        if errors.snr_db is not None:
            facts["signal to noise"] = f"{errors.snr_db:.1f} dB"
        elif errors.mismatched:
            facts["values that differ"] = f"{errors.mismatched:,}"
    if row.flags:
        facts["flags"] = ", ".join(flag.replace("_", " ") for flag in row.flags)
    # JSON has no infinity.
    error = _relative(row) if math.isfinite(_relative(row)) else None
    return {"error": error, "agrees": row.agrees, "isFirst": is_first, "facts": list(facts.items())}
