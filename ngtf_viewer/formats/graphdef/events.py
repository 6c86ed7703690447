"""TensorBoard event files: TFRecords of Event messages."""

import struct
from collections.abc import Iterator, Mapping

from google.protobuf.message import DecodeError

from ngtf_viewer.errors import Warn
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef.schema import ShallowMetaGraph

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_RUN_METADATA_PLUGINS = ("graph_run_metadata", "graph_run_metadata_graph")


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


def event_file(graph_def: bytes, times_us: Mapping[str, tuple[int, int]]) -> bytes:
    """A log of one graph and, if given, its nodes' start times and durations."""
    from tensorboard.compat.proto import config_pb2, event_pb2

    events = [event_pb2.Event(file_version="brain.Event:2"), event_pb2.Event(graph_def=graph_def)]
    if times_us:
        metadata = config_pb2.RunMetadata()
        device = metadata.step_stats.dev_stats.add(device="/device:NGRAPH:0")
        for name, (start, duration) in times_us.items():
            device.node_stats.add(node_name=name, all_start_micros=start, all_end_rel_micros=duration)
        tagged = event_pb2.TaggedRunMetadata(tag="timings", run_metadata=metadata.SerializeToString())
        events.append(event_pb2.Event(tagged_run_metadata=tagged))
    parts = []
    for event in events:
        record = event.SerializeToString()
        header = _HEADER.pack(len(record), _checksum(struct.pack("<Q", len(record))))
        parts += [header, record, _FOOTER.pack(_checksum(record))]
    return b"".join(parts)
