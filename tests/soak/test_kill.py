"""1,000 kills: the live test with 100 other seeds, which can run side by side."""

import pytest

from tests.live import test_kill


@pytest.mark.parametrize("seed", range(1, 101))
def test_ten_kills_lose_and_double_nothing(make_pool, tmp_path, seed):
    test_kill.test_ten_kills_lose_and_double_nothing(make_pool, tmp_path, seed)
