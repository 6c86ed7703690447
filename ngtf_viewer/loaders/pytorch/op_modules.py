"""Infers the module of each op from a trace alone, which names modules only in weights and guards.

An op that reads a weight is anchored. Any other goes by its line: that tells which modules can be `self`
there, and the anchors around it tell which of those is running. Without evidence, it goes to the innermost
module that holds both of its neighbours, so an answer may be too wide but is not elsewhere.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from ngtf_viewer.formats.torch.fx_text import OPERATORS, FxNode, Site
from ngtf_viewer.words import natural

Path = tuple[str, ...]
_ATTRIBUTE = re.compile(r"\bself\.(\w+)")
_SYMBOLS = {op: symbol for symbol, op in OPERATORS.items()}
_LISTS = ("ModuleList", "ModuleDict")
# Two functions are further apart than this, since a `class` or `def` line and a gap come between them.
_SAME_FUNCTION = 2
# Those of two classes with members are further apart than this, since an `__init__` comes between too.
_SAME_CLASS = 5


class Known(NamedTuple):
    """A module that the guards name, with its full class name and the line that first used it."""

    class_name: str | None
    site: Site | None


def common(first: Path, second: Path) -> Path:
    return tuple(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


def _holds(outer: Path, inner: Path) -> bool:
    return inner[: len(outer)] == outer


def _in_order(path: Path) -> list[tuple[int, str]]:
    return natural(".".join(path))


def infer_modules(
    ops: Sequence[FxNode],
    weights: Mapping[str, tuple[Path, str]],
    known: Mapping[Path, Known],
    selves: Iterable[tuple[Path, Site]],
    own: Path,
) -> list[Path]:
    """Return each op's module.

    `weights` has each weight's module and name, by input, and `selves` the lines on which `self` is known.
    `own` is the module of the frame itself.
    """
    return _Inference(ops, weights, known, selves, own).run()


class _Inference:
    def __init__(
        self,
        ops: Sequence[FxNode],
        weights: Mapping[str, tuple[Path, str]],
        known: Mapping[Path, Known],
        selves: Iterable[tuple[Path, Site]],
        own: Path,
    ) -> None:
        self._ops, self._known, self._own = ops, known, own
        # The modules that are `self` on each line, by its file and function.
        self._selves: dict[tuple[str, str], dict[int, set[Path]]] = {}
        for path, (_, site) in known.items():
            if path and site and path[-1] in _ATTRIBUTE.findall(site.code):
                self._note_self(site, path[:-1])
        for path, site in selves:
            self._note_self(site, path)
        self._weighted = {path for path, _ in weights.values()}
        first_uses: dict[str, Site | None] = {}
        self._anchors = [self._anchor(op, weights, first_uses) for op in ops]
        self._lines = {key: sorted(lines) for key, lines in self._selves.items()}
        # The modules that only their calls tell of, having neither weights nor children.
        inner = {path[:depth] for path in known for depth in range(len(path))}
        inner |= self._weighted
        self._leaves: dict[Path, list[Path]] = {}
        for path in sorted(known.keys() - inner, key=_in_order):
            for depth in range(len(path)):
                self._leaves.setdefault(path[:depth], []).append(path)
        # For each module: the last of its own lines that ran, and its ops from before its first anchor.
        self._progress: dict[Path, int] = {}
        self._leading: dict[Path, set[tuple[int, str]]] = {}

    def _note_self(self, site: Site, module: Path) -> None:
        self._selves.setdefault((site.file, site.function), {}).setdefault(site.line, set()).add(module)

    def _anchor(
        self, op: FxNode, weights: Mapping[str, tuple[Path, str]], first_uses: dict[str, Site | None]
    ) -> Path | None:
        code, found, called = op.site.code if op.site else "", list[Path](), list[Path]()
        named = _ATTRIBUTE.findall(code)
        for input in filter(weights.__contains__, op.inputs):
            module, name = weights[input]
            at = next((at for at in reversed(range(len(module))) if module[at] in named), None)
            if input in first_uses and at is not None and self._may_be_tied(op.site, module[at:]):
                continue
            is_first = first_uses.setdefault(input, op.site) == op.site
            if op.site and (name in named or at is not None):
                holder = module if name in named else module[:at]
                self._note_self(op.site, holder)
                # A line may hand a child's weight to a function, as in `F.linear(x, self.embed.weight)`.
                if re.search(rf"\.{re.escape(name)}\b", code):
                    found.append(holder)
                else:
                    called.append(module)
            elif is_first:
                # A tied weight has only the name of its first use.
                found.append(module)
        # A weight may also be the argument of a module, as in `self.project(self.queries)`.
        return _common_of(called or found) if called or found else None

    def _may_be_tied(self, site: Site | None, member: Path) -> bool:
        """Whether a line is also run by a module whose like member has no weight under its own name."""
        twins = ((*each, *member) for each in self._selves_at(site))
        return any(each in self._known and each not in self._weighted for each in twins)

    def run(self) -> list[Path]:
        following: list[Path] = []
        for anchor in reversed(self._anchors):
            following.append(anchor if anchor is not None else following[-1] if following else self._own)
        found: list[Path] = []
        # The last module that there is evidence for, and where the ops since then start.
        before, open_from = self._own, 0
        for op, anchor, after in zip(self._ops, self._anchors, reversed(following), strict=True):
            running = self._running(op, before, after) if anchor is None else self._self_around(op, anchor)
            if running is not None and op.site:
                if anchor is None and not _holds(running, before):
                    self._leading.setdefault(running, set()).add((op.site.line, op.op))
                self._progress[running] = op.site.line
            outer = self._around(before, after) if running is None else running
            module = self._called(op, outer, before, after) if anchor is None else anchor
            if anchor is not None or running is not None or module != outer:
                found[open_from:] = [self._around(before, module)] * (len(found) - open_from)
                before, open_from = module, len(found) + 1
            found.append(module)
        return found

    def _selves_at(self, site: Site | None) -> set[Path]:
        return self._selves.get((site.file, site.function), {}).get(site.line, set()) if site else set()

    def _self_around(self, op: FxNode, module: Path) -> Path | None:
        return _innermost(self._selves_at(op.site), module)

    def _around(self, before: Path, after: Path) -> Path:
        """Return the innermost module that holds both. A list of modules never runs itself."""
        found = common(before, after)
        while found and self._is_list(found, max(before, after, key=len)):
            found = found[:-1]
        return found

    def _is_list(self, path: Path, inner: Path) -> bool:
        class_name = self._known[path].class_name if path in self._known else None
        return class_name.endswith(_LISTS) if class_name else "".join(inner[len(path) :][:1]).isdecimal()

    def _running(self, op: FxNode, before: Path, after: Path) -> Path | None:
        """Return the module that is `self` on an op's line, if anything tells."""
        if not (site := op.site):
            return None
        if selves := self._selves_at(site):
            return self._instance(selves, op, site, before, after)
        key = site.file, site.function
        lines, by_line = self._lines.get(key, []), self._selves.get(key, {})
        at = bisect_left(lines, site.line)
        near = lines[max(0, at - 1) : at + 1]
        if len(near) == 2 and by_line[near[0]] == by_line[near[1]]:
            return self._instance(by_line[near[0]], op, site, before, after)
        if close := [line for line in near if abs(line - site.line) <= _SAME_FUNCTION]:
            return self._instance(by_line[close[0]], op, site, before, after)
        distances = {}
        for line in near:
            # A function's last lines come after all its anchors, and its first before them.
            module = _innermost(by_line[line], before if line < site.line else after)
            if module is not None and (
                not _goes_on(module, after) if line < site.line else self._is_starting(module, before, line)
            ):
                distances[module] = abs(line - site.line)
        leaves = self._leaves_at(site, before, after)
        nearby = [module for module, distance in distances.items() if distance <= _SAME_CLASS]
        options = [*leaves, *(nearby or distances)]
        return options[0] if len(options) == 1 else None

    def _is_starting(self, module: Path, before: Path, first_line: int) -> bool:
        return not _goes_on(module, before) or self._progress.get(module, 0) < first_line

    def _instance(self, selves: set[Path], op: FxNode, site: Site, before: Path, after: Path) -> Path | None:
        ending, starting = _innermost(selves, before), _innermost(selves, after)
        if ending is None or starting is None or ending == starting:
            found = starting if ending is None else ending
            nearest = sorted(selves, key=lambda each: (-len(common(each, before)), _in_order(each)))
            return found if found is not None else next((e for e in nearest if e not in self._progress), None)
        is_again = site.line < self._progress.get(ending, 0) or (site.line, op.op) in self._leading.get(
            ending, ()
        )
        return starting if is_again else ending

    def _leaves_at(self, site: Site, before: Path, after: Path) -> list[Path]:
        """Return the leaves of the user's own classes that may be running this line now."""
        found = []
        for leaf in self._leaves.get(self._around(before, after), ()) if site.function == "forward" else ():
            class_name, call = self._known[leaf]
            module = (class_name or "").partition(".<locals>")[0].rpartition(".")[0]
            is_here = module.startswith("__main__") or f"{module}.py".split(".")[-2:] == site.file.split(".")
            if is_here and not module.startswith("torch.") and self._is_due(leaf, call, before, after):
                found.append(leaf)
        return found

    def _is_due(self, leaf: Path, call: Site | None, before: Path, after: Path) -> bool:
        """Whether a leaf's call lies between the two neighbours."""
        parent = leaf[:-1]
        if not (_holds(parent, before) or _holds(parent, after)):
            return False
        if leaf[-1].isdecimal():
            return _is_between(leaf, before, after, may_repeat=True)
        upcoming = self._known.get(after[: len(leaf)]) if _goes_on(parent, after) else None
        last = upcoming.site.line if upcoming and upcoming.site else None
        return bool(call and self._progress.get(parent, 0) <= call.line <= (last or call.line))

    def _called(self, op: FxNode, outer: Path, before: Path, after: Path) -> Path:
        """Return the module of PyTorch's own that the line called for this op. Their lines are not shown."""
        code = op.site.code if op.site else ""
        called = [(*outer, name) for name in re.findall(r"\bself\.(\w+)(?:\[[^]]*\])?\(", code)]
        is_written = (
            re.search(rf"(?<!self\.)\b{re.escape(op.op)}\(|(?<!self)\.{re.escape(op.op)}\b", code)
            or _SYMBOLS.get(op.op, "\0") in code
        )
        fitting = [
            leaf
            for leaf in self._leaves.get(outer, ())
            if self._does(leaf, op, is_called=leaf in called)
            and (any(_holds(each, leaf) for each in called) or not is_written)
            and (_is_between(leaf, before, after) if leaf[-1].isdecimal() else leaf in called)
        ]
        if len(fitting) > 1 and not fitting[0][-1].isdecimal():
            fitting = [each for each in fitting if each != before] or fitting
        if fitting:
            return fitting[0] if fitting[0][-1].isdecimal() else _common_of(fitting)
        inside = [each for each in called if _holds(each, before) or _holds(each, after)]
        if len(called) > 1:
            inside = [each for each in inside if _holds(each, before) and _holds(each, after)]
        return inside[0] if inside and not is_written and self._is_builtin(inside[0]) else outer

    def _is_builtin(self, path: Path) -> bool:
        class_name = (self._known[path].class_name if path in self._known else None) or ""
        return class_name.startswith("torch.nn.") and ".container." not in class_name

    def _does(self, leaf: Path, op: FxNode, is_called: bool) -> bool:
        """Whether a class is named like the op, as `MaxPool2d` is like `max_pool2d`."""
        if not self._is_builtin(leaf):
            return False
        class_name = str(self._known[leaf].class_name).rpartition(".")[2]
        words = [re.sub(r"_|\dd$", "", each.lower()).removesuffix("loss") for each in (class_name, op.op)]
        aliases = {"upsample": "interpolate", "mse": "mse", "zeropad": "pad", "constantpad": "pad"}
        # A layer whose weight is tied has none under its own name.
        return words[1] in (words[0], aliases.get(words[0])) and (is_called or words[0] != "linear")


def _common_of(paths: Iterable[Path]) -> Path:
    ordered = sorted(paths)
    return common(ordered[0], ordered[-1])


def _innermost(modules: set[Path], inner: Path) -> Path | None:
    """Return the innermost of the modules that holds `inner`."""
    return next((inner[:depth] for depth in range(len(inner), -1, -1) if inner[:depth] in modules), None)


def _goes_on(module: Path, neighbour: Path) -> bool:
    """Whether a neighbour is in one of the module's children."""
    return len(neighbour) > len(module) and _holds(module, neighbour)


def _is_between(leaf: Path, before: Path, after: Path, may_repeat: bool = False) -> bool:
    """Whether a numbered module comes after one neighbour and before the other, of those in its container."""
    parent, number = leaf[:-1], int(leaf[-1][:9])
    first, last = (
        int(each[len(parent)][:9]) if _goes_on(parent, each) and each[len(parent)].isdecimal() else None
        for each in (before, after)
    )
    if first is None and last is None:
        return False
    is_later = first is None or number > first or (may_repeat and leaf == before)
    return is_later and (last is None or number < last or (first is not None and last < first))
