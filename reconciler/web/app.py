"""Routes every address that is served."""

from collections.abc import Callable

from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from reconciler.config import Settings
from reconciler.model.status import Status
from reconciler.web import pages
from reconciler.web.access import Guard
from reconciler.web.api import Api
from reconciler.web.past_pages import PastPages


def application(
    settings: Callable[[], Settings], status: Callable[[], Status], on_loopback: bool
) -> ASGIApp:
    past = PastPages(settings)
    api, html = Api(settings, status), pages.Pages(settings, status, past.latest)
    app = Starlette(
        routes=[
            Route("/metrics", api.metrics),
            Route("/healthz", api.health),
            Route("/api/findings", api.findings),
            Route("/", html.of_pool(past.overview)),
            Route("/findings", html.of_pool(pages.findings)),
            Route("/finding", html.of_pool(past.finding)),
            Route("/machines", html.of_pool(pages.machines)),
            Route("/machine", html.of_pool(past.machine)),
            Route("/history", html.of_pool(past.history)),
            Route("/incident", html.of_pool(past.incident)),
            Route("/sources", html.of_pool(pages.sources)),
            *(Route(path, html.manual_index) for path in ("/checks/", "/manual", "/manual/")),
            Route("/checks/{name}", html.of_manual),
            Route("/manual/{name}", html.of_manual),
            Mount("/static", StaticFiles(packages=[("reconciler.web", "static")])),
        ],
        exception_handlers={404: html.not_found},
    )
    # A redirect would name this server's own address, not that of a proxy in front of it.
    app.router.redirect_slashes = False
    return Guard(app, settings, on_loopback)
