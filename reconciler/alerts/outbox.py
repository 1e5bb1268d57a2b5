"""One receiver's undelivered messages, and the thread that delivers them in order."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import islice
from threading import Condition, Thread
from typing import NamedTuple

import structlog
from msgspec import structs

from reconciler.alerts.messages import fingerprints_in, split_by_alert
from reconciler.alerts.receivers import Receiver, Undelivered, attempt
from reconciler.model.alerts import Message, ReceiverStatus

FIRST_BACKOFF = 1
MAX_BACKOFF = 60
MAX_RETRY_AFTER = 3600
# A message that is refused this often for its content is set aside, since it blocks later ones.
MAX_REFUSALS = 10
GIVE_UP_AFTER = 86_400

log = structlog.get_logger()


def pause_after(failures: int, retry_after: float) -> float:
    backoff = min(FIRST_BACKOFF * 2.0 ** min(failures - 1, 30), MAX_BACKOFF)
    return max(backoff * random.uniform(0.75, 1), min(retry_after, MAX_RETRY_AFTER))


class _Entry(NamedTuple):
    message: Message
    # On the monotonic clock.
    entered: float


class Outbox:
    def __init__(
        self, name: str, receiver: Receiver, on_changed: Callable[[], None] | None
    ) -> None:
        """Starts delivering. Only an outbox that is stored in the database has `on_changed`."""
        self._name, self._receiver, self._on_changed = name, receiver, on_changed
        self._changed = Condition()
        self._entries: deque[_Entry] = deque()
        # How many of the newest entries wait for `release`.
        self._held = 0
        # The alerts of refused messages, by fingerprint. They are tried when nothing else waits.
        self._aside: dict[str, _Entry] = {}
        self._next_attempt = self._next_aside = 0.0
        self._failures_in_a_row = self._refusals = 0
        self._delivered = self._failed_attempts = self._dropped = 0
        self._error: str | None = None
        self._stopping = False
        self._thread = Thread(target=self._deliver, name=f"alerts to {name}", daemon=True)
        self._thread.start()

    def add(self, messages: Iterable[Message], restored: bool = False) -> None:
        """Queues the messages for the next `release`. The caller must stay within `room`."""
        with self._changed:
            for message in messages:
                age = (datetime.now(UTC) - message.created).total_seconds() if restored else 0
                entry = _Entry(message, time.monotonic() - max(age, 0))
                if message.set_aside:
                    self._aside[fingerprints_in(message)[0]] = entry
                    continue
                for outdated in fingerprints_in(message) if self._aside else ():
                    self._aside.pop(outdated, None)
                self._entries.append(entry)
                self._held += 1

    def room(self, bound: int) -> int:
        with self._changed:
            return max(bound - len(self._entries), 0)

    def count_missed(self, alerts: int) -> None:
        if alerts:
            log.warning("alerts came and went untold", receiver=self._name, count=alerts)
            with self._changed:
                self._dropped += alerts

    def withdraw(self) -> None:
        with self._changed:
            self._entries, self._held = deque(), 0

    def replace(self, message: Message) -> None:
        """Replaces all waiting messages with this one, which counts as waiting since the oldest."""
        with self._changed:
            entered = self._entries[0].entered if self._entries else time.monotonic()
            self._entries, self._held = deque([_Entry(message, entered)]), 1

    def release(self) -> None:
        with self._changed:
            self._held = 0
            self._changed.notify()

    def reconfigure(self, receiver: Receiver) -> None:
        """Takes the new settings and tries again at once, since they may mend the failure."""
        with self._changed:
            self._receiver, self._next_attempt, self._next_aside = receiver, 0.0, 0.0
            self._changed.notify()

    def pending(self) -> list[Message]:
        with self._changed:
            return [entry.message for entry in (*self._aside.values(), *self._entries)]

    def status(self) -> ReceiverStatus:
        with self._changed:
            now = time.monotonic()
            oldest = [*self._aside.values(), *islice(self._entries, 1)]
            return ReceiverStatus(
                name=self._name,
                pending=len(self._entries) + len(self._aside),
                oldest_pending_seconds=max((now - each.entered for each in oldest), default=0.0),
                delivered=self._delivered,
                failed_attempts=self._failed_attempts,
                dropped=self._dropped,
                error=self._error,
            )

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def join(self, timeout: float) -> None:
        self._thread.join(timeout)

    def _deliver(self) -> None:
        while message := self._next_due():
            failure = attempt(self._receiver, message)
            with self._changed:
                changed = self._failed(message, failure) if failure else self._succeeded(message)
            if changed and self._on_changed:
                try:
                    self._on_changed()
                except Exception:
                    log.exception("could not note a delivery", receiver=self._name)

    def _next_due(self) -> Message | None:
        with self._changed:
            while not self._stopping:
                if len(self._entries) > self._held:
                    entry, due = self._entries[0], self._next_attempt
                elif self._aside:
                    entry = next(iter(self._aside.values()))
                    due = max(self._next_attempt, self._next_aside)
                else:
                    self._changed.wait()
                    continue
                if (pause := due - time.monotonic()) <= 0:
                    return entry.message
                self._changed.wait(pause)
            return None

    def _succeeded(self, message: Message) -> bool:
        if self._error:
            log.info("alerts are delivered again", receiver=self._name)
        self._delivered += 1
        self._failures_in_a_row, self._error = 0, None
        return self._remove(message) is not None

    def _failed(self, message: Message, failure: Undelivered) -> bool:
        if str(failure) != self._error:
            log.warning("cannot deliver alerts", receiver=self._name, reason=str(failure))
        self._error = str(failure)
        self._failed_attempts += 1
        if message.set_aside and failure.for_its_content:
            return self._refused_again(message)
        self._failures_in_a_row += 1
        pause = pause_after(self._failures_in_a_row, failure.retry_after)
        self._next_attempt = time.monotonic() + pause
        self._refusals = self._refusals + 1 if failure.for_its_content else 0
        if self._refusals < MAX_REFUSALS or not self._on_changed:
            return False
        self._set_aside(self._entries.popleft())
        return True

    def _set_aside(self, refused: _Entry) -> None:
        """Keeps each alert of a refused message for later, unless a newer message covers it."""
        log.warning("set aside a refused message", receiver=self._name, id=refused.message.id)
        self._refusals = 0
        outdated = {*fingerprints_in(entry.message) for entry in self._entries}
        for single in split_by_alert(refused.message):
            if (alert := fingerprints_in(single)[0]) not in outdated:
                self._aside[alert] = _Entry(
                    structs.replace(single, set_aside=True), refused.entered
                )

    def _refused_again(self, message: Message) -> bool:
        now, entry = time.monotonic(), self._remove(message)
        self._next_aside = now + MAX_BACKOFF
        if entry and now - entry.entered < GIVE_UP_AFTER:
            self._aside[fingerprints_in(message)[0]] = entry
        elif entry:
            self._dropped += 1
            log.warning("dropped an alert that is refused", receiver=self._name, id=message.id)
            return True
        return False

    def _remove(self, message: Message) -> _Entry | None:
        """Removes the message's entry and returns it, or None if it was replaced while sending."""
        self._refusals = 0
        if message.set_aside:
            return self._aside.pop(fingerprints_in(message)[0], None)
        is_there = self._entries and self._entries[0].message is message
        return self._entries.popleft() if is_there else None
