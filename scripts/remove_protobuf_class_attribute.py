#!/usr/bin/env python3
"""The classic `_class` remover."""

from ngtf_viewer.cli.classic import remove_class

__all__: list[str] = []

if __name__ == "__main__":
    remove_class()
