import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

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
