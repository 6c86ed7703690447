"""The memory law: a cluster's parts add up to its peak, and no listed buffer exceeds it."""

from collections.abc import Iterator

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import cluster_title


def memory_adds_up(findings: Findings) -> Iterator[str]:
    """Check that the parts sum to the peak, and that no buffer exceeds it.

    The listed buffers are not summed, since they may use the same memory in turn.
    """
    for cluster, facts in findings.compiled.clusters.items():
        if memory := facts.memory:
            peak = f"its peak of {memory.peak_bytes:,}"
            if memory.parts and (total := sum(memory.parts)) != memory.peak_bytes:
                yield f"the parts of {cluster_title(cluster)} add up to {total:,} bytes, not to {peak}"
            for size, _, holder in memory.buffers:
                if size > memory.peak_bytes:
                    yield f"{holder} in {cluster_title(cluster)} has {size:,} bytes, more than {peak}"
