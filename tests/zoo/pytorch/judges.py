"""Marks the report against what the witness saw inside PyTorch, and against what the script planted."""

import json
import re
from collections import Counter
from difflib import SequenceMatcher

from tests.support import answer
from tests.zoo.exhibit import claim

GRAPHS, CALLS, OPS, OP_MODULE = "The graphs", "A graph's calls", "A graph's ops", "An op's module"
KERNELS, KERNEL_MODULES, FLOPS = "A graph's kernels", "A kernel's modules", "A product's arithmetic"
BREAKS, BREAK_MODULE, WITHOUT = "A break's place", "A break's module", "The graphs without a break"
RECOMPILES, CAUSE, RANKS = "A function's recompiles", "A planted cause is named", "Whether ranks differ"
PRODUCTS, MULTIPLIES = "A module's products, as in an eager run", "A product's op multiplies"
BYTES = "A kernel's bytes"
_MULTIPLYING = re.compile(
    r"_?(?:mkl_)?linear\w*|_?conv\w+|\w*mm|matmul|einsum|gru_cell|autograd_function_apply|\w*attention\w*"
)


def judge(folder, has_hook, is_frozen):
    report = answer("report", folder / "dump")
    truths = [json.loads(path.read_text()) for path in sorted(folder.glob("truth_*.json"))]
    for rank, truth in enumerate(truths):
        graphs = [each for each in report["graphs"] if each["process"] in (None, f"rank {rank}")]
        yield from _graph_claims(graphs, truth["graphs"], has_hook)
    if (path := folder / "eager.json").exists():
        yield from _product_claims(report["graphs"][-1]["kernels"], json.loads(path.read_text()), is_frozen)
    yield from _break_claims(report["breaks"], truths[0], has_hook)
    if (path := folder / "without.json").exists():
        counts = json.loads(path.read_text())
        for each in report["breaks"]:
            said, real = each["clusters_without"], counts.get(each["source"])
            yield claim(WITHOUT, each["source"], said == real, f"{said}, not {real}")
    yield from _recompile_claims(report["recompiles"], truths)
    if truths[1:]:
        first, second = ({id: each["ops"] for id, each in truth["graphs"].items()} for truth in truths)
        said = report["ranks_differ"]
        yield claim(RANKS, "rank 1", bool(said) == (first != second), str(said))


def _graph_claims(graphs, truth, has_hook):
    ids = sorted(each["id"] for graph in graphs for each in graph["clusters"])
    expected = sorted(id for id, each in truth.items() if each["ops"])
    yield claim(GRAPHS, "compile ids", ids == expected, f"{ids}, not {expected}")
    for graph in graphs:
        for cluster in (each for each in graph["clusters"] if each["id"] in truth):
            id, own = cluster["id"], truth[cluster["id"]]
            calls = sum(own["runs"].values())
            if has_hook or cluster["calls"] is not None:
                yield claim(CALLS, id, cluster["calls"] == calls, f"{cluster['calls']}, not {calls}")
            # One graph may serve several modules, which only the hook can show.
            served = list(own["runs"]) if has_hook else [own["own"]]
            yield from _op_claims(cluster, own, served, has_hook)
            kernels = [each for each in graph["kernels"] if each["cluster"] == id]
            yield from _kernel_claims(id, kernels, own, served, has_hook)


def _difference(said, real):
    return f"also {list(Counter(said) - Counter(real))}, without {list(Counter(real) - Counter(said))}"


def _module_of(node):
    return node.rpartition("/")[0].replace("/", ".")


def _moved(path, own, served):
    """Return the module that takes the place of `path` when the graph runs for `served`."""
    return served + path.removeprefix(own) if served != own else path


def _is_vague(said, real):
    """Whether an answer is a module around the real one, or a stand-in such as `(Block)`."""
    return not said or said.startswith("(") or f"{real}.".startswith(f"{said}.")


def _mark(said, real, has_hook):
    return True if said == real else None if not has_hook and _is_vague(said, real) else False


def _plain(op):
    op = re.sub(r"_\d+$|\.default$", "", op).strip("_")
    return re.sub(r"^i(?=add|mul|sub)|^true(?=div)", "", op)


def _op_claims(cluster, graph, served, has_hook):
    real = [(_plain(op), _moved(path, graph["own"], each)) for each in served for op, path in graph["ops"]]
    said = [(_plain(name.rpartition("/")[2]), name) for name in cluster["nodes"]]
    # Taking an item of a tuple is no op of the user's.
    real, said = ([pair for pair in each if pair[0] != "getitem"] for each in (real, said))
    names = [[op for op, _ in each] for each in (said, real)]
    yield claim(OPS, cluster["id"], names[0] == names[1], _difference(*names))
    for ours, theirs, size in SequenceMatcher(None, *names, autojunk=False).get_matching_blocks():
        for (_, node), (_, module) in zip(said[ours : ours + size], real[theirs:], strict=False):
            is_right = _mark(_module_of(node), module, has_hook)
            yield claim(OP_MODULE, f"{cluster['id']} {node}", is_right, f"it is in {module!r}")


def _kernel_claims(id, kernels, graph, served, has_hook):
    real = sorted(graph["kernels"], key=lambda each: each["is_backward"])
    # The witness sees nothing of a pass that is taken from the cache, as the twin of an earlier one.
    kernels = [
        each
        for way in (False, True)
        for each in kernels
        if each["backward"] == way and way in graph["generated"]
    ]
    said = [
        (e["name"].partition("#")[0], e["kind"] not in ("generated", "copy"), e["backward"]) for e in kernels
    ]
    expected = [(each["name"], each["is_library"], each["is_backward"]) for each in real]
    yield claim(KERNELS, id, said == expected, _difference(said, expected))
    for kernel, truth in zip(kernels, real, strict=True) if said == expected else ():
        subject = f"{id} {kernel['name']}"
        if truth["flops"]:
            flops = truth["flops"] * len(served)
            is_right = None if kernel["flops"] is None else kernel["flops"] == flops
            yield claim(FLOPS, subject, is_right, f"{kernel['flops']}, not {flops}")
        least, most = (each * len(served) for each in truth["bytes"])
        is_right = None if kernel["bytes"] is None else least <= kernel["bytes"] <= most
        yield claim(BYTES, subject, is_right, f"{kernel['bytes']}, not {least} to {most}")
        needed, allowed = (
            {_moved(path, graph["own"], each) for path in truth[key] for each in served}
            for key in ("needed", "allowed")
        )
        # PyTorch cannot tell whose a kernel is if it made all of its nodes itself.
        if allowed:
            modules = set(map(_module_of, kernel["origins"]))
            detail = f"also {sorted(modules - allowed)}, without {sorted(needed - modules)}"
            yield claim(KERNEL_MODULES, subject, _are_right(modules, needed, allowed, has_hook), detail)


def _are_right(modules, needed, allowed, has_hook):
    others = modules - allowed
    if any(has_hook or not any(_is_vague(said, real) for real in allowed) for said in others):
        return False
    return True if modules and not others and needed <= modules else None


def _product_claims(kernels, eager, is_frozen):
    """`kernels` are those of a step's last version. In these models the library does every product."""
    said, real = Counter(), Counter({(module, is_backward): flops for module, is_backward, flops in eager})
    for kernel in (each for each in kernels if each["kind"] == "library"):
        if _MULTIPLYING.fullmatch(kernel["name"].partition("#")[0]):
            origins = kernel["origins"]
            products = [each for each in origins if _MULTIPLYING.fullmatch(_plain(each.rpartition("/")[2]))]
            # A frozen product also does the norm, the sum and the activation after it.
            is_right = (len(products) == 1 if is_frozen else products == origins) if origins else None
            yield claim(MULTIPLIES, kernel["name"], is_right, str(origins))
            said[_module_of(products[0]) if products else None, kernel["backward"]] += kernel["flops"] or 0
    yield claim(PRODUCTS, "all", said.total() == real.total(), f"{said.total()}, not {real.total()}")
    for key in dict.fromkeys([*real, *said]):
        subject = f"{key[0]!r}, {'backward' if key[1] else 'forward'}"
        yield claim(PRODUCTS, subject, said[key] == real[key], f"{said[key]}, not {real[key]}")


def _break_claims(breaks, truth, has_hook):
    said, planted = {each["source"]: each["layer"] or "" for each in breaks}, truth.get("break_modules", {})
    real = {*truth["breaks"], *planted}
    yield claim(BREAKS, "their number", len(breaks) == len(real), f"{sorted(said)}, not {sorted(real)}")
    for place in sorted(real):
        yield claim(BREAKS, place, place in said, f"only {sorted(said)}")
    for place in planted.keys() & said.keys():
        detail = f"{said[place]!r}, not {planted[place]!r}"
        yield claim(BREAK_MODULE, place, _mark(said[place], planted[place], has_hook), detail)


def _recompile_claims(recompiles, truths):
    """The frames of one function recompile together, so the counts are compared as sets."""
    frames = [Counter(id.rpartition("/")[0] for id in truth["graphs"]) for truth in truths]
    real = {count for each in frames for count in each.values() if count > 1}
    said = {each["count"] for each in recompiles}
    yield claim(RECOMPILES, "counts", said == real, f"{sorted(said)}, not {sorted(real)}")
    if planted := truths[0].get("causes"):
        found = {re.sub(r" in rank \d$", "", each["name"]): each for each in recompiles}
        yield claim(
            RECOMPILES, "names", found.keys() == planted.keys(), f"{list(found)}, not {list(planted)}"
        )
        for name in found.keys() & planted.keys():
            causes = [[each["kind"], each["input"], found[name]["gave_up"]] for each in found[name]["causes"]]
            yield claim(CAUSE, name, causes == [planted[name]], f"{causes}, not {planted[name]}")
