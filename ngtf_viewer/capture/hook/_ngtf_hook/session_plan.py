"""Decides which tensors of a TensorFlow 1 call can be computed again without touching any state."""

import re
from typing import Any, Callable, Iterable

# TensorFlow calls these stateful, but they only read, or keep state for one call.
_HARMLESS = re.compile(
    r"Variable(V2)?|VarHandleOp|ReadVariableOp|ResourceGather(Nd)?|VariableShape|Assert"
    r"|HashTable(V2)?|LookupTable(Find|Size)(V2)?|Iterator(V2)?|OneShotIterator|\w*Queue(V2)?|(TensorArray|Stack)\w*"
)
_WRITES = re.compile(
    r"(Resource)?(Sparse)?(Apply|Scatter(?!Nd$))\w+|Assign\w*|Save\w*|Restore\w*|\w*Is\w*Initialized\w*"
)
_CONTROL_FLOW = re.compile(r"(Ref)?(Switch|Enter|NextIteration)")


def needed_ops(ends: "Iterable[Any]", given: "set[str]") -> "list[Any]":
    """Return the ops that running `ends` takes, if the tensors named in `given` are fed."""
    found = list(dict.fromkeys(ends))
    seen = set(found)
    for op in found:
        for source in [each.op for each in op.inputs if each.name not in given] + list(op.control_inputs):
            if source not in seen:
                seen.add(source)
                found.append(source)
    return found


def is_stateful(op: Any) -> bool:
    return (op.op_def is None or op.op_def.is_stateful) and not _HARMLESS.fullmatch(op.type)


class Plan:
    """The ops that one session call runs, and which can safely run again. `fed` names the fed tensors."""

    def __init__(self, fetches: "list[Any]", targets: "list[Any]", fed: "set[str]") -> None:
        self._fed = fed
        self._ops = needed_ops([each.op for each in fetches if each.name not in fed] + targets, fed)
        used = [each for op in self._ops for each in op.inputs] + fetches
        # Only outputs that something uses: Grappler removes others, such as a batch norm's reserves.
        self._used = {each.name: each for each in used if each.name not in fed}
        self._stateful = [op for op in self._ops if is_stateful(op)]
        # What stateful ops give, such as a data set's batch. It is taken from the script's own call.
        self.drawn = [each for each in self._used.values() if is_stateful(each.op) and _can_feed(each)]

    @property
    def is_inference(self) -> bool:
        """Whether the call computes something from an input, and updates nothing."""
        if any(_WRITES.fullmatch(op.type) for op in self._ops):
            return False
        return bool(self._computed_from_inputs())

    def tensors(self, evaluate: "Callable[[Any], Any]") -> "tuple[list[Any], list[Any]]":
        """Return the tensors to compute again, in the graph's order, and the ops that keep others out."""
        given = self._fed | {each.name for each in self.drawn}
        running = [op for op in self._stateful if not self._is_in_dead_branch(op, given, evaluate)]
        blocked = self._downstream(running, given)
        safe = [each for each in self._computed_from_inputs() if each.op not in blocked]
        return safe, [op for op in running if len(self._downstream([op], given)) > 1]

    def _computed_from_inputs(self) -> "list[Any]":
        inputs = self._fed | {each.name for each in self.drawn}
        readers = [op for op in self._ops if any(each.name in inputs for each in op.inputs)]
        varying = self._downstream(readers, set())
        found = [each for each in self._used.values() if each.op in varying and _can_fetch(each)]
        return sorted(found, key=lambda each: (each.op._id, each.value_index))

    def _downstream(self, ops: "list[Any]", given: "set[str]") -> "set[Any]":
        """Return `ops` and the ops that need them, other than through a tensor in `given`."""
        needed, found, pending = set(self._ops), set(ops), list(ops)
        for op in pending:
            users = [user for each in op.outputs if each.name not in given for user in each.consumers()]
            for user in users + op._control_outputs:
                if user in needed and user not in found:
                    found.add(user)
                    pending.append(user)
        return found

    def _is_in_dead_branch(self, op: Any, given: "set[str]", evaluate: "Callable[[Any], Any]") -> bool:
        """Return whether an op is in a branch that this call does not take, like dropout in inference."""
        branch = op._control_flow_context
        if branch is None or not branch.IsCondContext():
            return False
        # The branch has a copy of the condition, which cannot be fetched.
        condition = branch.pred.op.inputs[0]
        is_pure = condition.name in given or not any(map(is_stateful, needed_ops([condition.op], given)))
        return is_pure and _can_fetch(condition) and bool(evaluate(condition)) != bool(branch.branch)


def _can_fetch(tensor: Any) -> bool:
    op, kind = tensor.op, tensor.dtype
    is_number = kind.is_floating or kind.is_integer or kind.is_bool or kind.is_complex
    return (
        is_number
        and op._control_flow_context is None
        and op.graph.is_fetchable(op)
        and not _CONTROL_FLOW.fullmatch(op.type)
    )


def _can_feed(tensor: Any) -> bool:
    is_value = _can_fetch(tensor) or (
        tensor.dtype.name == "string" and tensor.op._control_flow_context is None
    )
    return is_value and tensor.graph.is_feedable(tensor)
