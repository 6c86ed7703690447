"""Gathers what the page shows, and opens it."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from ngtf_viewer.analysis.answers.report import make_report
from ngtf_viewer.analysis.answers.search import find_names
from ngtf_viewer.analysis.findings import Findings
from ngtf_viewer.analysis.provenance.diff import Diff
from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.api.kernel_focus import with_pass_of_kernel
from ngtf_viewer.api.naming import dump_name, file_stem
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.export_options import ExportOptions
from ngtf_viewer.exporters.page.bundle import page_html
from ngtf_viewer.exporters.page.content import PageContent, without_path
from ngtf_viewer.exporters.page.diff_content import diff_content
from ngtf_viewer.files.source import open_source
from ngtf_viewer.tolerances import ATOL, RTOL

_MAX_SETUP_NODES = 5_000


def page(loaded: LoadedDump, options: ExportOptions) -> bytes:
    all_findings, start = loaded.all_findings(options.graph), {}
    options, wanted = with_pass_of_kernel(loaded, options), None
    if options.pass_name or options.focus:
        scene = loaded.scene(options.graph, options.pass_name)
        start = {"pass": options.pass_name} if options.pass_name else {}
        if scene.is_module:
            graph, name = (
                loaded.findings_with_pass(options.graph, options.pass_name).compiled,
                options.pass_name,
            )
            wanted = graph.find_pass(str(name))
            start = {
                "graph": graph.id,
                "pass": next(n for n, (_, p) in graph.module_passes().items() if p is wanted),
            }
        if options.focus:
            names = scene.graph.nodes | loaded.findings(options.graph).graph.nodes
            start |= {
                "node": find_names(options.focus, names, loaded.dump.label, scene.unneeded)[0],
                "focus": str(options.radius),
            }
            # A kernel is shown open, which tells more than its neighbourhood.
            if (node := scene.graph.nodes.get(start["node"])) and node.body:
                del start["focus"]
    comparison = None
    if options.runs:
        # This imports NumPy, which other pages do without.
        from ngtf_viewer.api import comparing

        comparison = comparing.comparison(list(options.runs), loaded, options.graph, RTOL, ATOL)
        loaded.dump.warnings += comparison.warnings
    shown, omissions = (all_findings, []) if options.pass_name else _without_large_setup(all_findings)
    content = PageContent(make_report(shown), comparison, wanted, start.get("node"), omissions)
    return page_html(content.manifest(dump_name(loaded.dump.label), start), content.chunks)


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
    return page_html(*diff_content(diff, title, sides, list(dict.fromkeys(warnings))))


def default_output(path: str, *choices: str | None) -> str:
    """In the working directory, unless that would change the dump's own folder."""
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
