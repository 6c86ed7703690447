"""Modules and profiles of devices that the tests do not have, in the forms that XLA's source gives them."""

import json
import re

from ngtf_viewer.formats.hlo.proto_schema import classes
from ngtf_viewer.formats.profile.xplane import space_class

ASYNC_GPU = """HloModule jit_step, is_scheduled=true, num_partitions=2

%add (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %s = f32[] add(%a, %b)
}

%fused (p: f32[8,8]) -> f32[8,8] {
  %p = f32[8,8]{1,0} parameter(0)
  ROOT %t = f32[8,8]{1,0} tanh(%p), metadata={op_name="jit(step)/dense/tanh"}
}

%scattering (q: f32[8,8]) -> f32[4,8] {
  %q = f32[8,8]{1,0} parameter(0)
  ROOT %reduce-scatter.1 = f32[4,8]{1,0} reduce-scatter(%q), channel_id=1, replica_groups={{0,1}}, \
use_global_device_ids=true, dimensions={0}, to_apply=%add, metadata={op_name="jit(step)/sync/reduce_scatter"}
}

%on_a_stream (r: f32[8,8]) -> f32[8,8] {
  %r = f32[8,8]{1,0} parameter(0)
  ROOT %wrapped_tanh = f32[8,8]{1,0} fusion(%r), kind=kLoop, calls=%fused
}

ENTRY %main (x: f32[8,8]) -> f32[8,8] {
  %x = f32[8,8]{1,0} parameter(0), metadata={op_name="x"}
  %fusion-start = ((f32[8,8]{1,0}), f32[8,8]{1,0}) async-start(%x), calls=%on_a_stream
  %fusion-done = f32[8,8]{1,0} async-done(%fusion-start)
  %scatter-start = ((f32[8,8]{1,0}), f32[4,8]{1,0}) async-start(%fusion-done), calls=%scattering
  %scatter-update = ((f32[8,8]{1,0}), f32[4,8]{1,0}) async-update(%scatter-start)
  %scatter-done = f32[4,8]{1,0} async-done(%scatter-update)
  %gather-start = (f32[4,8]{1,0}, f32[8,8]{1,0}) all-gather-start(%scatter-done), channel_id=2, \
replica_groups=[1,2]<=[2], dimensions={0}, use_global_device_ids=true, \
metadata={op_name="jit(step)/sync/all_gather"}
  %gather-done = f32[8,8]{1,0} all-gather-done(%gather-start)
  ROOT %gemm = f32[8,8]{1,0} custom-call(%gather-done, %x), custom_call_target="__cublas$gemm", \
metadata={op_name="jit(step)/head/dot_general"}
}
"""
ASYNC_TPU = """HloModule jit_step, is_scheduled=true

%again (c: f32[8,8]) -> pred[] {
  %c = f32[8,8]{1,0:T(8,128)} parameter(0)
  ROOT %yes = pred[]{:T(512)} constant(true)
}

%body (b: f32[8,8]) -> f32[8,8] {
  %b = f32[8,8]{1,0:T(8,128)} parameter(0)
  ROOT %tanh.2 = f32[8,8]{1,0:T(8,128)} tanh(%b), metadata={op_name="jit(step)/while/body/cell/tanh"}
}

ENTRY %main (x: f32[8,128]) -> f32[8,8] {
  %x = f32[8,128]{1,0:T(8,128)} parameter(0), metadata={op_name="x"}
  %copy-start = (f32[8,128]{1,0:T(8,128)S(1)}, f32[8,128]{1,0:T(8,128)}, u32[]{:S(2)}) copy-start(%x)
  %copy-done = f32[8,128]{1,0:T(8,128)S(1)} copy-done(%copy-start)
  %convolution.1 = f32[8,8]{1,0:T(8,128)} convolution(%copy-done, %x), dim_labels=bf_oi->bf, \
metadata={op_name="jit(step)/dense/dot_general"}
  ROOT %while.1 = f32[8,8]{1,0:T(8,128)} while(%convolution.1), condition=%again, body=%body
}
"""
# A hash, so large that it is negative as a signed number.
TPU_PROGRAM = 2**63 + 12345
_TPU_RUN = [("copy-start", 0, 1), ("copy-done", 1, 9), ("convolution.1", 10, 100), ("while.1", 110, 50)]
_TPU_RUN += [("tanh.2", 115, 20), ("tanh.2", 135, 20)]
TPU_TIMES = {"copy-start": 10, "convolution.1": 100, "tanh.2": 40}


def tpu_tracks(name_of=str):
    """Two runs of `ASYNC_TPU`. The instructions' events do not name their module."""
    starts = (0, 1000)
    return {
        "XLA Modules": [(f"jit_step({TPU_PROGRAM})", start, 160, {}) for start in starts],
        "XLA Ops": [(name_of(op), start + at, length, {}) for start in starts for op, at, length in _TPU_RUN],
        "Async XLA Ops": [(name_of("copy-start"), start, 10, {}) for start in starts],
    }


def proto_of(text):
    """Return the `HloProto` that XLA's own parser makes of a module's text."""
    from jaxlib._hlo import hlo_module_from_text

    proto = classes()["Proto"]()
    proto.module.ParseFromString(hlo_module_from_text(text).as_serialized_hlo_module_proto())
    return proto.SerializeToString()


def write_trace(path, planes):
    """Write what `write_xplane` takes as a JSON trace."""
    events = []
    for pid, (process, lines) in enumerate(planes.items()):
        events.append({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": process}})
        for tid, (thread, own) in enumerate(lines.items()):
            place = {"pid": pid, "tid": tid}
            events.append({"ph": "M", **place, "name": "thread_name", "args": {"name": thread}})
            events += [{"ph": "X", **place, "name": n, "ts": ts, "dur": d, "args": a} for n, ts, d, a in own]
    path.write_text(json.dumps({"traceEvents": events}))


def write_xplane(path, planes, modules=None):
    """`planes` has lines by name, each a list of (name, start, µs, fields). `modules` are protos."""
    space = space_class()()
    for plane_name, lines in planes.items():
        plane, ids = space.planes.add(name=plane_name.encode()), {}

        def id_of(text, ids=ids):
            return ids.setdefault(text, len(ids) + 1)

        for line_name, events in lines.items():
            line = plane.lines.add(name=line_name.encode())
            for name, start, length, fields in events:
                event = line.events.add(
                    kind_id=id_of(name), offset_ps=start * 10**6, duration_ps=length * 10**6
                )
                for key, value in fields.items():
                    stored = {"signed": value} if isinstance(value, int) else {"text_id": id_of(value)}
                    event.stats.add(name_id=id_of(key), **stored)
        for text, key in ids.items():
            plane.kinds.add(key=key).value.name = plane.names.add(key=key).value.name = text.encode()
    if modules:
        plane = space.planes.add(name=b"/host:metadata")
        plane.names.add(key=1).value.name = b"Hlo Proto"
        for key, (label, proto) in enumerate(modules.items()):
            kind = plane.kinds.add(key=key).value
            kind.name = label.encode()
            kind.stats.add(name_id=1, data=proto)
    path.write_bytes(space.SerializeToString())


def live_memory(ranges_text, assignment_text):
    """Return each value's first and last step, and the most bytes that the live values' addresses cover."""
    found = re.findall(r"(?m)^ +(\S+):(\d+)-(\d+)$", ranges_text)
    ranges = {name.removesuffix("{}"): (int(first), int(last)) for name, first, last in found}
    steps = {}
    for number, block in enumerate(assignment_text.split("\nallocation ")):
        for name, size, offset in re.findall(r"value: <\d+ (\S+) .*?size=(\d+),offset=(\d+)", block):
            first, last = ranges.get(name.removesuffix("{}"), (0, -1))
            for step in range(first, last + 1):
                sizes = steps.setdefault(step, {})
                sizes[number, offset] = max(int(size), sizes.get((number, offset), 0))
    return ranges, max(sum(each.values()) for each in steps.values())
