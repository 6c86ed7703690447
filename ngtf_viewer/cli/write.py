"""The commands that write a file."""

import shlex
from functools import partial
from typing import Any

import click

from ngtf_viewer.cli import completion, options
from ngtf_viewer.cli.console import session
from ngtf_viewer.export_options import CHARTS, DETAILS, FORMATS, LAYOUT_SECONDS, ExportOptions, format_of
from ngtf_viewer.words import plural

radius = click.option(
    "--radius",
    type=click.IntRange(0),
    default=2,
    show_default=True,
    metavar="N",
    help="How many edges --focus reaches.",
)

source_folder = click.option(
    "--source",
    type=completion.PATH,
    metavar="DIR",
    help="Put the files in DIR that the dump refers to on the page, whole.  [default: only quoted lines]",
)

_required_output = partial(click.option, "-o", "--output", required=True, type=completion.PATH, metavar="OUT")


def tensorboard_hint(folder: str) -> str:
    return f"To view it, run: tensorboard --logdir {shlex.quote(folder)}"


@click.command()
@click.argument("path", type=completion.PATH)
@_required_output(help="The file to write, or a folder for TensorBoard.")
@click.option(
    "-f", "--format", type=click.Choice(FORMATS), help="[default: from OUT's extension, else tensorboard]"
)
@click.option(
    "--graph",
    metavar="ID|NAME",
    help="The graph to draw.  [default: the main one; all for TensorBoard and html]",
)
@options.pass_name(
    "Draw this pass, or cluster_K for what the compiler made of a cluster.  [default: your own graph]"
)
@click.option(
    "--detail", type=click.Choice(DETAILS), help="How much to show.  [default: model; nodes for dot]"
)
@click.option("--focus", metavar="NODE", help="Draw only the surroundings of a node, a scope or a glob.")
@radius
@click.option("--only-cluster", metavar="K", help="Draw only this cluster.")
@click.option("--path", "between", nargs=2, metavar="FROM TO", help="Draw only what lies between two nodes.")
@click.option(
    "--chart", type=click.Choice(CHARTS), help="Draw this by layer, as SVG, PNG or PDF, instead of the graph."
)
@source_folder
@click.option(
    "--keep-scopes", is_flag=True, help="In TensorBoard, keep your own scopes and only colour by cluster."
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86400, min_open=True),
    default=LAYOUT_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="How long a layout may take before a coarser one is drawn.",
)
@options.loading
def export(
    path: str,
    output: str,
    format: str | None,
    original: str | None,
    node_map: str | None,
    cluster_attr: str | None,
    signature: str | None,
    **choices: Any,
) -> None:
    """Write a picture, a chart, a dot file, a page or a TensorBoard log.

    \b
    Examples:
      ngtf-viewer export dump -o overview.svg
      ngtf-viewer export dump -o near.png --focus conv1/Relu --radius 3
      ngtf-viewer export dump -o time.png --chart time
      ngtf-viewer export dump -o logs
    """
    with session() as out:
        from ngtf_viewer.api.export import export

        loaded = options.open_dump(
            out, path, original=original, node_map=node_map, cluster_attr=cluster_attr, signature=signature
        )
        format = format or format_of(output)
        export(loaded, output, format, ExportOptions(**choices))
        if output != "-":
            out.tell(f"Wrote {output}")
        if format == "tensorboard":
            out.tell(tensorboard_hint(output))


@click.command()
@click.argument("path", type=completion.PATH)
@click.option(
    "-o",
    "--output",
    type=completion.PATH,
    metavar="PAGE.html",
    help="The file to write.  [default: NAME.view.html here, with any graph, pass and focus after NAME]",
)
@click.option("--no-open", is_flag=True, help="Only write the page.")
@options.any_graph
@options.pass_name("Open the page at this pass.")
@click.option("--focus", metavar="NODE", help="Open the page at this node's surroundings.")
@radius
@click.option(
    "--compare",
    "runs",
    nargs=2,
    type=completion.PATH,
    metavar="A B",
    help="Two runs' tensors, to colour nodes by error.",
)
@source_folder
@options.loading
def view(
    path: str,
    output: str | None,
    no_open: bool,
    graph: str | None,
    pass_name: str | None,
    focus: str | None,
    radius: int,
    runs: tuple[str, str] | None,
    source: str | None,
    **loading: str | None,
) -> None:
    """Write one offline page that shows the whole dump, and open it.

    The page holds no weights and makes no request, so it can be attached to a bug report.

    \b
    Examples:
      ngtf-viewer view dump
      ngtf-viewer view dump --compare tensorflow.npz ngraph.npz -o bug.html --no-open
    """
    with session() as out:
        from ngtf_viewer.api.export import export
        from ngtf_viewer.api.page import default_output, open_in_browser

        loaded = options.open_dump(out, path, **loading)
        output = default_output(path, graph, pass_name, focus) if output is None else output
        chosen = ExportOptions(graph, pass_name, focus=focus, radius=radius, runs=runs, source=source)
        export(loaded, output, "html", chosen)
        if output != "-":
            is_shown = no_open or open_in_browser(output)
            out.tell(f"Wrote {output}" + ("" if is_shown else "; open it in a browser"))


@click.command("map")
@click.argument("dump", type=completion.PATH)
@click.argument("output", type=completion.PATH, metavar="OUT.pkl|OUT.json")
@options.any_graph
@options.loading
def node_map(dump: str, output: str, graph: str | None, **loading: str | None) -> None:
    """Write a map from each node's name to its cluster.

    Nodes that were fused away get the cluster that ran them. Where graphs disagree, the last wins.

    \b
    Example:
      ngtf-viewer map dump nodemap.pkl
    """
    with session() as out:
        from ngtf_viewer.api.export import write_node_map

        count = write_node_map(options.open_dump(out, dump, **loading), output, graph)
        if output != "-":
            out.tell(f"Wrote {output}, with {plural(count, 'node')}")


@click.command()
@click.argument("source", type=completion.PATH, metavar="IN")
@_required_output(help="The file to write. It may be IN.")
@click.option("--strip-class", is_flag=True, help="Remove all _class (colocation) attributes.")
@click.option("--strip-weights", is_flag=True, help="Remove the weights, and keep their shapes.")
def sanitize(source: str, output: str, strip_class: bool, strip_weights: bool) -> None:
    """Rewrite a graph so that TensorFlow can import it.

    Names lose their leading underscores, and _class entries that name no node are dropped. The format stays,
    unless OUT changes the extension to .pb or .pbtxt.

    \b
    Example:
      ngtf-viewer sanitize dump/declustered_0001.pbtxt -o clean.pbtxt --strip-weights
    """
    with session() as out:
        from ngtf_viewer.api.sanitize import describe, file_output, rewrite_files

        outputs = file_output(source, output)
        changes = rewrite_files(outputs, out.warn, names=True, colocations=strip_class, weights=strip_weights)
        if output != "-":
            out.tell(f"Wrote {outputs[source]}: {describe(changes)}")
