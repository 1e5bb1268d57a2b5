"""How the daemon is doing, as the web server shows it."""

from msgspec import Struct

from reconciler.model.alerts import ReceiverStatus
from reconciler.model.report import Report, Verdict


class Status(Struct, frozen=True, kw_only=True):
    # None until the first cycle has finished.
    report: Report | None = None
    # Seconds since then, on the monotonic clock.
    report_age: float = 0.0
    cycles: int = 0
    # Unix time of the last finished cycle in which a collector answered; 0 before the first.
    last_success: float = 0.0
    # No cycle has finished for longer than the slowest legal one.
    stalled: bool = False
    # Why the last save failed, if it did.
    store_error: str | None = None
    # Whether the last reload of the settings was refused.
    reload_failed: bool = False
    # Each enabled check and rule, with its title.
    checks: dict[str, str] = {}
    receivers: tuple[ReceiverStatus, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """The one verdict that every interface shows. An old report vouches for nothing."""
        return "unknown" if self.report is None or self.stalled else self.report.verdict

    @property
    def blind_spots(self) -> list[str]:
        """Why the pool cannot be called clean even when there is no finding."""
        if self.report is None:
            return ["no cycle has finished yet"]
        return ["no cycle has finished lately"] if self.stalled else self.report.blind_spots
