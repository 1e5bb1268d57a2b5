"""Splits an expression into the clauses that must all be true for it to be true."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec import Struct

from reconciler.matchmaking.certainty import inputs
from reconciler.matchmaking.expressions import OPAQUE
from reconciler.model.idle import Attributes

MAX_LENGTH = 1 << 16
MAX_NESTING = 200
MAX_CLAUSES = 1000

_TOKEN = re.compile(rf"{OPAQUE}|=\?=|&&|\|\||[?()\[\]{{}}]", re.DOTALL)
_OWN_ATTRIBUTE = re.compile(r"(?:my\.)?([a-z_]\w*)", re.IGNORECASE | re.ASCII)


class TooComplex(ValueError):
    """An expression is past a limit, or its brackets do not pair."""


class _Level(Struct):
    start: int
    end: int = 0
    ands: list[int] = []
    # It holds `||` or `?`, which bind more loosely than `&&`.
    whole: bool = False


@lru_cache(maxsize=1 << 10)
def split(text: str) -> tuple[str, ...]:
    """Returns the clauses in order, without the brackets around them. Raises TooComplex."""
    if len(text) > MAX_LENGTH:
        raise TooComplex(f"it is longer than {MAX_LENGTH:,} characters")
    levels = _levels(text)
    return _limited(tuple(_clauses(text, levels[0], levels)))


def clauses_of(attribute: str, ad: Attributes) -> tuple[str, ...]:
    """Returns an attribute's clauses, and splits any attribute that one names, such as START."""
    found: dict[str, None] = {}
    opened = {attribute}
    pending = list(reversed(split(ad[attribute])))
    while pending:
        clause = pending.pop()
        name = named_attribute(clause)
        # A constant says less than its name does.
        if name in ad and name not in opened and inputs(ad[name]):
            opened.add(name)
            pending += reversed(split(ad[name]))
        else:
            found[clause] = None
    return _limited(tuple(found))


def named_attribute(clause: str) -> str:
    """Returns the attribute of its own ad that a clause consists of, in lower case, or ""."""
    named = _OWN_ATTRIBUTE.fullmatch(clause)
    return named[1].lower() if named else ""


def join(clauses: Iterable[str]) -> str:
    return " && ".join(f"({clause})" for clause in clauses) or "true"


def _limited(clauses: tuple[str, ...]) -> tuple[str, ...]:
    if len(clauses) > MAX_CLAUSES:
        raise TooComplex(f"it has more than {MAX_CLAUSES:,} clauses")
    return clauses


def _levels(text: str) -> dict[int, _Level]:
    levels = {0: _Level(0, len(text))}
    inside = [levels[0]]
    for token in _TOKEN.finditer(text):
        match token[0]:
            case "(" | "[" | "{":
                inside.append(levels.setdefault(token.end(), _Level(token.end())))
                if len(inside) > MAX_NESTING + 1:
                    raise TooComplex(f"its brackets nest more than {MAX_NESTING} deep")
            case ")" | "]" | "}":
                inside.pop().end = token.start()
                if not inside:
                    break
            case "&&":
                inside[-1].ands.append(token.start())
            case "||" | "?":
                inside[-1].whole = True
    if len(inside) != 1:
        raise TooComplex("its brackets do not pair")
    return levels


def _clauses(text: str, level: _Level, levels: dict[int, _Level]) -> Iterator[str]:
    cuts = [] if level.whole else level.ands
    starts = [level.start, *(cut + len("&&") for cut in cuts)]
    for start, end in zip(starts, [*cuts, level.end], strict=True):
        clause = text[start:end].strip()
        if clause.startswith("("):
            first = text.index("(", start)
            if (inner := levels[first + 1]).end == first + len(clause) - 1:
                yield from _clauses(text, inner, levels)
                continue
        yield clause
