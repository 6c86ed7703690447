"""The JSON of a recompile."""

from ngtf_viewer import results
from ngtf_viewer.analysis.answers.cause_words import detail
from ngtf_viewer.analysis.answers.recompiles import Recompile


def recompile_json(found: Recompile) -> results.Recompile:
    return {
        "name": found.name,
        "count": len(found.compilations),
        "time_ms": found.time_ms,
        "lost_ms": found.lost_ms,
        "inputs": [each.name for each in found.compilations[0].inputs],
        "varied": [
            {"input": each.input, "dimension": each.dimension, "values": each.values} for each in found.varied
        ],
        "causes": [
            {"kind": each.kind.value, "input": each.input, "detail": detail(each)} for each in found.causes
        ],
        "gave_up": found.gave_up,
        "source": found.source,
    }
