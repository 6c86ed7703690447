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


def topological(graph: Graph) -> list[Node]:
    """The nodes, each after its inputs. A loop is cut where it turns back."""
    nodes = graph.nodes
    loop_backs = {node.name for node in graph if node.role is Role.LOOP_BACK}

    def sources(name: str) -> list[str]:
        return [source for source, _ in nodes[name].inputs if source in nodes and source not in loop_backs]

    return [nodes[name] for name in sources_first(nodes, sources)]
