"""The commands that answer a question."""

import click

from ngtf_viewer.cli import completion, options
from ngtf_viewer.cli.console import session
from ngtf_viewer.tolerances import ATOL, RTOL


def _op_counts(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> object:
    counts = []
    for text in texts:
        op, _, count = map(str.strip, text.rpartition("="))
        if not op or not count.isdecimal():
            raise click.BadParameter(f"{text!r} is not an op type and a number, as in Attention=12")
        counts.append((op, int(count)))
    return tuple(counts)


@click.command()
@click.argument("path", type=completion.PATH)
@options.as_json
@options.everything
@click.option("--layers", "by_layer", is_flag=True, help="Show one row per layer of your model.")
@click.option(
    "--min-coverage",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit with 1 if a smaller share of the compute ops is in clusters.",
)
@click.option(
    "--max-clusters", type=click.IntRange(0), metavar="N", help="Exit with 1 if a graph has more clusters."
)
@click.option(
    "--max-breaks", type=click.IntRange(0), metavar="N", help="Exit with 1 if graphs break at more places."
)
@click.option(
    "--require",
    "required",
    multiple=True,
    metavar="OP_OR_LAYER",
    help="Exit with 1 if this op type or layer is on the host. May be repeated.",
)
@click.option(
    "--expect",
    "expected",
    multiple=True,
    metavar="OP=N",
    callback=_op_counts,
    help="Exit with 1 unless the graph that ran has N ops of this type. May be repeated.",
)
@click.option(
    "--baseline",
    type=completion.PATH,
    metavar="OLD.json",
    help="Exit with 1 if anything is worse than in this earlier --json report.",
)
@click.option(
    "--max-slowdown",
    type=click.FloatRange(0),
    metavar="PERCENT",
    help="With --baseline, exit with 1 if the profiled time of a run rose by more than this.",
)
@options.any_graph
@options.pass_name("Report on this pass, not on the final assignment.")
@options.loading
def report(
    path: str,
    as_json: bool,
    everything: bool,
    by_layer: bool,
    min_coverage: float | None,
    max_clusters: int | None,
    max_breaks: int | None,
    required: tuple[str, ...],
    expected: tuple[tuple[str, int], ...],
    baseline: str | None,
    max_slowdown: float | None,
    graph: str | None,
    pass_name: str | None,
    **loading: str | None,
) -> None:
    """Say what to change first, what was accelerated, why not the rest, and what it costs.

    \b
    Examples:
      ngtf-viewer report dump
      ngtf-viewer report saved_model --layers
      ngtf-viewer report dump --min-coverage 90 --max-clusters 2
      ngtf-viewer report dump --baseline last_week.json --require Conv2D
    """
    if max_slowdown is not None and baseline is None:
        raise click.UsageError("--max-slowdown needs --baseline, the report to compare with")
    with session() as out:
        from ngtf_viewer.api import questions

        gates = questions.gates(
            min_coverage, max_clusters, required, baseline, max_slowdown, expected, max_breaks
        )
        loaded = options.open_dump(out, path, **loading).stopped_at(pass_name, graph)
        out.answer(questions.report(loaded, graph, gates, by_layer), as_json, everything)


@click.command()
@click.argument("path", type=completion.PATH)
@click.argument("node")
@options.as_json
@options.everything
@options.any_graph
@options.loading
def why(
    path: str, node: str, as_json: bool, everything: bool, graph: str | None, **loading: str | None
) -> None:
    """Tell a node's story through the passes, or say what is in a layer or a kernel.

    NODE is a name from your graph or from the compiler's, any part of its path, or a glob.
    It may also name a kernel, or an instruction inside one.

    \b
    Examples:
      ngtf-viewer why dump conv1/Conv2D
      ngtf-viewer why dump 'conv*/Relu'
    """
    with session() as out:
        from ngtf_viewer.api import questions

        out.answer(questions.why(options.open_dump(out, path, **loading), node, graph), as_json, everything)


@click.command()
@click.argument("before", type=completion.PATH, metavar="DUMP|BEFORE")
@click.argument("after", type=completion.PATH, required=False)
@options.as_json
@options.everything
@click.option(
    "-o",
    "--output",
    type=completion.PATH,
    metavar="FILE",
    help="Also draw the changed region (.svg, .png, .pdf, .dot), or both graphs (.html).",
)
@click.option(
    "--graph",
    "graphs",
    multiple=True,
    metavar="ID|NAME",
    help="The graph to use. Twice, the two to compare.  [default: all of one dump; the main one of two]",
)
@options.pass_name("Of one dump, list what this pass changed. Of two, compare this pass.")
@click.option("--from", "start", metavar="PASS", help="Of one dump, compare this pass with a later one.")
@click.option("--to", "end", metavar="PASS", help="The later pass.  [default: the last]")
@options.loading
def diff(
    before: str,
    after: str | None,
    as_json: bool,
    everything: bool,
    output: str | None,
    graphs: tuple[str, ...],
    pass_name: str | None,
    start: str | None,
    end: str | None,
    **loading: str | None,
) -> None:
    """Show what each pass changed, or how two graphs or dumps differ.

    \b
    Examples:
      ngtf-viewer diff dump
      ngtf-viewer diff dump --pass declustered
      ngtf-viewer diff before.pbtxt after.pbtxt -o changes.svg
    """
    if len(graphs) > 2:
        raise click.UsageError("--graph can be given at most twice")
    graph, later_graph, *_ = *graphs, None, None
    if (start or end) and (after or pass_name or later_graph):
        raise click.UsageError("--from and --to are for one graph of one dump, and do not go with --pass")
    is_one_diff = any([after, pass_name, later_graph, start, end])
    with session() as out:
        from ngtf_viewer.api import differences

        first = options.open_dump(out, before, **loading)
        second = options.open_dump(out, after, **loading) if after else None
        if not is_one_diff:
            out.answer(differences.passes(first, graph), as_json)
        if is_one_diff or output:
            found = (
                differences.between_passes(first, graph, start, end)
                if start or end
                else differences.difference(first, second, graph, pass_name, later_graph)
            )
            if is_one_diff:
                out.answer(differences.changes(found), as_json, everything)
            if output:
                from ngtf_viewer.api.pictures import write_diff

                write_diff(found, output, [first, second or first])


@click.command()
@click.argument("a", type=completion.PATH)
@click.argument("b", type=completion.PATH, required=False)
@click.option(
    "--on",
    type=completion.PATH,
    metavar="PATH",
    help="The dump or graph that gives the nodes' order and clusters.",
)
@click.option(
    "--rtol",
    type=click.FloatRange(0),
    default=RTOL,
    show_default=True,
    metavar="R",
    help="Relative tolerance.",
)
@click.option(
    "--atol",
    type=click.FloatRange(0),
    default=ATOL,
    show_default=True,
    metavar="A",
    help="Absolute tolerance.",
)
@click.option("--require-all", is_flag=True, help="Exit with 1 if a tensor is in only one of the runs.")
@options.as_json
@options.everything
@options.any_graph
@options.loading
def compare(
    a: str,
    b: str | None,
    on: str | None,
    rtol: float,
    atol: float,
    require_all: bool,
    as_json: bool,
    everything: bool,
    graph: str | None,
    **loading: str | None,
) -> None:
    """Find the first node at which two runs differ, or where quantisation loses accuracy.

    A and B are dumps made by `capture --tensors`, or hold one tensor per node, as an .npz file or a folder of
    .npy files. A is the reference. With A alone, this gives each tensor's statistics. The exit status is 1
    if the runs differ. Models of different precision are judged by their outputs.

    \b
    Examples:
      ngtf-viewer compare good_dump bad_dump
      ngtf-viewer compare float_dump int8_dump
      ngtf-viewer compare tensorflow.npz ngraph.npz --on dump
    """
    with session() as out:
        from ngtf_viewer.api import comparing, questions

        loaded = options.open_dump(out, on, **loading) if on else None
        found = comparing.comparison([a, b] if b else [a], loaded, graph, rtol, atol)
        out.watch(found.warnings)
        out.answer(questions.tensors(found, require_all), as_json, everything)
