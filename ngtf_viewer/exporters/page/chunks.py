"""The page's data, packed in pieces so that it can unpack each only when it needs it."""

import gzip
import json
from typing import Any


def store(chunks: dict[bytes, int], value: Any) -> int:
    """Add a value and return its position. Equal values, as of passes that changed nothing, share one."""
    text = json.dumps(value, separators=(",", ":"), check_circular=False)
    packed = gzip.compress(text.encode(), compresslevel=3, mtime=0)
    return chunks.setdefault(packed, len(chunks))
