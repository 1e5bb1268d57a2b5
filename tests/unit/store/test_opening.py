"""Files that must be refused untouched, and files that must open."""

import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from msgspec import to_builtins

from reconciler.model.errors import UserError
from reconciler.store import sqlite, tables, upgrading
from reconciler.store.history import History
from reconciler.store.writer import Store
from tests.support import altered
from tests.support.databases import column, query
from tests.support.paths import ROOT
from tests.support.ports import free_port
from tests.support.product import cli
from tests.support.saving import job, save, snapshot, standing

RELEASED = sorted((ROOT / "tests/fixtures/databases").glob("format-*.db"))


def ours(path):
    with closing(Store(path)) as store:
        save(store, open_=[standing(n) for n in range(200)], pool=snapshot([job(1)]))


def not_sqlite(path):
    path.write_text("interval = 60\n")


def foreign(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE findings (id)")


def foreign_with_a_pending_log(path):
    """SQLite would move the log into the file on closing it."""
    with closing(sqlite3.connect(source := path.with_name("source"))) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE alembic_version (v)")
        shutil.copy(source, path)
        shutil.copy(f"{source}-wal", f"{path}-wal")


def newer(path):
    ours(path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")


def cut_short(path):
    ours(path)
    path.write_bytes(path.read_bytes()[:100_000])


def overwritten_in_the_middle(path):
    ours(path)
    with path.open("r+b") as file:
        file.seek(30 * 4096)
        file.write(b"\xff" * 8192)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (not_sqlite, "not a SQLite database"),
        (foreign, "another program's"),
        (foreign_with_a_pending_log, "another program's"),
        (newer, "newer release"),
        (cut_short, "damaged"),
        (overwritten_in_the_middle, "damaged"),
    ],
)
def test_an_unfit_file_is_refused_and_left_untouched(tmp_path, make, cause):
    make(path := tmp_path / "db")
    before = path.read_bytes()
    with pytest.raises(UserError, match=cause) as refusal:
        Store(path)
    assert str(path) in str(refusal.value)
    with pytest.raises(UserError, match=cause), closing(History(path)) as history:
        list(history.entries(None, ()))
    assert path.read_bytes() == before


def test_run_refuses_in_one_line(tmp_path):
    newer(path := tmp_path / "db")
    result = cli("run", "--database", path, "--listen", f"127.0.0.1:{free_port()}")
    [message] = result.stderr.splitlines()
    assert (result.exit_code, "newer release" in message) == (3, True)


def test_a_read_only_file_is_refused(tmp_path):
    ours(path := tmp_path / "db")
    path.chmod(0o444)
    with pytest.raises(UserError, match="read-only"):
        Store(path)


def test_an_empty_file_becomes_a_database(tmp_path):
    (path := tmp_path / "db").touch()
    ours(path)
    assert column(path, "PRAGMA application_id") == [tables.APPLICATION_ID]


def test_the_migrations_make_the_tables_that_the_code_expects(tmp_path):
    ours(path := tmp_path / "db")
    config = Config()
    config.set_main_option("script_location", upgrading.MIGRATIONS)
    assert ScriptDirectory.from_config(config).get_heads() == [tables.FORMAT]
    with sqlite.connect(path, "ro") as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
    for name, table in tables.metadata.tables.items():
        assert column(path, "SELECT name FROM pragma_table_info(?)", name) == table.c.keys()


def test_each_format_has_its_fixture():
    formats = [f"format-{number:04}" for number in range(1, int(tables.FORMAT) + 1)]
    assert [path.stem for path in RELEASED] == formats


def holds(now, then):
    """Whether `now` has all that `then` had. A later release may add fields."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then, strict=True))
    return now == then


@pytest.mark.parametrize("fixture", RELEASED, ids=lambda path: path.stem)
def test_a_released_database_opens_whole(tmp_path, fixture):
    shutil.copy(fixture, path := tmp_path / "db")
    expected = json.loads(fixture.with_suffix(".json").read_text())
    assert holds(cli("history", "--database", path, "--json").findings, expected["history"])

    with closing(Store(path)) as store:
        memory, alerts = store.load()
    still_open = [each for each in expected["history"] if not each["resolved"]]
    # The history words ages as of the last cycle.
    then = datetime.fromisoformat(column(path, "SELECT finished FROM last_cycle")[0])
    loaded = [each.finding.as_json(then) | {"resolved": None} for each in memory.findings.values()]
    assert holds(sorted(loaded, key=_identity), sorted(map(_open, still_open), key=_identity))
    assert memory.clock == expected["clock"]
    assert holds({s.name: to_builtins(d) for s, d in memory.daemons.items()}, expected["daemons"])
    assert sorted(map(list, memory.watches)) == expected["watches"]
    assert holds(to_builtins(alerts.alerts), expected["alerts"])
    assert holds(to_builtins(alerts.outbox), expected["outbox"])
    for table, count in expected["rows"].items():
        assert column(path, f"SELECT count(*) FROM {table}") == [count]
    assert holds(cli("history", "--database", path, "--json").findings, expected["history"])


def _identity(finding):
    return finding["check"], finding["subject"]


def _open(finding):
    return {key: value for key, value in finding.items() if key != "outcome"}


def test_the_manual_names_every_column_and_its_queries_find_rows(tmp_path):
    shutil.copy(RELEASED[-1], path := tmp_path / "db")
    page = (ROOT / "docs/database.md").read_text()
    for name, table in tables.metadata.tables.items():
        for word in (name, *table.c.keys()):
            assert f"`{word}`" in page
    examples = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert examples
    for example in examples:
        assert query(path, example), example


def test_an_upgrade_can_be_undone(tmp_path):
    ours(path := tmp_path / "db")
    path.chmod(0o640)
    before = query(path, "SELECT * FROM findings")
    # It upgrades, and then finds no pool.
    command = [altered.next_release(tmp_path), "run", "--database", path]
    subprocess.run([*command, "--listen", f"127.0.0.1:{free_port()}"], capture_output=True)
    assert column(path, "SELECT version_num FROM alembic_version") == [altered.NEXT_FORMAT]

    copy = tmp_path / f"db.format-{tables.FORMAT}"
    with pytest.raises(UserError, match=re.escape(str(copy))):
        Store(path)
    assert copy.stat().st_mode == path.stat().st_mode
    copy.replace(path)
    with closing(Store(path)) as store:
        assert len(store.load()[0].findings) == len(before)
    assert query(path, "SELECT * FROM findings") == before
