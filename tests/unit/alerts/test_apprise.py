import json
import re
import sys

import pytest
from markdown_it import MarkdownIt

from reconciler.alerts import grouping, messages, plain_text
from reconciler.model.errors import UserError
from tests.support.alerting import cycle, finding, report, settings_with
from tests.support.waiting import wait_for

HOSTILE = [
    "<!channel>",
    "<@U123> <#C1>",
    "@everyone x@here @alice",
    "<b>x</b> &lt;",
    "[click](https://example.org)",
    "**bold** _it_ __a__ `code` ~~gone~~ ||spoiler|| \\",
]


def chat(receiver):
    return {"url": receiver.url.replace("http", "json")}


def notes_of_cycles(findings, room, cycles=1):
    """The text of each note, for each cycle. Every cycle but the first repeats the alerts."""
    settings = settings_with(repeat=1, apprise=[{"name": "chat", "url": "json://127.0.0.1"}])
    alerts, now = {}, report(findings)
    for clock in range(cycles):
        alerts = grouping.advance(alerts, now, settings, clock)
        alerts, [message], _ = messages.announce(alerts, settings, clock, now.finished, {"chat": 9})
        yield [note.text for note in plain_text.notes(json.loads(message.body), room)]


def test_chat_is_told_through_the_outbox_of_the_start_and_the_end(make_alerter, receiver):
    receiver.answer_next(500)
    alerter = make_alerter(apprise=[chat(receiver)], interval=1e-9)
    cycle(alerter, [finding("ep1", 1), finding("ep1", 2)])
    cycle(alerter)
    cycle(alerter)
    wait_for(lambda: not alerter.memory().outbox)

    fired, ended = receiver.messages
    assert (fired["type"], fired["title"]) == ("failure", "CRITICAL: phantom_job in campus")
    assert fired["message"].splitlines() == [
        "CRITICAL ep1: ap1#1.0#1 is lost (and 1 more)",
        "Remedies: http://127.0.0.1:19618/",
        "About: http://127.0.0.1:19618/checks/phantom_job",
        "To silence: htcondor-reconciler silence ep1 --check phantom_job --for 2h "
        "--reason 'looking into it'",
    ]
    assert (ended["type"], ended["title"]) == ("success", "RESOLVED: phantom_job in campus")
    assert alerter.receivers()[0].failed_attempts == 1


def test_text_from_ads_reaches_a_chat_without_markup_or_mentions(make_alerter, receiver):
    alerter = make_alerter(apprise=[chat(receiver)])
    cycle(alerter, [finding(text, summary=text) for text in HOSTILE])

    lines = receiver.wait_for_requests(1)[0].json["message"].splitlines()[:-2]
    assert len(lines) == len(HOSTILE)
    for line in lines:
        assert MarkdownIt().enable("strikethrough").renderInline(line) == line
        assert not re.search(r"[@|]|://", line)


def test_ordinary_names_are_left_alone():
    text = "slot1_2@ep-1.example.org runs ap1@pool.test#12.0#1798 (for 5 min), says cm:9618"
    assert plain_text.without_markup(text) == text


@pytest.mark.parametrize(("room", "count"), [(160, 1), (500, 3), (2000, 3), (32_768, 1)])
def test_a_dark_pool_is_a_few_notes_that_name_or_count_every_machine(room, count):
    [notes] = notes_of_cycles([finding(f"ep{n:03}", summary="x" * 100) for n in range(500)], room)
    assert len(notes) == count
    assert max(map(len, notes)) <= room
    named = set(re.findall(r"ep\d+", text := "\n".join(notes)))
    counted = re.search(r"And (\d+) more alerts", text)
    assert len(named) + (int(counted[1]) if counted else 0) == 500
    assert bool(counted) == (room < 2000)


@pytest.mark.parametrize("room", [160, 500])
def test_repeats_name_in_turn_what_a_chat_has_no_room_for(room):
    findings = [finding(f"ep{n:03}") for n in range(200)]
    text = str(list(notes_of_cycles(findings, room, cycles=201)))
    assert len(set(re.findall(r"ep\d+", text))) == 200


def test_a_rack_that_turns_critical_is_one_note_that_names_each_machine_once(
    make_alerter, receiver
):
    alerter, rack = make_alerter(apprise=[chat(receiver)]), [f"ep{n:02}" for n in range(40)]
    for severity in ("warning", "critical"):
        cycle(alerter, [finding(machine, severity=severity) for machine in rack])
    wait_for(lambda: not alerter.memory().outbox)
    assert [note["type"] for note in receiver.messages] == ["warning", "failure"]
    for note in receiver.messages:
        assert re.findall(r"ep\d+", note["message"]) == rack


def test_services_that_drip_time_out_and_delay_no_other(make_alerter, make_receiver):
    slow, good = make_receiver(), make_receiver()
    slow.stall()
    hanging = [chat(slow) | {"name": f"slow{n}", "timeout": 1} for n in range(40)]
    alerter = make_alerter(apprise=[*hanging, chat(good)])
    cycle(alerter, [finding("ep1")])
    wait_for(lambda: all(receiver.failed_attempts for receiver in alerter.receivers()[:-1]))
    assert "no answer within 1 s" in {receiver.error for receiver in alerter.receivers()}

    cycle(alerter, [finding("ep2")])
    good.wait_for_requests(2)


def test_without_the_extra_it_says_how_to_install_it(make_alerter, receiver, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    with pytest.raises(UserError, match=r"apprise is not installed; run: .* pip install apprise"):
        make_alerter(apprise=[chat(receiver)])
    assert make_alerter(webhooks=[{"url": receiver.url}]).receivers()
