"""A site's rules as ClassAd expressions: what one may say, and what it makes of an ad."""

from collections.abc import Iterable

from classad2 import ClassAd, ClassAdException, ExprTree

from reconciler.matchmaking.expressions import attributes_read, functions_called, references
from reconciler.matchmaking.untrusted import defines
from reconciler.model.ads import is_secret
from reconciler.model.errors import UserError
from reconciler.model.text import shortened
lazy from reconciler.config.settings import Rule

MAX_VALUE = 200


def refuse_bad(rules: Iterable[Rule]) -> None:
    """Raises UserError for a rule that could never match, or would read what it must not."""
    for rule in rules:
        if problem := _problem(rule.when):
            raise UserError(f"The rule {rule.name} cannot be used: its `when` {problem}.")


def condition(when: str) -> str:
    """Returns the rule as an expression that is true or false: never undefined, an error or 1."""
    without_comments = repr(ExprTree(f"{when}\n"))
    return f"(({without_comments}) ? true : false) =?= true"


def values_read(when: str, ad: ClassAd) -> dict[str, str]:
    """Returns the values of the attributes that a rule names, as ClassAd text."""
    return {name: _value(ad, name) for name in attributes_read(when)}


def _value(ad: ClassAd, attribute: str) -> str:
    if not defines(ad, attribute):
        return "undefined"
    return shortened(repr(ad.lookup(attribute).simplify(ad, ClassAd())), MAX_VALUE)


def syntax_problem(expression: str) -> str | None:
    try:
        # Alone it may hold a second statement, and in brackets it may close them.
        for text in (f"{expression}\n", f"({expression}\n)"):
            ExprTree(text)
    except ClassAdException, ValueError:
        return (
            "is not a ClassAd expression. Compare with ==, join with && or ||, "
            'and put strings in "straight double quotes"'
        )
    return None


def _problem(when: str) -> str | None:
    if problem := syntax_problem(when):
        return problem
    for reference in references(when):
        if is_secret(reference.name):
            return f"reads {reference.name}, which may hold secrets and is never fetched"
        if reference.scope == "target":
            return f"names TARGET, but a rule sees one ad. Write just {reference.name}"
    if "eval" in functions_called(when):
        return "calls eval(), which hides the attributes to fetch. Name them directly"
    return None
