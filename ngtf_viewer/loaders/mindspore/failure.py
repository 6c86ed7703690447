"""`analyze_fail.ir`: the functions that MindSpore was evaluating when a compilation failed."""

import re
from functools import partial
from itertools import pairwise

from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.mindspore_ir import Statement, Subgraph, failure_message, parse
from ngtf_viewer.loaders.mindspore.graph import Builder
from ngtf_viewer.loaders.mindspore.statements import code_lines, name_of, source_line
from ngtf_viewer.model import CompiledGraph, Failure, Role

_LOOKUP = re.compile(r'(?:resolve|getattr)\(.*, "?([\w.-]+)"?\)')


def failure_of(source: Source) -> Failure:
    """Return the failure without its node. Even a cut record shows that much."""
    return Failure(failure_message(source) or "MindSpore could not compile the graph")


def read_failure(source: Source, graph_id: str) -> tuple[CompiledGraph, Failure]:
    """Return the graph that was being evaluated, and its failure.

    Arrows mark the chain of calls. Each one calls the function of the next, and the last one failed.
    """
    program = parse(source)
    marked = [
        (each, call) for each in program.subgraphs.values() for call in each.statements if call.has_arrow
    ]
    marked.sort(key=lambda pair: pair[1].line)
    for subgraph, call in marked:
        call.full_name = _name_after_callee(subgraph, call)
    graph = Builder(source, program, [], is_partial=True).build()
    nodes = []
    for subgraph, call in marked:
        body = graph.functions.get(subgraph.name, graph)
        nodes.append(list(body)[subgraph.statements.index(call) - len(subgraph.statements)])
    for node, ((_, call), (callee, _)) in zip(nodes, pairwise(marked), strict=False):
        if callee.name in graph.functions:
            node.calls, node.first_argument = (callee.name,), int(call.text.startswith(("%", "$")))
    if nodes:
        # The last call is often inside MindSpore, so it gets the user's line that led there.
        nodes[-1].source = next(filter(None, (source_line(call) for _, call in reversed(marked))), None)
        nodes[-1].role = Role.COMPUTE
    failure = failure_of(source)._replace(node=nodes[-1].name if nodes else None)
    compiled = CompiledGraph.of_one_pass(graph_id, "analyze_fail", graph)
    compiled.code_lines = partial(code_lines, [source])
    return compiled, failure


def _name_after_callee(subgraph: Subgraph, call: Statement) -> str:
    """Name an indirect call after the function that was looked up for it."""
    callee = call.text.partition("(")[0]
    lookups = (_LOOKUP.match(each.text) for each in subgraph.statements if each.local == callee)
    if call.full_name or not (found := next(lookups, None)):
        return name_of(call)
    return f"{call.scope or 'Default'}/{found[1]}-op{call.local[1:]}"
