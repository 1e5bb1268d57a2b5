"""On the service's host, commands find its settings and its database unasked."""

import json
import os
import shutil

import pytest

from tests.support.dumps import slot, text_of
from tests.support.paths import ROOT
from tests.support.receiver import Receiver
from tests.support.unprivileged import unprivileged_cli

RELEASED_DATABASE = ROOT / "tests/fixtures/databases/format-0001.db"


class Host:
    def __init__(self, root):
        self.root = root
        self.settings = root / "etc/htcondor-reconciler/reconciler.toml"
        self.database = root / "var/lib/htcondor-reconciler/reconciler.db"
        self.own_database = root / "state/htcondor-reconciler/reconciler.db"
        for path in (self.settings, self.database, self.own_database):
            path.parent.mkdir(parents=True)
        self.settings.write_text('pool = "campus"\n')
        shutil.copy(RELEASED_DATABASE, self.database)

    def cli(self, *args):
        places = {"HTCONDOR_RECONCILER_ROOT": self.root, "XDG_STATE_HOME": self.root / "state"}
        return unprivileged_cli(*args, env=os.environ | places)


@pytest.fixture
def host(tmp_path):
    yield (host := Host(tmp_path))
    for path in (host.settings, host.database):
        path.parent.chmod(0o755)


@pytest.mark.parametrize("names_the_settings", [False, True])
def test_history_reads_the_services_database_and_says_so(host, names_the_settings):
    result = host.cli("history", "--json", *(["--config", host.settings] * names_the_settings))

    assert result.exit_code == 0, result
    assert result.findings == host.cli("history", "--json", "--database", host.database).findings
    assert result.findings
    assert f"Using the service's database, {host.database}" in result.stderr


def test_history_follows_the_services_settings_to_another_database(host):
    elsewhere = host.database.rename(host.root / "elsewhere.db")
    host.settings.write_text(f'database = "{elsewhere}"')

    result = host.cli("history", "--json")

    assert result.findings
    assert str(host.settings) in result.stderr
    assert str(elsewhere) in result.stderr


def test_history_names_the_accounts_own_database_when_it_passes_over_it(host):
    shutil.copy(RELEASED_DATABASE, host.own_database)

    assert f"--database {host.own_database}" in host.cli("history").stderr


def test_history_of_an_account_that_may_not_read_the_services_files(host):
    host.settings.parent.chmod(0)
    host.database.parent.chmod(0)

    refused = host.cli("history")
    shutil.copy(RELEASED_DATABASE, host.own_database)
    own = host.cli("history", "--json")

    assert (refused.exit_code, refused.stdout) == (3, "")
    assert f"may not read the service's settings, {host.settings}" in refused.stderr
    assert f"may not read the service's database, {host.database}" in refused.stderr
    assert own.findings
    assert f"Using {host.own_database}" in own.stderr


def test_what_the_user_names_is_never_replaced_by_the_services(host):
    host.settings.write_text("not TOML")
    (other := host.root / "other.toml").write_text('pool = "other"')

    named = host.cli("history", "--database", host.database)
    of_another_run = host.cli("history", "--config", other)

    assert (named.exit_code, named.stderr) == (0, "")
    assert f"no database at {host.own_database}" in of_another_run.stderr


def test_test_alert_goes_to_the_services_receivers_unless_one_is_named(host):
    with Receiver() as services, Receiver() as named:
        host.settings.write_text(f'alerts.alertmanagers = [{{ url = "{services.url}" }}]')

        assert host.cli("test-alert", "--webhook", named.url).exit_code == 0
        assert (len(services.requests), len(named.requests)) == (0, 1)
        assert host.cli("test-alert").exit_code == 0
        assert (len(services.requests), len(named.requests)) == (1, 1)


def test_saved_output_may_be_of_any_pool_so_it_gets_the_defaults(host):
    host.settings.write_text('rules = [{ name = "any", ad = "slot", when = "true" }]')
    (slots := host.root / "slots").write_text(text_of([slot()], "long"))

    result = host.cli("check", "--json", "--slots", slots)

    assert result.findings == []
    assert f"add --config {host.settings}" in result.stderr


def test_check_config_takes_the_services_file(host):
    assert host.cli("check-config").stdout.startswith(f"{host.settings} is valid")


@pytest.mark.parametrize("until", ["2020-02-03", "2020-02-03T18:00:00", "2020-02-03T18:00:00Z"])
def test_check_config_names_each_ignore_rule_that_has_expired(host, until):
    rules = {"to come": "until = 2999-01-01", "disk swap": f"until = {until}", "for good": ""}
    host.settings.write_text(
        "".join(
            f'[[ignore]]\nmachine = "ep1"\nreason = {json.dumps(reason)}\n{end}\n'
            for reason, end in rules.items()
        )
    )

    result = host.cli("check-config", host.settings)

    [note] = [line for line in result.stdout.splitlines() if "ignore[" in line]
    assert note.startswith("ignore[2] (disk swap) expired on 2020-02-03")
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [('```toml\npool = "a"\n```\n', "Markdown"), ('pool = "a"\rsettle = 1\r', "carriage return")],
)
def test_check_config_names_what_pasting_did_to_the_file(host, text, cause):
    host.settings.write_bytes(text.encode())

    result = host.cli("check-config", host.settings)

    assert result.exit_code == 3
    assert cause in result.stderr
