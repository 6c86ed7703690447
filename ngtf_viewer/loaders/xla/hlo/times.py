"""Turns a module's events into the mean time of each of its kernels in one run."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from ngtf_viewer.formats.hlo.instruction import Instruction
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.formats.profile.events import Event
from ngtf_viewer.loaders.stalls import find_stalls, stall_warning
from ngtf_viewer.loaders.xla.hlo.asynchronous import is_continuation, is_start, plain_opcode
from ngtf_viewer.loaders.xla.hlo.backend import Backend, backend_of
from ngtf_viewer.loaders.xla.hlo.compiled_module import CompiledModule
from ngtf_viewer.loaders.xla.hlo.files import LEAST_FINGERPRINT
from ngtf_viewer.loaders.xla.hlo.kernels import runs_computations
from ngtf_viewer.model import Kernel, KernelKind
from ngtf_viewer.words import duration

# The stand-in for a GPU's work that the profile ties to no instruction.
UNNAMED = "(unnamed kernels)"
_PS_PER_US = 1e6
# The starts that are instructions in their own right, or that show the instruction they wrap.
_UNWRAPPED = ("async-start", "all-reduce-start", "all-gather-start", "collective-permute-start", "copy-start")
# Work that the events miss is worth a warning from this share of the time that they show.
_MISSED_SHARE = 0.25


class ModuleTimer:
    def __init__(self, module: CompiledModule, optimised: Module) -> None:
        self.module, self._optimised = module, optimised
        self._kernels = {kernel.name: kernel for kernel in module.kernels or ()}
        self.backend = backend_of(optimised, module.files.backend)

    def may_have(self, number: int | None) -> bool:
        """Tell whether events with this number can be this module's. No file's name has a TPU's number."""
        files = self.module.files
        if number is None or files.program is not None:
            return number in (None, files.program)
        return number >= LEAST_FINGERPRINT or number in (
            int(files.id),
            files.own_number,
            *files.later_numbers,
        )

    def holds(self, number: int | None) -> bool:
        """Tell whether the module came with the profile, under this number."""
        return number is not None and number == self.module.files.program

    def _within(self, computations: list[str]) -> Iterator[Instruction]:
        """Yield the instructions of these computations and of all that they run, outermost first."""
        pending = list(dict.fromkeys(computations))
        seen = set(pending)
        for computation in pending:
            for instruction in self._optimised.instructions(computation):
                yield instruction
                if runs_computations(instruction):
                    pending += [name for name in dict.fromkeys(instruction.callees()) if name not in seen]
                    seen.update(instruction.callees())

    @cached_property
    def _instructions(self) -> dict[str, Instruction]:
        return {each.name: each for each in self._within([self._optimised.entry])}

    @cached_property
    def _once_a_run(self) -> set[str]:
        """The instructions outside all loops and branches. A GPU's command buffers are calls."""
        found: set[str] = set()
        pending = [self._optimised.entry]
        for computation in pending:
            for each in self._optimised.instructions(computation):
                if each.opcode == "call" and each.name not in found and each.name not in self._kernels:
                    pending += each.callees()
                found.add(each.name)
        return found

    @cached_property
    def _starts(self) -> dict[str, str]:
        """The asynchronous kernel of each instruction that is a later or an inner part of one."""
        found: dict[str, str] = {}
        starts = [
            each for each in self._instructions.values() if is_start(each) and each.name in self._kernels
        ]
        # A loop may end what was started before it, so that only the channel joins the two.
        channels = {_channel(each): each.name for each in starts}
        for start in filter(runs_computations, starts):
            found |= {each.name: start.name for each in self._within(start.callees())}
        for each in filter(is_continuation, self._instructions.values()):
            before = next(iter(each.operands), "")
            is_direct = before in self._kernels and is_start(self._instructions[before])
            start_name = before if is_direct else found.get(before) or channels.get(_channel(each), UNNAMED)
            found.setdefault(each.name, start_name)
        return found

    def _kernel_of(self, instruction: str) -> str:
        """Return the name under which an event's time counts."""
        if instruction in self._instructions:
            return self._starts.get(instruction, instruction)
        return self._abbreviated.get(instruction.partition(".")[0], instruction)

    @cached_property
    def _abbreviated(self) -> dict[str, str]:
        """The kernel for each opcode written as `X-start`, a short form without the name used in events."""
        found: dict[str, str] = {}
        for each in self._instructions.values():
            if (
                each.opcode.endswith("-start")
                and each.opcode not in _UNWRAPPED
                and each.name in self._kernels
            ):
                found[plain_opcode(each)] = UNNAMED if plain_opcode(each) in found else each.name
        return found

    def _of_kernels(self, events: list[Event]) -> list[Event]:
        """Give each event of an asynchronous pair to its start."""
        names = {name: self._kernel_of(name) for name in {each.instruction for each in events}}
        if all(name == kernel for name, kernel in names.items()):
            return events
        return [each._replace(instruction=names[each.instruction]) for each in events]

    def fits(self, events: list[Event]) -> bool:
        """Tell whether these events, all of the host or all of devices, can be this module's."""
        events = self._of_kernels(events)
        if events[0].track.is_stream:
            named = {each.instruction for each in events if not each.instruction.startswith("command_buffer")}
            return named - {"", UNNAMED} <= self._instructions.keys()
        # The host's events for a device's kernels only time their launch.
        is_here = events[0].track.is_tpu or self.backend is Backend.CPU
        return is_here and self._host_times(events).keys() - {UNNAMED} <= self._instructions.keys()

    def apply(self, recorded: list[Event]) -> str | None:
        """Fill in the module's times and runs. Return what the user should be warned of, if anything."""
        module, events, on_gpu = self.module, self._of_kernels(recorded), recorded[0].track.is_stream
        launched = self._launched(events) if on_gpu else [each.instruction for each in events]
        runs = self._runs(recorded, launched)
        if not runs:
            return f"does not show how often {module.function} ran, so its times are left out"
        totals = self._device_times(events, launched, runs) if on_gpu else self._host_times(events)
        for name in totals.keys() - self._instructions.keys() - {UNNAMED}:
            totals[UNNAMED] += totals.pop(name)
        on_host = (e for e in events if e.instruction in self._kernels and not e.track.is_device)
        calls = ((each.instruction, each.name, each.duration_ps / _PS_PER_US) for each in on_host)
        stalls = find_stalls(calls, totals.total() / _PS_PER_US)
        # While one device stalls, the others wait inside a collective, and no event tells how long.
        keeps_stalls = any(each.kind is KernelKind.COLLECTIVE for each in self._kernels.values())
        for name, excess in () if keeps_stalls else stalls.items():
            totals[name] = max(0, totals[name] - round(excess * _PS_PER_US))
        kernels = list(self._kernels.values())
        if UNNAMED in totals:
            module.partly_timed = {op for each in kernels if each.name not in totals for op in each.origins}
            kernels.append(Kernel(UNNAMED, "unknown", module.function, ()))
        module.runs = runs
        module.kernels = [
            each._replace(time_us=totals[each.name] / runs / _PS_PER_US) if each.name in totals else each
            for each in kernels
        ]
        if UNNAMED in totals and any(each.instruction.startswith("command_buffer") for each in events):
            return (
                f"CUDA graphs hide which kernels of {module.function} took some of the time; "
                "add --xla_gpu_enable_command_buffer= to XLA_FLAGS"
            )
        stalled = stalls and stall_warning(module.function, stalls, not keeps_stalls)
        missed = self._missed_work(events, totals.total())
        return "; ".join(str(each) for each in (missed, stalled) if each) or None

    def _missed_work(self, events: list[Event], shown_ps: int) -> str | None:
        """Note the time that the profile missed in each kernel, and return a warning, if there is much.

        The event of a kernel that is handed to a thread pool may end long before its work does.
        The time up to its end mark is only a bound, since the work may wait for a thread.
        """
        missed: Counter[str] = Counter()
        for event in events:
            if event.instruction in self._kernels:
                missed[event.instruction] += event.overrun_ps
        if missed.total() <= _MISSED_SHARE * shown_ps:
            return None
        self.module.kernels = [
            each._replace(missed_us=missed[each.name] / self.module.runs / _PS_PER_US)
            for each in self.module.kernels or ()
        ]
        ((worst, most),) = missed.most_common(1)
        whole, part = (duration(each / self.module.runs / _PS_PER_US) for each in (missed.total(), most))
        return (
            f"the times of {self.module.function} (module {self.module.files.id}) miss up to {whole} a run, "
            f"{part} of it in {worst}: "
            "the profile does not time the work that a kernel hands to other threads"
        )

    def _runs(self, events: list[Event], launched: list[str]) -> int:
        """Count the runs by the instructions outside all loops. Each device's run counts as one.

        The usual count is taken, since a library call may launch one kernel several times. The events
        of an asynchronous pair are counted apart.
        """
        counts = Counter(
            (name, event.name, event.instruction if event.instruction in self._starts else None)
            for name, event in zip(launched, events, strict=True)
            if name in self._once_a_run
        )
        usual = Counter(counts.values())
        if usual:
            return min(usual, key=lambda count: (-usual[count], count))
        return len({event.run_id for event in events} - {None})

    def _host_times(self, events: list[Event]) -> Counter[str]:
        """Total each instruction's time on the host or a TPU. What happens within a kernel counts once."""
        totals: Counter[str] = Counter()
        around: list[Event] = []
        for event in sorted(events, key=lambda each: (each.track, each.start_ps, -each.duration_ps)):
            end = event.start_ps + event.duration_ps
            while around and (
                around[-1].track != event.track or around[-1].start_ps + around[-1].duration_ps < end
            ):
                around.pop()
            is_kernel = event.instruction in self._kernels
            if around and not is_kernel:
                continue
            totals[event.instruction] += event.duration_ps
            if around:
                totals[around[-1].instruction] -= event.duration_ps
            if is_kernel:
                around.append(event)
        return totals

    def _launched(self, events: list[Event]) -> list[str]:
        """Return the kernel of each GPU event. In a CUDA graph, only the name of its code tells that."""
        by_code = {re.sub(r"[.\-]", "_", name): name for name in self._kernels}
        return [
            each.instruction if each.instruction in self._kernels else by_code.get(each.name, UNNAMED)
            for each in events
        ]

    def _device_times(self, events: list[Event], launched: list[str], runs: int) -> Counter[str]:
        """Total each kernel's GPU time.

        Equal fusions share code, so a name launched more than once a run counts as unnamed.
        """
        guessed = Counter(
            name for name, each in zip(launched, events, strict=True) if name != each.instruction
        )
        reused = {name for name, count in guessed.items() if name in self._once_a_run and count > runs}
        totals: Counter[str] = Counter()
        for name, event in zip(launched, events, strict=True):
            totals[UNNAMED if name in reused else name] += event.duration_ps
        return totals


def _channel(instruction: Instruction) -> tuple[str, str]:
    """Return a key that a start shares with its done, if they have a channel."""
    return plain_opcode(instruction), instruction.attributes().get("channel_id", instruction.name)
