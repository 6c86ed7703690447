"""Walks that cope with cycles and never recurse."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from ngtf_viewer.model import Graph, Node, Role

Item = TypeVar("Item", bound=Hashable)


def reachable(starts: Iterable[Item], neighbours: Callable[[Item], Iterable[Item]]) -> dict[Item, None]:
    """The starts and all that they lead to, nearest first."""
    found = dict.fromkeys(starts)
    queue = list(found)
    for item in queue:
        for neighbour in neighbours(item):
            if neighbour not in found:
                found[neighbour] = None
                queue.append(neighbour)
    return found


def sources_first(items: Iterable[Item], sources: Callable[[Item], Iterable[Item]]) -> list[Item]:
    """A topological order that keeps close to the given one, and ignores the edges that close cycles."""
    order: list[Item] = []
    seen: set[Item] = set()
    for item in items:
        if item in seen:
            continue
        seen.add(item)
        stack = [(item, iter(sources(item)))]
        while stack:
            for source in stack[-1][1]:
                if source not in seen:
                    seen.add(source)
                    stack.append((source, iter(sources(source))))
                    break
            else:
                order.append(stack.pop()[0])
    return order


def topological(graph: Graph, only: Iterable[Node] | None = None) -> list[Node]:
    """The nodes, or `only` some, each after its inputs. A loop is cut where it turns back."""
    nodes = graph.nodes if only is None else {node.name: node for node in only}
    # The nodes that are still to be placed, and that an edge may lead to.
    waiting, loop_back = dict(nodes), Role.LOOP_BACK
    for node in nodes.values():
        if node.role is loop_back:
            del waiting[node.name]
    order = []
    for name, first in nodes.items():
        if waiting.pop(name, None) is None and first.role is not loop_back:
            continue
        for source, _ in first.inputs:
            if source in waiting:
                break
        else:
            order.append(first)  # Most files are in order already.
            continue
        stack = [(first, iter(first.inputs))]
        while stack:
            for source, _ in stack[-1][1]:
                if source in waiting:
                    node = waiting.pop(source)
                    stack.append((node, iter(node.inputs)))
                    break
            else:
                order.append(stack.pop()[0])
    return order
