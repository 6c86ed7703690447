"""Node maps, as the classic scripts wrote them or as JSON."""

import json
import pickle
from collections.abc import Mapping

from ngtf_viewer.model import scope_of


def scopes_by_name(clusters: Mapping[str, str]) -> dict[str, str]:
    return {name: scope_of(clusters[name]) for name in sorted(clusters)}


def node_map_file(node_map: Mapping[str, str], as_json: bool) -> bytes:
    if as_json:
        return json.dumps(node_map, indent=1).encode() + b"\n"
    # Python 2 reads no later protocol.
    return pickle.dumps(dict(node_map), protocol=2)
