import contextlib
import json
import signal
import socket
import subprocess
import sys

import pytest
import urllib3

from reconciler.config import Settings, load
from reconciler.model.errors import UserError
from reconciler.model.status import Status
from reconciler.web import connections
from reconciler.web.server import WebServer
from tests.support import programs
from tests.support.paths import ROOT
from tests.support.reports import Site, finding, half_lost, report
from tests.support.waiting import TIMEOUT, wait_for

DETAILS = ["/", "/findings", "/finding", "/machines", "/sources", "/api/findings"]
MANUAL = ["/manual/metrics", "/checks/gpus", "/static/style.css"]
MONITORING = ["/metrics", "/healthz"]

# It runs in a network namespace of its own, where no other machine can reach 0.0.0.0.
BEYOND_LOOPBACK = """
import json, sys
from tests.support.reports import Site, finding, report
rule = {"name": "gpus", "ad": "slot", "when": "SECRET > 1"}
answers = []
for settings in json.loads(sys.argv[1]):
    with Site("0.0.0.0", pool="SECRET", rules=[rule], **settings) as site:
        site.show(report([finding(summary="SECRET", key="k")]))
        query, host = "?check=phantom_job&key=k", {"Host": "cm.example.org"}
        got = {path: site.get(path + query, headers=host) for path in sys.argv[2:]}
        answers.append({path: (r.status, b"SECRET" in r.data) for path, r in got.items()})
print(json.dumps(answers))
"""


@pytest.mark.parametrize("machines", [0, 2, 200, 450])
def test_the_api_gives_the_document_of_check(site, machines):
    shown = half_lost(machines)
    site.show(shown, report_age=12)

    added = {"age_seconds": 12, "blind_spots": shown.blind_spots}
    assert site.get("/api/findings").json() == shown.as_json() | added


def test_before_the_first_cycle_the_api_gives_no_list_to_mistake_for_a_clean_pool(site):
    response = site.get("/api/findings")

    assert (response.status, response.headers["Retry-After"]) == (503, "5")
    assert response.json().keys() == {"verdict", "age_seconds", "blind_spots", "error"}
    assert site.get("/healthz").status == 200


def test_health_fails_only_when_cycles_stall_or_the_store_fails(site):
    site.show(report([finding(severity="critical")], sources=()), reload_failed=True)
    assert site.get("/healthz").status == site.get("/healthz", "HEAD").status == 200

    site.show(report(), stalled=True)
    assert site.get("/healthz").status == 503

    site.show(report(), store_error="/secret/path: disk full")
    response = site.get("/healthz")
    assert response.status == 503
    assert response.data.startswith(b"the database cannot be written\n")
    assert b"secret" not in response.data


def test_loopback_refuses_a_foreign_host_header(site):
    def statuses(host):
        return {site.get(path, headers={"Host": host}).status for path in ("/", "/metrics")}

    for host in "localhost", "LOCALHOST.:80", "127.0.0.1:8080", "[::1]:19618":
        assert statuses(host) == {200}, host
    for host in "ops.example.org", "127.0.0.1.example.org", "localhost@example.org", "10.0.0.1":
        assert statuses(host) == {403}, host
    assert b"allowed_hosts" in site.get("/", headers={"Host": "ops.example.org"}).data

    site.settings = Settings(web={"allowed_hosts": ["Ops.example.org"]})
    assert statuses("ops.example.org:443") == {200}
    assert statuses("other.example.org") == {403}


def test_a_health_checker_that_sends_no_host_is_answered(site):
    with socket.create_connection(("127.0.0.1", site.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert connection.makefile("rb").readline() == b"HTTP/1.1 200 OK\r\n"


def test_beyond_loopback_the_settings_say_what_is_served():
    settings = [{}, {"docs_url": "http://cm.example.org"}, {"web": {"expose_details": True}}]
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", '"$0" link set lo up && "$@"']
    script = [sys.executable, "-c", BEYOND_LOOPBACK, json.dumps(settings)]
    done = subprocess.run(
        [*isolated, programs.find("ip"), *script, *DETAILS, *MANUAL, *MONITORING],
        cwd=ROOT,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    default, with_manual, exposed = json.loads(done.stdout)

    refused, harmless = [403, False], [200, False]
    assert default == dict.fromkeys(DETAILS + MANUAL, refused) | dict.fromkeys(MONITORING, harmless)
    assert with_manual == default | dict.fromkeys(MANUAL, harmless)
    assert [exposed[path] for path in DETAILS] == [[200, True]] * len(DETAILS)


def test_nothing_can_be_changed_and_every_answer_carries_the_policy(site):
    site.show(report())

    for path in DETAILS + MONITORING:
        assert site.get(path, "POST").status == 405
    for path in "/", "/metrics", "/static/page.js", "/nothing":
        policy = site.get(path).headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy


def test_connections_that_are_silent_drip_or_do_not_read_are_closed(site, monkeypatch):
    monkeypatch.setattr(connections, "TIMEOUT", 0.3)
    site.show(half_lost(4000))
    with contextlib.ExitStack() as stack:
        silent, dripping, not_reading = (
            stack.enter_context(socket.create_connection(("127.0.0.1", site.port), TIMEOUT))
            for _ in range(3)
        )
        not_reading.sendall(b"GET /api/findings HTTP/1.1\r\nHost: localhost\r\n\r\n")
        dripping.sendall(b"GET /")

        def is_closed(connection):
            try:
                connection.sendall(b"a")
            except ConnectionError:
                return True

        assert silent.recv(1) == b""
        wait_for(lambda: is_closed(dripping))
        wait_for(lambda: is_closed(not_reading))
    assert len(site.get("/api/findings").json()["findings"]) == len(site.status.report.findings)


def test_a_port_in_use_is_named(site):
    with pytest.raises(UserError, match=f"127.0.0.1:{site.port}: address already in use.*--listen"):
        WebServer(lambda: site.settings, Status).start()


def test_it_leaves_signals_alone_and_stops_in_spite_of_a_client_that_does_not_read():
    handlers = [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)]
    with socket.socket() as client:
        with Site() as site:
            site.show(half_lost(4000))
            client.connect(("127.0.0.1", site.port))
            client.sendall(b"GET /api/findings HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert client.recv(12) == b"HTTP/1.1 200"
            assert site.get("/healthz").status == 200
            assert [signal.getsignal(n) for n in (signal.SIGTERM, signal.SIGINT)] == handlers

        def refused():
            try:
                site.get("/healthz")
            except urllib3.exceptions.HTTPError as error:
                return isinstance(error, urllib3.exceptions.NewConnectionError)

        wait_for(refused)


@pytest.mark.parametrize(
    ("settings", "link"),
    [
        ({}, "http://127.0.0.1:19618/checks/stale_ad"),
        ({"listen": "[::1]:80"}, "http://[::1]:80/checks/stale_ad"),
        ({"listen": "0.0.0.0:80"}, f"http://{socket.gethostname()}:80/checks/stale_ad"),
        ({"docs_url": " https://ops.example.org/r/ "}, "https://ops.example.org/r/checks/stale_ad"),
    ],
)
def test_the_link_to_a_check(settings, link):
    assert Settings(**settings).check_url("stale_ad") == link


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('docs_url = "ops.example.org"', "such as https://"),
        ('docs_url = "https://me:hunter2@ops.example.org"', "no password"),
        ('[web]\nallowed_hosts = ["https://ops.example.org"]', "a host name alone"),
    ],
)
def test_a_wrong_address_in_the_settings_is_explained(tmp_path, text, advice):
    (tmp_path / "settings.toml").write_text(text)

    with pytest.raises(UserError, match=advice) as refusal:
        load(tmp_path / "settings.toml")
    assert "hunter2" not in str(refusal.value)
