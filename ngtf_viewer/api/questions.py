"""The answers of `report`, `why` and `compare`, each as lines and as JSON."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ngtf_viewer.analysis.answers.gates import Gates, failed_gates
from ngtf_viewer.analysis.answers.regressions import describe_pairing
from ngtf_viewer.analysis.answers.report import make_report
from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.exporters.json.compare import compare_json
from ngtf_viewer.exporters.json.report import report_json
from ngtf_viewer.exporters.text.fitting import fitted
from ngtf_viewer.exporters.text.lines import Block, Line, row, terminal_lines
from ngtf_viewer.exporters.text.report import report_blocks
from ngtf_viewer.files.source import open_source
from ngtf_viewer.loaders.baseline import read_baseline
from ngtf_viewer.words import some

if TYPE_CHECKING:
    from ngtf_viewer.analysis.tensors.compare import Comparison

_MOST_LINES = 40


class Answer(NamedTuple):
    """A command's result, rendered on demand.

    `blocks` takes whether to be brief. `faults` are failed gates.
    """

    blocks: Callable[[bool], Sequence[Block]]
    json: Callable[[], Mapping[str, object]]
    faults: tuple[str, ...] = ()
    differs: bool = False

    def lines(self, brief: bool) -> list[Line]:
        return list(terminal_lines(self.blocks(brief), brief))


def gates(
    min_coverage: float | None,
    max_clusters: int | None,
    required: tuple[str, ...],
    baseline: str | None,
    max_slowdown: float | None,
    expected: tuple[tuple[str, int], ...],
    max_breaks: int | None,
) -> Gates:
    return Gates(
        min_coverage,
        max_clusters,
        required,
        None if baseline is None else read_baseline(open_source(baseline)),
        max_slowdown,
        expected,
        max_breaks,
    )


def report(
    loaded: LoadedDump,
    graph: str | None,
    gates: Gates | None = None,
    by_layer: bool = False,
) -> Answer:
    found = make_report(loaded.all_findings(graph), loaded.all_findings())
    faults = tuple(failed_gates(found, gates)) if gates else ()
    pairing = [row("heading", describe_pairing(found, gates.baseline))] if gates and gates.baseline else []

    def blocks(brief: bool) -> list[Block]:
        whole = [*report_blocks(found, brief, by_layer), *pairing]
        return fitted(whole, _MOST_LINES) if brief and not by_layer else whole

    return Answer(blocks, lambda: report_json(found), faults)


def why(loaded: LoadedDump, query: str, graph: str | None) -> Answer:
    from ngtf_viewer.analysis.answers.why import find_stories
    from ngtf_viewer.exporters.json.why import why_json
    from ngtf_viewer.exporters.text.stories import why_blocks

    graphs = loaded.all_findings(graph)
    stories = find_stories(graphs, query, loaded.dump.label)
    return Answer(
        lambda brief: why_blocks(stories, len(graphs) > 1, brief),
        lambda: why_json(stories),
    )


def tensors(found: "Comparison", require_all: bool = False) -> Answer:
    from ngtf_viewer.exporters.text.compare import compare_blocks

    differs = found.first_divergence is not None
    lone = [name for names in found.unpaired for name in names]
    faults = (f"--require-all: only one run has {some(lone)}",) if require_all and lone else ()
    return Answer(lambda brief: compare_blocks(found, brief), lambda: compare_json(found), faults, differs)
