"""Loads a profile that has no dump beside it, from the modules inside it."""

import re

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.foreign import foreign_kind, not_a
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.profile.xplane import Profile, read_xplane
from ngtf_viewer.loaders.mixed import has_dump_or_model
from ngtf_viewer.loaders.producer import LoadContext
from ngtf_viewer.loaders.tensorflow.graph_file import read_all
from ngtf_viewer.loaders.xla.files import MODULE_OR_FUNCTION_FILE, TRACE_FILE, XPLANE_FILE
from ngtf_viewer.loaders.xla.hlo.profile_modules import read_profile_modules
from ngtf_viewer.loaders.xla.hlo.to_model import add_modules
from ngtf_viewer.model import DumpContents
from ngtf_viewer.words import some

_DUMP = "XLA_FLAGS=--xla_dump_to=DIR"
_OR_DUMP = f"put it into the folder that {_DUMP} writes, or use `ngtf-viewer capture --profile`"
# What profilers and their viewers write, as in `host.op_stats.pb`, and TensorBoard's logs.
_BESIDE_A_PROFILE = re.compile(r".+\.\w+\.pb(\.gz)?|.*trace\.json(\.gz)?|cache_version\.txt|.*tfevents.*")


def load_profile(source: Source, context: LoadContext) -> DumpContents:
    return _dump(source, _with_modules(source), context)


def trace_error(source: Source, context: LoadContext) -> NgtfViewerError:
    """Return the error for a JSON trace that has no dump beside it."""
    name = re.sub(r"trace\.json(\.gz)?$", "xplane.pb", source.basename)
    is_beside = name != source.basename and context.sibling(name)
    other = (
        f"{name}, which is beside it" if is_beside else "the .xplane.pb file that the profiler wrote with it"
    )
    return source.error(f"a JSON trace has times but no modules; open {other}, or {_OR_DUMP}")


def load_profile_folder(folder: Folder, context: LoadContext) -> DumpContents | None:
    """Load the last profile that shows a kernel. Return None if the folder has anything else to load."""
    others = [file for file in folder.files if not _BESIDE_A_PROFILE.fullmatch(file.basename)]
    has_modules = any(MODULE_OR_FUNCTION_FILE.match(file.basename) for file in folder.files)
    if has_modules or has_dump_or_model(others):
        return None
    # Profiles' folders are named by date.
    profiles = [file for file in reversed(folder.files) if XPLANE_FILE.fullmatch(file.basename)]
    if logged := next((file for file in folder.files if _logs_a_graph(file, context)), None):
        if profiles and "/" not in logged.name:
            context.warn(f"{logged.label}: is read; for XLA's kernels and times, open {profiles[0].label}")
        return None
    chosen, errors = _choose(profiles)
    if not chosen:
        traces = (trace_error(file, context) for file in folder.files if TRACE_FILE.fullmatch(file.basename))
        # A log among the other files may still tell why the run failed.
        if any(file.name.removesuffix(".gz").endswith((".txt", ".log", ".json")) for file in others):
            return None
        raise next(iter(errors.values()), None) or next(traces)
    for error in errors.values():
        context.warn(f"{error}; it is left out")
    if rest := [file.name for file in profiles if file is not chosen[0] and file.name not in errors]:
        context.warn(f"{chosen[0].label}: is the profile that is read; to read {some(rest)}, name that file")
    return _dump(*chosen, context)


def _choose(profiles: list[Source]) -> tuple[tuple[Source, Profile] | None, dict[str, NgtfViewerError]]:
    """Return the first profile with kernel events, or else with modules, and the errors of those tried."""
    untimed, errors = None, {}
    for source in profiles:
        try:
            profile = _with_modules(source)
        except NgtfViewerError as error:
            errors[source.name] = error
            continue
        if profile.events:
            return (source, profile), errors
        untimed = untimed or (source, profile)
    return untimed, errors


def _logs_a_graph(file: Source, context: LoadContext) -> bool:
    if "tfevents" not in file.basename:
        return False
    try:
        return bool(read_all(file, LoadContext(context.producers, context.conventions, context.label)))
    except NgtfViewerError:
        return False


def _with_modules(source: Source) -> Profile:
    if not source.head.startswith(b"\n") and foreign_kind(source):
        raise not_a(source, "a profile")
    profile = read_xplane(source)
    if profile.modules:
        return profile
    if profile.events:
        raise source.error(f"the profile has times but no modules; {_OR_DUMP}")
    raise source.error(
        "the profile holds no XLA module; profile a function that XLA compiles, "
        f"with jax.jit or jit_compile=True, or for an old version {_OR_DUMP}"
    )


def _dump(source: Source, profile: Profile, context: LoadContext) -> DumpContents:
    dump = context.dump("xla", [])
    dump.switches, dump.can_fall_back = {"kernels": _DUMP, "memory": _DUMP}, False
    add_modules(dump, read_profile_modules(source, profile, context))
    return dump
