"""Expressions that a user can put in a job, as the decoder meets them."""

import pytest
from classad2 import ClassAd

from reconciler.model.ads import Job
from reconciler.sources.queries.decoding import MAX_TEXT, decode


def job(attributes):
    [decoded], skipped = decode([ClassAd(f'[GlobalJobId = "ap#1.0#1"; {attributes}]')], Job)
    assert not skipped
    return decoded


def chain(step, length=60):
    return "; ".join(f"A{n} = {step.replace('@', f'A{n + 1}')}" for n in range(length))


def test_ordinary_expressions_are_evaluated():
    decoded = job("JobStatus = 4; LeaveJobInQueue = MY.jobstatus == 4; DeferralTime = max({1, 7})")

    assert (decoded.leave_in_queue, decoded.deferred_until) == (True, 7)
    assert job("JobLeaseDuration = 2 + 10 * 60").lease == 602


@pytest.mark.parametrize(
    "expression",
    ["Environment", "MY.ENVIRONMENT", "Via", "'Environment'", 'eval("Environment")', "{Env}[0]"],
)
def test_a_secret_is_undefined_however_it_is_reached(expression):
    decoded = job(f'Environment = "KEY"; Env = "KEY"; Via = Env; RemotePool = {expression}')

    assert decoded.remote_pool == ""


@pytest.mark.parametrize(
    "bomb",
    [
        chain("@ + @") + "; A60 = 1",
        chain("@ + @", 40) + "; A40 = 1",
        chain("root.@ + root.@", 40) + "; A40 = 1",
        chain("strcat(@, @)") + '; A60 = "x"',
        f"A0 = [{chain('@ + @')}; A60 = 1].A0",
        "A0 = size(" + "string({" * 60 + '"\\\\"' + "})" * 60 + ")",
        "A0 = A0 + A0",
        chain("@", 5000) + "; A5000 = 1",
    ],
    ids=lambda text: text[:24],
)
def test_an_endless_expression_costs_one_attribute(bomb):
    decoded = job(f"JobStatus = 2; DeferralTime = A0; {bomb}")

    assert (decoded.status, decoded.deferred_until) == (2, 0)


@pytest.mark.parametrize(
    "value", ["undefined", "error", '"2"', "{2}", "[a = 2]", 'real("NaN")', 'absTime("2020-01-01")']
)
def test_a_status_that_is_no_number_is_not_running(value):
    assert not job(f"JobStatus = {value}").running


def test_text_is_cut_and_need_not_be_utf8():
    decoded = job(f'RemotePool = "{"x" * 10**6}"; Owner = "a\\377"; Managed = Owner; \'\\377\' = 1')

    assert decoded.remote_pool == "x" * MAX_TEXT
    assert decoded.owner == decoded.managed == "a\\xff"
