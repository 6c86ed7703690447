"""Options that several commands share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ngtf_viewer.cli import completion
from ngtf_viewer.cli.console import Session

if TYPE_CHECKING:
    from ngtf_viewer.api.inputs import LoadedDump

Command = TypeVar("Command", bound=Callable[..., Any])

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, with nothing left out.")
everything = click.option("--all", "everything", is_flag=True, help="Do not shorten long lists.")
any_graph = click.option(
    "--graph",
    metavar="ID|NAME",
    help="Use only this graph, by its id or its function's name.  [default: all]",
)


def pass_name(help: str) -> Callable[[Command], Command]:
    return click.option("--pass", "pass_name", metavar="NAME", help=help)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


# A command passes these on to `open_dump` as they come.
loading = together(
    click.option(
        "--original",
        type=completion.PATH,
        metavar="FILE",
        help="Your own graph, from before the compiler saw it.",
    ),
    click.option(
        "-c",
        "--cluster",
        "node_map",
        type=completion.PATH,
        metavar="MAP",
        help="Take clusters from a node map (pickle or JSON).",
    ),
    click.option(
        "--signature",
        metavar="NAME",
        help="The signature of a SavedModel to use.  [default: serving_default]",
    ),
    click.option("--cluster-attr", metavar="NAME", help="Take clusters from this node attribute."),
)


def open_dump(session: Session, path: str, **loading: str | None) -> "LoadedDump":
    from ngtf_viewer.api import inputs

    loaded = inputs.open_dump(path, **loading)
    session.watch(loaded.dump.warnings)
    session.keep(loaded)
    return loaded
