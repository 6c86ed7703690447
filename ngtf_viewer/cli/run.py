"""The command that makes a dump."""

from pathlib import Path

import click

from ngtf_viewer.cli import completion, options
from ngtf_viewer.cli.console import CONTEXT, session
from ngtf_viewer.errors import NgtfViewerError


@click.command(context_settings={**CONTEXT, "allow_interspersed_args": False})
@click.argument("command", type=completion.PATH, nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--producer",
    default="auto",
    shell_complete=completion.producer_names,
    show_default=True,
    metavar="NAME",
    help="auto dumps whichever compiler runs. ngraph and openvino dump only that one. "
    "xla also turns on auto-clustering, and mindspore fusion.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False, path_type=Path),
    metavar="DIR",
    help="The dump folder.  [default: a new dump_N]",
)
@click.option(
    "--disable", is_flag=True, help="Switch the bridge or auto-clustering off, for a reference run."
)
@click.option("--quiet", is_flag=True, help="Keep all of the compiler's debug lines in the log only.")
@click.option("--profile", is_flag=True, help="Record a profile too, for the time of each kernel.")
@click.option(
    "--tensors", is_flag=True, help="Record each layer's output in the first inference call, for `compare`."
)
@click.option("--no-hook", is_flag=True, help="Do not put the start-up hook on the command's PYTHONPATH.")
def capture(
    command: tuple[str, ...],
    producer: str,
    output: Path | None,
    disable: bool,
    quiet: bool,
    no_hook: bool,
    **recordings: bool,
) -> None:
    """Run a command with the dump switches on, and report on its dump.

    The command runs in the current folder, and this exits as it did. The report goes to stderr.

    \b
    Examples:
      ngtf-viewer capture -o dump -- python train.py
      ngtf-viewer capture --profile -- python train.py --steps 2
      ngtf-viewer capture --tensors -o good -- python predict.py
      ngtf-viewer capture --producer xla -- python train.py
    """
    with session(spinner=False, to_stderr=True) as out:
        from ngtf_viewer.api import questions
        from ngtf_viewer.capture import outcome, run, signals

        wanted = tuple(name for name, is_on in recordings.items() if is_on)
        request = run.Request(command, producer, disable, quiet, not no_hook, wanted)
        result = run.capture(request, output, out.warn)
    with session(to_stderr=True) as out:
        try:
            out.answer(questions.report(options.open_dump(out, str(result.folder)), None), as_json=False)
        except NgtfViewerError as error:
            out.warn(outcome.why_no_report(request, result, error))
            out.watch([f"the dump is incomplete: {gap}" for gap in result.record.gaps])
        out.watch(list(result.record.warnings))
        out.tell("")
        out.tell(f"The dump and the log are in {result.folder}")
        out.status = 0
    if result.output_error and not result.status:
        raise NgtfViewerError(f"the command's output cannot be written: {result.output_error}")
    if result.status < 0:
        signals.end_by_signal(-result.status)
    raise SystemExit(result.record.exit_status)
