"""Chooses what each address of the status page shows."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from reconciler.config import Settings
from reconciler.model import ranking
from reconciler.model.errors import UserError
from reconciler.model.incident import Costed
from reconciler.model.report import Report, SourceStatus
from reconciler.model.source import State
from reconciler.model.status import Status
from reconciler.web import browsing, manual, ranked, rendering, tiles, wording
from reconciler.web.browsing import Filter, page_of

CAUSES_PER_PAGE = 20
ROWS_PER_PAGE = 100
MAX_QUERY_BYTES = 4000

# A page is a function from a Report and a request to its template's name and values.
Content = tuple[str, dict[str, Any]]


def overview(report: Report, _: Request) -> Content:
    return "overview", {
        "causes": [cause for cause in ranked.causes(report) if cause.harm.findings],
        "harm": ranked.total_harm(report),
        "by_check": ranked.harm_by_check(report),
        "tiles": tiles.labelled(report),
        "states": tiles.states(report),
        "sources": _worst_sources_first(report),
    }


def findings(report: Report, request: Request) -> Content:
    chosen = Filter.from_query(request.query_params)
    causes = chosen.causes(report)
    # One cause is listed in full; several are shown by their first few findings.
    rows: Sequence[Any] = causes[0].findings if len(causes) == 1 else causes
    size = ROWS_PER_PAGE if len(causes) == 1 else CAUSES_PER_PAGE
    page = page_of(rows, request.query_params, size)
    harm = ranking.total(cause.harm for cause in causes)
    return "findings", {"filter": chosen, "causes": causes, "harm": harm, "page": page}


def machines(report: Report, request: Request) -> Content:
    chosen = Filter(q=request.query_params.get("q", ""))
    found = browsing.machines_matching(chosen.q, report)
    page = page_of(found, request.query_params, ROWS_PER_PAGE)
    states = tiles.states(report)
    return "machines", {"filter": chosen, "total": len(found), "page": page, "states": states}


def sources(report: Report, request: Request) -> Content:
    ordered = _worst_sources_first(report)
    page = page_of(ordered, request.query_params, ROWS_PER_PAGE)
    by_check = ranked.harm_by_check(report)
    checks = [(run, by_check.get(run.name, ranking.Harm())) for run in report.checks]
    checks.sort(key=lambda each: (not each[0].error, each[1].rank, not each[0].unjudged))
    return "sources", {"page": page, "checks": checks}


def _worst_sources_first(report: Report) -> list[SourceStatus]:
    """Returns the sources with startds last, so that a dark rack cannot hide the others."""
    return sorted(
        report.sources,
        key=lambda s: (s.kind == "startd", s.state is not State.FAILED, s.state is State.OK),
    )


class Pages:
    def __init__(
        self,
        settings: Callable[[], Settings],
        status: Callable[[], Status],
        last_incidents: Callable[[Report, str], list[Costed]],
    ) -> None:
        self._last_incidents = last_incidents
        self._settings = settings
        self._status = status
        # Threads that render share the GIL with the cycle and with /metrics: let one at a time.
        self._rendering = Lock()

    def of_pool(
        self, content: Callable[[Report, Request], Content]
    ) -> Callable[[Request], Response]:
        def respond(request: Request) -> Response:
            if len(request.scope["query_string"]) > MAX_QUERY_BYTES:
                advice = f"It has more than {MAX_QUERY_BYTES:,} bytes. Shorten it."
                return self._refusal(request, 414, "The search is too long", advice)
            with self._rendering:
                status = self._status()
                try:
                    template, values = (
                        content(status.report, request) if status.report else ("waiting", {})
                    )
                except UserError as error:
                    return self._refusal(request, 503, "The history cannot be read", str(error))
                return self._page(request, template, status, **values)

        return respond

    def of_manual(self, request: Request) -> Response:
        address, name = request.scope["path"].removeprefix("/"), request.path_params["name"]
        text, rule = manual.page_at(address), None
        if not text and address.startswith("checks/"):
            rule = next((rule for rule in self._settings().rules if rule.name == name), None)
        if not (text or rule):
            raise HTTPException(404)
        status, latest = self._status(), []
        # Alerts link here, and may be read long after their findings have closed.
        if request.state.details and status.report and name in status.checks:
            with self._rendering:
                latest = self._last_incidents(status.report, name)
        return self._page(request, "manual", status, name=name, text=text, rule=rule, latest=latest)

    def manual_index(self, request: Request) -> Response:
        text = manual.rendered(manual.INDEX, _root(request))
        return self._page(request, "manual", self._status(), name="Manual", text=text, rule=None)

    def not_found(self, request: Request, _: Exception) -> Response:
        return self._refusal(request, 404, "There is no such page", "Check the address.")

    def _refusal(self, request: Request, code: int, heading: str, advice: str) -> Response:
        return self._page(request, "refusal", self._status(), code, heading=heading, advice=advice)

    def _page(
        self, request: Request, template: str, status: Status, status_code: int = 200, **values: Any
    ) -> Response:
        # The verdict is worked out once, since that goes through every finding.
        verdict = status.verdict
        html = rendering.render(
            template,
            here=template,
            root=_root(request),
            details=request.state.details,
            settings=self._settings(),
            status=status,
            report=status.report,
            verdict=verdict,
            headline=wording.headline(verdict, status),
            unjudged=wording.unjudged(status),
            notices=ranked.total_harm(status.report).notice if status.report else 0,
            **values,
        )
        return HTMLResponse(html, status_code)


def _root(request: Request) -> str:
    """Returns the way up to the overview. A browser does not count an escaped slash."""
    path: bytes = request.scope["raw_path"]
    return "../" * (path.count(b"/") - 1)
