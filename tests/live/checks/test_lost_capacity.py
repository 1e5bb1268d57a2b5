from tests.support import work
from tests.support.product import findings_of, subjects
from tests.support.receiver import Receiver
from tests.support.waiting import wait_for

CHECK = "lost_capacity"
RACK = ["dead.pool.test", "frozen.pool.test"]


def test_a_dark_rack_pages_once_through_lapsed_ads_and_a_restart(make_pool):
    pool = make_pool(startds=0)
    sizes = {"dead": 4, "frozen": 6, "alive": 2, "retired": 3, "guarded": 5}
    for host, cores in sizes.items():
        pool.add_startd(host, cores, partitionable=True, wait=False)
    pool.wait_until_ready(*sizes)
    with Receiver() as pager:
        run = pool.run_daemon(f"""
            deadlines.startd = 5
            checks.lost_capacity.grace = 2
            alerts.webhooks = [{{ url = "{pager.url}", severities = ["critical"] }}]
        """)
        run.wait_for(lambda: run.metric("startds", state="answered") == len(sizes))

        pool.stop("retired")
        pool.deny_read("guarded")
        pool.freeze_machine("frozen")
        pool.crash("dead")
        pager.wait_for_alerts("firing", alertname=CHECK)
        summary = (
            "10 of the pool's 17 cores (59%) do no useful work: "
            "10 dark (dead.pool.test, frozen.pool.test)."
        )
        [opened] = run.wait_for(lambda: [f for f in run.findings() if f["summary"] == summary])

        for machine in RACK:
            pool.invalidate(f"slot1@{machine}")
        run.stop()
        run.start()
        run.wait_cycles(2)
        [still] = findings_of(run, CHECK)
        assert (still["severity"], still["since"]) == ("critical", opened["since"])
        run.wait_for(lambda: (run.metric("lost_cores"), run.metric("pool_cores")) == (10, 17))
        assert b"frozen.pool.test" in run.get(f"/finding?check={CHECK}&key=pool").data

        pool.thaw("frozen")
        pool.restart("dead")
        pager.wait_for_alerts("resolved", alertname=CHECK)
        told = [(alert["labels"]["alertname"], alert["status"]) for alert in pager.alerts()]
        assert told == [(CHECK, "firing"), (CHECK, "resolved")]

    incidents = pool.cli("report", "--json", "--database", run.database).json["incidents"]
    of_the_rack = [each for each in incidents if CHECK in each["checks"]]
    assert {*each["machines"] for each in of_the_rack} >= set(RACK)
    assert sum(each["core_hours"] for each in of_the_rack) > 0


def test_expected_machines_are_missed_by_a_single_check(make_pool):
    pool = make_pool(startds=2, slots=2)
    expecting = 'scope.expected_machines = ["ep[1-4].pool.test"]\n'

    [finding] = pool.check(expecting).findings
    assert (finding["check"], finding["severity"], finding["cores"]) == (CHECK, "warning", 4)
    assert finding["summary"] == (
        "About 4 of the pool's 8 cores (50%) do no useful work: "
        "4 expected and not listed (ep3.pool.test, ep4.pool.test)."
    )
    ignoring = 'ignore = [{ machine = "ep[34]", reason = "Not delivered yet" }]'
    assert pool.check(expecting + ignoring).findings == []
    assert pool.cli("explain", "--json", "ep1", config=expecting).findings == []


def test_lost_cores_is_the_truth_with_several_faults_at_once(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("dark", 8, partitionable=True, wait=False)
    pool.add_startd("rebooted", 4, partitionable=True, wait=False)
    pool.add_startd("closed", 16, partitionable=True, wait=False, START="MY.Mounted =?= true")
    pool.add_startd("mixed", 4, partitionable=True, wait=False, **work.endless_transfers(pool))
    pool.wait_until_ready("dark", "rebooted", "closed", "mixed")
    pool.run_job(on="dark", request_cpus=2)
    pool.run_job(on="mixed")
    stuck = pool.submit_job(
        on="mixed",
        request_cpus=2,
        should_transfer_files="YES",
        transfer_input_files="endless://in",
    )
    wait_for(lambda: pool.job(stuck).get("TransferringInput"))
    phantoms = pool.run_jobs(2, on="rebooted", request_cpus=2)
    pool.crash_and_restart("rebooted")
    pool.run_job(on="rebooted", request_cpus=3)
    pool.submit(requirements="false")
    pool.reconfigure("ap1")
    graces = work.graces(phantom_job=0, stuck_job=1, closed_machine=0, lost_capacity=0)
    run = pool.run_daemon(graces)
    run.wait_for(lambda: run.metric("startds", state="answered") == 4)
    pool.crash("dark")

    # The dark machine's job is a phantom too, and its cores are dark already. Of the rebooted
    # machine's four cores, which two phantoms had, a new job uses three.
    truth = {"dark": 8, "closed_machine": 16, "stuck_job": 2, "phantom_job": 1}

    def causes():
        found = (f["evidence"]["causes"].items() for f in findings_of(run, CHECK))
        return {cause: each["cores"] for items in found for cause, each in items}

    run.wait_for(lambda: causes() == truth and subjects(run, "phantom_job") > phantoms)
    run.wait_for(lambda: run.metric("lost_cores") == sum(truth.values()))
    assert run.metric("pool_cores") == 32
