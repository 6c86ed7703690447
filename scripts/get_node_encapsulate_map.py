#!/usr/bin/env python3
"""The classic node map writer: its command and its function."""

from ngtf_viewer.classic import create_node_encapsulate_map_pkl
from ngtf_viewer.cli.classic import encapsulate_map

__all__ = ["create_node_encapsulate_map_pkl"]

if __name__ == "__main__":
    encapsulate_map()
