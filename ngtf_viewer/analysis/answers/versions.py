"""Says what tells apart the graphs of a function that was compiled several times."""

from collections.abc import Sequence

from ngtf_viewer.analysis.answers.cause_words import clauses
from ngtf_viewer.analysis.answers.recompiles import causes_of
from ngtf_viewer.model import Cause, CauseKind, Compilation, CompiledGraph

_MOST_CLAUSES = 2


def version_notes(graphs: Sequence[CompiledGraph]) -> dict[str, str]:
    """Return a clause by graph id, such as "the shape of x was 2×7"."""
    functions: dict[tuple[str | None, str], list[Compilation]] = {}
    for graph in graphs:
        for facts in graph.clusters.values():
            if facts.function and facts.compilations:
                own = functions.setdefault((graph.process, facts.function), [])
                own += [each._replace(graph=graph.id) for each in facts.compilations]
        functions |= {(graph.process, name): list(own) for name, own in graph.compilations.items()}
    notes: dict[str, str] = {}
    for own in (own for own in functions.values() if len({each.graph for each in own}) > 1):
        for position, each in enumerate(own):
            if each.graph is not None and each.graph not in notes:
                notes[each.graph] = _note(own, position)
    return notes


def _note(compilations: Sequence[Compilation], position: int) -> str:
    """Describe what sets the compilation at `position` apart.

    The first has no causes, so it is described by the earlier values in the second's.
    """
    causes = causes_of(compilations, max(position, 1))
    if position:
        own = [each._replace(values=each.values[-1:]) for each in causes if _says_something(each)]
    else:
        changes = (each for each in causes if each.values[1:] and each.kind is not CauseKind.NEW_FUNCTION)
        own = [each._replace(values=each.values[:1]) for each in changes]
    return "; ".join(clauses(own)[:_MOST_CLAUSES]) or f"compilation {position + 1} of {len(compilations)}"


def _says_something(cause: Cause) -> bool:
    return cause.kind is CauseKind.NEW_FUNCTION or bool(cause.values or cause.subject)
