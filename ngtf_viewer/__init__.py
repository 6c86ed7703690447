"""See which layers a graph compiler took, why not the rest, and what each pass changed.

Only the names here and in `ngtf_viewer.classic` are public.
"""

from ngtf_viewer.api.library import Dump, compare, load, sanitize
from ngtf_viewer.errors import NgtfViewerError

__all__ = ["Dump", "NgtfViewerError", "compare", "load", "sanitize"]
