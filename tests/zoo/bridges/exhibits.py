"""The bridges' largest samples. Their producers no longer install, so only the laws judge them."""

import tarfile
from functools import partial

from tests.support import SAMPLES
from tests.zoo.exhibit import Exhibit

_ARCHIVES = [
    "cases/openvino_large",
    "cases/ngraph_branches",
    "more/openvino_attention",
    "more/xla_training",
]


def _unpack(name, folder):
    with tarfile.open(SAMPLES / f"{name}.tar.xz") as archive:
        archive.extractall(folder / "dump", filter="data")


EXHIBITS = [
    Exhibit(
        "bridges",
        name.partition("/")[2],
        "as_dumped",
        partial(_unpack, name),
        lambda folder: (),
        is_quick=True,
    )
    for name in _ARCHIVES
]
FAULTS = []
