"""How providers form partitions, for predicting what one more supported op would change."""

from collections.abc import Iterable

from ngtf_viewer.model import ClusteringRules

# Most providers join whatever they support, as far as that makes no cycle.
RULES = ClusteringRules(min_size=1, uncounted_ops=frozenset(), static_inputs={})
_OPENVINO_RULES = RULES._replace(in_stretches=True)


def rules_of(providers: Iterable[str | None]) -> ClusteringRules:
    return _OPENVINO_RULES if "OpenVINOExecutionProvider" in providers else RULES
