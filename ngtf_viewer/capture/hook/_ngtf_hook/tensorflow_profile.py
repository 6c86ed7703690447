"""Records TensorFlow's profile, from its first op or session on."""

import sys
from typing import Any

from . import dump
from .profile import Profile


def after_import(tf: Any) -> None:
    profiler: Any = sys.modules.get("tensorflow.python.profiler.profiler_v2")
    if profiler is None:
        dump.note(f"`--profile` needs TensorFlow 2.2 or later, and the script has {tf.__version__}")
        return
    profile = Profile("TensorFlow", profiler.start, profiler.stop)
    for owner in (profiler, tf.profiler.experimental, tf.compat.v2.profiler.experimental):
        for name in ("start", "stop"):
            dump.call_before(owner, name, profile.yield_to_script, profile.what)
    for owner in (tf.profiler.experimental.server, tf.compat.v2.profiler.experimental.server):
        dump.call_before(owner, "start", profile.yield_to_script, profile.what)
    # Many processes import TensorFlow and never run it.
    context = sys.modules["tensorflow.python.eager.context"].Context
    dump.call_before(context, "ensure_initialized", profile.start, profile.what)
    dump.call_before(tf.compat.v1.Session, "__init__", profile.start, profile.what)
