from tests.support import programs
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for
from tests.support.work import graces

CHECK = "closed_machine"
AT_ONCE = graces(closed_machine=0)
UNHEALTHY = {
    "START": "NODE_IS_HEALTHY =?= true && TARGET.RequestCpus < 9",
    "STARTD_ATTRS": "NODE_IS_HEALTHY",
    "NODE_IS_HEALTHY": False,
}


def let_jobs_wait(pool):
    pool.submit(2, requirements="false")
    pool.reconfigure("ap1")
    wait_for(lambda: pool.ads("schedd", "TotalIdleJobs == 2"))


def test_an_unhealthy_machine_is_found_among_those_that_refuse_by_design(make_pool):
    pool = make_pool(startds=0)
    machines = {
        "sick": UNHEALTHY,
        "drained": UNHEALTHY,
        "desktop": {"START": "KeyboardIdle > 1000000000", "IS_OWNER": "START =?= false"},
        "reserved": {"START": 'TARGET.Project =?= "cms"'},
    }
    for host, settings in machines.items():
        pool.add_startd(host, 3, partitionable=True, wait=False, **settings)
    pool.wait_until_ready(*machines)
    pool.tool("condor_drain", "drained.pool.test")
    pool.wait_until_listed("drained", lambda ads: ads[0]["State"] == "Drained")
    assert findings_of(pool.check(AT_ONCE), CHECK) == [], "No job waits yet"

    let_jobs_wait(pool)
    assert findings_of(pool.check(graces(closed_machine=3600)), CHECK) == []
    [finding] = pool.check(AT_ONCE).findings

    assert (finding["check"], finding["subject"]) == (CHECK, "sick.pool.test")
    assert (finding["severity"], finding["cores"]) == ("warning", 3)
    assert finding["summary"] == (
        "sick.pool.test refuses every job on 3 free cores while 2 jobs wait: "
        "nothing can meet `NODE_IS_HEALTHY =?= true`, since NODE_IS_HEALTHY = false."
    )
    assert "false" in pool.shell(finding["remedy"]).stdout
    assert subjects(pool.cli("explain", "--json", "sick"), CHECK) == {"sick.pool.test"}

    capture = pool.new_path("capture")
    pool.cli("capture", capture, "--settle", 0, config=AT_ONCE)
    replayed = pool.cli("check", "--json", capture, config=AT_ONCE)
    assert subjects(replayed, CHECK) == {"sick.pool.test"}

    run = pool.run_daemon(graces(closed_machine=2))
    run.wait_for(lambda: findings_of(run, CHECK))
    pool.reconfigure("sick", NODE_IS_HEALTHY=True)
    run.wait_for(lambda: not run.findings())


def test_closed_machines_page_together_unless_they_were_switched_off(make_pool):
    pool = make_pool(startds=0)
    for host in "ep1", "ep2":
        pool.add_startd(host, 2, START=False)
    let_jobs_wait(pool)
    at_once = graces(closed_machine=0, lost_capacity=0)

    [switched_off] = findings_of(pool.check(at_once), "lost_capacity")
    assert switched_off["severity"] == "warning"

    pool.restart("ep1", **UNHEALTHY)
    pool.restart("ep2", **UNHEALTHY)
    expected = {"ep1.pool.test": 2, "ep2.pool.test": 2}
    if programs.htcondor_version() >= (25,):
        health = {"STARTD_HEALTH_EXPRS": "HasScratch", "STARTD_ATTRS": "HasScratch"}
        pool.add_startd("ep3", 2, HasScratch=False, **health)
        pool.add_startd("ep4", 2, SLOT2_EXECUTE="/nonexistent")
        expected |= {"ep3.pool.test": 2, "ep4.pool.test": 1}
    result = pool.check(at_once)

    assert {f["subject"]: f["cores"] for f in findings_of(result, CHECK)} == expected
    [page] = findings_of(result, "lost_capacity")
    assert (result.exit_code, page["severity"]) == (2, "critical")
    assert page["evidence"]["causes"] == {
        CHECK: {"cores": sum(expected.values()), "machines": list(expected)}
    }
