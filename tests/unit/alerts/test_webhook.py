import base64
import logging

import pytest
import standardwebhooks
import structlog

from reconciler.alerts import test_message
from tests.support.alerting import SECRET, cycle, finding, settings_with
from tests.support.receiver import private_ca
from tests.support.waiting import wait_for


def failure_of(**webhook):
    [(_, failure)] = test_message.send(settings_with(webhooks=[webhook]), "warning")
    return failure and str(failure)


def test_each_attempt_is_signed_with_a_fresh_timestamp_and_the_same_id(make_alerter, receiver):
    receiver.answer_next(503, {"Retry-After": "1"})
    alerter = make_alerter(webhooks=[{"url": receiver.url, "secret": SECRET}])
    cycle(alerter, [finding("épé-1")])
    cycle(alerter, [finding("ep2")])
    refused, again, other = receiver.wait_for_requests(3)

    for request in (refused, again, other):
        assert standardwebhooks.Webhook(SECRET).verify(request.body, request.headers)["alerts"]
    assert refused.headers["webhook-id"] == again.headers["webhook-id"]
    assert other.headers["webhook-id"] != again.headers["webhook-id"]
    assert int(refused.headers["webhook-timestamp"]) < int(again.headers["webhook-timestamp"])


@pytest.mark.parametrize("written", [SECRET.rstrip("="), SECRET.removeprefix("whsec_")])
def test_a_signing_secret_may_lack_its_prefix_or_padding(receiver, written):
    assert not failure_of(url=receiver.url, secret=written)
    [request] = receiver.requests
    assert standardwebhooks.Webhook(SECRET).verify(request.body, request.headers)


def test_a_bearer_token_or_the_urls_password_is_sent(receiver):
    assert not failure_of(url=f"{receiver.url}?key=a%2Fb", token="t0ken")
    assert not failure_of(url=receiver.url.replace("//", "//me:p%40ß@"))

    bearer, basic = receiver.requests
    assert (bearer.path, bearer.headers["authorization"]) == ("/hook?key=a%2Fb", "Bearer t0ken")
    assert bearer.headers["content-type"] == "application/json"
    assert "webhook-signature" not in bearer.headers
    assert basic.headers["authorization"] == f"Basic {base64.b64encode('me:p@ß'.encode()).decode()}"


def test_tls_needs_the_right_ca_and_the_right_host(make_receiver, tmp_path):
    ca, certificate = private_ca(tmp_path / "ours")
    other_ca, for_another_host = private_ca(tmp_path / "other", host="DNS:other.test")
    receiver = make_receiver(certificate=certificate)
    impostor, plain = make_receiver(certificate=for_another_host), make_receiver()

    assert "set ca_file" in failure_of(url=receiver.url)
    assert "not trusted" in failure_of(url=receiver.url, ca_file=other_ca)
    assert failure_of(url=impostor.url, ca_file=other_ca) == "its certificate is for another host"
    assert "TLS failed" in failure_of(url=plain.url.replace("http", "https"))
    assert not receiver.requests + impostor.requests

    assert not failure_of(url=receiver.url, ca_file=ca)
    assert receiver.alerts("firing")
    receiver.stall()
    assert failure_of(url=receiver.url, ca_file=ca, timeout=0.5) == "no answer within 0.5 s"


@pytest.mark.parametrize("code", [302, 307])
def test_a_redirect_is_a_failure_and_is_not_followed(make_receiver, code):
    receiver, elsewhere = make_receiver(), make_receiver()
    receiver.answer_next(code, {"Location": elsewhere.url})
    assert "redirects are not followed" in failure_of(url=receiver.url, token="t0ken")
    assert not elsewhere.requests


def test_no_failure_reveals_a_secret(make_alerter, make_receiver, caplog):
    caplog.set_level(logging.DEBUG)
    down, refusing = make_receiver(up=False, path="/HIDDEN"), make_receiver(path="/HIDDEN?HIDDEN")
    refusing.answer_next(302, {"Location": refusing.url, "Broken header": "x"}, times=1000)
    urls = [down.url, refusing.url]
    with structlog.testing.capture_logs() as logs:
        alerter = make_alerter(
            webhooks=[{"url": url, "token": "HIDDEN", "secret": SECRET} for url in urls],
            alertmanagers=[{"url": url.replace("//", "//me:HIDDEN@")} for url in urls],
            apprise=[{"url": url.replace("http://", "json://me:HIDDEN@")} for url in urls],
        )
        memory = cycle(alerter, [finding()])
        wait_for(lambda: all(receiver.error for receiver in alerter.receivers()))

    assert len([line for line in logs if line["event"] == "cannot deliver alerts"]) >= 6
    said = repr([logs, caplog.text, memory, alerter.receivers()])
    for secret in ("HIDDEN", SECRET[6:20], f":{down.port}", f":{refusing.port}"):
        assert secret not in said
