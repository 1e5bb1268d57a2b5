"""1,000 kills, in 20 parts that can run side by side or one at a time."""

import pytest

from tests.support.killing import kill_ten_times
from tests.support.pool import Pool


@pytest.mark.parametrize("part", range(20))
def test_fifty_kills_lose_and_double_nothing(part, tmp_path_factory):
    with Pool(startds=0, negotiator=False) as pool:
        for seed in range(5 * part + 1, 5 * part + 6):
            kill_ten_times(pool, tmp_path_factory.mktemp(f"seed{seed}-"), seed)
