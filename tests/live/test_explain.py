import time

from tests.support.jobs import job_id
from tests.support.product import subjects


def explain(pool, subject):
    result = pool.cli("explain", subject, "--json")
    assert result.exit_code == 0, result
    return result


def seconds(cell):
    amount, unit = cell.split()
    return int(amount) * {"s": 1, "min": 60}[unit]


def test_says_why_a_job_waits(make_pool):
    pool = make_pool(startds=1, slots=1, tokens=True)
    pool.add_startd("big", 4, partitionable=True)
    pool.run_job(on="big", request_memory=4000)
    pool.run_job(on="ep1")
    next_in_line = pool.submit_job(on="ep1")
    no_memory = pool.submit_job(on="big", request_memory=1000)
    impossible = pool.submit_job(requirements='TARGET.HasTape =?= "[red]\\033"')
    deferred = pool.submit_job(deferral_time=int(time.time()) + 86_400)
    held = pool.submit_job()
    pool.tool("condor_hold", "-reason", "disk \x1b[2J quota", job_id(held))

    waiting = explain(pool, next_in_line).json
    assert "matches, waiting its turn" in waiting["verdict"]
    assert waiting["findings"] == []
    counts = [(row["alone"], row["together"]) for row in waiting["matchmaking"]["clauses"]]
    assert counts[:2] == [(1, 1), (2, 1)]
    assert "cores are free but their memory is taken" in explain(pool, no_memory).json["verdict"]
    assert explain(pool, deferred).json["verdict"].startswith("Deferred")
    assert subjects(explain(pool, impossible), "unmatchable_job") == {impossible}

    screen = pool.cli("explain", job_id(impossible)).stdout
    assert "[red]" in screen
    assert "condor_qedit" in screen
    assert len(screen.splitlines()) < 40
    screen = pool.cli("explain", job_id(held)).stdout
    assert "Held: disk \\x1b[2J quota" in screen


def test_sets_the_views_side_by_side(make_pool):
    pool = make_pool(startds=1, slots=2)
    pool.add_startd("slow", 1, clock_skew=-900)
    pool.add_startd("bystander", 1, START=False)
    began = time.time()
    healthy, lost = pool.run_job(on="slow"), pool.run_job(on="ep1")
    slot = pool.job(lost)["RemoteHost"]
    pool.crash_and_restart("ep1")
    pool.freeze("bystander")

    account = explain(pool, job_id(healthy)).json
    (comparison,) = account["comparisons"]
    assert comparison["differences"] == []
    assert list(comparison["views"]) == ["schedd", "collector", "startd"]
    for view in comparison["views"].values():
        assert seconds(view["for"]) <= time.time() - began + 60
    assert [finding["check"] for finding in account["findings"]] == ["clock_skew"]
    assert not any("bystander" in note for note in account["notes"])

    for typed in (lost, "EP1", slot.removesuffix(".pool.test").upper()):
        result = explain(pool, typed)
        (differing,) = [each for each in result.json["comparisons"] if each["differences"]]
        assert (differing["slot"], differing["job"]) == (slot, lost)
        assert differing["differences"] == ["job", "state"]
        assert [(f["check"], f["confidence"]) for f in result.findings] == [
            ("phantom_job", "confirmed")
        ]
    screen = pool.cli("explain", "ep1", env={"COLUMNS": "200"}).stdout
    assert "(!)" in screen
    assert "Running, disconnected" not in screen, "It would read as if disconnected for that long"

    pool.wipe_queue()
    assert subjects(explain(pool, job_id(healthy)), "orphan_job")


def test_takes_ids_as_people_type_them(make_pool):
    pool = make_pool(startds=1, slots=1, schedds=2, negotiator=False)
    pool.add_startd("twin", 1, NETWORK_HOSTNAME="ep1.away.test")
    first, namesake = pool.submit_job(), pool.submit_job(schedd="ap2")
    cluster = pool.submit(2)

    assert explain(pool, "2").json["subject"] == min(cluster)
    assert explain(pool, " AP2#1.0").json["subject"] == namesake
    assert explain(pool, "EP1.away").json["subject"] == "ep1.away.test"
    refusals = {
        "1.0": (first, namesake),
        "ep1": ("ep1.away.test", "ep1.pool.test"),
        "9.9": ("condor_history",),
        '") || true || ("': ("no slot or machine",),
    }
    for typed, expected in refusals.items():
        result = pool.cli("explain", typed)
        assert (result.exit_code, result.stdout) == (3, "")
        assert all(text in result.stderr for text in expected), result

    pool.freeze("ap2")
    assert explain(pool, first).json["notes"] == []

    pool.freeze("ap1")
    pool.crash_and_restart("cm1")
    refusal = pool.cli("explain", first).stderr
    assert "may not list every schedd and slot yet" in refusal
    assert "No collector lists a schedd" in refusal


def test_a_parallel_job_needs_slots_that_are_dedicated_to_its_schedd(make_pool):
    # A 25.14 schedd looks for dedicated slots at this interval, and not on condor_reschedule.
    pool = make_pool(startds=1, slots=2, schedds=2, settings={"SCHEDD_INTERVAL": 2})
    pool.add_startd("theirs", 1, dedicated_to="ap2")
    parallel = pool.submit_job(universe="parallel", machine_count=1)
    by_wish = pool.submit_job(WantParallelScheduling=True, machine_count=1)
    too_wide = pool.submit_job(universe="parallel", machine_count=2, schedd="ap2")
    pool.wait_for_negotiation()

    for job in (parallel, by_wish):
        assert pool.job(job)["JobStatus"] == 1
        account = explain(pool, job).json
        assert "no slot that would otherwise match is dedicated to its schedd" in account["verdict"]
        assert (account["matchmaking"]["free"], account["findings"]) == (0, [])
    verdict = explain(pool, too_wide).json["verdict"]
    assert "every node has a slot: 1 slot dedicated to its schedd could run a node" in verdict

    pool.tool("condor_rm", job_id(by_wish))
    pool.add_startd("ours", 1, dedicated_to="ap1")
    pool.wait_until_running({parallel})
