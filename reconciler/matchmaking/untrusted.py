"""Makes an ad safe to evaluate. Any user can put an expression in any attribute of a job.

It may refer to a secret, which the daemon then sends along. Or a few lines may ask for more time
or memory than there is, which would cost the worker, and with it every other ad of the reply.
"""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from classad2 import ClassAd, ClassAdException, ExprTree

from reconciler.matchmaking.expressions import OPAQUE, functions_called
from reconciler.model.ads import is_secret

# The length of an expression with every attribute that it names written out in place.
MAX_EXPANDED = 100_000
_MAX_DEPTH = 50
# None of these builds a string or searches by pattern, so their cost follows that length.
_CHEAP_FUNCTIONS = frozenset(
    (
        *("avg", "bool", "ceiling", "floor", "ifthenelse", "int", "isboolean", "iserror"),
        *("isinteger", "isreal", "isstring", "isundefined", "max", "member", "min", "pow"),
        *("quantize", "real", "round", "size", "stringlistimember", "stringlistmember"),
        *("stringlistsize", "sum", "time"),
    )
)
_OPAQUE = re.compile(OPAQUE, re.DOTALL)
_NAME = re.compile(r"[A-Za-z_]\w*+", re.ASCII)


def evaluate(expression: ExprTree, ad: ClassAd) -> Any:
    # With no target, MY means nothing in a process that has not imported htcondor2.
    return expression.eval(ad, ClassAd())


def defines(ad: ClassAd, attribute: str) -> bool:
    # `in` reads the value, and so raises for a string that is not UTF-8.
    try:
        ad.lookup(attribute)
    except KeyError:
        return False
    return True


def harmless_part(
    ad: ClassAd, attributes: Iterable[str], rewrite: Callable[[str], str] = str
) -> ClassAd:
    """Returns these attributes and what they refer to, without the secret and costly ones."""
    lengths: dict[str, float] = {}
    kept: list[str] = []

    def expanded_length(name: str, depth: int) -> float:
        if name in lengths:
            return lengths[name]
        if not _NAME.fullmatch(name) or is_secret(name) or not defines(ad, name):
            return 0
        # Until it is known, so that a circle of references counts as endless.
        lengths[name] = math.inf
        text = repr(ad.lookup(name))
        bare = _OPAQUE.sub(" ", text)
        # A nested ad has references of its own.
        if depth > _MAX_DEPTH or "[" in bare or not functions_called(bare) <= _CHEAP_FUNCTIONS:
            return math.inf
        named = sum(expanded_length(each, depth + 1) for each in _NAME.findall(bare.lower()))
        lengths[name] = len(text) + named
        if lengths[name] <= MAX_EXPANDED or not bare.strip():
            kept.append(f"'{name}' = {rewrite(text)}")
        return lengths[name]

    for attribute in attributes:
        expanded_length(attribute.lower(), 0)
    try:
        return ClassAd(f"[{'; '.join(kept)}]")
    except ClassAdException:
        # The library writes expressions that are nested more deeply than it reads.
        return ClassAd()
