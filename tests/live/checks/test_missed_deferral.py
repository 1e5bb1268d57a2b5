import time

from tests.support.condor_config import CARELESS_AUTOCLUSTERS
from tests.support.jobs import IDLE, job_id
from tests.support.product import subjects
from tests.support.waiting import wait_for


def test_a_hidden_job_misses_its_window_and_is_rescheduled(make_pool):
    pool = make_pool(startds=1, slots=1, settings=CARELESS_AUTOCLUSTERS)
    hidden, later = pool.hide_in_autocluster(due_in=1, window=2)
    cron = pool.submit_job(cron_minute=0, requirements="time() > 4000000000")
    pool.tool("condor_qedit", job_id(cron), "DeferralTime", 1000)
    ad = pool.job(hidden)
    wait_for(lambda: time.time() > ad["DeferralTime"] + ad["DeferralWindow"])

    (finding,) = pool.check("[checks.unmatchable_job]\ngrace = 0\n").findings

    assert (finding["check"], finding["subject"]) == ("missed_deferral", hidden)
    assert (finding["confidence"], finding["severity"]) == ("confirmed", "notice")
    assert pool.job(hidden)["JobStatus"] == IDLE

    saved = pool.new_path("jobs.txt")
    saved.write_text(pool.tool("condor_q", "-allusers", "-long").stdout)
    [from_file] = pool.cli("check", "--json", "--jobs", saved).findings
    commands = [line for line in from_file["remedy"].split("\n") if not line.startswith("#")]
    assert (from_file["subject"], commands) == (hidden, ["htcondor-reconciler check"])

    pool.tool("condor_rm", job_id(later), job_id(cron))
    pool.shell("set -e\n" + finding["remedy"], on="ap1")
    wait_for(lambda: pool.job(hidden)["JobStatus"] != IDLE)
    assert not subjects(pool.check(), "missed_deferral")
