"""Takes the steps of a plan, and looks again until it sees what they cured."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched, islice

from reconciler.checks.common.remedies import repair_command
from reconciler.config import Settings
from reconciler.model.action import KillShadow, SendAds, VacateSlot
from reconciler.model.groups import gather
from reconciler.model.source import Target
from reconciler.repair import shadows
from reconciler.repair.commands import Act, Attempt, Look
from reconciler.repair.journal import Journal
from reconciler.repair.plan import Step
from reconciler.sources.client import PoolWorkers

# One query guards this many jobs or ads. Each vacate has its own, since names are reused at once.
_BATCH = 100
_DAEMONS_AT_ONCE = 16
# These add up to more than the 30 s that a startd gives a starter to end.
_PAUSES = (0.2, 0.5, 1, 2, 2, 4, 4, 8, 8, 8, 8)
_ASK_AGAIN_AFTER = 4
_UNSEEN = "the command was sent, but was not seen to work"


def skip_other_hosts(steps: Iterable[Step], names: Sequence[str], options: Sequence[str]) -> None:
    """Skips each kill of a shadow on another host, with this command line to run there."""
    here = shadows.their_schedds()
    for step in steps:
        cure = step.cure
        if isinstance(cure, KillShadow) and here.isdisjoint(shadows.spellings(cure.address)):
            line = repair_command(options, names or [cure.schedd])
            step.end("skipped", f"no shadow of {cure.schedd} runs here. On its host, run: {line}")


class Repairer:
    def __init__(
        self,
        workers: PoolWorkers,
        settings: Settings,
        journal: Journal,
        progress: Callable[[str], None],
    ) -> None:
        self._workers, self._journal, self._progress = workers, journal, progress
        self._limits = settings.deadlines
        self._interrupted = threading.Event()

    def take(self, steps: Sequence[Step]) -> None:
        """Gives each step its outcome. A signal stops it after the commands that are under way."""
        with _noting_signals(self._interrupted):
            self._act(steps)
            self._watch([step for step in steps if step.outcome == "unknown"])

    def _query(self, kind: type[Act | Look], steps: Sequence[Step]) -> Act | Look:
        target = steps[0].cure.target
        # An action takes up to three queries, and may ask a collector about another daemon.
        deadline = 3 * self._limits.of(target) + self._limits.collector
        return kind(target, deadline, [step.cure for step in steps])

    def _act(self, steps: Sequence[Step]) -> None:
        waiting: dict[Target, deque[Sequence[Step]]] = {}
        for alike in _by_type_and_target(steps):
            size = 1 if isinstance(alike[0].cure, VacateSlot) else _BATCH
            waiting.setdefault(alike[0].cure.target, deque()).extend(
                batched(alike, size, strict=False)
            )
        while waiting and not self._interrupted.is_set():
            begun = sum(step.outcome != "planned" for step in steps)
            self._progress(f"Repairing: {begun:,} of {len(steps):,}")
            turn = {t: waiting[t].popleft() for t in islice(waiting, _DAEMONS_AT_ONCE)}
            self._journal.begin([*batch for batch in turn.values()])
            for result in self._workers.run([self._query(Act, each) for each in turn.values()]):
                batch, lost = turn[result.target], Attempt("sent", hopeless=True)
                attempts: list[Attempt] = result.value or [lost] * len(batch)
                for step, attempt in zip(batch, attempts, strict=True):
                    _note(step, attempt)
                if hopeless := next((each for each in attempts if each.hopeless), None):
                    reason = hopeless.reason or f"{result.target.source}: {result.failure}"
                    for step in (*later for later in waiting[result.target]):
                        step.end("failed" if hopeless.outcome == "failed" else "skipped", reason)
                if hopeless or not waiting[result.target]:
                    del waiting[result.target]
            ended = (*batch for batch in turn.values())
            self._journal.end([step for step in ended if step.outcome != "unknown"])

    def _watch(self, sent: list[Step]) -> None:
        pending, give_up = sent, time.monotonic() + 2 * sum(_PAUSES)
        for look, pause in enumerate(_PAUSES):
            if not pending or time.monotonic() > give_up:
                break
            self._progress(f"Looking again: {len(sent) - len(pending):,} of {len(sent):,} cured")
            last_look = self._interrupted.wait(pause)
            groups = _by_type_and_target(pending)
            results = self._workers.run([self._query(Look, group) for group in groups])
            for group, result in zip(groups, results, strict=True):
                for step, seen in zip(group, result.value or (), strict=False):
                    if seen == "gone":
                        step.end("cured")
            self._journal.end([step for step in pending if step.outcome == "cured"])
            pending = [step for step in pending if step.outcome != "cured"]
            if last_look:
                break
            if look == _ASK_AGAIN_AFTER:
                # The first ad since a collector's restart is lost on the old connection.
                unsent = _by_type_and_target(s for s in pending if isinstance(s.cure, SendAds))
                self._workers.run([self._query(Act, group) for group in unsent])
        self._journal.end(pending)


def _note(step: Step, attempt: Attempt) -> None:
    if attempt.outcome == "sent":
        step.end("unknown", _UNSEEN)
        step.window = attempt.window or None
    else:
        step.end(attempt.outcome, attempt.reason)


def _by_type_and_target(steps: Iterable[Step]) -> list[list[Step]]:
    return list(gather(((type(step.cure), step.cure.target), step) for step in steps).values())


@contextmanager
def _noting_signals(interrupted: threading.Event) -> Iterator[None]:
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    before = [signal.signal(number, lambda *_: interrupted.set()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
