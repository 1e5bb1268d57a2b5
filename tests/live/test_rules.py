"""Site rules, and every example that is shipped, on real daemons."""

import tomllib

from tests.support.jobs import job_id
from tests.support.paths import ROOT
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for

EXAMPLES = (ROOT / "deploy/examples/rules.toml").read_text()
DAY = 86_400


def rule(name, ad, when, more=""):
    return f"[[rules]]\nname = '{name}'\nad = '{ad}'\nwhen = '''{when}'''\n{more}\n"


def test_every_example_fires_on_its_fault_and_nowhere_else(make_pool):
    cores = {"PhysicalCpus": "$(DETECTED_PHYSICAL_CPUS)", "STARTD_ATTRS": "PhysicalCpus"}
    pool = make_pool(startds=0, schedds=0, settings=cores)
    pool.add_schedd("ap1", clock_skew=-8 * DAY)
    held = pool.submit_job()
    pool.tool("condor_hold", job_id(held))
    pool.daemon("ap1").set_clock(0)
    pool.restart("ap1")
    pool.submit_job(hold=True)
    pool.add_startd("modest", slots=1, MEMORY=256)
    pool.add_startd("threads", 2, True, NUM_CPUS="$(DETECTED_PHYSICAL_CPUS) * 2", MEMORY=256)
    pool.add_startd("greedy", slots=1, MEMORY="$(DETECTED_MEMORY) * 2")
    sleeper, _ = pool.run_job(on="threads"), pool.run_job(on="threads")
    # A schedd gives up its shadows when its clock steps by hours, so the job's dates move instead.
    for date in ("JobCurrentStartDate", "JobCurrentStartExecutingDate"):
        pool.tool("condor_qedit", job_id(sleeper), date, pool.job(sleeper)[date] - 5 * 3600)

    result = pool.check(EXAMPLES)

    names = [example["name"] for example in tomllib.loads(EXAMPLES)["rules"]]
    assert {name: subjects(result, name) for name in names} == {
        "hyperthreads_as_slots": {"slot1@threads.pool.test"},
        "memory_overcommitted": {"slot1@greedy.pool.test"},
        "job_uses_no_cpu": {sleeper},
        "held_for_a_week": {held},
    }
    [idler] = findings_of(result, "job_uses_no_cpu")
    assert (idler["machine"], idler["schedd"]) == ("threads.pool.test", "ap1@pool.test")
    assert idler["evidence"]["values"]["JobStatus"] == "2"
    assert idler["evidence"]["owner"] == pool.job(sleeper)["Owner"]
    assert "used almost no CPU" in idler["summary"]
    assert pool.shell(idler["remedy"]).stdout == ""
    assert result.exit_code == 1


def test_rules_have_the_settings_and_scope_of_any_check(make_pool):
    pool = make_pool(slots=1, collectors=2)
    config = (
        "[scope]\nmachines = 'Machine == \"ep1.pool.test\"'\n"
        + rule("grave", "slot", "cpus // A number counts as true.", "severity = 'critical'")
        + rule("disabled", "slot", "true", "enabled = false")
        + rule("patient", "slot", "true", "grace = 3600")
        + rule("never_defined", "slot", "NoSuchAttribute > 1")
        + rule("an_error", "slot", "Name > 1")
    )

    result = pool.check(config)

    found = [(each["check"], each["subject"], each["severity"]) for each in result.findings]
    assert found == [("grave", "slot1@ep1.pool.test", "critical")]
    assert "must be watched" in result.json["unjudged"]["patient"]
    assert result.exit_code == 2


def test_time_is_the_clock_of_the_ad(make_pool):
    pool = make_pool(startds=0, schedds=0)
    pool.add_startd("slow", slots=1, clock_skew=-DAY, START=False)
    pool.add_schedd("ap1", clock_skew=-2 * DAY)
    job = pool.submit_job(hold=True, attributes={"Age": "time() - QDate", "ServerTime": 2**32})
    config = (
        rule("new_slot", "slot", "time() - EnteredCurrentActivity < 900")
        + rule("fresh_ad", "slot", "CurrentTime - LastHeardFrom >= 0")
        + rule("new_job", "job", "time() - QDate < 900 && Age < 900")
    )

    result = pool.check(config)

    assert subjects(result, "new_slot") == subjects(result, "fresh_ad") == {"slot1@slow.pool.test"}
    assert subjects(result, "new_job") == {job}


def test_a_finding_outlasts_its_grace_and_an_outage_and_then_resolves(make_pool):
    pool = make_pool(startds=0, negotiator=False)
    job = pool.submit_job(hold=True)
    service = pool.run_daemon(rule("held", "job", "JobStatus == 5", "grace = 2"))
    service.wait_for(lambda: subjects(service, "held") == {job})
    assert service.metric("findings", check="held") == 1

    pool.crash("ap1")
    service.wait_for(lambda: service.metric("source_up", kind="schedd") == 0)
    assert subjects(service, "held") == {job}

    pool.restart("ap1")
    pool.tool("condor_release", job_id(job))
    wait_for(lambda: not subjects(service, "held"))
