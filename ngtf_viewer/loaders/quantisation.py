"""The report's section on quantisation, for any producer that can say what type each op computes in."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ngtf_viewer.analysis.traversal import reachable
from ngtf_viewer.model import Node, Remark
from ngtf_viewer.words import plural, tally

TOPIC = "Quantisation"


class Precision(NamedTuple):
    """The type that an op computes in."""

    values: str
    # The type of its weights, if only they are quantised.
    weights: str | None = None
    # Whether the model only asks for the type, which a runtime may or may not use.
    is_marked: bool = False

    def __str__(self) -> str:
        weights = f" with {self.weights} weights" if self.weights else ""
        return f"{'marked for' if self.is_marked else 'in'} {self.values}{weights}"

    @property
    def is_float(self) -> bool:
        return "float" in self.values and not self.is_marked

    @property
    def is_quantised(self) -> bool:
        return not self.is_float or bool(self.weights)


def summary(precisions: Iterable[Precision], conversions: Counter[str], quantised_products: int) -> Remark:
    parts = [f"{plural(count, 'op')} {precision}" for precision, count in Counter(precisions).most_common()]
    return Remark(
        TOPIC,
        ", ".join(parts + [tally(conversions, 4)] * bool(conversions)) or "no ops",
        (),
        quantised_products,
    )


def stored_constants(types: Counter[str]) -> Iterator[Remark]:
    for dtype, count in types.items():
        yield Remark(TOPIC, f"{plural(count, 'constant')} stored as {dtype}, and converted to float")


def some_products(products: Sequence[Node], total: int, fate: str) -> Iterator[Remark]:
    """Say what became of these, out of `total` convolutions and products."""
    if products:
        ops = tally(Counter(node.op for node in products))
        text = f"{len(products):,} of {total:,} convolutions and products {fate}: {ops}"
        yield Remark(TOPIC, text, tuple(node.name for node in products))


def islands(nodes: Sequence[Node], members: Iterable[str], kind: str, model: str) -> Iterator[Remark]:
    """Find each group of connected `members`. Groups of the same ops, as in repeated layers, share a line."""
    left, by_name = set(members), {node.name: node for node in nodes}
    places = {name: at for at, name in enumerate(by_name)}
    neighbours: dict[str, list[str]] = {name: [] for name in left}
    for node in (node for node in nodes if node.name in left):
        for source in (edge.source for edge in node.inputs if edge.source in left):
            neighbours[node.name].append(source)
            neighbours[source].append(node.name)
    alike: dict[tuple[str, ...], list[list[str]]] = {}
    for start in filter(left.__contains__, by_name):
        island = sorted(reachable([start], neighbours.__getitem__), key=places.__getitem__)
        left.difference_update(island)
        alike.setdefault(tuple(sorted(by_name[name].op for name in island)), []).append(island)
    for found in alike.values():
        ops = tally(Counter(by_name[name].op for name in found[0]))
        text = f"{kind} island in {model} model: {ops}"
        if len(found) > 1:
            text = f"{len(found):,} {kind} islands in {model} model, each of {ops}"
        yield Remark(TOPIC, text, tuple(name for island in found for name in island))


def float_islands(nodes: Sequence[Node], precisions: Mapping[str, Precision]) -> Iterator[Remark]:
    return islands(nodes, (name for name, each in precisions.items() if each.is_float), "float", "an integer")
