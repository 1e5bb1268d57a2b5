from tests.support.jobs import job_id
from tests.support.product import findings_of, subjects
from tests.support.waiting import wait_for
from tests.support.work import QUICK_POLICIES, failing_transfers, found, graces

AT_ONCE = graces(held_job=0)
# On HTCondor 23 a failed transfer blocks its slot for minutes, and any next job of that claim.
# So each job is given a slot of its own.
TRANSFERS = {
    "should_transfer_files": "YES",
    "arguments": 0,
    "requirements": "TARGET.SlotID == $(Process) + 1",
}
LAST_SLOT = {"requirements": "TARGET.SlotID == 4"}


def test_holds_are_grouped_by_cause_and_those_made_on_purpose_raise_nothing(make_pool):
    pool = make_pool(startds=1, slots=4)
    no_output = pool.submit(3, transfer_output_files="result.$(Process)", **TRANSFERS)
    by_policy = pool.submit_job(arguments=0, on_exit_hold=True, **LAST_SLOT)
    pool.submit_job(hold=True)
    pool.tool("condor_hold", job_id(pool.submit_job(requirements=False)))
    spooling = pool.submit_job(hold=True)
    pool.tool("condor_qedit", job_id(spooling), "HoldReasonCode", 16)
    wait_for(lambda: pool.jobs("JobStatus == 5").keys() >= no_output | {by_policy})

    assert not pool.check(graces(held_job=3600)).findings
    result = pool.check(AT_ONCE)

    assert (result.exit_code, len(result.findings)) == (0, 2)
    policy, transfer = sorted(findings_of(result, "held_job"), key=lambda f: f["evidence"]["jobs"])
    assert policy["subject"] == by_policy
    assert "on_exit_hold" in policy["summary"]
    assert transfer["subject"] in no_output
    assert (transfer["severity"], transfer["machine"]) == ("notice", None)
    assert transfer["owner"] == pool.job(by_policy)["Owner"]
    assert (transfer["evidence"]["jobs"], transfer["evidence"]["members"]) == (3, ["1.0-2"])
    assert "output files could not be transferred (no such file" in transfer["summary"]
    assert "share the machine ep1.pool.test" in transfer["summary"]
    for job in no_output:
        assert subjects(pool.cli("explain", job_id(job), "--json"), "held_job") == {
            transfer["subject"]
        }
    saved = pool.new_path("jobs.txt")
    saved.write_text(pool.tool("condor_q", "-allusers", "-long").stdout)
    from_file = pool.cli("check", "--jobs", saved, "--json", config=AT_ONCE)
    assert subjects(from_file, "held_job") == subjects(result, "held_job")

    pool.tool("condor_rm", "1", "2")
    found(pool, "held_job", AT_ONCE, count=0)


def test_a_shared_endpoint_is_named_and_no_secret_of_a_hold_reason_is_kept(make_pool):
    pool = make_pool(startds=0)
    pool.add_startd("ep1", slots=4, **failing_transfers(pool))
    hidden = ["s3cretpassword", "s3cretpath", "s3crettoken", "s3cretargument"]
    url = f"failing://bob:{hidden[0]}@data.pool.test/{hidden[1]}/in$(Process)?token={hidden[2]}"
    fetching = pool.submit(3, transfer_input_files=url, **TRANSFERS)
    missing = pool.submit_job(executable="/nonexistent/program", arguments=hidden[3], **LAST_SLOT)
    wait_for(lambda: len(pool.jobs("JobStatus == 5")) == 4)
    written = " ".join(ad["HoldReason"] for ad in pool.jobs().values())
    assert [each for each in hidden if each in written] == hidden

    config = AT_ONCE + "[[rules]]\nname = 'why'\nad = 'job'\nwhen = 'size(HoldReason) > 0'\n"
    capture = pool.new_path("capture")
    pool.cli("capture", capture, "--settle", 0, config=config)
    live, replayed = pool.check(config), pool.cli("check", capture, "--json", config=config)
    explained = [pool.cli("explain", job_id(job), "--json") for job in (min(fetching), missing)]

    for result in live, replayed:
        said = {each["evidence"]["shared_endpoint"] for each in findings_of(result, "held_job")}
        assert said == {"failing://data.pool.test", None}
        assert subjects(result, "why") == fetching | {missing}
    texts = [each.stdout for each in (live, replayed, *explained)]
    texts += [path.read_text() for path in capture.iterdir()]
    assert [each for each in hidden for text in texts if each in text] == []


def test_a_job_that_is_held_and_released_again_and_again_is_one_steady_finding(make_pool):
    pool = make_pool(startds=3, slots=1, settings=QUICK_POLICIES)
    # Each turn of the loop takes 11 s on HTCondor 25, so it begins with most of them done.
    done = {"NumShadowStarts": 9, "NumHolds": 9}
    job = pool.submit_job(executable="/nonexistent/program", periodic_release=True, attributes=done)
    wait_for(lambda: pool.job(job).get("LastHoldReason"))
    service = pool.run_daemon()
    [opened] = service.wait_for(service.findings)

    for _ in range(8):
        service.wait_cycles()
        [finding] = service.findings()
        assert (finding["subject"], finding["since"]) == (job, opened["since"])
        assert (finding["check"], finding["machine"]) == ("held_job", None)
        assert "held and released again and again" in finding["summary"]
        assert "/nonexistent/program" in finding["summary"]

    def is_stopped():
        # This fails while the job is held already.
        pool.tool("condor_hold", job_id(job), check=False)
        return not findings_of(service, "held_job")

    service.wait_for(is_stopped)
