import os

import pytest


@pytest.fixture
def python():
    """The interpreter that has PyTorch."""
    if found := os.environ.get("NGTF_TORCH_PYTHON"):
        return found
    return (pytest.fail if os.environ.get("NGTF_NO_SKIPS") else pytest.skip)("needs NGTF_TORCH_PYTHON")
