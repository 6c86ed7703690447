"""What got worse since a stored report."""

from collections import Counter
from collections.abc import Callable, Iterator

from ngtf_viewer.analysis.answers.breaks import new_breaks
from ngtf_viewer.analysis.answers.report import GraphReport, Report
from ngtf_viewer.analysis.placement.verdict import Coverage
from ngtf_viewer.model import Fusion, KernelKind
from ngtf_viewer.model.baseline import Baseline, BaselineGraph
from ngtf_viewer.words import byte_size, change, duration, flop_count, plain, plural, some, tally


def regressions(report: Report, baseline: Baseline, max_slowdown: float | None) -> Iterator[str]:
    partners = _partners(baseline.graphs, report)
    if max_slowdown is not None and not any(each.time_us for each in baseline.graphs):
        yield f"--max-slowdown: {baseline.label} has no times; make it from a run with `capture --profile`"
    for place, old in enumerate(baseline.graphs):
        if new := partners.get(place):
            lead = f"graph {new.findings.compiled.title}"
            yield from (f"{lead}: {text}" for text in [*_worse(old, new), *_costlier(old, new, max_slowdown)])
        elif baseline.may_list_passes and not old.coverage:
            continue
        elif not any(_is_same_graph(old, each) for each in report.graphs):
            yield f"graph {old.name or old.id} of {baseline.label} ({old.purpose}) is not in this dump"
    graphs = [each.findings.compiled for each in report.graphs]
    functions = {name for each in graphs for name in (each.name, *each.compilations)}
    for each in report.recompiles if baseline.recompiles is not None else ():
        # Cluster ids change between runs, so clusters are compared in their graphs, and only functions here.
        before, now = (baseline.recompiles or {}).get(each.name, 1), len(each.compilations)
        if now > before and functions.intersection([each.name, each.name.rpartition(" in ")[0]]):
            yield f"{each.name} was compiled {now:,} times, up from {before:,}"
    for found in new_breaks(baseline.breaks, report.breaks) if baseline.breaks is not None else ():
        yield f"a new graph break at {found.where}: {found.place.reason}"


def describe_pairing(report: Report, baseline: Baseline) -> str:
    """Say which graphs are compared with which of the baseline's."""
    pairs = []
    for place, new in sorted(_partners(baseline.graphs, report).items()):
        old, compiled = baseline.graphs[place], new.findings.compiled
        before, now = old.name or f"graph {old.id}", compiled.name or f"graph {compiled.id}"
        pairs.append(now if now == before else f"{now} with its {before}")
    is_uncounted = all(each.flops is None for each in baseline.graphs)
    note = "; it has no arithmetic to compare" * (
        is_uncounted and report.working_graphs[0].findings.has_costs
    )
    return f"Compared with {baseline.label}: {some(pairs, 8) or 'no graph'}{note}"


def _is_same_graph(old: BaselineGraph, new: GraphReport) -> bool:
    """Return whether these are one graph. It can lack a partner because it now counts as setup."""
    compiled = new.findings.compiled
    if old.name:
        return old.name == compiled.name
    return old.id == compiled.id and old.nodes == len(compiled.final.graph.nodes)


def _partners(old: list[BaselineGraph], report: Report) -> dict[int, GraphReport]:
    """Pair graphs by name, then by purpose, and failing that the main ones. Ids change between runs."""
    found: dict[int, GraphReport] = {}
    new = report.working_graphs
    waiting, names = list(new), {each.findings.compiled.name for each in report.graphs} - {None}
    has_same_ids = {each.id for each in old} == {each.findings.compiled.id for each in new}
    tests: list[Callable[[BaselineGraph, GraphReport], object]] = [
        lambda a, b: (
            has_same_ids and a.id == b.findings.compiled.id and a.name and a.name == b.findings.compiled.name
        ),
        lambda a, b: a.name and a.name == b.findings.compiled.name,
        lambda a, b: a.purpose == plain(b.findings.purpose) and a.id == b.findings.compiled.id,
        lambda a, b: a.purpose == plain(b.findings.purpose),
        # The words for a purpose, and the choice of the main graph, can change between releases.
        lambda a, b: has_same_ids and a.id == b.findings.compiled.id,
        lambda a, b: a is old[0] and b is new[0],
        lambda a, b: a.id == b.findings.compiled.id,
    ]
    for fits in tests:
        for place, graph in enumerate(old):
            # A function that is in both runs is never paired with another.
            free = (
                each
                for each in waiting
                if graph.name not in names or graph.name == each.findings.compiled.name
            )
            partner = None if place in found else next((each for each in free if fits(graph, each)), None)
            if partner:
                found[place] = partner
                waiting = [each for each in waiting if each is not partner]
    return found


def _worse(old: BaselineGraph, new: GraphReport) -> Iterator[str]:
    if old.coverage and not new.coverage:
        yield "the dump does not show its coverage"
    elif old.coverage and new.coverage and new.coverage.percent < (before := Coverage(*old.coverage)).percent:
        yield f"coverage fell from {before} to {new.coverage}"
    # Clusters where there were none are a gain.
    if len(new.clusters) > old.clusters > 0:
        yield f"the number of clusters rose from {old.clusters:,} to {len(new.clusters):,}"
    if lost := _lost_fusions(old.fusions, new):
        names = some(new.findings.label_of(each.name) for each in lost)
        yield f"{plural(len(lost), 'fusion')} lost ({names})"
    elif undone := _undone_beforehand(Counter(old.ops), new):
        yield f"{plural(undone.total(), 'fusion')} lost ({tally(undone)})"
    yield from _less_quantised(old, new)
    counts = [cluster.facts.compilations for cluster in new.clusters]
    if old.compilations is not None and None not in counts:
        now = sum(len(each or ()) for each in counts)
        if now > max(old.compilations, len(new.clusters)):
            yield f"the number of compilations rose from {old.compilations:,} to {now:,}"
    if old.kernels:
        yield from _worse_kernels(old, new)


def _less_quantised(old: BaselineGraph, new: GraphReport) -> Iterator[str]:
    """Fewer quantised products among more float ones is a loss. A layer that was removed is none."""
    is_product = new.findings.graph.vocabulary.is_product_op
    before, now = old.quantised_products, new.findings.compiled.quantised_products
    totals = [sum(count for op, count in ops.items() if is_product(op)) for ops in (old.ops, new.ops)]
    if now < before and totals[1] - now > totals[0] - before:
        yield f"the quantised convolutions and products fell from {before:,} to {now:,}"


def _costlier(old: BaselineGraph, new: GraphReport, max_slowdown: float | None) -> Iterator[str]:
    flops, time = new.findings.work.flops, new.findings.time_us
    if old.flops is not None and flops is None and new.kernels:
        yield f"its arithmetic was {flop_count(old.flops)}, and is now unknown"
    elif old.flops is not None and flops and flops > old.flops:
        rise = f"from {flop_count(old.flops)} to {flop_count(flops)} ({change(old.flops, flops)})"
        yield f"arithmetic rose {rise}"
    if max_slowdown is None or not old.time_us:
        return
    if not time:
        yield "--max-slowdown: the dump has no times; run it with `capture --profile`"
    elif not time <= old.time_us * (1 + max_slowdown / 100):
        rise = f"from {duration(old.time_us)} to {duration(time)} ({change(old.time_us, time)})"
        yield f"the time of a run rose {rise}, over --max-slowdown {max_slowdown:g}"


def _worse_kernels(old: BaselineGraph, new: GraphReport) -> Iterator[str]:
    # A graph shows its copies even where it does not show its other kernels.
    if new.kernels is None and any(each.kind is not KernelKind.COPY for each in old.kernels):
        yield "the dump does not show its kernels"
        return
    now = [each for each in new.findings.kernels if each.kind]
    if len(now) > len(old.kernels):
        yield f"the number of kernels rose from {len(old.kernels):,} to {len(now):,}"
    copies = [sum(each.kind is KernelKind.COPY for each in run) for run in (old.kernels, now)]
    if copies[1] > copies[0]:
        yield f"the number of copies rose from {copies[0]:,} to {copies[1]:,}"
    called, still_called = (
        {name for each in run if each.kind is KernelKind.LIBRARY for name in each.written_origins}
        for run in (old.kernels, now)
    )
    if lost := sorted((called - still_called) & {name for each in now for name in each.written_origins}):
        names = some(map(new.findings.label_of, lost))
        yield f"{plural(len(lost), 'op')} no longer in a library call ({names})"
    memory = new.kernels.memory if new.kernels else None
    if old.peak_bytes and memory is None:
        yield "the dump does not show its memory"
    elif old.peak_bytes and memory and memory.peak_bytes > old.peak_bytes:
        rise = byte_size(memory.peak_bytes - old.peak_bytes)
        yield f"peak memory rose by {rise}, to {byte_size(memory.peak_bytes)}"


def _lost_fusions(old: list[Fusion], new: GraphReport) -> list[Fusion]:
    """Return the fusions whose ops still run, but no longer together. A layer that was removed is no loss."""
    findings = new.findings
    fused = {fusion.name: fusion for fusion in findings.fusions}
    targets = {op.node.name: {node.name for node in op.targets} for op in findings.ops}
    ops = {op.node.name: op.node.op for op in findings.ops}

    def op_types(fusion: Fusion) -> list[str]:
        return sorted(ops[name] for name in fusion.absorbed if name in ops)

    def is_lost(fusion: Fusion) -> bool:
        present = [targets[name] for name in fusion.absorbed if name in targets]
        # A compiler that numbers its ops anew in each pass may have given the members other names.
        if (namesake := fused.get(fusion.name)) and op_types(namesake) == op_types(fusion) != []:
            return False
        if len(present) > 1:
            return not set.intersection(*present)
        # Without traced members, all there is to go by is the fused node's name.
        node = findings.graph.nodes.get(fusion.name)
        return not fusion.absorbed and node is not None and node.op != fusion.op and node.name not in fused

    return list(filter(is_lost, old))


def _undone_beforehand(old: Counter[str], new: GraphReport) -> Counter[str]:
    """Return the fused ops that a model optimised before the run no longer has, by type.

    Their members are in no dump. Fewer of them among more ops is a loss; a removed layer leaves fewer ops.
    """
    is_fused = new.findings.graph.vocabulary.is_fused_op
    fewer = Counter({op: count for op, count in (old - new.ops).items() if is_fused(op)})
    # Each adds at least one op when it comes apart, and none when a larger fusion takes it in.
    return fewer if new.ops.total() - old.total() >= fewer.total() else Counter()
