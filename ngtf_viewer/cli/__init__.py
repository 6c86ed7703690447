"""The `ngtf-viewer` command. Commands import their work only when they run, so that --help is instant."""

import click

from ngtf_viewer import __version__
from ngtf_viewer.cli import ask, run, write
from ngtf_viewer.cli.console import CONTEXT, Group


@click.group(cls=Group, context_settings=CONTEXT)
@click.version_option(__version__, prog_name="ngtf-viewer")
def main() -> None:
    """See which layers a graph compiler took, why not the rest, and what each pass changed.

    PATH is a dump folder, an archive of one, or a single graph file; - is standard input.

    \b
    Examples:
      ngtf-viewer capture -o dump -- python train.py
      ngtf-viewer report dump
      ngtf-viewer view dump
    """


for _command in (
    ask.report,
    ask.why,
    ask.diff,
    ask.compare,
    write.view,
    write.export,
    write.node_map,
    write.sanitize,
    run.capture,
):
    main.add_command(_command)
