import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support import ROOT

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"tf", "sharded_run"} & set(item.fixturenames):
            item.add_marker("live")


@pytest.fixture(scope="session")
def tf():
    import tensorflow

    return tensorflow


@pytest.fixture
def copy_of(tmp_path):
    return lambda folder: shutil.copytree(folder, tmp_path / folder.name)


@pytest.fixture
def unpacked(tmp_path):
    """Unpack a sample's archive, and return its folder."""

    def unpack(archive):
        shutil.unpack_archive(archive, tmp_path, filter="data")
        return tmp_path / archive.name.partition(".")[0]

    return unpack


@pytest.fixture(scope="session")
def browser():
    from benchmarks.browsers import chromium, find_chromium

    if not find_chromium():
        missing = pytest.fail if os.environ.get("NGTF_NO_SKIPS") else pytest.skip
        missing("no Chromium on PATH; on Debian, run `apt-get install chromium`")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def sharded_run(tmp_path_factory):
    """A folder with the `dump` and the profile's `logs` of a real JAX step on four devices."""
    folder = tmp_path_factory.mktemp("sharded")
    subprocess.run([sys.executable, ROOT / "tests/xla_sharded_step.py"], cwd=folder, check=True)
    return folder
