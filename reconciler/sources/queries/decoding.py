"""Turns ClassAds into the model's values, keeping only the attributes that those declare."""

import math
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, get_args

import msgspec
from classad2 import ClassAd, ExprTree

from reconciler.matchmaking.untrusted import evaluate, harmless_part
from reconciler.model.ads import Ad

MAX_TEXT = 2000
# A parallel job lists every one of its slots in a single attribute.
_LONG_ATTRIBUTES = {"RemoteHosts", "PublicClaimIds"}
# These have a value only in a match, so a field of text gets them as they are written.
_AS_WRITTEN = {"Requirements"}
_MAX_LONG_TEXT = 1 << 22
_COUNT = re.compile(r"\b(\w+) = (\d{1,9})\b", re.ASCII)
# Every slot has some, such as a vacate time of 10 * 60.
_ARITHMETIC = re.compile(r"(?:\d{1,9}|\(\d{1,9}\))(?: ?[*+/] ?[1-9]\d{0,8}){1,9}", re.ASCII)


def decode[A: Ad](ads: Iterable[ClassAd], into: type[A]) -> tuple[list[A], int]:
    """Returns the ads as values, and how many were skipped for lack of a name or id."""
    parse = msgspec.json.Decoder(into).decode
    values, skipped = [], 0
    for ad in ads:
        try:
            text = ad.formatJson()
            if "/Expr(" in text or len(text) > MAX_TEXT:
                raise ValueError("not plain")
            values.append(parse(text))
        except ValueError, RecursionError:
            try:
                values.append(msgspec.convert(_evaluated(ad, into), into))
            except msgspec.ValidationError:
                skipped += 1
    return values, skipped


def value_of(ad: ClassAd, attribute: str) -> Any:
    """Returns an attribute's value if it is a string, number or boolean, or else None.

    A secret that it refers to is undefined, and so is an expression too costly to evaluate.
    """
    try:
        if isinstance(value := ad[attribute], ExprTree):
            if _ARITHMETIC.fullmatch(text := repr(value)):
                value = _constant(text)
            else:
                value = evaluate(ExprTree(attribute), harmless_part(ad, [attribute]))
    except KeyError:
        return None
    except UnicodeDecodeError as error:
        return error.object.decode(errors="backslashreplace")
    # Undefined and Error are subclasses of int, and would pass for 2 and 1.
    return value if type(value) in (str, int, float, bool) else None


def worked_out(setting: str) -> str:
    """Returns a setting as its daemon takes it: 100/5 is 20."""
    return str(_constant(setting)) if _ARITHMETIC.fullmatch(setting) else setting


def _text_of(ad: ClassAd, attribute: str) -> str | None:
    try:
        return repr(ad.lookup(attribute))
    except KeyError, UnicodeDecodeError:
        return None


def _counts(ad: ClassAd, attribute: str) -> dict[str, int]:
    """Returns the whole numbers in a nested ad, such as NumVacatesByReason."""
    text = (_text_of(ad, attribute) or "")[:MAX_TEXT]
    return {name: int(count) for name, count in _COUNT.findall(text)}


@lru_cache
def _constant(arithmetic: str) -> Any:
    return evaluate(ExprTree(arithmetic), ClassAd())


def _evaluated(ad: ClassAd, into: type[Ad]) -> dict[str, Any]:
    # Any attribute may be an expression, undefined, huge or of the wrong type.
    plain: dict[str, Any] = {}
    for attribute, wanted in _types(into).items():
        if wanted == dict[str, int]:
            plain[attribute] = _counts(ad, attribute)
            continue
        as_text = wanted is str and attribute in _AS_WRITTEN
        value = (_text_of if as_text else value_of)(ad, attribute)
        if isinstance(value, str):
            if wanted is str:
                limit = _MAX_LONG_TEXT if attribute in _LONG_ATTRIBUTES else MAX_TEXT
                plain[attribute] = value[:limit]
        elif value is not None and wanted is not str and math.isfinite(value):
            plain[attribute] = wanted(max(-(2**62), min(value, 2**62)))
    return plain


@cache
def _types(of: type[Ad]) -> dict[str, type]:
    fields = msgspec.structs.fields(of)
    return {field.encode_name: (get_args(field.type) or [field.type])[0] for field in fields}
