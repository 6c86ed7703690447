"""The command lines of the three classic scripts."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from ngtf_viewer.api.advice import fit_advice, fitting_errors
from ngtf_viewer.cli.console import CONTEXT, Command, Session, session
from ngtf_viewer.cli.write import tensorboard_hint
from ngtf_viewer.export_options import DETAILS
from ngtf_viewer.words import plural


@contextmanager
def _session() -> Iterator[tuple[Session, list[str]]]:
    """Yield a console session and a list for warnings. Messages advise only this script's options."""
    taken = {name for parameter in click.get_current_context().command.params for name in parameter.opts}
    warnings: list[str] = []
    with session() as out, fitting_errors(taken):
        yield out, warnings
        for message in warnings:
            out.warn(fit_advice(message, taken))


@click.command(cls=Command, context_settings=CONTEXT)
@click.argument("source", metavar="INPUT")
@click.argument("out_dir")
@click.option("-b", "--binary", is_flag=True, help="Has no effect: the format is told from the content.")
@click.option(
    "-v",
    "--visualize",
    type=click.Choice(["0", "1"]),
    default="1",
    show_default=True,
    help="1 writes a TensorBoard log, 0 a dot file.",
)
@click.option(
    "-c", "--cluster", "node_map", metavar="MAP", help="A node map from get_node_encapsulate_map.py."
)
@click.option("--detail", type=click.Choice(DETAILS), help="How much a dot file shows.  [default: nodes]")
def graph_viewer(
    source: str, out_dir: str, binary: bool, visualize: str, node_map: str | None, detail: str | None
) -> None:
    """Write a graph into OUT_DIR, for TensorBoard or as a dot file.

    \b
    Example:
      ngtf_graph_viewer.py -c nodemap.pkl network.pbtxt logs
    """
    if detail and visualize != "0":
        raise click.UsageError("--detail is for a dot file, so give -v 0.")
    with _session() as (out, warnings):
        from ngtf_viewer.api.export import export, export_dot_into
        from ngtf_viewer.api.inputs import open_dump

        loaded = open_dump(source, node_map=node_map)
        out.keep(loaded)
        if visualize == "0":
            out.tell(f"Wrote {export_dot_into(loaded, source, out_dir, detail)}")
        else:
            export(loaded, out_dir, "tensorboard")
            out.tell(tensorboard_hint(out_dir))
        warnings += loaded.dump.warnings


@click.command(cls=Command, context_settings=CONTEXT)
@click.argument("dump_dir")
@click.argument("output", metavar="OUT.pkl")
def encapsulate_map(dump_dir: str, output: str) -> None:
    """Write a pickled map from each node's name to its cluster.

    \b
    Example:
      get_node_encapsulate_map.py dump nodemap.pkl
    """
    with _session() as (out, warnings):
        from ngtf_viewer.api.export import write_node_map
        from ngtf_viewer.api.inputs import open_dump

        loaded = open_dump(dump_dir)
        out.keep(loaded)
        count = write_node_map(loaded, output, None)
        warnings += loaded.dump.warnings
        if output != "-":
            out.tell(f"Wrote {output}, with {plural(count, 'node')}")


@click.command(cls=Command, context_settings=CONTEXT)
@click.option("-f", "--file", metavar="FILE", help="One graph file.")
@click.option("-d", "--directory", metavar="DIR", help="Every .pbtxt and .pb graph in this folder and below.")
@click.option("-o", "--output", metavar="OUT", help="The file or folder to write.  [default: in place]")
def remove_class(file: str | None, directory: str | None, output: str | None) -> None:
    """Remove the _class (colocation) attributes from graphs.

    \b
    Example:
      remove_protobuf_class_attribute.py -d dump -o cleaned
    """
    if (file is None) == (directory is None):
        raise click.UsageError("Give either --file or --directory.")
    with _session() as (out, warnings):
        from ngtf_viewer.api.sanitize import describe, file_output, folder_outputs, rewrite_files

        outputs = folder_outputs(directory, output) if directory else file_output(str(file), output)
        changes = rewrite_files(outputs, warnings.append, names=False, colocations=True, weights=False)
        if output != "-":
            out.tell(f"{plural(len(outputs), 'file')}: {describe(changes)}")
