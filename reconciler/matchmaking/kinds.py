"""Sorts ads into kinds that are equal in all that matchmaking reads, and holds them as text.

Nothing here evaluates an expression, since any user can write one that never ends.
"""

import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from classad2 import ClassAd

from reconciler.matchmaking.certainty import inputs, may_be_fetched
from reconciler.matchmaking.expressions import at_time, references
from reconciler.model.idle import Attributes
from reconciler.model.text import classad_string

# An ad's own values, such as its name, by attribute. None where it has no constant there.
Member = dict[str, Any]


@dataclass
class Kind:
    attributes: Attributes
    # Those that are not each ad's own: one object for all the kinds that differ only in the rest.
    shared: Attributes
    members: list[Member]


def sort_into_kinds(
    ads: Iterable[ClassAd], own: Sequence[str], read_by_others: Collection[str]
) -> list[Kind]:
    """Groups equal ads. The `own` attributes vary by ad, and count only if something reads them.

    They are removed from the ads, so that the library's own text of the rest tells the kind.
    """
    shared: dict[str, tuple[Attributes, list[str]]] = {}
    kinds: dict[tuple[Any, ...], Kind] = {}
    for ad in ads:
        try:
            member = {name: _take_constant(ad, name) for name in own}
            if (alike := shared.get(text := repr(ad))) is None:
                attributes = texts_of(ad)
                read = {*inputs(text) for text in attributes.values()}
                counted = [n for n in own if n.lower() in read or n.lower() in read_by_others]
                alike = shared[text] = attributes, counted
        except ValueError, OverflowError:
            # A name that is not UTF-8, or a date that Python cannot hold.
            continue
        attributes, counted = alike
        key = (id(alike), *[member[name] for name in counted])
        if (kind := kinds.get(key)) is None:
            extra = {n.lower(): _text(member[n]) for n in counted if member[n] is not None}
            kind = kinds[key] = Kind(attributes | extra, attributes, [])
        kind.members.append(member)
    return list(kinds.values())


def texts_of(ad: ClassAd) -> Attributes:
    # Secrets are left out: a daemon adds to its reply whatever an expression refers to.
    names = filter(may_be_fetched, ad)
    return {sys.intern(name.lower()): sys.intern(repr(ad.lookup(name))) for name in names}


def read_from_the_other(ad: Attributes) -> dict[str, str]:
    """Returns the attributes that an ad looks for in its match, as it spells them."""
    return {
        reference.name.lower(): reference.name
        for text in ad.values()
        if inputs(text)
        for reference in references(text)
        if reference.scope == "target" or not (reference.scope or reference.name.lower() in ad)
        if may_be_fetched(reference.name)
    }


def as_classad(attributes: Attributes, now: int | str) -> ClassAd:
    pairs = (f"'{name}'={at_time(text, now)}" for name, text in attributes.items())
    return ClassAd(f"[{';'.join(pairs)}]")


def whole_number(value: Any) -> int:
    # Undefined and Error are subclasses of int, and count as zero.
    return int(value) if type(value) in (int, float) and abs(value) < 2**62 else 0


def _take_constant(ad: ClassAd, name: str) -> Any:
    try:
        value = ad[name]
    except KeyError:
        return None
    except UnicodeDecodeError as error:
        value = error.object.decode(errors="backslashreplace")
    if type(value) not in (str, int) and not (type(value) is float and value.is_integer()):
        return None
    del ad[name]
    return value


def _text(value: str | float) -> str:
    return classad_string(value) if isinstance(value, str) else str(value)
