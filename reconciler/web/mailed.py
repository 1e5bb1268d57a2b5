"""Makes the page of `report --html`, which holds all that it needs."""

from pathlib import Path

from markupsafe import Markup

from reconciler.model.period import Period
from reconciler.web import charts, rendering

_STYLE = Path(__file__).with_name("static") / "style.css"
_INCIDENTS_SHOWN = 50


def page(period: Period, pool: str) -> str:
    return rendering.render(
        "mailed",
        period=period,
        pool=pool,
        chart=charts.of_period(period, None),
        shown=period.incidents[:_INCIDENTS_SHOWN],
        style=Markup(_STYLE.read_text(encoding="utf-8")),
        zone=None,
    )
