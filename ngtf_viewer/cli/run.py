"""The command that makes a dump."""

from pathlib import Path

import click

from ngtf_viewer.cli import options
from ngtf_viewer.cli.console import CONTEXT, session
from ngtf_viewer.errors import NgtfViewerError


@click.command(context_settings={**CONTEXT, "allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--producer",
    default="ngraph",
    show_default=True,
    metavar="NAME",
    help="ngraph, openvino, xla or mindspore.",
)
@click.option("-o", "--output", type=Path, metavar="DIR", help="The dump folder.  [default: a new dump_N]")
@click.option("--disable", is_flag=True, help="Switch the compiler off, for a reference run.")
@click.option("--quiet", is_flag=True, help="Keep the compiler's debug lines in the log only.")
def capture(command: tuple[str, ...], producer: str, output: Path | None, disable: bool, quiet: bool) -> None:
    """Run a command with the dump switches on, and report on its dump.

    The command runs in the current folder, and this exits with its status.

    \b
    Examples:
      ngtf-viewer capture -o dump -- python train.py
      ngtf-viewer capture --producer xla -- python train.py --steps 2
    """
    with session(spinner=False) as out:
        from ngtf_viewer.api import questions
        from ngtf_viewer.capture import run as capture

        folder, status = capture.capture(command, producer, output, disable, quiet, out.warn)
    with session() as out:
        try:
            out.answer(questions.report(options.open_dump(out, str(folder)), None), as_json=False)
        except NgtfViewerError as error:
            hint = "as expected with the compiler off" if disable else f"did the command use {producer}?"
            if status:
                hint = f"as the command exited with status {status}"
            out.warn(f"there is no dump to report on, {hint} ({str(error).partition(';')[0]})")
        out.tell("")
        out.tell(f"The dump and the log are in {folder}")
        out.status = status
