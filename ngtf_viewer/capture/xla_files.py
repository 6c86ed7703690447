"""Tidies what XLA wrote into the dump folder, which is far more than a report needs."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ngtf_viewer.capture.destination import LOG_NAME, listing
from ngtf_viewer.capture.gather import move_into
from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import from_file
from ngtf_viewer.loaders.mixed import producers_in
from ngtf_viewer.loaders.xla.files import MARKING, MODULE_OR_FUNCTION_FILE, OWN_FILE

_MACHINE_CODE = re.compile(
    r".*\.(ll|bc|o|s|ptx|cubin|sass|hsaco|amdgcn|spv|mlir|ttir|ttgir)|.*-passes\.(log|txt)"
)
_AUTO_CLUSTERING = re.compile(r"--tf_xla_auto_jit=(?!0|-1)")
_SUBFOLDER = "xla"


def tidy(folder: Path, older: Collection[str], switches: Mapping[str, str], is_named: bool) -> list[str]:
    """Return warnings. `older` files are not the run's, and `is_named` is true for `--producer xla`."""
    if "--xla_dump_to" not in switches.get("XLA_FLAGS", ""):
        return []
    kept = {name.partition("/")[0] for name in older}
    written = [path for path in sorted(folder.iterdir()) if path.name not in kept]
    modules = [path for path in written if MODULE_OR_FUNCTION_FILE.match(path.name)]
    passes = [path for path in written if _is_clusterings(path.name)]
    unwanted = [path for path in modules if path.is_dir() or _MACHINE_CODE.fullmatch(path.name)]
    # With auto-clustering off, its passes still dump every graph, unchanged.
    was_asked_for = is_named or _AUTO_CLUSTERING.search(switches.get("TF_XLA_FLAGS", ""))
    if not was_asked_for and not any(map(_marks_a_cluster, passes)):
        unwanted += passes
    for path in unwanted:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    warnings = list(_warnings(folder)) if modules else []
    left = [path for path in written if (_is_compilers(path.name) or path in passes) and path.exists()]
    if left and not is_named and producers_in(listing(folder)).keys() - {"xla"}:
        (folder / _SUBFOLDER).mkdir(exist_ok=True)
        for path in left:
            move_into(folder / _SUBFOLDER, path)
        shutil.copy(folder / LOG_NAME, folder / _SUBFOLDER)
        warnings.append(f"XLA ran too; for its part, report on the subfolder {_SUBFOLDER}")
    return warnings


def _is_compilers(name: str) -> bool:
    """Return whether a file comes from compiling a function, not from clustering."""
    return bool(MODULE_OR_FUNCTION_FILE.match(name)) or name.startswith("xla_compile_")


def _is_clusterings(name: str) -> bool:
    is_known = OWN_FILE.match(name) or name.startswith("pruned_graph_for_shape_inference")
    return bool(is_known) and name.endswith((".pbtxt", ".pb")) and not _is_compilers(name)


def _marks_a_cluster(path: Path) -> bool:
    return path.name.startswith(MARKING) and any(lines_with(from_file(path), [b"_XlaCluster"]))


def _warnings(folder: Path) -> Iterator[str]:
    if "--xla_dump_to" in os.environ.get("XLA_FLAGS", ""):
        yield "XLA dumped into this folder, not into the one that your XLA_FLAGS name"
    # XLA logs this once in a process.
    count = sum(1 for _ in lines_with(from_file(folder / LOG_NAME), [b"HloModule dump enabled with path"]))
    if count > 1:
        yield (
            f"XLA was started {count} times, as by several processes, and numbered its modules from 0 each "
            "time; some may be missing or mixed up, so capture one process at a time"
        )
