"""One user's typo leaves the pool clean and reaches that user, until it fills the queue."""

from tests.support.product import findings_of
from tests.support.receiver import Receiver

AT_ONCE = "[checks.unmatchable_job]\ngrace = 0\n"


def test_a_typo_is_its_owners_until_it_is_widespread(make_pool):
    pool = make_pool(startds=1, slots=1)
    job = pool.submit_job(requirements="TARGET.HasTpae")
    owner = pool.job(job)["Owner"]

    result = pool.check(AT_ONCE)
    assert (result.exit_code, result.json["verdict"]) == (0, "clean")
    assert [(each["severity"], each["owner"]) for each in result.findings] == [("notice", owner)]
    assert pool.check(AT_ONCE + 'severity = "warning"').exit_code == 1
    assert "NOTICE unmatchable_job" in pool.cli("explain", job).stdout

    with Receiver() as admin, Receiver() as user:
        service = pool.run_daemon(
            f'{AT_ONCE}[[alerts.webhooks]]\nurl = "{admin.url}"\n'
            f'[[alerts.webhooks]]\nurl = "{user.url}"\nowners = "{owner}"\n'
        )
        user.wait_for_alerts("firing", severity="notice", owner=owner)
        assert service.metric("verdict") == 0

        pool.submit(99, requirements="TARGET.HasTpae")
        for receiver in (admin, user):
            receiver.wait_for_alerts("firing", severity="warning", owner=owner)
        assert [alert["labels"]["severity"] for alert in admin.alerts()] == ["warning"]
        [finding] = findings_of(service, "unmatchable_job")
        assert finding["evidence"]["widespread"].startswith("100 of the schedd's 100 waiting")
