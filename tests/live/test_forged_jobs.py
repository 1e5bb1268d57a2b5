"""A default schedd lets a job's owner make it look Running, on any slot and at any address."""

import select
import socket
import time

from tests.support.jobs import RUNNING, job_id
from tests.support.product import findings_of, subjects
from tests.support.work import graces

NO_GRACE = graces(phantom_job=0)


def forge(pool, slot, claim=None):
    """Returns a job with all the marks of a run that began an hour ago."""
    job = pool.submit_job(requirements="false", attributes={"JobStatus": RUNNING})
    long_ago = int(time.time()) - 3600
    marks = {"JobStatus": RUNNING, "RemoteHost": f'"{slot}"', "NumShadowStarts": 1}
    marks |= dict.fromkeys(("JobCurrentStartDate", "JobCurrentStartExecutingDate"), long_ago)
    if claim:
        marks |= {"PublicClaimId": f'"{claim}#1#1#..."', "ShadowBday": int(time.time()) - 1}
    pool.tool("condor_qedit", job_id(job), *(word for pair in marks.items() for word in pair))
    return job


def test_it_pages_nobody_and_blames_no_machine(make_pool):
    pool = make_pool(startds=1)
    real = pool.run_job()
    forged = {
        forge(pool, "slot4@ep1.pool.test"),
        forge(pool, "slot3@ep1.pool.test", pool.daemon("ep1").address),
    }

    result = pool.check(NO_GRACE)

    assert (result.exit_code, subjects(result, "phantom_job")) == (1, forged)
    for finding in result.findings:
        assert (finding["machine"], finding["daemon"]) == (None, "ap1@pool.test")

    # Nor do they keep `run` from paging for a job that is really lost.
    service = pool.run_daemon(NO_GRACE)
    pool.kill_unnoticed(real)
    service.wait_for(lambda: "critical" in [f["severity"] for f in service.findings()])
    assert [f["subject"] for f in service.findings() if f["severity"] == "critical"] == [real]

    for finding in result.findings:
        pool.shell(finding["remedy"], on="ap1")
    service.wait_for(lambda: subjects(service, "phantom_job") == {real})


def test_it_chooses_no_address_unless_the_settings_allow_its_network(make_pool):
    pool = make_pool(startds=1)
    # No collector lists this host: the pool's daemons are all at 127.0.0.1.
    with socket.create_server(("127.0.0.2", 0)) as bait:
        port = bait.getsockname()[1]
        job = forge(pool, "slot1@elsewhere.test", f"<127.0.0.2:{port}>")
        forge(pool, "slot1@ep1.pool.test", f"<127.0.0.2:{port}>")
        forge(pool, "slot1@second.test", f"<127.0.0.1:1?addrs=127.0.0.2-{port}>")
        forge(pool, "slot1@brokered.test", f"<127.0.0.1:1?CCBID=127.0.0.2:{port}#1>")

        result = pool.check(NO_GRACE)
        assert pool.cli("explain", job_id(job)).exit_code == 0
        assert pool.cli("capture", pool.new_path("capture"), "--settle", 0).exit_code == 0

        assert select.select([bait], [], [], 0)[0] == []
        assert "critical" not in [f["severity"] for f in findings_of(result, "phantom_job")]
        assert "scope.networks" in result.json["unjudged"]["phantom_job"]

        pool.check('deadlines.startd = 2\nscope.networks = "127.0.0.0/24"')
        assert select.select([bait], [], [], 0)[0] == [bait]
