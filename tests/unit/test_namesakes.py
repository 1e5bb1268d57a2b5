"""A finding about two startds of one name, while one of them cannot be read."""

from datetime import UTC, datetime

import pytest
from msgspec import structs

from reconciler.checks import duplicate_name
from reconciler.cycle import daemons, lifecycle
from reconciler.cycle.runner import CheckRunner
from reconciler.model.memory import Memory
from reconciler.model.names import endpoint
from reconciler.model.source import Failure
from tests.support.snapshots import ADDRESS, collector, silent, slot, snapshot, startd

TWIN = "<192.0.2.2:9618?sock=startd_1>"
FORGET_AFTER = 1000
OPEN, RESOLVED, EXPIRED = (1, []), (0, ["resolved"]), (0, ["expired"])


def both(first=ADDRESS, second=TWIN):
    slots = slot(address=first), slot(address=second)
    tried = {endpoint(first): None, endpoint(second): None}
    return startd(*slots, processes=[first, second], tried=tried)


def one(failure, answers=ADDRESS, fails=TWIN):
    return startd(slot(address=answers), tried={endpoint(answers): None, endpoint(fails): failure})


class Twins:
    def __init__(self, *addresses):
        self.memory = Memory()
        assert self.cycle(both(*addresses)) == OPEN

    def cycle(self, *startds, after=60):
        """How many findings are open, and how any closed."""
        now = self.memory.clock + after
        pool = snapshot(collector(slot()), *startds, memory=self.memory, began=now, now=now)
        runner = CheckRunner([duplicate_name.CHECK], 0)
        runner.run(pool)
        first = lifecycle.due_for_second_look(runner.current, pool, 0)
        known = daemons.remember(pool, FORGET_AFTER)
        findings, _, closed = lifecycle.advance(pool, runner, first, known, datetime.now(UTC))
        self.memory = Memory(clock=now, findings=findings, daemons=known)
        return len(findings), [each.how for each in closed]


@pytest.mark.parametrize("gone", [Failure.REFUSED, Failure.REPLACED])
@pytest.mark.parametrize("unread", [Failure.TIMED_OUT, Failure.DENIED, Failure.DENIED_OR_GONE])
@pytest.mark.parametrize("roles", [(ADDRESS, TWIN), (TWIN, ADDRESS)])
def test_it_resolves_only_once_the_other_is_known_to_be_gone(roles, unread, gone):
    twins = Twins()
    assert [twins.cycle(one(unread, *roles)) for _ in range(2)] == [OPEN, OPEN]
    assert twins.cycle(one(gone, *roles)) == RESOLVED


def test_it_expires_once_the_other_has_not_answered_for_long():
    twins = Twins()
    assert twins.cycle(both(), after=5000) == OPEN
    assert twins.cycle(one(Failure.TIMED_OUT), after=FORGET_AFTER) == OPEN
    assert twins.cycle(one(Failure.TIMED_OUT)) == EXPIRED


def test_neither_is_lost_when_their_ad_flips_while_both_are_silent():
    twins = Twins()
    assert twins.cycle(structs.replace(silent(), address=TWIN)) == OPEN
    assert twins.cycle(one(Failure.TIMED_OUT, answers=TWIN, fails=ADDRESS)) == OPEN


def test_it_resolves_when_the_other_returns_to_its_shared_port_under_a_new_name():
    twins, renamed = Twins(), startd(slot("slot1@ep2", address="<192.0.2.2:9618?sock=startd_2>"))
    assert twins.cycle(one(Failure.TIMED_OUT), renamed) == OPEN
    assert twins.cycle(one(Failure.DENIED_OR_GONE), renamed) == RESOLVED


def test_a_private_address_that_another_machine_shares_proves_nothing():
    ours, its = (f"<172.17.0.2:9618?CCBID=192.0.2.9:9618#{n}&sock=startd_{n}>" for n in (1, 2))
    twins = Twins(ours, its)
    assert twins.cycle(one(Failure.DENIED_OR_GONE, answers=ours, fails=its)) == OPEN


def test_an_address_that_a_twin_has_left_is_forgotten_while_both_go_on_answering():
    twins, moved = Twins(), both(ADDRESS, "<192.0.2.3:9618>")
    moved = structs.replace(moved, tried=moved.tried | {endpoint(TWIN): Failure.TIMED_OUT})
    remembered = []
    for _ in range(3):
        assert twins.cycle(moved, after=FORGET_AFTER / 2) == OPEN
        remembered.append(TWIN in twins.memory.daemons[moved.source].namesakes)
    assert remembered == [True, True, False]
