"""Judges one job against slots that are given as ClassAd text."""

import contextlib

import htcondor2  # noqa: F401  Until it is loaded, a bare name does not reach the other ad.
from classad2 import ClassAd, ExprTree, Value

from reconciler.matchmaking.evaluation import is_true
from reconciler.matchmaking.judge import Judge
from reconciler.matchmaking.kinds import read_from_the_other, texts_of
from reconciler.matchmaking.slots import sort_slots
from reconciler.model.idle import JobKind

NOW = 1_700_000_000


def ad(**attributes):
    return ClassAd("[" + ";".join(f"{name} = {text}" for name, text in attributes.items()) + "]")


def slot(machine="ep1", **attributes):
    usual = {
        "Name": f'"slot1@{machine}"',
        "Machine": f'"{machine}"',
        "State": '"Unclaimed"',
        "Requirements": "START",
        "Start": "true",
        "MyCurrentTime": NOW,
        "LastHeardFrom": NOW,
        "EnteredCurrentState": NOW - 1000,
    }
    return usual | attributes


def judge(job, *slots):
    attributes = texts_of(ad(**job))
    kind = JobKind(
        schedd="ap1",
        owner="ann",
        clock=NOW,
        jobs=["ap1#1.0#1"],
        idle_for=[0],
        attributes=attributes,
    )
    pool = sort_slots([([ad(**each) for each in slots], NOW)], read_from_the_other(attributes))
    return Judge(pool, {}, {}, NOW, ()).judge(kind)


def holds(text, mine, other):
    """Whether HTCondor's library finds the expression true."""
    return is_true(ExprTree(text).eval(mine, other))


def errs(text, mine, other):
    """Whether it is an error, as written or once its ad's own values are folded in."""
    forms = [ExprTree(text)]
    with contextlib.suppress(ValueError):
        forms.append(mine.flatten(forms[0]))
    values = (form.eval(mine, other) if isinstance(form, ExprTree) else form for form in forms)
    return any(value is Value.Error for value in values)
