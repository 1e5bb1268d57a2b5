import pytest
from classad2 import ClassAd

from reconciler.checks.common.interrupted_jobs import InterruptedJob
from reconciler.sources.queries.decoding import decode, worked_out


@pytest.mark.parametrize(
    ("setting", "taken"), [("100/5", "20"), ("(100)/5", "20"), ("1/0", "1/0"), ("Cpus/5", "Cpus/5")]
)
def test_a_setting_may_be_arithmetic(setting, taken):
    assert worked_out(setting) == taken


@pytest.mark.parametrize(
    ("written", "counts"),
    [("[A = 2; B = 10]", {"A": 2, "B": 10}), ('[A = "x"; B = 1]', {"B": 1}), ("7", {})],
)
def test_the_counts_in_a_nested_ad_are_read_beside_an_expression(written, counts):
    ad = ClassAd(f'[GlobalJobId = "a#1.0#1"; NumHolds = 1 + 1; NumVacatesByReason = {written}]')
    [job], _ = decode([ad], InterruptedJob)
    assert (job.holds, job.vacates_by_reason) == (2, counts)
