"""What a save writes, and what a restart gets back."""

import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from msgspec import structs

from reconciler.checks.common.shadows import RunsSeen
from reconciler.checks.restart_loop import FailedOn
from reconciler.model.alerts import AlertMemory, AlertState, Message
from reconciler.model.errors import UserError
from reconciler.model.memory import KnownDaemon, Watch
from reconciler.model.source import Failure, State
from reconciler.model.subject import Subject
from reconciler.model.views import ScheddView
from reconciler.store import writer
from reconciler.store.writer import Store
from tests.support.databases import column, query
from tests.support.saving import NOON, SCHEDD, job, save, snapshot, standing

VIEWS = ("jobs", "collector_slots", "startd_slots")
MINUTE = timedelta(minutes=1)
HOSTILE = "'); DROP TABLE findings; --\"\n\x00\x1b[2J<b>%s ? :name \U0001f600"


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "state" / "odd ?#%20name.db")) as store:
        yield store


def restarted(store):
    store.close()
    return closing(Store(store.path))


def count_writes(store):
    """Returns a function that gives the rows written to each table since it was last called."""
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("CREATE TABLE writes (name)")
        for table in (*VIEWS, "findings"):
            for verb in ("INSERT", "UPDATE", "DELETE"):
                note = f"INSERT INTO writes VALUES ('{table}')"
                database.execute(
                    f"CREATE TRIGGER {table}{verb} {verb} ON {table} BEGIN {note}; END"
                )

    counted = Counter()

    def writes():
        new = Counter(column(store.path, "SELECT name FROM writes")) - counted
        counted.update(new)
        return new

    return writes


def test_only_changed_rows_are_written_even_after_a_restart(store):
    jobs, phantom = [job(n) for n in range(300)], standing(1)
    save(store, open_=[phantom], pool=snapshot(jobs))
    writes = count_writes(store)
    # Another program has written, so this save trusts no row.
    save(store, open_=[phantom], pool=snapshot(jobs))
    assert writes() == {"findings": 1}

    in_detail = [job(n, server_time=5, owner="alice", lease=2400) for n in range(300)]
    save(store, open_=[phantom], pool=snapshot(in_detail, sent=7, heard=8, processes=1, user="a"))
    assert writes() == {}

    jobs[17] = job(17, run=2)
    save(store, open_=[phantom], pool=snapshot(jobs))
    assert writes() == dict.fromkeys(VIEWS, 2)

    with restarted(store) as again:
        save(again, open_=again.load()[0].findings.values(), pool=snapshot(jobs))
    assert writes() == {}
    for view in VIEWS:
        assert sorted(column(store.path, f"SELECT claim FROM {view}")) == sorted(
            each.claim for each in jobs
        )


def test_an_unread_daemon_keeps_its_rows_and_a_forgotten_one_loses_them(store):
    save(store, pool=snapshot([job(1), job(101), job(201)]))
    later = snapshot([job(2), job(102)], asked=lambda name: name.startswith("ep1"))
    later = replace(later, schedds={"ap1": ScheddView(source=SCHEDD, state=State.FAILED)})
    save(store, NOON + MINUTE, pool=later)

    assert set(column(store.path, "SELECT job FROM jobs")) == {job(n).id for n in (1, 101, 201)}
    assert set(column(store.path, "SELECT job FROM startd_slots")) == {job(1).id, job(102).id}
    assert dict(query(store.path, "SELECT name, read_at FROM readings")) == {
        "ap1": "2027-01-04T12:00:00Z",
        "ep0.example.org": "2027-01-04T12:00:00Z",
        "cm1": "2027-01-04T12:01:00Z",
        "ep1.example.org": "2027-01-04T12:01:00Z",
    }


def test_a_restart_gets_back_all_that_was_remembered(store):
    texts = dict.fromkeys(("key", "machine", "summary", "remedy", "ignored"), HOSTILE)
    texts["subject"] = Subject(HOSTILE)
    messages = [Message(id=str(9 - n), receiver="r", created=NOON, body=HOSTILE) for n in range(4)]
    state = AlertState(labels={"daemon": HOSTILE}, annotations={}, starts=NOON, told=("r",))
    save(store, alerts=AlertMemory(outbox=tuple(messages[:3])))
    alerts = AlertMemory(clock=4.5, alerts={"a": state}, outbox=tuple(messages[1:]))
    memory = save(
        store,
        open_=[standing(1), standing(2, evidence={HOSTILE: [1, None, 2**63]}, **texts)],
        alerts=alerts,
        clock=99.25,
        watches={
            ("stuck_job", HOSTILE): Watch(signature="s", since=3, must_read=frozenset({SCHEDD}))
        },
        daemons={SCHEDD: KnownDaemon(address=HOSTILE, last_seen=1, failure=Failure.REFUSED)},
    )
    with restarted(store) as again:
        assert again.load() == (memory, alerts)


def test_a_restart_gets_back_the_states_that_are_meant_to_be_stored(store):
    failed_on = FailedOn({HOSTILE: ["ep1"]})
    save(store, states={"restart_loop": failed_on, "phantom_job": RunsSeen({"ap1": {1}})})
    with restarted(store) as again:
        memory, _ = again.load()
    assert memory.state("restart_loop", FailedOn) == failed_on
    assert memory.state("phantom_job", RunsSeen) == RunsSeen()


def test_a_number_from_an_ad_cannot_make_saving_fail(store):
    save(store, open_=[standing(1, cores=2**70)])
    assert column(store.path, "SELECT cores FROM findings") == [2**63 - 1]


def test_a_finding_is_one_row_with_its_first_and_last_evidence(store):
    for minute, severity in enumerate(["warning", "warning", "critical"]):
        latest = standing(1, evidence={"minute": minute}, severity=severity)
        save(store, NOON + minute * MINUTE, open_=[latest])
    save(store, NOON + 3 * MINUTE, resolved=[latest])
    save(store, NOON + 4 * MINUTE, open_=[standing(1, NOON + 4 * MINUTE, evidence={})])

    columns = "since, resolved, severity, first_evidence, evidence"
    assert query(store.path, f"SELECT {columns} FROM findings ORDER BY id") == [
        (
            "2027-01-04T12:00:00Z",
            "2027-01-04T12:03:00Z",
            "critical",
            '{"minute":0}',
            '{"minute":2}',
        ),
        ("2027-01-04T12:04:00Z", None, "warning", None, "{}"),
    ]


def test_a_finding_never_resolves_before_it_opened(store):
    save(store, open_=[standing(1)])
    save(store, NOON - 60 * MINUTE, resolved=[standing(1)])
    assert column(store.path, "SELECT resolved = since FROM findings") == [1]


def test_a_save_that_fails_half_way_writes_nothing_and_the_next_catches_up(store):
    first, second, third = (standing(1, NOON + n * MINUTE) for n in (0, 2, 4))
    save(store, open_=[first], pool=snapshot([job(1)]))
    with closing(sqlite3.connect(store.path)) as other:
        other.execute("CREATE TRIGGER t DELETE ON last_cycle BEGIN SELECT RAISE(ABORT, 'no'); END")
        changes = [{"resolved": [first]}, {"open_": [second]}, {"resolved": [second]}]
        for minute, change in enumerate(changes, 1):
            with pytest.raises(UserError, match="Cannot write the database"):
                save(store, NOON + minute * MINUTE, pool=snapshot([job(2)]), **change)
        assert column(store.path, "SELECT job FROM jobs") == [job(1).id]
        assert column(store.path, "SELECT resolved FROM findings") == [None]
        other.execute("DROP TRIGGER t")

    save(store, NOON + 4 * MINUTE, open_=[third], pool=snapshot([job(2)]))
    assert column(store.path, "SELECT job FROM jobs") == [job(2).id]
    assert query(
        store.path, "SELECT substr(since, 15, 2), substr(resolved, 15, 2) FROM findings"
    ) == [
        ("00", "01"),
        ("02", "03"),
        ("04", None),
    ]


def test_what_waits_for_a_good_save_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_UNSAVED", 2)
    with closing(Store(tmp_path / "db")) as store:
        three = [standing(n) for n in range(3)]
        save(store, open_=three)
        store.path.chmod(0o444)
        with pytest.raises(UserError, match="read-only"):
            save(store, resolved=three)
        store.path.chmod(0o644)
        save(store)
        outcomes = column(store.path, "SELECT outcome FROM findings ORDER BY id")
        assert outcomes == ["expired", "resolved", "resolved"]


@pytest.mark.parametrize(
    ("harm", "history"),
    [
        pytest.param(lambda path, _: path.unlink(), [], id="deleted"),
        pytest.param(lambda path, _: shutil.rmtree(path.parent), [], id="folder deleted"),
        pytest.param(lambda path, _: os.truncate(path, 0), [], id="emptied"),
        pytest.param(lambda path, copy: copy.replace(path), [7], id="replaced"),
        pytest.param(lambda path, copy: shutil.copyfile(copy, path), [7], id="copied over"),
    ],
)
def test_a_lost_database_is_noticed_and_gets_the_open_findings(store, tmp_path, harm, history):
    with closing(Store(tmp_path / "copy.db")) as other:
        save(other, NOON - MINUTE, resolved=[standing(7)], pool=snapshot(map(job, range(900))))
    phantom = standing(1)
    save(store, open_=[phantom], resolved=[standing(2)], pool=snapshot([job(1)]))
    harm(store.path, other.path)
    for minute in (1, 2):
        save(store, NOON + minute * MINUTE, open_=[phantom], pool=snapshot([job(1)]))

    rows = query(store.path, "SELECT subject, outcome FROM findings ORDER BY id")
    assert rows == [*((job(n).id, "resolved") for n in history), (job(1).id, None)]
    assert column(store.path, "SELECT job FROM jobs") == [job(1).id]
    assert column(store.path, "PRAGMA integrity_check") == ["ok"]
    assert store.last_loss


@pytest.mark.parametrize("first_page_too", [False, True])
def test_a_database_that_is_emptied_in_the_middle_of_a_save(store, first_page_too):
    phantom = standing(1)
    save(store, open_=[phantom])
    before, pages = store.path.stat(), store.path.read_bytes()
    # The pages that SQLite was about to write land in the empty file, with gaps between them.
    first = pages[:4096] if first_page_too else bytes(4096)
    store.path.write_bytes(first + bytes(len(pages) - 8192) + pages[-4096:])
    os.utime(store.path, ns=(before.st_atime_ns, before.st_mtime_ns))

    save(store, NOON + MINUTE, open_=[phantom])
    assert store.last_loss
    assert column(store.path, "SELECT subject FROM findings") == [job(1).id]
    assert column(store.path, "PRAGMA integrity_check") == ["ok"]


def test_a_database_that_becomes_another_file_is_left_alone(store):
    save(store, open_=[standing(1)])
    store.path.write_text("notes")
    with pytest.raises(UserError, match="not a SQLite database"):
        save(store, open_=[standing(1)])
    assert store.path.read_text() == "notes"


def execute(sql):
    def run(path):
        # In a process of its own, since closing a file here would drop the store's locks.
        script = f"import sqlite3; sqlite3.connect({str(path)!r}).executescript({sql!r})"
        subprocess.run([sys.executable, "-c", script], check=True)

    return run


@pytest.mark.parametrize(
    "meddle",
    [
        Path.touch,
        lambda path: Path(f"{path}-wal").unlink(),
        lambda path: Path(f"{path}-shm").unlink(),
        execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"),
        execute("DELETE FROM findings WHERE resolved IS NULL; DELETE FROM jobs"),
    ],
)
def test_what_keeps_the_history_is_no_loss(store, meddle):
    phantom = standing(1)
    save(store, open_=[phantom], resolved=[standing(2)], pool=snapshot([job(1)]))
    meddle(store.path)
    save(store, NOON + MINUTE, open_=[phantom], resolved=[standing(3)], pool=snapshot([job(1)]))
    assert sorted(column(store.path, "SELECT key FROM findings")) == [job(n).id for n in (1, 2, 3)]
    assert column(store.path, "SELECT job FROM jobs") == [job(1).id]
    assert not store.last_loss


def test_a_clean_exit_leaves_wal_mode(store):
    save(store)
    assert column(store.path, "PRAGMA journal_mode") == ["wal"]
    store.close()
    assert column(store.path, "PRAGMA journal_mode") == ["delete"]
    assert {path.suffix for path in store.path.parent.iterdir()} == {".db", ".lock"}


def test_a_changed_finding_is_written_once(store):
    phantom = standing(1)
    save(store, open_=[phantom])
    writes = count_writes(store)
    verified = structs.replace(phantom, verified=300)
    for _ in range(2):
        save(store, open_=[verified])
    assert writes() == {"findings": 1}
