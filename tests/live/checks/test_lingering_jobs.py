"""The parts of `stuck_job` that concern suspended, finished and sleeping jobs."""

from tests.support.jobs import job_id
from tests.support.product import findings_of
from tests.support.waiting import wait_for
from tests.support.work import QUICK_REPORTS, graces

IMPATIENT = graces(stuck_job=2)
# It spins until the kernel has charged it 1.2 s of user time, however busy the machine is.
WORKS_THEN_SLEEPS = """until read -r stat < /proc/$$/stat; set -- $stat; [ ${14} -ge 120 ]; do
    i=0; while [ $i -lt 1000 ]; do i=$((i + 1)); done
done
exec sleep 7200"""


def steps(result):
    found = findings_of(result, "stuck_job")
    return {each["subject"]: (each["evidence"]["stuck"], each["severity"]) for each in found}


def test_jobs_that_stay_suspended_or_finished(make_pool):
    pool = make_pool(startds=1, settings={"PERIODIC_EXPR_INTERVAL": 1})
    paused, kept = pool.run_job(), pool.run_job(leave_in_queue=True)
    for_a_day = pool.run_job(leave_in_queue="time() - CompletionDate < 86400")
    abandoned = pool.submit_job(requirements="false")
    routed = pool.submit_job(hold=True, attributes={"Managed": '"External"'})
    pool.finish(for_a_day)
    pool.finish(kept)
    pool.tool("condor_suspend", job_id(paused))
    pool.tool("condor_qedit", job_id(abandoned), "JobStatus", 7)
    pool.tool("condor_qedit", job_id(routed), "JobStatus", 4)
    wait_for(lambda: [pool.job(j)["JobStatus"] for j in (paused, kept, for_a_day)] == [7, 4, 4])
    expected = {
        abandoned: ("suspended", "warning"),
        routed: ("completed", "warning"),
        kept: ("kept", "notice"),
    }

    assert steps(pool.check()) == {}
    wait_for(lambda: steps(pool.check(IMPATIENT)) == expected)
    assert steps(pool.cli("explain", kept, "--json", config=IMPATIENT)) == {kept: expected[kept]}

    pool.tool("condor_qedit", job_id(kept), "LeaveJobInQueue", "false")
    pool.tool("condor_hold", job_id(abandoned))
    pool.tool("condor_release", job_id(abandoned))
    assert steps(pool.check(IMPATIENT)) == {routed: expected[routed]}
    wait_for(lambda: kept not in pool.jobs())


def test_a_job_that_never_works_and_one_that_stops_working(make_pool):
    pool = make_pool(startds=1, settings=QUICK_REPORTS | {"SHADOW_QUEUE_UPDATE_INTERVAL": 1})
    interactive = pool.run_job(attributes={"InteractiveJob": "true"})
    sleeper = pool.run_job()
    stopped = pool.run_job(executable=pool.script(WORKS_THEN_SLEEPS))

    def has_reported(job, cpu=0):
        ad = pool.job(job)
        used = ad["RemoteUserCpu"] + ad["RemoteSysCpu"]
        return ad.get("StatsLifetimeStarter", 0) >= 2 and used >= cpu

    wait_for(lambda: has_reported(interactive) and has_reported(sleeper))
    wait_for(lambda: has_reported(stopped, cpu=1))

    assert steps(pool.check()) == {}
    result = pool.check(IMPATIENT)
    assert (steps(result), result.exit_code) == ({sleeper: ("no CPU", "notice")}, 0)
    assert result.findings[0]["evidence"]["members"] == [job_id(sleeper)]

    service = pool.run_daemon(IMPATIENT)
    pool.tool("condor_rm", job_id(sleeper))
    wait_for(lambda: steps(service).get(stopped) == ("no CPU", "notice"))
