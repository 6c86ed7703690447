"""Restores the path and call stack of an op that JAX hoisted out of a scan."""

from os.path import commonprefix

from ngtf_viewer.formats.hlo.metadata import Metadata, Stack, StackFrame


def put_back(op: Metadata, loop: Metadata, body: StackFrame) -> Metadata | None:
    """Return a hoisted op's original metadata, or None if it did not come from this loop.

    `body` is a frame of the loop's function. A hoisted op's stack jumps from that function to the frames
    around the loop, skipping its callers.
    """
    depths = [at for at, frame in enumerate(op.stack) if _is_same_function(frame, body)]
    # Loops that nest in one function of a library cannot be told apart.
    if not depths or any(_is_same_function(frame, body) for frame in loop.stack):
        return None
    inner, outer = op.stack[: depths[-1] + 1], op.stack[depths[-1] + 1 :]
    if op.op_name.startswith(f"{loop.op_name}/") or not _lies_around(outer, loop.stack):
        return None
    shared = commonprefix([op.op_name, f"{loop.op_name}/"]).rfind("/") + 1
    return op._replace(op_name=f"{loop.op_name}/{op.op_name[shared:]}", stack=inner + loop.stack)


def _is_same_function(first: StackFrame, second: StackFrame) -> bool:
    return bool(first.function) and (first.file, first.function) == (second.file, second.function)


def _lies_around(outer: Stack, stack: Stack) -> bool:
    return bool(stack) and stack[0] not in outer and stack[len(stack) - len(outer) :] == outer
