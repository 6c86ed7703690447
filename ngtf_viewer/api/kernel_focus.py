"""Lets --focus name a kernel without naming the pass that has it."""

from ngtf_viewer.api.inputs import LoadedDump
from ngtf_viewer.export_options import ExportOptions


def with_pass_of_kernel(loaded: LoadedDump, options: ExportOptions) -> ExportOptions:
    """If the focus is a kernel, choose the pass that has it."""
    if not options.focus or options.pass_name:
        return options
    main = loaded.findings(options.graph)
    if options.focus in main.graph.nodes or (main.original and options.focus in main.original.nodes):
        return options
    for findings in [main, *loaded.all_findings(options.graph)]:
        for name, (cluster, pass_) in findings.compiled.module_passes().items():
            facts = findings.compiled.clusters[cluster]
            if pass_ is facts.compiled and any(kernel.name == options.focus for kernel in facts.kernels):
                return options._replace(graph=findings.compiled.id, pass_name=name)
    return options
