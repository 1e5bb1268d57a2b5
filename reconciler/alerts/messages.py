"""Turns alerts into messages, in the formats of Alertmanager. Pure, but for their ids."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import batched
from typing import Any, NamedTuple
from uuid import uuid4

from msgspec import structs

from reconciler.alerts import own_faults, plain_text
from reconciler.alerts.grouping import fingerprint, urgency
from reconciler.config import Settings
from reconciler.config.alerts import Alertmanager, Apprise, Heartbeat, MessageReceiver
from reconciler.model.alerts import AlertState, Message
from reconciler.model.finding import timestamp

# How Alertmanager writes the end of an alert that has none.
NO_END = "0001-01-01T00:00:00Z"


class Announcement(NamedTuple):
    # With `told` brought up to date.
    alerts: dict[str, AlertState]
    messages: list[Message]
    # For each receiver, the alerts that have just ended and whose start it was never sent.
    missed: Counter[str]


def announce(
    alerts: dict[str, AlertState],
    settings: Settings,
    clock: float,
    now: datetime,
    room: Mapping[str, int],
) -> Announcement:
    """Makes each receiver's messages, up to the `room` in its outbox.

    A start or end that finds no room is still due at the next call, since `told` is unchanged.
    """
    alerts, messages, missed = dict(alerts), [], Counter[str]()
    for name, receiver in settings.alerts.message_receivers().items():
        due: dict[tuple[str, ...], list[AlertState]] = {}
        for alert in alerts.values():
            was_told, just_announced = name in alert.told, alert.announced == clock
            wanted = receiver.wants(alert.labels) and not own_faults.is_about(alert, name)
            if alert.firing:
                is_due = wanted and alert.quiet_since is None and (just_announced or not was_told)
            else:
                is_due = was_told
                missed[name] += wanted and just_announced and not was_told
            if is_due:
                due.setdefault(tuple(_group(alert).values()), []).append(alert)
        batches = [*_batches(group, receiver) for group in due.values()]
        batches.sort(key=lambda batch: _is_repeat(batch[0], name))
        for batch in batches[: room[name]]:
            messages.append(changes(receiver, batch, settings, now))
            for alert in batch:
                others = tuple(each for each in alert.told if each != name)
                told = (*others, name) if alert.firing else others
                alerts[fingerprint(alert.labels)] = structs.replace(alert, told=told)
    return Announcement(alerts, messages, missed)


def _batches(alerts: list[AlertState], receiver: MessageReceiver) -> list[list[AlertState]]:
    name, size = receiver.public_name, receiver.max_alerts
    alerts = sorted(alerts, key=lambda alert: (_most_urgent_first(alert), alert.labels["daemon"]))
    changed = [alert for alert in alerts if not _is_repeat(alert, name)]
    repeated = [alert for alert in alerts if _is_repeat(alert, name)]
    if isinstance(receiver, Apprise):
        return [changed + _rotated(repeated, size)]
    return list(map(list, batched(changed + repeated, size, strict=False)))


def _rotated(repeated: list[AlertState], size: int) -> list[AlertState]:
    """Rotates a chat's repeats by `size` each time, since its one message may not name them all."""
    if not repeated:
        return []
    passed = max(alert.repeats for alert in repeated) * size
    # A step is added whenever it comes full circle, so that each alert gets to be the first.
    first = (passed + passed // math.lcm(size, len(repeated))) % len(repeated)
    return repeated[first:] + repeated[:first]


def _is_repeat(alert: AlertState, receiver: str) -> bool:
    return alert.firing and receiver in alert.told


def changes(
    receiver: MessageReceiver, alerts: list[AlertState], settings: Settings, now: datetime
) -> Message:
    """Returns one check's alerts as a message in the format of Alertmanager's webhook, version 4.

    Only a chat is given more than `max_alerts`, and of those it gets the names alone.
    """
    shown = sorted(alerts[: receiver.max_alerts], key=_most_urgent_first)
    others = [
        plain_text.change_and_daemon(_entry(alert)) for alert in alerts[receiver.max_alerts :]
    ]
    group = _group(shown[0])
    matchers = ", ".join(f"{label}={json.dumps(value)}" for label, value in group.items())
    body = {
        "version": "4",
        "groupKey": f"{{}}:{{{matchers}}}",
        "truncatedAlerts": len(others),
        "receiver": receiver.public_name,
        "groupLabels": group,
        "externalURL": settings.base_url,
        **_fields_for([_entry(alert) for alert in shown]),
        **({"otherAlerts": others} if others else {}),
    }
    return _message(receiver.public_name, body, now)


def split_by_alert(message: Message) -> list[Message]:
    body = json.loads(message.body)
    bodies = (body | _fields_for([entry]) for entry in body["alerts"])
    return [_message(message.receiver, each, message.created) for each in bodies]


def fingerprints_in(message: Message) -> list[str]:
    return [entry["fingerprint"] for entry in json.loads(message.body)["alerts"]]


def heartbeat(now: datetime) -> Message:
    return _message(Heartbeat.kind, None, now)


def state(alerts: Iterable[AlertState], now: datetime) -> Message:
    """Returns the alerts as a message for Alertmanager's API, the same for every Alertmanager."""
    return _message(Alertmanager.kind, [_as_json(alert) for alert in alerts], now)


def _message(receiver: str, body: object, now: datetime) -> Message:
    return Message(id=f"msg_{uuid4().hex}", receiver=receiver, created=now, body=json.dumps(body))


def _fields_for(entries: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "status": entries[0]["status"],
        "commonLabels": _common(entry["labels"] for entry in entries),
        "commonAnnotations": _common(entry["annotations"] for entry in entries),
        "alerts": entries,
    }


def _entry(alert: AlertState) -> dict[str, Any]:
    status = "firing" if alert.firing else "resolved"
    return {"status": status, **_as_json(alert), "fingerprint": fingerprint(alert.labels)}


def _as_json(alert: AlertState) -> dict[str, Any]:
    return {
        "labels": alert.labels,
        "annotations": alert.annotations,
        "startsAt": timestamp(alert.starts),
        "endsAt": timestamp(alert.ends) if alert.ends else NO_END,
        "generatorURL": alert.annotations["runbook_url"],
    }


def _group(alert: AlertState) -> dict[str, str]:
    return {label: alert.labels[label] for label in ("alertname", "pool")}


def _most_urgent_first(alert: AlertState) -> tuple[bool, int]:
    return not alert.firing, urgency(alert.labels)


def _common(mappings: Iterable[dict[str, str]]) -> dict[str, str]:
    first, *others = mappings
    return {key: value for key, value in first.items() if all(o.get(key) == value for o in others)}
