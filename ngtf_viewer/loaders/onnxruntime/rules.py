"""How providers form partitions, for predicting what one more supported op would change."""

from collections.abc import Iterable

from ngtf_viewer.model import ClusteringRules

# The runtime's usual way: take all supported nodes that are ready, then let the CPU go on.
RULES = ClusteringRules(min_size=1, uncounted_ops=frozenset(), static_inputs={}, in_waves=True)
_OPENVINO_RULES = RULES._replace(in_waves=False, in_stretches=True)


def rules_of(providers: Iterable[str | None]) -> ClusteringRules:
    return _OPENVINO_RULES if "OpenVINOExecutionProvider" in providers else RULES
