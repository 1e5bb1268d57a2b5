"""Tells from its text whether waiting can only make a clause false, as in `time() < Deadline`."""

import re
from collections.abc import Callable, Iterable

from reconciler.matchmaking.certainty import TIME
from reconciler.matchmaking.expressions import OPAQUE

# How a number can move as time passes.
Trend = frozenset[int]
_STEADY, _RISES, _FALLS = Trend(), Trend({1}), Trend({-1})
# The same for a truth value. A number that falls can still turn true, by leaving zero.
_TURNS_TRUE, _TURNS_FALSE = Trend({2}), Trend({-2})
_EITHER = _RISES | _FALLS | _TURNS_TRUE | _TURNS_FALSE

_MAX_DEPTH = 30
_TOKEN = re.compile(
    rf"{OPAQUE}|\d+\.?\d*(?:e[-+]?\d+)?|[\w.]+|=[?!]=|>>>|[<>=!]=|<<|>>|&&|\|\||\?:|\S",
    re.DOTALL | re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+\.?\d*(?:e[-+]?\d+)?")
_ATTRIBUTE = re.compile(r"(?:my\.|target\.)?([a-z_]\w*)")
# Binary operators, from those that bind most loosely.
_LEVELS = (
    {"||"},
    {"&&"},
    {"|", "^", "&", "==", "!=", "=?=", "=!=", "is", "isnt"},
    {"<", "<=", ">", ">="},
    {"<<", ">>", ">>>"},
    {"+", "-"},
    {"*", "/", "%"},
)
_OPERATORS = {"!", "~", "?", ":", "?:"}.union(*_LEVELS)
_KEEP_ORDER = {"int", "real", "floor", "ceiling", "round"}

# A token, or the tokens between a pair of brackets, with the opening bracket first.
_Term = str | list["_Term"]


class Trends:
    def __init__(
        self, texts_of: Callable[[str], Iterable[str]], inputs_of: Callable[[str], frozenset[str]]
    ) -> None:
        # `texts_of` gives an attribute's text in every ad, and `inputs_of` all that a text reads.
        self._texts_of, self._inputs_of = texts_of, inputs_of
        self._of_attribute: dict[str, Trend] = {}

    def only_worsens(self, clause: str) -> bool:
        """Returns whether a clause that is false now stays false, if only the time changes."""
        return self._of_text(clause, 0) <= _TURNS_FALSE

    def _of_text(self, text: str, depth: int) -> Trend:
        return self._of(_terms(text.lower()), depth) if TIME in self._inputs_of(text) else _STEADY

    def _of(self, terms: list[_Term], depth: int) -> Trend:
        if depth > _MAX_DEPTH:
            return _EITHER
        if TIME not in self._inputs_of(_text(terms)):
            return _STEADY
        depth += 1
        if "?:" in terms:
            return _EITHER
        if "?" in terms:
            asks, answers = terms.index("?"), _matching_colon(terms)
            return self._choice(
                [terms[:asks], terms[asks + 1 : answers], terms[answers + 1 :]], depth
            )
        for level in _LEVELS:
            if cuts := [n for n in range(1, len(terms)) if _is_binary(terms, n, level)]:
                return self._binary(
                    terms[: cuts[-1]], terms[cuts[-1]], terms[cuts[-1] + 1 :], depth
                )
        return self._single(terms, depth)

    def _binary(self, left: list[_Term], operator: _Term, right: list[_Term], depth: int) -> Trend:
        first, second = self._of(left, depth), self._of(right, depth)
        takes = _TURNS_TRUE | _TURNS_FALSE if operator in ("||", "&&") else _RISES | _FALLS
        if not first | second <= takes:
            return _EITHER
        match operator:
            case "+" | "||" | "&&":
                return first | second
            case "-":
                return first | _reversed(second)
            case ">" | ">=":
                return _as_truth(first | _reversed(second))
            case "<" | "<=":
                return _as_truth(_reversed(first) | second)
            case "*" | "/" if _NUMBER.fullmatch(_text(right)):
                return first
            case "*" if _NUMBER.fullmatch(_text(left)):
                return second
        return _EITHER

    def _single(self, terms: list[_Term], depth: int) -> Trend:
        match terms:
            case ["time", ["("]] | ["currenttime" | "my.currenttime" | "target.currenttime"]:
                return _RISES
            case ["-" | "!" as sign, *operand]:
                trend = self._of(operand, depth)
                is_number = trend <= _RISES | _FALLS
                return _reversed(trend) if is_number == (sign == "-") else _EITHER
            case [["(", *inner]]:
                return self._of(inner, depth)
            case [str(function), ["(", *inner]] if function in _KEEP_ORDER:
                return self._of(inner, depth)
            case ["ifthenelse", ["(", *inner]] if inner.count(",") == 2:
                first = inner.index(",")
                second = inner.index(",", first + 1)
                parts = [inner[:first], inner[first + 1 : second], inner[second + 1 :]]
                return self._choice(parts, depth)
            case [str(word)] if named := _ATTRIBUTE.fullmatch(word):
                return self._attribute(named[1], depth)
        return _EITHER

    def _choice(self, parts: list[list[_Term]], depth: int) -> Trend:
        condition, yes, no = (self._of(part, depth) for part in parts)
        return _EITHER if condition else yes | no

    def _attribute(self, name: str, depth: int) -> Trend:
        if name not in self._of_attribute:
            # Until it is known, so that a circle of references has no trend.
            self._of_attribute[name] = _EITHER
            texts = self._texts_of(name)
            self._of_attribute[name] = Trend(*self._of_text(text, depth) for text in texts)
        return self._of_attribute[name]


def _terms(text: str) -> list[_Term]:
    levels: list[list[_Term]] = [[]]
    for token in _TOKEN.findall(text):
        if token in ("(", "[", "{"):
            levels.append([token])
        elif token in (")", "]", "}") and len(levels) > 1:
            inner = levels.pop()
            levels[-1].append(inner)
        else:
            levels[-1].append(token)
    return levels[0]


def _text(terms: list[_Term]) -> str:
    closing = {"(": ")", "[": "]", "{": "}"}
    return " ".join(t if isinstance(t, str) else _text(t) + closing[str(t[0])] for t in terms)


def _is_binary(terms: list[_Term], place: int, level: set[str]) -> bool:
    term, before = terms[place], terms[place - 1]
    follows_operand = isinstance(before, list) or before not in _OPERATORS
    return isinstance(term, str) and term in level and follows_operand


def _matching_colon(terms: list[_Term]) -> int:
    waiting = 0
    for place, term in enumerate(terms):
        waiting += (term == "?") - (term == ":")
        if term == ":" and not waiting:
            return place
    return len(terms)


def _as_truth(difference: Trend) -> Trend:
    return Trend(2 * direction for direction in difference)


def _reversed(trend: Trend) -> Trend:
    return Trend(-direction for direction in trend)
