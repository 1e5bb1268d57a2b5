"""Renders the templates, and gives them the few functions that they may call."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from reconciler.checks import CHECKS, TITLES
from reconciler.model import period_wording, ranking
from reconciler.model.finding import timestamp
from reconciler.model.silence import silence_command
from reconciler.model.text import counted, duration, printable
from reconciler.web import tiles, wording

# Each page carries this icon, since it is needed when the server can no longer send it.
_UNKNOWN_ICON = Path(__file__).with_name("static") / "unknown.svg"


def _as_text(value: object) -> object:
    """Spells out characters that would reorder or hide text, which HTML escaping leaves alone."""
    return printable(value) if type(value) is str else value


def _link(address: str, /, *given: dict[str, Any], **more: Any) -> str:
    """Returns a link with a query. It is relative, so it holds under any path of a proxy."""
    query = {**each for each in (*given, more)}
    return f"{address}?{urlencode({n: v for n, v in query.items() if v})}".removesuffix("?")


def _clock(moment: datetime) -> str:
    return timestamp(moment).replace("T", " ").replace("Z", " UTC")


def _keys(mappings: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(*mapping for mapping in mappings))


_templates = Environment(
    loader=PackageLoader("reconciler.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    link=_link,
    fact=wording.fact,
    silence_command=silence_command,
    words=period_wording,
    CHECKS=CHECKS,
    TITLES=TITLES,
    LEVELS=ranking.LEVELS,
    STATES=tiles.STATES,
    NO_ANSWER_ICON=f"data:image/svg+xml,{quote(_UNKNOWN_ICON.read_bytes())}",
)
_templates.filters.update(
    clock=_clock,
    counted=counted,
    duration=duration,
    keys=_keys,
    level=ranking.level,
    number="{:,}".format,
    with_code=wording.with_code,
)


def render(template: str, **context: Any) -> str:
    return _templates.get_template(f"{template}.html").render(context)
