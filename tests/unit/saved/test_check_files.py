"""What `check` concludes from saved output, and what it refuses to."""

import itertools
import socket
import subprocess

import pytest

from reconciler.checks import CHECKS
from reconciler.sources.client import VIEW_ADS
from tests.support.dumps import NOW, Expr, job, slot, text_of
from tests.support.product import COMMAND, cli, findings_of, subjects


@pytest.fixture
def check(tmp_path):
    """Each of `jobs`, `slots` and `direct` is the ads of one file, or a tuple of such."""
    numbers = itertools.count()

    def run(*args, **files):
        for role, given in files.items():
            for ads in given if isinstance(given, tuple) else [given]:
                path = tmp_path / f"{role}{next(numbers)}"
                text = ads if isinstance(ads, str) else text_of(ads, "long")
                path.write_bytes(text.encode(errors="surrogateescape"))
                args += (f"--{role}", path)
        return cli("check", "--json", *args)

    return run


def without(ad, *names):
    return {name: value for name, value in ad.items() if name not in names}


def test_files_that_disagree_are_probable_and_destroy_nothing(check):
    dead, held = job(1), job(2, "slot2@ep1", JobStatus=5)
    slots = [slot(age=60), slot("slot2@ep1", held)]

    result = check(jobs=[dead, held], direct=slots)

    assert {(f["check"], f["subject"]) for f in result.findings} == {
        ("phantom_job", dead["GlobalJobId"]),
        ("orphan_job", "slot2@ep1"),
    }
    for finding in result.findings:
        assert (finding["confidence"], finding["severity"]) == ("probable", "warning")
        assert finding["since"] == "2023-11-14T22:13:20Z"
        commands = [line for line in finding["remedy"].split("\n") if not line.startswith("#")]
        assert commands == ["htcondor-reconciler check"]
    assert result.exit_code == 1


def test_a_machine_or_queue_that_fills_several_parts_of_an_answer_is_judged_whole(check, tmp_path):
    jobs = [job(n, f"slot{n}@ep{n % 3}") for n in range(1, 4501)]
    slots = [slot(each["RemoteHost"], each) for each in jobs]
    slots[-2] = slot("slot4499@ep2", age=60)
    (scope := tmp_path / "scope.toml").write_text(
        """scope.machines = 'Name == "slot1@ep1" || Name == "slot4499@ep2"'"""
    )

    result = check("--config", scope, jobs=jobs, slots=slots)

    assert result.seen == {"schedds": 1, "startds": 2, "slots": 3000, "running_jobs": 4500}
    assert [each["subject"] for each in result.findings] == [jobs[-2]["GlobalJobId"]]


def test_what_a_file_leaves_out_proves_nothing(check):
    mine, theirs, elsewhere = job(1), job(2, "slot2@ep1"), job(3, "slot1@ep3")
    ep1, ep2 = [slot(job=mine), slot("slot2@ep1", theirs)], [slot("slot1@ep2")]
    unread_schedd = {"MyType": "Scheduler", "Name": "ap2", "MyAddress": "<127.0.0.1:9>"}

    result = check(jobs=[mine, elsewhere], slots=([*ep1, unread_schedd], ep2), direct=(ep1, ep2))

    assert (result.findings, result.exit_code) == ([], 0)
    assert {source["state"] for source in result.sources} == {"ok"}
    assert result.seen == {"schedds": 1, "startds": 2, "slots": 3, "running_jobs": 2}


def test_what_changed_between_two_saves_is_no_disagreement(check):
    began_since = job(1, age=100, now=NOW + 300)
    ended_since = job(2, "slot1@ep2", schedd="ap2", now=NOW - 300)
    idle_then = job(3, None, schedd="ap2", now=NOW - 300)
    ep2 = [slot("slot1@ep2", age=100), slot("slot2@ep2", job(3, schedd="ap2"), age=100)]

    result = check(jobs=[began_since, ended_since, idle_then], direct=[slot(), *ep2])

    assert result.findings == []
    assert "saved 10 min apart" in result.stderr


def test_an_ad_is_stale_only_if_the_order_of_the_saves_cannot_explain_it(check):
    listed = [slot(f"slot1@ep{n}", now=NOW - 4) for n in (1, 2, 3)]
    ran_a_benchmark, older = slot("slot1@ep1", age=0), slot("slot1@ep2", job(), now=NOW - 9)

    result = check(slots=listed, direct=[ran_a_benchmark, older, slot("slot1@ep3", job(2), age=99)])

    assert [(f["check"], f["subject"]) for f in result.findings] == [("stale_ad", "slot1@ep3")]


def test_a_slow_clock_neither_hides_a_phantom_nor_makes_an_ad_stale(check):
    dead = job(age=400)
    own = slot(age=60, now=NOW - 900)

    result = check(jobs=[dead], slots=[own | {"LastHeardFrom": NOW}], direct=[own])

    assert {finding["check"] for finding in result.findings} == {"phantom_job", "clock_skew"}
    assert findings_of(result, "clock_skew")[0]["evidence"]["skew_seconds"] == -900
    assert result.stderr == ""


def test_ages_come_from_the_ads(check):
    slots = [
        slot("slot1@fresh", State="Claimed", age=100),
        slot("slot1@idle", State="Claimed", age=1000),
        slot("slot1@gone", now=NOW - 1000),
        slot("slot1@absent", now=NOW - 9000, Absent=True),
    ]
    jobs = [job(1, None, JobStatus=3, age=60), job(2, None, JobStatus=3, age=86_400)]

    result = check(slots=slots, jobs=jobs)

    assert {(f["check"], f["subject"], f["confidence"]) for f in result.findings} == {
        ("idle_claim", "slot1@idle", "probable"),
        ("ghost_ad", "slot1@gone", "probable"),
        ("stuck_job", jobs[1]["GlobalJobId"], "confirmed"),
    }


def test_a_lone_ghost_is_aged_against_the_newest_ad_in_the_file(check):
    result = check(slots=[slot(), slot("slot1@gone", now=NOW - 1000)])

    [finding] = result.findings
    assert (finding["check"], finding["evidence"]["ad_age_seconds"]) == ("ghost_ad", 1000)


def test_it_says_which_checks_it_had_too_little_for(check):
    only_jobs = check(jobs=[job()]).json["unjudged"]
    no_times = check(slots=[without(slot(), "LastHeardFrom")], jobs="").json["unjudged"]
    everything = check(jobs=[job()], slots=[slot(job=job())], direct=[slot(job=job())])

    assert {"phantom_job", "orphan_job", "duplicate_run", "stale_ad"} <= only_jobs.keys()
    assert "stuck_job" not in only_jobs
    assert {"phantom_job", "stuck_job", "clock_skew"} <= no_times.keys()
    assert "idle_claim" not in no_times
    of_other_ads = {
        each.name for each in CHECKS for q in each.queries if q.ad_type not in VIEW_ADS[q.daemon]
    }
    unjudged = everything.json["unjudged"].keys() - of_other_ads - {"stalled_negotiator"}
    assert unjudged == {"unreachable_daemon", "lost_capacity", "full_queue"}


def test_jobs_with_no_global_id_are_joined_by_number(check):
    alive, dead = job(1), job(2, "slot2@ep1")
    banner = "-- Schedd: ap1.example.org : <127.0.0.1:9618?sock=schedd>\n"
    jobs = banner + text_of([without(each, "GlobalJobId") for each in (alive, dead)], "long")

    result = check(jobs=jobs, direct=[slot(job=alive), slot("slot2@ep1")])

    [finding] = result.findings
    assert (finding["subject"], finding["schedd"]) == ("2.0", "ap1.example.org")
    assert finding["evidence"]["views"]["schedd"]["state"] == "Running"


def test_two_saves_of_one_startd(check):
    before, after = [slot(job=job(), now=NOW - 60)], [slot(age=30)]
    restarted = [slot(MyAddress="<127.0.0.1:10>")]

    assert check(slots=after, direct=(after, before)).findings == []
    [finding] = check(direct=(before, restarted)).findings
    assert (finding["check"], finding["confidence"]) == ("duplicate_name", "probable")


def test_an_attribute_that_was_not_saved_is_not_taken_for_a_missing_run(check):
    result = check(jobs=[job()], direct=[without(slot(job=job()), "GlobalJobId")])

    assert result.exit_code == 3
    assert "leaves out GlobalJobId" in result.stderr


def test_odd_names_stay_text_secrets_stay_hidden_and_no_daemon_is_contacted(check, tmp_path):
    settings = tmp_path / "rules.toml"
    settings.write_text('[[rules]]\nname = "noted"\nad = "slot"\nwhen = "Note =!= 1"\n')
    with socket.create_server(("127.0.0.1", 0)) as daemon:
        address = f"<127.0.0.1:{daemon.getsockname()[1]}>"
        secret = {"ClaimId": "s3cret", "Note": Expr("ClaimId"), "RemoteUser": Expr("ClaimId")}
        claimed = slot("slot1@caf\udce9", State="Claimed", MyAddress=address, **secret)
        dead = job(on="slot1@ep1", Owner=Expr("Environment"), Environment="s3cret")
        dead["PublicClaimId"] = f"{address}#1#1#..."

        result = check("--config", settings, jobs=[dead], slots=[claimed, slot()])

        daemon.setblocking(False)
        with pytest.raises(BlockingIOError):
            daemon.accept()
    assert subjects(result, "idle_claim") == {"slot1@caf\\xe9"}
    assert len(subjects(result, "noted")) == 2
    assert subjects(result, "phantom_job") == {dead["GlobalJobId"]}
    assert "s3cret" not in result.stdout + result.stderr


def test_standard_input():
    command = [COMMAND, "check", "--slots", "-"]
    done = subprocess.run(command, input=text_of([slot()], "xml"), capture_output=True, text=True)

    assert "1 slot on 1 startd" in done.stdout


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--slots", "nowhere"], "Cannot read nowhere: No such file"),
        (["--slots", "a", "b"], "put --jobs, --slots or --direct before it"),
        (["--slots", "a", "--pool", "cm"], "for a live pool"),
    ],
)
def test_bad_usage(args, cause):
    result = cli("check", *args)

    assert (result.exit_code, result.stdout) == (3, "")
    assert cause in result.stderr
