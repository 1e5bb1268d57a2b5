"""`silence` and `forget` on a database, and what their names cover."""

import logging
import os
import shlex
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from reconciler.model.memory import KnownDaemon, Memory
from reconciler.model.silence import About, is_named, names_place, silence_command
from reconciler.model.source import Failure, Source
from reconciler.store.writer import Store
from tests.support import reports
from tests.support.databases import column, query
from tests.support.paths import ROOT
from tests.support.product import cli
from tests.support.saving import NOON, job, save, snapshot, standing
from tests.support.unprivileged import unprivileged_cli

JOB = "ap1.example.org#134.67#1798908916"
PHANTOM = About("phantom_job", JOB, "ep17.example.org", "ep17.example.org", "alice", "f01", [JOB])
GROUP = About("held_job", JOB, None, "ap1.example.org", members=["134.67-99", "135.0"])
FOR_2H = "--for", "2h", "--reason", "new disks"
DOWN = KnownDaemon(address="", last_seen=0, last_answer=0, failure=Failure.REFUSED)
DAEMONS = dict.fromkeys(
    [
        *(Source("startd", name) for name in ("ep0.example.org", "ep1.a.org", "ep1.b.org")),
        Source("collector", "cm1:9618"),
    ],
    DOWN,
)


@pytest.mark.parametrize(
    ("about", "names", "covered"),
    [
        *((PHANTOM, name, True) for name in ("EP17", "ep17.example.org", "ep1?", "*", "Alice")),
        *((PHANTOM, name, True) for name in ("134", "134.67", "ap1#134.67", JOB, "f01", "x ep17")),
        *((PHANTOM, name, False) for name in ("ep1", "ep17.other.org", "a*", "ap1", "f0")),
        *((PHANTOM, name, False) for name in ("13", "134.6", "ap2#134", JOB + "1", "[")),
        *((GROUP, names, True) for names in ("134 135", "134 135.0", "ap1")),
        *((GROUP, names, False) for names in (JOB, "134", "134.67 135")),
        (About("ghost_ad", "slot1@ep1.example.org"), "slot1@ep1", True),
        (About("ghost_ad", "slot2@ep1.example.org"), "slot1@ep1", False),
        (About("ghost_ad", "slot1@ep1.example.org"), "slot1", False),
        (About("unreachable_daemon", "ap2@example.org"), "ap2", True),
        (About("unreachable_daemon", "cm1:9618"), "cm1", True),
        (About("unreachable_daemon", "[::1]:9618"), "[::1]:9618", True),
        (About("unreachable_daemon", "134.0.2.1:9618"), "134", False),
    ],
)
def test_what_a_name_covers(about, names, covered):
    assert is_named(about, tuple(names.split())) is covered


@pytest.mark.parametrize(("name", "covered"), [("HTCondor", True), ("*", True), ("htc*", False)])
def test_a_pattern_for_machines_does_not_cover_the_whole_pool(name, covered):
    pool = Source("pool", "htcondor")
    total = reports.finding(machine=None, check="lost_capacity", subject=pool.name, blame=pool)

    assert is_named(About.finding(total), (name,)) is covered


@pytest.mark.parametrize("machine", ["ep1.example.org", "*", "--list", "7", "a b;$(c)", "x" * 900])
def test_the_line_to_copy_covers_its_finding_and_no_other(machine):
    own, other = reports.finding(1, machine), reports.finding(7, "ep2.example.org")
    name = shlex.split(silence_command(machine, [own]))[2]

    assert name in ("ep1.example.org", own.id)
    assert [is_named(About.finding(each), (name,)) for each in (own, other)] == [True, False]


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "state" / "db")) as store:
        now = datetime.now(UTC)
        save(store, now, open_=[standing(1)], pool=snapshot([job(1), job(2)]), daemons=DAEMONS)
        yield store


def on(store, *args):
    return cli(*args, "--database", store.path)


def test_a_silence_says_what_it_covers_and_is_listed_until_it_is_ended(store):
    made = on(store, "silence", "ep0", "2.0", "ep00", *FOR_2H)
    assert made.exit_code == 0, made
    assert "It covers 1 open finding: 1 phantom_job." in made.stdout
    [note] = made.stderr.splitlines()
    assert note.startswith("ep00 matches no")
    assert note.endswith("did you mean ep0?")

    [listed] = on(store, "silence", "--list", "--json").json["silences"]
    assert (listed["reason"], listed["findings"]) == ("new disks", [standing(1).finding.id])
    left = datetime.fromisoformat(listed["until"]) - datetime.now(UTC)
    assert timedelta(minutes=110) < left <= timedelta(hours=2)

    assert on(store, "silence", "--end", listed["id"]).exit_code == 0
    assert store.with_silences(Memory()).silences == ()
    assert on(store, "silence", "--end", listed["id"]).exit_code == 3
    assert query(store.path, "SELECT who, ended_by FROM silences") == [(listed["who"],) * 2]
    for days, rows in (89, 1), (91, 0):
        save(store, datetime.now(UTC) + timedelta(days=days))
        assert len(column(store.path, "SELECT id FROM silences")) == rows


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (("silence", "ep0", "--for", "2h"), "--reason"),
        (("silence", "", *FOR_2H), "Name a machine"),
        (("silence", "ep0", "--list"), "Give either"),
        (("silence", "ep0", "--for", "2", "--reason", "x"), "such as 30m"),
        (("silence", "ep0", "--for", "9999y", "--reason", "x"), "1s to 1y"),
        (("silence", "ep0", "--check", "phantom", *FOR_2H), "did you mean phantom_job"),
        (("forget", "ep0", "ep00"), "did you mean ep0"),
        (("forget", "ep1"), "ep1.a.org or ep1.b.org"),
        (("forget", "cm1"), "is a collector"),
    ],
)
def test_what_is_unclear_changes_nothing(store, args, advice):
    result = on(store, *args)

    assert (result.exit_code, advice in result.stderr) == (3, True), result
    assert store.with_silences(Memory()) == Memory()


@pytest.mark.parametrize("args", [("silence", "ep0", *FOR_2H), ("forget", "ep0")])
@pytest.mark.parametrize("directory_mode", [0o555, 0o000])
def test_an_account_that_may_not_write_is_refused_though_it_has_a_database_of_its_own(
    tmp_path, args, directory_mode
):
    service, own = (
        tmp_path / top / "htcondor-reconciler/reconciler.db" for top in ("var/lib", "state")
    )
    for path in service, own:
        with closing(Store(path)) as store:
            save(store, daemons=DAEMONS)
    service.chmod(0o444)
    service.parent.chmod(directory_mode)
    places = {"HTCONDOR_RECONCILER_ROOT": tmp_path, "XDG_STATE_HOME": tmp_path / "state"}
    result = unprivileged_cli(*args, env=os.environ | places)
    service.parent.chmod(0o755)

    assert result.exit_code == 3
    assert f"may not write the database {service}" in result.stderr


def test_a_database_that_run_has_yet_to_upgrade_is_left_alone(tmp_path):
    shutil.copy(released := ROOT / "tests/fixtures/databases/format-0001.db", tmp_path / "db")
    result = cli("silence", "ep0", *FOR_2H, "--database", tmp_path / "db")

    assert (result.exit_code, "has upgraded it" in result.stderr) == (3, True)
    assert (tmp_path / "db").read_bytes() == released.read_bytes()


def test_a_command_beside_run_causes_no_warning_and_no_rewrite(store, caplog):
    caplog.set_level(logging.WARNING)
    phantom = standing(9)
    save(store, open_=[phantom], daemons=DAEMONS)
    for args in ("silence", "ep0", *FOR_2H), ("forget", "ep1.*"):
        assert on(store, *args).exit_code == 0
    save(store, open_=[phantom])

    assert (caplog.records, store.last_loss) == ([], None)
    # A rewrite would have set this.
    assert column(store.path, "SELECT first_evidence FROM findings") == [None, None]
    memory = store.with_silences(Memory())
    assert (len(memory.silences), len(memory.forgotten)) == (1, 2)


def test_rows_that_a_stranger_deletes_come_back_though_a_command_wrote_too(store):
    with closing(sqlite3.connect(store.path)) as stranger, stranger:
        stranger.execute("DELETE FROM findings")
    on(store, "silence", "ep0", *FOR_2H)
    save(store, NOON, open_=[standing(1)])

    assert column(store.path, "SELECT key FROM findings") == [job(1).id]


def test_silences_are_read_while_another_program_holds_the_write_lock(store):
    on(store, "silence", "ep0", *FOR_2H)
    with closing(sqlite3.connect(store.path)) as stranger:
        stranger.execute("BEGIN IMMEDIATE")
        assert len(store.with_silences(Memory()).silences) == 1


def test_a_range_of_machines_is_no_class_of_characters():
    machines = [f"ep{number}.example.org" for number in ("0", "4", "07", "40", "41")]

    assert [names_place(("ep[01-40]",), each) for each in machines] == [0, 0, 1, 1, 0]


def test_an_expected_machine_that_was_never_seen_can_be_forgotten(store, tmp_path):
    (config := tmp_path / "site.toml").write_text('scope.expected_machines = ["spare[1-2]"]')

    result = cli("forget", "spare2", "--config", config, "--database", store.path)

    assert (result.exit_code, result.stdout.split(".")[0]) == (0, "Forgot startd spare2")
