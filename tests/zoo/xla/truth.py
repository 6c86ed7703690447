"""Reads the modules that each kernel works for from the twin's dump, where every call has its own scope."""

import re

_HEADER = re.compile(r"^(ENTRY )?%?([\w.-]+) \(.*\{$")
_INSTRUCTION = re.compile(r"^\s+(?:ROOT )?%?([\w.-]+) = (.*?) ([a-z][\w-]*)\((.*)")
_CALLEES = re.compile(r"(?:calls|body|condition|to_apply|_computations?)=(\{[^}]*\}|%?[\w.-]+)")
_NO_WORK = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast")


def step_module(dump):
    """The training step is by far the largest function that takes labels."""
    found = [path for path in dump.glob("*after_optimizations.txt") if "step" in path.name]
    return max(found, key=lambda path: path.stat().st_size)


def kernels_in(path):
    """Return each kernel's name, its shape and opcode, and the module of each instruction in it, or None."""
    computations, entry = {}, None
    for line in path.read_text().splitlines():
        if header := _HEADER.match(line):
            current = computations[header[2]] = []
            entry = header[2] if header[1] else entry
        elif found := _INSTRUCTION.match(line):
            current.append(found.groups())

    def callees(rest):
        attributes = re.sub(r'op_name="[^"]*"', "", rest)
        return [name for listed in _CALLEES.findall(attributes) for name in re.findall(r"[\w.-]+", listed)]

    def modules(opcode, rest):
        is_group = opcode in ("fusion", "call", "while", "conditional")
        inner = [each for name in callees(rest) for each in computations[name]] if is_group else []
        found = {
            path
            for _, _, op, tail in inner
            if op not in (("parameter", "constant") if opcode == "fusion" else _NO_WORK)
            for path in modules(op, tail)
        }
        named = re.search(r'op_name="([^"]+)"', rest)
        # XLA joins the names of merged instructions.
        scopes = (re.findall(r"zoo\.([\w.]+)", name) for name in re.split("[;:]", named[1])) if named else ()
        return found or {max(each, key=len, default=None) for each in scopes}

    def pool_searches(instructions):
        """XLA's select_and_scatter_expander makes iotas, a reduce-window and a concatenate, without names."""
        nameless = {name: rest for name, _, op, rest in instructions if not modules(op, rest)}
        found = {}
        for name, _, opcode, rest in instructions:
            queue = [rest] if "scatter" in name and re.search("select_and_scatter|MaxPoolGrad", rest) else []
            for text in queue:
                for operand in re.findall(r"%([\w.-]+)", text):
                    if operand in nameless and re.search("iota|reduce-window|concatenate|get-tuple", operand):
                        found.setdefault(operand, set()).update(modules(opcode, rest))
                        queue.append(nameless[operand])
        return found

    kernels, pending = [], [entry]
    for computation in pending:
        searches = pool_searches(computations[computation])
        for name, shape, opcode, rest in computations[computation]:
            # The profiler shows that a small call runs as one kernel.
            if opcode in ("while", "call", "conditional") and "xla_cpu_small_call" not in rest:
                pending += [each for each in callees(rest) if each not in pending]
            elif opcode not in _NO_WORK:
                kernels.append((name, (shape, opcode), searches.get(name) or modules(opcode, rest)))
    return kernels


def modules_by_kernel(folder):
    """Scopes change no code, so the twin has the same kernels in the same order."""
    ours, twins = (kernels_in(step_module(folder / name)) for name in ("dump", "twin"))
    assert [each[1] for each in ours] == [each[1] for each in twins], "the twin compiled to other kernels"
    return {name: modules for (name, _, _), (_, _, modules) in zip(ours, twins, strict=True)}
