"""Delivery to real HTTP receivers on loopback."""

import time
from email.utils import formatdate

import msgspec
import pytest
import structlog

from reconciler.alerts import outbox
from reconciler.model.alerts import AlertMemory
from reconciler.model.errors import UserError
from tests.support.alerting import cycle, finding, report, settings_with
from tests.support.waiting import wait_for


def hook(receiver, name="hook", **options):
    return {"name": name, "url": receiver.url, **options}


def status(alerter, name="hook"):
    return {receiver.name: receiver for receiver in alerter.receivers()}[name]


def daemons(receiver):
    return [alert["labels"]["daemon"] for alert in receiver.alerts()]


def fire(alerter, *names):
    """A cycle, and so a message, for each."""
    for name in names:
        memory = cycle(alerter, [finding(name)])
    return memory


def drain(alerter, name="hook"):
    wait_for(lambda: not status(alerter, name).pending, every=0.01)


def test_nothing_is_sent_until_it_has_been_saved_and_released(make_alerter, receiver):
    left = []
    alerter = make_alerter(
        webhooks=[hook(receiver)], on_delivered=lambda: left.append(len(alerter.memory().outbox))
    )
    receiver.stall()
    fire(alerter, "a")
    memory = alerter.record(report([finding("b")]))
    assert len(memory.outbox) == 2

    receiver.resume()
    wait_for(lambda: left)
    alerter.stop()
    assert (daemons(receiver), left) == (["a"], [1])
    assert alerter.memory().outbox == memory.outbox[1:]


def test_a_receiver_that_was_down_gets_everything_in_order(make_alerter, make_receiver):
    receiver = make_receiver(up=False)
    alerter = make_alerter(webhooks=[hook(receiver)])
    fire(alerter, "c", "a", "b")
    wait_for(lambda: status(alerter).failed_attempts > 1)
    down = status(alerter)
    assert (down.pending, down.delivered, down.error) == (3, 0, "connection refused")
    assert down.oldest_pending_seconds > 0

    receiver.answer_next(200)
    receiver.answer_next(500, times=2)
    receiver.start()
    drain(alerter)
    assert daemons(receiver) == ["c", "a", "b"]
    up = status(alerter)
    assert (up.delivered, up.dropped, up.error, up.oldest_pending_seconds) == (3, 0, None, 0)


def test_a_restart_sends_what_was_pending_and_announces_nothing_afresh(make_alerter, make_receiver):
    receiver = make_receiver(up=False)
    first = make_alerter(webhooks=[hook(receiver)])
    saved = msgspec.json.encode(fire(first, "a"))
    first.stop()
    receiver.start()

    memory = msgspec.json.decode(saved, type=AlertMemory)
    second = make_alerter(memory, webhooks=[hook(receiver)])
    [request] = receiver.wait_for_requests(1)
    assert request.headers["webhook-id"] == memory.outbox[0].id
    drain(second)
    after = cycle(second, [finding("a")])
    assert not after.outbox
    assert after.clock > memory.clock


def test_dead_and_slow_receivers_delay_neither_the_cycle_nor_another(make_alerter, make_receiver):
    dead, slow, good = make_receiver(up=False), make_receiver(), make_receiver()
    slow.stall()
    alerter = make_alerter(
        webhooks=[hook(dead, "dead"), hook(slow, "slow", timeout=600), hook(good, "good")]
    )
    fire(alerter, "a")
    slow.wait_for_requests(1)
    fire(alerter, "b", "c")

    drain(alerter, "good")
    assert daemons(good) == ["a", "b", "c"]
    assert (status(alerter, "dead").pending, status(alerter, "slow").pending) == (3, 3)
    assert len(slow.requests) == 1
    slow.resume()


def test_a_reply_that_drips_times_out_and_the_message_is_sent_again(make_alerter, receiver):
    receiver.stall()
    alerter = make_alerter(webhooks=[hook(receiver, timeout=0.5)])
    fire(alerter, "a")
    receiver.wait_for_requests(2)
    assert (status(alerter).error, status(alerter).delivered) == ("no answer within 0.5 s", 0)

    receiver.resume()
    drain(alerter)
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_obeyed_even_when_new_messages_come(make_alerter, receiver, form):
    alerter = make_alerter(webhooks=[hook(receiver)])
    began = time.monotonic()
    value = "1" if form == "seconds" else formatdate(time.time() + 2, usegmt=True)
    receiver.answer_next(429, {"Retry-After": value})
    fire(alerter, "a")
    wait_for(lambda: status(alerter).failed_attempts, every=0.01)
    fire(alerter, "b")

    drain(alerter)
    assert receiver.requests[1].time - began >= 1
    assert daemons(receiver) == ["a", "b"]


@pytest.mark.parametrize("value", ["soon", "-5", "9" * 5000, "Mon, 01 Jan 99999 00:00:00 GMT"])
def test_a_senseless_retry_after_is_passed_over(make_alerter, receiver, value):
    receiver.answer_next(503, {"Retry-After": value})
    fire(make_alerter(webhooks=[hook(receiver)]), "a")
    assert receiver.wait_for_alerts("firing")


def test_the_pause_doubles_to_a_minute_and_retry_after_to_an_hour():
    for failures, longest in {1: 1, 2: 2, 3: 4, 7: 60, 100_000: 60}.items():
        assert 0.75 * longest <= outbox.pause_after(failures, 0) <= longest
    assert outbox.pause_after(1, 500) == 500
    assert outbox.pause_after(1, 10**400) == 3600


def test_past_the_bound_news_waits_and_what_came_and_went_is_counted(make_alerter, make_receiver):
    receiver = make_receiver(up=False)
    alerter = make_alerter(webhooks=[hook(receiver)], max_pending=2, interval=1e-9)
    for names in ("a", "ab", "abc", "abcd", "abd", "abd"):
        assert len(cycle(alerter, map(finding, names)).outbox) <= 2

    receiver.start()
    drain(alerter)
    cycle(alerter, map(finding, "abd"))
    drain(alerter)
    assert (daemons(receiver), status(alerter).dropped) == (["a", "b", "d"], 1)


@pytest.mark.parametrize(("code", "arrive"), [(413, "cab"), (401, "abc"), (404, "abc")])
def test_a_message_refused_for_its_content_comes_last_and_in_pieces(
    make_alerter, receiver, code, arrive
):
    receiver.answer_next(code, times=outbox.MAX_REFUSALS)
    alerter = make_alerter(webhooks=[hook(receiver)])
    alerter.record(report(map(finding, "ab")))
    cycle(alerter, map(finding, "abc"))
    drain(alerter)
    assert (daemons(receiver), status(alerter).dropped) == (list(arrive), 0)
    assert len(receiver.messages) == (3 if code == 413 else 2)


def test_an_alert_that_is_refused_for_a_day_is_given_up(make_alerter, receiver, monkeypatch):
    monkeypatch.setattr(outbox, "GIVE_UP_AFTER", 0)
    receiver.status = 400
    alerter = make_alerter(webhooks=[hook(receiver)])
    fire(alerter, "a")
    drain(alerter)
    assert status(alerter).dropped == 1


def test_delivery_goes_on_when_saving_it_fails(make_alerter, receiver):
    alerter = make_alerter(webhooks=[hook(receiver)], on_delivered=lambda: 1 / 0)
    with structlog.testing.capture_logs():
        fire(alerter, "a", "b")
        drain(alerter)
    assert daemons(receiver) == ["a", "b"]


def test_a_reload_takes_pending_messages_to_a_corrected_url(make_alerter, make_receiver, tmp_path):
    wrong, right = make_receiver(), make_receiver()
    wrong.answer_next(503, {"Retry-After": "3000"})
    (tmp_path / "url").write_text(wrong.url)
    webhooks = [{"name": "hook", "url_file": tmp_path / "url"}]
    alerter = make_alerter(webhooks=webhooks)
    fire(alerter, "a")
    wait_for(lambda: status(alerter).failed_attempts)

    (tmp_path / "url").unlink()
    with pytest.raises(UserError):
        alerter.reconfigure(settings_with(webhooks=webhooks))
    assert status(alerter).pending == 1
    (tmp_path / "url").write_text(right.url)
    alerter.reconfigure(settings_with(webhooks=webhooks))
    assert right.wait_for_alerts("firing", daemon="a")


def test_messages_never_pass_from_a_removed_receiver_to_another(make_alerter, make_receiver):
    removed, kept = make_receiver(up=False), make_receiver(up=False)
    unnamed = [{"url": removed.url}, {"url": kept.url, "checks": ["ghost_ad"]}]
    first = make_alerter(webhooks=unnamed)
    memory = cycle(first, [finding("a"), finding("b", check="ghost_ad")])
    first.reconfigure(settings_with(webhooks=unnamed[1:]))
    assert len(first.memory().outbox) == len(first.receivers()) == 1
    first.stop()

    kept.start()
    second = make_alerter(memory, webhooks=unnamed[1:])
    wait_for(lambda: not second.memory().outbox)
    assert daemons(kept) == ["b"]


def test_a_receiver_that_is_removed_and_put_back_hears_what_it_missed(make_alerter, make_receiver):
    receiver = make_receiver(up=False)
    alerter = make_alerter(webhooks=[hook(receiver)])
    fire(alerter, "a")
    alerter.reconfigure(settings_with())
    alerter.reconfigure(settings_with(webhooks=[hook(receiver)]))
    assert len(fire(alerter, "a").outbox) == 1


def test_a_heartbeat_is_tried_again_until_it_is_withdrawn(make_alerter, make_receiver):
    alerter = make_alerter(heartbeat=hook(make_receiver(up=False)))
    alerter.beat(is_well=True)
    wait_for(lambda: status(alerter).failed_attempts > 1)
    assert status(alerter).pending == 1
    alerter.beat(is_well=False)
    assert status(alerter).pending == 0
