"""Notes the module of each op in Dynamo's graphs, and counts each graph's runs for each module."""

import functools
import itertools
import os
import sys
from collections import Counter
from typing import Any, Callable

from . import dump, torch_modules, torch_profile, torch_trace

_OPS, _RUNS = "the modules of PyTorch's ops", "how often PyTorch's graphs ran"
# How often one graph may set off a search for a module that is new.
_MOST_SEARCHES = 3
# Tells graphs apart, since a reset gives the compile ids out again.
_serial_numbers = itertools.count()


def after_import(output_graph: Any) -> None:
    owner = output_graph.OutputGraph
    compile_graph, install = owner.call_user_compiler, owner.install_global_unsafe

    @functools.wraps(compile_graph)
    def call_user_compiler(self: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
        if torch_trace.is_on():
            with dump.recording(_OPS):
                torch_trace.write_note("ops", _modules_of_ops(graph))
                self._ngtf_runs = _Runs()
        return compile_graph(self, graph, *args, **kwargs)

    @functools.wraps(install)
    def install_global_unsafe(self: Any, name: str, value: Any) -> Any:
        # A function that is exported or stored must stay as it is.
        is_plain = not (self.export or getattr(self, "package", None))
        if name.startswith("__compiled_fn") and is_plain and hasattr(self, "_ngtf_runs"):
            with dump.recording(_RUNS):
                value = sys.modules["torch._dynamo"].disable(self._ngtf_runs.counting(value))
        return install(self, name, value)

    owner.call_user_compiler, owner.install_global_unsafe = call_user_compiler, install_global_unsafe


def _modules_of_ops(graph: Any) -> "dict[str, torch_modules.Place]":
    """Return each op's module, by op name. An op in a subgraph is named SUBGRAPH.OP."""
    identities = {}
    bodies = [(f"{name}.", each) for name, each in graph.named_children() if hasattr(each, "graph")]
    for prefix, each in [("", graph), *bodies]:
        for node in each.graph.nodes:
            keys = [key.partition("@")[0] for key in node.meta.get("nn_module_stack") or ()]
            identities[prefix + node.name] = [int(key) for key in keys if key.isdecimal()]
    if not all(torch_modules.known_place(each) for own in identities.values() for each in own):
        torch_modules.search()
    # The innermost module that is part of a model counts. One made within `forward` is not.
    found = {}
    for name, own in identities.items():
        for at, identity in enumerate(own):
            place = torch_modules.known_place(identity)
            if place and not (at and torch_modules.is_only_a_function(identity)):
                found[name] = place
    return found


class _Runs:
    """Counts a compiled graph's runs by module. One graph serves every module that passes its guards."""

    def __init__(self) -> None:
        self._id = str(sys.modules["torch._guards"].CompileContext.current_compile_id())
        self._counts: "Counter[str | None]" = Counter()
        self._process, self._searches, self._serial = os.getpid(), 0, next(_serial_numbers)

    def counting(self, compiled: Callable[..., Any]) -> Callable[..., Any]:
        dump.call_at_exit(self._save)

        def counted(*args: Any, **kwargs: Any) -> Any:
            count = 0
            with dump.recording(_RUNS):
                count = self._add()
            if not dump.wants("profile"):
                return compiled(*args, **kwargs)
            with torch_profile.around_call(self._id, count):
                return compiled(*args, **kwargs)

        return counted

    def _add(self) -> int:
        running = torch_modules.running_module()
        place = None if running is None else torch_modules.known_place(id(running))
        if running is not None and place is None and self._searches < _MOST_SEARCHES:
            self._searches += 1
            place = torch_modules.place_of(id(running))
        module = place and place.path
        self._counts[module] += 1
        count = self._counts[module]
        # A process may end abruptly, so a module's first run is saved at once.
        if count == 1:
            self._save(is_final=False)
        return count

    def _save(self, is_final: bool = True) -> None:
        if self._process == os.getpid() and self._counts and torch_trace.is_on():
            with dump.recording(_RUNS):
                runs = list(self._counts.items())
                note = {"id": self._id, "serial": self._serial, "runs": runs, "final": is_final}
                torch_trace.write_note("runs", note, is_of_compilation=False)
