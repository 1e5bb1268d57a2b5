"""Serves what programs read: /metrics, /healthz and /api/findings."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from msgspec import structs
from msgspec.json import encode
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse

from reconciler.config import Settings
from reconciler.model.report import Report
from reconciler.model.status import Status
from reconciler.web.metrics import exposition

# Other requests get their turn between the pieces.
FINDINGS_PER_PIECE = 500


@dataclass
class Api:
    # The endpoints are async, so that they never queue for a thread behind a page.
    _settings: Callable[[], Settings]
    _status: Callable[[], Status]

    async def metrics(self, _: Request) -> Response:
        text = exposition(self._status(), self._settings())
        return Response(text, media_type="text/plain; version=0.0.4")

    async def health(self, _: Request) -> Response:
        status = self._status()
        state, code = _health(status)
        verdict = (
            f"verdict={status.verdict} age_seconds={status.report_age:.0f} "
            f"blind_spots={len(status.blind_spots)} "
            f"incomplete_checks={len(status.incomplete_checks)}"
        )
        return PlainTextResponse(f"{state}\n{verdict}\n", code)

    async def findings(self, _: Request) -> Response:
        status = self._status()
        if report := status.report:
            return StreamingResponse(_pieces(report, status), media_type="application/json")
        # An empty list would say that the pool was read and found clean.
        unknown = _verdict(status) | {"error": "The first cycle has not finished."}
        return JSONResponse(unknown, 503, {"Retry-After": "5"})


def _health(status: Status) -> tuple[str, int]:
    """Returns a line and a status code. The code is about the reconciler, never about the pool.

    The line is served beyond loopback, so it quotes no error.
    """
    if status.out_of_date:
        cause = "cycles have stalled" if status.stalled else "the cycle is overdue"
        return f"unknown: {cause}", 503
    if status.store_error:
        return "the database cannot be written", 503
    if status.verdict == "unknown":
        cause = "the pool was not read in full" if status.report else status.blind_spots[0]
        return f"unknown: {cause}", 200
    return "ok", 200


def _verdict(status: Status) -> dict[str, object]:
    return {
        "verdict": status.verdict,
        "blind_spots": status.blind_spots,
        "age_seconds": round(status.report_age, 1),
    }


async def _pieces(report: Report, status: Status) -> AsyncIterator[bytes]:
    """Yields `report.as_json()`, which is too large to build at once, with the present verdict."""
    rest = structs.replace(report, findings=()).as_json() | _verdict(status)
    del rest["findings"]
    now = status.now
    yield encode(rest)[:-1] + b',"findings":['
    for start in range(0, len(report.findings), FINDINGS_PER_PIECE):
        piece = report.findings[start : start + FINDINGS_PER_PIECE]
        yield (b"," if start else b"") + encode([finding.as_json(now) for finding in piece])[1:-1]
        await asyncio.sleep(0)
    yield b"]}"
