"""See which layers a graph compiler took, why not the rest, and what each pass changed.

Only the names here and in `ngtf_viewer.classic` are public.
"""

from ngtf_viewer.api.library import Dump, compare, load, sanitize
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.results import CompareResult, DiffResult, PassesResult, ReportResult, WhyResult

# setup.cfg reads this without importing the package, so it must stay a literal.
__version__ = "0.2.0"

__all__ = [
    "CompareResult",
    "DiffResult",
    "Dump",
    "NgtfViewerError",
    "PassesResult",
    "ReportResult",
    "WhyResult",
    "compare",
    "load",
    "sanitize",
]
