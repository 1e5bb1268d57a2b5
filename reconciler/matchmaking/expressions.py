"""Reads the text of ClassAd expressions, whose structure the library does not show.

Nothing here evaluates or imports the library, so it is safe in any process.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from reconciler.model.text import shortened

# A string, quoted name or comment, inside which nothing is an operator. One that is never closed
# runs to the end, which keeps every scan linear.
OPAQUE = r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?|//[^\n]*+|/\*.*?(?:\*/|\Z)"""

_NAME = r"[a-z_]\w*+|'(?:[^'\\]++|\\.)*+'"
_WORD = re.compile(
    rf"(?P<dot>\.\s*+)?(?:(?P<scope>my|target)\s*+\.\s*+)?(?P<name>{_NAME})"
    r"(?:(?P<call>\s*+\((?P<no_arguments>\s*+\))?)|(?P<defined>\s*+=(?![=?!])))?"
    rf"|{OPAQUE}|\d[\w.]*+",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
_OF_NAMED_AD = re.compile(
    rf"{OPAQUE}|\d[\w.]*+|(?P<name>[a-z_]\w*+)(?:\s*+\.\s*+(?P<inner>[a-z_]\w*+)|(?P<call>\s*+\())?",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
_UNFAMILIAR = re.compile(rf"{OPAQUE}|\b(?P<real>\d\.\d{{15}}E[-+]\d+)| is(?:nt)? ", re.DOTALL)
_FAMILIAR = {" is ": " =?= ", " isnt ": " =!= "}
_ADS = {"my", "target", "other", "self", "parent", "root", "toplevel"}
_OPERAND = re.compile(r"[\w'\])]")
_NEGATION = re.compile(r"!|\bisnt\b", re.IGNORECASE)
_KEYWORDS = {"true", "false", "undefined", "error", "is", "isnt", "my", "target", "parent"}


class Reference(NamedTuple):
    # "my", "target", or "" for a bare name, which is looked up in both ads.
    scope: str
    name: str


def at_time(text: str, now: int | str) -> str:
    """Pins `time()` and `CurrentTime` in an expression, so that it reads the same later."""
    if "time" not in text.lower():
        return text

    def pinned(word: re.Match[str]) -> str:
        name = (word["name"] or "").lower()
        is_call = name == "time" and word["no_arguments"]
        is_attribute = name == "currenttime" and not (word["call"] or word["defined"])
        return str(now) if (is_call or is_attribute) and not word["dot"] else word[0]

    return _WORD.sub(pinned, text)


def attributes_read(text: str) -> tuple[str, ...]:
    """Returns the attributes that an expression names, once each, without MY or TARGET.

    Any user can name a secret one, so filter them before asking a daemon.
    """
    return tuple(distinct(reference.name for reference in references(text)))


def distinct(*lists: Iterable[str]) -> list[str]:
    """Returns each attribute name once, whatever its letter case, as it was first spelt."""
    names: dict[str, str] = {}
    for name in chain(*lists):
        names.setdefault(name.lower(), name)
    return list(names.values())


@lru_cache(maxsize=1 << 12)
def references(text: str) -> tuple[Reference, ...]:
    return tuple(dict.fromkeys(_references(text)))


def functions_called(text: str) -> frozenset[str]:
    """Returns the functions' names in lower case."""
    names = (word["name"].lower() for word in _WORD.finditer(text) if word["call"])
    return frozenset(names) - _KEYWORDS


def hides_references(text: str) -> bool:
    """Returns whether it reads an ad in a way that `references` misses, such as `TARGET[name]`."""
    for word in _WORD.finditer(text):
        # Inside a record, a bare name reaches the other ad in the negotiator and not here.
        if word["defined"] and references(text):
            return True
        is_ad = (word["name"] or "").lower() in _ADS and not word["defined"]
        if is_ad or (word["dot"] and not _OPERAND.search(text, word.start() - 1, word.start())):
            return True
    return False


def is_pin(clause: str) -> bool:
    """Returns whether a clause asks for machines or slots by name, and not just rules some out."""
    names = any(each.name.lower() in ("machine", "name") for each in references(clause))
    return names and not _NEGATION.search(re.sub(OPAQUE, "", clause))


def readable(text: str) -> str:
    """Spells it as condor_q does. The library writes `is` for `=?=`, and 16 digits for 0.3."""

    def familiar(found: re.Match[str]) -> str:
        return repr(float(found[0])) if found["real"] else _FAMILIAR.get(found[0], found[0])

    return _UNFAMILIAR.sub(familiar, text)


def brief(text: str, limit: int = 80) -> str:
    return shortened(readable(text), limit)


def as_job_clause(start_vanilla: str, owner: Mapping[str, str] | None) -> str:
    """Returns START_VANILLA_UNIVERSE as a clause of a job, which is how a schedd sends it on.

    It reads ads that it calls JOB, SLOT and OWNER. What is not known becomes an `eval()`.
    """

    def rewritten(word: re.Match[str]) -> str:
        name, inner = (word["name"] or "").lower(), word["inner"]
        if not name or word["call"] or (name in _KEYWORDS - _ADS) or name == "currenttime":
            return word[0]
        if inner and name in ("job", "slot"):
            return f"{'MY' if name == 'job' else 'TARGET'}.{inner}"
        if inner and name == "owner" and owner is not None:
            return owner.get(inner.lower(), "undefined")
        return f'eval("{word[0]}")' if name in {"job", "slot", "owner", *_ADS} else "undefined"

    return _OF_NAMED_AD.sub(rewritten, start_vanilla)


def _references(text: str) -> Iterator[Reference]:
    for word in _WORD.finditer(text):
        name = word["name"]
        if not name or word["dot"] or word["defined"]:
            continue
        if name.startswith("'"):
            name = re.sub(r"\\(.)", r"\1", name[1:-1])
        elif word["call"] or name.lower() in _KEYWORDS:
            continue
        if name and name.lower() != "currenttime":
            yield Reference((word["scope"] or "").lower(), name)
