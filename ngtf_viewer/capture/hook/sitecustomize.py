"""Python imports this at start-up. It starts the hook, then runs the `sitecustomize` that it hides.

Any Python that the command starts reads this file, so it is valid Python 2 as well.
"""

import os
import sys

if sys.hexversion >= 0x03060000:
    __import__("_ngtf_hook.watch").watch.start()

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [_entry for _entry in sys.path if os.path.abspath(_entry) != _here]
_ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _ours)
