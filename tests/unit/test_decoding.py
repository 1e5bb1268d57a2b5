import pytest

from reconciler.sources.queries.decoding import worked_out


@pytest.mark.parametrize(
    ("setting", "taken"), [("100/5", "20"), ("(100)/5", "20"), ("1/0", "1/0"), ("Cpus/5", "Cpus/5")]
)
def test_a_setting_may_be_arithmetic(setting, taken):
    assert worked_out(setting) == taken
