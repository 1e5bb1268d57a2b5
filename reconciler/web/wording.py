"""Puts the verdict, what went unjudged, names and evidence into words. Pure."""

import re
from typing import Any

from markupsafe import Markup

from reconciler.model.report import Verdict
from reconciler.model.status import Status
from reconciler.model.text import counted, duration, printable
from reconciler.web.ranked import total_harm

# A backtick inside a word belongs to a user's text, and stays.
_QUOTED = re.compile(r"(?<![^\s(])`(.+?)`(?![^\s,.;:)])")
_NAME_OF_SECONDS = re.compile(r"(^|_)seconds(_|$)|_for$")
_CHECKS_NAMED = 2


def headline(verdict: Verdict, status: Status) -> str:
    if status.report is None:
        return "Cannot tell" if status.stalled else "Reading the pool"
    if verdict == "unknown":
        return "Out of date" if status.out_of_date else "Cannot tell"
    if verdict == "clean":
        return "The pool's daemons agree"
    harm = total_harm(status.report)
    counts = (harm.critical, "critical finding"), (harm.warning, "warning")
    return " and ".join(counted(count, noun) for count, noun in counts if count)


def unjudged(status: Status) -> list[str]:
    checks_by_reason = status.report.unjudged_by_reason if status.report else {}
    return status.blind_spots + [
        f"{reason} ({', '.join(names) if len(names) <= _CHECKS_NAMED else f'{len(names)} checks'})"
        for reason, names in checks_by_reason.items()
    ]


def short_name(name: str) -> str:
    """Returns the name without its domain. An IP address has none, and stays whole."""
    short = name.partition(".")[0]
    return name if short.isdecimal() else short


def with_code(sentence: str) -> Markup:
    """Returns the sentence as HTML, in which only what backticks quote is marked up, as code."""
    parts = _QUOTED.split(printable(sentence))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part
        for index, part in enumerate(parts)
    )


def fact(name: str, value: Any) -> tuple[str, Any]:
    """Returns an entry of the evidence as people read it: `idle_for` 2447 is "41 min"."""
    if type(value) in (int, float) and _NAME_OF_SECONDS.search(name):
        name = "_".join(word for word in name.split("_") if word != "seconds") or "for"
        value = f"{'-' if value < 0 else ''}{duration(value)}"
    return name.replace("_", " "), value
