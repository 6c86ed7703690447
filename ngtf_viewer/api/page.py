"""Gathers what the page shows, and opens it."""

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from ngtf_viewer.analysis.answers.report import make_report
from ngtf_viewer.analysis.answers.search import find_names
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.api.choice import Choice, choose
from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.api.naming import dump_name, file_stem
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.export_options import ExportOptions
from ngtf_viewer.exporters.page.bundle import page_html
from ngtf_viewer.exporters.page.chart_data import charts_data, diff_charts_data
from ngtf_viewer.exporters.page.chunks import store
from ngtf_viewer.exporters.page.content import PageContent, without_path
from ngtf_viewer.exporters.page.diff_content import diff_content
from ngtf_viewer.files.code_folder import CodeFolder
from ngtf_viewer.files.source import open_source
from ngtf_viewer.tolerances import ATOL, RTOL

_MAX_SETUP_NODES = 5_000


def page(loaded: LoadedDump, options: ExportOptions) -> bytes:
    folder = None if options.source is None else CodeFolder(options.source)
    all_findings = loaded.all_findings(options.graph)
    choice = choose(loaded, options.graph, options.pass_name, [options.focus] if options.focus else [])
    start = _start(choice, options)
    comparison = None
    if options.runs:
        # This imports NumPy, which other pages do without.
        from ngtf_viewer.api import comparing

        comparison = comparing.comparison(list(options.runs), loaded, options.graph, RTOL, ATOL)
        loaded.dump.warnings += comparison.warnings
    shown, omissions = (all_findings, []) if options.pass_name else _without_large_setup(all_findings)
    report = make_report(shown, loaded.all_findings())
    content = PageContent(report, comparison, choice.pass_, start.get("node"), omissions)
    charts = charts_data(shown, report.recompiles, partial(store, content.chunks), folder)
    manifest = content.manifest(dump_name(loaded.dump.label), start)
    return page_html(manifest | {"charts": charts}, content.chunks)


def _start(choice: Choice, options: ExportOptions) -> dict[str, str]:
    """Return the place at which the page opens. It finds a node's pass itself, unless that is a module's."""
    findings, start = choice.findings, {"pass": options.pass_name} if options.pass_name else {}
    for name, (_, pass_) in findings.compiled.module_passes().items():
        if pass_ is choice.pass_:
            start = {"graph": findings.compiled.id, "pass": name}
    if choice.pass_ and findings.opened.as_written(choice.pass_) and not choice.is_as_written:
        start = {}  # The node in focus is inside one of that pass's clusters.
    if options.focus:
        scene = choice.scene()
        names = scene.graph.nodes | findings.graph.nodes
        start["node"] = find_names(options.focus, names, findings.dump.label, scene.unneeded)[0]
        # A kernel is shown open, which tells more than its neighbourhood.
        if not names[start["node"]].body:
            start["focus"] = str(options.radius)
    return start


def _without_large_setup(graphs: list[Findings]) -> tuple[list[Findings], list[str]]:
    """Keep only the final pass of a large graph that sets up for others. Also return a note for each such.

    A model's initialisation is as large as its training step, and would double the time for the page.
    """
    shown, notes, has_work = [], [], not all(each.is_setup for each in graphs)
    for findings in graphs:
        compiled = findings.compiled
        is_large = len(findings.graph.nodes) > _MAX_SETUP_NODES and len(compiled.original_and_passes()) > 1
        if has_work and findings.is_setup and is_large:
            final = replace(compiled, passes=[compiled.final], original=None, waypoints=[])
            findings = Findings(findings.dump, final, findings.opened)
            notes.append(
                f"To stay small, this page has only the final pass of graph {compiled.id}, which sets up. "
                f"This shows all: ngtf-viewer view DUMP --graph {compiled.id}"
            )
        shown.append(findings)
    return shown, notes


def diff_page(diff: Diff, inputs: list[LoadedDump]) -> bytes:
    """Return the page of a diff. `inputs` are the earlier dump and the later one, which may be the same."""
    names = [dump_name(each.dump.label) for each in inputs]
    is_one_dump = inputs[0] is inputs[-1]
    before, after = (
        pass_ if is_one_dump or name == pass_ else f"{name}, {pass_}"
        for name, pass_ in zip(names, diff.pass_names, strict=True)
    )
    warnings = [
        without_path(warning, loaded.dump.label, name)
        for loaded, name in zip(inputs, names, strict=True)
        for warning in loaded.dump.warnings
    ]
    title = names[0] if is_one_dump else " → ".join(names)
    sides = f"before: {before}", f"after: {after}"
    manifest, chunks = diff_content(diff, title, sides, list(dict.fromkeys(warnings)))
    charts = diff_charts_data(*diff.costs.runs, partial(store, chunks)) if diff.costs else []
    return page_html(manifest | {"charts": charts}, chunks)


def default_output(path: str, *choices: str | None) -> str:
    """Return the page's path: in the working directory, or in its parent if that is the dump."""
    name = f"{file_stem(path, *choices)}.view.html"
    output = os.path.join("..", name) if os.path.isdir(path) and os.path.samefile(path, ".") else name
    if os.path.isfile(output) and b"ngtf-viewer</title>" not in open_source(output).head:
        raise NgtfViewerError(f"{output}: is not a page of this tool's, and would be lost; name an output")
    return output


def open_in_browser(output: str) -> bool:
    # Without a display, `webbrowser` would start a text browser, which cannot show the page.
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
        return False
    import webbrowser

    return webbrowser.open(Path(output).resolve().as_uri())
