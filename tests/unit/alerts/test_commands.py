"""`check-config` and `test-alert`, and the settings that they refuse."""

import pytest
import standardwebhooks

from reconciler.alerts import receivers
from reconciler.config import load
from reconciler.config.settings import with_webhooks
from reconciler.model.errors import UserError
from tests.support.alerting import SECRET
from tests.support.product import cli

URL = 'url = "https://127.0.0.1/HIDDEN"\n'


@pytest.fixture
def write(tmp_path):
    def write(content, name="settings.toml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("webhook", "complaint"),
    [
        ("", "give url or url_file"),
        (URL + 'url_file = "line"', "give url or url_file, not both"),
        ('url = "127.0.0.1/HIDDEN"', "url: write a whole URL"),
        ('url = "slack://HIDDEN"', "url: write a whole URL"),
        ('url = "http://127.0.0.1:HIDDEN/"', "url: write a whole URL"),
        ('url = "http://[HIDDEN"', "url: write a whole URL"),
        ('url = ""', "url: it is empty"),
        ('url = ["http://127.0.0.1/HIDDEN"]', "url: write one value, in quotes"),
        ('url_file = "https://127.0.0.1/HIDDEN"', "url_file: cannot read the file: No such file"),
        ('url_file = "HIDDEN\\u0000"', "url_file: "),
        ('url_file = "line"', "url_file: write a whole URL"),
        ('url_file = "."', "url_file: cannot read the file: Is a directory"),
        (URL + 'token_file = "empty"', "token_file: it is empty"),
        (URL + 'token_file = "lines"', "token_file: it must be one line"),
        (URL + 'token_file = "utf16"', "token_file: the file is not UTF-8"),
        (URL + 'token_file = "huge"', "token_file: the file is larger than 64 KiB"),
        (URL + 'token = "Bearer HIDDEN"', "without the word Bearer"),
        ('url = "http://me:HIDDEN@127.0.0.1"\ntoken = "HIDDEN"', "give only one of them"),
        (URL + 'secret = "HIDDEN"', "secret: it must be whsec_"),
        (
            URL + 'secret = "whsec_HIDDEN is not base64, however long é"',
            "secret: it must be whsec_",
        ),
        (URL + 'ca_file = "line"', "ca_file: the file holds no certificate"),
        (URL + 'ca_file = "absent"', "ca_file: cannot read the file"),
        ('url = "http://127.0.0.1"\nca_file = "line"', "does not begin https://"),
        (URL + 'checks = ["phantom_jobs"]', "did you mean phantom_job?"),
        (URL + "checks = []", "checks: "),
        (URL + 'severities = ["page"]', "'warning' or 'critical'"),
        (URL + 'severity = "critical"', "did you mean severities?"),
        (URL + 'name = "https://127.0.0.1/HIDDEN"', "name: use up to 64 letters"),
        (URL + "[[alerts.webhooks]]\n" + URL, "[2].name: another receiver has this name or URL"),
        (URL + '[[alerts.apprise]]\nurl = "nosuch://HIDDEN"', "apprise cannot use this URL"),
    ],
)
def test_a_wrong_receiver_is_refused_without_quoting_a_secret(write, webhook, complaint, capfd):
    files = {"empty": "\n", "line": "HIDDEN\n", "lines": "HIDDEN\nHIDDEN\n", "huge": "x" * 70_000}
    for name, content in (files | {"utf16": "HIDDEN".encode("utf-16")}).items():
        write(content, name)
    with pytest.raises(UserError) as refusal:
        receivers.build(load(write(f"[[alerts.webhooks]]\n{webhook}")))

    assert complaint in str(refusal.value)
    assert "alerts." in str(refusal.value)
    assert "hidden" not in f"{refusal.value} {capfd.readouterr()}".lower()


def test_loading_the_settings_reads_no_secret_file_and_shows_no_secret(write):
    settings = load(write(f'[[alerts.webhooks]]\n{URL}token_file = "absent"\nsecret = "HIDDEN"'))
    assert "HIDDEN" not in repr(settings)


def test_the_flag_replaces_the_files_webhooks_and_nothing_else(write):
    settings = load(write(f"[[alerts.webhooks]]\n{URL}[[alerts.alertmanagers]]\n{URL}"))
    assert with_webhooks(settings, ()) is settings
    flagged = with_webhooks(settings, ["http://127.0.0.1/a", "HIDDEN", "http://127.0.0.1/a"])
    places = ["--webhook[1]", "--webhook[2]", "alerts.alertmanagers[1]"]
    assert list(flagged.alerts.receivers()) == places
    with pytest.raises(UserError, match=r"^--webhook\[2\].url: write a whole URL"):
        receivers.build(flagged)


def test_check_config_names_the_receivers_and_contacts_none(write, receiver):
    rule = '[[rules]]\nname = "big"\nad = "slot"\nwhen = "Cpus > 8"\n'
    webhook = f'[[alerts.webhooks]]\nname = "ops"\nurl = "{receiver.url}"\nchecks = ["big"]'
    result = cli("check-config", write(rule + webhook))

    assert (result.exit_code, result.stderr, receiver.requests) == (0, "", [])
    assert result.stdout.endswith("1 receiver.\n  ops (alerts.webhooks[1])\n")


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("[checks.phantom]", "no such check"),
        ('[[rules]]\nname = "a"\nad = "slot"\nwhen = "Cpus >"', "not a ClassAd expression"),
        ('[scope]\nmachines = "Cpus >"', "not a ClassAd expression"),
        ('[[alerts.alertmanagers]]\nurl_file = "absent"', "[1].url_file: cannot read the file"),
        ('database = "{file}"', "not a SQLite database"),
    ],
)
def test_check_config_refuses_what_run_would(write, settings, complaint):
    result = cli("check-config", write(settings.format(file=write("text", "not.db"))))
    assert (result.exit_code, result.stdout) == (3, "")
    assert complaint in result.stderr
    assert "Traceback" not in result.stderr


def test_test_alert_tries_every_receiver_with_secrets_as_editors_save_them(write, make_receiver):
    hook, chat, alertmanager = make_receiver(), make_receiver(), make_receiver(path="/prefix/")
    down = make_receiver(up=False, path="/HIDDEN")
    write(f"\ufeff{hook.url}\r\n", "url")
    write(" t0ken \n\n", "token")
    write(f"{SECRET}\n", "secret")
    settings = f"""
        [[alerts.webhooks]]
        name = "down"
        url = "{down.url}"
        [[alerts.webhooks]]
        name = "hook"
        url_file = "url"
        token_file = "token"
        secret_file = "secret"
        checks = ["clock_skew"]
        [[alerts.apprise]]
        name = "chat"
        url = "{chat.url.replace("http", "json")}"
        [[alerts.alertmanagers]]
        name = "am"
        url = "{alertmanager.url}"
    """
    result = cli("test-alert", "--config", write(settings), "--severity", "critical")

    assert (result.exit_code, result.stderr) == (3, "")
    assert result.stdout.splitlines() == [
        "down (alerts.webhooks[1]): FAILED: connection refused",
        "hook (alerts.webhooks[2]): delivered",
        "chat (alerts.apprise[1]): delivered",
        "am (alerts.alertmanagers[1]): delivered",
    ]
    [request] = hook.requests
    body = standardwebhooks.Webhook(SECRET).verify(request.body, request.headers)
    assert (body["version"], request.headers["authorization"]) == ("4", "Bearer t0ken")
    assert [message["title"] for message in chat.messages] == ["CRITICAL: test_alert in htcondor"]
    assert [request.path for request in alertmanager.requests] == ["/prefix/api/v2/alerts"]


def test_test_alert_needs_only_a_url(receiver):
    assert cli("test-alert", "--webhook", receiver.url).exit_code == 0
    assert len(receiver.alerts("firing", alertname="test_alert", severity="warning")) == 1

    nobody = cli("test-alert")
    assert (nobody.exit_code, "no receiver" in nobody.stderr) == (3, True)
