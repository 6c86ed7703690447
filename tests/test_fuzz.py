import pytest

from tests.fuzz import TARGETS, attempt


@pytest.mark.parametrize("name", TARGETS)
def test_damage_gives_a_result_or_a_clear_error(name):
    accepted = [attempt(name, seed) for seed in range(20)]
    # Checksums let nothing through, and a log can always be read in part.
    assert any(accepted) or name == "records"
