"""Writes JAX's compilations into the log. JAX's own switch would send them to the script's log handlers."""

import sys
from contextlib import suppress
from typing import Any

from . import dump


def after_import(jax: Any) -> None:
    def on_event(event: str, seconds: float, **details: Any) -> None:
        if event.endswith("backend_compile_duration") and not dump.has_capture_ended():
            # Older versions pass no name, but the function that times the compilation has it.
            name = details.get("fun_name") or sys._getframe(2).f_locals.get("fun_name")
            line = f"ngtf-viewer: Finished XLA compilation of {name} in {seconds:.9f} sec\n"
            with suppress(OSError), open(dump.settings["log"], "ab") as log:
                log.write(line.encode("utf-8", "replace") if name else b"")

    jax.monitoring.register_event_duration_secs_listener(on_event)
