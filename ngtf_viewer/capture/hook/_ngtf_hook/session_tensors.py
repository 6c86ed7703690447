"""Records the tensors of each TensorFlow 1 session's first inference call.

The script's call runs first. A second call then fetches the tensors, with the same inputs and no stateful op.
"""

import functools
import json
import os
import sys
import threading
from typing import Any, Callable

from . import dump
from .session_plan import Plan

_WHAT = "the session's tensors"
_busy = threading.Lock()


def after_import(tf: Any) -> None:
    base = sys.modules["tensorflow.python.client.session"].BaseSession
    do_run, make_callable = base._do_run, base._make_callable_from_options

    @functools.wraps(do_run)
    def patched_run(session: Any, handle: Any, targets: Any, fetches: Any, feeds: Any, *rest: Any) -> Any:
        def call(more: "list[Any]") -> Any:
            return do_run(session, handle, targets, list(fetches) + more, feeds, *rest)

        if handle is not None:  # A partial run.
            return call([])
        named = {(key.deref() if hasattr(key, "deref") else key).name: each for key, each in feeds.items()}
        return _call_and_record(session, list(fetches), list(targets), named, call, can_fetch_more=True)

    @functools.wraps(make_callable)
    def patched_make(session: Any, options: Any) -> Any:
        """Note the fetches and feeds of a callable, which is how Keras runs its models."""
        made = make_callable(session, options)
        made._ngtf_call = (session, list(options.fetch), list(options.target), list(options.feed))
        return made

    call_callable = base._Callable.__call__

    @functools.wraps(call_callable)
    def patched_call(made: Any, *values: Any, **settings: Any) -> Any:
        def call(more: "list[Any]") -> Any:
            return call_callable(made, *values, **settings)

        if not hasattr(made, "_ngtf_call"):
            return call([])
        session, fetches, targets, fed = made._ngtf_call
        return _call_and_record(session, fetches, targets, dict(zip(fed, values)), call, can_fetch_more=False)

    base._do_run, base._make_callable_from_options = patched_run, patched_make
    base._Callable.__call__ = patched_call


def _call_and_record(
    session: Any,
    fetches: "list[Any]",
    targets: "list[Any]",
    feeds: "dict[str, Any]",
    call: "Callable[[list[Any]], Any]",
    can_fetch_more: bool,
) -> Any:
    """`call` makes the script's call, and also fetches the tensors that it is given."""
    if getattr(session, "_ngtf_is_recorded", False) or not _busy.acquire(blocking=False):
        return call([])
    try:
        plan = None
        with dump.recording(_WHAT):
            session._ngtf_is_recorded = True  # So that an error is noted only once.
            fetches = [session.graph.as_graph_element(each) for each in fetches]
            plan = _plan(session, fetches, targets, set(feeds))
            session._ngtf_is_recorded = plan is not None
        if plan is None:
            return call([])
        if not can_fetch_more:
            plan.drawn = []
        known = {each.name for each in fetches}
        more = [each for each in plan.drawn if each.name not in known]
        results = call(more)
        with dump.recording(_WHAT):
            own = {tensor.name: value for tensor, value in zip(fetches + more, results)}
            _record(session, plan, {**feeds, **{each.name: own[each.name] for each in plan.drawn}}, own)
        return results[: len(fetches)] if more else results
    finally:
        _busy.release()


def _plan(session: Any, fetches: "list[Any]", targets: "list[Any]", fed: "set[str]") -> "Plan | None":
    """Return None unless the call is inference. Each kind of call is looked at once."""
    targets = [session.graph.as_graph_element(each) for each in targets]
    kind = (tuple(each.name for each in fetches + targets), frozenset(fed))
    seen = session.__dict__.setdefault("_ngtf_seen_calls", set())
    if kind in seen:
        return None
    seen.add(kind)
    plan = Plan(fetches, targets, fed)
    return plan if plan.is_inference else None


def _record(session: Any, plan: Plan, feeds: "dict[str, Any]", own: "dict[str, Any]") -> None:
    """Fetch the planned tensors and save them with the graph.

    `own` has the results of the script's call, which are kept in place of the second call's.
    """
    numpy, calls = sys.modules["numpy"], []

    def fetch(names: "list[str]") -> Any:
        calls.append(names)
        return session.run(names, feeds)

    tensors, in_the_way = plan.tensors(lambda each: fetch([each.name])[0])
    if in_the_way:
        op = in_the_way[0]
        dump.note(
            f"`--tensors` left out what follows {op.name} ({op.type}), which must not run a second time"
        )
    batch = max([len(each) for each in feeds.values() if numpy.ndim(each)] or [1])
    names = _within_limit(tensors, batch)
    values = dict(zip(names, fetch(names))) if set(names) - set(own) else {}
    values.update({name: each for name, each in own.items() if numpy.asarray(each).dtype.kind in "biufc"})
    values.update({name: each for name, each in feeds.items() if numpy.asarray(each).dtype.kind in "biufc"})
    folder = dump.new_folder("tensorflow")
    with open(os.path.join(folder, "session.json"), "w") as file:
        json.dump({"recording_calls": calls}, file)
    numpy.savez(os.path.join(folder, "tensors.npz"), **values)
    with open(os.path.join(folder, "network.pb"), "wb") as graph_file:
        graph_file.write(session.graph.as_graph_def().SerializeToString())


def _within_limit(tensors: "list[Any]", batch: int) -> "list[str]":
    """Return the names of the first tensors that fit. An unknown first dimension is taken to be the batch."""
    total = 0
    for count, tensor in enumerate(tensors):
        size = tensor.dtype.size
        for axis, length in enumerate(tensor.shape.as_list() if tensor.shape.ndims else []):
            size *= length or (1 if axis else batch)
        total += size
        if total > dump.MAX_TENSOR_BYTES:
            limit = f"{dump.MAX_TENSOR_BYTES // 10**6} MB"
            dump.note(
                f"`--tensors` stopped before {tensor.name}, at its limit of {limit}; use a smaller batch"
            )
            return [each.name for each in tensors[:count]]
    return [each.name for each in tensors]
