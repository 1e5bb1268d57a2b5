"""Says what is wrong with a setting in the terms of TOML, which is all that its writer knows."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any, get_args, get_origin

from reconciler.config.section import Section
from reconciler.config.settings import Settings

Place = tuple[int | str, ...]

_TABLE = "this is a table: write {header} on a line of its own, and its settings below"
# By the type of pydantic's error.
_WORDINGS = {
    "missing": "this setting is required",
    "float_type": "write a number, with no unit or quotes; times are in seconds",
    "int_type": "write a whole number, with no unit or quotes; times are in seconds",
    "greater_than": "it must be more than {gt:,.0f}",
    "greater_than_equal": "it must be {ge:,.0f} or more",
    "less_than_equal": "it must be at most {le:,.0f}",
    "bool_type": "write true or false",
    "bool_parsing": "write true or false",
    "string_type": "write one value, in quotes",
    "path_type": "write one file name, in quotes",
    "string_too_short": "it must not be empty",
    "too_short": "it must not be empty",
    "string_too_long": "it may have at most {max_length:,} characters",
    "too_long": "it may have at most {max_length:,} entries",
    "literal_error": "write {expected}",
    "tuple_type": 'write a list, such as ["one", "two"]',
}


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    close = get_close_matches(word.lower(), list(choices), n=1)
    return f"; did you mean {close[0]}?" if close else ""


def dotted(place: Place) -> str:
    return "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in place).lstrip(".")


def wording(problem: Any) -> str:
    """Words one of pydantic's errors. It never repeats a value, which may be a secret."""
    kind, place = problem["type"], problem["loc"]
    if kind == "extra_forbidden":
        return _unknown(place)
    if kind in ("model_type", "dict_type", "tuple_type") and (header := _header_at(place)):
        return _TABLE.format(header=header)
    if kind in _WORDINGS:
        return _WORDINGS[kind].format_map(problem.get("ctx", {}))
    return str(problem["msg"]).removeprefix("Value error, ")


def _unknown(place: Place) -> str:
    name, tables = str(place[-1]), dict(all_tables())
    beside = tables[_header_at(place[:-1])].model_fields
    # `check` is a setting of [[ignore]], but [check.stale_ad] means [checks.stale_ad].
    if f"{name}s" not in beside:
        for meant in (name, f"{name}s"):
            homes = [header for header, table in tables.items() if meant in table.model_fields]
            if homes:
                inner = _header_at((*homes[0].strip("[]").split("."), meant))
                at = (f"under {h}" if h else "at the top, before any [table]" for h in homes)
                advice = f"write {inner}" if inner else f"put {meant} {' or '.join(at)}"
                return f"no such setting here; {advice}"
    return "no such setting" + did_you_mean(name, beside)


def _header_at(place: Place) -> str:
    """Returns the line that opens the table at this place, or "" for the top or a plain value."""
    names = [part for part in place if isinstance(part, str) and part]
    if names[:1] == ["checks"]:
        names[1:2] = ["NAME"]
    return next((h for h, _ in all_tables() if h.strip("[]") == ".".join(names)), "")


def all_tables(
    section: type[Section] = Settings, header: str = ""
) -> Iterator[tuple[str, type[Section]]]:
    yield header, section
    for name, field in section.model_fields.items():
        path = f"{header.strip('[]')}.{name}".lstrip(".")
        shape = get_origin(field.annotation)
        inner = f"[[{path}]]" if shape is tuple else f"[{path}.NAME]" if shape else f"[{path}]"
        for held in (field.annotation, *get_args(field.annotation)):
            if not get_origin(held) and isinstance(held, type) and issubclass(held, Section):
                yield from all_tables(held, inner)
