"""Opens the runs that `compare` was given, pairs their sessions, and finds a graph for each pair."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.tensors.compare import Comparison, compare, joined, turned_round
from ngtf_viewer.analysis.tensors.locating import Locator, best_locator
from ngtf_viewer.analysis.tensors.outputs import last_rows
from ngtf_viewer.api.inputs import LoadedDump, Location
from ngtf_viewer.api.versions import Versions
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder, open_path
from ngtf_viewer.loaders import load_dump
from ngtf_viewer.loaders.mixed import producers_in
from ngtf_viewer.loaders.recordings import WHAT_IS_RECORDED, Recording, recordings_in
from ngtf_viewer.loaders.run_record import is_record, read_record
from ngtf_viewer.loaders.tensors import read_tensors, tensors_of
from ngtf_viewer.tolerances import ATOL, RTOL
from ngtf_viewer.words import plural, some


@dataclass
class _Run:
    label: str
    recordings: list[Recording]
    # The dump that the recordings lie in.
    folder: Folder | None = None

    @cached_property
    def loaded(self) -> LoadedDump | NgtfViewerError | None:
        """The dump's graphs, or the error that reading them gave."""
        try:
            return LoadedDump(load_dump(self.folder), []) if self.folder else None
        except NgtfViewerError as error:
            return error


def comparison(
    given: Sequence[Location | Mapping[str, Any]],
    on: LoadedDump | None,
    graph: str | None,
    rtol: float,
    atol: float,
) -> Comparison:
    runs = [_open(each, side) for side, each in zip("ab", given, strict=False)]
    if all(run.label.endswith(".npy") and len(run.recordings[0].tensors) == 1 for run in runs):
        # Two single arrays are meant for each other, whatever their names.
        first = runs[0].recordings[0].tensors[0]
        for run in runs:
            run.recordings[0].tensors[0] = first._replace(load=run.recordings[0].tensors[0].load)
    has_tolerance = (rtol, atol) != (RTOL, ATOL)
    pairs, _ = _paired([run.recordings for run in runs])
    models = filter(None, (_versions(runs, pair, has_tolerance) for pair in pairs))
    if {each.exact_side for each in models if each.differ_in_precision} == {1}:
        # The float run is the reference, whichever comes first.
        return turned_round(_compared(runs[::-1], on, graph, rtol, atol))
    return _compared(runs, on, graph, rtol, atol)


def _compared(
    runs: Sequence[_Run], on: LoadedDump | None, graph: str | None, rtol: float, atol: float
) -> Comparison:
    warnings = [f"{run.label}: {note}" for run in runs for note in _capture_notes(run)]
    side, loaded = (len(runs) - 1, on) if on else _own_graphs(runs, warnings)
    pairs, alone = _paired([run.recordings for run in runs])
    parts = {}
    for pair in pairs:
        versions = _versions(runs, pair, has_tolerance=(rtol, atol) != (RTOL, ATOL))
        named_by, graphs = side, loaded
        if versions and versions.differ_in_precision and not on:
            # The user knows the float model's names.
            named_by = versions.exact_side
            graphs = cast(LoadedDump, runs[named_by].loaded)
        locator, side_located = _locator(pair, named_by, graphs, graph)
        pairing = versions.pairing(side_located) if versions else None
        are_copies = [run.folder is not None for run in runs]
        part = compare([each.tensors for each in pair], locator, pairing, rtol, atol, are_copies)
        if versions and pairing:
            versions.complete(part, pairing)
        elif len(pair) > 1:
            part.outputs = last_rows(part)
        if not part.is_judged_by_outputs and len(pair) > 1:
            notes = (_rerun_warning(run, each) for run, each in zip(runs, pair, strict=True) if each.rerun)
            warnings += [note for note in notes if note not in warnings]
        parts[pair[side].session] = part
    found = joined(parts, show_sessions=any(len(run.recordings) > 1 for run in runs))
    for names, recordings in zip(found.unpaired, alone, strict=False):
        names += [f"{each.session}: {tensor.name}" for each in recordings for tensor in each.tensors]
    if not found.rows:
        examples = " and ".join(names[0] for names in found.unpaired)
        raise NgtfViewerError(
            f"{runs[0].label} and {runs[-1].label} have no tensor in common; their names are like {examples}"
        )
    lost = [row.name for part in parts.values() for row in part.rows if row.node not in part.locator.nodes]
    if loaded and lost:
        warn = on.dump.warn if on else warnings.append
        warn(f"{loaded.dump.label}: has no node for {plural(len(lost), 'tensor')} ({some(lost)})")
    found.warnings = warnings
    return found


def _open(given: Location | Mapping[str, Any], side: str) -> _Run:
    if isinstance(given, Mapping):
        label = f"the dict {side}"
        return _Run(label, [Recording("", None, tensors_of(given, label))])
    label, opened = os.fspath(given), open_path(given)
    if isinstance(opened, Folder) and not any(opened.matching(r"(?s).*\.npy", nested=True)):
        if recordings := recordings_in(opened):
            return _Run(label, recordings, opened)
        if any(map(is_record, opened.files)) or "xla" in producers_in(opened):
            advice = "; ".join(_capture_notes(_Run(label, [], opened)))
            if WHAT_IS_RECORDED not in advice:
                advice = "; ".join(filter(None, [advice, WHAT_IS_RECORDED]))
            raise NgtfViewerError(f"{label}: the dump holds no tensors; {advice}")
    return _Run(label, [Recording("", None, read_tensors(opened))])


def _capture_notes(run: _Run) -> Sequence[str]:
    """Return what `capture` could not record, or recorded only in part."""
    record = next(filter(is_record, run.folder.files), None) if run.folder else None
    return read_record(record)[0].warnings if record else ()


def _rerun_warning(run: _Run, recording: Recording) -> str:
    return (
        f"{run.label}: in {recording.session or 'the session'}, the output {recording.rerun[0].name} changes "
        "when every tensor is returned, so the inner tensors may not be those of the script's run; "
        "suspect a fusion"
    )


def _own_graphs(runs: Sequence[_Run], warnings: list[str]) -> tuple[int, LoadedDump | None]:
    """Return the last run whose dump has a graph, and that dump. A reference run often has none."""
    for side, run in reversed(list(enumerate(runs))):
        if isinstance(run.loaded, LoadedDump):
            return side, run.loaded
    warnings += [f"no graph gives the tensors' order: {run.loaded}" for run in runs if run.loaded][-1:]
    return len(runs) - 1, None


def _paired(runs: Sequence[list[Recording]]) -> tuple[list[tuple[Recording, ...]], list[list[Recording]]]:
    """Pair sessions by their model's name, and the others in order. Also return those left in each run."""
    if len(runs) == 1:
        return [(each,) for each in runs[0]], []
    left, right = list(runs[0]), list(runs[1])
    pairs: list[tuple[Recording, ...]] = []
    for by_name in (True, False):
        for one in list(left):
            fitting = [each for each in right if not by_name or (one.model and each.model == one.model)]
            if fitting:
                # A session that only one run has must not shift all later pairs.
                names = {tensor.name for tensor in one.tensors}
                other = max(fitting, key=lambda each: any(tensor.name in names for tensor in each.tensors))
                pairs.append((one, other))
                left, right = [e for e in left if e is not one], [e for e in right if e is not other]
    order = [id(each) for each in runs[0]]
    return sorted(pairs, key=lambda pair: order.index(id(pair[0]))), [left, right]


def _locator(
    pair: Sequence[Recording], side: int, loaded: LoadedDump | None, graph: str | None
) -> tuple[Locator, int]:
    """Return the graphs that have the tensors' nodes, and the run that they fit best, by default `side`."""
    if not loaded:
        return Locator([]), side
    findings = _of_session(loaded.all_findings(graph), pair[side].graph_id)
    locator = best_locator(findings, [tensor for each in pair for tensor in each.tensors])
    lost = [len(locator.lost(each.tensors)) for each in pair]
    return locator, min(range(len(pair)), key=lambda each: (lost[each], each != side))


def _versions(runs: Sequence[_Run], pair: Sequence[Recording], has_tolerance: bool) -> Versions | None:
    """Return the two models for pairing tensors by place, or None unless both graphs name their tensors."""
    findings = []
    for run, recording in zip(runs, pair, strict=True):
        if len(pair) < 2 or recording.graph_id is None or not isinstance(run.loaded, LoadedDump):
            return None
        findings.append(_of_session(run.loaded.all_findings(), recording.graph_id)[0])
    if not all(any(node.output_names for node in each.whole_graph) for each in findings):
        return None
    return Versions(findings, pair, has_tolerance)


def _of_session(all_findings: list[Findings], graph_id: str | None) -> list[Findings]:
    """Return the session's own graph, or all graphs if the dump does not say which that is."""
    return [each for each in all_findings if each.compiled.id == graph_id] or all_findings
