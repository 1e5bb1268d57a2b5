"""Finds the clauses by which a slot turns away every job, of whatever kind."""

import re
from collections.abc import Iterator

from classad2 import ClassAd, ClassAdException, ExprTree

from reconciler.matchmaking.certainty import TIME, changes, inputs, is_unknowable
from reconciler.matchmaking.clauses import clauses_of, named_attribute
from reconciler.matchmaking.evaluation import is_true
from reconciler.matchmaking.expressions import Reference, at_time, brief, references
from reconciler.matchmaking.kinds import as_classad
from reconciler.matchmaking.slots import resources
from reconciler.model.closed_slots import Refusal
from reconciler.model.idle import Attributes

# It fails on a machine that is merely full.
_FITS = "withinresourcelimits"
_SPACING = re.compile(r"(?:\\[nt]| )+")
_MAX_CLAUSES, _MAX_VALUES, _MAX_TEXT = 5, 10, 300


def refusals(slot: Attributes) -> list[Refusal]:
    """Returns nothing for a slot that some job could meet, now or once its owner has left."""
    try:
        return _refusals(slot)[:_MAX_CLAUSES]
    except ClassAdException, ValueError, OverflowError:
        # Past a limit of ours, or a value that the library cannot hand to Python.
        return []


def _refusals(slot: Attributes) -> list[Refusal]:
    if reason := slot.get("slotbrokenreason"):
        one_line = _SPACING.sub(" ", reason).strip('" ')
        return [Refusal(brief(one_line, _MAX_TEXT), broken=True)]
    # A startd that drains or shuts down replaces its Requirements.
    if "start" not in inputs(slot.get("requirements", "")) or "start" not in slot:
        return []
    in_use = slot.get("numdynamicslots", "0") != "0"
    passing = {_FITS, *(each.lower() for each in resources(slot) if in_use)}
    lasting = {name: text for name, text in slot.items() if not (name in passing or changes(name))}
    found = []
    for clause in clauses_of("requirements", lasting):
        # The startd's own health check has failed even if what it tests may change.
        known = slot if clause == slot.get("healthy") else lasting
        read = list(_read_by(clause, known))
        if named_attribute(clause) != _FITS and _always_fails(clause, read, known, passing):
            off = named_attribute(clause) == "start" and slot["start"] == "false"
            values = _values([each for each in read if _is_known(each, known, passing)], known)
            found.append(Refusal(brief(clause, _MAX_TEXT), values, switched_off=off))
    # In the Owner state, a START that is plainly false is the owner's wish.
    return [each for each in found if not (each.switched_off and slot.get("state") == '"Owner"')]


def _read_by(clause: str, slot: Attributes) -> Iterator[Reference]:
    """Yields what a clause reads, also through the slot's other attributes."""
    seen, pending = set(), [clause]
    while pending:
        text = pending.pop()
        calls = (Reference("", name) for name in inputs(text) if name.endswith("()"))
        for each in (*references(text), *calls):
            if (key := (each.scope == "target", each.name.lower())) not in seen:
                seen.add(key)
                yield each
                pending += [slot[key[1]]] if key[1] in slot and not key[0] else []


def _is_known(reference: Reference, slot: Attributes, passing: set[str]) -> bool:
    """Returns whether its value, be that undefined, is the same for any job and at any time."""
    name = reference.name.lower()
    if reference.scope == "target" or is_unknowable(name):
        return False
    # A bare name that the slot lacks is looked for in the job, unless a health check sets it.
    is_own = reference.scope == "my" or "health" in name
    return name in slot or (is_own and not (name in passing or changes(name)))


def _always_fails(clause: str, read: list[Reference], slot: Attributes, passing: set[str]) -> bool:
    names = {each.name.lower() for each in read}
    if any(name.endswith("()") for name in names - {TIME}):
        return False
    # A name that nothing defines stands in for the time, so that it is not known either.
    ad = as_classad({name: slot[name] for name in names & slot.keys()}, "_now")
    expression = ExprTree(at_time(clause, "_now"))
    if all(_is_known(each, slot, passing) for each in read):
        return not is_true(expression.eval(ad, ClassAd()))
    # This folds in the slot's own values, and keeps whatever hangs on a value that is not known.
    folded = ad.flatten(expression)
    return folded is False or repr(folded) == "false"


def _values(read: list[Reference], slot: Attributes) -> dict[str, str]:
    texts = ((each.name, slot.get(each.name.lower(), "undefined")) for each in read[:_MAX_VALUES])
    return {name: brief(text, _MAX_TEXT) for name, text in texts}
