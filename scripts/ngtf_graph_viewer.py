#!/usr/bin/env python3
"""The classic graph viewer: its command and its functions."""

from ngtf_viewer.classic import (
    graphdef_to_dot,
    graphdef_to_tensorboard,
    load_file,
    modify_node_names,
    prepend_to_name,
    preprocess,
    protobuf_to_dot,
    protobuf_to_grouped_tensorboard,
    sanitize_node_names,
)
from ngtf_viewer.cli.classic import graph_viewer

__all__ = [
    "graphdef_to_dot",
    "graphdef_to_tensorboard",
    "load_file",
    "modify_node_names",
    "prepend_to_name",
    "preprocess",
    "protobuf_to_dot",
    "protobuf_to_grouped_tensorboard",
    "sanitize_node_names",
]

if __name__ == "__main__":
    graph_viewer()
