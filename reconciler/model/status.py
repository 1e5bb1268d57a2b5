"""How the daemon is doing, as the web server shows it."""

import math
from datetime import datetime, timedelta

from msgspec import Struct

from reconciler.model.alerts import ReceiverStatus
from reconciler.model.report import Report, Verdict
from reconciler.model.text import duration


class Status(Struct, frozen=True, kw_only=True):
    # None until the first cycle has finished.
    report: Report | None = None
    # Seconds since then, or since the start, on the monotonic clock.
    report_age: float = 0.0
    # The age past which the report is out of date: three intervals, as a rule.
    max_age: float = math.inf
    cycles: int = 0
    # Unix time of the last finished cycle in which a collector answered; 0 before the first.
    last_success: float = 0.0
    # The report is out of date because cycles crash or hang, and not because daemons are slow.
    stalled: bool = False
    # What the last cycle crashed with, if it did.
    crash: str | None = None
    # Why the last save failed, if it did.
    store_error: str | None = None
    # What became of the database, if it had to be made anew within the last three intervals.
    store_loss: str | None = None
    # Whether the last reload of the settings was refused.
    reload_failed: bool = False
    # Each enabled check and rule, with its title.
    checks: dict[str, str] = {}
    receivers: tuple[ReceiverStatus, ...] = ()

    @property
    def now(self) -> datetime | None:
        """The present, by the report's clock and its age."""
        return self.report.finished + timedelta(seconds=self.report_age) if self.report else None

    @property
    def out_of_date(self) -> bool:
        """Whether the last cycle is so old that its report cannot be relied on."""
        return self.stalled or (self.report is not None and self.report_age > self.max_age)

    @property
    def verdict(self) -> Verdict:
        return "unknown" if self.report is None or self.out_of_date else self.report.verdict

    @property
    def blind_spots(self) -> list[str]:
        if self.out_of_date:
            cause = f", and the last one crashed with {self.crash}" if self.crash else ""
            return [f"no cycle has finished for {duration(self.report_age)}{cause}"]
        return self.report.blind_spots if self.report else ["no cycle has finished yet"]

    @property
    def incomplete_checks(self) -> list[str]:
        return self.report.incomplete_checks if self.report else []
