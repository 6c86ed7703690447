"""TensorBoard event files: TFRecords of Event messages."""

import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from google.protobuf.message import DecodeError

from ngtf_viewer.errors import Warn
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.schema import ShallowMetaGraph

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_RUN_METADATA_PLUGINS = ("graph_run_metadata", "graph_run_metadata_graph")
_TIMED_DEVICE = re.compile(r"device:[^:]+:\d+$")


class Span(NamedTuple):
    """When a node ran, and on which device."""

    node: str
    device: str
    start_us: int
    length_us: int


def _checksum(data: bytes) -> int:
    import google_crc32c

    crc = int(google_crc32c.value(data))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def is_event_file(head: bytes) -> bool:
    if len(head) < _HEADER.size or any(head[5:8]):
        return False
    return bool(_HEADER.unpack_from(head)[1] == _checksum(head[:8]))


def records(source: Source, warn: Warn) -> Iterator[tuple[int, bytes]]:
    held, offset = bytearray(), 0
    for chunk in source.chunks():
        held += chunk
        while len(held) >= _HEADER.size:
            size, size_checksum = _HEADER.unpack_from(held)
            end = _HEADER.size + size
            if size_checksum != _checksum(bytes(held[:8])):
                raise source.error(f"the record at byte {offset:,} has a damaged length")
            if len(held) < end + _FOOTER.size:
                break
            record = bytes(held[_HEADER.size : end])
            if _FOOTER.unpack_from(held, end)[0] != _checksum(record):
                raise source.error(f"the record at byte {offset:,} is damaged: its checksum is wrong")
            yield offset, record
            del held[: end + _FOOTER.size]
            offset += end + _FOOTER.size
    if held:
        warn(f"the record at byte {offset:,} is truncated")


def read_event_graphs(source: Source, warn: Warn) -> list[bytes]:
    """The serialised GraphDefs. TensorFlow 1 repeats each in a MetaGraph, which then does not count."""
    from tensorboard.compat.proto import config_pb2, event_pb2

    graphs, repeats = [], []
    cut_short: list[str] = []
    for offset, record in records(source, cut_short.append):
        try:
            event = event_pb2.Event.FromString(record)
            graphs.append(event.graph_def)
            repeats.append(ShallowMetaGraph.FromString(event.meta_graph_def).graph_def)
            for value in event.summary.value:
                plugin = value.metadata.plugin_data.plugin_name
                for content in value.tensor.string_val:
                    if plugin in _RUN_METADATA_PLUGINS:
                        traced = config_pb2.RunMetadata.FromString(content).function_graphs
                        graphs += [each.pre_optimization_graph.SerializeToString() for each in traced]
        except DecodeError as error:
            raise source.error(f"the record at byte {offset:,} is not a TensorBoard event") from error
    found = list(dict.fromkeys(filter(None, graphs))) or list(dict.fromkeys(filter(None, repeats)))
    if not found:
        raise source.error(cut_short[0] if cut_short else "this event file holds no graph")
    for message in cut_short:
        warn(f"{source.label}: {message}; the graphs before it were read")
    return found


def event_file(graph_def: bytes, spans: Sequence[Span], step: int = 0, clears_times: bool = False) -> bytes:
    """Return a log of one graph and, if there are any, its nodes' times.

    A TensorBoard that is running keeps an earlier log's times, unless `clears_times` replaces them by none.
    """
    from tensorboard.compat.proto import config_pb2, event_pb2

    metadata, devices = config_pb2.RunMetadata(), {}
    for span in spans:
        # A node takes on the device that its time is listed under, and times under other names are ignored.
        device = span.device if _TIMED_DEVICE.search(span.device) else "/device:UNKNOWN:0"
        if device not in devices:
            devices[device] = metadata.step_stats.dev_stats.add(device=device)
        devices[device].node_stats.add(
            node_name=span.node, all_start_micros=span.start_us, all_end_rel_micros=span.length_us
        )
    times = metadata.SerializeToString()
    events = [event_pb2.Event(file_version="brain.Event:2"), event_pb2.Event(step=step, graph_def=graph_def)]
    if spans or clears_times:
        tagged = event_pb2.TaggedRunMetadata(tag="timings", run_metadata=times)
        events.append(event_pb2.Event(step=step, tagged_run_metadata=tagged))
    parts = []
    for event in events:
        record = event.SerializeToString()
        header = _HEADER.pack(len(record), _checksum(struct.pack("<Q", len(record))))
        parts += [header, record, _FOOTER.pack(_checksum(record))]
    return b"".join(parts)
