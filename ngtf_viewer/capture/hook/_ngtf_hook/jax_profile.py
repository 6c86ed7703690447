"""Records JAX's profile, from its first compilation on."""

import sys
from contextlib import suppress
from typing import Any

from . import dump
from .profile import Profile


def after_import(jax: Any) -> None:
    start_trace, stop_trace = jax.profiler.start_trace, jax.profiler.stop_trace

    def start(folder: str) -> None:
        if not hasattr(jax.profiler, "ProfileOptions"):
            start_trace(folder)
            return
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = 0  # Tracing each Python call is slow, and shows no kernel.
        start_trace(folder, profiler_options=options)

    def stop() -> None:
        # JAX runs ahead of the device, and a kernel that is still running would be missed.
        for array in jax.live_arrays():
            with suppress(Exception):
                array.block_until_ready()
        stop_trace()

    profile = Profile("JAX", start, stop)

    # Starting any sooner would start the backend, before the script has configured it.
    def on_event(event: str, *args: Any, **kwargs: Any) -> None:
        if event.endswith("backend_compile_duration"):
            profile.start()

    for owner in (jax.profiler, sys.modules["jax._src.profiler"]):
        for name in ("start_trace", "stop_trace", "start_server"):
            dump.call_before(owner, name, profile.yield_to_script, profile.what)
    jax.monitoring.register_event_duration_secs_listener(on_event)
