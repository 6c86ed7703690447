"""Finds the profiles in a dump, and which module each of their events belongs to."""

from collections.abc import Callable, Iterator

from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import Source
from ngtf_viewer.formats.profile.events import Event
from ngtf_viewer.formats.profile.trace import read_trace
from ngtf_viewer.loaders.xla.hlo.backend import Backend
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule
from ngtf_viewer.loaders.xla.hlo.names import function_of_module
from ngtf_viewer.loaders.xla.hlo.times import ModuleTimer

Warn = Callable[[str], None]


def add_times(folder: Folder, modules: list[CompiledModule], warn: Warn) -> None:
    """Time each module from the last profile that shows it. Profiles' folders are named by date."""
    if modules and (profiles := list(_profiles(folder, warn))):
        time_modules(profiles, modules, warn)


def time_modules(
    profiles: list[tuple[Source, list[Event]]], modules: list[CompiledModule], warn: Warn
) -> None:
    timers: dict[str, list[ModuleTimer]] = {}
    for module in modules:
        if module.optimised:
            timers.setdefault(module.optimised.name, []).append(ModuleTimer(module, module.optimised))
    latest: dict[ModuleTimer, tuple[Source, list[Event]]] = {}
    for source, events in profiles:
        if not events:
            warn(f"{source.label}: has no event of an XLA kernel, so it gives no times")
        elif not any(event.module in timers for event in events):
            warn(f"{source.label}: shows none of this dump's modules; it is left out")
        latest |= {timer: (source, own) for timer, own in _by_module(source, events, timers, warn).items()}
    for timer, (source, events) in latest.items():
        if problem := timer.apply(events):
            timer.module.time_warning = f"{source.label}: {problem}"


def _profiles(folder: Folder, warn: Warn) -> Iterator[tuple[Source, list[Event]]]:
    """Yield each profile with its events. An xplane is preferred to a JSON trace, as it has module ids."""
    forms: dict[tuple[str, str], list[Source]] = {}
    for match, file in folder.matching(r"(.*?)\.?(?:xplane\.pb|trace\.json)", nested=True):
        forms.setdefault((file.name.rpartition("/")[0], match[1]), []).append(file)
    for files in forms.values():
        for file in sorted(files, key=lambda file: not _is_xplane(file)):
            try:
                yield file, _read(file)
                break
            except NgtfViewerError as error:
                warn(f"{error}; it is left out")


def _is_xplane(file: Source) -> bool:
    return file.name.removesuffix(".gz").endswith(".pb")


def _read(file: Source) -> list[Event]:
    if not _is_xplane(file):
        return read_trace(file)
    from ngtf_viewer.formats.profile.xplane import read_xplane

    return read_xplane(file).events


def _by_module(
    source: Source, events: list[Event], timers: dict[str, list[ModuleTimer]], warn: Warn
) -> dict[ModuleTimer, list[Event]]:
    """Group events by module. Modules of one name are told apart by id, or else by each run's kernels."""
    on_device = {event.module for event in events if event.track.is_device}
    groups: dict[tuple[str, int | None, int | None], list[Event]] = {}
    for event in events:
        # The host's events for a GPU's kernels only time their launch.
        if event.module in timers and event.track.is_device == (event.module in on_device):
            run = event.run_id if event.module_id is None else None
            groups.setdefault((event.module, event.module_id, run), []).append(event)
    found: dict[ModuleTimer, list[Event]] = {}
    unclear: set[ModuleTimer] = set()
    for (name, number, _), own in groups.items():
        fitting = [timer for timer in timers[name] if timer.may_have(number) and timer.fits(own)]
        if not fitting and name in on_device:
            # A device may show work that is no instruction, which must not cost a known module its times.
            fitting = [timer for timer in timers[name] if timer.holds(number)]
        if len(fitting) == 1:
            found.setdefault(fitting[0], []).extend(own)
            continue
        function = function_of_module(name)
        unclear.update(fitting)
        if fitting:
            warn(
                f"{source.label}: does not say which compilation of {function} ran, so those times are left "
                "out; a profile's .xplane.pb file does"
            )
        elif name not in on_device and all(timer.backend is not Backend.CPU for timer in timers[name]):
            device = "TPU" if timers[name][0].backend is Backend.TPU else "GPU"
            warn(f"{source.label}: has no {device} events for {function}, so it gives no times for it")
        else:
            warn(f"{source.label}: shows a compilation of {function} that is not in the dump; it is left out")
    return {timer: own for timer, own in found.items() if timer not in unclear}
