"""How the time, arithmetic, memory and compile time of two runs differ."""

from typing import NamedTuple

from ngtf_viewer.analysis.provenance.chain import Chain


class RunCosts(NamedTuple):
    """The costs of one run of a graph. None means unknown."""

    time_us: float | None = None
    flops: int | None = None
    peak_bytes: int | None = None
    # Of all the compilations of its function or its clusters.
    compile_ms: float | None = None


class LayerMove(NamedTuple):
    name: str
    before: RunCosts
    after: RunCosts


class CostDiff(NamedTuple):
    before: RunCosts
    after: RunCosts
    # Those whose time or arithmetic differs, with the largest difference first.
    layers: list[LayerMove]
    # The earlier run and the later one.
    runs: tuple[Chain, Chain]

    @property
    def has_changes(self) -> bool:
        """Whether the FLOPs differ. Times always differ a little, so they do not count."""
        return len({self.before.flops, self.after.flops} - {None}) > 1


def diff_costs(before: Chain, after: Chain) -> CostDiff | None:
    """Return None unless both runs show one of the figures."""
    old, new = _run_costs(before), _run_costs(after)
    if not any(None not in pair for pair in zip(old, new, strict=True)):
        return None
    ours, theirs = _layer_costs(before), _layer_costs(after)
    # A layer that one run lacks costs nothing there.
    absent = [RunCosts(run.time_us and 0, run.flops and 0) for run in (old, new)]
    moves = [LayerMove(e, ours.get(e, absent[0]), theirs.get(e, absent[1])) for e in {**ours, **theirs}]
    moved = sorted(((_distance(each), each) for each in moves), key=lambda pair: pair[0], reverse=True)
    return CostDiff(old, new, [each for distance, each in moved if any(distance)], (before, after))


def _distance(move: LayerMove) -> list[float]:
    pairs = zip(move.before[:2], move.after[:2], strict=True)
    return [0 if old is None or new is None else abs(new - old) for old, new in pairs]


def _run_costs(chain: Chain) -> RunCosts:
    compiled = chain.compiled
    namesakes = [each for each in chain.dump.graphs if each.whole_function and each.name == compiled.name]
    clusters = [facts for each in namesakes or [compiled] for facts in each.clusters.values()]
    times = [facts.compile_ms for facts in clusters if facts.compile_ms is not None]
    peaks = [facts.memory.peak_bytes for facts in compiled.clusters.values() if facts.memory]
    versions = (e for e in chain.dump.graphs if (e.name, e.process) == (compiled.name, compiled.process))
    compile_ms = sum(each.compile_ms or 0 for each in versions) or sum(times) or None
    return RunCosts(chain.time_us or None, chain.work.flops, max(peaks, default=None), compile_ms)


def _layer_costs(chain: Chain) -> dict[str, RunCosts]:
    if not chain.time_us and not chain.has_costs:
        return {}
    return {each.name: RunCosts(each.time_us, each.work.flops) for each in chain.layers}
