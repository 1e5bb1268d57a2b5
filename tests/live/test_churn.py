from tests.support.churn import watch_churn


def test_a_busy_healthy_pool_opens_no_finding_and_hides_no_phantom():
    outcome = watch_churn(cycles=10, jobs=40, restarts=[("ap1", "fast"), ("cm1", "kill -9")])

    assert outcome.false_findings == []
    assert outcome.found == outcome.planted
    assert outcome.outages_found
