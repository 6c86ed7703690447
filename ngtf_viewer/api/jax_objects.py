"""The HLO modules of the caller's own JAX objects. JAX is never imported here."""

import re
from typing import Any

from ngtf_viewer.api.objects import ObjectGraph, explained
from ngtf_viewer.errors import NgtfViewerError
from ngtf_viewer.files.folder import Folder
from ngtf_viewer.files.source import from_bytes
from ngtf_viewer.formats.hlo.module import Module
from ngtf_viewer.formats.hlo.traffic import bytes_in
from ngtf_viewer.model import MemoryParts

_NO_TEXT = "capture a run with `ngtf-viewer capture` instead"


def graph_of_jax_object(value: Any) -> ObjectGraph | None:
    """Return the module of a `Compiled`, `Lowered` or `Traced`, also of Flax or Equinox, and else None."""
    if isinstance(value, type | str):
        return None
    if hasattr(value, "as_text") and hasattr(value, "memory_analysis"):
        return _of_compiled(value)
    if hasattr(value, "as_text") and hasattr(value, "compiler_ir"):
        return _of_lowered(value)
    package = type(value).__module__.partition(".")[0]
    if package not in ("jax", "jaxlib", "flax", "equinox"):
        return None
    if inner := getattr(value, "compiled", None) or getattr(value, "lowered", None):
        return graph_of_jax_object(inner)
    if hasattr(value, "lower") and type(value).__name__ == "Traced":
        with explained("this traced function cannot be lowered", _NO_TEXT):
            lowered = value.lower()
        return graph_of_jax_object(lowered)
    if hasattr(value, "lower"):
        name = getattr(value, "__name__", "")
        name = name if name.isidentifier() else "f"
        raise NgtfViewerError(
            f"a jitted function has no module until it has inputs; pass {name}.lower(example).compile()"
        )
    return None


def _of_lowered(lowered: Any) -> ObjectGraph:
    # Unlike `as_text("hlo")`, this keeps the metadata in every version, and leaves out large constants.
    with explained("JAX gives no HLO for this Lowered", "pass lowered.compile()"):
        text = lowered.compiler_ir("hlo").as_hlo_module().to_string()
    source = from_bytes(_name(text), text.encode())
    return ObjectGraph(source, switches={"kernels": "load(lowered.compile())"})


def _of_compiled(compiled: Any) -> ObjectGraph:
    """Return the files that XLA would have dumped: the optimised module, and its total of memory."""
    with explained("JAX gives no HLO for this Compiled", _NO_TEXT):
        text, stated = compiled.as_text(), compiled.memory_analysis()
    if not text:
        raise NgtfViewerError(f"this Compiled's backend does not show its HLO; {_NO_TEXT}")
    name = _name(text)
    files = {"after_optimizations.txt": text}
    parts = _memory_parts(stated, Module(from_bytes(name, text.encode())))
    if parts:
        files["after_optimizations-memory-usage-report.txt"] = f"Total bytes: {sum(parts)} (stated)\n"
    sources = [from_bytes(f"module_0000.{name}.{ending}", each.encode()) for ending, each in files.items()]
    return ObjectGraph(
        Folder(name, sources), memory=parts, switches={"times": "`ngtf-viewer capture --profile`"}
    )


def _name(text: str) -> str:
    found = re.match(r"HloModule ([\w-]+)", text)
    return found[1] if found else "module"


def _memory_parts(stated: Any, module: Module) -> MemoryParts | None:
    """Convert JAX's `memory_analysis()`, which counts a donated input twice and omits constants."""
    sizes = [
        getattr(stated, f"{each}_size_in_bytes", None) for each in ("argument", "output", "alias", "temp")
    ]
    known = [each for each in sizes if isinstance(each, int) and each >= 0]
    if len(known) < len(sizes) or not any(known):
        return None
    inputs, outputs, aliased, temporaries = known
    return MemoryParts(inputs, max(0, outputs - aliased), temporaries, _constant_bytes(module))


def _constant_bytes(module: Module) -> int:
    """Sum the sizes of the constants outside fusions, since only those have buffers."""
    total, pending = 0, [module.entry]
    for computation in pending:
        for each in module.instructions(computation):
            if each.opcode == "constant":
                total += bytes_in(each.shape) or 0
            elif each.opcode != "fusion":
                pending += [name for name in each.callees() if name not in pending]
    return total
