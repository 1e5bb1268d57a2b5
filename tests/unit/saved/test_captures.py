"""Captures that were written earlier: the demo's, and one of each format ever released."""

import json
import re
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from classad2 import ClassAd

from reconciler.cli.demo import RECORDING
from reconciler.model.errors import UserError
from reconciler.sources.saved.capture import open_capture
from reconciler.sources.saved.capturing import _line
from reconciler.sources.saved.dumps import MAX_AD
from tests.support.paths import ROOT
from tests.support.product import Service, cli, findings_of, subjects

FORMAT_1 = ROOT / "tests/fixtures/capture-1"
RACK = ["rack1.pool.test", "rack2.pool.test"]


def assert_the_recorded_faults(findings, phantoms_on, count):
    phantoms = findings_of(findings, "phantom_job")
    [skew], [unmatchable] = (findings_of(findings, c) for c in ("clock_skew", "unmatchable_job"))
    assert sorted(f["machine"][:3] for f in phantoms) == phantoms_on
    assert [name.partition("@")[2] for name in subjects(findings, "stale_ad")] == ["ep6.pool.test"]
    assert skew["subject"] == "ep7.pool.test"
    assert skew["evidence"]["skew_seconds"] == pytest.approx(-900, abs=3)
    assert unmatchable["evidence"]["blocking_clauses"] == ["TARGET.HasWindowsRunAsOwner"]
    assert [finding["confidence"] for finding in findings] == ["confirmed"] * count


def assert_the_demos_faults(findings):
    ghosts = findings_of(findings, "ghost_ad")
    assert {f["machine"]: f["confidence"] for f in ghosts} == dict.fromkeys(RACK, "probable")
    assert_the_recorded_faults([f for f in findings if f not in ghosts], ["ep1", "ep1"], count=8)
    [capacity], [hole], [held] = (
        findings_of(findings, check) for check in ("lost_capacity", "black_hole", "held_job")
    )
    assert capacity["evidence"]["causes"] == {
        "dark": {"cores": 12, "machines": RACK},
        "black_hole": {"cores": 2, "machines": ["ep8.pool.test"]},
    }
    assert (list(hole["evidence"]["owners"]), hole["subject"]) == (["alice"], "ep8.pool.test")
    assert (held["owner"], held["evidence"]["jobs"]) == ("bob", 60)
    assert [f["severity"] for f in (capacity, hole, held)] == ["critical", "critical", "notice"]


def test_a_capture_of_format_1_still_opens():
    result = cli("check", FORMAT_1, "--json")

    assert_the_recorded_faults(result.findings, ["ep1", "ep1", "ep2"], count=6)
    assert result.exit_code == 1
    taken = json.loads((FORMAT_1 / "capture.json").read_text())["taken"]
    assert {finding["since"] for finding in result.findings} == {taken}


@pytest.mark.parametrize("configuration", [None, "this is no HTCondor setting\n"])
def test_demo_needs_nothing_of_this_machine(tmp_path, configuration):
    env = {"HOME": str(tmp_path)}
    if configuration:
        (tmp_path / "condor_config").write_text(configuration)
        env["CONDOR_CONFIG"] = str(tmp_path / "condor_config")

    result = cli("demo", env=env, cwd=tmp_path)

    words = " ".join(result.stdout.split())
    assert "Saw 16 running jobs in 1 schedd, and 18 slots on 10 startds" in words
    assert "\n8 of 10 startds answered.\n" in result.stdout
    assert "is 15 min slow" in words
    assert "8 findings, 2 critical, and 2 notices" in words
    # A check that is newer than the recording may lack its ads.
    assert words.count("Not judged") == words.count("need a live pool or a new capture)")
    assert "phantom_job, 2 actions: kill the shadow" in words
    assert "3 planned. Nothing was changed." in words
    assert result.stderr.strip().startswith("That was a recording")
    assert result.exit_code == 0
    assert len(list(tmp_path.iterdir())) == bool(configuration)


def test_demo_finds_the_faults_that_were_recorded():
    assert_the_demos_faults(cli("demo", "--json").findings)


def test_demo_serves_its_findings_and_leaves_nothing_behind(tmp_path):
    # The workers' socket is made in it, and a path under tmp_path can be too long for one.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        with Service(["demo", "--serve"], tmp_path / "log", {"HOME": home, "TMPDIR": home}) as demo:
            demo.wait_for(lambda: demo.metric("cycles_total"))
            assert_the_demos_faults(demo.findings())
            assert b"has eaten" in demo.get("/").data
            assert b"HasWindowsRunAsOwner" in demo.get("/findings").data
            assert b"Silenced: new disks" in demo.get("/history").data
            assert demo.get("/healthz").status == 200
            assert demo.stop() == 0
        assert list(Path(home).iterdir()) == []


@pytest.mark.parametrize("capture", [RECORDING, FORMAT_1])
def test_recordings_hold_no_path(capture):
    text = "".join(path.read_text() for path in sorted(capture.iterdir()))

    assert "HasWindowsRunAsOwner" in text
    assert re.findall(r"(?<![\w)])/[a-z]+/\S*", text) == []


def test_a_huge_job_does_not_keep_a_capture_from_being_opened():
    huge = "x" * MAX_AD
    line = _line(ClassAd({"JobStatus": 2, "Owner": huge, "Named": huge}), ["JobStatus", "Owner"])

    assert json.loads(line) == {"JobStatus": "2"}


def _drop_last_line(text):
    return "".join(text.splitlines(keepends=True)[:-1])


DAMAGE = {
    "newer": ("capture.json", lambda _: '{"format": 2}', "written by a newer release"),
    "cut manifest": ("capture.json", lambda text: text[:500], "capture.json is cut off or damaged"),
    "cut in an ad": ("look-2.jsonl", lambda text: text[:-40], "look-2.jsonl is cut off"),
    "cut between ads": ("look-1.jsonl", _drop_last_line, "fewer ads than"),
    "appended to": ("look-1.jsonl", lambda text: text * 2, "more ads than"),
    "unfinished": ("capture.json", None, "not the directory of a finished capture"),
    "half copied": ("look-2.jsonl", None, "look-2.jsonl is missing"),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_a_damaged_capture_is_refused_with_its_cause(tmp_path, case):
    name, damage, cause = DAMAGE[case]
    path = shutil.copytree(FORMAT_1, tmp_path / "capture") / name
    if damage:
        path.write_text(damage(path.read_text()))
    else:
        path.unlink()

    with pytest.raises(UserError, match=cause):
        open_capture(path.parent)


def test_what_is_no_capture(tmp_path):
    with pytest.raises(UserError, match="with --jobs, --slots or --direct"):
        open_capture(Path(__file__))
    with pytest.raises(UserError, match="name a collector with --pool"):
        open_capture(tmp_path / "cm.example.org")


def test_a_rack_that_is_already_dark_is_dated_by_its_ads():
    [lost] = findings_of(cli("demo", "--json"), "lost_capacity")

    began, since = (datetime.fromisoformat(lost[at]) for at in ("began", "since"))
    assert since - began > timedelta(minutes=20)
