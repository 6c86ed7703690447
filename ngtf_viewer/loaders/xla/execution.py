"""Whether each cluster ran. XLA compiles lazily, and the host runs any call that is not compiled."""

from ngtf_viewer.loaders.xla.log import FunctionLog, XlaLog, function_name
from ngtf_viewer.model import ClusterFacts, DumpContents, Ran
from ngtf_viewer.words import plural, shorten, some

# Each new shape runs on the host once before it is compiled. Up to this share of calls, that is warm-up.
_WARM_UP_SHARE = 0.1
_HOW_TO_SEE = "to dump such functions (jit_compile=True), rerun with XLA_FLAGS=--xla_dump_to=DIR"


def add_execution(dump: DumpContents, log: XlaLog, shown: set[str]) -> None:
    """`shown` are the functions whose modules the dump has."""
    lists_calls = any(each.calls for each in log.functions.values())
    for compiled in dump.graphs:
        for cluster in dict.fromkeys(node.cluster for node in compiled.final.graph if node.cluster):
            if _never_compiled(cluster, log):
                calls = log.functions[cluster].calls
                facts = ClusterFacts(
                    ran=Ran.NO, fallback="could not be compiled", compilations=[], calls=calls
                )
                compiled.clusters[cluster] = facts
            elif cluster in log.functions:
                compiled.clusters[cluster] = _facts(cluster, log.functions[cluster])
            else:
                compiled.clusters[cluster] = ClusterFacts(ran=Ran.NO if lists_calls else Ran.UNKNOWN)
    clusters = {id: facts for compiled in dump.graphs for id, facts in compiled.clusters.items()}
    for error in log.unplaced_errors:
        if len(clusters) == 1:
            only = next(iter(clusters.values()))
            only.ran, only.fallback = Ran.NO, _after_error(error)
        else:
            dump.gaps.append(f"the log does not say which cluster {_after_error(error)}")
    _note_unseen_functions(dump, log, shown.union(clusters))


def _never_compiled(cluster: str, log: XlaLog) -> bool:
    """Return whether every call ended in a compile error, which the program may have caught."""
    found = log.functions.get(cluster)
    if (
        not found
        or found.compilations
        or found.host_calls
        or found.error
        or cluster in log.compiling.values()
    ):
        return False
    lists_compilations = not log.has_compiled or any(each.compilations for each in log.functions.values())
    return found.calls > 0 and lists_compilations


def _after_error(error: str) -> str:
    return f"fell back to the host, as it could not be compiled: {shorten(error, 160)}"


def _facts(cluster: str, log: FunctionLog) -> ClusterFacts:
    facts = ClusterFacts(fallback=_fallback(log), compilations=log.compilations, calls=log.calls)
    if log.compilations and log.is_given_up:
        facts.compilations = [*log.compilations[:-1], log.compilations[-1]._replace(is_last_allowed=True)]
    if log.compilations:
        facts.compile_ms = round(sum(each.time_ms or 0 for each in log.compilations))
    if function_name(cluster) != cluster:
        facts.function = function_name(cluster)
    if facts.fallback:
        never = not log.compilations and (log.error or log.host_calls == log.calls)
        facts.ran = Ran.NO if never else Ran.PARTLY
    elif log.calls and log.compilations:
        facts.ran = Ran.YES
    return facts


def _fallback(log: FunctionLog) -> str | None:
    if log.error:
        return _after_error(log.error)
    compiled, on_host = len(log.compilations), log.host_calls
    calls = f"{on_host:,} of {plural(log.calls, 'call')}" if log.calls else plural(on_host, "call")
    if log.is_given_up:
        text = f"was compiled {compiled:,} times, then given up on (megamorphic)"
        return text + (f"; it ran on the host in {calls}" if on_host else "")
    if not on_host or (compiled >= log.signatures and on_host <= _WARM_UP_SHARE * log.calls):
        return None
    if compiled < log.signatures:
        return f"ran on the host in {calls}: XLA compiled {plural(compiled, 'shape')} of {log.signatures:,}"
    return f"ran on the host in {calls}, while waiting to be compiled"


def _note_unseen_functions(dump: DumpContents, log: XlaLog, clusters: set[str]) -> None:
    """Report compiled functions that the dump does not show, such as those that bypass clustering."""
    unseen = [name for name, each in log.functions.items() if each.compilations and name not in clusters]
    names = dict.fromkeys(function_name(name) for name in unseen if not name.startswith("cluster_"))
    if not names and (clusters or not log.has_compiled or dump.gaps):
        return
    what = "a function" if len(names) < 2 else plural(len(names), "function")
    text = f"XLA compiled {what} that this dump does not show{f' ({some(names)})' if names else ''}"
    if any(cluster.startswith("cluster_") for cluster in clusters):
        dump.warn(f"{text}; {_HOW_TO_SEE}")
    else:
        dump.gaps.append(f"{text}; {_HOW_TO_SEE}")
