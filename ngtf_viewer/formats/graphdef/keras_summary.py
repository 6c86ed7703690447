"""The model configs that Keras's TensorBoard callback writes into event files."""

from google.protobuf.message import DecodeError

from ngtf_viewer.errors import Warn
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.graphdef import events

# The summary's tag, with its field number and length. The callback writes it before anything else.
_TAG = b"\x0a\x05keras"


def has_keras_summary(source: Source) -> bool:
    return _TAG in source.head and events.is_event_file(source.head)


def read_keras_configs(source: Source, warn: Warn) -> tuple[list[bytes], bool]:
    """Return the JSON of each model, and whether the file also holds a graph of ops."""
    from tensorboard.compat.proto import event_pb2

    configs: list[bytes] = []
    has_ops = False
    for offset, record in events.records(source, warn):
        try:
            event = event_pb2.Event.FromString(record)
        except DecodeError as error:
            raise source.error(f"the record at byte {offset:,} is not a TensorBoard event") from error
        has_ops |= bool(event.graph_def)
        for value in event.summary.value:
            if value.metadata.plugin_data.plugin_name == "graph_keras_model":
                configs += value.tensor.string_val
    return configs, has_ops
