"""Words a message as notes for people, which stay plain text in any chat or mail. Pure.

Notes have no remedy: a command that was altered by a chat, or for a chat, is not safe to run.
"""

import re
from collections import deque
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from reconciler.model.finding import WORST_FIRST
from reconciler.model.text import counted

# What some service takes for a tag, an entity, emphasis, code, a link or a mention.
_MARKUP = re.compile(
    r"""
    [<>&*`~|\\\[\]]
    | (?<![A-Za-z0-9]) [_@\#] | _ (?![A-Za-z0-9])
    | @ (?= everyone | here | channel | all\b | room\b )
    | : (?= // )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TO_FULL_WIDTH = 0xFEE0
# For the title, which some services put in the body, and for the count of what is left out.
_RESERVED = 150
# However many machines go dark, a check sends a chat no more notes than this in a cycle.
MAX_NOTES = 3
_CHANGED = "CHANGED"


class Note(NamedTuple):
    level: str
    title: str
    text: str


def without_markup(text: str) -> str:
    """Swaps each character of markup for its full-width twin, which looks alike and is inert."""
    return _MARKUP.sub(lambda found: chr(ord(found[0]) + _TO_FULL_WIDTH), text)


def notes(message: dict[str, Any], room: int) -> list[Note]:
    """Words a chat's message in notes of at most `room` characters: one, if its names all fit."""
    alerts, others = message["alerts"], message.get("otherAlerts", [])
    group, unnamed = message["groupLabels"], message["truncatedAlerts"] - len(others)
    links = f"Remedies: {message['externalURL']}/\nAbout: {alerts[0]['annotations']['runbook_url']}"
    fires_alone = alerts[0]["status"] == "firing" and not (alerts[1:] or others)
    silence = alerts[0]["annotations"].get("silence") if fires_alone else None
    # It is given only if no chat would alter it, and if it leaves room for the alert.
    if silence and silence == without_markup(silence) and 6 * len(silence) < room:
        links += f"\nTo silence: {silence}"
    named = [*map(change_and_daemon, alerts), *others]
    # The end of an alert is not worth a line beside the one that takes its place.
    needless = {(_CHANGED, daemon) for change, daemon in named if change.lower() in WORST_FIRST}
    alerts = [alert for alert in alerts if change_and_daemon(alert) not in needless]
    named = [(change, daemon) for change, daemon in named if (change, daemon) not in needless]
    names = deque((change, without_markup(daemon)) for change, daemon in named[1:])

    # An alert gets a line of its own only from the room that naming all the others leaves.
    lines = [_line(alerts[0])]
    free = room - _RESERVED - len(links) - len(lines[0]) - len(_listed(names))
    for line in map(_line, alerts[1:]):
        if (free := free - len(line) - 1) < 0:
            break
        lines.append(line)
        names.popleft()

    texts = [lines]
    free = room - _RESERVED - len(links) - len("\n".join(lines))
    if fitting := _take_fitting(names, free):
        lines.append(fitting)
    while len(texts) < MAX_NOTES and (fitting := _take_fitting(names, room - _RESERVED)):
        texts.append([fitting])
    if left_out := len(names) + unnamed:
        texts[-1].append(f"And {counted(left_out, 'more alert')}.")
    lines.append(links)
    level = _level(alerts[0])
    title = without_markup(f"{level.upper()}: {group['alertname']} in {group['pool']}")
    return [Note(level, title, "\n".join(text)[:room]) for text in texts]


def change_and_daemon(alert: dict[str, Any]) -> tuple[str, str]:
    change = _CHANGED if "superseded" in alert["annotations"] else _level(alert).upper()
    daemon, owner = alert["labels"]["daemon"], alert["labels"].get("owner")
    return change, f"{daemon} (owner {owner})" if owner else daemon


def _take_fitting(names: deque[tuple[str, str]], free: int) -> str:
    taken: list[tuple[str, str]] = []
    while names:
        change, daemon = names[0]
        goes_on = taken and taken[-1][0] == change
        free -= len(f", {daemon}" if goes_on else _listed([names[0]]) + "\n")
        if free < 0:
            break
        taken.append(names.popleft())
    return _listed(taken)


def _listed(names: Iterable[tuple[str, str]]) -> str:
    return "\n".join(
        f"Also {change}: {', '.join(daemon for _, daemon in same)}"
        for change, same in groupby(names, key=itemgetter(0))
    )


def _level(alert: dict[str, Any]) -> str:
    if alert["status"] == "firing":
        return str(alert["labels"]["severity"])
    return "silenced" if "silenced" in alert["annotations"] else "resolved"


def _line(alert: dict[str, Any]) -> str:
    (change, daemon), annotations = change_and_daemon(alert), alert["annotations"]
    said = annotations.get("silenced") or annotations.get("superseded") or annotations["summary"]
    return without_markup(f"{change} {daemon}: {said}")
