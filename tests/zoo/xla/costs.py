"""Marks our arithmetic against XLA's cost analysis, and our live values against its live ranges."""

import re
import tempfile
from pathlib import Path

import ngtf_viewer
from tests.xla_support import live_memory
from tests.zoo.exhibit import claim
from tests.zoo.xla.truth import step_module

PRODUCTS, ARITHMETIC = "A product's arithmetic", "A step's arithmetic"
LIVE_SET, LIVE_LAYER = "The values alive at the peak", "A live value's layer"
_COMPUTATION = re.compile(r"^(?:ENTRY )?%?([\w.-]+) \(.*\{\n(?:.+\n)+?\}\n", re.MULTILINE)
_LINE = re.compile(r"^\s+(?:ROOT )?%([\w.-]+) = (.*?) ([a-z][\w-]*)\(([^)]*)\)(.*)", re.MULTILINE)
_PRODUCT = re.compile(r" (dot|convolution)\(")


def xlas_flops(text):
    import jax
    from jaxlib import _hlo, _jax

    module = _hlo.hlo_module_from_text(re.sub(r", metadata=\{.*?\}(?=,|$)", "", text, flags=re.MULTILINE))
    return _jax.hlo_module_cost_analysis(jax.devices("cpu")[0].client, module).get("flops", 0)


def _alone(line, shapes, computations):
    """Return a module that has one kernel of another."""
    _, shape, opcode, operands, rest = line
    needed = re.findall(r"(?:calls|to_apply)=%([\w.-]+)", rest)
    for name in needed:
        needed += re.findall(r"(?:calls|to_apply)=%([\w.-]+)", computations[name])
    names = re.findall(r"%([\w.-]+)", operands)
    inputs = [f"%{name} = {shapes[name]} parameter({n})" for n, name in enumerate(dict.fromkeys(names))]
    called = "".join(computations[name] for name in dict.fromkeys(reversed(needed)))
    entry = "\n".join([*inputs, f"ROOT %alone = {shape} {opcode}({operands}){rest}"])
    return f"HloModule alone\n{called}\nENTRY %entry {{\n{entry}\n}}"


def arithmetic_claims(folder):
    """XLA counts a loop's body once, so both count a copy of the module whose loops have one trip."""
    path = step_module(folder / "dump")
    text = re.sub(r'("known_trip_count":\{"n":")\d+', r"\g<1>1", path.read_text())
    with tempfile.TemporaryDirectory() as temporary:
        (copy := Path(temporary, path.name)).write_text(text)
        (graph,) = ngtf_viewer.load(copy).report()["graphs"]
    computations = {found[1]: found[0] for found in _COMPUTATION.finditer(text)}
    lines = {line[0]: line for line in _LINE.findall(text)}
    shapes = {name: line[1] for name, line in lines.items()}
    for kernel in graph["kernels"]:
        if kernel["op"] in ("dot", "convolution", "fusion"):
            alone = _alone(lines[kernel["name"]], shapes, computations)
            if _PRODUCT.search(alone):
                yield _flops_claim(PRODUCTS, kernel["name"], kernel["flops"], xlas_flops(alone))
    if "custom_call_target" in text:
        yield claim(ARITHMETIC, "the step", graph["flops"] is None, "it has a call that XLA cannot count")
    # Some versions of XLA print a tuple's element in a form that others cannot parse.
    elif "#" not in "".join(line[3] for line in lines.values()):
        whole = text[: text.index("\n")] + "\n" + "".join(computations.values())
        yield _flops_claim(ARITHMETIC, "the step", graph["flops"], xlas_flops(whole))


def _flops_claim(kind, subject, ours, xlas):
    is_right = None if ours is None else abs(ours - xlas) <= 0.01 * xlas
    return claim(kind, subject, is_right, f"{ours}, not {xlas}")


def _bytes_in_use(path, sizes, peak):
    """XLA lists twice what is overwritten in place. Inputs count once, and all do if the sum is too high."""
    assignment, slices = path.with_name(f"{path.stem}-buffer-assignment.txt").read_text(), {}
    for number, block in enumerate(assignment.split("\nallocation ")):
        if sum(sizes.values()) > peak or " parameter " in block.partition("\n")[0]:
            for name, offset in re.findall(r"value: <\d+ (\S+) .*?offset=(\d+)", block):
                if name.removesuffix("{}") in sizes:
                    slices.setdefault((number, offset), []).append(sizes[name.removesuffix("{}")])
    return sum(sizes.values()) - sum(sum(each) - max(each) for each in slices.values())


def memory_claims(folder, graph, is_right_layer):
    """`is_right_layer` takes a kernel's name and a layer, and gives None if the twin cannot tell."""
    path = step_module(folder / "dump")
    texts = [path.with_name(f"{path.stem}-{e}.txt").read_text() for e in ("live-range", "buffer-assignment")]
    listed, (ranges, fullest) = texts[0].partition("(peak):")[2], live_memory(*texts)
    sizes = {
        name.removesuffix("{}"): int(size) for name, size in re.findall(r"(\S+): (\d+) bytes \(", listed)
    }
    groups = graph["clusters"][0]["live_at_peak"]
    is_same = sorted(name for each in groups for name in each["values"]) == sorted(sizes)
    total, most = sum(each["bytes"] for each in groups), graph["clusters"][0]["peak_memory_bytes"]
    is_same &= total == _bytes_in_use(path, sizes, most)
    # XLA's own list is often of another step. The values must then be all that are alive at the fullest.
    lives = [ranges[name] for each in groups for name in each["values"] if name in ranges]
    is_together = bool(lives) and max(first for first, _ in lives) <= min(last for _, last in lives)
    is_right = (is_same and total >= 0.98 * fullest) or (is_together and total == fullest)
    yield claim(LIVE_SET, "the step", is_right if groups else None, f"{total} of {fullest} bytes")
    # Zeros to be filled, and weights updated in place, belong to their user, and not to their writer.
    for group in (each for each in groups if each["kind"] not in ("weights", "state")):
        for name in (
            each for each in group["values"] if not re.match("wrapped_broadcast|broadcast_bitcast", each)
        ):
            if group["layer"] and (is_right := is_right_layer(name, group["layer"])) is not None:
                yield claim(LIVE_LAYER, name, is_right, group["layer"])
