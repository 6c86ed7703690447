"""The one place that decides what a dump allows us to say about acceleration.

Assigned is not ran: a cluster that is known to have fallen back, or to have failed, does not count, and one
that may have is only "clustered". Absence is not evidence: a graph that the dump does not show whole has no
coverage, and a dump with a gap passes no gate.
"""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

from ngtf_viewer.model import ClusterFacts, CompiledGraph, DumpContents, Evidence, Graph, Ran, Role
from ngtf_viewer.words import some


class Standing(str, Enum):
    """A cluster's status, as far as the dump proves it."""

    ACCELERATED = "accelerated"
    CLUSTERED = "clustered"  # Assigned, but the dump does not show that it ran.
    FELL_BACK = "fell_back"
    FAILED = "failed"


class Outcome(str, Enum):
    """The verdict on a graph or the whole run, as far as the dump proves it."""

    FAILED = "failed"
    INCOMPLETE = "incomplete"
    DISABLED = "disabled"
    UNKNOWN = "unknown"
    NOT_ACCELERATED = "not_accelerated"
    PARTLY_CLUSTERED = "partly_clustered"
    FULLY_CLUSTERED = "fully_clustered"
    PARTLY_ACCELERATED = "partly_accelerated"
    FULLY_ACCELERATED = "fully_accelerated"
    NO_COMPUTE = "no_compute"
    NO_CLUSTERING = "no_clustering"  # The producer only rewrites or fuses, so nothing is left on a host.


class Coverage(NamedTuple):
    """Numbers of compute ops. Those in clusters that fell back or failed are `lost`, not `accelerated`."""

    accelerated: int
    total: int
    lost: int = 0

    @property
    def percent(self) -> float:
        return 100 * self.accelerated / self.total if self.total else 100.0

    def __str__(self) -> str:
        return f"{self.percent:.1f}% ({self.accelerated:,} of {self.total:,} compute ops)"


class Verdict(NamedTuple):
    outcome: Outcome
    # None where the compiler makes no clusters, or the dump does not show what is in them.
    coverage: Coverage | None
    standings: dict[str, Standing]

    def counts(self, cluster: str | None) -> bool:
        """Return whether an op in this cluster, or on the host for None, counts towards coverage."""
        return self.standings.get(cluster or "") in (Standing.ACCELERATED, Standing.CLUSTERED)

    def clusters_that_are(self, standing: Standing) -> list[str]:
        return [cluster for cluster, each in self.standings.items() if each is standing]


def run_outcome(dump: DumpContents) -> Outcome | None:
    """Return what is wrong with the run as a whole, which comes before anything about its graphs."""
    if dump.failure:
        return Outcome.FAILED
    if dump.gaps:
        return Outcome.INCOMPLETE
    return Outcome.DISABLED if dump.disabled else None


def graph_verdict(
    dump: DumpContents, compiled: CompiledGraph, graph: Graph, clusters: Iterable[str]
) -> Verdict:
    if not compiled.makes_clusters:
        return Verdict(Outcome.NO_CLUSTERING, None, {})
    standings = {id: _standing(dump, id, compiled.clusters.get(id, ClusterFacts())) for id in clusters}
    verdict = Verdict(Outcome.UNKNOWN, None, standings)
    if not (compiled.settled or dump.disabled) or any(node.encapsulates for node in graph):
        return verdict
    if compiled.has_eager_code:
        return verdict._replace(outcome=_beside_eager_code(standings))
    places = [node.cluster for node in graph if node.role is Role.COMPUTE]
    clustered = [cluster for cluster in places if cluster is not None]
    accelerated = sum(map(verdict.counts, clustered))
    coverage = Coverage(accelerated, len(places), len(clustered) - accelerated)
    # A cluster in a branch that was not taken leaves no doubt about the others.
    reached = {id for id in set(clustered) if compiled.clusters.get(id, ClusterFacts()).ran is not Ran.NO}
    is_shown = all(standings[id] is not Standing.CLUSTERED for id in reached or set(clustered))
    return Verdict(_outcome(coverage, is_shown), coverage, standings)


def _beside_eager_code(standings: dict[str, Standing]) -> Outcome:
    if Standing.ACCELERATED in standings.values():
        return Outcome.PARTLY_ACCELERATED
    return Outcome.PARTLY_CLUSTERED if Standing.CLUSTERED in standings.values() else Outcome.NOT_ACCELERATED


def _standing(dump: DumpContents, cluster: str, facts: ClusterFacts) -> Standing:
    if dump.failure and dump.failure.cluster == cluster:
        return Standing.FAILED
    if facts.fallback or facts.ran is Ran.PARTLY:
        return Standing.FELL_BACK
    # A compiler that cannot fall back runs a cluster or fails, so a log that ends well is evidence enough.
    has_ended_well = dump.has_log and not dump.failure and not dump.gaps
    # A function that is compiled whole has nowhere else to run.
    is_whole = facts.function is not None and facts.kernel_evidence is Evidence.FULL
    is_implied = has_ended_well and not dump.can_fall_back and facts.ran is not Ran.NO
    if facts.ran is Ran.YES or is_whole or is_implied:
        return Standing.ACCELERATED
    return Standing.CLUSTERED


def _outcome(coverage: Coverage, is_shown_to_run: bool) -> Outcome:
    if not coverage.total:
        return Outcome.NO_COMPUTE
    if not coverage.accelerated:
        return Outcome.NOT_ACCELERATED
    if coverage.accelerated == coverage.total:
        return Outcome.FULLY_ACCELERATED if is_shown_to_run else Outcome.FULLY_CLUSTERED
    return Outcome.PARTLY_ACCELERATED if is_shown_to_run else Outcome.PARTLY_CLUSTERED


def reasons_to_fail_any_gate(dump: DumpContents) -> list[str]:
    """Return the problems that fail every gate, such as a failed run or an incomplete dump."""
    reasons = [*map(str, dump.not_loaded), *["the run failed"] * bool(dump.failure)]
    reasons += [f"the dump is incomplete: {gap}" for gap in dump.gaps]
    reasons += dump.given_up
    if dump.disabled:
        reasons.append(f"the {dump.noun} was disabled")
    functions = (facts for compiled in dump.graphs for facts in compiled.clusters.values() if facts.function)
    if not reasons and (unproven := [str(facts.function) for facts in functions if not facts.compilations]):
        reasons.append(f"the dump does not show that {some(unproven)} was compiled to the end")
    if dump.makes_clusters and dump.can_fall_back and dump.has_log is False:
        reasons.append("the dump has no log, so it does not show whether its clusters fell back to the host")
    return reasons
