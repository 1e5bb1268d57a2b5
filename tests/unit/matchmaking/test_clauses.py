import random

import pytest
from classad2 import ExprTree

from reconciler.matchmaking.clauses import (
    MAX_CLAUSES,
    MAX_LENGTH,
    MAX_NESTING,
    TooComplex,
    clauses_of,
    join,
    split,
)
from reconciler.matchmaking.expressions import at_time, attributes_read, readable
from tests.support.expressions import OF_JOB, OF_SLOT, attributes, expression
from tests.support.matchmaking import ad, holds


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("((a && (b))) && c", ["a", "b", "c"]),
        ("a =?= b && c", ["a =?= b", "c"]),
        ("a && b || c", ["a && b || c"]),
        ("a && b ? c : d && e", ["a && b ? c : d && e"]),
        ("(a || b) && (c ?: d)", ["a || b", "c ?: d"]),
        ("(a) + (b && c)", ["(a) + (b && c)"]),
        ("!(a && b) && f(c && d) && {e && f}[0]", ["!(a && b)", "f(c && d)", "{e && f}[0]"]),
        (r'a == "\" && (" && ' + "'b||c'", [r'a == "\" && ("', "'b||c'"]),
        (r'a == "\\" && b', [r'a == "\\"', "b"]),
    ],
)
def test_splits_only_at_the_top(text, clauses):
    assert list(split(text)) == clauses


def assert_clauses_agree(text, mine, other):
    """Joined again, or tried one by one, the clauses are true exactly where the whole is."""
    clauses, whole = split(text), holds(text, mine, other)
    assert holds(join(clauses), mine, other) == whole, text
    assert all(holds(clause, mine, other) for clause in clauses) == whole, text
    assert all(split(clause) == (clause,) for clause in clauses), text
    return whole


def test_clauses_joined_again_evaluate_as_the_whole_did():
    rng, outcomes, longest = random.Random(1), set(), 0
    for _ in range(1500):
        text = expression(rng, OF_JOB, OF_SLOT)
        job, slot = ad(**attributes(rng, OF_JOB)), ad(**attributes(rng, OF_SLOT))
        for written in (text, repr(ExprTree(text)), readable(repr(ExprTree(text)))):
            outcomes.add(assert_clauses_agree(written, job, slot))
        longest = max(longest, len(split(text)))
    assert outcomes == {True, False}
    assert longest > 4


def test_opens_the_attributes_that_a_clause_names():
    slot = {"requirements": "START && Open", "start": "a && MY.More", "more": "b && c"}
    assert clauses_of("requirements", slot | {"open": "false"}) == ("a", "b", "c", "Open")


def test_attributes_that_name_each_other_are_never_true():
    job = {"requirements": "a && Loop", "loop": "b && Loop"}
    assert clauses_of("requirements", job) == ("a", "b", "Loop")


@pytest.mark.parametrize(
    "text",
    [
        "a" * (MAX_LENGTH + 1),
        "(" * (MAX_NESTING + 1) + "a" + ")" * (MAX_NESTING + 1),
        " && ".join(["a"] * (MAX_CLAUSES + 1)),
        "(a",
        "a) && (b",
    ],
    ids=["long", "deep", "many", "open", "closed"],
)
def test_refuses_what_is_past_a_limit(text):
    with pytest.raises(TooComplex):
        split(text)


def test_pins_the_time_outside_strings():
    text = 'TIME ( ) - MY.CurrentTime > "time()" + a.CurrentTime + [CurrentTime = 1].x + ctime()'
    assert at_time(text, 5) == '5 - 5 > "time()" + a.CurrentTime + [CurrentTime = 1].x + ctime()'


def test_lists_the_attributes_read():
    text = "TARGET.Foo > 1e5 && my.foo is undefined && f(a.b, \"c\") && 'd e' =?= [g = h].g"
    assert attributes_read(text) == ("Foo", "a", "d e", "h")
