"""Reads a moment in the past or a length of time, as people type them. The zone may be left out."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta

from reconciler.model.errors import UserError

_DAY = 86_400
_UNITS = {
    spelling: seconds
    for spellings, seconds in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": _DAY,
        "w wk wks week weeks": 7 * _DAY,
        "mo month months": 30 * _DAY,
        "y yr yrs year years": 365 * _DAY,
    }.items()
    for spelling in spellings.split()
}
_AMOUNT = r"(\d+(?:\.\d+)?) ?([a-z]+)"
_AMOUNTS = rf"(?:{_AMOUNT},? ?)+"
_DAYS_BACK = {"today": 0, "yesterday": 1}
_MAX_LENGTH = 100
_EXAMPLES = (
    "Write it like 90m, 2h, '3 days ago', yesterday, 14:30, 2027-01-31 or '2027-01-31 14:30'."
)


def parse(text: str, now: datetime, option: str = "--since") -> datetime:
    """Returns the moment that the text names. Raises UserError if it is unclear."""
    if len(text) > _MAX_LENGTH:
        raise UserError(f"{option}: that is too long to be a time. {_EXAMPLES}")
    typed = " ".join(text.split())
    if re.search(r"\d ?M\b", typed):
        raise UserError(f"{option} {typed}: M could be minutes or months. Write min or mo.")
    try:
        return _moment(typed.lower(), now.astimezone()).astimezone(UTC)
    except KeyError, ValueError, OverflowError:
        problem = "cannot read that as a time"
    if re.fullmatch(r"\d{1,7}", typed):
        problem = "the number needs a unit"
    elif re.match(r"\d\d?[/.]\d\d?([/.]\d+)?( |$)", typed):
        problem = "the day and month could be either way round"
    raise UserError(f"{option} {typed}: {problem}. {_EXAMPLES}")


def length(text: str) -> float:
    """Returns the seconds in a text such as "1h 30m", up to a year. Raises UserError."""
    typed = " ".join(text[: _MAX_LENGTH + 1].split())
    if re.search(r"\d ?M\b", typed):
        raise UserError(f"--for {typed}: M could be minutes or months. Write min or mo.")
    with suppress(KeyError):
        is_length = len(text) <= _MAX_LENGTH and re.fullmatch(_AMOUNTS, typed.lower())
        if is_length and 1 <= (seconds := _seconds(typed.lower())) <= _UNITS["year"]:
            return seconds
    raise UserError(f"--for {typed}: write a time from 1s to 1y, such as 30m, 2h or 3d.")


def _seconds(amounts: str) -> float:
    return sum(float(n) * _UNITS[unit] for n, unit in re.findall(_AMOUNT, amounts))


def _moment(text: str, now: datetime) -> datetime:
    if text == "now":
        return now
    if re.fullmatch(r"@?\d{10}(\.\d+)?", text):
        return datetime.fromtimestamp(float(text.lstrip("@")), UTC)
    amounts = re.sub(r"^(?:-|now ?- ?)| ago$", "", re.sub(r"^(?:an?|last) (?=\D)", "1", text))
    if re.fullmatch(_AMOUNTS, amounts) and not re.match(r"\d{8}t", text):
        return now - timedelta(seconds=_seconds(amounts))
    text = re.sub(r"\b(?<!:)(?=\d:\d\d)", "0", re.sub(r" ?(?:utc|gmt)$", "z", text)).upper()
    # As `history` and `date` print it.
    text = text.removesuffix(f" {now:%Z}")
    day, _, clock = text.lower().partition(" ")
    if day in _DAYS_BACK:
        date = now.date() - timedelta(days=_DAYS_BACK[day])
        return datetime.combine(date, time.fromisoformat(clock.upper() or "00:00"))
    if re.match(r"\d\d:\d\d", text):
        today = datetime.combine(now.date(), time.fromisoformat(text))
        return today if today.astimezone() <= now else today - timedelta(days=1)
    return datetime.fromisoformat(re.sub(r" (?=[+-]\d)", "", text).replace("/", "-"))
