import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(
    not shutil.which("node") and "NGTF_NO_SKIPS" not in os.environ, reason="needs Node 20 on PATH"
)
@pytest.mark.parametrize(
    "script", sorted(Path(__file__).parent.glob("*.test.js")), ids=lambda path: path.name
)
def test_unit_tests(script):
    subprocess.run(["node", "--test", script], check=True)
