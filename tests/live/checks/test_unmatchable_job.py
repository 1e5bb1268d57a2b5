import time

from tests.support import programs
from tests.support.jobs import deeply_nested, job_id
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for

AT_ONCE = "[checks.unmatchable_job]\ngrace = 0\n"


def by_subject(result):
    return {finding["subject"]: finding for finding in findings_of(result, "unmatchable_job")}


def slot_queries(pool):
    return pool.daemon("cm1").log.count("requirements={((DynamicSlot =!= true))}")


def blamed(finding):
    return finding["evidence"]["blocking_clauses"]


def test_each_cause_is_named_and_the_remedies_start_the_jobs(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("locke", 8, partitionable=True, Color='"red"', STARTD_ATTRS="Color")
    pool.add_startd("hume", 6, HasTape=True, STARTD_ATTRS="HasTape")
    pool.add_startd(
        "kant", 1, START='TARGET.Project =?= "cms" && Cpus > 0', IsNew=True, STARTD_ATTRS="IsNew"
    )
    as_owner = pool.submit(2, requirements="TARGET.HasWindowsRunAsOwner", request_memory=512)
    too_big = pool.submit_job(request_memory="64 GB")
    misspelt = pool.submit_job(requirements='Machine == "LOCKE"')
    torn = pool.submit_job(requirements='TARGET.Color == "red" && TARGET.HasTape')
    pinned = pool.submit_job(on="locke", requirements="TARGET.HasTape")
    refused = pool.submit_job(requirements="TARGET.IsNew")
    self_denying = pool.submit_job(requirements="MY.Ready", attributes={"Ready": "false"})
    mistyped = pool.submit_job(requirements="TARGET.OpSys > 7")
    pool.run_job(requirements="TARGET.IsNew", attributes={"Project": '"cms"'})
    welcome_but_waiting = pool.submit_job(
        requirements="TARGET.IsNew", attributes={"Project": '"cms"'}
    )

    assert not by_subject(pool.check())
    assert slot_queries(pool) == 0
    result = pool.check(AT_ONCE)
    found = by_subject(result)
    # Two looks, and two tries in each, since one START reads an attribute of the site's own.
    assert slot_queries(pool) == 4

    curable = {too_big, torn, pinned, self_denying, mistyped}
    assert found.keys() == curable | {min(as_owner), refused, misspelt}
    assert result.exit_code == 0
    assert {finding["confidence"] for finding in found.values()} == {"confirmed"}
    first = found[min(as_owner)]
    assert blamed(first) == ["TARGET.HasWindowsRunAsOwner"]
    assert "no slot defines HasWindowsRunAsOwner" in first["summary"]
    assert "Memory" not in first["summary"]
    assert first["evidence"]["jobs"] == 2
    assert pool.job(welcome_but_waiting)["Owner"] in first["summary"]
    assert blamed(found[too_big]) == ["TARGET.Memory >= RequestMemory"]
    assert "asks 64 GB, the largest is 8 GB" in found[too_big]["summary"]
    assert "no machine LOCKE; did you mean locke.pool.test?" in found[misspelt]["summary"]
    assert blamed(found[torn]) == ['TARGET.Color == "red"', "TARGET.HasTape"]
    assert blamed(found[pinned]) == ["TARGET.HasTape"]
    assert "no slot on locke.pool.test defines HasTape" in found[pinned]["summary"]
    assert blamed(found[refused]) == ['TARGET.Project =?= "cms"']
    assert "kant.pool.test refuses it" in found[refused]["summary"]
    assert "false from the job's own attributes" in found[self_denying]["summary"]
    assert "evaluates to an error" in found[mistyped]["summary"]
    for finding in found.values():
        assert all(clause in finding["summary"] for clause in blamed(finding))

    pool.shell("set -e\n" + found[too_big]["remedy"], on="ap1")
    pool.wait_until_running({too_big})
    pool.tool("condor_rm", job_id(too_big))
    # Until its claim ends, another job could take it over, with all of the machine's memory.
    wait_for(lambda: len(pool.direct("locke")) == 1)
    for subject in found.keys() - {too_big}:
        pool.shell("set -e\n" + found[subject]["remedy"], on="ap1")
    pool.wait_until_running(curable - {too_big} | as_owner)
    assert by_subject(pool.check(AT_ONCE)).keys() == {refused, misspelt}


def test_a_new_job_with_no_autocluster_yet_costs_no_read_of_the_slots(make_pool):
    pool = make_pool(startds=1, slots=1, negotiator=False)
    job = pool.submit_job()

    assert pool.check(settle=0).findings == []

    assert "AutoClusterAttrs" not in pool.job(job)
    assert slot_queries(pool) == 0


def test_no_remedy_frees_a_job_from_the_machine_that_it_names(make_pool):
    pool = make_pool(startds=1, slots=1, negotiator=False)
    pins = (
        'Machine == "ep11.pool.test"',
        '"slot9@ep1.pool.test" =?= TARGET.name',
        'Machine == "ep8" || Machine == "ep9"',
        'Machine == "ep11" && TARGET.HasTape',
    )
    pinned = [pool.submit_job(requirements=pin) for pin in pins]
    other = pool.submit_job(requirements='TARGET.Kind == "Machine"')
    excluding = pool.submit_job(requirements='Machine != "ep1.pool.test"')

    found = by_subject(pool.check(AT_ONCE))

    for job in pinned:
        assert "condor_qedit" not in found[job]["remedy"]
        assert "Correct the name" in found[job]["remedy"]
    assert "condor_qedit" in found[other]["remedy"]
    assert "Correct the name" not in found[excluding]["remedy"]
    assert "slot1@ep1.pool.test" in pool.shell(found[pinned[0]]["remedy"]).stdout


def test_jobs_that_only_have_to_wait_raise_nothing(make_pool):
    pool = make_pool(startds=1, slots=2, partitionable=True, settings={"LICENCE_LIMIT": 0})
    pool.add_startd("draining", 1, IsOld=True, STARTD_ATTRS="IsOld")
    pool.add_startd("desktop", 1, START="KeyboardIdle > 1000000000")
    pool.add_startd("spare", 1, START="TARGET.ConcurrencyLimits =!= undefined")
    pool.run_jobs(2, on="ep1", request_memory=1024)
    pool.tool("condor_drain", pool.daemon("draining").address)
    pool.wait_until_listed("draining", lambda ads: ads[0]["State"] == "Drained")
    pool.submit(200)
    pool.submit(request_cpus=2, request_memory=2048)
    pool.submit(requirements="TARGET.IsOld")
    pool.submit(on="desktop")
    pool.submit(concurrency_limits="licence")
    pool.submit(deferral_time=int(time.time()) + 86_400)
    pool.submit(on="ep1", requirements="SubmitterUserPrio < 1000000")
    pool.wait_for_negotiation()

    result = pool.check(AT_ONCE + "[checks.starved_job]\ngrace = 0\n")

    assert (result.findings, result.json["unjudged"], result.exit_code) == ([], {}, 0)


def test_never_is_said_only_where_it_is_known(make_pool):
    pool = make_pool(startds=1, slots=1)
    pool.add_schedd("ap2", FLOCK_TO=pool.address())
    here = pool.submit_job(requirements="TARGET.HasTape")
    flocking = pool.submit_job(requirements="TARGET.HasTape", schedd="ap2")
    local = pool.submit_job(universe="local", requirements="TARGET.HasTape")
    pool.reconfigure("ap2", START_SCHEDULER_UNIVERSE=False, START_LOCAL_UNIVERSE="time() > 4e9")
    pool.wait_until_listed("ap2", lambda ads: ads[0]["StartSchedulerUniverse"] is False)
    barred = pool.submit_job(universe="scheduler", schedd="ap2")
    pool.submit(universe="local", schedd="ap2", request_memory=200)

    found = by_subject(pool.check(AT_ONCE))
    assert {subject: finding["confidence"] for subject, finding in found.items()} == {
        here: "confirmed",
        flocking: "probable",
        local: "confirmed",
        barred: "confirmed",
    }
    assert "no such slot at present" in found[flocking]["summary"]
    assert "condor_qedit" not in found[flocking]["remedy"]
    assert "the schedd does not define HasTape" in found[local]["summary"]
    assert blamed(found[barred]) == ["StartSchedulerUniverse = false"]
    assert by_subject(pool.check("elastic = true\n" + AT_ONCE))[here]["confidence"] == "probable"

    pool.crash_and_restart("cm1")
    pool.crash_and_restart("ap1")
    result = pool.check(AT_ONCE)
    assert result.sources[0]["state"] == "refilling"
    assert by_subject(result).keys() == {local}


def test_hostile_requirements_cost_no_other_job_its_verdict(make_pool):
    pool = make_pool(startds=1, slots=1, negotiator=False)
    backtracking = ", ".join([f'regexp("^(a+)+$", "{"a" * 40}b")'] * 800)
    hostile = {
        pool.submit_job(): f"member(true, {{{backtracking}}})",
        pool.submit_job(): f'TARGET.OpSys == "{"x" * 100_000}"',
        pool.submit_job(): " || ".join(["false"] * 3000),
    }
    if programs.htcondor_version() < (25,):
        hostile[pool.submit_job()] = deeply_nested()
    for job, requirements in hostile.items():
        pool.tool("condor_qedit", job_id(job), "Requirements", requirements)
    not_utf8 = pool.submit_job()
    pool.shell(f"condor_qedit {job_id(not_utf8)} Requirements $'OpSys == \"\\xff\\e[2J\"'")
    nosy = pool.submit_job(requirements="TARGET.Gone && Environment == 1", environment="k=s3cret")
    plain = pool.submit_job(requirements="TARGET.HasTape")
    forger = pool.submit_job(requirements="TARGET.Forged")
    pool.tool("condor_qedit", job_id(forger), "GlobalJobId", '"ap1@pool.test#99.0#1"', check=False)

    result = pool.check(AT_ONCE, settle=0)

    assert by_subject(result).keys() - {forger} == {not_utf8, nosy, plain}
    assert result.json["unjudged"]["unmatchable_job"].startswith(f"{len(hostile)} kinds of job")
    assert "s3cret" not in result.stdout + result.stderr


def test_a_finding_lists_its_jobs_as_ranges(make_pool):
    pool = make_pool(startds=1, slots=1, negotiator=False)
    pool.submit(5, requirements="TARGET.HasTape", request_cpus="1 + 0 * $(Process)")
    pool.submit(requirements="TARGET.HasTape")
    pool.tool("condor_hold", "1.3")
    pool.submit(1002, requirements="TARGET.HasDisk || ProcId % 2 == 1")

    few, many = sorted(by_subject(pool.check(AT_ONCE, settle=0)).items())

    assert few[1]["evidence"]["members"] == ["1.0-2", "1.4", "2.0"]
    assert many[1]["evidence"]["members"] == [f"3.{n}" for n in range(0, 1002, 2)]
    assert many[1]["evidence"]["jobs"] == 501


def test_the_finding_lasts_while_any_of_its_jobs_does(make_pool):
    pool = make_pool(startds=1, slots=1)
    first = pool.submit_job(requirements="TARGET.HasTape", request_memory=100)
    second = pool.submit_job(requirements="TARGET.HasTape", request_memory=200)
    daemon = pool.run_daemon(AT_ONCE, settle=0)
    (opened,) = daemon.wait_for(lambda: findings_of(daemon, "unmatchable_job"))
    assert (opened["subject"], opened["evidence"]["jobs"]) == (first, 2)

    pool.tool("condor_rm", job_id(first))
    wait_for(lambda: subjects(daemon, "unmatchable_job") == {second})
    assert findings_of(daemon, "unmatchable_job")[0]["since"] == opened["since"]

    pool.tool("condor_rm", job_id(second))
    daemon.wait_for(lambda: not findings_of(daemon, "unmatchable_job"))


def verdict(pool, job):
    return pool.cli("explain", job, "--json").json["verdict"]


def test_gpus_are_judged_whether_busy_or_free(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("alike", 4, partitionable=True, **pool.gpus(7.0, 7.0))
    pool.add_startd("mixed", 4, partitionable=True, **pool.gpus(6.0, 8.0))

    def wanting(require, count=1, **more):
        return pool.submit_job(request_gpus=count, require_gpus=require, **more)

    too_new = wanting("Capability >= 9.0", on="alike")
    too_new_anywhere = pool.submit_job(request_gpus=1, gpus_minimum_capability=9.0)
    too_many = wanting("Capability >= 7.5", count=2, on="mixed")
    unheard_of = wanting('Capability > 1 && Vendor == "Acme"', request_memory=20)
    expected = {
        too_new: "wants GPUs with Capability >= 9.0, and the best on alike.pool.test is 7.0",
        too_many: "asks 2 such GPUs, the most in one slot on mixed.pool.test is 1",
    }

    def assert_each_is_found():
        # Jobs that one clause blocks make one finding, so `explain` tells them apart.
        (finding,) = by_subject(pool.check(AT_ONCE, settle=0)).values()
        assert (finding["evidence"]["jobs"], finding["confidence"]) == (4, "confirmed")
        assert expected[too_new] in finding["summary"]
        assert expected[too_many] in verdict(pool, too_many)
        assert "the best is 8.0" in verdict(pool, too_new_anywhere)
        return finding

    assert_each_is_found()
    assert "none has Vendor" in verdict(pool, unheard_of)

    busy = pool.run_jobs(2, on="alike", request_gpus=1)
    pool.run_job(on="mixed", request_gpus=1, require_gpus="Capability >= 8.0")
    pool.wait_until_listed("alike", lambda ads: any(ad["GPUs"] == 0 for ad in ads))
    next_in_line = wanting("Capability >= 8.0")
    finding = assert_each_is_found()
    assert verdict(pool, next_in_line) == "It matches, and cores are free but their gpus is taken."

    pool.tool("condor_rm", *map(job_id, busy))
    pool.shell("set -e\n" + finding["remedy"], on="ap1")
    pool.wait_until_running({too_new})


def test_a_clause_on_the_time_is_judged_when_waiting_only_makes_it_worse(make_pool):
    pool = make_pool(startds=0)
    closing = int(time.time()) + 3600
    pool.add_startd("ep1", 1, START=f"time() + TARGET.Hours * 3600 < {closing}")
    expired = pool.submit_job(requirements="time() - QDate < 0", attributes={"Hours": 0})
    too_long = pool.submit_job(attributes={"Hours": 2})
    later = pool.submit_job(requirements=f"time() > {closing - 60}", attributes={"Hours": 0})

    found = by_subject(pool.check(AT_ONCE, settle=0))

    assert found.keys() == {expired, too_long}
    assert all("waiting cannot make it true" in each["summary"] for each in found.values())
    assert f"`time() > {closing - 60}` is not met at present" in verdict(pool, later)


def test_jobs_that_their_schedd_runs_are_tried_against_it(make_pool):
    often = {"SCHEDD_INTERVAL": 2, "SCHEDD_INTERVAL_TIMESLICE": 1}
    pool = make_pool(startds=0, negotiator=False, settings=often)
    too_wide = pool.submit_job(universe="scheduler", request_cpus=4096)
    too_big = pool.submit_job(universe="local", request_memory="100 TB")
    elsewhere = pool.submit_job(universe="local", requirements='TARGET.OpSys == "WINDOWS"')
    # A schedd advertises its Machine, but leaves it out of the ad that it tries these on.
    pinned = pool.submit_job(universe="local", requirements='Machine == "ap1.pool.test"')
    on_disk = pool.submit_job(universe="local", request_disk="1000 TB")

    found = by_subject(pool.check(AT_ONCE, settle=0))

    assert {job: blamed(finding) for job, finding in found.items()} == {
        too_wide: ["TARGET.Cpus >= RequestCpus"],
        too_big: ["TARGET.Memory >= RequestMemory"],
        elsewhere: ['TARGET.OpSys == "WINDOWS"'],
        pinned: ['Machine == "ap1.pool.test"'],
    }
    assert "Its schedd cannot start it: `TARGET.Cpus >= RequestCpus`" in verdict(pool, too_wide)
    assert "`TARGET.Disk >= RequestDisk` could not be tried" in verdict(pool, on_disk)
    assert pool.jobs("JobStatus == 1").keys() == {*found, on_disk}

    pool.shell("set -e\n" + found[too_wide]["remedy"], on="ap1")
    wait_for(lambda: pool.job(too_wide)["JobStatus"] == 2)


def test_thousands_of_unlike_jobs_are_found_every_time(make_pool):
    pool = make_pool(startds=1, slots=1, negotiator=False)
    jobs = pool.submit(6000, request_memory="50000 + $(Process)")
    (first,) = (job for job in jobs if job_id(job) == "1.0")

    # The schedd's clock ticks while it sends so many.
    results = [pool.check(AT_ONCE + "[deadlines]\nschedd = 600\n", settle=0) for _ in range(2)]

    assert [subjects(result, "unmatchable_job") for result in results] == [{first}] * 2
    assert by_subject(results[0])[first]["evidence"]["members"] == ["1.0-5999"]


def test_the_slots_of_the_collector_that_answers_are_used(make_pool):
    pool = make_pool(startds=1, slots=1, collectors=2)
    hopeless = pool.submit_job(requirements="TARGET.HasTape")
    pool.freeze("cm2")
    config = AT_ONCE + "[deadlines]\ncollector = 4\n"

    finding = by_subject(pool.check(config))[hopeless]

    assert finding["confidence"] == "probable"
    assert f"unless only collector {pool.address('cm2')} knows of it" in finding["summary"]
    assert "no slot defines HasTape" in finding["summary"]


def test_cut_down_ads_of_claimed_slots_make_no_job_unmatchable(make_pool):
    kept = "Name MyType MyAddress StartdIpAddr Machine Requirements State Activity Memory Cpus"
    pool = make_pool(startds=0)
    projection = f'IfThenElse(State is "Claimed", "{kept}", "")'
    pool.add_collector("child", forward_to="cm1", COLLECTOR_FORWARD_PROJECTION=projection)
    pool.add_startd("tape", 1, collectors=["child"], HasTape=True, STARTD_ATTRS="HasTape")
    pool.add_startd("big", 2, partitionable=True, collectors=["child"])
    pool.run_job(on="tape")
    pool.run_job(on="big")
    wait_for(lambda: len(pool.ads("startd", 'Activity == "Busy" && HasFileTransfer =!= true')) == 2)
    next_in_line = pool.submit_job(requirements="TARGET.HasTape")
    too_big = pool.submit_job(request_memory="64 GB")

    result = pool.check(AT_ONCE, settle=0)

    assert by_subject(result).keys() == {too_big}
    assert blamed(by_subject(result)[too_big]) == ["TARGET.Memory >= RequestMemory"]
    assert "whose ads are cut down" in result.json["unjudged"]["unmatchable_job"]
    assert "could not be tried, since the slots' ads are cut down" in verdict(pool, next_in_line)


def test_a_steady_cycle_reads_the_idle_jobs_once_though_slots_read_more_of_them(make_pool):
    pool = make_pool(startds=0, negotiator=False)
    pool.add_startd("ep1", 1, START='TARGET.Project =?= "cms"')
    pool.submit_job(attributes={"Project": '"cms"'})
    daemon = pool.run_daemon(AT_ONCE, settle=0)
    daemon.wait_cycles(3)

    # The slots are read after each reading of the jobs, and the first cycle takes two.
    assert 5 <= slot_queries(pool) <= daemon.metric("cycles_total") + 2
