"""Chooses what the pages of the past show. They alone read the database."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from datetime import UTC
from typing import Any

from starlette.requests import Request

from reconciler.config import Settings
from reconciler.model.errors import UserError
from reconciler.model.finding import id_of
from reconciler.model.incident import Costed
from reconciler.model.period import Period, by_machine
from reconciler.model.report import Report
from reconciler.model.silence import About, covering
from reconciler.store.past import Past, reading
from reconciler.web import browsing, charts, pages, tiles
from reconciler.web.browsing import Filter, page_of
from reconciler.web.latest import once_per_report
from reconciler.web.pages import Content

RANGES = {1: "24 hours", 7: "7 days", 30: "30 days", 90: "90 days"}
INCIDENTS_PER_PAGE = 25
FINDINGS_PER_PAGE = 50
_LATEST = 3
_ANSWERS_KEPT = 8


@once_per_report
def _answers(_: Report) -> dict[Hashable, Any]:
    return {}


class PastPages:
    def __init__(self, settings: Callable[[], Settings]) -> None:
        self._settings = settings

    def overview(self, report: Report, request: Request) -> Content:
        template, values = pages.overview(report, request)
        return template, values | {"latest": self.latest(report)}

    def latest(self, report: Report, check: str | None = None) -> list[Costed]:
        """Returns the incidents that ended last, or none if the database cannot be read."""
        with suppress(UserError):
            return self._ask(report, Past.last_ended, _LATEST, check)
        return []

    def history(self, report: Report, request: Request) -> Content:
        try:
            return "history", self._period(report, request, None)
        except UserError as error:
            return "history", {"unreadable": str(error)}

    def machine(self, report: Report, request: Request) -> Content:
        name = request.query_params.get("name", "").strip().lower()
        tile = next((each for each in tiles.tiles(report) if each.name == name), None)
        if not (tile or (name and self._ask(report, Past.knows_machine, name))):
            return _missing("machine", "It is not listed, and has had no incident.")
        causes = Filter(machine=name).causes(report)
        values = {"name": name, "tile": tile, "causes": causes}
        try:
            return "machine", values | self._period(report, request, name, default=30)
        except UserError as error:
            return "machine", values | {"unreadable": str(error)}

    def incident(self, report: Report, request: Request) -> Content:
        number = request.query_params.get("id", "")
        is_number = number.isdecimal() and len(number) < 19
        if not (found := is_number and self._ask(report, Past.incident, int(number))):
            return _missing("incident", "One is kept for retention_days after it ends.")
        costed, losses = found
        rows = self._ask(report, Past.rows_of, costed.incident.id)
        page = page_of(rows, request.query_params, FINDINGS_PER_PAGE)
        return "incident", {
            "costed": costed,
            "chart": charts.of_incident(costed, losses, UTC),
            "costs": by_machine(losses),
            "page": page,
            "recorded": self._ask(report, Past.findings, tuple(page.items)),
            "zone": UTC,
        }

    def finding(self, report: Report, request: Request) -> Content:
        """Shows an open finding, or else what is recorded of it."""
        query = request.query_params
        key = query.get("check", ""), query.get("key", "")
        found = browsing.by_key(report).get(key)
        times: dict[int, list[int]] = {}
        with suppress(UserError):
            times = self._ask(report, Past.times_of, id_of(*key))
        asked = query.get("row", "")
        row = next((each for each in times if str(each) == asked), next(iter(times), None))
        incidents = times[row] if row else []
        recorded = self._ask(report, Past.findings, (row,)) if row else []
        if found and not (recorded and recorded[0].resolved and str(row) == asked):
            silence = covering(report.silences, About.finding(found))
            values: dict[str, Any] = {"finding": found, "closed": None, "silence": silence}
            return "finding", values | {"incidents": incidents}
        if not recorded:
            return "closed", {"check": key[0], "key": key[1], "status_code": 404}
        values = {"finding": recorded[0].finding, "incidents": incidents, "closed": recorded[0]}
        return "finding", values | {"is_open_again": found is not None}

    def _period(
        self, report: Report, request: Request, machine: str | None, default: int = 7
    ) -> dict[str, Any]:
        asked = request.query_params.get("days")
        days = next((each for each in RANGES if str(each) == asked), default)
        until = int(report.finished.timestamp())
        period: Period = self._ask(report, Past.period, until - days * 86_400, until, machine)
        return {
            "period": period,
            "chart": charts.of_period(period, UTC),
            "days": days,
            "ranges": RANGES,
            "page": page_of(period.incidents, request.query_params, INCIDENTS_PER_PAGE),
            "zone": UTC,
        }

    def _ask[T, *A](self, report: Report, question: Callable[[Past, *A], T], *arguments: *A) -> T:
        """Asks the database once for each Report, since an open page asks again every 10 s."""
        answers, key = _answers(report), (question, *arguments)
        if key not in answers:
            if len(answers) >= _ANSWERS_KEPT:
                del answers[next(iter(answers))]
            with reading(self._settings().database, inside_run=True) as past:
                answers[key] = question(past, *arguments)
        answer: T = answers[key]
        return answer


def _missing(noun: str, advice: str) -> Content:
    return "refusal", {"heading": f"There is no such {noun}", "advice": advice, "status_code": 404}
