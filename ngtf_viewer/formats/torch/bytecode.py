"""Reads the disassembly of the rest of a function after a break, which newer versions put into the trace.

It is the whole function's code, behind a prologue that jumps to the break.
"""

import re

_PROLOGUE = "(__is_tracing_resume_prologue)"
_JUMP = re.compile(r"\bJUMP_\w+ +\d+ \(to (\w+)\)")
_LOOP = re.compile("JUMP_BACKWARD|JUMP_ABSOLUTE")
# From Python 3.13 one instruction may store two variables, or store one and load another.
_STORE = re.compile(r"\bSTORE_(?:FAST|DEREF)(\w*) +\d+ \((.*)\)")


def assigned_before_break(disassembly: str) -> set[str] | None:
    """Return the variables that the function may have assigned by the break, or None if that is unknown."""
    _, prologue, code = disassembly.rpartition(_PROLOGUE)
    jump = _JUMP.search(code) if prologue else None
    target = jump and re.search(rf"\s{jump[1]}:? +[A-Z]", code)
    if not target:
        return None
    # In a loop, the code after the break may have run too.
    stores = _STORE.findall(code if _LOOP.search(code, target.start()) else code[: target.start()])
    return {name for second, names in stores for name in names.split(", ")[: 1 if "LOAD" in second else 2]}
