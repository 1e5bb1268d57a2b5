"""Ads held as text, and queries on them answered as a daemon would.

A ClassAd for each of 100,000 whole slot ads would take gigabytes. A Record shares its names and
most of its values with the others, and only what a query asks for is ever parsed.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from classad2 import ClassAd, ClassAdException, ExprTree

from reconciler.matchmaking.expressions import at_time, attributes_read
from reconciler.matchmaking.untrusted import evaluate, harmless_part
from reconciler.model.ads import is_secret
from reconciler.sources.queries import projections
from reconciler.sources.queries.decoding import value_of
from reconciler.sources.saved.values import ERROR, quoted_name

# The library walks an expression by recursion, and a longer one can overflow its stack.
MAX_EXPRESSION = 1 << 17

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
_LITERAL = re.compile(rf'{_NUMBER.pattern}|"[^"\\\0]*+"|true|false')
_LITERALS_ONLY = re.compile(rf"\[(?:'\w++'=(?:{_LITERAL.pattern});?)*+\]")
# These are only ever evaluated. Others, such as Requirements, are shown as they were written.
_EVALUATED = {name.lower() for name in projections.JOB_IN_DETAIL + projections.SLOT_IN_DETAIL}


class Expression(NamedTuple):
    """Text that the library is known to parse, and the attributes that it names."""

    text: str
    reads: tuple[str, ...] = ()


class Record(NamedTuple):
    # Each attribute's place in `values`, by its name in lower case. No secret is among them.
    places: dict[str, int]
    values: Sequence[str]
    # Turns one of the values into the text of an expression.
    syntax: Callable[[str], str]

    @classmethod
    def of(
        cls, names: tuple[str, ...], values: Sequence[str], syntax: Callable[[str], str] = str
    ) -> Record:
        return cls(_places(names), values, syntax)

    def has(self, *names: str) -> bool:
        return all(name.lower() in self.places for name in names)

    def text(self, name: str) -> str:
        """Returns the attribute's value if it is a string, or else ""."""
        text = self._written(name)
        if not (text.startswith('"') and len(text) < MAX_EXPRESSION):
            return ""
        if _LITERAL.fullmatch(text):
            return text[1:-1]
        value = value_of(ClassAd(f"[a={_expression(text, str).text}]"), "a")
        return value if isinstance(value, str) else ""

    def number(self, name: str) -> int | None:
        text = self._written(name).removesuffix(".0")
        return int(text) if _NUMBER.fullmatch(text) else None

    def is_true(self, name: str) -> bool:
        return self._written(name).lower() == "true"

    def replaced(self, name: str, text: str) -> Record:
        """Returns a copy in which the attribute is this expression."""
        kept = {n: self.syntax(self.values[place]) for n, place in self.places.items()}
        kept[name.lower()] = text
        return Record.of(tuple(kept), tuple(kept.values()))

    def _written(self, name: str) -> str:
        place = self.places.get(name.lower())
        return "" if place is None else _converted(self.values[place], self.syntax)


def select(
    records: Iterable[Record], attributes: Iterable[str], constraint: str, now: int
) -> Iterator[ClassAd]:
    """Answers as `PoolClient.ask` does. `now` is the daemon's clock when the ads were saved."""
    if constraint != "true":
        records = filter(_test_of(constraint, now), records)
    wanted = _Projection(attributes, now)
    return (ClassAd(wanted.of(record)) for record in records)


def _test_of(constraint: str, now: int) -> Callable[[Record], bool]:
    test = ExprTree(f"ifThenElse({at_time(constraint, now)}\n, true, false)")
    names = attributes_read(constraint)
    projection = _Projection(names, now)

    @lru_cache(maxsize=1 << 12)
    def holds_of(text: str) -> bool:
        ad = ClassAd(text)
        if not _LITERALS_ONLY.fullmatch(text):
            ad = harmless_part(ad, names, lambda expression: at_time(expression, now))
        try:
            return evaluate(test, ad) is True
        except ClassAdException:
            return False

    return lambda record: holds_of(projection.of(record))


def parses(value: str, syntax: Callable[[str], str]) -> bool:
    return _expression(value, syntax).text != ERROR or value.lower() == ERROR


class _Projection:
    def __init__(self, attributes: Iterable[str], now: int) -> None:
        self._labels = {name.lower(): quoted_name(name) for name in attributes}
        self._now = now

    def of(self, record: Record) -> str:
        places, values, syntax = record
        labels, parts = self._labels, []
        pending = [name for name in labels if name in places]
        for name in pending:
            text, reads = _expression(values[places[name]], syntax)
            for other in reads:
                if (key := other.lower()) in places and key not in labels:
                    labels = dict(labels) if labels is self._labels else labels
                    labels[key] = quoted_name(other)
                    pending.append(key)
            if text[0] != '"' and not text.isdigit() and name in _EVALUATED:
                text = at_time(text, self._now)
            parts.append(f"{labels[name]}={text}")
        return f"[{';'.join(parts)}]"


@lru_cache(maxsize=1 << 12)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    return {name.lower(): place for place, name in enumerate(names) if not is_secret(name)}


@lru_cache(maxsize=1 << 12)
def _converted(value: str, syntax: Callable[[str], str]) -> str:
    return syntax(value)


@lru_cache(maxsize=1 << 16)
def _expression(value: str, syntax: Callable[[str], str]) -> Expression:
    text = syntax(value)
    if _LITERAL.fullmatch(text):
        return Expression(text)
    if len(text) > MAX_EXPRESSION or "\0" in text:
        return Expression(ERROR)
    try:
        # Written out again by the library, it cannot end the ad that it is put in.
        text = repr(ExprTree(text))
        ClassAd(f"[a={text}]")
    except ClassAdException, UnicodeError:
        return Expression(ERROR)
    return Expression(text, attributes_read(text))
