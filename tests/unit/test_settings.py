"""Settings as people type them."""

from datetime import UTC, datetime

import pytest

from reconciler.config import load
from reconciler.model.errors import UserError
from reconciler.model.silence import About

IGNORE = "[[ignore]]\nmachine = 'ep1'\nreason = 'repairs'\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **flags):
        (tmp_path / "settings.toml").write_bytes(text.encode())
        return load(tmp_path / "settings.toml", **flags)

    return read


@pytest.mark.parametrize("value", ["['cm1', 'cm2:9']", "'cm1, cm2:9'", "['cm1 cm2:9,']"])
def test_collectors_may_be_listed_as_in_collector_host(read, value):
    assert read(f"collectors = {value}").collectors == ("cm1", "cm2:9")
    assert read("", collectors=("cm1,cm2:9",)).collectors == ("cm1", "cm2:9")


def test_an_expression_may_be_pasted_from_a_web_page(read):
    scope = read("""scope.machines = 'Site\xa0== "a\xa0b"'""").scope

    assert scope.machines == 'Site == "a\xa0b"'


def test_one_name_needs_no_list(read):
    settings = read("scope.expected_schedds = 'ap1'\nweb.allowed_hosts = 'ops'")

    assert [schedd.name for schedd in settings.scope.expected_schedds] == ["ap1"]
    assert settings.web.allowed_hosts == ("ops",)


@pytest.mark.parametrize(
    ("until", "applies"),
    [
        ("9999-12-31", True),
        ("9999-12-31T23:59:59-12:00", True),
        ("0001-01-01T00:00:00", False),
        ("2027-03-31", True),
        ("'2027-03-31'", True),
        ("2027-03-30", False),
        ("'2027-03-31 12:01'", True),
        ("'2027-03-31 11:59'", False),
    ],
)
def test_an_ignore_rule_ends_when_it_says(read, until, applies):
    (rule,) = read(f"{IGNORE}until = {until}").ignore
    noon = datetime.fromisoformat("2027-03-31 12:00").astimezone(UTC)

    assert rule.as_silence().holds(noon) is applies


@pytest.mark.parametrize(
    ("pattern", "name", "applies"),
    [
        ("EP1", "ep1.example.org", True),
        ("ep[1-3]", "ep2.example.org", True),
        ("ep1", "ep10.example.org", False),
        ("ep1.other.org", "ep1.example.org", False),
        ("slot*@ep1", "slot1_2@ep1.example.org", True),
        ("134.67", "ap1.example.org#134.67#1798908916", True),
        ("134", "ap1.example.org#134.67#1798908916", True),
        ("134.6", "ap1.example.org#134.67#1798908916", False),
        ("ap1", "ap1.example.org#134.67#1798908916", False),
    ],
)
def test_an_ignore_rule_takes_names_as_people_type_them(read, pattern, name, applies):
    entries = (f"[[ignore]]\n{key} = '{pattern}'\nreason = 'x'\n" for key in ("subject", "machine"))
    rules = read("".join(entries)).ignore

    assert {rule.as_silence().covers(About("stale_ad", name, name)) for rule in rules} == {applies}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("interval = true", "interval: write a number"),
        ("interval = '5m'", "with no unit or quotes; times are in seconds"),
        ("interval = 5m", "A number has no unit"),
        ("settle = 1\r\ninterval\xa0= 5", "A no-break space is there"),
        ("pool = \u201ccampus\u201d", "A left double quotation mark is there"),
        ("interval = 0", "interval: it must be more than 0"),
        ("collectors = ''", "collectors[1]: write one address"),
        (f"{IGNORE}until = 3600", "ignore[1].until: write a date or a time"),
        ("[[ignore]]\nmachine = 'ep1'", "ignore[1].reason: this setting is required"),
        ("[check.stale_ad]", "check: no such setting; did you mean checks?"),
        ("[checks]\nstale_ad = false", "write [checks.NAME] on a line"),
        ("[checks.stale_ad]\nenable = false", "did you mean enabled?"),
        ("[rules]\nname = 'a'", "write [[rules]] on a line"),
        ("[scope]\ninterval = 5", "put interval at the top, before any [table]"),
        ("[scope]\ndirect = 3", "scope.direct: write true, false, or a ClassAd constraint"),
        ("grace = 5", "put grace under [checks.NAME]"),
        ("webhook = 'x'", "write [[alerts.webhooks]]"),
        ("[[alerts.apprise]]\nurl = 'x'\nsecret = 'x'", "put secret under [[alerts.webhooks]]"),
        ("[[scope.expected_schedds]]\nnam = 'x'", "did you mean name?"),
    ],
)
def test_a_mistake_is_told_in_the_terms_of_toml(read, text, message):
    with pytest.raises(UserError) as refusal:
        read(text)

    assert message in str(refusal.value)


def test_a_bad_flag_goes_by_its_own_name():
    with pytest.raises(UserError, match=r"^--pool: write one address.*\n--settle: it must be 0 or"):
        load(None, collectors=("",), settle=-1.0)
