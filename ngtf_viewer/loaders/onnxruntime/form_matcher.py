"""Matches a graph against the forms that an optimiser accepts, and finds where it departs from them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ngtf_viewer.loaders.onnxruntime.dataflow import Dataflow
from ngtf_viewer.model import Edge, Node, Role

_HALF_TYPES = (10, 16)  # ONNX's codes for float16 and bfloat16.


@dataclass(frozen=True)
class Op:
    """An op, with the forms of its first inputs. Call one to give it those."""

    type: str
    inputs: tuple["Form", ...] = ()
    commutes: bool = False

    def __call__(self, *inputs: "Form") -> "Op":
        return replace(self, inputs=inputs)


class Number(NamedTuple):
    """A scalar constant in a range."""

    least: float
    most: float
    words: str


class Weight(NamedTuple):
    rank: int


class Same(NamedTuple):
    """Any value, but the same one wherever this name is in a form."""

    name: str


class Part(NamedTuple):
    """A form with a name for messages, such as "the mask"."""

    name: str
    form: "Form"


# A list is a choice, and None is any value.
Form = Op | Number | Weight | Same | Part | list["Form"] | None
# In the ops after a pattern's centre, the value that has been reached.
IT = Same("it")


class Pattern(NamedTuple):
    """The op at a pattern's centre with all that it takes, and then the ops after it in order."""

    centre: Op
    after: Sequence[Op]


class Departure(NamedTuple):
    """At `node`, the graph has `found` and the optimiser needs one of `accepted`."""

    node: str
    part: str
    found: str
    accepted: tuple[str, ...]


class Match(NamedTuple):
    nodes: tuple[Node, ...] = ()
    departures: tuple[Departure, ...] = ()
    values: Mapping[str, Edge] = {}
    # How many inputs were the constants and values that the form asks for.
    fitting_inputs: int = 0

    def departing(self, node: Node, part: str, found: str, accepted: str) -> "Match":
        departure = Departure(node.name, part, found, (accepted,))
        return self._replace(departures=(*self.departures, departure))


@dataclass
class Matcher:
    flow: Dataflow
    _readers: dict[str, list[Node]] = field(default_factory=dict)

    def best(self, centre: Node, patterns: Iterable[Pattern]) -> Match:
        """Return the match with the pattern that has the most in common with the graph."""
        matches, starts = [], dict[int, Match]()
        for pattern in patterns:
            if id(pattern.centre) not in starts:
                starts[id(pattern.centre)] = self._op(pattern.centre, centre, Match(), "")
            matches.append(self._after(centre, pattern.after, starts[id(pattern.centre)]))
        return _best(matches)

    def source(self, edge: Edge) -> Node | None:
        """Return the node that gives a value, past any that the optimiser first removes."""
        node = self.flow.nodes.get(edge.source)
        while node and _is_idle(node) and node.inputs:
            node = self.flow.nodes.get(node.inputs[0].source)
        return node

    def sources(self, node: Node) -> list[Node]:
        return list(filter(None, map(self.source, node.inputs)))

    def readers(self, node: Node) -> list[Node]:
        """Return the nodes that read a node's values, and not only their shape."""
        if node.name not in self._readers:
            found, queue = {}, [node]
            for each in queue:
                for reader in self.flow.consumers[each.name]:
                    if _is_idle(reader):
                        queue.append(reader)
                    elif reader.op != "Shape":
                        found[reader.name] = reader
            self._readers[node.name] = list(found.values())
        return self._readers[node.name]

    def _after(self, node: Node, steps: Sequence[Op], match: Match) -> Match:
        for step in steps:
            match = match._replace(values={**match.values, IT.name: self._value(Edge(node.name), node)})
            readers = self.readers(node)
            tried = [(each, self._op(step, each, match, "")) for each in readers if each.op == step.type]
            if not tried:
                work = [each for each in readers if each.role is Role.COMPUTE]
                found = " and ".join(dict.fromkeys(each.op for each in work)) or "the model's end"
                *earlier, own = match.departing(
                    [node, *work][-1], f"after {node.op}", found, step.type
                ).departures
                # One right after the centre is the nearest, so it comes first.
                return match._replace(departures=(own, *earlier) if step is steps[0] else (*earlier, own))
            node, match = max(tried, key=lambda pair: _score(pair[1]))
        return match

    def _op(self, form: Op, node: Node, match: Match, part: str) -> Match:
        outcomes = []
        for edges in [node.inputs, node.inputs[::-1]][: 1 + form.commutes]:
            outcome = match._replace(nodes=(*match.nodes, node))
            for inner, edge in zip(form.inputs, edges, strict=False):
                outcome = self._input(inner, edge, node, outcome, part)
            outcomes.append(outcome)
        return max(outcomes, key=_score)

    def _input(self, form: Form, edge: Edge, reader: Node, match: Match, part: str) -> Match:
        node = self.source(edge)
        if form is None or node is None:
            return match
        if isinstance(form, list):
            return _best(
                [self._input(each, edge, reader, match, part) for each in form], len(match.departures)
            )
        if isinstance(form, Part):
            return self._input(form.form, edge, reader, match, f"in {form.name}")
        if isinstance(form, Op) and node.op == form.type:
            return self._op(form, node, match, part)
        if isinstance(form, Op):
            blamed = node if node.role is Role.COMPUTE else reader
            return match.departing(blamed, part, self._words(node), form.type)
        tensor = self.flow.constant(node.name)
        if isinstance(form, Same):
            value, words = self._value(edge, node), form.name
            match = match._replace(values={form.name: value, **match.values})
            fits = match.values[form.name] == value
        elif isinstance(form, Weight):
            words = f"a constant of rank {form.rank}"
            fits = tensor is not None and len(tensor.shape.dims or ()) == form.rank
        else:
            # Only scalars of the usual types are read, so another constant may well be the right one.
            words = form.words
            fits = tensor is not None and all(form.least <= e <= form.most for e in _numbers(tensor.values))
        if fits:
            return match._replace(fitting_inputs=match.fitting_inputs + 1)
        found = "another value" if isinstance(form, Same) else self._words(node)
        return match.departing(reader, part, f"with {found}", f"{reader.op} with {words}")

    def _value(self, edge: Edge, node: Node) -> Edge:
        return Edge(self.flow.twins[node.name], edge.port if edge.source == node.name else 0)

    def _words(self, node: Node) -> str:
        if not (tensor := self.flow.constant(node.name)):
            return node.op if node.role is Role.COMPUTE else "an input"
        numbers = _numbers(tensor.values)
        return (
            f"the constant {numbers[0]:.4g}" if len(numbers) == 1 else f"a constant of shape {tensor.shape}"
        )


def _numbers(values: Iterable[object]) -> list[float]:
    return [each for each in values if isinstance(each, int | float)]


def _is_idle(node: Node) -> bool:
    """Whether a node passes its input on unchanged.

    Types are often not in the file, so any cast but one to half precision is taken to change nothing.
    """
    return node.op in ("Identity", "Dropout") or (
        node.op == "Cast" and node.attrs.get("to") not in _HALF_TYPES
    )


def _score(match: Match) -> tuple[int, int, int]:
    return len(match.nodes), match.fitting_inputs, -len(match.departures)


def _best(matches: Sequence[Match], earlier_departures: int = 0) -> Match:
    """Return the best match, preferring one that adds no departure.

    Forms that depart at the same place together say what is accepted there.
    """
    best = max(matches, key=lambda each: (len(each.departures) == earlier_departures, _score(each)))
    rivals = [departure for each in matches if _score(each) == _score(best) for departure in each.departures]

    def accepted(own: Departure) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word for each in rivals if each[:3] == own[:3] for word in each.accepted))

    return best._replace(departures=tuple(each._replace(accepted=accepted(each)) for each in best.departures))
