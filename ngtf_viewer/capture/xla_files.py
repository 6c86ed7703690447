"""Tidies the folder that we made for XLA, which dumps far more than a report needs."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from ngtf_viewer.capture.processes import Processes
from ngtf_viewer.files.log_lines import lines_with
from ngtf_viewer.files.source import from_file
from ngtf_viewer.loaders.xla.files import MARKING, MODULE_OR_FUNCTION_FILE, OWN_FILE
from ngtf_viewer.loaders.xla.hlo.files import compiler_of

PART = "xla"
_MACHINE_CODE = re.compile(
    r".*\.(ll|bc|o|s|ptx|cubin|sass|hsaco|amdgcn|spv|mlir|ttir|ttgir)|.*-passes\.(log|txt)"
)
_AUTO_CLUSTERING = re.compile(r"--tf_xla_auto_jit=(?!0|-1)")


def tidy(processes: Processes, log: Path, switches: Mapping[str, str]) -> list[str]:
    """Delete what no report reads, arrange the rest by process, and return warnings."""
    written = [path for folder in processes.folders() for path in sorted(folder.iterdir())]
    modules = [path for path in written if MODULE_OR_FUNCTION_FILE.match(path.name)]
    passes = [path for path in written if _is_from_clustering(path.name)]
    unwanted = [path for path in modules if path.is_dir() or _MACHINE_CODE.fullmatch(path.name)]
    # With auto-clustering off, its passes still dump every graph, unchanged.
    if not _AUTO_CLUSTERING.search(switches.get("TF_XLA_FLAGS", "")) and not any(
        map(_marks_a_cluster, passes)
    ):
        unwanted += passes
    for path in unwanted:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    # TensorFlow and JAX each start an XLA of their own, even in one process.
    compilers = {(path.parent, name) for path in modules if (name := compiler_of(path.name))}
    count = processes.arrange(log)
    return [*processes.warnings, *(_warnings(log, max(count, len(compilers))) if modules else ())]


def _is_from_clustering(name: str) -> bool:
    is_known = OWN_FILE.match(name) or name.startswith("pruned_graph_for_shape_inference")
    is_from_compiling = MODULE_OR_FUNCTION_FILE.match(name) or name.startswith("xla_compile_")
    return bool(is_known) and name.endswith((".pbtxt", ".pb")) and not is_from_compiling


def _marks_a_cluster(path: Path) -> bool:
    return path.name.startswith(MARKING) and any(lines_with(from_file(path), [b"_XlaCluster"]))


def _warnings(log: Path, process_count: int) -> Iterator[str]:
    if "--xla_dump_to" in os.environ.get("XLA_FLAGS", ""):
        yield "XLA dumped into this folder, not into the one that your XLA_FLAGS name"
    # XLA logs this once in a process.
    count = sum(1 for _ in lines_with(from_file(log), [b"HloModule dump enabled with path"]))
    if count > process_count:
        yield (
            f"XLA was started {count} times, as by processes without the start-up hook, and numbered its "
            "modules from 0 each time; some may be missing or mixed up, so capture one process at a time"
        )
