"""Saved output and captures of a real pool, beside `check` on that pool."""

import json
import re
import shutil
import subprocess

import pytest

from tests.support.dumps import FORMATS, read_back
from tests.support.pool import Pool
from tests.support.ports import free_port
from tests.support.product import cli, subjects

SETTINGS = """
[checks.unmatchable_job]
grace = 0

[[rules]]
name = "in_rack_7"
ad = "slot"
when = "Rack == 7"
"""
ODD = {
    "Text": r'"a\\b\"c<&>é"',
    "Nested": '[a = 1; b = {1.5, "x", undefined}]',
    "Sum": 'strcat("a\\"b", "/", Owner) < "x"',
}


@pytest.fixture(scope="module")
def sick():
    """A pool with a fault of each kind of evidence, which stand while its tests run."""
    with Pool(startds=1, slots=2, schedds=2) as pool:
        pool.add_startd("ep2", 2, relay=True)
        pool.add_startd("ep3", 2, partitionable=True, clock_skew=-900, Rack=7, STARTD_ATTRS="Rack")
        pool.add_startd("ep4", 2, deny_read=True)
        pool.phantoms = pool.run_jobs(2, on="ep1")
        pool.crash_and_restart("ep1")
        pool.healthy = pool.run_job(
            on="ep3",
            schedd="ap2",
            arguments=7654,
            environment="TOKEN=s3cret",
            attributes=ODD | {"WantDocker": 'Environment == "x"'},
        )
        pool.swallow_updates("ep2")
        pool.run_job(on="ep2")
        pool.unmatchable = pool.submit_job(requirements="TARGET.Rack == 8")
        pool.wait_for_negotiation()
        yield pool


def save(pool, path, *command):
    with path.open("wb") as file:
        subprocess.run(command, env=pool.admin_env, stdout=file, check=True)
    return path


def timeless(findings):
    """Ages grow from one read to the next."""
    text = json.dumps(findings)
    text = re.sub(r'"(since|began|\w*seconds\w*|\w+_for)": ("[^"]*"|-?\d+)', r'"\1": 0', text)
    return json.loads(re.sub(r"\b\d+ (s|min)\b", "N", text))


def test_the_three_formats_give_identical_findings(sick, tmp_path):
    results, odd = [], []
    for form in FORMATS:
        files = []
        for host in ("ep1", "ep2", "ep3"):
            command = ["condor_status", "-direct", sick.daemon(host).address, f"-{form}"]
            files += ["--direct", save(sick, tmp_path / f"{host}.{form}", *command)]
        jobs = save(sick, tmp_path / f"jobs.{form}", "condor_q", "-global", "-all", f"-{form}")
        slots = save(sick, tmp_path / f"slots.{form}", "condor_status", "-any", f"-{form}")
        results.append(
            sick.cli("check", "--json", "--jobs", jobs, "--slots", slots, *files, config=SETTINGS)
        )
        odd.append([ad for ad in read_back(jobs, ODD) if ad])

    first = results[0]
    assert subjects(first, "phantom_job") == sick.phantoms
    assert len(subjects(first, "stale_ad")) == 1
    assert subjects(first, "clock_skew") == {"ep3.pool.test"}
    assert subjects(first, "unmatchable_job") == {sick.unmatchable}
    assert len(subjects(first, "in_rack_7")) == 2
    assert len(first.findings) == 7
    assert {f["confidence"] for f in first.findings if f["check"] != "in_rack_7"} == {"probable"}
    assert first.seen == {"schedds": 2, "startds": 4, "slots": 8, "running_jobs": 4}
    for other in results[1:]:
        assert timeless(other.json) == timeless(first.json)
    assert odd[0][0].keys() >= ODD.keys()
    assert odd[0] == odd[1] == odd[2]


@pytest.mark.parametrize(("role", "tool"), [("--jobs", "condor_q"), ("--slots", "condor_status")])
def test_the_default_tables_are_refused(sick, tmp_path, role, tool):
    (tmp_path / "table").write_text(sick.tool(tool).stdout)

    result = cli("check", role, tmp_path / "table")

    assert result.exit_code == 3
    assert f"{tmp_path}/table holds the default table" in result.stderr
    assert re.search(f"{tool} .*-long", result.stderr)


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [('"(.*?)"', r"“\1”", "curly quotes"), ("(?m)^", "> ", "other text before each line")],
    ids=["curly quotes", "quoted"],
)
def test_output_that_a_mail_changed_is_refused_with_the_cause(
    sick, tmp_path, pattern, replacement, cause
):
    printed = sick.tool("condor_status", "-long").stdout
    (tmp_path / "slots").write_text(re.sub(pattern, replacement, printed))

    result = cli("check", "--slots", tmp_path / "slots")

    assert (result.exit_code, result.stdout) == (3, "")
    assert cause in result.stderr


def test_a_capture_gives_the_findings_of_the_live_pool_anywhere(sick, tmp_path):
    live = sick.check(config=SETTINGS)
    made = sick.cli("capture", tmp_path / "new" / "capture", "--settle", 1, config=SETTINGS)
    assert made.exit_code == 0, made
    assert "Saved 1 collector, 2 schedds, 3 startds" in made.stdout
    moved = shutil.move(tmp_path / "new" / "capture", tmp_path / "moved")
    (tmp_path / "settings").write_text(SETTINGS)

    replayed = cli("check", moved, "--json", "--config", tmp_path / "settings")

    assert subjects(live, "unmatchable_job") == {sick.unmatchable}
    assert subjects(live, "phantom_job") == sick.phantoms
    assert timeless(replayed.json) == timeless(live.json)
    assert replayed.exit_code == live.exit_code == 1

    held = "".join(path.read_text() for path in moved.iterdir())
    assert "WantDocker" in held
    claims = [path.read_text().strip() for path in sick.directory.glob("ep3/log/.startd_claim_id*")]
    assert claims
    for secret in (
        "s3cret",
        '7654\\"',
        "/bin/sleep",
        *(claim.rpartition("]")[2] for claim in claims),
    ):
        assert secret not in held


def test_a_capture_made_with_no_settings_serves_other_graces_but_no_new_rule(sick, tmp_path):
    assert sick.cli("capture", tmp_path, "--settle", 0).exit_code == 0

    eager = sick.cli("check", tmp_path, "--json", config=SETTINGS.partition("[[")[0])
    unheld = sick.cli("check", tmp_path, config=SETTINGS.replace("Rack", "Shelf"))

    assert subjects(eager, "unmatchable_job") == {sick.unmatchable}
    assert unheld.exit_code == 3
    assert "in_rack_7 reads Shelf, which this capture does not hold" in unheld.stderr


def test_a_capture_keeps_what_failed_and_what_is_hidden_by_design(make_pool, tmp_path):
    pool = make_pool(startds=0, schedds=2, negotiator=False)
    hidden = {"NUM_SLOTS_TYPE_2": 1, "SLOT_TYPE_2": "cpus=1", "SLOT_TYPE_2_HIDDEN": True}
    pool.add_startd("ep1", 1, NUM_CPUS=2, MEMORY=2048, **hidden)
    pool.crash("ap2")

    assert pool.cli("capture", tmp_path, "--settle", 1).exit_code == 0
    live, replayed = pool.check(), cli("check", tmp_path, "--json")

    assert [finding["subject"] for finding in replayed.findings] == ["ap2@pool.test"]
    assert timeless(replayed.json) == timeless(live.json)


def test_capture_overwrites_nothing_and_leaves_nothing_when_it_fails(sick, tmp_path):
    precious = tmp_path / "capture.json"
    precious.write_text("mine")

    for taken in (tmp_path, precious):
        refused = sick.cli("capture", taken)
        assert (refused.exit_code, "overwrites nothing" in refused.stderr) == (3, True)
    assert "Cannot write to" in sick.cli("capture", precious / "below").stderr
    no_pool = cli("capture", tmp_path / "new", "--pool", f"127.0.0.1:{free_port()}")

    assert (no_pool.exit_code, "No collector answered" in no_pool.stderr) == (3, True)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(precious, "mine")]
