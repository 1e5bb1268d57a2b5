"""Words what the pool offers in place of what a clause asks for."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from classad2 import ClassAdException, ExprTree, Value

from reconciler.matchmaking import devices
from reconciler.matchmaking.certainty import TIME
from reconciler.matchmaking.clauses import named_attribute
from reconciler.matchmaking.evaluation import Test, Trial
from reconciler.matchmaking.expressions import Reference, at_time, brief, readable, references
from reconciler.matchmaking.kinds import whole_number
from reconciler.model.idle import Blocker, Side
from reconciler.model.names import host_of
from reconciler.model.text import counted, shortened

_SHOWN = 4
_TOO_LATE = "it depends on the time, and waiting cannot make it true"
_ATTRIBUTE = r"(?:(?:target|my)\.)?(?P<name>[a-z_]\w*)"
_OPERATOR = r" (?P<operator>>=|<=|>|<|==|=\?=|is) "
_OPERAND = r'(?P<operand>"(?:[^"\\]|\\.)*"|[\w.+*/() -]+)'
_COMPARISONS = (
    re.compile(_ATTRIBUTE + _OPERATOR + _OPERAND, re.IGNORECASE),
    re.compile(_OPERAND + _OPERATOR + _ATTRIBUTE, re.IGNORECASE),
)
_MEGABYTES = {"memory": 1, "totalmemory": 1, "disk": 1 / 1024, "totaldisk": 1 / 1024}


def of_job_clause(trial: Trial, test: Test, among: Sequence[int], other: Side) -> Blocker:
    """Returns the blocker for a clause of the job that none of these slots meets."""
    place = _place(trial, among, other)
    if of_devices := devices.blocker(trial, test, among, place):
        return of_devices
    if compared := _comparison(trial, test, among, place):
        return Blocker(readable(test.clause), "job", compared[0], lower=compared[1])
    named = _references(trial, test)
    in_slots = [r for r in named if r.scope != "my" and _offered(trial, r.name, among)]
    in_job = [r for r in named if r.scope != "target" and r.name.lower() in trial.job]
    lacking = [r for r in named if r not in in_slots + in_job]
    facts = [f"the job does not define {r.name}" for r in lacking if r.scope == "my"]
    if names := [r.name for r in lacking if r.scope != "my"]:
        nobody = "the schedd does not define" if other == "schedd" else f"no slot{place} defines"
        facts.append(f"{nobody} {' or '.join(names[:_SHOWN])}")
    facts += [
        f"{r.name} is {_some(_offered(trial, r.name, among))}{place}"
        for r in in_slots
        if r not in in_job
    ]
    facts += _of_job(trial, in_job)
    value = test.value(among[0])
    if value is Value.Error:
        facts.insert(0, "it evaluates to an error")
    elif TIME in test.reads:
        facts.insert(0, _TOO_LATE)
    elif len(in_job) == len(named):
        outcome = "undefined" if value is Value.Undefined else "false"
        facts.insert(0, f"it is {outcome} from the job's own attributes")
    return Blocker(readable(test.clause), "job", "; ".join(facts[:_SHOWN]))


def of_conflict(trial: Trial, test: Test, among: Sequence[int]) -> Blocker:
    count = trial.table.count(trial.meeting([test], among))
    return Blocker(readable(test.clause), "job", f"met by {counted(count, 'slot')}", conflicts=True)


def of_refusal(trial: Trial, test: Test, slot: int, side: Side) -> Blocker:
    """Returns the blocker for a clause by which a slot turns the job away."""
    own, clause = trial.table.slots[slot].attributes, test.clause
    if (name := named_attribute(clause)) in own:
        return Blocker(f"{clause} = {readable(own[name])}", side, "it refuses every job")
    named = references(clause)
    its = [r for r in named if r.scope != "target" and own.get(r.name.lower())]
    facts = _of_job(trial, [r for r in named if r not in its and r.scope != "my"])
    facts += [f"its {r.name} is {brief(own[r.name.lower()])}" for r in its]
    facts += [f"it does not define {r.name}" for r in named if r not in its and r.scope == "my"]
    if TIME in test.reads:
        facts.insert(0, _TOO_LATE)
    return Blocker(readable(clause), side, "; ".join(facts[:_SHOWN]) or "it refuses every job")


def values_read(trial: Trial, test: Test, slot: int) -> str:
    own, facts = trial.table.slots[slot].attributes, []
    for scope, name in references(test.clause):
        mine, theirs = (trial.job, own) if test in trial.tests else (own, trial.job)
        ads = {"my": mine, "target": theirs}.get(scope, theirs | mine)
        facts.append(f"{name} is {brief(ads.get(name.lower()) or 'undefined')}")
    return "; ".join(facts[:_SHOWN])


def _references(trial: Trial, test: Test) -> list[Reference]:
    """Returns the attributes that a clause names, directly or through the job's attributes."""
    through = [trial.job[name] for name in sorted(test.reads) if name in trial.job]
    found = (*references(text) for text in (test.clause, *through))
    return list({reference.name.lower(): reference for reference in found}.values())


def _of_job(trial: Trial, named: Iterable[Reference]) -> list[str]:
    return [
        f"the job's {name} is {brief(trial.job[name.lower()])}"
        if name.lower() in trial.job
        else f"the job does not define {name}"
        for _, name in named
    ]


def _comparison(
    trial: Trial, test: Test, among: Sequence[int], place: str
) -> tuple[str, tuple[str, str] | None] | None:
    """Words a clause that compares one attribute of the slot with a value of the job."""
    for form in _COMPARISONS:
        found = form.fullmatch(test.clause)
        if not found or not (offered := _offered(trial, found["name"], among)):
            continue
        name, asked = found["name"].lower(), _value(found["operand"], trial, test)
        if type(asked) is str and name in ("machine", "name") and not place:
            return _no_such_machine(asked, [text.strip('"') for text in offered], name), None
        wants_more = found["operator"][0] == "><"[_COMPARISONS.index(form)]
        numbers = [float(text) for text in offered if re.fullmatch(r"-?[\d.]+(E[-+]\d+)?", text)]
        if type(asked) in (int, float) and numbers and wants_more:
            largest, request = max(numbers), found["operand"].removeprefix("MY.")
            offer = f"asks {_amount(asked, name)}, the largest{place} is {_amount(largest, name)}"
            if request.lower() != f"request{name}":
                return offer, None
            share = _share(trial, test, among, name) if name in _MEGABYTES else 0
            return offer, (request, str(int(share or largest)))
    return None


def _share(trial: Trial, test: Test, among: Sequence[int], resource: str) -> float:
    """Returns the most of a resource that comes with as many cores as the job asks for.

    With all of a machine's memory, each such job would leave its other cores idle.
    """
    cores = max(1, whole_number(_value("RequestCpus", trial, test)))
    shares = [0.0]
    for slot in (trial.table.slots[each].attributes for each in among):
        with suppress(KeyError, ValueError, ZeroDivisionError):
            shares.append(float(slot[resource]) * min(1, cores / float(slot["cpus"])))
    return max(shares)


def _value(operand: str, trial: Trial, test: Test) -> Any:
    try:
        return ExprTree(at_time(operand, trial.now)).eval(test.job)
    except ClassAdException, UnicodeDecodeError:
        return None


def _no_such_machine(asked: str, known: list[str], attribute: str) -> str:
    def short(name: str) -> str:
        return host_of(name).lower().partition(".")[0]

    by_short_name = {short(name): name for name in reversed(known)}
    close = get_close_matches(short(asked)[:100], by_short_name, 1)
    missing = f"no {'slot' if attribute == 'name' else 'machine'} {shortened(asked, 80)}"
    return f"{missing}; did you mean {by_short_name[close[0]]}?" if close else missing


def _amount(number: float, attribute: str) -> str:
    if attribute not in _MEGABYTES:
        return f"{number:.12g}"
    megabytes = number * _MEGABYTES[attribute]
    return f"{megabytes:.6g} MB" if megabytes < 1024 else f"{round(megabytes / 1024, 3):.12g} GB"


def _offered(trial: Trial, attribute: str, among: Sequence[int]) -> list[str]:
    name, slots = attribute.lower(), trial.table.slots
    if name not in trial.table.inputs_of:
        return []
    return sorted({text for slot in among if (text := slots[slot].attributes.get(name))})


def _place(trial: Trial, among: Sequence[int], other: Side) -> str:
    if other == "schedd" or len(among) == len(trial.table.slots):
        return ""
    machines = {trial.table.slots[slot].machine for slot in among}
    return f" on {min(machines)}" if len(machines) == 1 else " on the machines it names"


def _some(texts: Sequence[str]) -> str:
    more = f" or {len(texts) - _SHOWN:,} others" if len(texts) > _SHOWN else ""
    return " or ".join(map(brief, texts[:_SHOWN])) + more
