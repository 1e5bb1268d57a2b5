"""Records each step before and after it is taken: in the system log, and in the history."""

import json
import syslog
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec import to_builtins

from reconciler.model.errors import UserError
from reconciler.model.finding import timestamp
from reconciler.repair.plan import Step
from reconciler.store import beside, repairs
from reconciler.store.repairs import Repair


class Journal:
    def __init__(self, database: Path | None, warn: Callable[[str], None]) -> None:
        self._database, self._warn, self._who = database, warn, beside.who()
        self._rows: dict[Step, int] = {}
        syslog.openlog("htcondor-reconciler", syslog.LOG_PID, syslog.LOG_DAEMON)

    def begin(self, steps: Sequence[Step]) -> None:
        started = timestamp(datetime.now(UTC))
        for step in steps:
            self._log("begins", step, {"summary": step.finding.summary, **to_builtins(step.cure)})
        records = [self._record(step, started) for step in steps]
        ids = self._write(lambda path: repairs.begin(path, records))
        self._rows |= zip(steps, ids or (), strict=False)

    def end(self, steps: Sequence[Step]) -> None:
        for step in steps:
            self._log("ends", step, {"outcome": step.outcome, "reason": step.reason})
        if ends := [(self._rows[s], s.outcome, s.reason) for s in steps if s in self._rows]:
            self._write(lambda path: repairs.end(path, ends))

    def _log(self, verb: str, step: Step, facts: dict[str, object]) -> None:
        finding = step.finding
        about = {"who": self._who, "id": finding.id, "check": finding.check}
        details = json.dumps(about | {"subject": finding.subject.name} | facts)
        syslog.syslog(syslog.LOG_NOTICE, f"repair {verb} {step.cure.name} {details}")

    def _record(self, step: Step, started: str) -> Repair:
        finding = step.finding
        about = finding.id, finding.check, finding.subject.name, finding.machine
        # This outcome stands if the process is killed.
        return Repair(started, self._who, *about, step.cure.name, "unknown", None, finding.summary)

    def _write[T](self, write: Callable[[Path], T]) -> T | None:
        try:
            return write(self._database) if self._database else None
        except UserError as error:
            self._warn(f"{error} The repairs go on, and the system log has them.")
            self._database = None
            return None
