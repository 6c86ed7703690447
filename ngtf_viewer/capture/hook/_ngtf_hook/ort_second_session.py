"""Makes a session of our own that is set up like the script's, but writes none of its files."""

from typing import Any

from . import ort_log, ort_options

_SWITCHES_OF_FILES = ("ep.context_enable", "ep.share_ep_contexts", "session.debug_layout_transformation")
# A provider's options with these words name its caches and dumps, or replay a recorded run.
_DROPPED_WORDS = ("cache", "dump", "ep_context", "profiling", "cuda_graph")


class SecondSession:
    def __init__(
        self, core: Any, options: Any, providers: Any, settings: Any, disabled_optimizers: Any
    ) -> None:
        self._core, self._options, self._disabled = core, options, set(disabled_optimizers or ())
        pairs: Any = [(each, {}) if isinstance(each, str) else each for each in providers or ()]
        if settings:
            pairs = [(name, own) for (name, _), own in zip(pairs, settings)]
        self._providers = {
            name: {
                str(key): str(value)
                for key, value in own.items()
                if not any(word in str(key) for word in _DROPPED_WORDS)
            }
            for name, own in pairs
            if name in core.get_available_providers()
        }

    def options(self) -> Any:
        options = ort_options.copy(self._core, self._options)
        options.enable_profiling, options.optimized_model_filepath = False, ""
        options.log_severity_level, options.logid = ort_options.ERRORS_ONLY, ort_log.MARK
        for key in _SWITCHES_OF_FILES:
            if ort_options.entry(options, key) == "1":
                options.add_session_config_entry(key, "0")
        if ort_options.entry(options, "session.save_model_format") == "ORT":
            options.add_session_config_entry("session.save_model_format", "ONNX")
        return options

    def create(self, options: Any, model: "str | bytes") -> Any:
        """`model` is a path or a model's bytes."""
        session = self._core.InferenceSession(options, model, isinstance(model, str), False)
        session.initialize_session(list(self._providers), list(self._providers.values()), self._disabled)
        return session
