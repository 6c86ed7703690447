"""Finds what was compiled more than once, and why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ngtf_viewer import limits
from ngtf_viewer.analysis.answers.cause_words import clauses, remedy_for
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.model import Cause, CauseKind, Compilation, Shape, TensorSpec, cluster_title, input_causes


class Variation(NamedTuple):
    """The sizes that one dimension of an input had. If its type or rank varied, `dimension` is None."""

    input: int
    name: str
    dimension: int | None
    values: list[int | str]


class Recompile(NamedTuple):
    # A function's name, or a cluster's title.
    name: str
    graph: str
    cluster: str
    compilations: list[Compilation]
    calls: int
    varied: list[Variation]
    # Each with all its values. Known causes come first, and of those the commonest.
    causes: Sequence[Cause] = ()

    @property
    def gave_up(self) -> bool:
        return any(each.is_last_allowed for each in self.compilations)

    @property
    def source(self) -> str | None:
        """The user's line that caused the most recompiles."""
        lines = Counter(each.source for each in self.compilations[1:] if each.source)
        return max(lines, key=lines.__getitem__, default=None)

    @property
    def cause_text(self) -> str | None:
        """The main cause as a clause, or None if it is unknown."""
        return clauses(self.causes)[0] if self.remedy else None

    @property
    def remedy(self) -> str | None:
        """What to do about the main cause, or None if it is unknown."""
        return remedy_for(self.causes[0]) if self.causes else None

    @property
    def time_ms(self) -> float | None:
        """The time of all compilations together, if each one's is known."""
        times = [each.time_ms for each in self.compilations]
        return None if None in times else sum(filter(None, times))

    @property
    def lost_ms(self) -> float | None:
        """The time of all compilations but the first."""
        return self.time_ms and self.time_ms - (self.compilations[0].time_ms or 0)


def find_recompiles(graphs: Sequence[Findings]) -> list[Recompile]:
    """Return what was compiled more than once, the costliest first. Each process is counted apart."""
    by_process: dict[str | None, list[Findings]] = {}
    for findings in graphs:
        by_process.setdefault(findings.compiled.process, []).append(findings)
    found = [(each, process) for process, own in by_process.items() for each in _of_one_process(own)]
    counts = Counter(each.name for each, _ in found)
    named = [e._replace(name=f"{e.name} in {process}") if counts[e.name] > 1 else e for e, process in found]
    return sorted(named, key=lambda each: (-(each.time_ms or 0), -len(each.compilations)))


def recompiles_of(chosen: Sequence[Findings], graphs: Sequence[Findings]) -> list[Recompile]:
    """Return the recompiles of some of a dump's graphs. One counts in each version of its function."""
    functions = {e.compiled.id: (e.compiled.process, e.compiled.name or e.compiled.id) for e in graphs}
    versions = {functions[each.compiled.id]: each.compiled for each in reversed(chosen)}
    ids, found = {each.compiled.id for each in chosen}, []
    for each in find_recompiles(graphs):
        if each.graph in ids:
            found.append(each)
        elif version := versions.get(functions[each.graph]):
            found.append(each._replace(graph=version.id, cluster=next(iter(version.clusters), "")))
    return found


def _of_one_process(graphs: Sequence[Findings]) -> list[Recompile]:
    """Return one process's recompiles.

    A function's compilations count together, whichever graphs they are in.
    """
    found: dict[str, Recompile] = {}
    for findings in graphs:
        for cluster, facts in findings.compiled.clusters.items():
            if facts.compilations and not (facts.function and findings.is_setup):
                name = facts.function or cluster_title(cluster)
                first = found.get(name) or Recompile(name, findings.compiled.id, cluster, [], 0, [])
                found[name] = first._replace(
                    compilations=first.compilations + facts.compilations, calls=first.calls + facts.calls
                )
    repeated = [each for each in found.values() if len(each.compilations) > 1]
    for compiled in (each.compiled for each in graphs):
        cluster = next(iter(compiled.clusters), "")
        repeated += [
            Recompile(name, compiled.id, cluster, own, 0, []) for name, own in compiled.compilations.items()
        ]
    return [
        each._replace(varied=list(_variations(each.compilations)), causes=_causes(each.compilations))
        for each in repeated
    ]


def _causes(compilations: Sequence[Compilation]) -> list[Cause]:
    """Join the causes of all compilations that name the same thing."""
    values: dict[Cause, dict[str | Shape, None]] = {}
    counts: Counter[Cause] = Counter()
    for position in range(1, len(compilations)):
        for cause in causes_of(compilations, position) or [Cause(CauseKind.UNKNOWN)]:
            key = cause._replace(values=())
            values.setdefault(key, {}).update(dict.fromkeys(cause.values))
            counts[key] += 1

    def rank(cause: Cause) -> tuple[bool, int, bool]:
        # A new function or a static value often sets the shapes, and so comes before them.
        is_root = cause.kind in (CauseKind.NEW_FUNCTION, CauseKind.STATIC_ARGUMENT)
        return cause.kind is CauseKind.UNKNOWN, -counts[cause], not is_root

    return [each._replace(values=tuple(values[each])) for each in sorted(values, key=rank)]


def causes_of(compilations: Sequence[Compilation], position: int) -> tuple[Cause, ...]:
    """Return the causes of one compilation: those that the loader gives, or else how its inputs differ."""
    later = compilations[position]
    if later.causes is not None:
        return later.causes
    return _from_inputs(compilations[max(0, position - limits.MAX_COMPARED_COMPILATIONS) : position], later)


def _from_inputs(earlier: Sequence[Compilation], later: Compilation) -> tuple[Cause, ...]:
    """Return how the inputs differ from the most similar earlier ones."""
    if any(each.inputs == later.inputs for each in reversed(earlier)):
        return ()
    comparable = (each.inputs for each in earlier if len(each.inputs) == len(later.inputs))
    differences = [tuple(input_causes(each, later.inputs)) for each in comparable]
    return min(differences, key=len) if differences else ()


def _variations(compilations: Sequence[Compilation]) -> Iterator[Variation]:
    signatures = [each.inputs for each in compilations if each.inputs]
    if len({len(each) for each in signatures}) != 1:
        return  # Inputs cannot be paired by position.
    for position, specs in enumerate(zip(*signatures, strict=True)):
        yield from _variations_of_input(position, specs)


def _variations_of_input(position: int, specs: Sequence[TensorSpec]) -> Iterator[Variation]:
    shapes, name = [spec.shape.dims or () for spec in specs], specs[0].name
    if len({(spec.dtype, len(dims)) for spec, dims in zip(specs, shapes, strict=True)}) > 1:
        kinds = dict.fromkeys(f"{spec.dtype or ''} {spec.shape}".strip() for spec in specs)
        yield Variation(position, name, None, list(kinds))
        return
    for dimension, sizes in enumerate(zip(*shapes, strict=True)):
        if len(distinct := list(dict.fromkeys(sizes))) > 1:
            yield Variation(position, name, dimension, distinct)
