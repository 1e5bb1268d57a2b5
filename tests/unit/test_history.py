import os
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from reconciler.cli import when
from reconciler.model.errors import UserError
from reconciler.model.subject import Subject
from reconciler.store.writer import Store
from tests.support.product import COMMAND, cli
from tests.support.saving import NOON, save, standing

HOUR = timedelta(hours=1)
# Six hours behind UTC in winter, and five in summer.
ZONE = "CST6CDT,M3.2.0,M11.1.0"


@pytest.fixture
def local_zone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", ZONE)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("utc", "forms"),
    {
        "2027-01-04 10:00": ["2h", "2 hours", "2 Hours ago", "-2h", "now-2h", " 120min ", "7200s"],
        "2027-01-04 10:30": ["90m", "1h30m", "1.5h", "1 hour, 30 minutes ago", "4:30", "04:30:00"],
        "2027-01-04 11:00": ["an hour ago", "last hour", "11:00 UTC", "today 05:00"],
        "2026-12-28 12:00": ["1w", "7d", "7 days", "last week", "a week ago"],
        "2027-01-04 06:00": ["today", "2027-01-04", "2027/01/04", "20270104", "@1799042400"],
        "2027-01-03 06:00": ["yesterday", "Yesterday"],
        "2027-01-03 20:30": [
            *("14:30", "yesterday 14:30", "2027-01-03 14:30", "2027-01-03T20:30:00Z"),
            *("2027-01-03 21:30 +01:00", "2027-01-03 20:30 UTC", "20270103T2030Z", "1799008200"),
            *("2027-01-03T14:30:00-06:00", "2027-01-03 14:30:00 CST"),
        ],
        "2026-07-01 14:05": ["2026-07-01 9:05"],
    }.items(),
)
def test_since_as_people_type_it(local_zone, utc, forms):
    for form in forms:
        assert when.parse(form, NOON) == datetime.fromisoformat(utc).replace(tzinfo=UTC), form


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("24", "needs a unit"),
        ("1M", "minutes or months"),
        ("01/02/2027", "either way round"),
        ("2027-02-30", "cannot read"),
        ("2 parsecs", "cannot read"),
        ("99999999999 years", "cannot read"),
        ("", "cannot read"),
        ("1 " * 5000, "too long"),
    ],
)
def test_an_unclear_since_is_refused(form, cause):
    with pytest.raises(UserError, match=cause):
        when.parse(form, NOON)


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    early = standing(1, subject=Subject("early"))
    lasting = standing(2, subject=Subject("lasting\x1b[2J\n"), check="old_rule")
    late = standing(3, NOON + 2 * HOUR, subject=Subject("late"))
    with closing(Store(tmp_path_factory.mktemp("history") / "db")) as store:
        save(store, open_=[early, lasting])
        save(store, NOON + HOUR, open_=[lasting], resolved=[early])
        save(store, NOON + 2 * HOUR, open_=[lasting, late])
        save(store, NOON + 3 * HOUR, open_=[lasting], resolved=[late])
    return store.path


def test_it_lists_in_local_time_and_keeps_text_as_text(database):
    result = cli("history", "--database", database, env=os.environ | {"TZ": ZONE})
    assert [" ".join(line.split()) for line in result.stdout.splitlines()] == [
        "OPENED RESOLVED LASTED SEVERITY CHECK SUBJECT",
        "2027-01-04 06:00:00 2027-01-04 07:00:00 60 min warning phantom_job early",
        r"2027-01-04 06:00:00 still open warning old_rule lasting\x1b[2J\n",
        "2027-01-04 08:00:00 2027-01-04 09:00:00 60 min warning phantom_job late",
        "3 findings, 1 still open, as of the last cycle at 2027-01-04 09:00:00 CST.",
    ]
    assert result.exit_code == 0


def test_filters(database, tmp_path):
    (config := tmp_path / "settings.toml").write_text(f'database = "{database}"')

    def listed(*args):
        result = cli("history", "--config", config, "--json", *args)
        assert "\x1b" not in result.stdout
        return [(each["subject"][:7], each["resolved"]) for each in result.findings]

    late = "late", "2027-01-04T15:00:00Z"
    assert listed("--since", "2027-01-04T14:30Z") == [("lasting", None), late]
    assert listed("--since", "2027-01-04T14:30Z", "--check", "phantom_job") == [late]
    assert listed("--check", "old_rule") == [("lasting", None)]
    assert listed("--check", "stale_ad") == []


def test_bad_input(database, tmp_path):
    misspelt = cli("history", "--database", database, "--check", "phantom_jobs")
    assert (misspelt.exit_code, misspelt.stdout) == (3, "")
    assert "did you mean phantom_job?" in misspelt.stderr
    missing = cli("history", "--database", tmp_path / "none.db")
    assert missing.exit_code == 3
    assert "no database" in missing.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_pager_left_open_does_not_keep_run_from_starting(tmp_path):
    with closing(Store(tmp_path / "db")) as store:
        save(store, resolved=[standing(n) for n in range(1200)])
    command = [COMMAND, "history", "--json", "--database", store.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as pager:
        pager.stdout.readline()
        with closing(Store(store.path)) as again:
            save(again, open_=[standing(5000)])
        assert pager.stdout.read().count(b'"resolved":') == 1200
