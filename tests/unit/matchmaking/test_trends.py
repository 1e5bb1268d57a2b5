import random

import pytest
from classad2 import ExprTree

from reconciler.matchmaking.certainty import inputs
from reconciler.matchmaking.evaluation import is_true
from reconciler.matchmaking.expressions import at_time
from reconciler.matchmaking.trends import Trends
from tests.support.matchmaking import NOW, ad, judge, slot


@pytest.mark.parametrize(
    ("clause", "is_blamed"),
    [
        ("time() < 1000", True),
        ("CurrentTime - QDate < 60", True),
        ("!(time() >= QDate + 60)", True),
        ("TARGET.Retires - time() > 2 * 3600", True),
        ("MY.Age / 60 < 1 || TARGET.HasTape", True),
        ("TARGET.Left > 3600", True),
        ("ifThenElse(isUndefined(TARGET.Retires), true, time() < TARGET.Retires - 500)", True),
        ("TARGET.Retires =?= undefined ? true : time() + 500 < TARGET.Retires", True),
        ("MY.Age > 7200", False),
        (f"time() < 1000 || time() > {NOW + 5}", False),
        ("time() % 86400 < 5", False),
        (f"time() == {NOW + 5}", False),
        (f"{NOW} - time()", False),
        ("time() * Sign > 0 - 5", False),
        ("time() < TARGET.EnteredCurrentState", False),
    ],
)
def test_a_clause_on_the_time_is_blamed_only_if_it_stays_false(clause, is_blamed):
    job = {"Requirements": clause, "QDate": NOW - 3600, "Age": "time() - QDate", "Sign": -1}
    machine = slot(Retires=NOW + 100, Left="Retires - time()")
    assert (judge(job, machine).impasse is not None) == is_blamed


def expression(rng, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(["time()", "time()", "CurrentTime", "2", "5", "(-3)", "true", "0"])
    a, b, c = (expression(rng, depth - 1) for _ in range(3))
    operator = rng.choice(["+", "-", "-", "*", "/", "<", "<", ">=", ">", "==", "&&", "||"])
    forms = [f"{a} {operator} {b}", f"({a}) {operator} ({b})"] * 4
    return rng.choice([*forms, f"!({a})", f"-({a})", f"int({a})", f"({a} ? {b} : {c})"])


def test_what_only_worsens_never_turns_true():
    rng, turned_false = random.Random(1), 0
    for _ in range(4000):
        text = repr(ExprTree(expression(rng, 3)))
        if Trends(lambda name: (), inputs).only_worsens(text):
            values = [is_true(ExprTree(at_time(text, now)).eval(ad())) for now in range(12)]
            assert values == sorted(values, reverse=True), text
            turned_false += values[0] != values[-1]
    assert turned_false > 30
